#![doc = include_str!("../README.md")]

#[cfg(not(unix))]
compile_error!("harness-hooks runs commands, which needs Unix; on Windows, use WSL");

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

/// What the harness crates share. It is no part of the API.
#[doc(hidden)]
pub mod __private {
    pub use crate::command::shared::*;
    pub use crate::rules::proposal::rules_for_line;
    pub use crate::rules::web::allows_web_fetch;
    pub use crate::switched::{switch_mode, switched_mode};
}
