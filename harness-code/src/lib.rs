#![doc = include_str!("../README.md")]

#[doc(hidden)]
pub mod __private;
#[cfg(feature = "grammars")]
mod clones;
#[cfg(feature = "grammars")]
mod declarations;
#[cfg(feature = "grammars")]
mod definition;
#[cfg(feature = "grammars")]
mod doubts;
#[cfg(feature = "grammars")]
mod imports;
#[cfg(feature = "grammars")]
mod language;
#[cfg(feature = "grammars")]
mod outline;
#[cfg(feature = "grammars")]
mod privacy;
#[cfg(feature = "grammars")]
mod references;
mod rules;
mod search;
#[cfg(feature = "grammars")]
mod shape;
#[cfg(feature = "grammars")]
mod source;
mod syntax;
mod text;

#[cfg(feature = "grammars")]
pub use definition::Definition;
#[cfg(feature = "grammars")]
pub use references::Reference;
#[cfg(feature = "grammars")]
pub use source::{ParseError, Source};
pub use syntax::{SyntaxError, added_syntax_errors};
use text::{normalized, one_line};

/// The largest text that is parsed.
const MAX_BYTES: usize = 4 << 20;
