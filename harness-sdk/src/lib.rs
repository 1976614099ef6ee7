#![doc = include_str!("../README.md")]

// This crate only puts the others together. `builder` records what the caller chooses, and reads
// nothing. `assemble` then reads the project's files once, and makes a plain `Loop`. The price is
// that a mistake shows only at `build`, and that a built agent does not see its settings change.

#[cfg(not(unix))]
compile_error!("harness-sdk runs commands, which needs Unix; on Windows, use WSL");

#[doc(hidden)]
pub mod __private;
mod access;
mod allowances;
mod assemble;
#[cfg(feature = "audit")]
mod audit;
mod builder;
pub mod chat;
mod constraints;
mod custom_workspace;
mod doubts;
mod error;
pub mod eval;
mod init;
mod knowledge;
#[cfg(feature = "mcp")]
mod mcp;
mod model;
mod opinion;
mod project;
mod project_config;
mod prompt;
mod questions;
mod readable;
#[cfg(feature = "json-schema")]
mod schema;
mod secrets;
mod settings;
mod subagents;
mod tape;
mod toolbox;
#[cfg(feature = "web")]
mod web;

pub use allowances::Allowances;
pub use builder::{CodingAgent, coding_agent};
pub use constraints::Constraints;
pub use error::Error;
pub use harness_core::{
    Ask, BoxError, Budget, Event, EventKind, Loop, Mode, Outcome, RunError, Status, Task, block_on,
};
pub use init::{Init, InitReport, init};
#[cfg(feature = "mcp")]
pub use mcp::ConfiguredServers;
pub use model::Models;
pub use opinion::second_opinion;
pub use project::{Grant, Project, default_home};
#[cfg(feature = "json-schema")]
pub use schema::{answer_fitting, checked_in_full};
pub use {
    harness_context as context, harness_core as core, harness_hooks as hooks,
    harness_providers as providers, harness_tools as tools,
};
