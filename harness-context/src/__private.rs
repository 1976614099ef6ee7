//! What the other harness crates need from this one.
//!
//! It is no part of the API, and may change in any release.

#[cfg(unix)]
use harness_core::session::SessionError;
use harness_core::tool::ToolSpec;
use harness_core::{Loop, Model, TokenCounter};
use serde_json::Value;

use crate::audit::Audit;
pub use crate::knowledge::for_path::{text_at, text_everywhere};
pub use crate::knowledge::markdown::{Mention, mentions};
pub use crate::knowledge::shared::*;
#[cfg(unix)]
use crate::{FileStore, Overview};

/// As [`Audit::of`], but counts each tool in the form that `as_sent` gives, where it knows one.
pub fn audit_as_sent<M: Model + ?Sized, P: ?Sized>(
    agent: &Loop<M, P>,
    counter: &dyn TokenCounter,
    as_sent: &dyn Fn(&ToolSpec) -> Option<Value>,
) -> Audit {
    Audit::with_tools_as_sent(agent, counter, as_sent)
}

/// Also counts a note that one of the loop's own hooks adds to every session.
pub fn with_note(audit: Audit, name: &str, text: &str, counter: &dyn TokenCounter) -> Audit {
    audit.with_note(name, text, counter)
}

/// Replaces the audit's warnings.
pub fn with_warnings(audit: Audit, warnings: Vec<String>) -> Audit {
    audit.with_warnings(warnings)
}

/// As [`Overview::read`], in one pass over the store's folder. `rules_for` gives the allow rules
/// that a command line needs.
#[cfg(unix)]
pub async fn overview_of_files(
    store: FileStore,
    rules_for: fn(&str) -> Vec<String>,
) -> Result<Overview, SessionError> {
    Overview::of_files(store, rules_for).await
}
