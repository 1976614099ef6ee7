//! A git worktree for one subagent, so that its changes collide with nobody's.
//!
//! Nothing is remembered of a worktree but what git knows. Its name comes from the call, so a call
//! that runs again, after a pause or a crash, finds it. It is removed only if git shows that it
//! holds no work. So no work is lost, but the user may have worktrees to clear away.

mod workspace;

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use harness_core::__private::is_pause;
use harness_core::__private::worktree::FOLDER;
use harness_core::workspace::{Command, Workspace};
use harness_core::{BoxError, Task, ToolContext, ToolResult};
use tokio::sync::Mutex;
use xxhash_rust::xxh3::xxh3_64;

use super::Subagent;
#[cfg(all(feature = "sandbox", unix))]
pub(crate) use workspace::WORKTREE_VARIABLE;
use workspace::WorktreeWorkspace;

const GIT_TIME: Duration = Duration::from_secs(600);
const MAX_LISTING_BYTES: usize = 32 << 20;
/// The variables would point git at another checkout. The settings keep it from running programs
/// that the model may have written, and keep the log that tells whether HEAD has moved.
const GIT: &str = "-u GIT_DIR -u GIT_WORK_TREE -u GIT_INDEX_FILE git -c core.hooksPath=/dev/null \
    -c core.fsmonitor=false -c core.logAllRefUpdates=true -c maintenance.auto=false";
/// Ignored folders that tools make again by themselves. Any other ignored file may be work.
const CACHES: &str = "__pycache__ .pytest_cache .mypy_cache .ruff_cache .tox .venv node_modules \
    target .gradle .cache";

/// Git fails on a worktree that another git has half made or half removed.
static LIST_OF_WORKTREES: Mutex<()> = Mutex::const_new(());

/// Runs `subagent` in a worktree, and adds to its report, or to its error, where the work is.
pub(super) async fn run(subagent: &Subagent, prompt: &str, context: &ToolContext) -> ToolResult {
    let name = subagent.name();
    let worktree = Worktree::open(name, context)
        .await
        .map_err(|error| format!("The subagent {name} was not started in a worktree: {error}"))?;
    let Worktree { workspace, branch, .. } = &worktree;
    context.progress(format!("{name} works on the branch {branch}"));
    let task = subagent.set_up(Task::new(format!(
        "{prompt}\n\nYou work in a git worktree of your own, {}. A path under {} means its copy there. Stay on its branch: your changes are committed when you finish.",
        workspace.root.display(),
        workspace.parent.root().display(),
    )));
    let task = task.workspace(workspace.clone()).policy(workspace.clone());
    match context.run_subagent(name, task).await {
        Ok(outcome) => Ok(format!("{}\n\n[{}]", outcome.text(), worktree.close(name).await).into()),
        Err(error) if is_pause(&error) => Err(error),
        Err(error) => {
            let note = worktree.close(name).await;
            // After a cancellation, no model passes this on.
            context.warn(format!("the subagent {name} did not finish. {note}"));
            let shown = format!("{error}\n[{note}]");
            Err(error.shown_as(shown))
        }
    }
}

struct Worktree {
    workspace: WorktreeWorkspace,
    /// The top of the parent's checkout.
    repository: PathBuf,
    branch: String,
    lacks_changes_of_parent: bool,
}

impl Worktree {
    async fn open(agent: &str, context: &ToolContext) -> Result<Self, BoxError> {
        let parent = context.workspace()?.clone();
        let found = git(&*parent, parent.root(), &["rev-parse", "--show-toplevel"]).await?;
        let repository = PathBuf::from(found);
        let below = parent.root().strip_prefix(&repository)?;
        let has_commit = git(&*parent, &repository, &["rev-parse", "--verify", "HEAD"]).await;
        has_commit.map_err(|_| "the repository has no commit yet")?;

        // A session's id can be used again once that session is deleted.
        let call = format!("{}:{}", context.idempotency_key(), context.session().info().created_ms);
        let agent = agent.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let name = format!("{agent:.40}-{:08x}", xxh3_64(call.as_bytes()) as u32);
        let top = repository.join(FOLDER).join(&name);
        if parent.resolve(&top).await? != top {
            return Err(format!("{FOLDER} must not lead through a symbolic link").into());
        }
        let changes = git(&*parent, &repository, &["--no-optional-locks", "status", "--porcelain"]);
        let worktree = Self {
            lacks_changes_of_parent: !changes.await?.is_empty(),
            workspace: WorktreeWorkspace { root: top.iter().chain(below).collect(), top, parent },
            branch: format!("harness/{name}"),
            repository,
        };
        worktree.add().await?;
        worktree.check_out().await?;
        if !worktree.exists(&worktree.workspace.root).await? {
            worktree.remove().await?;
            return Err("nothing in the project's folder is committed yet".into());
        }
        Ok(worktree)
    }

    async fn add(&self) -> Result<(), BoxError> {
        let _alone = LIST_OF_WORKTREES.lock().await;
        let Self { workspace: WorktreeWorkspace { parent, top, .. }, branch, .. } = self;
        if self.exists(top).await? {
            return Ok(());
        }
        parent.write(&top.with_file_name(".gitignore"), "*\n".into()).await?;
        // The branch is there if someone removed the folder during a pause.
        if self.git_in_parent(&["rev-parse", "--verify", branch]).await.is_err() {
            self.git_in_parent(&["branch", "--no-track", branch, "HEAD"]).await?;
        }
        let top = top.to_string_lossy();
        self.git_in_parent(&["worktree", "add", "--force", "--no-checkout", &top, branch])
            .await
            .map(drop)
    }

