//! For testing your own tools, hooks, policies, compactors, models, stores and workspaces.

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
