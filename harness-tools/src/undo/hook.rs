//! The hook: opens a span before a turn's calls, and closes it into the turn's changes.
//!
//! A subagent's calls join the span of the outermost run, whose turn they are part of.

use std::path::Path;

use harness_core::__private::{RunChanges, only_reads};
use harness_core::hook::{
    AfterTool, BeforeModel, BeforeTool, HookResult, Prompt, RunEnd, RunStart,
};
use harness_core::message::CallStatus;
use harness_core::session::SessionContext;
use harness_core::tool::Effect;
use harness_core::{Hook, RunContext, async_trait};

use super::live::{LiveState, RunState};
use super::state::State;
use super::{Snapshots, UndoError, operation, sweep};
use crate::lock;

#[async_trait]
impl Hook for Snapshots {
    fn name(&self) -> &str {
        "snapshots"
    }

    async fn run_start(&self, run: &mut RunStart) -> HookResult {
        if !is_recorded(run) {
            return Ok(());
        }
        let (session, live) = (run.session(), run.session().live::<LiveState>());
        *lock(&live.run) = RunState { started_at: session.position(), ..RunState::default() };
        operation::roll_back_unfinished(self, run).await?;
        self.close(session).await?;
        Ok(State(session).start_watching()?)
    }

    async fn prompt(&self, prompt: &mut Prompt) -> HookResult {
        if !is_recorded(prompt) || prompt.denial().is_some() {
            return Ok(());
        }
        // An undo can go back to here, so no turn may be half recorded.
        let session = prompt.session();
        self.close(session).await?;
        if lock(&session.live::<LiveState>().run).started_at == session.position() {
            State(session).set_run_changes(None)?;
        }
        Ok(())
    }

    async fn before_tool(&self, call: &mut BeforeTool) -> HookResult {
        let run = call.outermost().clone();
        let Ok(workspace) = run.workspace() else { return Ok(()) };
        if !run.session().is_stored() || only_reads(call, call.effects()) {
            return Ok(());
        }
        let root = workspace.root().to_owned();
        let (mut wanted, mut needs_span) = (Vec::new(), false);
        for effect in call.effects().iter() {
            match effect {
                Effect::Write { resolved, .. } if is_in_worktree(call, resolved) => {}
                Effect::Write { resolved, .. } if workspace.contains(resolved) => {
                    let folders = resolved.ancestors().skip(1);
                    let folders =
                        folders.take_while(|&folder| folder != root && workspace.contains(folder));
                    wanted.push((resolved.clone(), true));
                    wanted.extend(folders.map(|folder| (folder.to_owned(), false)));
                }
                Effect::Write { .. } | Effect::Delegate { .. } => needs_span = true,
                Effect::Read { .. }
                | Effect::ReadResource { .. }
                | Effect::WriteResource { .. }
                | Effect::Session { .. } => {}
                _ => wanted.push((root.clone(), true)),
            }
        }
        if !wanted.is_empty() {
            let writer = (call.session().id().clone(), call.call_id().into());
            lock(&run.session().live::<LiveState>().run).writers.insert(writer);
        } else if !needs_span {
            return Ok(());
        }
        // The outermost run closes only what it opened, and it may not have this hook.
        if call.subagent().is_some() && State(run.session()).open().is_none() {
            return Ok(());
        }
        let context = RunContext::clone(call);
        Ok(self
            .with_recorder(run.session(), move |recorder| recorder.cover(&root, &wanted, &context))
            .await?)
    }

    async fn after_tool(&self, call: &mut AfterTool) -> HookResult {
        let run = call.outermost();
        let (Ok(workspace), live) = (run.workspace(), run.session().live::<LiveState>()) else {
            return Ok(());
        };
        let written = call.effects().iter().filter_map(|effect| match effect {
            Effect::Write { resolved, .. } if is_in_worktree(call, resolved) => None,
            Effect::Write { resolved, .. } if call.status() == CallStatus::Done => {
                Some(resolved.clone())
            }
            _ => None,
        });
        let (inside, outside): (Vec<_>, _) = written.partition(|path| workspace.contains(path));
        lock(&live.run).written_outside.extend(outside);
        if !inside.is_empty()
            && let Err(error) =
                self.with_recorder(run.session(), move |recorder| recorder.claim(&inside)).await
        {
            call.warn(format!("another session's undo may take this write back: {error}"));
        }
        lock(&live.run).writers.remove(&(call.session().id().clone(), call.call_id().into()));
        Ok(())
    }

    async fn before_model(&self, turn: &mut BeforeModel) -> HookResult {
        Ok(self.calls_ended(turn).await?)
    }

    async fn run_end(&self, run: &mut RunEnd) -> HookResult {
        let ended = self.calls_ended(run).await;
        if !is_recorded(run) {
            return Ok(ended?);
        }
        // A span that is still open now is closed later, when anything may have happened.
        lock(&run.session().live::<LiveState>().run).open = None;
        State(run.session()).stop_watching()?;
        ended?;
        let used = lock(&run.session().live::<LiveState>().run).used_storage;
        if let Some(used) = used {
            self.on_disk(move |settings| Ok(sweep::sweep_if_due(settings, used)?)).await?;
        }
        Ok(())
    }

    async fn __changes(&self, run: &RunContext) -> Option<RunChanges> {
        let run = run.outermost();
        let root = run.workspace().ok()?.root().to_owned();
        let found =
            self.with_recorder(run.session(), move |recorder| recorder.run_changes(&root)).await;
        found.inspect_err(|error| run.warn(error.to_string())).ok()?
    }
}

/// What a subagent does in a worktree is kept by git, and no undo takes it away.
fn is_in_worktree(run: &RunContext, path: &Path) -> bool {
    harness_core::__private::worktree::root_of(run).is_some_and(|root| path.starts_with(root))
}

/// Whether the run has turns of its own to undo.
fn is_recorded(run: &RunContext) -> bool {
    run.subagent().is_none() && run.session().is_stored()
}

impl Snapshots {
    /// Ends the open span, if there is one.
    pub(super) async fn close(&self, session: &SessionContext) -> Result<(), UndoError> {
        if State(session).open().is_none() {
            return Ok(());
        }
        self.with_recorder(session, |recorder| recorder.close()).await
    }

    /// None of this run's calls is running, though another subagent's may be.
    async fn calls_ended(&self, run: &RunContext) -> Result<(), UndoError> {
        let session = run.outermost().session();
        let is_subagent = run.subagent().is_some();
        (lock(&session.live::<LiveState>().run).writers)
            .retain(|(writer, _)| is_subagent && writer != run.session().id());
        match is_subagent {
            true => self.with_recorder(session, |recorder| recorder.take_changes_so_far()).await,
            false => self.close(session).await,
        }
    }
}
