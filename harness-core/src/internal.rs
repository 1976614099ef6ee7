//! The argument that keeps a hidden trait method to the harness crates.

/// A method that takes one cannot be called or implemented without naming `__private`.
#[derive(Clone, Copy, Debug)]
pub struct Internal;
