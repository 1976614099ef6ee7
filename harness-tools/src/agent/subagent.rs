//! One kind of subagent: how it differs from its parent.

use std::fmt;
use std::sync::Arc;

use harness_core::permission::{Decision, PermissionRequest};
use harness_core::tool::READ_RESULT;
use harness_core::{Model, PermissionPolicy, Task, async_trait};

const REPORT: &str = "You are a subagent. Whoever gave you the task sees only your last reply, so make that a whole report.";

/// A kind of subagent for [`Agent`](super::Agent). What is not set here is as in its parent.
#[derive(Clone)]
#[must_use]
pub struct Subagent {
    name: String,
    description: String,
    pub(super) in_worktree: bool,
    changes: Vec<Arc<dyn Fn(Task) -> Task + Send + Sync>>,
}

impl Subagent {
    /// The model chooses a subagent by its `description`.
    pub fn new(name: impl Into<String>, description: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            in_worktree: false,
            changes: Vec::new(),
        }
    }

    pub(super) fn general_purpose(name: String) -> Self {
        Self::new(name, "The default. Has all your tools.")
    }

    pub(super) fn explorer() -> Self {
        Self::new("Explore", "Only reads and searches.")
            .instructions("You explore a project to answer a question, and change nothing. Name the files and lines that you found.")
            .only_tools(["Read", "Glob", "Grep"])
            .policy(ReadOnly)
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it is for.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// Replaces the section `role` of its parent's system prompt, or adds one. The rest stays.
    pub fn instructions(self, text: impl Into<String>) -> Self {
        let text = text.into();
        self.configure(move |task| task.section("role", &text))
    }

    /// Offers only these of its parent's tools. `mcp__server` stands for all of a server's.
    ///
    /// Use this to name the few that it may have, and [`without_tool`](Self::without_tool) to take
    /// one away. To choose by any other test, call [`Task::retain_tools`] in
    /// [`configure`](Self::configure).
    pub fn only_tools(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let names = names.into_iter().map(Into::into).chain([READ_RESULT.into()]);
        self.filter_tools(names.collect(), true)
    }

    /// Withholds one of its parent's tools. `mcp__server` stands for all of a server's.
    ///
    /// It keeps all the others. To give it only a few, use [`only_tools`](Self::only_tools).
    pub fn without_tool(self, name: impl Into<String>) -> Self {
        self.filter_tools([name.into()].into(), false)
    }

    /// Uses this model.
    pub fn model(self, model: impl Model) -> Self {
        let model = Arc::new(model);
        self.configure(move |task| task.model(model.clone()))
    }

    /// Adds a policy. Its parent's still holds, so this can only take rights away.
    pub fn policy(self, policy: impl PermissionPolicy) -> Self {
        let policy = Arc::new(policy);
        self.configure(move |task| task.policy(policy.clone()))
    }

    /// Limits its turns.
    pub fn max_turns(self, turns: u32) -> Self {
        self.configure(move |task| task.max_turns(turns))
    }

    /// Gives each of its runs a git worktree and a branch of its own, so that it collides with
    /// nobody. Its report names the branch. A worktree in which nothing changed is removed.
    pub fn worktree(self, in_worktree: bool) -> Self {
        Self { in_worktree, ..self }
    }

    /// Sets anything else on each of its tasks, such as a tool or a check of its own.
    pub fn configure(mut self, change: impl Fn(Task) -> Task + Send + Sync + 'static) -> Self {
        self.changes.push(Arc::new(change));
        self
    }

    pub(super) fn set_up(&self, task: Task) -> Task {
        self.changes.iter().fold(task.section("subagent", REPORT), |task, change| change(task))
    }

    fn filter_tools(self, names: Arc<[String]>, keeps_named: bool) -> Self {
        self.configure(move |task| {
            let names = names.clone();
            task.retain_tools(move |tool| {
                names.iter().any(|name| names_tool(name, tool)) == keeps_named
            })
        })
    }
}

fn names_tool(name: &str, tool: &str) -> bool {
    match (name.strip_suffix('*'), tool.strip_prefix(name)) {
        (Some(start), _) => tool.starts_with(start),
        (None, Some(rest)) => {
            rest.is_empty() || name.starts_with("mcp__") && rest.starts_with("__")
        }
        (None, None) => false,
    }
}

impl fmt::Debug for Subagent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Subagent").field(&self.name).finish()
    }
}

/// Holds even where a tool named Read has been replaced with one that does more.
struct ReadOnly;

#[async_trait]
impl PermissionPolicy for ReadOnly {
    async fn decide(&self, call: &PermissionRequest) -> Decision {
        match call.effects().is_read_only() {
            true => Decision::Allow,
            false => Decision::deny("this subagent only reads"),
        }
    }
}
