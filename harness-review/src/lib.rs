//! Judges code: the [`review`] of a change, and the [`sweep`] of a project.
//!
//! A review asks a model about what changed. A sweep reads the whole project and needs no model,
//! except to mend what it finds. Both would rather miss a fault than raise a false alarm, so neither
//! proves by its silence that the code is sound.

#[doc(hidden)]
pub mod __private;
pub mod review;
pub mod sweep;
