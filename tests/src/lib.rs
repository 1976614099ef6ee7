//! Compiles the Rust in the README and the docs.
