//! The hook that keeps a run from finishing with protected files changed.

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
use memory::{Memory, Reader};
use set::{Breach, Set};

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
    sets: Vec<Set>,
    /// Whether the model can be told to use the restoring tool.
    has_tool: Arc<AtomicBool>,
}

impl Protect {
    /// Protects what the globs match, from the workspace's root. A glob with no slash matches at
    /// any depth, and one that matches a folder protects all that is in it.
    pub fn new(globs: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, GlobError> {
        Ok(Self { sets: vec![Set::new(globs, false)?], has_tool: Arc::default() })
    }

    /// Protects what the globs match, but lets the model add tests: in new files and, with the
    /// feature for their language, beside the tests in a file. Ignored files are not protected.
    pub fn existing(globs: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, GlobError> {
        Ok(Self { sets: vec![Set::new(globs, true)?], has_tool: Arc::default() })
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
        AnyTool::new(restore::Restore(self.sets.clone()))
    }

    /// The sets that hold in this run, each with the run that has its baseline.
    fn in_force<'a>(&'a self, run: &'a RunContext) -> Vec<(&'a Set, &'a RunContext)> {
        let holds = |set: &&Set| !set.needs_checks || must_keep_tests(run.outermost());
        self.sets.iter().filter(holds).map(|set| (set, set.holder(run))).collect()
    }

    /// What the model must put right, if anything.
    fn complaint(&self, set: &Set, breaches: &[Breach]) -> Option<String> {
        let line = |Breach { how, name, .. }: &Breach| format!("- {how}: {name}");
        let mut lines: Vec<_> = breaches.iter().take(MAX_NAMED).map(line).collect();
        if breaches.len() > MAX_NAMED {
            lines.push(format!("- and {} more", breaches.len() - MAX_NAMED));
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
        for (set, holder) in self.in_force(run) {
            if set.baseline(holder).is_some() {
                continue;
            }
            lock(&holder.session().live::<Memory>().0).copied.remove(&set.key);
            let baseline = set.copy(holder).await?.unwrap_or_default();
            if baseline.is_empty() && !set.globs.is_empty() && !set.needs_checks {
                run.warn(format!("no file matches the protected globs: {}", set.globs.join(", ")));
            }
            holder.session().set_state(&set.key, &baseline)?;
        }
        Ok(())
    }

    async fn before_tool(&self, call: &mut BeforeTool) -> HookResult {
        if only_reads(call, call.effects()) {
            return Ok(());
        }
        for (set, holder) in self.in_force(call) {
            // A scan that fails here fails again when the model stops, and is reported then.
            _ = set.copy(holder).await;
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
        for (set, holder) in self.in_force(call) {
            let reader = Reader::Hasty(holder.session().live());
            let mut breaches = set.breaches(holder, reader).await.unwrap_or_default();
            wrong.extend(breaches.iter().map(|breach| breach.name.clone()));
            let told = &mut lock(&own.0).told;
            let told = told.entry(hook.clone()).or_default();
            breaches.retain(|breach| told.insert(breach.name.clone()));
            if let Some(complaint) = self.complaint(set, &breaches) {
                call.add_context(complaint);
            }
        }
        lock(&own.0).told.insert(hook, wrong);
        Ok(())
    }

    async fn stop(&self, stop: &mut Stop) -> HookResult {
        let run = RunContext::clone(stop);
        for (set, holder) in self.in_force(&run) {
            let breaches = set.breaches(holder, Reader::Whole).await?;
            if let Some(complaint) = self.complaint(set, &breaches) {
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
