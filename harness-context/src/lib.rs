//! What an agent remembers. [`FileStore`] keeps sessions on disk, so that they outlive the process.

#[cfg(unix)]
mod file_store;

#[cfg(unix)]
pub use file_store::FileStore;
