//! Which session a run or a conversation is in, and what is kept with it for the next.

use harness_core::hook::RunStart;
use harness_core::store::SessionQuery;
use harness_core::{Hook, Session, SessionId, hook_fn};
use harness_sdk::Project;

use crate::args::{Goal, RunArgs, SessionArgs};
use crate::problem::Problem;
use crate::terminal::note;

const GOAL_KEY: &str = "cli/goal";
const SANDBOX_KEY: &str = "cli/sandbox";
/// What an unfinished run has changed so far.
pub(crate) const CHANGED_KEY: &str = "cli/changed";
/// Set when a person saw how the last run ended, and chose to leave it there.
pub(crate) const LEFT_UNFINISHED_KEY: &str = "cli/left";

pub(crate) fn new_id(args: &SessionArgs) -> String {
    args.session_id.clone().unwrap_or_else(|| SessionId::random().to_string())
}

async fn latest(project: &Project) -> Result<Option<String>, Problem> {
    let mut found = project.sessions().list(SessionQuery::default().with_page(0, 1)).await?;
    Ok(found.pop().map(|stored| stored.info.id.to_string()))
}

/// The session that a command is about. If none was named, this takes the latest and says so.
pub(crate) async fn named_or_latest(
    id: Option<String>,
    project: &Project,
) -> Result<String, Problem> {
    if let Some(id) = id {
        return Ok(id);
    }
    let id =
        latest(project).await?.ok_or_else(|| Problem::misuse("this folder has no sessions"))?;
    note(&format!("the latest session is {id}"));
    Ok(id)
}

/// The session to go on in, or a fork of it.
pub(crate) async fn earlier_session(
    args: &SessionArgs,
    project: &Project,
) -> Result<Option<Session>, Problem> {
    let id = match &args.resume {
        Some(id) => id.clone(),
        None if args.continue_latest => latest(project).await?.ok_or_else(|| {
            Problem::misuse("this folder has no session to continue; start one with -p")
        })?,
        None => return Ok(None),
    };
    match (args.fork_session, &args.session_id) {
        (true, _) => Ok(Some(project.fork(&id, &new_id(args)).await?)),
        (false, Some(_)) => Err(Problem::misuse(
            "--session-id names a new session; to resume under a new id, add --fork-session",
        )),
        (false, None) => Ok(Some(project.sessions().open(id).await?)),
    }
}

/// A tape starts afresh, so recording the rest of a session over its start would lose that.
pub(crate) fn refuse_to_overwrite_tape(args: &RunArgs) -> Result<(), Problem> {
    let goes_on = args.session.resume.is_some() || args.session.continue_latest;
    match args.model.record.as_ref().filter(|tape| goes_on && tape.exists()) {
        Some(tape) => Err(Problem::misuse(format!(
            "{} may hold this session's start; record the rest to another file",
            tape.display()
        ))),
        None => Ok(()),
    }
}

/// Removes a fork that was made for a run that cannot start.
pub(crate) async fn remove_unused_fork(
    fork: Option<Session>,
    project: &Project,
    problem: Problem,
) -> Problem {
    if let Some(fork) = fork {
        let id = fork.id().to_string();
        // At worst an unused copy stays, and the first problem is the one to report.
        let _ = fork.close().await;
        let _ = project.delete(&id).await;
    }
    problem
}

/// Holds `args` to the session's sandbox and, if its unfinished run `goes_on`, to that run's checks.
pub(crate) fn restore_run_flags(args: &mut RunArgs, session: &Session, goes_on: bool) {
    let state = session.context();
    if goes_on {
        args.goal =
            std::mem::take(&mut args.goal).or(state.state::<Goal>(GOAL_KEY).unwrap_or_default());
    }
    args.access.sandbox |= had_sandbox(session);
}

pub(crate) fn had_sandbox(session: &Session) -> bool {
    session.context().state(SANDBOX_KEY).unwrap_or(false)
}

/// Keeps what [`restore_run_flags`] reads, before a run that `goes_on` or has a new prompt.
pub(crate) fn save_run_flags(
    args: &RunArgs,
    session: &Session,
    goes_on: bool,
) -> Result<(), Problem> {
    let state = session.context();
    state.set_state(GOAL_KEY, &args.goal).map_err(Problem::failure)?;
    state.set_state(SANDBOX_KEY, &args.access.sandbox).map_err(Problem::failure)?;
    state.remove_state(LEFT_UNFINISHED_KEY);
    if !goes_on {
        state.remove_state(CHANGED_KEY);
    }
    Ok(())
}

/// Does the same for the runs that an editor starts, which have no checks.
pub(crate) fn save_run_flags_hook(has_sandbox: bool) -> impl Hook {
    hook_fn(async move |start: &mut RunStart| {
        let state = start.session();
        if start.subagent().is_none() {
            state.set_state(SANDBOX_KEY, &has_sandbox)?;
            [GOAL_KEY, LEFT_UNFINISHED_KEY, CHANGED_KEY]
                .into_iter()
                .for_each(|key| state.remove_state(key));
        }
        Ok(())
    })
}
