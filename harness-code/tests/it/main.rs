//! The crate, through its public API.

mod doubts;
mod imports;
mod outline;
mod references;
mod rules;
mod search;
mod syntax;
