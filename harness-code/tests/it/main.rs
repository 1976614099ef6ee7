//! The crate, through its public API.

mod doubts;
mod outline;
mod references;
mod syntax;
