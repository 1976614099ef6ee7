//! What the model is told. The system prompt never varies; facts that can are appended as notes.

use std::time::SystemTime;

use harness_core::hook::{HookResult, RunStart};
use harness_core::{Hook, async_trait};

pub(crate) const SECTIONS: [(&str, &str); 5] = [
    (
        "role",
        "You are a coding agent working in a project folder. Use the tools to do the user's task.",
    ),
    (
        "read_first",
        "Read code before you change it, and search before you add what may exist already.",
    ),
    (
        "smallest_change",
        "Make the smallest change that does the job, in the project's own style. Fix the cause; never weaken a test or a check to make it pass.",
    ),
    (
        "honesty",
        "Say only what is true. Claim that something works only if you saw it work, and name what you left undone or unchecked.",
    ),
    (
        "persistence",
        "Keep going until the task is done, without asking leave. If a call is denied, do not work around the denial. End with a short account.",
    ),
];

pub(crate) fn surroundings(folder: &std::path::Path) -> String {
    let now = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    let date = now.split('T').next().unwrap_or_default();
    format!("Project folder: {}\nDate: {date} (UTC)", folder.display())
}

/// Says where and when the agent is: once, and again when that changes.
pub(crate) struct Surroundings;

#[async_trait]
impl Hook for Surroundings {
    async fn run_start(&self, run: &mut RunStart) -> HookResult {
        const KEY: &str = "surroundings";
        let note = surroundings(run.workspace()?.root());
        if run.session().state::<String>(KEY).as_ref() != Some(&note) {
            run.session().set_state(KEY, &note)?;
            run.add_context(note);
        }
        Ok(())
    }
}
