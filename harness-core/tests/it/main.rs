//! The loop and its sessions, through the public API.

mod budget;
mod calls;
mod checks;
mod compaction;
mod faulty_store;
mod folder;
mod hooks;
mod limits;
mod markup;
mod output;
mod pauses;
mod permissions;
mod prefix;
mod resumes;
mod runs;
mod service;
mod sessions;
mod simulator;
mod spending;
mod steps;
mod subagents;
mod support;
mod tool_search;
mod unruly;
mod waits;
mod window;
