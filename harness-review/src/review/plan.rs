//! From a change to the units that a model is given, with a reason for all that is left out.

use std::collections::HashSet;
use std::ops::{Range, RangeInclusive};

use harness_core::RunContext;
use serde::Serialize;

use super::change::ChangedFile;
use super::diff::{FileDiff, Sign};
use super::feedback::{self, Verdicts};
use super::files::decode;
use super::language::Language;
use super::project::{Project, module_name};
use super::prompt::{self, Prompt};
use super::rules::{MayRead, Rules, TEMPLATE_FILE};
use super::state::State;
use super::unit::Unit;
use super::{Change, ReviewError, Reviewer, Stages, context, filter, skip};

/// What a review would send, and what it drops.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Plan {
    /// What the model is given, one at a time.
    pub units: Vec<Unit>,
    /// What it is not given.
    pub dropped: Vec<Omission>,
    /// The system prompt, with the rules for all files. Every unit starts with it.
    pub instructions: String,
    /// The change's title, as every unit is given it.
    pub title: String,
    /// Its commit messages, likewise.
    pub commits: String,
    /// What could not be used, and why.
    pub warnings: Vec<String>,
}

/// A part of a change that no model has judged.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Omission {
    /// Its file, from the repository's root.
    pub path: String,
    /// Its first line, counted from 1.
    pub line: usize,
    /// Its last line.
    pub end_line: usize,
    /// Why.
    pub reason: String,
    #[serde(skip)]
    pub(super) is_whole_file: bool,
    /// Whether it is code that the change itself made unfit to send, so that a review is incomplete.
    #[serde(skip)]
    pub(super) needs_review: bool,
}

/// Changed lines that lie together, for [`Stages::filter`] to judge.
///
/// A file that is dropped whole, such as a lock file, is first offered as one hunk with no `diff`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Hunk {
    /// Its file, from the repository's root.
    pub path: String,
    /// Its first line, counted from 1.
    pub line: usize,
    /// Its last line.
    pub end_line: usize,
    /// Its lines, each with its number and its sign.
    pub diff: String,
    /// Why the built-in filter would drop it, if it would.
    pub reason_to_drop: Option<String>,
}

/// A plan, and all else that is read before the first request.
pub(super) struct ReviewInputs {
    pub plan: Plan,
    pub prompt: Prompt,
    pub verdicts: Verdicts,
    pub state: State,
    pub may_read: MayRead,
}

/// This blocks.
pub(super) fn prepare(
    reviewer: &Reviewer,
    change: &Change,
    run: Option<RunContext>,
) -> Result<ReviewInputs, ReviewError> {
    let mut rules = Rules::before(change, reviewer.user_home.as_deref(), run)?;
    let (template, origin) = match &reviewer.template {
        Some(template) => (Some(template.clone()), "the template"),
        None => (change.before(TEMPLATE_FILE.as_ref()).map(|it| decode(&it)), TEMPLATE_FILE),
    };
    let prompt = Prompt::new(
        template.as_deref().unwrap_or(prompt::BUILT_IN),
        origin,
        &rules.shared(),
        change,
    )?;
    let state = reviewer.store.read()?;
    let verdicts = feedback::for_review(change, &state)?;

    let (stages, limit) = (&*reviewer.stages, reviewer.context_chars);
    let mut plan = Plan::default();
    let diffs: Vec<_> = change
        .files
        .iter()
        .filter_map(|file| plan.diff_unless_dropped(file, &rules.may_read, stages))
        .collect();
    let judged: Vec<Vec<_>> = diffs.iter().map(judge_by_syntax).collect();
    let names = diffs
        .iter()
        .zip(&judged)
        .flat_map(|(diff, hunks)| names_to_find(diff, hunks, limit))
        .collect();
    let mut project =
        Project::scan(&change.root, &diffs.iter().collect::<Vec<_>>(), names, &rules.may_read);

    let mut parts = Vec::new();
    for (diff, hunks) in diffs.iter().zip(judged) {
        let kept = plan.filter(diff, hunks, &project, stages);
        parts.extend(plan.cut_into_units(diff, &kept, limit).into_iter().map(|rows| (diff, rows)));
    }
    let lookups = parts.iter().flat_map(|(diff, rows)| {
        context::lookups(diff, rows).into_iter().map(move |(name, lookup)| (*diff, name, lookup))
    });
    project.parse_for(&change.root, &lookups.collect::<Vec<_>>());
    for (diff, rows) in parts {
        let mut unit = Unit::new(diff, &rows, &project, limit);
        unit.rules = rules.at(diff.path());
        unit.examples = verdicts.examples_for(&unit);
        unit.context = stages.context(&unit);
        unit.rules = stages.rules(&unit);
        plan.units.push(unit);
    }

    plan.dropped.sort_by(|a, b| (&a.path, a.line).cmp(&(&b.path, b.line)));
    let partial = project
        .is_partial
        .then(|| "the project is too large to search whole, so some callers may be missing".into());
    let mut seen = HashSet::new();
    let warnings = change.warnings.iter().cloned().chain(rules.warnings).chain(partial);
    plan.warnings = warnings.filter(|warning| seen.insert(warning.clone())).collect();
    (plan.instructions, plan.title, plan.commits) =
        (prompt.shared.clone(), prompt.title.clone(), prompt.commits.clone());
    Ok(ReviewInputs { plan, prompt, verdicts, state, may_read: rules.may_read })
}

