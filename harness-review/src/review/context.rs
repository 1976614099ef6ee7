//! Cuts a file's hunks into units, and gives each the code around it within a size limit.
//!
//! The change itself comes first and is never left out. Its enclosing definition may fill three
//! quarters of the limit, and what it calls and what calls it share the rest.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use super::diff::{FileDiff, MARGIN, Sign, numbered};
use super::project::{Lookup, Project};
use super::symbols::Definition;

/// How far the view reaches on each side of a change that no definition encloses.
const LOOSE_ROWS: usize = 12;
const CALLEE_CHARS: usize = 1_200;
const MAX_NAMES: usize = 12;
const GAP: &str = "     ...\n";

fn size(diff: &FileDiff, rows: Range<usize>) -> usize {
    rows.map(|row| diff.numbered_row(row).len()).sum()
}

/// The definitions around a row, from the outermost.
pub(super) fn around(diff: &FileDiff, row: usize) -> impl DoubleEndedIterator<Item = &Definition> {
    let (version, at) = diff.source_of(row);
    version.symbols().around(at + 1)
}

/// The rows of the innermost definition that holds all the changes in `rows`.
fn enclosing(diff: &FileDiff, rows: &Range<usize>) -> Option<Range<usize>> {
    let changed = diff.runs(rows.clone(), usize::MAX).pop()?;
    let lines = diff.lines(&changed);
    let mut enclosing_definitions = diff.new.symbols().around(*lines.start()).rev();
    enclosing_definitions
        .find(|it| it.lines.contains(lines.end()))
        .map(|it| diff.rows_of(&it.lines))
}

/// The rows of each unit. Hunks in one function make one, and a long hunk makes several.
pub(super) fn units(diff: &FileDiff, hunks: &[Range<usize>], limit: usize) -> Vec<Range<usize>> {
    let most = limit * 5 / 8;
    let mut joined: Vec<Range<usize>> = Vec::new();
    for hunk in hunks.iter().map(|hunk| diff.widened(hunk, MARGIN)) {
        let belongs_to = |last: &Range<usize>| {
            let own = enclosing(diff, &hunk);
            own.is_some()
                && own == enclosing(diff, last)
                && size(diff, last.start..hunk.end) <= most
        };
        match joined.last_mut() {
            Some(last) if belongs_to(last) => last.end = hunk.end,
            _ => joined.push(hunk),
        }
    }
    let pieces = joined.into_iter().flat_map(|rows| split(diff, rows, most));
    pieces.filter(|piece| !diff.runs(piece.clone(), 0).is_empty()).collect()
}

/// Cuts `rows` into pieces of at most `most` characters: before a definition where it can, or else
/// at a blank line.
fn split(diff: &FileDiff, mut rows: Range<usize>, most: usize) -> Vec<Range<usize>> {
    let mut pieces = Vec::new();
    while !rows.is_empty() {
        let mut used = 0;
        let fits = |row: &usize| {
            used += diff.numbered_row(*row).len();
            used <= most
        };
        let mut end = rows.start + rows.clone().take_while(fits).count().max(1);
        if end < rows.end {
            let later_half = || (rows.start.midpoint(end) + 1..=end).rev();
            let starts = |row: &usize| {
                let line = diff.source_of(*row).1 + 1;
                around(diff, *row).any(|it| *it.lines.start() == line && it.lines.end() - line > 2)
            };
            let is_blank = |row: &usize| diff.text(row - 1).trim().is_empty();
            end = later_half().find(starts).or_else(|| later_half().find(is_blank)).unwrap_or(end);
        }
        pieces.push(rows.start..end);
        rows.start = end;
    }
    pieces
}

/// The names whose definitions or callers a reviewer of `rows` would look up.
pub(super) fn lookups(diff: &FileDiff, rows: &Range<usize>) -> Vec<(String, Lookup)> {
    let changed = || diff.runs(rows.clone(), 0).into_iter().flatten();
    let calls_in = |row: usize| {
        let (version, at) = diff.source_of(row);
        version.symbols().mentions_in(at + 1..=at + 1).iter().filter(|it| it.is_call)
    };
    let touched = changed().filter_map(|row| around(diff, row).next_back());
    let touched = distinct(touched.map(|it| &*it.name), Lookup::Callers);
    let added = changed().filter(|row| diff.rows[*row].sign == Sign::Added);
    let called = added.chain(rows.clone()).flat_map(calls_in);
    touched.chain(distinct(called.map(|it| &*it.name), Lookup::Definition)).collect()
}

fn distinct<'a>(
    names: impl Iterator<Item = &'a str>,
    lookup: Lookup,
) -> impl Iterator<Item = (String, Lookup)> {
    let mut seen = HashSet::new();
    names
        .filter(move |name| seen.insert(*name))
        .take(MAX_NAMES)
        .map(move |name| (name.into(), lookup))
}

