//! Completion through the public API, with real files and a loopback server.

mod endpoints;
mod eval;
#[cfg(feature = "lsp")]
mod lsp;
mod prompts;
mod retrieval;
mod support;
mod trimming;
mod typing;
