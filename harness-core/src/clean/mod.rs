//! Makes what a command printed worth its tokens.
//!
//! The output is drawn as a terminal would draw it, its noise is folded, and only then is it cut.
//! A model that must ask for a folded line loses more than the folding saved, so only what is
//! surely noise goes, and a note always says what went.
//!
//! - `show` is the way in, and keeps the whole output for `ReadResult`.
//! - `terminal` draws, `noise` and `repeats` fold, and `cut` cuts.
//! - `files` spots output that must not be folded, and `errors` the lines that must not be cut.
//! - `compare` says how two runs of a command differ.
//! - `dropped` saves the errors of a stream that is too long to capture.

mod compare;
mod cut;
pub(crate) mod dropped;
mod errors;
pub(crate) mod files;
mod noise;
mod repeats;
pub(crate) mod show;
pub(crate) mod terminal;

use std::borrow::Cow;

use crate::tool::READ_RESULT;

/// Shorter output has nothing whose folding would pay for the note.
const LEAST_BYTES: usize = 300;

/// A line of output, or a note that stands for some.
#[derive(Debug)]
struct Line<'a> {
    text: Cow<'a, str>,
    /// Where it starts in the whole output, in characters, as `ReadResult` counts.
    offset: usize,
    /// It is part of a file or a diff.
    is_verbatim: bool,
}

impl<'a> Line<'a> {
    fn new(text: impl Into<Cow<'a, str>>, offset: usize) -> Self {
        Self { text: text.into(), offset, is_verbatim: false }
    }
}

/// Output that has been folded, and is yet to be cut.
#[derive(Debug)]
pub(crate) struct CleanedOutput<'a> {
    lines: Vec<Line<'a>>,
    /// What was folded, such as "197 passing tests".
    folded: Vec<String>,
}

/// Whether cleaning would leave `output` as it is, as far as a glance can tell.
fn is_plainly_clean(output: &str, limit: usize) -> bool {
    output.len() < LEAST_BYTES.min(limit) && !terminal::has_controls(output)
}

impl<'a> CleanedOutput<'a> {
    /// `command` is the shell line that printed `output`, or empty if there is none.
    fn new(command: &str, output: &'a str) -> Self {
        if files::shows_a_file(command) {
            let mut lines = terminal::split(output, files::may_be_coloured_by(command));
            lines.iter_mut().for_each(|line| line.is_verbatim = true);
            files::mark_diffs(&mut lines);
            return Self { lines, folded: Vec::new() };
        }
        let (mut lines, redrawn) = terminal::draw(output);
        files::mark_diffs(&mut lines);
        let mut folded = vec![(redrawn, "redrawn lines")];
        if output.len() >= LEAST_BYTES {
            let is_test_run = noise::is_test_run(&lines);
            folded.extend(noise::fold(&mut lines, is_test_run));
            folded.push((repeats::fold(&mut lines, is_test_run), "repeated lines"));
        }
        folded.retain(|(count, _)| *count > 0);
        let counted = |&(count, what): &(usize, &str)| match count {
            1 => format!("1 {}", what.trim_end_matches('s')),
            _ => format!("{count} {what}"),
        };
        Self { lines, folded: folded.iter().map(counted).collect() }
    }

    /// The lines as they are, to compare output that is not cleaned.
    pub(crate) fn unchanged(output: &'a str) -> Self {
        Self { lines: terminal::split(output, false), folded: Vec::new() }
    }

    /// Whether the model would see every line of the output.
    fn is_whole(&self, limit: usize) -> bool {
        self.folded.is_empty() && cut::fits(&self.lines, limit)
    }

    /// About `limit` characters at most. `kept_as` is the name by which the whole can be read.
    fn show(&self, limit: usize, kept_as: Option<&str>) -> String {
        let text = cut::keeping_errors(&self.lines, limit, kept_as);
        if self.folded.is_empty() {
            return text;
        }
        let whole =
            kept_as.map(|id| format!(r#". For all, call {READ_RESULT} with {{"id":"{id}"}}"#));
        // It comes first, since the last lines say how the command ended.
        format!("[Folded {}{}]\n{text}", self.folded.join(", "), whole.unwrap_or_default())
    }
}

/// A hash of the letters of a line. Lines that differ only in numbers and layout have the same.
fn shape(line: &str) -> u64 {
    let letters = line.bytes().filter(u8::is_ascii_alphabetic);
    letters.fold(0, |hash: u64, letter| (hash ^ u64::from(letter)).wrapping_mul(0x100_0000_01b3))
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
