//! Code that stands twice, although its names may differ.
//!
//! Names may be changed, but only one for one, and literals must be the same. That misses a copy
//! whose values were changed, and spares the many places that merely have the same shape.
//!
//! Each window of tokens gets a hash that a renaming does not change, as in Baker's parameterised
//! matching. Sorting the hashes brings equal windows together, and each match is then grown.

mod functions;
mod tokens;

use std::collections::HashSet;
use std::ops::{Range, RangeInclusive};

pub use functions::Function;
use tokens::Token;
pub use tokens::Tokens;

const MIN_TOKENS: usize = 70;
const MIN_LINES: u32 = 8;
/// A renamed run with fewer different triples of tokens is a list, and any list looks like it.
const MIN_VARIETY: usize = 45;
/// How many earlier groups a pair may join.
const MAX_OVERLAPPING: usize = 16;
/// A match is reported only if it has this many tokens that no reported match covers.
const MIN_NEW_TOKENS: usize = 8;
/// How many other places of a match are looked at with it. The rest are found in their turn.
const MAX_SIBLINGS: usize = 24;
const MARKS: usize = 6;
const BASE: u64 = 0x9e37_79b9_7f4a_7c15;

/// Code that stands in several places.
#[derive(Debug)]
pub struct Duplicate {
    /// The index of the earliest file that has it.
    pub file: usize,
    /// The lines there that the copies repeat.
    pub lines: RangeInclusive<usize>,
    /// The other places.
    pub copies: Vec<Repeat>,
}

/// One further place of a duplicate.
#[derive(Debug)]
pub struct Repeat {
    /// The index of its file.
    pub file: usize,
    /// Its own lines.
    pub lines: RangeInclusive<usize>,
    /// Whether it has other names.
    pub is_renamed: bool,
    /// A few hashes, of which most stay when it moves, is renamed, or grows a little.
    pub marks: Vec<u32>,
}

/// Where a window starts: the file, and the token in it.
type Start = (u32, u32);

/// Two runs that are the same but for names.
struct Match {
    original: Start,
    copy: Start,
    length: usize,
}

/// The duplicates of at least 70 tokens and 8 lines, within and between files.
pub fn clones(files: &[&Tokens]) -> Vec<Duplicate> {
    let mut covered: Vec<_> = files.iter().map(|file| vec![false; file.0.len()]).collect();
    let mut found = Vec::new();
    // Exact copies come first, so that code is paired with what is most like it.
    for (seeds, is_exact) in seeds(files).into_iter().zip([true, false]) {
        let mut by_original: Vec<_> =
            seeds.iter().map(|&(copy, original)| (original, copy)).collect();
        by_original.sort_unstable();
        let mut resume = (0, 0);
        for (copy, original) in seeds {
            let covered = &mut covered[copy.0 as usize];
            if copy < resume || !is_exact && covered[copy.1 as usize + MIN_TOKENS / 2] {
                continue;
            }
            let Some(pair) = grow(files, original, copy, 0..files[original.0 as usize].0.len())
            else {
                continue;
            };
            resume = (copy.0, pair.copy.1 + (pair.length - MIN_TOKENS) as u32 + 1);
            let covered = &mut covered[pair.copy.1 as usize..][..pair.length];
            let is_reported = covered.iter().filter(|it| !**it).count() < MIN_NEW_TOKENS;
            if is_reported || !pair.is_worth_reporting(files, is_exact) {
                continue;
            }
            covered.fill(true);
            // The same code may also stand inside longer duplicates.
            let rest = &by_original[by_original.partition_point(|seed| seed.0 < original)..];
            let others = rest.iter().take(MAX_SIBLINGS).take_while(|seed| seed.0 == original);
            let siblings = others
                .filter(|seed| seed.1 != copy)
                .filter_map(|seed| pair.sibling_at(files, original, seed.1));
            let mut duplicate = pair.duplicate(files);
            duplicate.copies.extend(siblings.flat_map(|sibling| sibling.duplicate(files).copies));
            found.push(duplicate);
        }
    }
    group_by_original(found)
}

