//! What hooks from a project's files must know of the tools and the knowledge beside them.

use std::sync::{Arc, Mutex};

use crate::{Model, RunContext, lock};

/// The session's state that says where Bash's next command starts, from the workspace's root.
pub const SHELL_DIRECTORY: &str = "bash:directory";
/// The session's state that lists every skill that it has started.
pub const STARTED_SKILLS: &str = "knowledge/started";

/// It may hold secrets, so it is never logged.
#[derive(Default)]
struct ShellSetup(Mutex<String>);

/// The shell code that runs before each of the commands of a session and its subagents.
pub fn shell_setup(run: &RunContext) -> String {
    lock(&run.outermost().session().live::<ShellSetup>().0).clone()
}

/// Replaces that code.
pub fn set_shell_setup(run: &RunContext, code: String) {
    *lock(&run.session().live::<ShellSetup>().0) = code;
}

/// The run's own model, if a loop is behind it.
pub fn model_of(run: &RunContext) -> Option<Arc<dyn Model>> {
    Some(run.setup().ok()?.model.clone())
}

/// `run`, then the run that started it, and so on.
pub fn runs_upward(run: &RunContext) -> impl Iterator<Item = &RunContext> {
    std::iter::successors(Some(run), |run| run.subagent().map(|lineage| &lineage.starter))
}

/// A variable as the commands that `runner` starts would find it.
#[cfg(all(unix, feature = "process"))]
pub fn variable_under(runner: &crate::workspace::Runner, name: &str) -> Option<String> {
    runner.variable(name)
}
