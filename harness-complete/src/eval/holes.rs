//! Chooses the holes. The same seed and files give the same holes.

use std::ops::Range;
use std::sync::Arc;

use harness_code::__private::{blocks, identifiers};
use harness_code::Source;
use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::Index;
use crate::index::file::{File, name};
use crate::index::per_language::LanguageIndex;
use crate::language::Language;
use crate::text::offset_of;

const BLOCK_LINES: Range<usize> = 2..9;
const LINE_CHARS: Range<usize> = 10..160;
/// A shorter name is as likely to be a library's as the project's.
const SHORTEST_NAME: usize = 4;

/// What is cut out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum HoleKind {
    /// A line of code, after its indentation.
    Line,
    /// The statements of a block of 2 to 8 lines.
    Block,
    /// The rest of a line, from a call of a name that exactly one other file defines.
    Call,
}

pub(super) const KINDS: [HoleKind; 3] = [HoleKind::Line, HoleKind::Block, HoleKind::Call];

pub(super) struct Hole {
    pub(super) kind: HoleKind,
    pub(super) file: Arc<File>,
    pub(super) range: Range<usize>,
}

impl Hole {
    pub(super) fn text(&self) -> &str {
        &self.file.text[self.range.clone()]
    }

    /// The text before it and after it.
    pub(super) fn sides(&self) -> (&str, &str) {
        (&self.file.text[..self.range.start], &self.file.text[self.range.end..])
    }
}

/// Up to `count` holes of each kind. Every place in the project is as likely as any other.
pub(super) fn punch(index: &Index, seed: u64, count: usize) -> Vec<Hole> {
    let state = index.read();
    let mut holes = Vec::new();
    for language_index in state.by_language.values() {
        for file in
            language_index.files.values().map(|it| &it.file).filter(|it| !it.windows.is_empty())
        {
            holes.extend(places(language_index, file).into_iter().map(|(kind, range)| {
                let place = format!("{kind:?} {} {}", range.start, file.path);
                (
                    xxh3_64_with_seed(place.as_bytes(), seed),
                    Hole { kind, file: file.clone(), range },
                )
            }));
        }
    }
    holes.sort_by_key(|(random_order, hole)| (hole.kind as u8, *random_order));
    let mut taken = [0; KINDS.len()];
    holes.retain(|(_, hole)| {
        taken[hole.kind as usize] += 1;
        taken[hole.kind as usize] <= count
    });
    holes.into_iter().map(|(_, hole)| hole).collect()
}

fn places(language_index: &LanguageIndex, file: &File) -> Vec<(HoleKind, Range<usize>)> {
    let lines: Vec<_> = file.text.lines().map(str::trim).collect();
    let range = |part: &str| offset_of(part, &file.text)..offset_of(part, &file.text) + part.len();
    let comment = Language::nearest(&file.path).comment;
    let is_code =
        |line: &str| LINE_CHARS.contains(&line.chars().count()) && !line.starts_with(comment);
    let Ok(source) = Source::parse(&file.path, &file.text) else {
        return lines
            .iter()
            .filter(|it| is_code(it))
            .map(|it| (HoleKind::Line, range(it)))
            .collect();
    };
    let mut places = Vec::new();
    for block in blocks(&source).into_iter().filter(|it| BLOCK_LINES.contains(&it.clone().count()))
    {
        if let Some((first, last)) = lines.get(block.start() - 1).zip(lines.get(block.end() - 1)) {
            places.push((HoleKind::Block, range(first).start..range(last).end));
        }
    }
    // A line with a reference in it is neither a comment nor the inside of a string.
    for reference in source.references() {
        let Some(line) = lines.get(reference.line() - 1).filter(|it| is_code(it)) else { continue };
        places.push((HoleKind::Line, range(line)));
        if reference.is_call()
            && needs_another_file(language_index, file, reference.name())
            && let Some(word) = identifiers(line).find(|word| *word == reference.name())
        {
            places.push((HoleKind::Call, range(word).start..range(line).end));
        }
    }
    places.sort_by_key(|(kind, range)| (*kind as u8, range.start));
    places.dedup();
    places
}

fn needs_another_file(language_index: &LanguageIndex, file: &File, called: &str) -> bool {
    let ids =
        language_index.names.get(&name(called)).into_iter().flat_map(|usage| &usage.definitions);
    let mut paths = ids.filter_map(|&id| Some(&language_index.signatures.get(id)?.file.path));
    called.len() >= SHORTEST_NAME
        && paths.next().is_some_and(|first| *first != file.path && paths.all(|it| it == first))
}
