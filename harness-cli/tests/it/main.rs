//! The `harness` binary, run as scripts run it, against a model server on loopback.

mod checks;
mod conversation;
mod eval;
mod flags;
mod init;
mod knowledge;
mod output;
mod report;
mod sessions;
mod settings;
mod signals;
mod support;
mod tape;
mod undo;
