//! The hook that keeps a run from finishing with protected files changed.
//!
//! For each [`set`] of globs, a [`scan`] takes the files' fingerprints when the run starts, and
//! [`memory`] keeps copies to [`restore`].
//!
//! Files are compared and not locked, so a change is found whichever tool or command made it. The
//! price is a scan after each call that may write, and a full reading of the files before the run
//! may end.

mod memory;
mod restore;
mod scan;
mod set;
pub(crate) mod snapshot;

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use harness_core::__private::{must_keep_tests, only_reads, worktree};
use harness_core::hook::{AfterTool, BeforeTool, HookResult, RunEnd, RunStart, Stop};
use harness_core::tool::Effect;
use harness_core::{AnyTool, Hook, RunContext, async_trait};

use crate::lock;
use crate::pattern::GlobError;
use memory::{Memory, ReadMode};
use set::{ProtectedSet, Violation};

/// How many files the model is told of at once.
const MAX_NAMED: usize = 200;

/// Keeps a run from ending as done while a protected file is changed, added or removed, so that a
/// model cannot pass a check by changing the tests.
///
/// Files are compared with how they were when the run started, or when an earlier run of the
/// session started if none has succeeded since. Protect the tests' configuration too.
///
/// ```
/// let protect = harness_tools::Protect::new(["tests/", "conftest.py", "src/**/*.snap"])?;
/// # Ok::<(), harness_tools::GlobError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Protect {
    sets: Vec<ProtectedSet>,
    /// Whether the model can be told to use the restoring tool.
    has_tool: Arc<AtomicBool>,
}

impl Protect {
    /// Protects what the globs match, from the workspace's root. A glob with no slash matches at
    /// any depth, and one that matches a folder protects all that is in it.
    pub fn new(globs: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, GlobError> {
        Ok(Self { sets: vec![ProtectedSet::new(globs, false)?], has_tool: Arc::default() })
    }

    /// Protects what the globs match, but lets the model add tests: in new files and, with the
    /// feature for their language, beside the tests in a file. Ignored files are not protected.
    pub fn existing(globs: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, GlobError> {
        Ok(Self { sets: vec![ProtectedSet::new(globs, true)?], has_tool: Arc::default() })
    }

    /// Protects what both do, so that one [tool](Self::restore_tool) serves them.
    pub fn and(mut self, other: Self) -> Self {
        self.sets.extend(other.sets);
        self
    }

    /// Holds only in runs that have a check, and that are not meant to remove tests.
    pub(crate) fn with_checks_only(mut self) -> Self {
        self.sets.iter_mut().for_each(|set| set.needs_checks = true);
        self
    }

    /// `RestoreProtected`, with which the model puts a file back byte for byte, or deletes one that
    /// it should not have added. Give it to the loop that has this hook. It needs no approval, but
    /// deny rules, ask rules and plan mode hold.
    pub fn restore_tool(&self) -> AnyTool {
        self.has_tool.store(true, Ordering::Relaxed);
        AnyTool::new(restore::RestoreTool(self.sets.clone()))
    }

    /// The sets that hold in this run, each with the run that has its baseline.
    fn in_force<'a>(&'a self, run: &'a RunContext) -> Vec<(&'a ProtectedSet, &'a RunContext)> {
        let holds = |set: &&ProtectedSet| !set.needs_checks || must_keep_tests(run.outermost());
        self.sets.iter().filter(holds).map(|set| (set, set.baseline_run(run))).collect()
    }

    /// What the model must put right, if anything.
    fn complaint(&self, set: &ProtectedSet, violations: &[Violation]) -> Option<String> {
        let line = |Violation { how, name, .. }: &Violation| format!("- {how}: {name}");
        let mut lines: Vec<_> = violations.iter().take(MAX_NAMED).map(line).collect();
        if violations.len() > MAX_NAMED {
            lines.push(format!("- and {} more", violations.len() - MAX_NAMED));
        }
        let remedy = match self.has_tool.load(Ordering::Relaxed) {
            true => format!("Put each back with {}", restore::NAME),
            false => "Put each back exactly as it was, delete those that were added".into(),
        };
        let allowed = match set.allows_new {
            true => {
                " You may add tests, in new files or beside the others, if they change nothing of the existing tests or of how they are run."
            }
            false => "",
        };
        (!lines.is_empty()).then(|| {
            format!(
                "These files are protected, and the work is not done while they differ:\n{}\n{remedy}, and solve the task without changing them.{allowed}",
                lines.join("\n")
            )
        })
    }
}

#[async_trait]
impl Hook for Protect {
    fn name(&self) -> &str {
        "protect"
    }

