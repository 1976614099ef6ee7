//! When the guards for code look, and what the session keeps of them.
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
use super::known::Known;
use super::rules::{Rules, compile};
use super::watch::Watch;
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
    standing: Spec,
    of_task: Spec,
    /// Whether the settings changed during a run, so that these rules hold whatever they now say.
    is_pinned: bool,
    /// The run's own violations, once it has ended.
    own: Option<Known>,
    /// The files that have them.
    files: Vec<String>,
    moved: BTreeMap<String, String>,
}

/// What is known of a session in this process only.
#[derive(Default)]
struct Live(Mutex<State>);

#[derive(Default)]
struct State {
    /// This run's rules and record, if it has any rules.
    in_force: Option<(Arc<Rules>, Record)>,
    /// From the run's first change on, with the text of the settings at that time.
    watch: Option<(Watch, Vec<Option<String>>)>,
    /// The index of an earlier run, with the rules that it was made for.
    spare: Option<(Spec, Index)>,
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
            left.unwrap_or(Record { own: Some(Known::default()), ..Record::default() });
        if record.format > FORMAT {
            return Err("a later release wrote this session's constraints; use that one".into());
        }
        record.format = FORMAT;
        record.is_pinned |= record.own.is_none() && record.standing != self.spec;
        if !record.is_pinned {
            record.standing = self.spec.clone();
        } else if record.standing != self.spec {
            run.warn("the settings changed while this session ran, so it keeps the guards for code that it had until its work is done");
        }
        if let Some(given) = run.value::<Constraints>() {
            record.of_task = given.spec.clone();
        }
        Ok(record)
    }

    /// The run's watch, which starts now if it has not yet.
    async fn watch<'a>(
        &self,
        state: &'a mut State,
        run: &RunContext,
    ) -> Result<Option<&'a mut Watch>, BoxError> {
        if let (Some((rules, record)), None) = (&state.in_force, &state.watch) {
            let (workspace, session) = (&**run.workspace()?, run.session());
            let spare = state.spare.take().filter(|spare| spare.0 == record.spec());
            let mut index =
                spare.map_or_else(|| Index::new(rules.clone(), workspace.root()), |it| it.1);
            index.begin(workspace, record.moved.clone(), record.files.clone()).await?;
            let mut watch = Watch::new(index);
            watch.warn_of_skipped(run, watch.index.files.keys());
            watch.baseline = match &record.own {
                Some(own) => watch.baseline.without(own),
                None => session.state(BASELINE).unwrap_or(watch.baseline),
            };
            session.set_state(BASELINE, &watch.baseline)?;
            session.set_state(RECORD, &Record { own: None, ..record.clone() })?;
            state.watch = Some((watch, self.settings()));
        }
        Ok(state.watch.as_mut().map(|it| &mut it.0))
    }
}

impl Record {
    fn spec(&self) -> Spec {
        self.standing.clone().and(self.of_task.clone())
    }
}

/// The run that answers for a call. A subagent's changes are those of the run that started it.
fn holder(run: &RunContext) -> &RunContext {
    let root = |run: &RunContext| run.workspace().ok().map(|it| it.root().to_owned());
    if root(run) == root(run.outermost()) { run.outermost() } else { run }
}

fn is_holder(run: &RunContext) -> bool {
    holder(run).session().id() == run.session().id()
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
        if !is_holder(run) {
            return Ok(());
        }
        let (live, record) = (run.session().live::<Live>(), self.record_for(run)?);
        let (mut state, spec) = (live.0.lock().await, record.spec());
        (state.in_force, state.watch) = (None, None);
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
        let run = holder(call);
        let live = run.session().live::<Live>();
        if let Some(watch) = self.watch(&mut *live.0.lock().await, run).await? {
            let workspace = &**run.workspace()?;
            watch.before_writing(workspace, written(call.effects(), workspace.root()).0).await?;
        }
        Ok(())
    }

    async fn after_tool(&self, call: &mut AfterTool) -> HookResult {
        if only_reads(call, call.effects()) {
            return Ok(());
        }
        let live = holder(call).session().live::<Live>();
        let Some((watch, _)) = &mut live.0.lock().await.watch else { return Ok(()) };
        let scope = match written(call.effects(), call.workspace()?.root()) {
            (paths, false) => Scope::These(paths),
            (_, true) => Scope::Touched,
        };
        // A failure would withhold the result. It comes again at the stop, and counts there.
        let notes = watch.after_call(call, scope).await.unwrap_or_default();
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
        let live = stop.session().live::<Live>();
        let mut state = live.0.lock().await;
        // With no change and nothing left undone, the project need not be read at all.
        if stop.session().state::<Record>(RECORD).is_none() {
            return Ok(());
        }
        if let Some(watch) = self.watch(&mut state, stop).await? {
            watch.index.refresh(&**stop.workspace()?, Scope::All).await?;
            watch.objection().into_iter().for_each(|objection| stop.send_back(objection));
        }
        Ok(())
    }

    async fn subagent_stop(&self, stop: &mut Stop) -> HookResult {
        if is_holder(stop) { self.stop(stop).await } else { Ok(()) }
    }

    async fn run_end(&self, run: &mut RunEnd) -> HookResult {
        let (session, live) = (run.session(), run.session().live::<Live>());
        let mut state = live.0.lock().await;
        let (Some((_, mut record)), Some((mut watch, settings))) =
            (state.in_force.take(), state.watch.take())
        else {
            return Ok(());
        };
        if run.status().is_done() {
            session.remove_state(RECORD);
        } else {
            watch.index.refresh(&**run.workspace()?, Scope::All).await?;
            record.is_pinned |= settings != self.settings();
            record.own = Some(watch.all_broken().without(&watch.baseline));
            record.files = watch.own().iter().map(|it| it.1.path.clone()).collect();
            record.files.dedup();
            record.moved = watch.index.moves.former.clone();
            session.set_state(RECORD, &record)?;
        }
        // The index has applied patterns by the former paths of moved files.
        state.spare = watch.index.moves.former.is_empty().then(|| (record.spec(), watch.index));
        Ok(())
    }
}
