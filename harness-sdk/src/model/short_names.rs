//! From the model that a skill or a subagent's file names to one that this agent can ask.

use std::sync::Arc;

use harness_core::Model;

use super::ModelChoice;
use crate::Error;

const CLAUDE_ALIASES: [(&str, &str); 4] = [
    ("haiku", "claude-haiku-5-5"),
    ("sonnet", "claude-sonnet-5-5"),
    ("opus", "claude-opus-5-5"),
    ("fable", "claude-fable-5-2"),
];

impl ModelChoice {
    /// The model that a file means by `name`, or `None` where the agent's own should answer: for
    /// `inherit`, and for one of Claude's names on another provider.
    pub(crate) fn resolve(&self, name: &str) -> Result<Option<Arc<dyn Model>>, Error> {
        // Claude Code marks a long window as in `sonnet[1m]`.
        let name = name.split('[').next().unwrap_or(name).trim();
        if let Some((_, model)) =
            self.aliases.iter().rfind(|(alias, _)| alias.eq_ignore_ascii_case(name))
        {
            return Ok(Some(model.clone()));
        }
        let agents_model = self.chosen_name().filter(|_| self.custom.is_none());
        let provider = agents_model
            .as_deref()
            .and_then(|name| name.split_once('/'))
            .map(|(provider, _)| provider);
        let lower = name.to_ascii_lowercase();
        let alias = CLAUDE_ALIASES.iter().find(|(alias, _)| lower.starts_with(alias));
        let full = match (provider, alias) {
            _ if name.contains('/') => name.to_owned(),
            _ if ["", "inherit", "default", "auto"].contains(&lower.as_str()) => return Ok(None),
            (Some("anthropic"), Some((_, model))) => format!("anthropic/{model}"),
            (Some("anthropic"), None) => format!("anthropic/{name}"),
            (Some(provider), None) if !lower.starts_with("claude") => format!("{provider}/{name}"),
            _ => return Ok(None),
        };
        if agents_model.as_ref() == Some(&full) {
            return Ok(None);
        }
        let (base_url, context_window, price) =
            (self.base_url.clone(), self.context_window, self.price);
        let choice =
            Self { name: agents_model, base_url, context_window, price, ..Self::default() };
        Ok(Some(Arc::new(choice.named(&full)?)))
    }
}
