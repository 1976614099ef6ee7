//! For testing your own tools, hooks, policies, compactors and stores.

mod model;
mod run;
mod store;

pub use model::ScriptedModel;
pub use run::{TestRun, TestRunBuilder};
pub use store::check_store;