    /// Git writes the index last, so a checkout that was cut short is done again.
    async fn check_out(&self) -> Result<(), BoxError> {
        let index = self.git(&["rev-parse", "--git-path", "index"]).await?;
        if !self.exists(&self.workspace.top.join(index)).await? {
            self.check_branch().await?;
            self.git(&["reset", "--hard", "--quiet", "--no-recurse-submodules"]).await?;
        }
        Ok(())
    }

    /// Removes it or commits what is in it, and says which.
    async fn close(&self, agent: &str) -> String {
        let (branch, place) = (&self.branch, self.workspace.top.display());
        let note = self.commit_or_remove(agent).await.unwrap_or_else(|error| {
            format!("Its worktree {place}, made on the branch {branch}, is left as it is, and may hold work that is not committed: {error}.")
        });
        match self.lacks_changes_of_parent {
            true => note + " It did not see your uncommitted changes.",
            false => note,
        }
    }

    async fn commit_or_remove(&self, agent: &str) -> Result<String, BoxError> {
        let (branch, place) = (&self.branch, self.workspace.top.display());
        self.check_branch().await?;
        let status =
            ["status", "--porcelain", "-z", "--untracked-files=normal", "--ignored=matching"];
        let status = self.git(&status).await?;
        let (ignored, changed): (Vec<_>, Vec<_>) =
            status.split_terminator('\0').partition(|entry| entry.starts_with("!! "));
        if !changed.is_empty() {
            self.commit(agent).await?;
        }
        let log = self.git(&["reflog", "show", "--format=%H", "HEAD", "--"]).await?;
        let has_moved = !changed.is_empty() || log.lines().collect::<BTreeSet<_>>().len() != 1;
        if has_moved {
            let start = log.lines().last().ok_or("git has no log of it")?;
            let size = self.git(&["diff", "--shortstat", start, "HEAD", "--"]).await?;
            let size = if size.is_empty() { "no net change" } else { size.trim() };
            return Ok(format!(
                "Its work ({size}) is committed on the branch {branch}, in the worktree {place}. Your files do not have it until you run `git merge {branch}`."
            ));
        }
        let is_cache = |name: &str| CACHES.split_whitespace().any(|cache| cache == name);
        // A subagent of its own may have left a worktree here, beside the file that hides those.
        let is_work = |path: &&str| {
            !path.split('/').any(is_cache)
                && !Path::new(path).ends_with(format!("{FOLDER}/.gitignore"))
        };
        if let Some(path) = ignored.iter().map(|entry| &entry[3..]).find(is_work) {
            return Ok(format!(
                "It changed only what git ignores, such as {path:?}. That is in the worktree {place}, and not on its branch {branch}."
            ));
        }
        self.remove().await?;
        Ok("It changed nothing, so its worktree was removed.".into())
    }

    async fn commit(&self, agent: &str) -> Result<(), BoxError> {
        self.git(&["add", "--all"]).await?;
        let message = format!("--message=Work of the subagent {agent}");
        let mut commit = vec!["commit", "--quiet", "--no-gpg-sign", &message];
        if self.git(&["var", "GIT_AUTHOR_IDENT"]).await.is_err() {
            commit.splice(..0, ["-c", "user.name=harness", "-c", "user.email=harness@localhost"]);
        }
        self.git(&commit).await.map(drop)
    }

    /// Nothing is forced, so git too refuses to lose a change or a commit.
    async fn remove(&self) -> Result<(), BoxError> {
        let _alone = LIST_OF_WORKTREES.lock().await;
        self.git_in_parent(&["worktree", "remove", &self.workspace.top.to_string_lossy()]).await?;
        // This fails if the parent has moved to another line of history. A spare branch does no harm.
        let _ = self.git_in_parent(&["branch", "--delete", &self.branch]).await;
        Ok(())
    }

    /// Nothing is done to a branch of the user's. Without its `.git` file, git would even take the
    /// worktree for a part of the parent's checkout.
    async fn check_branch(&self) -> Result<(), BoxError> {
        match self.git(&["branch", "--show-current"]).await? {
            current if current == self.branch => Ok(()),
            current if current.is_empty() => Err("it is now on no branch".into()),
            current => Err(format!("git finds the branch {current} there").into()),
        }
    }

    /// What cannot be looked at is not absent: taking it so would reset a worktree that holds work.
    async fn exists(&self, path: &Path) -> io::Result<bool> {
        match self.workspace.metadata(path).await {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            found => found.map(|_| true),
        }
    }

    async fn git(&self, arguments: &[&str]) -> Result<String, BoxError> {
        git(&self.workspace, &self.workspace.top, arguments).await
    }

    async fn git_in_parent(&self, arguments: &[&str]) -> Result<String, BoxError> {
        git(&*self.workspace.parent, &self.repository, arguments).await
    }
}

/// What git prints, without the last newline.
async fn git(
    workspace: &dyn Workspace,
    folder: &Path,
    arguments: &[&str],
) -> Result<String, BoxError> {
    let command = Command::program("env", GIT.split_whitespace().chain(arguments.iter().copied()))
        .with_dir(folder)
        .with_separate_stderr()
        .with_output_limit(MAX_LISTING_BYTES)
        .with_timeout(GIT_TIME);
    let finished = workspace.run(command).await?;
    if !finished.success() || finished.output.stdout.dropped() > 0 {
        let stderr = finished.output.stderr.to_string();
        return Err(format!("`git {}` failed: {:.500}", arguments.join(" "), stderr.trim()).into());
    }
    Ok(finished.output.stdout.to_string().trim_end_matches('\n').into())
}