/// The rows that are shown together with `rows`.
pub(super) fn view(diff: &FileDiff, rows: &Range<usize>, limit: usize) -> Range<usize> {
    let ends = diff.runs(rows.clone(), usize::MAX).pop().map(|it| [it.start, it.end - 1]);
    let edge = |row: usize| enclosing(diff, &(row..row + 1));
    let loose = diff.widened(rows, LOOSE_ROWS);
    let [first, last] = ends.map_or([None, None], |ends| ends.map(edge));
    let bounds = first.map_or(loose.start, |it| it.start)..last.map_or(loose.end, |it| it.end);

    let (mut view, mut used) = (rows.clone(), size(diff, rows.clone()));
    let mut fits = |row: usize| {
        let length = diff.numbered_row(row).len();
        let fits = used + length <= limit * 3 / 4;
        used += if fits { length } else { 0 };
        fits
    };
    loop {
        let up = view.start > bounds.start && fits(view.start - 1);
        let down = view.end < bounds.end && fits(view.end);
        if !up && !down {
            return view;
        }
        view = view.start - usize::from(up)..view.end + usize::from(down);
    }
}

/// All the code that is sent for the unit of `rows`.
pub(super) fn render(
    diff: &FileDiff,
    rows: &Range<usize>,
    project: &Project,
    limit: usize,
) -> String {
    let view = view(diff, rows, limit);
    let mut text = heading(diff, rows);
    let mut next = None;
    for row in rows_above(diff, &view, limit / 8).into_iter().chain(view.clone()) {
        text.extend(next.filter(|next| *next != row).map(|_| GAP));
        text += &diff.numbered_row(row);
        next = Some(row + 1);
    }

    let (mut callees, mut callers) = (Vec::new(), Vec::new());
    let in_view = diff.lines(&view);
    for (name, lookup) in lookups(diff, rows) {
        let own = diff.new.symbols().definitions.iter().find(|it| it.name == name);
        match (lookup, own) {
            (Lookup::Callers, _) => {
                callers.extend(project.callers(diff, &name).into_iter().map(|(file, line)| {
                    let caller = file.symbols.as_ref().and_then(|it| it.around(line).next_back());
                    let near = line.saturating_sub(MARGIN).max(1)..=line + MARGIN;
                    let heading = caller.map(|it| it.heading).filter(|it| it < near.start());
                    quote(
                        &format!("A use of {name} in {}", file.path),
                        &file.lines,
                        heading.into_iter().chain(near),
                    )
                }))
            }
            (Lookup::Definition, Some(own)) if in_view.contains(&own.heading) => {}
            (Lookup::Definition, Some(own)) => {
                callees.push(definition(diff.path(), &diff.new.lines, own))
            }
            (Lookup::Definition, None) => callees.extend(
                project
                    .definition(diff, &name)
                    .map(|(file, it)| definition(&file.path, &file.lines, it)),
            ),
        }
    }
    // They take turns, so that neither crowds the other out.
    let turns =
        (0..callees.len().max(callers.len())).flat_map(|at| [callees.get(at), callers.get(at)]);
    for snippet in turns.flatten() {
        if text.len() + snippet.len() <= limit {
            text += snippet;
        }
    }
    text
}

fn heading(diff: &FileDiff, rows: &Range<usize>) -> String {
    let (lines, path) = (diff.lines(rows), diff.path().escape_debug());
    let note = match &diff.old.path {
        _ if diff.is_deleted => ", a file that is deleted whole".into(),
        old if old != diff.path() => format!(", which was {}", old.escape_debug()),
        _ => String::new(),
    };
    format!("The change to lines {} to {} of {path}{note}:\n", lines.start(), lines.end())
}

/// What matters above the view: the headings of the definitions around it, and changed imports.
fn rows_above(diff: &FileDiff, view: &Range<usize>, mut room: usize) -> BTreeSet<usize> {
    let enclosing_definitions = diff.new.symbols().around(diff.line(view.start)).rev();
    let headings =
        enclosing_definitions.filter_map(|it| diff.rows_of(&(it.heading..=it.heading)).last());
    let imports = (0..view.start).filter(|row| {
        let (version, at) = diff.source_of(*row);
        diff.rows[*row].sign != Sign::Same && version.lexed[at].is_import
    });
    let fits = |row: &usize| {
        let left = room.checked_sub(diff.numbered_row(*row).len() + GAP.len());
        room = left.unwrap_or(room);
        left.is_some()
    };
    headings.filter(|row| *row < view.start).chain(imports).filter(fits).collect()
}

fn definition(path: &str, lines: &[String], definition: &Definition) -> String {
    let mut used = 0;
    let fits = |line: &usize| {
        used += lines.get(line - 1).map_or(0, String::len) + 7;
        used <= CALLEE_CHARS
    };
    // A long comment must not take the place of the code.
    let start = definition.heading.saturating_sub(6).max(*definition.lines.start());
    let shown: Vec<_> = (start..=*definition.lines.end()).take_while(fits).collect();
    let is_cut = shown.last() != Some(definition.lines.end());
    let title = format!("The definition of {} in {path}", definition.name);
    quote(&title, lines, shown.into_iter()) + if is_cut { GAP } else { "" }
}

fn quote(title: &str, lines: &[String], numbers: impl Iterator<Item = usize>) -> String {
    let line = |number: usize| Some(numbered(&number.to_string(), ' ', lines.get(number - 1)?));
    format!("\n{}:\n{}", title.escape_debug(), numbers.filter_map(line).collect::<String>())
}
