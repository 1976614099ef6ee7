//! What the other harness crates need from this one.
//!
//! It is no part of the API, and may change in any release.

use std::path::PathBuf;

#[cfg(any(feature = "languages", feature = "c-languages"))]
pub use crate::constraints::rules::{Rules, compile};
pub use crate::readable::{Readable, readable};
use crate::{Error, Project};

/// Where to keep what the user has typed, out of the agent's reach. Its folder is created.
pub fn history_file(project: &Project) -> Result<PathBuf, Error> {
    project.history_file()
}
