//! What a task adds to its loop is code, and is not stored. The log keeps a list of it, so that a
//! resume that leaves something out never has more rights for that.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{BuildError, Setup, Task};
use crate::permission::{Decision, StricterPolicy, policy_fn};
use crate::{Tool, TypedAnswer};

/// What a task changed about its loop, as far as that can be written down.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Overrides {
    /// The tools that were left, if the task removed any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) tools: Option<Vec<String>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) policy: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) hooks: bool,
    /// The root of the task's own workspace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) workspace: Option<String>,
    /// The names of the values' types.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) values: Vec<String>,
    /// The schema of its typed answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) output: Option<Arc<Value>>,
}

impl Overrides {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The warning for a resume that left these overrides out, unless it needs none.
    pub(crate) fn warning(&self) -> Option<String> {
        let lacks = [
            (self.policy, "its policy, so each call asks for approval".to_owned()),
            (self.workspace.is_some(), "its workspace, so each call asks for approval".to_owned()),
            (self.hooks, "its hooks".to_owned()),
            (!self.values.is_empty(), format!("its values of {}", self.values.join(", "))),
        ];
        let lacks: Vec<_> = lacks.into_iter().filter_map(|(is, what)| is.then_some(what)).collect();
        (!lacks.is_empty()).then(|| {
            format!("the resuming task lacks what the run was given: {}", lacks.join("; "))
        })
    }
}

impl Task {
    /// Completes this task's list of overrides, and compares it with the list that the run had
    /// `before` it was resumed. Restricts `setup` for each one that is now left out, and gives
    /// those.
    pub(crate) fn restrict_for_resume(
        &mut self,
        before: Option<&Overrides>,
        setup: &mut Arc<Setup>,
    ) -> Result<Overrides, BuildError> {
        let root = setup.workspace.as_ref().map(|workspace| workspace.root().to_string_lossy());
        let overrides = &mut self.overrides;
        if let Some(tools) = &mut overrides.tools {
            *tools = setup.prefix.tools.iter().map(|tool| tool.name().to_owned()).collect();
            tools.extend(setup.handoff_targets_tools());
        }
        overrides.values = self.values.type_names().map(str::to_owned).collect();
        let Some(before) = before.filter(|before| !before.is_empty()) else {
            return Ok(Overrides::default());
        };
        let is_missing = |name: &&String| {
            !self.values.type_names().chain(setup.values.type_names()).any(|held| held == *name)
        };
        let is_another_root = |old: &String| root.as_ref().is_some_and(|root| root != old);
        let omitted = Overrides {
            tools: before.tools.clone().filter(|_| overrides.tools.is_none()),
            policy: before.policy && !overrides.policy,
            hooks: before.hooks && !overrides.hooks,
            workspace: (before.workspace.clone())
                .filter(|old| overrides.workspace.is_none() && is_another_root(old)),
            values: before.values.iter().filter(is_missing).cloned().collect(),
            output: before.output.clone().filter(|_| overrides.output.is_none()),
        };
        // The next resume is held to all of it too.
        overrides.tools = overrides.tools.take().or(before.tools.clone());
        overrides.workspace = overrides.workspace.take().or(before.workspace.clone());
        (overrides.policy, overrides.hooks) =
            (overrides.policy | before.policy, overrides.hooks | before.hooks);
        overrides.values.extend(omitted.values.iter().cloned());
        overrides.output = overrides.output.take().or(before.output.clone());
        let Overrides { tools, policy, workspace, output, .. } = &omitted;
        if tools.is_some() || *policy || workspace.is_some() || output.is_some() {
            *setup = Arc::new(restricted(Setup::clone(setup), &omitted, &self.own_tools)?);
        }
        Ok(omitted)
    }
}

fn restricted(
    mut setup: Setup,
    omitted: &Overrides,
    own_tools: &[String],
) -> Result<Setup, BuildError> {
    if let Some(tools) = &omitted.tools {
        let kept: Vec<_> = tools.iter().chain(own_tools).cloned().collect();
        let is_kept = move |name: &str| kept.iter().any(|kept| kept == name);
        setup.change_every_agent(move |agent| agent.retain_tools(&is_kept));
    }
    if let Some(schema) = &omitted.output {
        setup.set_output(TypedAnswer::from_logged_schema(schema.clone()));
    }
    if omitted.policy || omitted.workspace.is_some() {
        let what = if omitted.policy { "policy" } else { "workspace" };
        let reason = format!("the run was resumed without the {what} that its task had");
        let ask = policy_fn(async move |_| Decision::ask(reason));
        setup.policy = Arc::new(StricterPolicy(setup.policy, Arc::new(ask)));
    }
    setup.seal()
}
