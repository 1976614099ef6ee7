//! The hook that runs the guards for code, and the record that it keeps in the session.
//!
//! A run that ends without being done leaves a record of its own violations, and the next run takes
//! all others as given. So what a person changes in between is never blamed on the model. After a
//! crash there is no such record, and the baseline from before the first change is used.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use harness_core::__private::only_reads;
use harness_core::hook::{AfterTool, BeforeTool, HookResult, RunEnd, RunStart, Stop};
use harness_core::tool::Effect;
use harness_core::{BoxError, Effects, Hook, RunContext, ToolOutput, async_trait};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use super::index::{Index, Scope};
use super::rules::{Rules, compile};
use super::tracker::Tracker;
use super::violations::ViolationSet;
use super::{Constraints, Spec, scan};
use crate::Error;

const RECORD: &str = "constraints";
const BASELINE: &str = "constraints.baseline";
const FORMAT: u32 = 1;

pub(crate) struct ConstraintsHook {
    spec: Spec,
    rules: Arc<Rules>,
    /// The files from which the next process would read its rules.
    settings_files: Vec<PathBuf>,
}

/// What the session keeps of work that is not done.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Record {
    format: u32,
    #[serde(rename = "standing")]
    of_agent: Spec,
    of_task: Spec,
    /// Whether the settings changed during a run, so that these rules hold whatever they now say.
    is_pinned: bool,
    /// The run's own violations, once it has ended.
    own: Option<ViolationSet>,
    /// The files that have them.
    files: Vec<String>,
    moved: BTreeMap<String, String>,
}

/// What is known of a session in this process only.
#[derive(Default)]
struct SessionState(Mutex<TrackingState>);

#[derive(Default)]
struct TrackingState {
    /// This run's rules and record, if it has any rules.
    in_force: Option<(Arc<Rules>, Record)>,
    /// From the run's first change on, with the text of the settings at that time.
    tracker: Option<(Tracker, Vec<Option<String>>)>,
    /// The index of an earlier run, with the rules that it was made for.
    spare_index: Option<(Spec, Index)>,
    /// The rules whose warnings have been given.
    warned_of: Spec,
}

impl ConstraintsHook {
    pub(crate) fn new(
        constraints: Constraints,
        settings_files: Vec<PathBuf>,
    ) -> Result<Self, Error> {
        Ok(Self { rules: compile(&constraints)?.into(), spec: constraints.spec, settings_files })
    }

    fn settings(&self) -> Vec<Option<String>> {
        self.settings_files
            .iter()
            .map(|it| crate::settings::file::read(it).ok().flatten())
            .collect()
    }

    /// The rules for a run, with what the last one left undone.
    fn record_for(&self, run: &RunContext) -> Result<Record, BoxError> {
        let left: Option<Record> = run.session().state(RECORD);
        let mut record =
            left.unwrap_or(Record { own: Some(ViolationSet::default()), ..Record::default() });
        if record.format > FORMAT {
            return Err("a later release wrote this session's constraints; use that one".into());
        }
        record.format = FORMAT;
        record.is_pinned |= record.own.is_none() && record.of_agent != self.spec;
        if !record.is_pinned {
            record.of_agent = self.spec.clone();
        } else if record.of_agent != self.spec {
            run.warn("the settings changed while this session ran, so it keeps the guards for code that it had until its work is done");
        }
        if let Some(given) = run.value::<Constraints>() {
            record.of_task = given.spec.clone();
        }
        Ok(record)
    }

    /// The run's tracker, which starts now if it has not yet.
    async fn tracker<'a>(
        &self,
        state: &'a mut TrackingState,
        run: &RunContext,
    ) -> Result<Option<&'a mut Tracker>, BoxError> {
        if let (Some((rules, record)), None) = (&state.in_force, &state.tracker) {
            let (workspace, session) = (&**run.workspace()?, run.session());
            let spare_index =
                state.spare_index.take().filter(|spare_index| spare_index.0 == record.spec());
            let mut index =
                spare_index.map_or_else(|| Index::new(rules.clone(), workspace.root()), |it| it.1);
            index.begin(workspace, record.moved.clone(), record.files.clone()).await?;
            let mut tracker = Tracker::new(index);
            tracker.warn_of_skipped(run, tracker.index.files.keys());
            tracker.baseline = match &record.own {
                Some(own) => tracker.baseline.without(own),
                None => session.state(BASELINE).unwrap_or(tracker.baseline),
            };
            session.set_state(BASELINE, &tracker.baseline)?;
            session.set_state(RECORD, &Record { own: None, ..record.clone() })?;
            state.tracker = Some((tracker, self.settings()));
        }
        Ok(state.tracker.as_mut().map(|it| &mut it.0))
    }
}

impl Record {
    fn spec(&self) -> Spec {
        self.of_agent.clone().and(self.of_task.clone())
    }
}

/// The run that answers for a call. A subagent's changes are those of the run that started it.
fn responsible_run(run: &RunContext) -> &RunContext {
    let root = |run: &RunContext| run.workspace().ok().map(|it| it.root().to_owned());
    if root(run) == root(run.outermost()) { run.outermost() } else { run }
}

fn is_responsible(run: &RunContext) -> bool {
    responsible_run(run).session().id() == run.session().id()
}

