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
mod api_model;
mod builder;
mod cache_scope;
mod catalogue;
mod cloud;
mod combined_info;
mod embed;
mod endpoint;
mod environment;
mod error;
mod failure;
mod fallback;
mod family;
mod http;
mod json_endpoint;
mod key;
mod model_name;
mod preset;
mod retry;
mod router;
mod secret;
mod tape;
mod wire;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use api_model::ApiModel;
pub use builder::{ModelBuilder, model};
pub use cache_scope::CacheScope;
pub use catalogue::Catalogue;
#[cfg(feature = "bedrock")]
pub use cloud::AwsCredentials;
pub use cloud::cloud_variables;
pub use embed::ApiEmbedder;
pub use error::ConfigError;
pub use fallback::Fallback;
pub use key::ApiKeys;
pub use retry::{Retry, RetryPolicy};
pub use router::{Router, Routing};
pub use tape::{Recorder, Replay, TapeError};

/// Our locks guard plain data that a panic cannot leave half changed, so poisoning is ignored.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
