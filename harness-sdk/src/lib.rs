#![doc = include_str!("../README.md")]

#[cfg(not(unix))]
compile_error!("harness-sdk runs commands, which needs Unix; on Windows, use WSL");

#[doc(hidden)]
pub mod __private;
mod access;
mod assemble;
mod attended;
#[cfg(feature = "audit")]
mod audit;
mod builder;
pub mod chat;
mod constraints;
mod doubts;
mod elsewhere;
mod error;
pub mod eval;
mod init;
mod knowledge;
#[cfg(feature = "mcp")]
mod mcp;
mod model;
mod model_names;
mod opinion;
mod project;
mod prompt;
mod questions;
mod readable;
#[cfg(feature = "json-schema")]
mod schema;
mod secrets;
mod settings;
mod subagents;
mod switch;
mod tape;
mod toolbox;
#[cfg(feature = "web")]
mod web;

pub use attended::Allowances;
pub use builder::{CodingAgent, coding_agent};
pub use constraints::Constraints;
pub use error::Error;
pub use harness_core::{
    Ask, BoxError, Budget, Event, EventKind, Loop, Mode, Outcome, RunError, Status, Task, block_on,
};
pub use init::{Init, InitReport, init};
#[cfg(feature = "mcp")]
pub use mcp::ConfiguredServers;
pub use opinion::second_opinion;
pub use project::{Grant, Project, default_home};
#[cfg(feature = "json-schema")]
pub use schema::{answer_fitting, checked_in_full};
pub use switch::Models;
pub use {
    harness_context as context, harness_core as core, harness_hooks as hooks,
    harness_providers as providers, harness_tools as tools,
};
