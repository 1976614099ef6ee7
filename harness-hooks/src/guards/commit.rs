//! Guards around `git commit`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use harness_core::BoxError;
use harness_core::workspace::Output;

use super::call::{Call, CommandStep};
use super::settings::Setting;
use super::{on_stop, state};
use crate::git::inert_git;
use crate::shell::GIT_OPTIONS;
use crate::shell::options::Arguments;

const FILES_FOR_REVIEW: u64 = 3;
const GIT_TIMEOUT: Duration = Duration::from_secs(30);
const HEAD: &str = "head";
const REVIEW_SUGGESTED: &str = "review-suggested";

/// The last step that commits in the workspace, and the folder that it does so in.
async fn last_commit(call: &Call<'_>) -> Option<(usize, PathBuf)> {
    for (index, step) in call.steps.iter().enumerate().rev().filter(|(_, step)| commits(step)) {
        let global = Arguments::parse_leading(step.command.arguments(), GIT_OPTIONS);
        let git_folder: Option<PathBuf> =
            global.values("C").map(|folder| folder.literal()).collect();
        // A folder that is not known is taken to be ours.
        let Some(git_folder) = git_folder.filter(|_| !step.folders.is_empty()) else {
            return Some((index, call.root.into()));
        };
        for folder in step.folders.iter().rev() {
            let folder = call.resolve(&folder.join(&git_folder)).await;
            if call.is_inside(&folder) || call.root.starts_with(&folder) {
                return Some((index, folder));
            }
        }
    }
    None
}

fn commits(step: &CommandStep) -> bool {
    step.git().is_some_and(|(subcommand, rest)| {
        let options = Arguments::parse(rest, "m:F:C:c:t: message= file= author= date=");
        subcommand == "commit" && !options.has("dry-run help h")
    })
}

pub(super) async fn denial(setting: &Setting, call: &Call<'_>) -> Result<Option<String>, BoxError> {
    let Some((commit, _)) = last_commit(call).await.filter(|_| !setting.commands.is_empty()) else {
        return Ok(None);
    };
    let earlier = call.edits().find(|access| access.step.is_some_and(|step| step < commit));
    if let Some(file) = earlier.map(|access| call.display_path(&access.resolved)) {
        return Ok(Some(format!(
            "it changes {file} and then commits, so the check before a commit would miss the \
             change. Commit in a call of its own (guard beforeCommit)"
        )));
    }
    for command in &setting.commands {
        if let Some(failure) =
            on_stop::run_for_failure(command, call.run, call.run.workspace()?, &[Path::new("")])
                .await?
        {
            return Ok(Some(format!("nothing was run. Before a commit, fix this: {failure}")));
        }
    }
    Ok(None)
}

/// Remembers the latest commit, to tell afterwards whether the call made one.
pub(super) async fn note_head(call: &Call<'_>) {
    if let Some(folder) = folder_to_watch(call).await {
        state::set(call.run.session(), HEAD, &head(call, &folder).await);
    }
}

pub(super) async fn suggest_review(setting: &Setting, call: &Call<'_>) {
    let (session, Some(folder)) = (call.run.session(), folder_to_watch(call).await) else { return };
    let before: Option<String> = state::get(session, HEAD);
    if head(call, &folder).await == before {
        return;
    }
    let listing =
        ["diff-tree", "--root", "-r", "-M", "-z", "--name-only", "--no-commit-id", "HEAD"];
    let Some(Output { stdout: names, .. }) = git(call, &folder, &listing).await else { return };
    let files = names.to_bytes().iter().filter(|&&byte| byte == 0).count() as u64;
    let or_more = if names.dropped() > 0 { " or more" } else { "" };
    if files >= setting.number.unwrap_or(FILES_FOR_REVIEW)
        && state::first_time(session, REVIEW_SUGGESTED)
    {
        call.run.add_context(format!(
            "That commit changed {files}{or_more} files. Review it (`git show`) before going on."
        ));
    }
}

async fn folder_to_watch(call: &Call<'_>) -> Option<PathBuf> {
    let (_, folder) = last_commit(call).await?;
    (state::get(call.run.session(), REVIEW_SUGGESTED) != Some(true)).then_some(folder)
}

async fn head(call: &Call<'_>, folder: &Path) -> Option<String> {
    let Output { stdout, .. } = git(call, folder, &["rev-parse", "--verify", "HEAD"]).await?;
    Some(stdout.to_string().trim().into())
}

async fn git(call: &Call<'_>, folder: &Path, arguments: &[&str]) -> Option<Output> {
    let command = inert_git(folder, arguments.iter().copied());
    let finished = call.workspace?.run(command.with_timeout(GIT_TIMEOUT)).await.ok()?;
    finished.success().then_some(finished.output)
}
