//! `harness undo` and `harness redo`.

use harness_sdk::Project;
use harness_sdk::tools::{LocalWorkspace, UndoError, UndoReport};

use crate::problem::Problem;
use crate::resume::named_or_latest;
use crate::signals::Signals;
use crate::terminal::{note, print};

pub(crate) async fn undo(
    project: &Project,
    id: Option<String>,
    turns: u32,
    messages: Option<u32>,
    force: bool,
) -> Result<(), Problem> {
    let session = project.sessions().open(named_or_latest(id, project).await?).await?;
    let undo = project.snapshots().undo(&session, &LocalWorkspace::new(project.folder())?);
    let undo = match messages {
        Some(messages) => undo.messages(messages as usize),
        None => undo.turns(turns as usize),
    };
    finish_despite_signals(&format!("undo {}", session.id()), undo.force(force).into_future()).await
}

pub(crate) async fn redo(
    project: &Project,
    id: Option<String>,
    force: bool,
) -> Result<(), Problem> {
    let session = project.sessions().open(named_or_latest(id, project).await?).await?;
    let (snapshots, workspace) = (project.snapshots(), LocalWorkspace::new(project.folder())?);
    finish_despite_signals(
        &format!("redo {}", session.id()),
        snapshots.redo(&session, &workspace, force),
    )
    .await
}

/// Files that are half put back are of no use, so only a second signal stops the work.
async fn finish_despite_signals(
    command: &str,
    work: impl Future<Output = Result<UndoReport, UndoError>>,
) -> Result<(), Problem> {
    let mut signals = Signals::listen()?;
    let asked_twice = async {
        signals.next().await;
        note("finishing first; Ctrl-C again stops at once");
        signals.next().await
    };
    tokio::select! {
        biased;
        report = work => Ok(print(&format!("{:#}", report?))?),
        status = asked_twice => {
            note(&format!("stopped partway; `harness {command}` finishes it"));
            std::process::exit(status.into())
        }
    }
}
