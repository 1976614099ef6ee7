//! Finds the text that an edit names.

use std::iter;

use super::lines::{LfText, SplicePlanner};
use super::{Splice, indent, nearest};

/// The most places that one edit changes, and the most text that it puts in them.
const MAX_PLACES: usize = 1_000_000;
const MAX_NEW_BYTES: usize = 64 << 20;
/// How many places an error names.
const LISTED: usize = 10;

pub(crate) struct EditPlan {
    pub(crate) splices: Vec<Splice>,
    pub(crate) places: usize,
    pub(crate) first_line: usize,
    pub(crate) reindented: bool,
}

/// Plans the replacement of `old`, which is not empty, or says what the model should do instead.
pub(crate) fn edit(text: &str, old: &str, new: &str, all: bool) -> Result<EditPlan, String> {
    // Spelling out a CR is how a model changes line endings on purpose.
    if old.contains('\r') && text.contains(old) {
        let places = places(text, old, new, all)?;
        let splices =
            places.iter().map(|&at| Splice { range: at..at + old.len(), text: new.into() });
        let first_line = line_at(text, places[0]);
        return Ok(EditPlan {
            splices: splices.collect(),
            places: places.len(),
            first_line,
            reindented: false,
        });
    }
    let (old, new) = (LfText::new(old).text, new.replace("\r\n", "\n"));
    let lf_text = LfText::new(text);
    let mut changes = SplicePlanner::new(text, &lf_text);
    let text = &lf_text.text;

    let places = places(text, &old, &new, all)?;
    if let Some(&first) = places.first() {
        for &at in &places {
            changes.replace(at..at + old.len(), &new);
        }
        let first_line = line_at(text, first);
        return Ok(EditPlan {
            splices: changes.splices,
            places: places.len(),
            first_line,
            reindented: false,
        });
    }

    let ranges = indent::find(text, &old);
    if let [_, _, ..] = ranges[..] {
        let lines = list_lines(text, ranges.iter().map(|range| range.start));
        return Err(format!(
            "old_string is not in the file, and with other indentation it fits several places (lines {lines}). Copy it exactly"
        ));
    }
    let range = ranges.into_iter().next();
    let fitted =
        range.and_then(|range| Some((indent::fit(text, &text[range.clone()], &old, &new)?, range)));
    let Some((new, range)) = fitted else {
        return Err(format!("old_string is not in the file.{}", nearest::describe(text, &old)));
    };
    let first_line = line_at(text, range.start);
    changes.replace(range, &new);
    Ok(EditPlan { splices: changes.splices, places: 1, first_line, reindented: true })
}

/// Plans the replacement of a whole text, keeping its line endings unless `new` spells out its own.
pub(crate) fn rewrite(text: &str, new: &str) -> Vec<Splice> {
    // Among LFs a lone CR is a character that the model saw and left out.
    let has_stray_cr =
        text.contains('\n') && text.split('\r').skip(1).any(|rest| !rest.starts_with('\n'));
    if new.contains('\r') {
        return vec![Splice { range: 0..text.len(), text: new.into() }];
    }
    if has_stray_cr {
        let ending = if text.contains("\r\n") { "\r\n" } else { "\n" };
        return vec![Splice { range: 0..text.len(), text: new.replace('\n', ending) }];
    }
    let lf_text = LfText::new(text);
    let mut changes = SplicePlanner::new(text, &lf_text);
    changes.replace(0..lf_text.text.len(), new);
    changes.splices
}

fn places(text: &str, old: &str, new: &str, all: bool) -> Result<Vec<usize>, String> {
    if all {
        let places: Vec<_> =
            text.match_indices(old).map(|(at, _)| at).take(MAX_PLACES + 1).collect();
        if places.len() > MAX_PLACES || places.len().saturating_mul(new.len()) > MAX_NEW_BYTES {
            return Err(
                "old_string occurs too often for one edit. Use a command such as sed".into()
            );
        }
        return Ok(places);
    }
    // Matches that overlap are as ambiguous as any others.
    let next = |&at: &usize| {
        let from = text.ceil_char_boundary(at + 1);
        text[from..].find(old).map(|found| from + found)
    };
    let places: Vec<_> = iter::successors(text.find(old), next).take(LISTED + 1).collect();
    if places.len() > 1 {
        let lines = list_lines(text, places.into_iter());
        return Err(format!(
            "old_string occurs more than once (lines {lines}). Add the lines around it, or set replace_all"
        ));
    }
    Ok(places)
}

fn list_lines(text: &str, mut offsets: impl Iterator<Item = usize>) -> String {
    let mut lines: Vec<_> =
        offsets.by_ref().take(LISTED).map(|at| line_at(text, at).to_string()).collect();
    lines.extend(offsets.next().map(|_| "...".into()));
    lines.join(", ")
}

fn line_at(text: &str, offset: usize) -> usize {
    text[..offset].matches('\n').count() + 1
}
