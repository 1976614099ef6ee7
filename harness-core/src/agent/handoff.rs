//! Agents that pass a conversation between them.
//!
//! They form a tree: each can hand over to those that it lists, and back to the one that lists it.
//! The session keeps only the names that lead to the active agent, so any process with the same
//! tree goes on with the same agent. A handoff is a call, and takes effect once its reply's calls
//! are all done.

use std::sync::Arc;

use async_trait::async_trait;

use super::{BuildError, Limits, Loop, LoopBuilder, Setup, Task};
use crate::internal::Internal;
use crate::permission::{Decision, PathRequest, PermissionRequest, StricterPolicy};
use crate::workspace::Workspace;
use crate::{AnyTool, Effects, Model, PermissionPolicy, RunContext, ToolContext, tool_fn};

/// The key of the session's state that names the agent which has the conversation, by the path of
/// names that leads to it from the first agent.
pub(crate) const ACTIVE_AGENT: &str = "handoff.holder";
/// The same, for the agent that takes over once the open calls are done.
pub(crate) const NEXT_AGENT: &str = "handoff.next";
/// The session's state that counts the handoffs since the user last spoke.
pub(crate) const HANDOFF_COUNT: &str = "handoff.count";

pub(super) const HAND_BACK: &str = "transfer_back";

/// An agent that a conversation can be handed to.
#[derive(Clone)]
pub(crate) struct HandoffTarget {
    name: String,
    description: String,
    pub(super) setup: Arc<Setup>,
}

impl HandoffTarget {
    pub(super) fn tool_name(&self) -> String {
        format!("transfer_to_{}", self.name)
    }
}

impl<M: Model + ?Sized, P: PermissionPolicy + ?Sized> LoopBuilder<M, P> {
    /// Lets the model pass the conversation to `agent`, with a tool called `transfer_to_NAME`.
    /// `description` says what the agent is for.
    ///
    /// That agent then speaks to the user, with its own model, instructions and tools, in this run
    /// and in the session's later ones, until it calls `transfer_back`. This loop's policy, hooks,
    /// checks and budgets hold beside its own. The store and the limits are this loop's.
    ///
    /// ```
    /// use harness_core::model::{Reply, model_fn};
    /// use harness_core::{AllowAll, Loop};
    ///
    /// # let model = || model_fn(async |_| Ok(Reply::text("Done.")));
    /// let billing = Loop::builder(model(), AllowAll).instructions("You settle invoices.").build()?;
    /// let front_desk = Loop::builder(model(), AllowAll)
    ///     .handoff("billing", "Invoices and refunds.", &billing)
    ///     .build()?;
    /// # Ok::<(), harness_core::BuildError>(())
    /// ```
    pub fn handoff<N: ?Sized, Q: ?Sized>(
        self,
        name: impl Into<String>,
        description: impl Into<String>,
        agent: &Loop<N, Q>,
    ) -> Self {
        self.with(|setup| setup.handoff_targets.push(handoff_target(name, description, agent)))
    }
}

impl Task {
    /// Adds an agent to hand over to, as [`LoopBuilder::handoff`] does. Give it to each later task
    /// of the session too, or the conversation comes back.
    pub fn handoff<N: ?Sized, Q: ?Sized>(
        mut self,
        name: impl Into<String>,
        description: impl Into<String>,
        agent: &Loop<N, Q>,
    ) -> Self {
        let target = handoff_target(name, description, agent);
        self.own_tools.push(target.tool_name());
        self.with(|setup| setup.handoff_targets.push(target))
    }
}

fn handoff_target<N: ?Sized, Q: ?Sized>(
    name: impl Into<String>,
    description: impl Into<String>,
    agent: &Loop<N, Q>,
) -> HandoffTarget {
    HandoffTarget { name: name.into(), description: description.into(), setup: agent.setup.clone() }
}

impl RunContext {
    /// The name of the agent that the conversation was [handed to](LoopBuilder::handoff), if any.
    pub fn agent(&self) -> Option<&str> {
        self.setup().ok()?.agent_path.last().map(String::as_str)
    }
}

