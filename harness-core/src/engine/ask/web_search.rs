//! Asks the policy whether the provider may search the web. Its searches are no calls of ours, so
//! they are judged all together, before the request.

use serde_json::json;

use super::NextRequest;
use crate::Effects;
use crate::engine::Step;
use crate::model::Settings;
use crate::permission::{Decision, PermissionRequest};

/// The name by which rules and policies know it.
const WEB_SEARCH: &str = "WebSearch";

impl NextRequest<'_> {
    /// Takes search out of `settings`, unless the policy allows it.
    pub(super) async fn judge_search(&mut self, settings: &mut Settings) -> Step {
        if settings.web_searches.is_none() {
            return Ok(());
        }
        let (setup, run) = (&self.scope.setup, &self.scope.run);
        let request = PermissionRequest {
            run: run.clone(),
            id: WEB_SEARCH.into(),
            tool: WEB_SEARCH.into(),
            input: json!({}),
            effects: Effects::none().reads_resource("web"),
            // Whoever set it up has agreed, so a mode need not ask.
            hooks_said: Some(Decision::Allow),
            reason: String::new(),
            subagent_runs: Vec::new(),
        };
        let decision =
            self.scope.wait(setup.limits.hook_time, setup.policy.decide(&request)).await?;
        let why =
            match decision.unwrap_or_else(|fault| Decision::deny(format!("the policy {fault}"))) {
                Decision::Allow => return Ok(()),
                Decision::Ask { reason } => {
                    format!("{reason}, and nobody can be asked about each search")
                }
                Decision::Deny { reason } => reason,
            };
        if !std::mem::replace(&mut self.ask_step.has_warned_of_search, true) {
            run.warn(format!("the provider's web search is off: {why}"));
        }
        settings.web_searches = None;
        Ok(())
    }
}
