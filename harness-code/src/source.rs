//! A text, parsed within limits.

use std::fmt;
use std::path::Path;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use crate::definition::Definition;
use crate::language::Language;
use crate::{MAX_BYTES, normalized};

pub(crate) const MAX_TIME: Duration = Duration::from_secs(5);

/// One file's text, parsed. A text with syntax errors is understood as far as it can be.
///
/// Lines count from 1.
pub struct Source {
    pub(crate) language: &'static Language,
    pub(crate) text: String,
    pub(crate) tree: Tree,
    pub(crate) outline: OnceLock<Vec<Definition>>,
}

/// Why a text was not parsed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ParseError {
    /// The file's extension belongs to no language whose feature is on.
    #[error("its language is not one that this build can parse")]
    UnknownLanguage,
    /// The text is over 4 MiB.
    #[error("it is over {} MiB, which is too large to parse", MAX_BYTES >> 20)]
    TooLarge,
    /// Parsing was given up after 5 seconds.
    #[error("parsing it takes over {} seconds", MAX_TIME.as_secs())]
    TooSlow,
}

impl Source {
    /// Parses `text` in the language that `path`'s extension names. The file is not opened.
    pub fn parse(path: impl AsRef<Path>, text: &str) -> Result<Self, ParseError> {
        let language = Language::of(path.as_ref()).ok_or(ParseError::UnknownLanguage)?;
        if text.len() > MAX_BYTES {
            return Err(ParseError::TooLarge);
        }
        let mut text = normalized(text).into_owned();
        // Some grammars want the last line ended.
        if !text.ends_with('\n') {
            text.push('\n');
        }
        let mut parser = Parser::new();
        parser.set_language(&(language.grammar)()).map_err(|_| ParseError::UnknownLanguage)?;
        let started = Instant::now();
        let mut is_late = |_: &ParseState| started.elapsed() > MAX_TIME;
        let options = ParseOptions::new().progress_callback(&mut is_late);
        let mut read = |at: usize, _| text.as_bytes().get(at..).unwrap_or_default();
        let tree =
            parser.parse_with_options(&mut read, None, Some(options)).ok_or(ParseError::TooSlow)?;
        Ok(Self { language, text, tree, outline: OnceLock::new() })
    }

    /// Calls `enter` on each node in order, and goes into those for which it returns true.
    pub(crate) fn walk<'a>(&'a self, mut enter: impl FnMut(Node<'a>) -> bool) {
        let mut cursor = self.tree.walk();
        loop {
            if enter(cursor.node()) && cursor.goto_first_child() {
                continue;
            }
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    return;
                }
            }
        }
    }

    pub(crate) fn text_of(&self, node: Node<'_>) -> &str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Source").field("bytes", &self.text.len()).finish_non_exhaustive()
    }
}

pub(crate) fn first_line(node: Node<'_>) -> usize {
    node.start_position().row + 1
}

/// A node that takes in its line's ending does not reach the next line.
pub(crate) fn last_line(node: Node<'_>) -> usize {
    let end = node.end_position();
    (end.row + usize::from(end.column > 0)).max(first_line(node))
}
