//! Finds where a patch's chunks go, and words each as an edit that can fit nowhere else.

use std::ops::Range;

use super::lines::LfText;
use super::{as_typed, indent, nearest};

/// One change to a file, with the lines around it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Chunk {
    /// Lines to find first, one after another.
    pub(crate) anchors: Vec<String>,
    pub(crate) lines: Vec<(LineKind, String)>,
    pub(crate) is_at_end: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum LineKind {
    Kept,
    Removed,
    Added,
}

/// What an edit would name, and put in its place.
pub(crate) struct Replacement {
    pub(crate) old: String,
    pub(crate) new: String,
    pub(crate) is_reindented: bool,
}

type Comparison = fn(&str, &str) -> bool;

/// Tried in this order.
const COMPARISONS: [Comparison; 4] = [
    |a, b| a == b,
    |a, b| a.trim_end() == b.trim_end(),
    |a, b| a.trim() == b.trim(),
    |a, b| a.trim().chars().map(as_typed).eq(b.trim().chars().map(as_typed)),
];

impl Chunk {
    fn without(&self, kind: LineKind) -> Vec<&str> {
        self.lines.iter().filter(|(own, _)| *own != kind).map(|(_, line)| line.as_str()).collect()
    }

    /// The chunk as it is written, or `None` if it only marks a place.
    pub(crate) fn as_written(&self) -> Option<Replacement> {
        let [old, new] =
            [LineKind::Added, LineKind::Removed].map(|kind| join_lines(&self.without(kind)));
        (old != new).then_some(Replacement { old, new, is_reindented: false })
    }

    /// How many of its last lines are kept.
    fn tail(&self) -> usize {
        self.lines.iter().rev().take_while(|(kind, _)| *kind == LineKind::Kept).count()
    }
}

/// One replacement for each chunk that changes something, to be made in order.
pub(crate) fn replacements(text: &str, chunks: &[Chunk]) -> Result<Vec<Replacement>, String> {
    let text = LfText::new(text).text;
    let lines: Vec<_> = text.lines().collect();
    let mut places: Vec<Place> = Vec::new();
    for (index, chunk) in chunks.iter().enumerate() {
        let last = places.last();
        let from = last.map_or(0, |last| last.range.end);
        // Two chunks may share the lines between them.
        let shared = last.map_or(0, |last| last.chunk.tail());
        let found = place(&lines, chunk, from)
            .or_else(|error| place(&lines, chunk, from - shared).map_err(|_| error));
        places.push(found.map_err(|problem| format!("chunk {} {problem}", index + 1))?);
    }
    for (index, place) in places.iter().enumerate() {
        let until =
            places.get(index + 1).map_or(lines.len(), |next| next.start().max(place.range.end));
        if let Some(other) = place.other_match(&lines[..until]) {
            let (number, first, second) = (index + 1, place.range.start + 1, other + 1);
            return Err(format!(
                "chunk {number} fits at line {first} and at line {second}. Add lines around it, or name its function after @@"
            ));
        }
    }

    let lacks_final_newline = !text.is_empty() && !text.ends_with('\n');
    let mut now: Vec<String> = lines.iter().map(|&line| line.into()).collect();
    let mut all = Vec::new();
    for place in places.iter().filter(|place| place.chunk.as_written().is_some()) {
        let (new, is_reindented) = place.new_lines(&text, &lines);
        let shifted = |at: usize| at + now.len() - lines.len();
        let range = shifted(place.range.start)..shifted(place.range.end);
        let (old_text, new_text) =
            with_unique_context(&now, range.clone(), &new, lacks_final_newline);
        all.push(Replacement { old: old_text, new: new_text, is_reindented });
        now.splice(range, new);
    }
    Ok(all)
}

struct Place {
    chunk: Chunk,
    range: Range<usize>,
    /// The line of its first anchor.
    anchor: Option<usize>,
    comparison: Comparison,
}

fn place(lines: &[&str], chunk: &Chunk, from: usize) -> Result<Place, String> {
    let (mut start, mut first, mut after) = (from, None, None);
    for anchor in &chunk.anchors {
        let from = after.unwrap_or(from);
        match find_anchor(&lines[from..], anchor) {
            Some(at) => {
                (start, after) = (from + at, Some(from + at + 1));
                first.get_or_insert(start);
            }
            // Several chunks of one function each name it.
            None if first.is_none() && find_anchor(&lines[..from], anchor).is_some() => {}
            None => return Err(format!("names a line that is not in the file: {anchor:.200}")),
        }
    }
    let mut chunk = chunk.clone();
    loop {
        let old = chunk.without(LineKind::Added);
        let found = match old.is_empty() {
            true => {
                Some((after.filter(|_| !chunk.is_at_end).unwrap_or(lines.len()), COMPARISONS[0]))
            }
            false => {
                let last = lines.len().saturating_sub(old.len());
                let start = if chunk.is_at_end { last.max(start) } else { start };
                COMPARISONS.into_iter().find_map(|it| Some((find(lines, &old, start, it)?, it)))
            }
        };
        if let Some((at, comparison)) = found {
            let range = at..at + old.len();
            return Ok(Place { chunk, range, anchor: first, comparison });
        }
        // A blank line may only set the chunk apart from what follows.
        if chunk.lines.last() != Some(&(LineKind::Kept, String::new())) {
            return Err(not_found(lines, &old, start));
        }
        chunk.lines.pop();
    }
}

