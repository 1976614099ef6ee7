//! Asking git a question about a repository that is not trusted.

use std::path::Path;

use harness_core::workspace::Command;

/// A repository's own settings could name a program to run, or a remote to fetch from.
pub(crate) fn inert_git<'a>(
    folder: &Path,
    arguments: impl IntoIterator<Item = &'a str>,
) -> Command {
    let inert = ["-c", "core.fsmonitor=false", "-c", "protocol.allow=never"];
    Command::program("git", inert.into_iter().chain(arguments))
        .with_dir(folder)
        .with_env("GIT_NO_LAZY_FETCH", "1")
        .with_separate_stderr()
}
