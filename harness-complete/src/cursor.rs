//! A place in a file's text.

use std::path::PathBuf;

use crate::Error;
use crate::text::{normalized, offset_of, read};

pub(crate) const MAX_FILE_BYTES: usize = 16 << 20;

/// Where to complete: a file, its text as it is now, and a place in that.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cursor {
    pub(crate) path: PathBuf,
    /// With LF for its endings, whatever the file has.
    pub(crate) text: String,
    pub(crate) offset: usize,
    ending: &'static str,
}

impl Cursor {
    /// The place between two texts. A relative `path` starts at the project.
    pub fn new(path: impl Into<PathBuf>, before: &str, after: &str) -> Self {
        let whole = [before, after].concat();
        let ending = match whole.find(['\r', '\n']).map(|at| &whole[at..]) {
            Some(rest) if rest.starts_with("\r\n") => "\r\n",
            Some(_) if !whole.contains('\n') => "\r",
            _ => "\n",
        };
        let before =
            before.strip_suffix('\r').filter(|_| after.starts_with('\n')).unwrap_or(before);
        let (text, offset) = (normalized(&whole).into_owned(), normalized(before).len());
        Self { path: path.into(), text, offset, ending }
    }

    /// The place before a character of `text`. Lines and columns count from 1, and columns count
    /// characters, so a line of five has columns up to 6.
    pub fn at(
        path: impl Into<PathBuf>,
        text: &str,
        line: usize,
        column: usize,
    ) -> Result<Self, Error> {
        let mut cursor = Self::new(path, "", text);
        let name = cursor.path.display();
        let lines = || cursor.text.split('\n');
        let Some(found) = line.checked_sub(1).and_then(|index| lines().nth(index)) else {
            let last = lines().count();
            return Err(Error::invalid(format!("{name} has no line {line}; give 1 to {last}")));
        };
        let places = || found.char_indices().map(|(at, _)| at).chain([found.len()]);
        let Some(within) = column.checked_sub(1).and_then(|index| places().nth(index)) else {
            let last = places().count();
            let problem = format!("line {line} of {name} has no column {column}; give 1 to {last}");
            return Err(Error::invalid(problem));
        };
        cursor.offset = offset_of(found, &cursor.text) + within;
        Ok(cursor)
    }

    /// As [`at`](Self::at), in a file as it is saved. It is read by `path` as given.
    pub fn in_file(path: impl Into<PathBuf>, line: usize, column: usize) -> Result<Self, Error> {
        let path = path.into();
        match read(&path, MAX_FILE_BYTES) {
            Ok(text) => Self::at(path, &text, line, column),
            Err(source) => Err(Error::Read { path, source }),
        }
    }

    pub(crate) fn before(&self) -> &str {
        &self.text[..self.offset]
    }

    pub(crate) fn after(&self) -> &str {
        &self.text[self.offset..]
    }

    /// The cursor's line, up to it.
    pub(crate) fn left(&self) -> &str {
        self.before().rsplit('\n').next().unwrap_or_default()
    }

    /// The rest of the cursor's line.
    pub(crate) fn right(&self) -> &str {
        self.after().split('\n').next().unwrap_or_default()
    }

    /// `text` with the file's own line endings.
    pub(crate) fn with_endings(&self, text: &str) -> String {
        text.replace('\n', self.ending)
    }
}
