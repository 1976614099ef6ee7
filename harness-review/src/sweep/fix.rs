//! Has an agent mend findings, each in a session of its own, and takes back what is not verified.

use std::collections::VecDeque;
use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use harness_sdk::core::{Check, RunContext, Session, SessionId};
use harness_sdk::tools::{LocalWorkspace, UndoError, UndoReport};
use harness_sdk::{CodingAgent, Loop, Outcome, Project, Status, Task};
use serde::Serialize;

use super::fix_check::FixCheck;
use super::{Baseline, Finding, Report, Sweep, SweepError};

/// How many of the paths that were not put back a reason names.
const MAX_NAMED: usize = 20;

/// What became of one finding.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Fix {
    /// The finding, as it stood when the agent was given it.
    pub finding: Finding,
    /// Whether the change is kept. If not, the files are as they were, but for any that `reason` names.
    pub kept: bool,
    /// Why it is not kept, or else empty.
    pub reason: String,
    /// The id of the session, which `harness undo` and `harness report` take.
    pub session: SessionId,
    /// How the run ended, and what it spent.
    #[serde(skip)]
    pub outcome: Outcome,
}

/// Gives an agent a sweep's findings, one at a time. [`Sweep::fixer`] makes one.
pub struct Fixer {
    sweep: Sweep,
    agent: Loop,
    project: Project,
    check: Check,
    report: Report,
    /// What the first sweep found, so that fixes cannot feed the queue for ever.
    waiting: VecDeque<Finding>,
}

impl Sweep {
    /// Sweeps, and gets ready to mend what is found. A fix is kept only if `check` and the agent's own
    /// checks pass, the finding is gone, and no other has come.
    ///
    /// `agent` must work in the swept folder. Its sessions and snapshots are kept under `home`. Its limits hold
    /// for each finding, so give it a [`budget`](CodingAgent::budget) to limit them all together.
    pub async fn fixer(
        self,
        agent: CodingAgent,
        home: impl AsRef<Path>,
        check: impl Into<Check>,
    ) -> Result<Fixer, SweepError> {
        let project = Project::new(&self.folder, &home)?;
        let agent = agent.home(home.as_ref()).undo(true).build().await?;
        let report = self.run_on_blocking_thread().await?;
        let (check, waiting) = (check.into().counted_at_start(), report.findings.clone().into());
        Ok(Fixer { sweep: self, agent, project, check, report, waiting })
    }
}

impl Fixer {
    /// The findings that stand now.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// The agent that makes the fixes.
    pub fn agent(&self) -> &Loop {
        &self.agent
    }

    /// Tries the next finding. There is none once all are tried, or a run has failed, was stopped,
    /// has used up the budget or could not be taken back at all.
    ///
    /// When `stop` is ready, the run is cancelled and taken back. Use that rather than dropping this future,
    /// which would leave half a fix in the files.
    pub async fn next(
        &mut self,
        stop: impl Future<Output = ()>,
    ) -> Result<Option<Fix>, SweepError> {
        let Some(finding) = self.next_standing() else { return Ok(None) };
        let session = self.new_session().await?;
        let id = session.id().clone();
        let fix_check = Arc::new(FixCheck::new(&self.sweep, &self.report, &finding));
        let is_gone = async move |_: RunContext| fix_check.verdict().await;
        let task = Task::new(prompt(&finding)).session(&session);
        let run = self.agent.run(task.verify(self.check.clone()).verify(is_gone));
        let (handle, mut run) = (run.handle(), std::pin::pin!(run.into_future()));
        let ended = tokio::select! {
            biased;
            () = stop => { handle.cancel(); run.await }
            ended = &mut run => ended,
        };
        let outcome = ended.unwrap_or_else(|error| error.into_outcome());
        let kept = outcome.status() == Status::Verified;
        let mut reason = outcome.reason().to_owned();
        if !kept {
            let undone = self.take_back(&session).await?;
            reason += &undone.as_ref().map(describe_undo).unwrap_or_default();
            // The next fix would be judged on top of this one.
            if undone.iter().flat_map(|it| &it.uncovered).any(|it| it.path == Path::new(".")) {
                reason += "; no snapshot covers the project, so no other finding is tried";
                self.waiting.clear();
            }
        }
        self.agent.close(session).await.map_err(harness_sdk::Error::from)?;
        match outcome.status() {
            Status::Verified => self.report = self.sweep.run_on_blocking_thread().await?,
            Status::Cancelled | Status::Failed | Status::MaxCost | Status::MaxTokens => {
                self.waiting.clear()
            }
            _ => {}
        }
        Ok(Some(Fix { finding, kept, reason, session: id, outcome }))
    }

    /// An earlier fix may have moved a finding, or mended it too.
    fn next_standing(&mut self) -> Option<Finding> {
        std::iter::from_fn(|| self.waiting.pop_front()).find_map(|wanted| {
            let (_, same) =
                Baseline::of([&wanted]).split_new_and_known(self.report.findings.clone());
            let is_unmoved = self.report.findings.contains(&wanted);
            if is_unmoved { Some(wanted) } else { same.into_iter().next() }
        })
    }

    async fn new_session(&self) -> Result<Session, harness_sdk::Error> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Ok(self.agent.sessions().create(format!("sweep-{:x}", now.as_micros())).await?)
    }

    /// There is no report if the run never began.
    async fn take_back(&self, session: &Session) -> Result<Option<UndoReport>, SweepError> {
        let folder = self.project.folder();
        let workspace = LocalWorkspace::new(folder).map_err(SweepError::file(folder))?;
        // A check that formats the code counts as someone else.
        match self.project.snapshots().undo(session, &workspace).messages(1).force(true).await {
            Ok(report) => Ok(Some(report)),
            Err(UndoError::TooFewMessages { .. }) => Ok(None),
            Err(source) => Err(SweepError::NotTakenBack { session: session.id().clone(), source }),
        }
    }
}

impl fmt::Debug for Fixer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fixer")
            .field("sweep", &self.sweep)
            .field("waiting", &self.waiting.len())
            .finish_non_exhaustive()
    }
}

/// What an undo adds to the reason.
fn describe_undo(undone: &UndoReport) -> String {
    let UndoReport { restored, removed, uncovered, kept_in, .. } = undone;
    if restored.is_empty() && removed.is_empty() && uncovered.is_empty() {
        return "; no file was changed".into();
    }
    let named = uncovered.iter().take(MAX_NAMED).map(|it| format!("{:?} ({})", it.path, it.reason));
    let more =
        (uncovered.len() > MAX_NAMED).then(|| format!("and {} more", uncovered.len() - MAX_NAMED));
    let mut text = String::new();
    if !uncovered.is_empty() {
        let left: Vec<_> = named.chain(more).collect();
        text += &format!("; not put back, and may still be changed: {}", left.join(", "));
    }
    text.extend(
        kept_in.iter().map(|folder| format!("; what was taken back is kept in {folder:?}")),
    );
    text
}

fn prompt(finding: &Finding) -> String {
    format!(
        "A sweep of this project reported:\n\n{finding}\n\n\
         Mend this one finding with the smallest change that keeps the program's behaviour. \
         Leave all else as it is. Do not hide the finding, or change the rule behind it. \
         If the finding is wrong, change nothing and say why."
    )
}