impl Setup {
    /// This setup once it has handed over to `name`, if it lists such an agent. It is not sealed.
    pub(crate) fn handed_to(&self, name: &str) -> Option<Self> {
        let theirs = &*self.handoff_targets.iter().find(|known| known.name == name)?.setup;
        let mut next = Self {
            model: theirs.model.clone(),
            approver: self.approver.clone().or(theirs.approver.clone()),
            compactor: theirs.compactor.clone(),
            counter: theirs.counter.clone(),
            // Ours come last, so that they judge what theirs leave.
            hooks: theirs.hooks.iter().chain(&self.hooks).cloned().collect(),
            workspace: theirs.workspace.clone().or(self.workspace.clone()),
            values: self.values.clone().or(&theirs.values),
            settings: theirs.settings.clone(),
            is_strict: self.is_strict || theirs.is_strict,
            tools: theirs.tools.clone(),
            sections: theirs.sections.clone(),
            offers_pager: theirs.offers_pager,
            handoff_targets: theirs.handoff_targets.clone(),
            may_hand_back: theirs.may_hand_back,
            hidden_tools: Vec::new(),
            ..self.clone()
        };
        let ours = PolicyInWorkspace(self.policy.clone(), self.workspace.clone());
        next.policy = Arc::new(StricterPolicy(Arc::new(ours), theirs.policy.clone()));
        next.agent_path.push(name.into());
        next.meter.add_budgets_of(&theirs.meter);
        next.until.extend(theirs.until.iter().cloned());
        next.verify.extend(theirs.verify.iter().cloned());
        next.holdout.extend(theirs.holdout.iter().cloned());
        self.for_every_agent.iter().for_each(|change| change(&mut next));
        Some(next)
    }

    /// The names of the tools of every agent that it can lead to.
    pub(super) fn handoff_targets_tools(&self) -> Vec<String> {
        let agents = self.handoff_targets.iter().filter_map(|known| self.handed_to(&known.name));
        let names = |agent: Self| {
            let own = agent.tools.iter().cloned().chain(agent.handoff_tools());
            let own = own.map(|tool| tool.spec().name.clone());
            own.chain(agent.handoff_targets_tools()).collect::<Vec<_>>()
        };
        agents.flat_map(names).collect()
    }

    /// Finds now what would otherwise fail only at a handoff.
    pub(super) fn check_handoff_targets(&self) -> Result<(), BuildError> {
        for HandoffTarget { name, setup, .. } in &self.handoff_targets {
            let Limits { total_tokens, cost, time, .. } = setup.limits;
            if total_tokens.is_some() || cost.is_some() || time.is_some() {
                return Err(BuildError::HandoffLimits(name.clone()));
            }
            if let Some(agent) = self.handed_to(name) {
                agent.seal()?.check_handoff_targets()?;
            }
        }
        Ok(())
    }

    pub(super) fn handoff_tools(&self) -> impl Iterator<Item = AnyTool> {
        let onward = self.handoff_targets.iter().map(|known| {
            let description = format!("Passes the conversation on. {}", known.description);
            let to = self.agent_path.iter().chain([&known.name]).cloned().collect();
            transfer(known.tool_name(), description, to)
        });
        let back = self.agent_path.split_last().filter(|_| self.may_hand_back).map(|(_, to)| {
            let description = "Passes the conversation back to the agent that gave it to you. \
                Use it when the user needs what you cannot do.";
            transfer(HAND_BACK.into(), description.into(), to.to_vec())
        });
        onward.chain(back)
    }
}

/// The policy of an agent that has handed over. Its rules name paths in its own workspace.
struct PolicyInWorkspace(Arc<dyn PermissionPolicy>, Option<Arc<dyn Workspace>>);

impl PolicyInWorkspace {
    fn as_own(&self, run: &RunContext) -> RunContext {
        run.in_workspace(self.1.clone().or_else(|| run.workspace().ok().cloned()))
    }
}

#[async_trait]
impl PermissionPolicy for PolicyInWorkspace {
    async fn decide(&self, call: &PermissionRequest) -> Decision {
        self.0.decide(&PermissionRequest { run: self.as_own(call), ..call.clone() }).await
    }

    fn may_read(&self, file: &PathRequest<'_>) -> bool {
        self.0.may_read(&PathRequest { run: &self.as_own(file), ..*file })
    }

    fn __only_reads(&self, line: &str, internal: Internal) -> bool {
        self.0.__only_reads(line, internal)
    }
}

fn transfer(name: String, description: String, to: Vec<String>) -> AnyTool {
    let call = async move |(), context: ToolContext| {
        let (session, most) = (context.session(), context.setup()?.limits.handoffs);
        let count = session.state::<u32>(HANDOFF_COUNT).unwrap_or(0).saturating_add(1);
        match session.state::<Vec<String>>(NEXT_AGENT) {
            // The call runs again after a crash, or the model made it twice.
            Some(next) if next == to => return Ok("Handed over.".into()),
            Some(_) => return Err("An earlier call has handed the conversation over.".into()),
            None if count > most => {
                return Err(format!(
                    "The conversation has changed hands {most} times since the user spoke, which \
                    is the limit. Answer the user yourself."
                )
                .into());
            }
            None => {}
        }
        session.set_state(NEXT_AGENT, &to)?;
        session.set_state(HANDOFF_COUNT, &count)?;
        let name = to.last().map_or("the first agent", String::as_str);
        Ok(format!("Handed over ({count} of at most {most}). You are now {name}.").into())
    };
    let effects = |_: &()| Effects::none().uses_session("handoff");
    AnyTool::new(tool_fn(name, description, call).with_effects(effects).with_always_offered(true))
}
