//! Judges code: the review of a change, and the sweep of a project.

pub mod review;
pub mod sweep;

/// What our own benchmarks use. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::review::likeness::{duplicates, tastes};
}