impl Match {
    fn sides<'a>(&self, files: &[&'a Tokens]) -> [&'a [Token]; 2] {
        [self.original, self.copy]
            .map(|(file, at)| &files[file as usize].0[at as usize..][..self.length])
    }

    /// The part of its original that another seed repeats too, if that is most of it.
    fn sibling_at(&self, files: &[&Tokens], original: Start, copy: Start) -> Option<Self> {
        let start = self.original.1 as usize;
        let sibling = grow(files, original, copy, start..start + self.length)?;
        (sibling.length * 3 > self.length * 2 && sibling.line_count(files) >= MIN_LINES)
            .then_some(sibling)
    }

    fn line_count(&self, files: &[&Tokens]) -> u32 {
        self.sides(files).map(line_count).into_iter().max().unwrap_or(0)
    }

    fn is_worth_reporting(&self, files: &[&Tokens], is_exact: bool) -> bool {
        let code = || self.sides(files)[0].iter().filter(|token| !token.is_import);
        let variety = || {
            let shapes: Vec<_> = code().map(|token| token.shape()).collect();
            shapes.windows(3).collect::<HashSet<_>>().len()
        };
        self.line_count(files) >= MIN_LINES
            && code().count() >= MIN_TOKENS / 4
            && (is_exact || variety() >= MIN_VARIETY)
    }

    fn duplicate(&self, files: &[&Tokens]) -> Duplicate {
        let kept = whole_lines(files, self);
        let [first, second] = self.sides(files).map(|run| &run[kept.clone()]);
        let lines = |run: &[Token]| run[0].line as usize..=run[run.len() - 1].line as usize;
        let copies = vec![Repeat {
            file: self.copy.0 as usize,
            lines: lines(second),
            is_renamed: first.iter().zip(second).any(|(a, b)| a.text != b.text),
            marks: marks(second),
        }];
        Duplicate { file: self.original.0 as usize, lines: lines(first), copies }
    }
}

/// Joins the pairs whose originals are mostly the same lines.
fn group_by_original(mut pairs: Vec<Duplicate>) -> Vec<Duplicate> {
    pairs.sort_by_key(|pair| (pair.file, *pair.lines.start(), *pair.lines.end()));
    // Each with the last line that all its originals share.
    let mut groups: Vec<(Duplicate, usize)> = Vec::new();
    for pair in pairs {
        let (start, end) = pair.lines.clone().into_inner();
        let mut near = groups.iter_mut().rev().take(MAX_OVERLAPPING);
        let alike = near.find(|(group, shared_end)| {
            let shared = (end.min(*shared_end) + 1).saturating_sub(start);
            group.file == pair.file
                && shared * 2 > end.max(*group.lines.end()) - group.lines.start()
        });
        match alike {
            Some((group, shared_end)) => {
                group.lines = *group.lines.start()..=end.max(*group.lines.end());
                group.copies.extend(pair.copies);
                *shared_end = end.min(*shared_end);
            }
            None => groups.push((pair, end)),
        }
    }
    let sorted = |(mut group, _): (Duplicate, usize)| {
        group.copies.sort_by_key(|copy| (copy.file, *copy.lines.start(), *copy.lines.end()));
        group.copies.dedup_by(|next, kept| {
            let (start, end) = (*kept.lines.start(), *kept.lines.end().max(next.lines.end()));
            let is_same = next.file == kept.file
                && (next.lines.start() - start) * 2 <= kept.lines.end() - start;
            kept.lines = if is_same { start..=end } else { kept.lines.clone() };
            is_same
        });
        group
    };
    groups.into_iter().map(sorted).collect()
}

/// Each window that stood before, with where it first stood: to the letter, and with other names.
fn seeds(files: &[&Tokens]) -> [Vec<(Start, Start)>; 2] {
    let mut windows = Vec::with_capacity(files.iter().map(|file| file.0.len()).sum());
    for (file, index) in files.iter().zip(0..) {
        windows.extend(window_hashes(&file.0).zip(0..).map(|(hash, at)| (hash, (index, at))));
    }
    windows.sort_unstable_by_key(|window| window.0);
    let (mut exact, mut renamed, mut spelled) = (Vec::new(), Vec::new(), Vec::new());
    for alike in windows.chunk_by(|a, b| a.0 == b.0).filter(|alike| alike.len() > 1) {
        spelled.clear();
        spelled.extend(alike.iter().map(|&(_, (file, at))| {
            let window = &files[file as usize].0[at as usize..][..MIN_TOKENS];
            (combine(window.iter().map(|token| token.text)), (file, at))
        }));
        spelled.sort_unstable();
        let first = spelled.iter().map(|window| window.1).min().unwrap_or_default();
        for same in spelled.chunk_by(|a, b| a.0 == b.0) {
            exact.extend(same[1..].iter().map(|window| (window.1, same[0].1)));
            renamed.extend((same[0].1 != first).then_some((same[0].1, first)));
        }
    }
    exact.sort_unstable();
    renamed.sort_unstable();
    [exact, renamed]
}

