//! Line endings. The model sees and writes LF; the file keeps its own.

use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use super::Splice;

/// Past this the comparison gets coarser, and more lines count as changed.
const DIFF_TIME: Duration = Duration::from_secs(2);

/// A text with every line ending made LF.
pub(super) struct LfText {
    pub(super) text: String,
    /// Where in `text` each LF is that stands for two characters.
    pairs: Vec<usize>,
}

impl LfText {
    pub(super) fn new(original: &str) -> Self {
        let mut pieces = original.split('\r');
        let mut text = String::with_capacity(original.len());
        let mut pairs = Vec::new();
        text.extend(pieces.next());
        for piece in pieces {
            if piece.starts_with('\n') {
                pairs.push(text.len())
            } else {
                text.push('\n')
            }
            text.push_str(piece);
        }
        Self { text, pairs }
    }

    /// The same part of the original text.
    pub(super) fn original(&self, range: Range<usize>) -> Range<usize> {
        let at = |offset| offset + self.pairs.partition_point(|&pair| pair < offset);
        at(range.start)..at(range.end)
    }
}

/// Plans changes to one text, in order from its start.
pub(super) struct SplicePlanner<'a> {
    original: &'a str,
    pub(super) lf_text: &'a LfText,
    pub(super) splices: Vec<Splice>,
    /// The first LF at or after the last change, so that a long line is searched once.
    next_ending: Option<usize>,
    last_ending: Option<usize>,
}

impl<'a> SplicePlanner<'a> {
    pub(super) fn new(original: &'a str, lf_text: &'a LfText) -> Self {
        let (next_ending, last_ending) = (lf_text.text.find('\n'), lf_text.text.rfind('\n'));
        Self { original, lf_text, splices: Vec::new(), next_ending, last_ending }
    }

    /// Replaces a range of the LF text. Lines that stay the same keep their bytes.
    pub(super) fn replace(&mut self, range: Range<usize>, new: &str) {
        let lf_text = self.lf_text;
        let old: Vec<_> = lf_text.text[range.clone()].split_inclusive('\n').collect();
        let new: Vec<_> = new.split_inclusive('\n').collect();
        let mut at = range.start;
        for step in capture_diff_slices_deadline(
            Algorithm::Myers,
            &old,
            &new,
            Some(Instant::now() + DIFF_TIME),
        ) {
            let (old, new) = (&old[step.old_range()], &new[step.new_range()]);
            let end = at + old.iter().map(|line| line.len()).sum::<usize>();
            if step.tag() != DiffTag::Equal {
                // Line for line as far as both go, so that each keeps its own ending.
                let paired = old.len().min(new.len()).saturating_sub(1);
                for (old, new) in old.iter().zip(new).take(paired) {
                    self.splice(at..at + old.len(), new);
                    at += old.len();
                }
                self.splice(at..end, &new[paired..].concat());
            }
            at = end;
        }
    }

    fn splice(&mut self, range: Range<usize>, new: &str) {
        let old = &self.lf_text.text[range.clone()];
        let prefix = shared(old.chars(), new.chars());
        let suffix = shared(old[prefix..].chars().rev(), new[prefix..].chars().rev());
        // An added line follows the one above it.
        let ending = self.ending_from(range.start.saturating_sub(usize::from(range.is_empty())));
        self.splices.push(Splice {
            range: self.lf_text.original(range.start + prefix..range.end - suffix),
            text: new[prefix..new.len() - suffix].replace('\n', ending),
        });
    }

    /// The ending of the line that holds `offset`, or of the line above a last one that has none.
    fn ending_from(&mut self, offset: usize) -> &'a str {
        if self.next_ending.is_some_and(|next| next < offset) {
            let rest = &self.lf_text.text.as_bytes()[offset..];
            self.next_ending = rest.iter().position(|&byte| byte == b'\n').map(|at| offset + at);
        }
        let ending = self.next_ending.or(self.last_ending);
        ending.map_or("\n", |at| &self.original[self.lf_text.original(at..at + 1)])
    }
}

/// How many bytes two runs of characters start with in common.
fn shared(a: impl Iterator<Item = char>, b: impl Iterator<Item = char>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum()
}
