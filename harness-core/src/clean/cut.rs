//! Cuts output to size. Both ends stay, and so do the errors between them with their surroundings.

use std::collections::HashSet;
use std::ops::Range;

use super::errors::{Severity, severity};
use super::{Line, shape};
use crate::text::split_at_char;
use crate::tool::pager;

/// A longer line is kept or cut in pieces.
const PIECE_CHARS: usize = 300;
/// About what the note of a gap takes.
const GAP_CHARS: usize = 45;
/// The first errors, which tend to cause the rest, get their surroundings before others get a line.
const FIRST_ERRORS: usize = 3;
/// How far after an error its values and its stack may come.
const REACH: usize = 20;

pub(super) fn fits(lines: &[Line], limit: usize) -> bool {
    let mut room = limit.saturating_add(1);
    lines.iter().all(|line| {
        room.checked_sub(line.text.chars().count() + 1).map(|left| room = left).is_some()
    })
}

pub(super) fn keeping_errors(lines: &[Line], limit: usize, kept_as: Option<&str>) -> String {
    if fits(lines, limit) {
        return lines.iter().map(|line| &*line.text).collect::<Vec<_>>().join("\n");
    }
    let pieces = pieces(lines, PIECE_CHARS.min(limit / 8).max(1));
    let mut selection = Selection { pieces: &pieces, is_kept: vec![false; pieces.len()], used: 0 };
    selection.take_ends(limit / 4);
    // A file is better read in long stretches.
    let is_file = lines.iter().all(|line| line.is_verbatim);
    selection.take_errors(if is_file { limit / 2 } else { limit }, is_file);
    selection.take_ends(limit);

    let (mut text, mut start, mut is_first_gap) = (String::new(), 0, true);
    for stretch in selection.is_kept.chunk_by(|a, b| a == b) {
        let pieces = &pieces[start..start + stretch.len()];
        start += stretch.len();
        if stretch[0] {
            text.extend(pieces.iter().flat_map(|piece| [piece.text, piece.end]));
            continue;
        }
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        let (offset, dropped) = (pieces[0].offset, pieces.iter().map(Piece::chars).sum());
        text += &match kept_as {
            Some(_) if !is_first_gap => format!("[{dropped} characters cut, at offset {offset}]"),
            _ => pager::gap(kept_as, offset, dropped),
        };
        text.push('\n');
        is_first_gap = false;
    }
    text.pop();
    text
}

struct Piece<'a> {
    text: &'a str,
    /// A line end, unless the line goes on.
    end: &'static str,
    offset: usize,
}

impl Piece<'_> {
    fn chars(&self) -> usize {
        self.text.chars().count() + self.end.len()
    }
}

fn pieces<'a>(lines: &'a [Line], most: usize) -> Vec<Piece<'a>> {
    let mut pieces = Vec::with_capacity(lines.len());
    for line in lines {
        let (mut rest, mut offset) = (&*line.text, line.offset);
        while rest.len() > most
            && let (text, after) = split_at_char(rest, most)
            && !after.is_empty()
        {
            // At a space if there is one, so that no word is halved.
            let space = text.rfind(' ').filter(|at| *at > text.len() / 2);
            let (text, after) = rest.split_at(space.map_or(text.len(), |at| at + 1));
            pieces.push(Piece { text, end: "", offset });
            (rest, offset) = (after, offset + text.chars().count());
        }
        pieces.push(Piece { text: rest, end: "\n", offset });
    }
    pieces
}

struct Selection<'a> {
    pieces: &'a [Piece<'a>],
    is_kept: Vec<bool>,
    used: usize,
}

impl Selection<'_> {
    /// Keeps all of `range` if that leaves no more than `budget` used, and says whether it did.
    fn take(&mut self, range: Range<usize>, budget: usize) -> bool {
        let range = range.start..range.end.min(self.pieces.len());
        let near = range.start.saturating_sub(1)..(range.end + 1).min(self.pieces.len());
        let opens_gap =
            !self.is_kept[near].contains(&true) && range.start > 0 && range.end < self.pieces.len();
        let new = range.clone().filter(|at| !self.is_kept[*at]).map(|at| self.pieces[at].chars());
        let used = self.used + new.sum::<usize>() + if opens_gap { GAP_CHARS } else { 0 };
        if used <= budget {
            self.is_kept[range].fill(true);
            self.used = used;
        }
        used <= budget
    }

    /// Gives half of what is left of `budget` to each end.
    fn take_ends(&mut self, budget: usize) {
        let half = self.used + budget.saturating_sub(self.used) / 2;
        (0..self.pieces.len()).all(|at| self.take(at..at + 1, half));
        (0..self.pieces.len()).rev().all(|at| self.take(at..at + 1, budget));
    }

    /// Each kind of error comes before a second of any kind.
    fn take_errors(&mut self, budget: usize, is_file: bool) {
        let [mut errors, mut more_errors, mut hints, mut details] = [const { Vec::new() }; 4];
        let (mut shapes, mut last_error) = (HashSet::new(), None);
        for (at, piece) in self.pieces.iter().enumerate() {
            match severity(piece.text) {
                Severity::Error => {
                    last_error = Some(at);
                    let is_new = shapes.insert(shape(piece.text));
                    if is_new { errors.push(at) } else { more_errors.push(at) }
                }
                Severity::Hint if is_file => {}
                Severity::Hint if shapes.insert(shape(piece.text)) => hints.push(at),
                Severity::Hint if last_error.is_some_and(|error| at - error <= REACH) => {
                    details.push(at)
                }
                _ => {}
            }
        }
        let first = &errors[..errors.len().min(FIRST_ERRORS)];
        for (places, before, after, budget) in [
            (first, 0, 0, budget),
            (first, 3, 8, budget / 2),
            (&errors, 0, 0, budget),
            (&errors, 2, 4, budget / 4 * 3),
            (&hints, 0, 0, budget / 8 * 7),
            (&more_errors, 0, 0, budget),
            (&details, 0, 0, budget),
            (&errors, 3, 8, budget),
            (&hints, 2, 3, budget),
            (&more_errors, 2, 4, budget),
            (&errors, REACH, REACH, budget),
        ] {
            for at in places {
                self.take(at.saturating_sub(before)..at + after + 1, budget);
            }
        }
    }
}
