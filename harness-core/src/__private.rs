//! What the other harness crates need from this one. It is no part of the API, and may change in
//! any release.
//!
//! A trait's method cannot live in a module, so four are hidden where they stand:
//! `Tool::__dialect`, `Hook::__changes`, `PermissionPolicy::__only_reads` and
//! `Workspace::__sandbox_note`. Each takes or returns a type that only this module exports, so no
//! program implements one by accident.

#[cfg(all(feature = "process", unix))]
use std::io;

use futures::future::BoxFuture;

pub use crate::answer::parse_answer;
pub use crate::changes::{
    ChangedFile, RunChanges, has_checks, may_show, must_keep_tests, only_reads, run_changes,
};
pub use crate::check::check_commands;
pub use crate::check::failure::{is_check_failure, is_whole_check_failure};
pub use crate::clean::files::shows_a_file;
pub use crate::clean::show::show_output;
pub use crate::compact::watchers::{
    DropWatcher, mark_instructions_used, summary_instructions, watch_for_drops,
};
pub use crate::engine::WAY_OUT;
pub use crate::engine::calls::direct::judge_call;
pub use crate::evidence::judge_command;
pub use crate::hook::shared::*;
pub use crate::internal::Internal;
pub use crate::model::recovery::{is_accounted_for, limit_fault_retries, without_stale_reasoning};
pub use crate::model::window_guess::{narrow_window, with_guessed_window};
pub use crate::per_runtime::PerRuntime;
use crate::permission::PermissionRequest;
pub use crate::permission::recheck::decide_again;
pub use crate::session::sessions::lost_records;
pub use crate::session::view::{already_shown, result_in_view};
use crate::session::{SessionContext, SessionError};
pub use crate::tool::dialect::{Dialect, Part, REWRITTEN, Split, Toolset};
pub use crate::tool::output::is_pause;
pub use crate::workspace::environment::{PROVIDER_KEYS, UNATTENDED};
pub use crate::workspace::output::OUTPUT_BYTES;
#[cfg(all(feature = "process", unix))]
use crate::workspace::{Command, Process, Runner};
use crate::{AnyTool, BoxError, Check, Message, RunContext, Session};

/// The run that a call is judged as, then the subagents' runs that it came up through.
pub fn runs_of(call: &PermissionRequest) -> impl Iterator<Item = &RunContext> {
    call.runs()
}

/// What the user has said and no rewind has taken back, oldest first, with each one's position.
pub async fn user_messages(session: &Session) -> Result<Vec<(u64, Message)>, SessionError> {
    session.user_messages().await
}

/// The position of the session's latest reply.
pub fn turn_start(session: &SessionContext) -> u64 {
    session.turn_start()
}

/// Lets `wrapper` be called in all the ways that `inner` can, if it takes the same input.
pub fn as_wrapper_of(wrapper: AnyTool, inner: &AnyTool) -> AnyTool {
    wrapper.wrapping(inner)
}

/// A check that is given what the user has said, and that words its verdict anew each time.
pub fn opinion_check(
    check: impl Fn(RunContext, String) -> BoxFuture<'static, Result<String, BoxError>>
    + Send
    + Sync
    + 'static,
) -> Check {
    Check::opinion(check)
}

/// Starts a command after `adjust` has seen it, to confine it or change its user. `adjust` must
/// leave the standard streams and the process group as they are.
#[cfg(all(feature = "process", unix))]
pub fn spawn_with(
    runner: &Runner,
    command: Command,
    adjust: impl FnOnce(&mut std::process::Command),
) -> io::Result<Box<dyn Process>> {
    runner.spawn_with(command, adjust)
}

/// Starts a server, and gives its handle, its standard input and its standard output.
#[cfg(all(feature = "process", unix))]
pub fn spawn_piped(
    runner: &Runner,
    command: Command,
) -> io::Result<(Box<dyn Process>, io::PipeWriter, io::PipeReader)> {
    runner.spawn_piped(command)
}

/// Where subagents' git worktrees lie.
pub mod worktree {
    pub use crate::workspace::worktree::{FOLDER, is_in_other_checkout, original, root_of};
}

/// How a connection to a server is secured.
#[cfg(feature = "__tls")]
pub mod tls {
    pub use crate::tls::{client_config, crypto_provider, is_loopback_host, system_verifier};
}
