#![doc = include_str!("../README.md")]
// The formats share helpers, and no one format uses them all.
#![cfg_attr(
    not(all(
        feature = "anthropic",
        feature = "bedrock-chain",
        feature = "gemini",
        feature = "openai-chat",
        feature = "openai-responses"
    )),
    allow(dead_code)
)]

#[doc(hidden)]
pub mod __private;
mod builder;
mod catalogue;
mod choice;
mod cloud;
mod embed;
mod endpoint;
mod error;
mod failure;
mod fallback;
mod family;
mod http;
mod json_endpoint;
mod key;
mod preset;
mod retry;
mod router;
mod tape;
mod wire;

pub use builder::{ApiModel, ModelBuilder, model};
pub use catalogue::Catalogue;
#[cfg(feature = "bedrock")]
pub use cloud::AwsCredentials;
pub use cloud::cloud_variables;
pub use embed::ApiEmbedder;
pub use error::ConfigError;
pub use fallback::Fallback;
pub use key::{ApiKeys, CacheScope};
pub use retry::{Retry, RetryPolicy};
pub use router::{Router, Routing};
pub use tape::{Recorder, Replay, TapeError};
