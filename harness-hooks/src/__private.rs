//! What the other harness crates need from this one.
//!
//! It is no part of the API, and may change in any release.

use std::path::Path;

pub use crate::command::for_sdk::*;
pub use crate::rules::proposal::rules_for_line;
pub use crate::rules::web::allows_web_fetch;
pub use crate::session_mode::{switch_mode, switched_mode};
use crate::{HookSettings, Rules};

/// Whether every call that starts the subagent of this name is denied.
pub fn hides_subagent(rules: &Rules, name: &str) -> bool {
    rules.hides_subagent(name)
}

/// Whether no deny or ask rule is against reading `path`, in a workspace at `root`.
pub fn lets_read(rules: &Rules, root: &Path, path: &Path) -> bool {
    rules.lets_read(root, path)
}

/// Each hook's event and command, to show to whoever is asked to trust the file.
pub fn hook_commands(settings: &HookSettings) -> Vec<(String, String)> {
    settings.commands()
}
