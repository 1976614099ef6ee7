//! A PDF as a tool's output: some of its pages, and a line that says which.

use std::ops::RangeInclusive;

use harness_core::ToolOutput;
use harness_core::message::Document;

use super::{Pdf, PdfError, text};

/// A page costs some 2,400 tokens.
const DEFAULT_PAGES: u32 = 10;
const MAX_SHOWN_PAGES: usize = 20;
/// What a server gives cannot be asked for by the page. Every model that takes PDFs takes this many.
const MAX_SERVER_PAGES: usize = 100;

pub(crate) enum PageRequest {
    /// As a model wrote them, such as `3-5, 9`.
    Pages(String),
    /// The first page and how many, where either is said.
    From(Option<usize>, Option<usize>),
    #[cfg_attr(not(all(feature = "mcp", unix)), expect(dead_code))]
    All,
}

pub(crate) fn show(name: &str, bytes: Vec<u8>, wanted: &PageRequest) -> Result<ToolOutput, String> {
    let pdf = Pdf::parse(bytes).map_err(|error| error.to_string())?;
    let (all, to_u32) = (pdf.pages(), |number: usize| u32::try_from(number).unwrap_or(u32::MAX));
    let (ranges, most) = match wanted {
        PageRequest::Pages(written) => (parse_ranges(written)?, MAX_SHOWN_PAGES),
        PageRequest::From(first, count) => {
            let first = first.map_or(1, to_u32).max(1);
            let count = count.filter(|count| *count > 0).map_or(DEFAULT_PAGES, to_u32);
            (vec![first..=first.saturating_add(count - 1)], MAX_SHOWN_PAGES)
        }
        PageRequest::All => (vec![1..=all], MAX_SERVER_PAGES),
    };
    // A range may run past the end, but it may not start there.
    let within =
        |range: RangeInclusive<u32>| *range.start()..=all.max(*range.start()).min(*range.end());
    let mut numbers = ranges.into_iter().flat_map(within);
    let pages = pdf.choose(numbers.by_ref().take(most)).map_err(|error| error.to_string())?;

    let text = text::of(&pdf.file, &pages);
    let shown: Vec<_> = pages.iter().map(|page| page.number).collect();
    let mut line = format!("[PDF, {} of {all}", describe_pages(&shown));
    let document = match pdf.document_of(name, &pages) {
        Ok(document) => document.with_text(text),
        Err(PdfError::TooLarge { .. }) if !text.is_empty() => {
            line += ". They are too large to send, so this is only their text";
            Document::from_text(name, text)
        }
        Err(error) => return Err(error.to_string()),
    };
    if numbers.next().is_some() {
        line += &format!(". At most {most} are shown at a time");
    }
    if let Some(last) =
        shown.last().filter(|last| **last < all && !matches!(wanted, PageRequest::All))
    {
        let next: Vec<_> = (last + 1..=all).take(DEFAULT_PAGES as usize).collect();
        line +=
            &format!(". For more, give {}", describe_pages(&next).replacen("page ", "pages ", 1));
    }
    Ok(ToolOutput::from(line + "]").with_document(document))
}

fn parse_ranges(written: &str) -> Result<Vec<RangeInclusive<u32>>, String> {
    let range = |part: &str| {
        let (first, last) = part.split_once(['-', '–', ':']).unwrap_or((part, part));
        let last = if last.trim().is_empty() { u32::MAX } else { last.trim().parse().ok()? };
        Some(first.trim().parse().ok()?..=last).filter(|range| !range.is_empty())
    };
    let list = written.trim().trim_matches(['[', ']']);
    if list.eq_ignore_ascii_case("all") {
        return Ok(vec![1..=u32::MAX]);
    }
    let ranges = list.split(',').map(range).collect::<Option<_>>();
    ranges.ok_or_else(|| format!("{written:.40?} names no pages. Write them as 3, 1-5 or 2,7-9"))
}

/// Such as `pages 1-3,7`.
fn describe_pages(numbers: &[u32]) -> String {
    let runs = numbers.chunk_by(|one, next| one + 1 == *next).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    let word = if numbers.len() == 1 { "page" } else { "pages" };
    format!("{word} {}", runs.collect::<Vec<_>>().join(","))
}
