//! The providers, through their public API, against loopback servers.
#![cfg(all(
    feature = "anthropic",
    feature = "gemini",
    feature = "openai-chat",
    feature = "openai-responses"
))]
#![allow(unreachable_pub)]

mod adapting;
mod bad_input;
mod caching;
mod catalogue;
#[cfg(all(feature = "azure-chain", feature = "bedrock-chain", feature = "vertex-chain"))]
mod chains;
#[cfg(all(feature = "azure", feature = "bedrock", feature = "vertex"))]
mod clouds;
mod compaction;
mod config;
mod conformance;
#[cfg(feature = "bedrock")]
mod converse;
mod dialects;
mod documents;
mod embeddings;
mod live;
mod long_run;
mod native;
mod network;
mod recordings;
mod refusals;
mod retry;
mod server;
mod settings;
mod support;
mod tape;
mod tiers;
mod vendor;
mod wrappers;
