//! What the other harness crates need from this one.
//!
//! It is no part of the API, and may change in any release.

#[cfg(all(feature = "mcp", unix))]
pub use crate::mcp::server::{disabled, renamed, start_within, with_defaults};
pub use crate::protect::snapshot::{ProtectedFiles, protected_files};
#[cfg(unix)]
pub use crate::undo::session_changes::session_changes;
use crate::{Agent, ApplyPatch, Protect, Subagent};

/// Makes the protection hold only in runs that have a check, and that are not meant to remove tests.
pub fn only_with_checks(protect: Protect) -> Protect {
    protect.with_checks_only()
}

/// The `Agent` tool with only the subagents whose names pass `keep`, or `None` if none does.
pub fn filter_subagents(tool: Agent, keep: impl Fn(&str) -> bool) -> Option<Agent> {
    tool.filtered(keep)
}

/// The subagents that the `Agent` tool can start.
pub fn subagents_of(tool: &Agent) -> &[Subagent] {
    tool.subagents()
}

/// The `apply_patch` tool, offered only to a GPT model that has Edit.
pub fn apply_patch_for_gpt() -> ApplyPatch {
    ApplyPatch::for_gpt_models()
}

/// What the names of a server's tools and prompts start with, such as `mcp__db__`.
#[cfg(all(feature = "mcp", unix))]
pub fn tool_prefix(server: &crate::mcp::Server) -> String {
    server.prefix()
}