/// A rolling hash. When a name leaves the window, its next use no longer points back.
fn window_hashes(tokens: &[Token]) -> impl Iterator<Item = u64> {
    let mut powers = [1_u64; MIN_TOKENS];
    (1..MIN_TOKENS).for_each(|at| powers[at] = powers[at - 1].wrapping_mul(BASE));
    let link = |distance: u8| u64::from(distance) << 32;
    let mut hash = 0_u64;
    tokens.iter().enumerate().filter_map(move |(at, token)| {
        hash = hash
            .wrapping_mul(BASE)
            .wrapping_add(u64::from(token.shape()) + link(token.previous_use));
        let (whole, leaving) = (hash, tokens[at.checked_sub(MIN_TOKENS - 1)?]);
        let power = powers[MIN_TOKENS - 1 - usize::from(leaving.next_use)];
        hash = hash
            .wrapping_sub(u64::from(leaving.shape()).wrapping_mul(powers[MIN_TOKENS - 1]))
            .wrapping_sub(link(leaving.next_use).wrapping_mul(power));
        Some(whole)
    })
}

fn combine(parts: impl Iterator<Item = u32>) -> u64 {
    parts.fold(0, |hash, part| (hash.rotate_left(23) ^ u64::from(part)).wrapping_mul(BASE))
}

/// The longest match around a seed whose sides do not overlap, and whose original keeps `within` these tokens.
fn grow(files: &[&Tokens], original: Start, copy: Start, within: Range<usize>) -> Option<Match> {
    let (first, second) = (&files[original.0 as usize].0, &files[copy.0 as usize].0);
    let (a, b) = (original.1 as usize, copy.1 as usize);
    let room = if original.0 == copy.0 { b - a } else { usize::MAX };
    let agree = |x: &Token, y: &Token, links: [u8; 2], matched: usize| {
        let [p, q] = links.map(|link| if usize::from(link) > matched { 0 } else { link });
        matched < room && x.shape() == y.shape() && p == q
    };
    let after = (first[a..within.end].iter().zip(&second[b..]).zip(0..))
        .take_while(|((x, y), matched)| agree(x, y, [x.previous_use, y.previous_use], *matched))
        .count();
    let before = (first[within.start..a].iter().rev().zip(second[..b].iter().rev()).zip(after..))
        .take_while(|((x, y), matched)| agree(x, y, [x.next_use, y.next_use], *matched))
        .count();
    let earlier = |(file, at): Start| (file, at - before as u32);
    let length = before + after;
    (after >= MIN_TOKENS).then(|| Match {
        original: earlier(original),
        copy: earlier(copy),
        length,
    })
}

fn line_count(run: &[Token]) -> u32 {
    run.first().zip(run.last()).map_or(0, |(first, last)| last.line - first.line + 1)
}

/// The part of a match that is left without the ends of its neighbours, if that is long enough.
fn whole_lines(files: &[&Tokens], found: &Match) -> Range<usize> {
    let (file, at) = (&files[found.original.0 as usize].0, found.original.1 as usize);
    let run = &file[at..][..found.length];
    let line = |at: usize| file.get(at).map(|token| token.line);
    let (before, after) = (line(at.wrapping_sub(1)), line(at + run.len()));
    let closers = [")", "]", "}", ";", ","].map(tokens::hash);
    let is_leftover = |token: &&Token| Some(token.line) == before || closers.contains(&token.text);
    let start = run.iter().take_while(is_leftover).count();
    let end = run.len() - run.iter().rev().take_while(|token| Some(token.line) == after).count();
    let is_long = |part: &Range<usize>| run.get(part.clone()).map_or(0, line_count) >= MIN_LINES;
    [start..end, start..run.len(), 0..end].into_iter().find(is_long).unwrap_or(0..run.len())
}

/// The hashes of each `length` neighbours, sorted and each once.
fn shingles(shapes: &[u32], length: usize) -> Vec<u32> {
    let hash = |window: &[u32]| (combine(window.iter().copied()) >> 32) as u32;
    let mut hashes: Vec<_> = shapes.windows(length).map(hash).collect();
    hashes.sort_unstable();
    hashes.dedup();
    hashes
}

/// Baselines store these, so a change to them needs a new version of that format.
fn marks(run: &[Token]) -> Vec<u32> {
    let shapes: Vec<_> = run.iter().map(|token| token.shape()).collect();
    shingles(&shapes, 8).into_iter().take(MARKS).collect()
}
