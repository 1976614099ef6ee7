//! Skills with `context: fork`, which a subagent carries out.
//!
//! The skill starts inside the subagent, so its rules, hooks and model hold there alone.

use std::sync::Arc;

use harness_core::hook::{HookResult, Prompt};
use harness_core::message::{Block, Role};
use harness_core::model::{Reply, Request};
use harness_core::{Hook, Message, RunContext, ToolContext, ToolResult, Usage, async_trait};
use serde_json::json;

use super::{Skill, invoke, skill_tool};

/// The name and the arguments of the one that the user's latest message starts.
const ASKED: &str = "knowledge/fork";
const GENERAL: &str = "general-purpose";

/// A loop's value that has its subagents.
pub struct Forks(pub Box<dyn Delegate>);

/// Runs subagents by name.
#[async_trait]
pub trait Delegate: Send + Sync {
    /// The report of `agent`, which has the hook `start` too. `None` if there is no such subagent.
    async fn run(
        &self,
        agent: &str,
        prompt: &str,
        start: Arc<dyn Hook>,
        context: &ToolContext,
    ) -> Option<ToolResult>;
}

pub(super) fn forget_request(run: &RunContext) {
    run.session().remove_state(ASKED);
}

/// Only a call can wait on a subagent and pause with it, so the user's command asks for one.
pub(super) fn request(skill: &Skill, arguments: &str, run: &RunContext) -> HookResult {
    let name = skill.name();
    run.add_context(format!(
        "The user's command /{name} runs in a subagent. Call Skill with \"{name}\" once, then pass its report on."
    ));
    Ok(run.session().set_state(ASKED, &(name, arguments))?)
}

/// The user's arguments, if it is they who start `skill`.
pub(super) fn requested(skill: &Skill, run: &RunContext) -> Option<String> {
    let (name, arguments): (String, String) = run.session().state(ASKED)?;
    (name == skill.name()).then_some(arguments)
}

/// The call that the user's command asks for, if it is still to be made. It needs no model.
pub fn fork_due(request: &Request) -> Option<Reply> {
    let (name, _): (String, String) = request.run().session().state(ASKED)?;
    let is_a_turn = request.tools().iter().any(|tool| tool.name == skill_tool::NAME);
    let last = request.messages().iter().rfind(|message| !message.is_note())?;
    let call =
        || Reply::call(skill_tool::NAME, json!({"skill": name})).with_usage(Usage::new(0, 0));
    (is_a_turn && last.role() == Role::User).then(call)
}

pub(super) async fn run(skill: &Skill, arguments: &str, context: &ToolContext) -> ToolResult {
    let agent = skill.agent.as_deref().unwrap_or(GENERAL);
    let (name, start) = (skill.name(), Arc::new(Starts(skill.clone(), arguments.into())));
    if let Some(Forks(subagents)) = context.value()
        && let Some(report) = subagents.run(agent, &format!("/{name}"), start, context).await
    {
        return report;
    }
    context.warn(format!("{name} runs in the conversation, as there is no subagent {agent}"));
    Ok(invoke::start(skill, arguments, context).await?)
}

/// Makes the skill's text the subagent's prompt.
struct Starts(Skill, String);

#[async_trait]
impl Hook for Starts {
    fn name(&self) -> &str {
        "skill"
    }

    async fn prompt(&self, prompt: &mut Prompt) -> HookResult {
        // A denial would halt the parent too, which should only be told.
        let expanded = invoke::start(&self.0, &self.1, prompt).await?;
        let images = expanded.images().iter().cloned().map(Block::Image);
        let content = [Block::text(expanded.text())].into_iter().chain(images);
        prompt.set_message(Message::new(Role::User, content));
        Ok(())
    }
}