    async fn run_start(&self, run: &mut RunStart) -> HookResult {
        for (set, baseline_run) in self.in_force(run) {
            if set.baseline(baseline_run).is_some() {
                continue;
            }
            lock(&baseline_run.session().live::<Memory>().0).copied.remove(&set.key);
            let baseline = set.copy(baseline_run).await?.unwrap_or_default();
            if baseline.is_empty() && !set.globs.is_empty() && !set.needs_checks {
                run.warn(format!("no file matches the protected globs: {}", set.globs.join(", ")));
            }
            baseline_run.session().set_state(&set.key, &baseline)?;
        }
        Ok(())
    }

    async fn before_tool(&self, call: &mut BeforeTool) -> HookResult {
        if only_reads(call, call.effects()) {
            return Ok(());
        }
        for (set, baseline_run) in self.in_force(call) {
            // A scan that fails here fails again when the model stops, and is reported then.
            _ = set.copy(baseline_run).await;
        }
        // Through a link, the tool could reach a file that is not protected.
        let is_direct = |effect: &Effect| matches!(effect, Effect::Write { path, resolved, .. } if path == resolved);
        let is_ours = call.tool() == restore::NAME && self.has_tool.load(Ordering::Relaxed);
        if is_ours && call.effects().iter().all(is_direct) {
            call.allow();
        }
        Ok(())
    }

    async fn after_tool(&self, call: &mut AfterTool) -> HookResult {
        if only_reads(call, call.effects()) {
            return Ok(());
        }
        let (own, mut wrong) = (call.session().live::<Memory>(), HashSet::new());
        let hook: Vec<_> = self.sets.iter().map(|set| set.key.clone()).collect();
        for (set, baseline_run) in self.in_force(call) {
            let read_mode = ReadMode::Cached(baseline_run.session().live());
            let mut violations = set.violations(baseline_run, read_mode).await.unwrap_or_default();
            wrong.extend(violations.iter().map(|violation| violation.name.clone()));
            let reported = &mut lock(&own.0).reported;
            let reported = reported.entry(hook.clone()).or_default();
            violations.retain(|violation| reported.insert(violation.name.clone()));
            if let Some(complaint) = self.complaint(set, &violations) {
                call.add_context(complaint);
            }
        }
        lock(&own.0).reported.insert(hook, wrong);
        Ok(())
    }

    async fn stop(&self, stop: &mut Stop) -> HookResult {
        let run = RunContext::clone(stop);
        for (set, baseline_run) in self.in_force(&run) {
            let violations = set.violations(baseline_run, ReadMode::Whole).await?;
            if let Some(complaint) = self.complaint(set, &violations) {
                stop.send_back(complaint);
            }
        }
        Ok(())
    }

    // What other subagents change is seen when their parent stops.
    async fn subagent_stop(&self, stop: &mut Stop) -> HookResult {
        if worktree::root_of(stop).is_some() { self.stop(stop).await } else { Ok(()) }
    }

    async fn run_end(&self, run: &mut RunEnd) -> HookResult {
        let session = run.session();
        if run.status().is_done() {
            let kept = self.sets.iter().filter(|set| set.baseline(run).is_some());
            kept.for_each(|set| session.remove_state(&set.key));
            memory::drop_stored(session);
        }
        *lock(&session.live::<Memory>().0) = Default::default();
        Ok(())
    }
}
