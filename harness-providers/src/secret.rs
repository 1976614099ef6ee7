//! Keeps keys out of `Debug` output, and so out of logs.

use std::fmt;
use std::sync::Arc;

/// Text that `Debug` does not show.
#[derive(Clone)]
pub(crate) struct Secret(Arc<str>);

impl Secret {
    /// A key read from a file usually ends in a line break, which is no part of it.
    pub(crate) fn new(key: &str) -> Self {
        Self(key.trim().into())
    }

    pub(crate) fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[hidden]")
    }
}
