//! What the other harness crates need from this one.
//!
//! It is no part of the API, and may change in any release.

#[cfg(feature = "grammars")]
pub use crate::clones::{Duplicate, Function, Repeat, Tokens, clones};
#[cfg(feature = "grammars")]
pub use crate::declarations::{Declarations, Reach, Unmentioned};
#[cfg(feature = "grammars")]
pub use crate::doubts::{
    Change, Finding, doubts, is_examined, is_test, may_hold_tests, only_adds_tests,
};
#[cfg(feature = "grammars")]
pub use crate::imports::{Cycle, ImportGraph, Imports, ProjectFile};
#[cfg(feature = "patterns")]
pub use crate::rules::patterns::Patterns;
pub use crate::rules::{Forbidden, LayerRules, PatternRule};
#[cfg(feature = "grammars")]
pub use crate::rules::{Violation, layers::Layers};
pub use crate::search::{Bm25, DocumentId, Scores, Terms};
#[cfg(feature = "grammars")]
pub use crate::shape::{blocks, same_tree};
#[cfg(feature = "grammars")]
pub use crate::syntax::is_broken;
pub use crate::text::{identifiers, words};
