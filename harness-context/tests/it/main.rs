//! Tests of the crate's public API.
#![cfg(unix)]

mod conformance;
mod damage;
mod files;
#[cfg(feature = "postgres")]
mod postgres;
mod processes;
mod report;
mod runs;
mod support;
