//! Compiles the Rust in the docs.

#[cfg(doctest)]
#[doc = include_str!("../../docs/architecture.md")]
mod architecture {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/cli.md")]
mod cli {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/command-hooks.md")]
mod command_hooks {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/configuration.md")]
mod configuration {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/guards.md")]
mod guards {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/guide.md")]
mod guide {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/limits.md")]
mod limits {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/permissions.md")]
mod permissions {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/providers.md")]
mod providers {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/report.md")]
mod report {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/sandbox.md")]
mod sandbox {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/session-format.md")]
mod session_format {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/sessions.md")]
mod sessions {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/tools.md")]
mod tools {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/undo.md")]
mod undo {}
