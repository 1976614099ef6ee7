//! What our own benchmarks need from this crate.
//!
//! It is no part of the API, and may change in any release.

pub use crate::review::similarity::{duplicates, feedback_scores};