type JudgedHunk = (Range<usize>, Option<&'static str>);

fn judge_by_syntax(diff: &FileDiff) -> Vec<JudgedHunk> {
    diff.hunks()
        .into_iter()
        .map(|hunk| (hunk.clone(), filter::cosmetic_reason(diff, &hunk)))
        .collect()
}

/// The names to look for in the project: of what is deleted, of what changes, and of what that calls.
fn names_to_find(diff: &FileDiff, hunks: &[JudgedHunk], limit: usize) -> Vec<String> {
    let hunks: Vec<_> =
        hunks.iter().filter(|(_, reason)| reason.is_none()).map(|(hunk, _)| hunk.clone()).collect();
    if !diff.language.is_code() {
        return Vec::new();
    }
    let edits = hunks.iter().flat_map(|hunk| diff.runs(hunk.clone(), 0));
    let removed = edits.map(|edit| diff.sides(&edit)[0].clone()).filter(|old| !old.is_empty());
    let deleted =
        removed.flat_map(|old| filter::definitions_in(&diff.old, &old)).map(|it| it.name.clone());
    let module = module_name(diff.path()).filter(|_| diff.is_deleted).map(String::from);
    let looked_up = context::units(diff, &hunks, limit)
        .into_iter()
        .flat_map(|rows| context::lookups(diff, &rows));
    deleted.chain(module).chain(looked_up.map(|(name, _)| name)).collect()
}

impl Plan {
    /// A file's diff, unless the file is dropped whole.
    fn diff_unless_dropped(
        &mut self,
        file: &ChangedFile,
        may_read: &MayRead,
        stages: &dyn Stages,
    ) -> Option<FileDiff> {
        let (path, old_path) = (file.path.to_string_lossy(), file.old_path.to_string_lossy());
        let [old, new] = [&file.old, &file.new].map(|bytes| bytes.as_deref().map(decode));
        let present = new.as_ref().or(old.as_ref());
        // A zero byte in a comment must not hide a program.
        let is_binary = |text: &String| {
            text.contains('\0') && (!Language::of(&path).is_code() || text.contains('\u{fffd}'))
        };
        let was_binary_code =
            old.as_ref().is_some_and(is_binary) && Language::of(&old_path).is_code();
        let became_binary = new.as_ref().is_some_and(is_binary) && !was_binary_code;
        let old = old.as_ref().filter(|old| !is_binary(old)).map(String::as_str);
        let end_line =
            present.filter(|it| !is_binary(it)).map_or(1, |text| text.lines().count().max(1));
        let whole = |reason: &str| {
            let (path, diff) = (path.to_string(), String::new());
            stages.filter(&Hunk {
                path,
                line: 1,
                end_line,
                diff,
                reason_to_drop: Some(reason.into()),
            })
        };
        let reason = if !may_read(&file.path) || !may_read(&file.old_path) {
            Some("a file that may hold secrets, or that a rule denies reading".into())
        } else if file.unreadable.is_some() {
            file.unreadable.clone()
        } else if present.is_some_and(is_binary) {
            Some(skip::BINARY.into())
        } else {
            // A file cannot be exempted by being renamed.
            let by_name = skip::by_name(&path).filter(|_| skip::by_name(&old_path).is_some());
            file.git_mark
                .map(skip::by_git_mark)
                .or(by_name)
                .or_else(|| skip::by_content(&path, old, new.as_deref()))
                .and_then(whole)
        };
        let reason = match reason {
            Some(reason) => reason,
            None => {
                let diff =
                    FileDiff::new([&old_path, &path], old.unwrap_or_default(), new.as_deref());
                match (&file.old, &file.new) {
                    _ if diff.rows.iter().any(|row| row.sign != Sign::Same) => return Some(diff),
                    _ if path != old_path => format!("only renamed, from {old_path}"),
                    (None, _) | (_, None) => "an empty file".into(),
                    (old, new) if old == new => "only its mode changed".into(),
                    _ => "only formatting changed: its line endings or its encoding".into(),
                }
            }
        };
        let needs_review = Language::of(&path).is_code()
            && (reason == skip::CONFLICTED || (reason == skip::BINARY && became_binary));
        self.dropped.push(Omission {
            path: path.into(),
            line: 1,
            end_line,
            reason,
            is_whole_file: true,
            needs_review,
        });
        None
    }

    /// The hunks that are kept.
    fn filter(
        &mut self,
        diff: &FileDiff,
        hunks: Vec<JudgedHunk>,
        project: &Project,
        stages: &dyn Stages,
    ) -> Vec<Range<usize>> {
        let mut kept = Vec::new();
        for (rows, reason) in hunks {
            let (line, end_line) = diff.lines(&rows).into_inner();
            let reason_to_drop = reason
                .or_else(|| filter::harmless_deletion_reason(diff, &rows, project))
                .map(String::from);
            let shown = rows.clone().map(|row| diff.numbered_row(row)).collect();
            match stages.filter(&Hunk {
                path: diff.path().into(),
                line,
                end_line,
                diff: shown,
                reason_to_drop,
            }) {
                Some(reason) => self.drop_rows(diff, &rows, reason),
                None => kept.push(rows),
            }
        }
        kept
    }

    /// The rows of each unit. Of a deleted file the start is enough: what matters is who used it.
    fn cut_into_units(
        &mut self,
        diff: &FileDiff,
        kept: &[Range<usize>],
        limit: usize,
    ) -> Vec<Range<usize>> {
        let mut units = context::units(diff, kept, limit);
        if diff.is_deleted && units.len() > 1 {
            let rest = units[1].start..diff.rows.len();
            self.drop_rows(
                diff,
                &rest,
                "a pure deletion: the rest of a deleted file, whose start is reviewed".into(),
            );
            units.truncate(1);
        }
        units
    }

    fn drop_rows(&mut self, diff: &FileDiff, rows: &Range<usize>, reason: String) {
        self.dropped.push(Omission::of_lines(diff.path(), diff.lines(rows), reason));
    }
}

impl Omission {
    pub(super) fn of_unit(unit: &Unit, reason: String) -> Self {
        Self::of_lines(&unit.path, unit.line..=unit.end_line, reason)
    }

    fn of_lines(path: &str, lines: RangeInclusive<usize>, reason: String) -> Self {
        let (path, (line, end_line)) = (path.into(), lines.into_inner());
        Self { path, line, end_line, reason, is_whole_file: false, needs_review: false }
    }
}
