//! The crate through its public API, on real repositories.
#![allow(unreachable_pub)]

mod review;
mod sweep;
