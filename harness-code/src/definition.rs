//! One entry of an outline.

use std::ops::RangeInclusive;

/// A function, type, module, constant or test.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    pub(crate) name: String,
    pub(crate) full_name: String,
    pub(crate) signature: String,
    pub(crate) lines: RangeInclusive<usize>,
    pub(crate) depth: usize,
    pub(crate) is_private: bool,
}

impl Definition {
    /// Its own name. A Rust `impl` has its type's, and a JavaScript test has its title.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its name after those of what it belongs to, with dots between them in every language.
    pub fn full_name(&self) -> &str {
        &self.full_name
    }

    /// How it starts, up to its body, on one line of at most about 200 characters.
    pub fn signature(&self) -> &str {
        &self.signature
    }

    /// Its lines, with the comments, attributes and decorators directly above it.
    pub fn lines(&self) -> RangeInclusive<usize> {
        self.lines.clone()
    }

    /// How many definitions it is inside.
    pub fn depth(&self) -> usize {
        self.depth
    }

    /// Whether its language hides it from other modules: it lacks `pub` or `export`, is `private`
    /// or C's `static`, or starts with Python's underscore or Go's small letter.
    pub fn is_private(&self) -> bool {
        self.is_private
    }
}
