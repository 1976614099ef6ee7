//! Cuts an answer down to what belongs at the cursor.
//!
//! An answer ends at the first place where it leaves the cursor's scope, repeats the text after the
//! cursor, or loops (`repeats`). Scope is told from `brackets` and indentation, with no parser. That
//! works in half-typed code and in any language, but rare syntax can make it cut too early or too late.

mod brackets;
mod repeats;

use std::ops::Range;

use self::brackets::{Bracket, CLOSERS, scan};
use crate::Cursor;
use crate::language::Language;
use crate::text::{normalized, offset_of};

/// No limit on tokens lets an answer be this long.
const MAX_ANSWER_BYTES: usize = 64 << 10;
/// How much of the text after the cursor an answer is compared with.
const SUFFIX_LINES: usize = 3;

/// `is_cut` says that the limit on tokens ended the answer, so that its last line is not whole.
pub(crate) fn trim(answer: &str, is_cut: bool, cursor: &Cursor) -> String {
    let answer = normalized(&answer[..answer.floor_char_boundary(MAX_ANSWER_BYTES)]);
    let mut text = &*answer;
    if is_cut && let Some((whole, _)) = text.rsplit_once('\n').filter(|it| !it.0.trim().is_empty())
    {
        text = whole;
    }
    if cursor.right().contains(char::is_alphanumeric) {
        text = text.split('\n').next().unwrap_or_default();
    }
    let placed = PlacedAnswer::new(repeats::without_loop(text), cursor);
    let ends = [
        placed.closes_scope(),
        placed.leaves_scope(),
        placed.repeats_suffix(),
        placed.repeats_right(),
    ];
    let end = ends.into_iter().flatten().min().unwrap_or(placed.text.len());
    let kept = &placed.text[..end];
    // Where the line goes on, a space at the end may be meant.
    let goes_on = cursor.right().starts_with(char::is_alphanumeric) && !kept.trim().is_empty();
    if goes_on { kept.into() } else { kept.trim_end().into() }
}

/// An answer in its place. Every position counts from the answer's start.
struct PlacedAnswer<'a> {
    text: &'a str,
    cursor: &'a Cursor,
    brackets: Vec<Bracket>,
    quoted: Vec<Range<usize>>,
    /// For each kind of bracket, how many the file has opened and does not close.
    unclosed: [isize; 3],
}

impl<'a> PlacedAnswer<'a> {
    fn new(text: &'a str, cursor: &'a Cursor) -> Self {
        let language = Language::nearest(&cursor.path.to_string_lossy());
        let mut unclosed = [0; 3];
        for bracket in scan(&cursor.text, language).brackets {
            unclosed[bracket.kind] += if bracket.opens { 1 } else { -1 };
        }
        let (start, end) = (cursor.offset, cursor.offset + text.len());
        let filled = scan(&[cursor.before(), text, cursor.after()].concat(), language);
        let inside = filled.brackets.into_iter().filter(|it| (start..end).contains(&it.at));
        let quoted = filled.quoted.into_iter().filter(|it| it.end > start && it.start < end);
        Self {
            text,
            cursor,
            brackets: inside.map(|it| Bracket { at: it.at - start, ..it }).collect(),
            quoted: quoted.map(|it| it.start.saturating_sub(start)..it.end - start).collect(),
            unclosed,
        }
    }

    /// Where it closes a bracket that the text after the cursor closes already.
    fn closes_scope(&self) -> Option<usize> {
        let first_line = self.lines().next().map_or(0, |(at, line)| at + line.len());
        let mut open = self.unclosed.map(|count| count.max(0));
        for (number, bracket) in self.brackets.iter().enumerate() {
            open[bracket.kind] += if bracket.opens { 1 } else { -1 };
            // As in `} else {`, the first line may close a scope and open another.
            let rest = self.brackets[number + 1..].iter().take_while(|it| it.at < first_line);
            let reopened = || {
                rest.filter(|it| it.kind == bracket.kind)
                    .map(|it| if it.opens { 1 } else { -1 })
                    .sum::<isize>()
            };
            if open[bracket.kind] < 0 && open[bracket.kind] + reopened() < 0 {
                return Some(bracket.at);
            }
        }
        None
    }

