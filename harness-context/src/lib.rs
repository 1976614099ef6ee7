#![doc = include_str!("../README.md")]

pub mod audit;
mod compact;
#[cfg(unix)]
mod file_store;
pub mod knowledge;
#[cfg(feature = "postgres")]
mod postgres;
mod report;
#[cfg(feature = "tiktoken")]
mod tiktoken;

pub use compact::{ClearResults, Summarize, Tiers};
#[cfg(unix)]
pub use file_store::FileStore;
pub use knowledge::Knowledge;
#[cfg(feature = "postgres")]
pub use postgres::{PostgresError, PostgresLedger, PostgresStore, PostgresStoreBuilder};
pub use report::{
    CacheMiss, HistoryChange, MissCause, Overview, Report, ResultSize, ToolUse, Trouble, Turn,
};
#[cfg(feature = "tiktoken")]
pub use tiktoken::Tiktoken;

/// What the harness crates share. It is no part of the API.
#[doc(hidden)]
pub mod __private {
    pub use crate::knowledge::applying::{text_at, text_everywhere};
    pub use crate::knowledge::markdown::{Mention, mentions};
    pub use crate::knowledge::shared::*;
}
