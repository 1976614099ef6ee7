//! The loop on a `FileStore`, with the scripted rig of core's own tests.

#[path = "../../../../harness-core/tests/it/faulty_store.rs"]
mod faulty_store;
mod format;
mod kill;
mod sessions;
#[allow(dead_code, unused_imports, reason = "core's tests use the rest")]
#[path = "../../../../harness-core/tests/it/support.rs"]
mod support;