    /// Where its indentation leaves the cursor's block, or it starts on another definition.
    fn leaves_scope(&self) -> Option<usize> {
        let left = self.cursor.left();
        let mut lines = self.lines().peekable();
        let base = match (left.trim().is_empty(), *lines.peek()?) {
            (true, (0, first)) => left.len() + indent(first),
            (true, (_, first)) => indent(first),
            (false, _) => indent(left),
        };
        let is_one_thing = base == 0 || !left.trim().is_empty();
        let mut has_body = false;
        for (at, line) in lines.filter(|(at, _)| *at > 0) {
            let is_at_top_level =
                self.is_at_top_level(at) && !line.trim_start().starts_with(CLOSERS.map(char::from));
            let follows_a_gap = self.text[..at - 1].trim_end_matches([' ', '\t']).ends_with('\n');
            let starts_another = is_one_thing && has_body && follows_a_gap && indent(line) == base;
            if is_at_top_level && (indent(line) < base || starts_another) {
                return Some(at);
            }
            has_body |= indent(line) > base;
        }
        None
    }

    /// Where it starts to write the lines that follow the cursor's.
    fn repeats_suffix(&self) -> Option<usize> {
        let following =
            self.cursor.after().lines().skip(1).map(str::trim).filter(|it| !it.is_empty());
        let following: Vec<_> = following.take(SUFFIX_LINES).collect();
        let lines: Vec<_> = self.lines().collect();
        let left = self.cursor.left().trim();
        let repeats = |&number: &usize| {
            let pairs = || lines[number..].iter().map(|(_, line)| line.trim()).zip(&following);
            let at = lines[number].0;
            (at > 0 || left.is_empty())
                && self.is_at_top_level(at)
                && pairs().all(|(ours, theirs)| ours == *theirs)
                && pairs().any(|(ours, _)| ours.contains(char::is_alphanumeric))
        };
        (0..lines.len()).find(repeats).map(|number| lines[number].0)
    }

    /// Where one of its lines ends with what stands to the right of the cursor.
    fn repeats_right(&self) -> Option<usize> {
        let right = Some(self.cursor.right().trim()).filter(|it| !it.is_empty())?;
        self.lines().find_map(|(at, line)| {
            let rest = line.trim_end().strip_suffix(right)?;
            let splits_a_word =
                rest.ends_with(char::is_alphanumeric) && right.starts_with(char::is_alphanumeric);
            Some(at + rest.len()).filter(|&end| self.is_at_top_level(end) && !splits_a_word)
        })
    }

    /// The lines that have text, with where they start.
    fn lines(&self) -> impl Iterator<Item = (usize, &'a str)> {
        let lines = self.text.split('\n').filter(|line| !line.trim().is_empty());
        lines.map(|line| (offset_of(line, self.text), line))
    }

    /// Whether a place is outside every string, comment and bracket that the answer opened.
    fn is_at_top_level(&self, at: usize) -> bool {
        self.depth(at) <= 0 && !self.is_in_own_string(at)
    }

    fn is_in_own_string(&self, at: usize) -> bool {
        let starts_here =
            |it: &&Range<usize>| it.start > 0 || self.text.starts_with(['"', '\'', '`']);
        self.quoted.iter().filter(starts_here).any(|it| it.start < at && at < it.end)
    }

    fn depth(&self, at: usize) -> isize {
        let before = self.brackets.iter().take_while(|it| it.at < at);
        before.fold(0, |depth, it| if it.opens { depth + 1 } else { (depth - 1).max(0) })
    }
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches([' ', '\t']).len()
}
