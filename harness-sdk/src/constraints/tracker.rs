//! One run's violations: what the project breaks now, less what it broke before.

use std::borrow::Cow;
use std::io;

use harness_code::__private::{Cycle, Violation};
use harness_core::RunContext;
use harness_core::workspace::Workspace;

use super::file::FileChange;
use super::index::{Index, Scope, is_older};
use super::violations::{Key, ViolationSet, import_key, not_among};

/// How many violations the model is told of at once.
const MAX_NAMED: usize = 20;

pub(super) struct Tracker {
    pub(super) index: Index,
    /// The violations that the run did not cause.
    pub(super) baseline: ViolationSet,
    /// The violations that remain, and that the model has been told of.
    reported: Vec<Key>,
}

impl Tracker {
    /// Starts with all that the project now breaks as the baseline.
    pub(super) fn new(index: Index) -> Self {
        let mut tracker = Self { index, baseline: ViolationSet::default(), reported: Vec::new() };
        tracker.baseline = tracker.all_violations();
        tracker
    }

    /// An ignored file is not in the index until a call sets out to write it. What it already
    /// breaks is then added to the baseline.
    pub(super) async fn before_writing(
        &mut self,
        workspace: &dyn Workspace,
        paths: Vec<String>,
    ) -> io::Result<()> {
        let mut old = Vec::new();
        for path in paths.into_iter().filter(|path| !self.index.files.contains_key(path)) {
            let stamp = workspace.metadata(path.as_ref()).await;
            old.extend(stamp.is_ok_and(|it| is_older(&it, self.index.started_at)).then_some(path));
        }
        if !old.is_empty() {
            let before = self.all_violations();
            self.index.refresh(workspace, Scope::These(old)).await?;
            self.baseline.extend(self.all_violations().without(&before));
        }
        Ok(())
    }

    /// What to add to the result of a call that may have changed files.
    pub(super) async fn after_call(
        &mut self,
        run: &RunContext,
        scope: Scope,
    ) -> Result<Vec<String>, harness_core::BoxError> {
        let changed = self.index.refresh(&**run.workspace()?, scope).await?;
        if changed.is_empty() {
            return Ok(Vec::new());
        }
        self.warn_of_skipped(run, changed.iter().map(|FileChange { path, .. }| path));
        let own = self.own();
        let current = own.iter().map(|it| it.0).collect();
        let heading =
            "This change breaks the project's rules, and the work is not done until it is mended:";
        let mut notes = Vec::new();
        notes.extend(self.list(heading, not_among(own, &self.reported)));
        notes.extend(super::reuse::note(&self.index, &changed, run));
        self.reported = current;
        Ok(notes)
    }

    /// Why the run is not done, if it is not.
    pub(super) fn objection(&self) -> Option<String> {
        self.list(
            "The work is not done while these changes of yours break the project's rules:",
            self.own(),
        )
    }

    pub(super) fn warn_of_skipped<'a>(
        &self,
        run: &RunContext,
        paths: impl Iterator<Item = &'a String>,
    ) {
        let mut skipped =
            paths.filter_map(|path| Some((path, self.index.files.get(path)?.problem.as_ref()?)));
        if let Some((path, problem)) = skipped.next() {
            let more = match skipped.count() {
                0 => String::new(),
                count => format!(" and {count} more"),
            };
            run.warn(format!("the guards for code skip {path} ({problem}){more}"));
        }
    }

    pub(super) fn all_violations(&self) -> ViolationSet {
        let Index { graph, moves, rules, .. } = &self.index;
        let tangled = if rules.cycles { graph.tangled() } else { Vec::new() };
        let mut tangled: Vec<_> =
            tangled.iter().map(|it| import_key(it.0, it.1, &moves.former)).collect();
        tangled.sort_unstable();
        ViolationSet { violations: self.violations().into_iter().map(|it| it.0).collect(), tangled }
    }

    /// The run's own violations.
    pub(super) fn own(&self) -> Vec<(Key, Cow<'_, Violation>)> {
        let Index { graph, moves, rules, .. } = &self.index;
        let mut own = not_among(self.violations(), &self.baseline.violations);
        if rules.cycles {
            let is_old = |from: &str, to: &str| {
                self.baseline.has_import(import_key(from, to, &moves.former))
            };
            let cycles = graph.new_cycles(is_old, |path| self.index.recency(path)).into_iter();
            let counts = |cycle: &Cycle| !cycle.steps.iter().any(|it| rules.layers.excludes(&it.0));
            own.extend(cycles.filter(counts).map(|cycle| {
                let (path, line) = cycle.steps[0].clone();
                let (message, subject) =
                    (format!("makes an {}", cycle.message()), cycle.files.join(" "));
                let (rule, context) = ("cycle".into(), subject.clone());
                let mut it = Violation {
                    path: String::new(),
                    line,
                    end_line: line,
                    message,
                    rule,
                    subject,
                    context,
                };
                // A tangle is the same whichever of its files the ring starts from.
                let key = Key::of(&it, &moves.former);
                it.path = path;
                (key, Cow::Owned(it))
            }));
        }
        own
    }

    fn violations(&self) -> Vec<(Key, Cow<'_, Violation>)> {
        let Index { graph, moves, rules, files, .. } = &self.index;
        let imports = rules.layers.violations_and_detours(graph, &moves.former).into_iter();
        let matches = files.values().flat_map(|file| &file.matches).map(Cow::Borrowed);
        imports.map(Cow::Owned).chain(matches).map(|it| (Key::of(&it, &moves.former), it)).collect()
    }

    fn list(&self, heading: &str, violations: Vec<(Key, Cow<'_, Violation>)>) -> Option<String> {
        let mut text = heading.to_owned();
        for (_, it) in violations.iter().take(MAX_NAMED) {
            text += &format!("\n- {}:{} {}", it.path, it.line, it.message);
            if let Some(former) = self.index.moves.former.get(&it.path) {
                text += &format!(" (It was {former}, and a move does not free it from a rule.)");
            }
        }
        if violations.len() > MAX_NAMED {
            text += &format!("\n- and {} more", violations.len() - MAX_NAMED);
        }
        (!violations.is_empty()).then_some(text)
    }
}
