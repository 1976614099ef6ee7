//! Models for harness: Anthropic, OpenAI, Gemini and compatible servers.
//!
//! ```no_run
//! let model = harness_providers::model("deepseek/deepseek-flash").build()?;
//! # Ok::<(), harness_providers::ConfigError>(())
//! ```
//!
//! Each wire format is a cargo feature, and all are on by default: `anthropic`, `gemini`,
//! `openai-chat` and `openai-responses`.

// The formats share helpers, and no one format uses them all.
#![allow(dead_code)]

mod builder;
mod endpoint;
mod error;
mod failure;
mod http;
mod key;
mod preset;
mod retry;
mod wire;

pub use builder::{ApiModel, ModelBuilder, model};
pub use error::ConfigError;
pub use key::{ApiKeys, CacheScope};
pub use retry::{Retry, RetryPolicy};
