//! Judges code: the review of a change, and the sweep of a project.

#[doc(hidden)]
pub mod __private;
pub mod review;
pub mod sweep;