fn find(lines: &[&str], wanted: &[&str], from: usize, comparison: Comparison) -> Option<usize> {
    let fits = |run: &[&str]| run.iter().zip(wanted).all(|(a, b)| comparison(a, b));
    lines.get(from..)?.windows(wanted.len()).position(fits).map(|at| from + at)
}

/// Models often give only the start of the line, such as `def run`.
fn find_anchor(lines: &[&str], anchor: &str) -> Option<usize> {
    let contains_words: Comparison = |line, part| {
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        let is_whole = |(at, part): (usize, &str)| {
            let goes_on = part.ends_with(is_word) && line[at + part.len()..].starts_with(is_word);
            let began_earlier = part.starts_with(is_word) && line[..at].ends_with(is_word);
            !goes_on && !began_earlier
        };
        line.match_indices(part.trim()).any(is_whole)
    };
    COMPARISONS
        .into_iter()
        .chain([contains_words])
        .find_map(|comparison| find(lines, &[anchor], 0, comparison))
}

fn not_found(lines: &[&str], old: &[&str], start: usize) -> String {
    match find(lines, old, 0, COMPARISONS[2]) {
        Some(at) => format!(
            "fits at line {}, but was sought from line {}. Give chunks in the file's order, each after its @@ line",
            at + 1,
            start + 1
        ),
        None => format!(
            "is not in the file.{}",
            nearest::describe(&join_lines(lines), &join_lines(old))
        ),
    }
}

impl Place {
    fn start(&self) -> usize {
        self.anchor.unwrap_or(self.range.start)
    }

    /// Another line at which the chunk fits just as well.
    fn other_match(&self, lines: &[&str]) -> Option<usize> {
        let old = self.chunk.without(LineKind::Added);
        if self.chunk.is_at_end || self.chunk.as_written().is_none() {
            return None;
        }
        let Some(anchor) = self.anchor else {
            let from = self.range.start + 1;
            return (!old.is_empty()).then(|| find(lines, &old, from, self.comparison))?;
        };
        let from = self.range.start.max(anchor + 1);
        let again = find(lines, &[*lines.get(anchor)?], from, COMPARISONS[0])?;
        let other = place(lines, &self.chunk, again).ok()?;
        let is_as_good =
            (lines[other.range.clone()].iter().zip(&old)).all(|(a, b)| (self.comparison)(a, b));
        (is_as_good && other.range != self.range).then_some(other.range.start)
    }

    /// Kept lines stay as the file has them. Added ones take its indentation, if the chunk's differs.
    fn new_lines(&self, text: &str, lines: &[&str]) -> (Vec<String>, bool) {
        let found = &lines[self.range.clone()];
        let reindented = self.reindented(text, found);
        let added = self.chunk.lines.iter().filter(|(kind, _)| *kind == LineKind::Added);
        let mut added: Box<dyn Iterator<Item = &str>> = match &reindented {
            Some(reindented) => Box::new(reindented.split('\n')),
            None => Box::new(added.map(|(_, line)| line.as_str())),
        };
        let mut found = found.iter().copied();
        let line = |(kind, _): &(LineKind, String)| match kind {
            LineKind::Kept => found.next(),
            LineKind::Removed => found.next().and(None),
            LineKind::Added => added.next(),
        };
        (self.chunk.lines.iter().filter_map(line).map(String::from).collect(), reindented.is_some())
    }

    fn reindented(&self, text: &str, found: &[&str]) -> Option<String> {
        let old = self.chunk.lines.iter().filter(|(kind, _)| *kind != LineKind::Added).zip(found);
        let mut pairs: Vec<_> = old.filter(|((_, line), _)| !line.trim().is_empty()).collect();
        // A kept line that is one space short has only lost the mark before it.
        pairs.retain(|((kind, line), found)| {
            *kind == LineKind::Removed || found.strip_prefix(' ') != Some(line)
        });
        let (old, found): (Vec<_>, Vec<_>) =
            pairs.into_iter().map(|((_, line), found)| (line.as_str(), *found)).unzip();
        let added = self.chunk.lines.iter().filter(|(kind, _)| *kind == LineKind::Added);
        let added: Vec<_> = added.map(|(_, line)| line.as_str()).collect();
        let differs = old.iter().zip(&found).any(|(a, b)| indent::indent(a) != indent::indent(b));
        (differs && !added.is_empty())
            .then(|| indent::fit(text, &found.join("\n"), &old.join("\n"), &added.join("\n")))?
    }
}

/// The old and the new text of `range`, with enough lines around it that the old occurs once.
fn with_unique_context(
    lines: &[String],
    range: Range<usize>,
    new: &[String],
    lacks_final_newline: bool,
) -> (String, String) {
    let text = join_lines(lines);
    let mut margin = 0;
    loop {
        let (start, end) =
            (range.start.saturating_sub(margin), lines.len().min(range.end + margin));
        let mut old = join_lines(&lines[start..end]);
        let mut new =
            [&lines[start..range.start], new, &lines[range.end..end]].map(join_lines).concat();
        let lacks_ending = lacks_final_newline && end == lines.len();
        let is_usable = !(old.is_empty() || lacks_ending && new.is_empty());
        if lacks_ending {
            old.pop();
            new.pop();
        }
        if end - start == lines.len() || is_usable && text.find(&old) == text.rfind(&old) {
            return (old, new);
        }
        margin = (margin * 2).max(1);
    }
}

fn join_lines(lines: &[impl AsRef<str>]) -> String {
    lines.iter().flat_map(|line| [line.as_ref(), "\n"]).collect()
}
