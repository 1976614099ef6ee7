//! What the model is told. The system prompt never varies; facts that can are appended as notes.

use std::time::SystemTime;

use harness_core::__private::{WAY_OUT, check_commands, must_keep_tests};
use harness_core::hook::{HookResult, RunStart};
use harness_core::{Hook, RunContext, async_trait};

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

pub(crate) fn folder_and_date(folder: &std::path::Path) -> String {
    let now = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    let date = now.split('T').next().unwrap_or_default();
    format!("Project folder: {}\nDate: {date} (UTC)", folder.display())
}

/// Says where and when the agent is, and what its work is held to: once, and again when that changes.
pub(crate) struct ContextNoteHook {
    pub(crate) protected: Vec<String>,
    pub(crate) protected_existing: Vec<String>,
    /// What the settings protect in a run that has a check.
    pub(crate) protected_by_settings: Vec<String>,
}

impl ContextNoteHook {
    /// What the model would otherwise spend turns on finding out.
    fn conditions(&self, run: &RunContext) -> Vec<String> {
        let quoted = |text: &str| format!("`{text}`");
        let [until, verify] = check_commands(run).map(|checks| {
            let names = checks.into_iter().map(|line| line.map_or("a check".into(), quoted));
            names.collect::<Vec<_>>().join(", ")
        });
        let way_out = (!until.is_empty() || !verify.is_empty()).then(|| WAY_OUT.to_owned());
        let protected: Vec<_> = self.protected.iter().map(|glob| quoted(glob)).collect();
        let protected_by_settings =
            self.protected_by_settings.iter().filter(|_| must_keep_tests(run.outermost()));
        let existing: Vec<_> = self
            .protected_existing
            .iter()
            .chain(protected_by_settings)
            .map(|glob| quoted(glob))
            .collect();
        let lists = [
            (
                "Runs by itself after each change, so you need not run it; you hear if its failure changes",
                until,
            ),
            ("Runs by itself when you stop, and must pass", verify),
            ("Protected, so do not change, add or remove such files", protected.join(", ")),
            ("Protected, so only add new tests to or beside such files", existing.join(", ")),
        ];
        let lists = lists.into_iter().filter(|(_, list)| !list.is_empty());
        lists.map(|(what, list)| format!("{what}: {list}")).chain(way_out).collect()
    }
}

#[async_trait]
impl Hook for ContextNoteHook {
    async fn run_start(&self, run: &mut RunStart) -> HookResult {
        const KEY: &str = "surroundings";
        let mut lines = vec![folder_and_date(run.workspace()?.root())];
        lines.extend(self.conditions(run));
        let (mut note, before) = (lines.join("\n"), run.session().state::<String>(KEY));
        if before.as_ref() != Some(&note) {
            run.session().set_state(KEY, &note)?;
            // The first two lines are the folder and the date.
            if before.unwrap_or_default().lines().skip(2).any(|line| !note.contains(line)) {
                note += "\nOther checks and protections that were named earlier no longer apply.";
            }
            run.add_context(note);
        }
        Ok(())
    }
}