/// The files that a call says it writes, and whether it may write others.
fn written(effects: &Effects, root: &Path) -> (Vec<String>, bool) {
    let (mut paths, mut is_open) = (Vec::new(), false);
    for effect in effects.iter() {
        match effect {
            Effect::Write { resolved, .. } => {
                paths.extend(scan::relative(resolved, root).map(String::from))
            }
            Effect::Read { .. } | Effect::ReadResource { .. } | Effect::Session { .. } => {}
            _ => is_open = true,
        }
    }
    (paths, is_open)
}

#[async_trait]
impl Hook for ConstraintsHook {
    fn name(&self) -> &str {
        "constraints"
    }

    async fn run_start(&self, run: &mut RunStart) -> HookResult {
        if !is_responsible(run) {
            return Ok(());
        }
        let (live, record) = (run.session().live::<SessionState>(), self.record_for(run)?);
        let (mut state, spec) = (live.0.lock().await, record.spec());
        (state.in_force, state.tracker) = (None, None);
        if spec == Spec::default() {
            run.session().remove_state(RECORD);
            return Ok(());
        }
        let rules = match spec == self.spec {
            true => self.rules.clone(),
            false => Rules::new(&spec).map_err(Error::Constraint)?.into(),
        };
        if state.warned_of != spec {
            let paths = scan::paths(&**run.workspace()?).await;
            let paths = paths
                .map_err(|error| format!("the guards for code cannot read the project: {error}"))?;
            let paths: Vec<_> = paths.iter().map(String::as_str).collect();
            let warnings = [rules.layers.unmatched(&paths), rules.patterns.unmatched(&paths)];
            warnings.into_iter().flatten().for_each(|warning| run.warn(warning));
            state.warned_of = spec;
        }
        // A task's rules must outlast a pause that comes before any change.
        if record.of_task != Spec::default() {
            run.session().set_state(RECORD, &record)?;
        }
        state.in_force = Some((rules, record));
        Ok(())
    }

    async fn before_tool(&self, call: &mut BeforeTool) -> HookResult {
        if only_reads(call, call.effects()) {
            return Ok(());
        }
        let run = responsible_run(call);
        let live = run.session().live::<SessionState>();
        if let Some(tracker) = self.tracker(&mut *live.0.lock().await, run).await? {
            let workspace = &**run.workspace()?;
            tracker.before_writing(workspace, written(call.effects(), workspace.root()).0).await?;
        }
        Ok(())
    }

    async fn after_tool(&self, call: &mut AfterTool) -> HookResult {
        if only_reads(call, call.effects()) {
            return Ok(());
        }
        let live = responsible_run(call).session().live::<SessionState>();
        let Some((tracker, _)) = &mut live.0.lock().await.tracker else { return Ok(()) };
        let scope = match written(call.effects(), call.workspace()?.root()) {
            (paths, false) => Scope::These(paths),
            (_, true) => Scope::Touched,
        };
        // A failure would withhold the result. It comes again at the stop, and counts there.
        let notes = tracker.after_call(call, scope).await.unwrap_or_default();
        if !notes.is_empty() {
            let text = format!("{}\n\n{}", call.output().text().trim_end(), notes.join("\n\n"));
            let images = call.output().images().iter().cloned();
            let output = images.fold(ToolOutput::from(text.trim_start()), ToolOutput::with_image);
            let documents = call.output().documents().iter().cloned();
            call.set_output(documents.fold(output, ToolOutput::with_document));
        }
        Ok(())
    }

    async fn stop(&self, stop: &mut Stop) -> HookResult {
        let live = stop.session().live::<SessionState>();
        let mut state = live.0.lock().await;
        // With no change and nothing left undone, the project need not be read at all.
        if stop.session().state::<Record>(RECORD).is_none() {
            return Ok(());
        }
        if let Some(tracker) = self.tracker(&mut state, stop).await? {
            tracker.index.refresh(&**stop.workspace()?, Scope::All).await?;
            tracker.objection().into_iter().for_each(|objection| stop.send_back(objection));
        }
        Ok(())
    }

    async fn subagent_stop(&self, stop: &mut Stop) -> HookResult {
        if is_responsible(stop) { self.stop(stop).await } else { Ok(()) }
    }

    async fn run_end(&self, run: &mut RunEnd) -> HookResult {
        let (session, live) = (run.session(), run.session().live::<SessionState>());
        let mut state = live.0.lock().await;
        let (Some((_, mut record)), Some((mut tracker, settings))) =
            (state.in_force.take(), state.tracker.take())
        else {
            return Ok(());
        };
        if run.status().is_done() {
            session.remove_state(RECORD);
        } else {
            tracker.index.refresh(&**run.workspace()?, Scope::All).await?;
            record.is_pinned |= settings != self.settings();
            record.own = Some(tracker.all_violations().without(&tracker.baseline));
            record.files = tracker.own().iter().map(|it| it.1.path.clone()).collect();
            record.files.dedup();
            record.moved = tracker.index.moves.former.clone();
            session.set_state(RECORD, &record)?;
        }
        // The index has applied patterns by the former paths of moved files.
        state.spare_index =
            tracker.index.moves.former.is_empty().then(|| (record.spec(), tracker.index));
        Ok(())
    }
}
