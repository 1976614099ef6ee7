//! For testing your own tools, hooks, policies, compactors, models, stores and workspaces.
//!
//! [`ScriptedModel`] stands in for a model in a real loop. [`TestRun`] builds what the loop would
//! pass to one tool or hook, so that it can be tested alone. The `check_` functions hold an
//! implementation to the rules of its trait. They run in one process, so they cannot show what a
//! crash or a power cut would do.

mod model;
mod model_suite;
mod rule;
mod run;
mod shared_store;
mod store;
mod workspace;

pub use model::ScriptedModel;
pub use model_suite::check_model;
pub use run::{TestRun, TestRunBuilder};
pub use shared_store::check_shared_store;
pub use store::check_store;
pub use workspace::check_workspace;
