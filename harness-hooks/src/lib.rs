//! What an agent may do, and how it is checked.
//!
//! [`Rules`] is a permission policy made of allow, ask and deny lists, and [`CommandHooks`] runs
//! scripts at the events of a run. Both can be built in code or from the settings files of Claude
//! Code and CodeBuddy. [`Guards`] are ready-made hooks against common mistakes.
//!
//! ```
//! use harness_core::Mode;
//! use harness_hooks::Rules;
//!
//! let rules = Rules::new(Mode::AcceptEdits)
//!     .allow("Bash(cargo test *)")?
//!     .ask("Edit(Cargo.toml)")?
//!     .deny("Read(.env)")?;
//! # Ok::<(), harness_hooks::ConfigError>(())
//! ```

mod command;
mod guards;
mod paths;
mod rules;
mod shell;
mod source;
mod wildcard;

pub use command::{CommandHooks, HookSettings};
pub use guards::{Guard, Guards};
pub use rules::{Permissions, Rules, Verdict};
pub use source::{ConfigError, Dialect, Source, Warning};
