//! The matching lines of the files on one page of Grep's results.

use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use grep_matcher::Matcher;
use grep_regex::RegexMatcher;
use grep_searcher::{Searcher, Sink, SinkContext, SinkContextKind, SinkMatch};
use harness_core::workspace::{Flow, Visitor, Walk, WalkEntry, Workspace};

use super::query::Query;
use super::{GrepInput, Results};
use crate::text::searchable;
use crate::{blocking, display_path, lock};

const MAX_CONTEXT_LINES: usize = 500;
const MAX_LINE_BYTES: usize = 500;
/// How much of a long line is shown before its match.
const LEAD_BYTES: usize = 150;
const CUT: &str = "[lines cut]\n";

pub(super) async fn fill(
    results: Results,
    files: &[(PathBuf, usize)],
    input: &GrepInput,
    query: &Query,
    workspace: &dyn Workspace,
) -> io::Result<Results> {
    let context = |side: Option<usize>| {
        side.or(input.around).or(input.context).unwrap_or(0).min(MAX_CONTEXT_LINES)
    };
    let mut searcher = query.searcher.clone();
    searcher.before_context(context(input.before)).after_context(context(input.after));
    searcher.line_number(input.line_numbers.unwrap_or(true));

    let mut skip = results.offset;
    let only_matching = input.only_matching.unwrap_or(false);
    let one_line_each = context(input.before) + context(input.after) == 0
        && !only_matching
        && !input.multiline.unwrap_or(false);
    let matcher = query.matcher.clone();
    let printer = Printer {
        results,
        matcher: matcher.clone(),
        only_matching,
        name: String::new(),
        heading: Heading::None,
        skip: 0,
        started: false,
    };
    let excerpts = Arc::new(Excerpts { matcher, state: Mutex::new((searcher.build(), printer)) });
    for (path, matches) in files {
        if skip >= *matches {
            skip -= matches;
            continue;
        }
        {
            let printer = &mut lock(&excerpts.state).1;
            if printer.results.is_full() {
                break;
            }
            (printer.name, printer.started) = (display_path(path, workspace.root()), false);
            let is_one_line = one_line_each && matches - skip == 1;
            if is_one_line && printer.heading == Heading::Written {
                printer.results.push_line("");
            }
            printer.heading = if is_one_line { Heading::None } else { Heading::Due };
            printer.skip = std::mem::take(&mut skip);
        }
        if let Some(text) = query.cache.as_ref().and_then(|cache| cache.take(path)) {
            let excerpts = excerpts.clone();
            blocking(move || excerpts.print(Ok(&text[..]))).await?;
            continue;
        }
        match workspace.walk(Walk::new(path), excerpts.clone()).await {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
    Ok(std::mem::take(&mut lock(&excerpts.state).1.results))
}

struct Excerpts {
    matcher: RegexMatcher,
    state: Mutex<(Searcher, Printer)>,
}

impl Excerpts {
    fn print(&self, text: io::Result<impl Read>) {
        let (searcher, printer) = &mut *lock(&self.state);
        let searched =
            text.and_then(|text| searcher.search_reader(&self.matcher, text, &mut *printer));
        if let Err(error) = searched {
            printer.results.push_line(&format!("[{}: {error}]", printer.name));
            printer.results.shown += 1;
        }
    }
}

impl Visitor for Excerpts {
    fn visit(&self, file: &dyn WalkEntry) -> Flow {
        self.print(searchable(file, &mut Vec::new()));
        Flow::Stop
    }
}

/// Whether the file's name has a line of its own.
#[derive(PartialEq)]
enum Heading {
    None,
    Due,
    Written,
}

/// Writes a file's name, and under it `number:match` and `number-context`, as ripgrep does at a
/// terminal. A file that has only one line to show is written as `path:number:match`.
struct Printer {
    results: Results,
    matcher: RegexMatcher,
    only_matching: bool,
    name: String,
    heading: Heading,
    /// How many of this file's matches belong to earlier pages.
    skip: usize,
    /// Whether one of this file's matches is on the page.
    started: bool,
}

impl Printer {
    /// Returns false if there was no space, unless the line `must` be shown.
    fn print(&mut self, mark: char, number: Option<u64>, line: &[u8], must: bool) -> bool {
        if !must && !self.results.has_space() {
            if !self.results.text.ends_with(CUT) {
                self.results.text.push_str(CUT);
            }
            return false;
        }
        let number = number.map(|number| format!("{number}{mark}")).unwrap_or_default();
        let name = match self.heading {
            Heading::None => format!("{}{mark}", self.name),
            Heading::Due if self.results.text.is_empty() => format!("{}\n", self.name),
            Heading::Due => format!("\n{}\n", self.name),
            Heading::Written => String::new(),
        };
        if self.heading == Heading::Due {
            self.heading = Heading::Written;
        }
        self.results.push_line(&format!("{name}{number}{}", self.window(line)));
        true
    }

    /// A short line whole, and of a long one the part around its first match.
    fn window(&self, line: &[u8]) -> String {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        if line.len() <= MAX_LINE_BYTES {
            return String::from_utf8_lossy(line).into();
        }
        let found = self.matcher.find(line).ok().flatten().map_or(0, |found| found.start());
        let start = found.saturating_sub(LEAD_BYTES);
        let end = line.len().min(start + MAX_LINE_BYTES);
        let cut = |bytes| if bytes > 0 { format!("[{bytes} bytes cut]") } else { String::new() };
        let text = String::from_utf8_lossy(&line[start..end]);
        format!("{}{}{}", cut(start), text.trim_matches('\u{fffd}'), cut(line.len() - end))
    }
}

impl Sink for Printer {
    type Error = io::Error;

    fn matched(&mut self, searcher: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        if self.skip > 0 {
            self.skip -= 1;
            return Ok(true);
        }
        if self.results.is_full() {
            return Ok(false);
        }
        let mut first = true;
        if self.only_matching {
            let (bytes, matcher) = (found.bytes(), self.matcher.clone());
            matcher.find_iter(bytes, |part| {
                part.is_empty()
                    || self.print(
                        ':',
                        found.line_number(),
                        &bytes[part],
                        std::mem::take(&mut first),
                    )
            })?;
        } else {
            for (line, index) in found.lines().zip(0..) {
                let number = found.line_number().map(|number| number + index);
                if !self.print(':', number, line, std::mem::take(&mut first)) {
                    break;
                }
            }
        }
        self.results.shown += 1;
        self.started = true;
        Ok(!self.results.is_full() || searcher.after_context() > 0)
    }

    fn context(&mut self, _: &Searcher, context: &SinkContext<'_>) -> io::Result<bool> {
        let on_page = match context.kind() {
            SinkContextKind::After => self.started,
            _ if self.results.is_full() => return Ok(false),
            _ => self.skip == 0,
        };
        if on_page {
            self.print('-', context.line_number(), context.bytes(), false);
        }
        Ok(true)
    }

    fn context_break(&mut self, _: &Searcher) -> io::Result<bool> {
        if self.started && !self.results.is_full() {
            self.results.push_line("--");
        }
        Ok(!self.results.is_full())
    }
}
