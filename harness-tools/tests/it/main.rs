//! The tools, through their public API, on real files and processes.
#![cfg(unix)]

mod bash;
mod definitions;
mod edit;
mod processes;
mod protect;
mod read;
mod search;
mod support;
mod workspace;
mod write;
