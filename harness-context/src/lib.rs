//! What an agent remembers. [`FileStore`] keeps sessions on disk, so that they outlive the process.
//! A [`Report`] says where their tokens and money went.

#[cfg(unix)]
mod file_store;
mod report;

#[cfg(unix)]
pub use file_store::FileStore;
pub use report::{CacheMiss, HistoryChange, MissCause, Report, Turn};
