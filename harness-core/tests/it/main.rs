//! The loop and its sessions, through the public API.

mod budget;
mod calls;
mod checks;
mod compaction;
mod faulty_store;
mod format;
mod hooks;
mod kill;
mod limits;
mod pauses;
mod permissions;
mod prefix;
mod runs;
mod service;
mod sessions;
mod steps;
mod subagents;
mod support;
mod tool_search;
mod unruly;
