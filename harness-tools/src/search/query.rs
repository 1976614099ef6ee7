//! A Grep call's pattern and filters, compiled.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use grep_matcher::LineTerminator;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkMatch};
use harness_core::ToolError;
use harness_core::workspace::{FileKind, WalkEntry};
use ignore::types::{Types, TypesBuilder};

use super::cache::TextCache;
use super::{Finder, GrepInput, OutputMode, literals};
use crate::lock;
use crate::pattern::Pattern;
use crate::text::searchable;

/// The most that one search holds: a line with its context, or for `multiline` a file.
const MAX_BUFFER: usize = 64 << 20;

pub(super) struct Query {
    pub(super) matcher: RegexMatcher,
    pub(super) searcher: SearcherBuilder,
    /// For a search that shows lines.
    pub(super) cache: Option<TextCache>,
    texts: Vec<String>,
    root: PathBuf,
    start: PathBuf,
    included: Vec<Pattern>,
    excluded: Vec<Pattern>,
    types: Types,
    first_is_enough: bool,
    /// Searchers own large buffers, so the walk's threads reuse them.
    idle: Mutex<Vec<(Searcher, Vec<u8>)>>,
}

impl Query {
    pub(super) fn new(input: &GrepInput, root: &Path, start: &Path) -> Result<Self, ToolError> {
        let multiline = input.multiline.unwrap_or(false);
        let mut searcher = SearcherBuilder::new();
        searcher.line_terminator(LineTerminator::crlf()).multi_line(multiline).line_number(false);
        searcher.binary_detection(BinaryDetection::quit(0)).heap_limit(Some(MAX_BUFFER));

        let (mut included, mut excluded) = (Vec::new(), Vec::new());
        for glob in split_globs(input.glob.as_deref().unwrap_or_default()) {
            match glob.strip_prefix('!') {
                Some(glob) => excluded.push(Pattern::new(glob)?),
                None => included.push(Pattern::new(glob)?),
            }
        }
        Ok(Self {
            matcher: matcher(input, multiline)?,
            searcher,
            cache: (input.output_mode == Some(OutputMode::Content)).then(|| TextCache::new(input)),
            texts: literals::required(&input.pattern),
            root: root.into(),
            start: start.into(),
            included,
            excluded,
            types: types(input.file_type.as_deref().unwrap_or_default())?,
            first_is_enough: input.output_mode.unwrap_or_default() == OutputMode::FilesWithMatches,
            idle: Mutex::default(),
        })
    }

    /// A glob may be absolute, or start from the searched folder or from the root.
    fn any_matches(&self, patterns: &[Pattern], path: &Path) -> bool {
        patterns.iter().any(|pattern| {
            let relative = [&self.start, &self.root]
                .into_iter()
                .filter_map(|base| path.strip_prefix(base).ok());
            relative.chain([path]).any(|path| pattern.matches(path))
        })
    }
}

impl Finder for Query {
    fn enters(&self, folder: &Path) -> bool {
        folder == self.start || !self.any_matches(&self.excluded, folder)
    }

    fn texts(&self) -> Vec<String> {
        self.texts.clone()
    }

    fn considers(&self, file: &dyn WalkEntry) -> bool {
        let path = file.path();
        file.kind() == FileKind::File
            && (self.included.is_empty() || self.any_matches(&self.included, path))
            && !self.any_matches(&self.excluded, path)
            && !self.types.matched(path, false).is_ignore()
    }

    fn matches(&self, file: &dyn WalkEntry) -> io::Result<usize> {
        let idle = lock(&self.idle).pop();
        let (mut searcher, mut buffer) =
            idle.unwrap_or_else(|| (self.searcher.build(), Vec::new()));
        let reader = searchable(file, &mut buffer)?;
        let mut counter =
            Counter { matches: 0, first_is_enough: self.first_is_enough, binary: false };
        searcher.search_reader(&self.matcher, reader, &mut counter)?;
        if let Some(cache) = self.cache.as_ref().filter(|_| counter.matches > 0) {
            cache.offer(file, &mut buffer)?;
        }
        lock(&self.idle).push((searcher, buffer));
        if counter.binary && counter.matches == 0 && file.path() == self.start {
            return Err(io::Error::other("it is a binary file"));
        }
        Ok(counter.matches)
    }
}

fn matcher(input: &GrepInput, multiline: bool) -> Result<RegexMatcher, String> {
    let mut builder = RegexMatcherBuilder::new();
    builder.case_insensitive(input.ignore_case.unwrap_or(false)).multi_line(true).crlf(true);
    if multiline {
        builder.line_terminator(None).dot_matches_new_line(true);
    }
    let pattern = if multiline { any_line_ending(&input.pattern) } else { input.pattern.clone() };
    builder.build(&pattern).map_err(|error| match error.kind() {
        grep_regex::ErrorKind::NotAllowed(_) => {
            "the pattern holds a line ending: set multiline".into()
        }
        _ => format!("bad pattern (escape literal brackets and braces with \\): {error}"),
    })
}

/// The model only ever sees LF, so its `\n` has to match CRLF too.
fn any_line_ending(pattern: &str) -> String {
    let (mut widened, mut class_depth) = (String::new(), 0u32);
    let mut chars = pattern.chars();
    while let Some(c) = chars.next() {
        let escaped = if c == '\\' { chars.next() } else { None };
        match c {
            '[' => class_depth += 1,
            ']' => class_depth = class_depth.saturating_sub(1),
            _ => {}
        }
        if class_depth == 0 && (c == '\n' || escaped == Some('n')) {
            widened.push_str(r"(?:\r?\n)");
        } else {
            widened.push(c);
            widened.extend(escaped);
        }
    }
    widened
}

fn types(name: &str) -> Result<Types, String> {
    if name.is_empty() {
        return Ok(Types::empty());
    }
    let types = TypesBuilder::new().add_defaults().select(name).build();
    types.map_err(|_| format!("`{name}` is not a file type that ripgrep knows. Use glob instead"))
}

/// Models separate globs with spaces or commas.
fn split_globs(globs: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let is_separator = move |c: char| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        depth == 0 && (c == ',' || c.is_whitespace())
    };
    globs.split(is_separator).filter(|glob| !glob.is_empty())
}

struct Counter {
    matches: usize,
    first_is_enough: bool,
    binary: bool,
}

impl Sink for Counter {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, _: &SinkMatch<'_>) -> io::Result<bool> {
        self.matches += 1;
        Ok(!self.first_is_enough)
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> io::Result<bool> {
        self.binary = true;
        Ok(false)
    }
}
