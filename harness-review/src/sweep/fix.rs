//! Has an agent mend findings, each in a session of its own, and takes back what is not verified.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use harness_code::Source;
use harness_sdk::core::{Check, RunContext, Session};
use harness_sdk::tools::{LocalWorkspace, UndoError, UndoReport};
use harness_sdk::{BoxError, CodingAgent, Loop, Outcome, Project, Status, Task};
use serde::Serialize;

use super::{Baseline, Finding, Kind, Report, Sweep, SweepError, scan};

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
    pub session: String,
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
        let report = self.run_aside().await?;
        let (check, waiting) = (check.into().counted_at_start(), report.findings.clone().into());
        Ok(Fixer { sweep: self, agent, project, check, report, waiting })
    }

    async fn run_aside(&self) -> Result<Report, SweepError> {
        let sweep = self.clone();
        let swept = tokio::task::spawn_blocking(move || sweep.run()).await;
        swept.map_err(|error| SweepError::file(&self.folder)(error.into()))?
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
        let id = session.id().to_string();
        let judge = Arc::new(Judge::new(&self.sweep, &self.report, &finding));
        let is_gone = async move |_: RunContext| judge.verdict().await;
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
            reason += &undone.as_ref().map(account_of).unwrap_or_default();
            // The next fix would be judged on top of this one.
            if undone.iter().flat_map(|it| &it.uncovered).any(|it| it.path == Path::new(".")) {
                reason += "; no snapshot covers the project, so no other finding is tried";
                self.waiting.clear();
            }
        }
        self.agent.close(session).await.map_err(harness_sdk::Error::from)?;
        match outcome.status() {
            Status::Verified => self.report = self.sweep.run_aside().await?,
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
            let (_, same) = Baseline::of([&wanted]).divide(self.report.findings.clone());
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
            Err(source) => {
                Err(SweepError::NotTakenBack { session: session.id().to_string(), source })
            }
        }
    }
}

/// What an undo adds to the reason.
fn account_of(undone: &UndoReport) -> String {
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

/// Tells a fix from a change that only hides a finding, or trades it for another.
struct Judge {
    /// With a baseline of all that may remain.
    sweep: Sweep,
    finding: Finding,
    before: Report,
    /// How many an unused definition's file had. To rename or mention it leaves as many.
    definitions: Option<usize>,
}

impl Judge {
    fn new(sweep: &Sweep, before: &Report, finding: &Finding) -> Self {
        // To break one loop in a tangle is enough.
        let may_remain = |other: &&Finding| *other != finding || finding.kind == Kind::Cycle;
        let baseline = Baseline::of(before.findings.iter().chain(&before.known).filter(may_remain));
        let has_it =
            |names: &Vec<String>| names.iter().any(|name| name.ends_with(&finding.subject[0]));
        Self {
            definitions: (finding.kind == Kind::Unused)
                .then(|| definitions(&sweep.folder, finding))
                .filter(has_it)
                .map(|names| names.len()),
            sweep: sweep.clone().baseline(baseline),
            finding: finding.clone(),
            before: before.clone(),
        }
    }

    async fn verdict(&self) -> Result<(), BoxError> {
        let Self { finding, before, .. } = self;
        let after = self.sweep.run_aside().await?;
        let is_broken = |path: &&String| !before.skipped.unparsed.contains(path);
        if let Some(path) = after.skipped.unparsed.iter().find(is_broken) {
            return Err(format!("{path} no longer parses").into());
        }
        let is_hidden =
            |path: &&String| !after.judged.contains(*path) && self.sweep.folder.join(path).exists();
        if let Some(path) = before.judged.iter().find(is_hidden) {
            return Err(format!("{path} is now hidden from the sweep, which mends nothing").into());
        }
        // What only the removed code used is now unused, and was garbage before.
        let is_uncovered = |new: &Finding| {
            (finding.kind, new.kind) == (Kind::Unused, Kind::Unused)
                && new.subject != finding.subject
        };
        let is_same_loop = |old: &&Finding| {
            let paths =
                |it: &Finding| it.others.iter().map(|step| step.path.clone()).collect::<Vec<_>>();
            old.kind == Kind::Cycle
                && (old.kind, &old.path, paths(old))
                    == (finding.kind, &finding.path, paths(finding))
        };
        let new = after.findings.iter().filter(|new| !is_uncovered(new));
        if let Some(standing) = new.chain(after.known.iter().filter(is_same_loop)).next() {
            return Err(format!("the sweep reports {standing}").into());
        }
        if self
            .definitions
            .is_some_and(|count| definitions(&self.sweep.folder, finding).len() >= count)
        {
            return Err("the unused definition is still there; remove it".into());
        }
        Ok(())
    }
}

/// The names in the outline of a finding's file.
fn definitions(folder: &Path, finding: &Finding) -> Vec<String> {
    let text = scan::read(&folder.join(&finding.path)).unwrap_or_default();
    let names = |source: Source| source.outline().iter().map(|it| it.name().to_owned()).collect();
    Source::parse(&finding.path, &text).map(names).unwrap_or_default()
}
