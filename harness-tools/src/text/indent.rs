//! Edits whose text is right but whose indentation is not the file's.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

const TAB_WIDTH: usize = 4;
const BLANKS: [char; 3] = [' ', '\t', '\n'];

/// The first runs of whole lines that equal `old` but for the blanks around each line.
pub(super) fn find(text: &str, old: &str) -> Vec<Range<usize>> {
    let wanted: Vec<_> = old.split_inclusive('\n').map(bare).collect();
    if wanted.iter().all(|line| line.is_empty()) {
        return Vec::new();
    }
    let match_at = |start: usize| {
        let mut lines = text[start..].split_inclusive('\n');
        let mut end = start;
        for wanted in &wanted {
            end += lines.next().filter(|line| bare(line) == *wanted)?.len();
        }
        let leaves_ending = !old.ends_with('\n') && text[start..end].ends_with('\n');
        Some(start..end - usize::from(leaves_ending))
    };
    let starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1));
    starts.filter_map(match_at).take(16).collect()
}

/// `new` in the indentation of `found`, the part of `text` that `old` stands for. `None` if the two
/// do not nest their lines alike, as the edit's meaning is then in doubt.
pub(super) fn fit(text: &str, found: &str, old: &str, new: &str) -> Option<String> {
    let pairs: Vec<_> =
        old.split('\n').zip(found.split('\n')).filter(|(old, _)| !bare(old).is_empty()).collect();
    let mut known = BTreeMap::new();
    for &(old, found) in &pairs {
        if *known.entry(width(old)).or_insert(indent(found)) != indent(found) {
            return None;
        }
    }
    if !known.values().is_sorted_by(|outer, inner| width(outer) < width(inner)) {
        return None;
    }
    let scale = Scale::new(text, &known, old, new);
    let unchanged: HashMap<_, _> = pairs.into_iter().collect();
    let lines = new.split('\n').map(|line| match unchanged.get(line) {
        Some(&found) => Some(found.to_owned()),
        None if bare(line).is_empty() => Some(String::new()),
        None => Some(scale.convert(&known, width(line))? + &line[indent(line).len()..]),
    });
    let mut fitted = lines.collect::<Option<Vec<_>>>()?.join("\n");
    if old.ends_with('\n') && !found.ends_with('\n') && fitted.ends_with('\n') {
        fitted.pop();
    }
    Some(fitted)
}

/// The columns of one level, as the model wrote it and as the file has it.
struct Scale {
    model: usize,
    file: usize,
    tabs: bool,
}

impl Scale {
    fn new(text: &str, known: &BTreeMap<usize, &str>, old: &str, new: &str) -> Self {
        let tabs = match known.values().find(|indent| !indent.is_empty()) {
            Some(indent) => indent.starts_with('\t'),
            None => text.matches("\n\t").count() > text.matches("\n  ").count(),
        };
        let file = if tabs { TAB_WIDTH } else { step(text).unwrap_or(TAB_WIDTH) };
        let model = step(new).or(step(old)).map_or(TAB_WIDTH, |step| step.min(TAB_WIDTH.max(file)));
        Self { model, file, tabs }
    }

    /// The file's indentation for a line that the model indented by `columns`.
    fn convert(&self, known: &BTreeMap<usize, &str>, columns: usize) -> Option<String> {
        let (&from, &base) = known.range(..=columns).next_back().or(known.first_key_value())?;
        let distance = from.abs_diff(columns);
        let (levels, alignment) = (distance / self.model, distance % self.model);
        let level = if self.tabs { "\t".into() } else { " ".repeat(self.file) };
        if columns >= from {
            return Some(format!("{base}{}{}", level.repeat(levels), " ".repeat(alignment)));
        }
        base.strip_suffix(&level.repeat(distance.div_ceil(self.model))).map(str::to_owned)
    }
}

/// The commonest change of indentation from one line to the next.
fn step(text: &str) -> Option<usize> {
    let widths = || text.lines().filter(|line| !bare(line).is_empty()).map(width);
    let mut counts = BTreeMap::<_, usize>::new();
    // One column is alignment, as in a block comment.
    for step in widths().zip(widths().skip(1)).map(|(a, b)| a.abs_diff(b)).filter(|&step| step > 1)
    {
        *counts.entry(step).or_default() += 1;
    }
    counts.into_iter().rev().max_by_key(|&(_, count)| count).map(|(step, _)| step)
}

fn bare(line: &str) -> &str {
    line.trim_matches(BLANKS)
}

pub(super) fn indent(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

fn width(line: &str) -> usize {
    indent(line).bytes().map(|byte| if byte == b'\t' { TAB_WIDTH } else { 1 }).sum()
}
