//! What the code around a cursor says of what is wanted.
//!
//! The cursor's own line is no part of it. Typing in a line then leaves the snippets as they are,
//! and with them the start of the prompt, which a server has cached.

use harness_code::__private::Terms;
use rustc_hash::FxHashMap;

use crate::Cursor;
use crate::index::file::{Name, mentions};

const LINES_ABOVE: usize = 12;
const LINES_BELOW: usize = 6;
const LINE_BYTES: usize = 300;
/// How far each way the file's names are gathered. Its head is read too, for the imports.
const LINES_FOR_NAMES: usize = 1_500;
const HEAD_LINES: usize = 200;

pub(crate) struct Query<'a> {
    /// The lines with text on each side, the nearest first.
    pub(super) above: Vec<&'a str>,
    pub(super) below: Vec<&'a str>,
    pub(super) terms: Terms,
    cursor: &'a Cursor,
}

/// How the cursor's file uses a name.
#[derive(Clone, Copy, Default)]
pub(super) struct LocalUsage {
    pub(super) times: u32,
    pub(super) calls: u32,
    /// From 1, for the next line, down towards 0.
    pub(super) nearness: f32,
}

impl<'a> Query<'a> {
    pub(crate) fn at(cursor: &'a Cursor) -> Self {
        let has_text = |line: &&str| !line.trim().is_empty();
        let above: Vec<_> = lines_above(cursor).filter(has_text).take(LINES_ABOVE).collect();
        let below: Vec<_> = lines_below(cursor).filter(has_text).take(LINES_BELOW).collect();
        let mut terms = Terms::default();
        for (distance, line) in above.iter().enumerate().chain(below.iter().enumerate()) {
            terms.add(line, 2.0 / (2.0 + distance as f32));
        }
        Self { above, below, terms, cursor }
    }

    /// The lines around the cursor's, in order.
    pub(crate) fn text(&self) -> String {
        self.above.iter().rev().chain(&self.below).copied().collect::<Vec<_>>().join("\n")
    }

    pub(super) fn uses(&self) -> FxHashMap<Name, LocalUsage> {
        let above: Vec<_> = lines_above(self.cursor).enumerate().collect();
        let head = above.len().saturating_sub(HEAD_LINES);
        let above = above.into_iter().filter(|&(at, _)| at < LINES_FOR_NAMES || at >= head);
        let mut uses = FxHashMap::<_, LocalUsage>::default();
        for (distance, line) in
            above.chain(lines_below(self.cursor).enumerate().take(LINES_FOR_NAMES))
        {
            for (name, is_call) in mentions(line) {
                let known = uses.entry(name).or_default();
                known.times += 1;
                known.calls += u32::from(is_call);
                known.nearness = known.nearness.max(10.0 / (10.0 + distance as f32));
            }
        }
        uses
    }
}

fn lines_above(cursor: &Cursor) -> impl Iterator<Item = &str> {
    cursor.before().rsplit('\n').skip(1).map(shortened)
}

fn lines_below(cursor: &Cursor) -> impl Iterator<Item = &str> {
    cursor.after().split('\n').skip(1).map(shortened)
}

pub(super) fn shortened(line: &str) -> &str {
    &line[..line.floor_char_boundary(LINE_BYTES)]
}
