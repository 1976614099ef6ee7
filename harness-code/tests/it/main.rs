//! The crate, through its public API.

mod outline;
mod syntax;
