//! What an agent remembers. [`FileStore`] keeps sessions on disk, so that they outlive the process.

#[cfg(unix)]
mod file_store;
mod report;

#[cfg(unix)]
pub use file_store::FileStore;
pub use report::{CacheMiss, HistoryChange, MissCause, Report, Turn};

#[cfg(doctest)]
#[doc = include_str!("../../docs/report.md")]
struct ReportManual;
