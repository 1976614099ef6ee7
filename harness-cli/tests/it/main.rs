//! The `harness` binary, run as scripts run it, against a model server on loopback.

mod calls;
mod checks;
mod conversation;
mod doubts;
mod eval;
mod evidence;
mod flags;
mod init;
mod knowledge;
mod mcp;
mod output;
mod overview;
mod promises;
mod questions;
mod report;
mod sessions;
mod settings;
mod signals;
mod stdin;
mod subagents;
mod support;
mod tape;
mod undo;
mod waits;
mod web;
mod worktrees;
