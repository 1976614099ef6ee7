//! Tests of the crate's public API.
#![cfg(unix)]

mod conformance;
mod damage;
mod files;
mod processes;
mod report;
mod support;
