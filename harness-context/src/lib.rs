#![doc = include_str!("../README.md")]
//!
//! The parts attach to a loop one by one, through the traits of `harness-core`, so a program takes
//! only those that it needs. None is on until it is attached: `harness-sdk` makes the usual choice.

#[doc(hidden)]
pub mod __private;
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
    CacheMiss, HistoryChange, MissCause, Overview, Report, ResultSize, ToolStats, Trouble, Turn,
};
#[cfg(feature = "tiktoken")]
pub use tiktoken::Tiktoken;
