//! From a change to the units that a model is given, with a reason for all that is left out.

use std::collections::HashSet;
use std::ops::Range;

use harness_core::RunContext;
use serde::Serialize;
use xxhash_rust::xxh3::Xxh3;

use super::change::{ChangedFile, decode};
use super::diff::{FileDiff, Sign};
use super::feedback::{self, Verdicts};
use super::language::Language;
use super::project::Project;
use super::prompt::{self, Prompt};
use super::rules::{MayRead, Rules, TEMPLATE_FILE};
use super::state::State;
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

/// A part of a change that the model reads at once.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Unit {
    /// Its file, from the repository's root.
    pub path: String,
    /// Its first line, counted from 1. In a deleted file, that is the line that it had.
    pub line: usize,
    /// Its last line.
    pub end_line: usize,
    /// All the code that is sent for it.
    pub context: String,
    /// The rules for its file, beside those for all.
    pub rules: String,
    /// Like findings that were accepted or dismissed.
    pub examples: String,
    #[serde(skip)]
    pub(super) old_path: String,
    #[serde(skip)]
    pub(super) lines: Vec<UnitLine>,
    /// Of its own code without line numbers, so it is the same when that has only moved.
    #[serde(skip)]
    pub(super) hash: u64,
}

/// A line that a claim may quote.
#[derive(Clone, Debug)]
pub(super) struct UnitLine {
    pub number: usize,
    pub sign: Sign,
    pub text: String,
    /// The name of the innermost definition around it, if any.
    pub definition: String,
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
pub(super) struct Prepared {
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
) -> Result<Prepared, ReviewError> {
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
    let diffs: Vec<_> =
        change.files.iter().filter_map(|file| plan.open(file, &rules.may_read, stages)).collect();
    let judged: Vec<Vec<_>> = diffs.iter().map(judge_by_syntax).collect();
    let names =
        diffs.iter().zip(&judged).flat_map(|(diff, hunks)| names(diff, hunks, limit)).collect();
    let mut project =
        Project::scan(&change.root, &diffs.iter().collect::<Vec<_>>(), names, &rules.may_read);

    let mut parts = Vec::new();
    for (diff, hunks) in diffs.iter().zip(judged) {
        let kept = plan.filter(diff, hunks, &project, stages);
        parts.extend(plan.cut(diff, &kept, limit).into_iter().map(|rows| (diff, rows)));
    }
    let wishes = parts.iter().flat_map(|(diff, rows)| {
        context::wishes(diff, rows).into_iter().map(move |(name, want)| (*diff, name, want))
    });
    project.study(&change.root, &wishes.collect::<Vec<_>>());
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
    Ok(Prepared { plan, prompt, verdicts, state, may_read: rules.may_read })
}

type Judged = (Range<usize>, Option<&'static str>);

fn judge_by_syntax(diff: &FileDiff) -> Vec<Judged> {
    diff.hunks().into_iter().map(|hunk| (hunk.clone(), filter::unchanged(diff, &hunk))).collect()
}

/// The names to look for in the project: of what is deleted, of what changes, and of what that calls.
fn names(diff: &FileDiff, hunks: &[Judged], limit: usize) -> Vec<String> {
    let hunks: Vec<_> =
        hunks.iter().filter(|(_, reason)| reason.is_none()).map(|(hunk, _)| hunk.clone()).collect();
    if !diff.language.is_code() {
        return Vec::new();
    }
    let edits = hunks.iter().flat_map(|hunk| diff.runs(hunk.clone(), 0));
    let removed = edits.map(|edit| diff.sides(&edit)[0].clone()).filter(|old| !old.is_empty());
    let deleted =
        removed.flat_map(|old| filter::definitions_in(&diff.old, &old)).map(|it| it.name.clone());
    let module = filter::module_name(diff.path()).filter(|_| diff.is_deleted).map(String::from);
    let wished = context::units(diff, &hunks, limit)
        .into_iter()
        .flat_map(|rows| context::wishes(diff, &rows));
    deleted.chain(module).chain(wished.map(|(name, _)| name)).collect()
}

impl Plan {
    /// A file's diff, unless the file is dropped whole.
    fn open(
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
            file.exempt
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
        hunks: Vec<Judged>,
        project: &Project,
        stages: &dyn Stages,
    ) -> Vec<Range<usize>> {
        let mut kept = Vec::new();
        for (rows, reason) in hunks {
            let (line, end_line) = diff.lines(&rows).into_inner();
            let reason_to_drop =
                reason.or_else(|| filter::harmless(diff, &rows, project)).map(String::from);
            let shown = rows.clone().map(|row| diff.shown(row)).collect();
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
    fn cut(&mut self, diff: &FileDiff, kept: &[Range<usize>], limit: usize) -> Vec<Range<usize>> {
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
        let (line, end_line) = diff.lines(rows).into_inner();
        self.dropped.push(Omission {
            path: diff.path().into(),
            line,
            end_line,
            reason,
            is_whole_file: false,
            needs_review: false,
        });
    }
}

impl Unit {
    fn new(diff: &FileDiff, rows: &Range<usize>, project: &Project, limit: usize) -> Self {
        let line_of = |row: usize| UnitLine {
            number: diff.line(row),
            sign: diff.rows[row].sign,
            text: diff.text(row).into(),
            definition: context::around(diff, row)
                .next_back()
                .map(|it| it.name.clone())
                .unwrap_or_default(),
        };
        let mut hash = Xxh3::new();
        for row in context::view(diff, rows, limit) {
            // What lies beside a loose change is shown with it, but is no part of it.
            if rows.contains(&row) || context::around(diff, row).next().is_some() {
                hash.update(&[diff.rows[row].sign as u8]);
                hash.update(diff.text(row).as_bytes());
            }
        }
        let (line, end_line) = diff.lines(rows).into_inner();
        Self {
            path: diff.path().into(),
            line,
            end_line,
            context: context::render(diff, rows, project, limit),
            rules: String::new(),
            examples: String::new(),
            old_path: diff.old.path.clone(),
            lines: rows.clone().map(line_of).collect(),
            hash: hash.digest(),
        }
    }

    pub(super) fn omitted(&self, reason: String) -> Omission {
        let Self { line, end_line, .. } = *self;
        Omission {
            path: self.path.clone(),
            line,
            end_line,
            reason,
            is_whole_file: false,
            needs_review: false,
        }
    }
}
