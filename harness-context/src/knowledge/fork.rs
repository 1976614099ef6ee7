//! Skills with `context: fork`, which a subagent carries out.
//!
//! The skill starts inside the subagent, so its rules, hooks and model hold there alone.

use std::sync::Arc;

use harness_core::hook::{HookResult, Prompt};
use harness_core::message::{Block, Role};
use harness_core::{Hook, Message, RunContext, ToolContext, ToolResult, async_trait};

use super::{Skill, invoke};

/// The key in the session's state of what [`pending`] gives.
const PENDING_KEY: &str = "knowledge/fork";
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
    run.session().remove_state(PENDING_KEY);
}

/// Only a call can wait on a subagent and pause with it, so the user's command asks for one.
pub(super) fn request(skill: &Skill, arguments: &str, run: &RunContext) -> HookResult {
    let name = skill.name();
    run.add_context(format!(
        "The user's command /{name} runs in a subagent. Call Skill with \"{name}\" once, then pass its report on."
    ));
    Ok(run.session().set_state(PENDING_KEY, &(name, arguments))?)
}

/// The name and the arguments of the skill that the user's latest message starts in a subagent.
pub(super) fn pending(run: &RunContext) -> Option<(String, String)> {
    run.session().state(PENDING_KEY)
}

/// The user's arguments, if it is they who start `skill`.
pub(super) fn requested(skill: &Skill, run: &RunContext) -> Option<String> {
    let (name, arguments) = pending(run)?;
    (name == skill.name()).then_some(arguments)
}

pub(super) async fn run(skill: &Skill, arguments: &str, context: &ToolContext) -> ToolResult {
    let agent = skill.agent.as_deref().unwrap_or(GENERAL);
    let (name, start) = (skill.name(), Arc::new(StartSkillHook(skill.clone(), arguments.into())));
    if let Some(Forks(subagents)) = context.value()
        && let Some(report) = subagents.run(agent, &format!("/{name}"), start, context).await
    {
        return report;
    }
    context.warn(format!("{name} runs in the conversation, as there is no subagent {agent}"));
    Ok(invoke::start(skill, arguments, context).await?)
}

/// Makes the skill's text the subagent's prompt.
struct StartSkillHook(Skill, String);

#[async_trait]
impl Hook for StartSkillHook {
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
