//! Lines that the model still has in view are not sent again.
//!
//! The session records only which calls showed a file, and a hash of each result. The lines come
//! from those results as the conversation now holds them, so one that was cleared, cut, summarised,
//! rewound or changed by a hook is never pointed at.

use std::time::{Duration, Instant};

use harness_core::__private::{already_shown, result_in_view};
use harness_core::ToolError;
use serde::{Deserialize, Serialize};
use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices_deadline, group_diff_ops};

use super::layout::Layout;
use crate::files::{TargetFile, fingerprint};
use crate::text::Rows;

/// How many pages of one file are remembered.
const MAX_PAGES: usize = 8;
/// A shorter page costs little more than a note would.
const MIN_BYTES: usize = 300;
const CONTEXT_LINES: usize = 2;
/// Past this the comparison gets coarser, and the page is likely to be sent whole.
const DIFF_TIME: Duration = Duration::from_millis(200);

/// A result, as it was sent.
#[derive(Serialize, Deserialize)]
struct SentResult {
    call: String,
    bytes: usize,
    hash: String,
}

/// A page that was sent whole.
#[derive(Serialize, Deserialize)]
struct ShownPage {
    sent: SentResult,
    first: usize,
    last: usize,
    outlined: usize,
    /// The latest result that gave changes to it, and a hash of the lines with those changes.
    update: Option<(SentResult, String)>,
}

/// The earlier Reads of a file, oldest first.
pub(super) struct EarlierReads<'a> {
    file: &'a TargetFile<'a>,
    key: String,
    pages: Vec<ShownPage>,
}

impl<'a> EarlierReads<'a> {
    pub(super) fn of(file: &'a TargetFile<'a>) -> Self {
        let key = format!("shown:{}", crate::display_path(&file.path, file.workspace.root()));
        let pages = file.context.session().state(&key).unwrap_or_default();
        Self { file, key, pages }
    }

    /// The line up to which a page above line `first` has outlined the file.
    pub(super) fn outlined(&self, first: usize) -> usize {
        let above = self.pages.iter().filter(|page| page.first < first && page.outlined > 0);
        let in_view = above.filter(|page| self.in_view(&page.sent).is_some());
        in_view.map(|page| page.outlined).max().unwrap_or(0)
    }

    /// The result: a note, the changes, or the whole page.
    pub(super) fn render(mut self, layout: Layout) -> Result<String, ToolError> {
        let Layout { rows, extra, outlined, needs_extra, footer } = layout;
        let lines = rows.rows.join("\n");
        let short_form = if needs_extra || lines.len() < MIN_BYTES {
            None
        } else {
            self.short_form(&rows, &lines)
        };
        let text = short_form.unwrap_or_else(|| {
            let (text, first, last) = (lines + &extra, rows.first, rows.last());
            self.pages.retain(|page| page.first < first || page.last > last);
            if text.len() >= MIN_BYTES {
                self.pages.push(ShownPage {
                    sent: self.sent(&text),
                    first,
                    last,
                    outlined,
                    update: None,
                });
            }
            self.pages.drain(..self.pages.len().saturating_sub(MAX_PAGES));
            text
        });
        let pages = Some(&self.pages).filter(|pages| !pages.is_empty());
        self.file.context.session().set_state(&self.key, &pages)?;
        Ok(text + &footer)
    }

    /// What to say in place of `lines`, if an earlier result makes that much shorter.
    fn short_form(&mut self, rows: &Rows, lines: &str) -> Option<String> {
        let (first, last) = (rows.first, rows.last());
        let index = self
            .pages
            .iter()
            .rposition(|page| page.first == first || (page.first < first && last <= page.last))?;
        let page = &self.pages[index];
        let text = self.in_view(&page.sent)?;
        let old: Vec<_> =
            text.split('\n').take((page.last + 1).saturating_sub(page.first)).collect();
        let (call, hash) = (page.sent.call.as_str(), fingerprint(lines.as_bytes()));
        let unchanged = |calls: &[&str]| {
            let end = if rows.is_at_end() { ", and the file ends there" } else { "" };
            already_shown(calls, &format!("lines {first}-{last} are unchanged{end}"))
        };
        let is_same =
            old.get(first - page.first..=last - page.first).is_some_and(|old| old == rows.rows);
        let lost_its_end = rows.is_at_end() && last < page.last;
        match &page.update {
            None if is_same && !lost_its_end => return Some(unchanged(&[call])),
            Some((update, after)) if *after == hash && self.in_view(update).is_some() => {
                return Some(unchanged(&[call, &update.call]));
            }
            _ if first != page.first => return None,
            _ => {}
        }
        let hunks =
            hunks(&old, rows).filter(|hunks| !hunks.is_empty() && hunks.len() < lines.len() / 2)?;
        let what = format!("lines {first}-{last} differ from that Read only as follows");
        let text = already_shown(&[call], &what) + &hunks;
        self.pages[index].update = Some((self.sent(&text), hash));
        Some(text)
    }

    fn sent(&self, text: &str) -> SentResult {
        let call = self.file.context.call_id().into();
        SentResult { call, bytes: text.len(), hash: fingerprint(text.as_bytes()) }
    }

    /// A footer, or what a hook added, may follow the text.
    fn in_view(&self, sent: &SentResult) -> Option<String> {
        let result = result_in_view(self.file.context, &sent.call)?;
        let text = result.get(..sent.bytes)?;
        (fingerprint(text.as_bytes()) == sent.hash).then(|| text.into())
    }
}

/// The new rows around each change from the `old` ones, which start at the same line.
fn hunks(old: &[&str], new: &Rows) -> Option<String> {
    fn unnumbered(row: &str) -> Option<&str> {
        Some(row.split_once('\t')?.1)
    }
    let before = old.iter().map(|row| unnumbered(row)).collect::<Option<Vec<_>>>()?;
    let after = new.rows.iter().map(|row| unnumbered(row)).collect::<Option<Vec<_>>>()?;
    let deadline = Some(Instant::now() + DIFF_TIME);
    let mut steps = capture_diff_slices_deadline(Algorithm::Myers, &before, &after, deadline);
    // Lines that are past this page's end are not gone.
    steps.pop_if(|step: &mut DiffOp| step.tag() == DiffTag::Delete && !new.is_at_end());

    let mut text = String::new();
    for hunk in group_diff_ops(steps, CONTEXT_LINES) {
        let (start, end) = (hunk.first()?, hunk.last()?);
        let (from, to) = (start.old_range().start, end.old_range().end);
        let rows = new.rows.get(start.new_range().start..end.new_range().end)?;
        let (from, to) = (new.first + from, new.first + to - 1);
        text += &format!("\n[in place of its lines {from}-{to}]\n{}", rows.join("\n"));
    }
    Some(text)
}
