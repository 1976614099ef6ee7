//! For testing your own tools, hooks, policies, compactors and stores.

mod model;
mod run;

pub use model::ScriptedModel;
pub use run::{TestRun, TestRunBuilder};
