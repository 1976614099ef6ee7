//! A rule as the `if` of a hook.

use std::path::Path;

use harness_core::Effects;
use harness_core::tool::Effect;
use serde_json::Value;

use super::command_pattern::every_spelling;
use super::rule::{Rule, Target};
use crate::paths::normalize;
use crate::shell::Script;
use crate::wildcard;

impl Rule {
    /// Whether the call matches, or cannot be shown not to.
    pub(crate) fn may_apply(
        &self,
        tool: &str,
        input: &Value,
        effects: &Effects,
        root: &Path,
    ) -> bool {
        let touches = |effect: &Effect| match (effect, &self.target) {
            (Effect::Read { path, resolved, .. }, Target::Read(_))
            | (Effect::Write { path, resolved, .. }, Target::Edit(_)) => [path, resolved]
                .iter()
                .any(|path| self.matches_path(root, &normalize(&root.join(path)))),
            (Effect::Command { line, .. }, _) => self.command_is(|pattern| {
                let script = Script::parse(line, std::env::home_dir().as_deref());
                let could = |spelling: String| {
                    pattern.matches(&spelling)
                        || wildcard::ends(&spelling).is_some_and(|ends| pattern.could_match(ends))
                };
                script.doubt.is_some()
                    || pattern.matches_line(line)
                    || script.commands.iter().flat_map(every_spelling).any(could)
            }),
            _ => false,
        };
        self.matches_call(tool, input) || effects.iter().any(touches)
    }
}
