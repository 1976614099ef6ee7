//! The tools, through their public API, on real files and processes.
#![cfg(unix)]

mod ask;
mod bash;
mod changes;
mod definitions;
mod edit;
mod gate;
mod mcp;
mod near_misses;
mod notebooks;
mod pages;
mod pdf;
mod processes;
mod protect;
mod read;
#[cfg(target_os = "linux")]
mod remote;
#[cfg(target_os = "linux")]
mod sandbox;
mod search;
mod support;
mod undo;
mod web;
mod workspace;
mod write;
