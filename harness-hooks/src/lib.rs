#![doc = include_str!("../README.md")]

// `rules`, `command` and `guards` are the three parts above. All of them read command lines through
// `shell`. They judge a call by its declared effects and not by its tool's name, so they cover a
// user's own tools too. The price is that they know only what a call declares or a command line
// says: what a program then does is for a sandbox to bind.

#[cfg(not(unix))]
compile_error!("harness-hooks runs commands, which needs Unix; on Windows, use WSL");

#[doc(hidden)]
pub mod __private;
mod command;
mod git;
mod guards;
mod paths;
mod rules;
mod session_mode;
mod shell;
mod source;
mod text;
mod wildcard;
mod workspace;

pub use command::{CommandHooks, HookSettings};
pub use guards::{Guard, Guards};
pub use rules::{Permissions, Rules, Verdict};
pub use source::{ConfigError, Dialect, Source, Warning};
