//! A project's rules for its own code, and what breaks them. The rules are plain data, so that
//! settings can be read and kept by a build that has no grammar.
//!
//! The price is that a malformed rule shows only when it is compiled: by `layers` for imports, and by
//! `patterns` for code.

#[cfg(feature = "grammars")]
pub(crate) mod globs;
#[cfg(feature = "grammars")]
pub(crate) mod layers;
#[cfg(feature = "patterns")]
pub(crate) mod patterns;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// What may import what.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LayerRules {
    /// The rows of layers, from the top. The layers of one row may not import each other.
    pub order: Vec<Vec<String>>,
    /// Imports that are forbidden whatever the order.
    pub forbid: Vec<Forbidden>,
    /// Files that these rules leave alone.
    pub exclude: Vec<String>,
}

/// Imports that some files may not have.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Forbidden {
    /// Globs for the importers. With none, every file is meant.
    pub from: Vec<String>,
    /// Globs for the project's files, or the names of modules as imports write them.
    pub import: Vec<String>,
    /// What to do instead.
    pub message: String,
}

/// Code that some files may not have.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PatternRule {
    /// ast-grep's `rule`, `constraints` and `utils`, in one object.
    pub matcher: Value,
    /// What is wrong with such code, and what to do instead.
    pub message: String,
    /// Globs for the files. With none, every file is meant.
    pub paths: Vec<String>,
    /// Files that it leaves alone.
    pub exclude: Vec<String>,
    /// The one language that it is for.
    pub language: Option<String>,
}

/// A place where a rule is broken.
#[cfg(feature = "grammars")]
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Violation {
    /// The file.
    pub path: String,
    /// Its first line.
    pub line: usize,
    /// Its last line.
    pub end_line: usize,
    /// What is wrong, the rule and the cure. It has no line numbers.
    pub message: String,
    /// Tells the rule from the others.
    pub rule: String,
    /// The imported file, or the matched code without its layout.
    pub subject: String,
    /// What else it is known by, should its subject change: the import as it is written, or where
    /// the match stands.
    pub context: String,
}
