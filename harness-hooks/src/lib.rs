#![doc = include_str!("../README.md")]

#[cfg(not(unix))]
compile_error!("harness-hooks runs commands, which needs Unix; on Windows, use WSL");

#[doc(hidden)]
pub mod __private;
mod command;
mod git;
mod guards;
mod paths;
mod rules;
mod shell;
mod source;
mod switched;
mod wildcard;

pub use command::{CommandHooks, HookSettings};
pub use guards::{Guard, Guards};
pub use rules::{Permissions, Rules, Verdict};
pub use source::{ConfigError, Dialect, Source, Warning};
