//! Plan mode: the model is told of it, and leaves it only by a plan that the person approves.
//!
//! The tool is offered in every mode, as a list of tools that followed the mode would cost the
//! provider's cache at each switch.

use std::sync::Arc;

use harness_core::hook::{BeforeModel, BeforeTool, HookResult, SessionStart};
use harness_core::{Effects, Hook, Mode, Tool, ToolContext, ToolResult, async_trait};
use serde_json::{Value, json};

use super::{Chat, modes};
use crate::Error;
use crate::access::Policy;

pub(super) const TOOL: &str = "ExitPlanMode";
/// Set from when the model is told that plan mode is on until it is told that it is over.
const PLAN_NOTE_KEY: &str = "chat/told_to_plan";
const PLAN: &str = "Plan mode is on: read and search, and change nothing.";
const APPROVED: &str = "The plan is approved, and plan mode is over. Carry it out.";

pub(super) struct ExitPlanMode(pub(super) Arc<Policy>);

#[async_trait]
impl Tool for ExitPlanMode {
    type Input = Value;

    fn name(&self) -> &str {
        TOOL
    }

    fn always_offered(&self) -> bool {
        true
    }

    fn description(&self) -> &str {
        "Only in plan mode: asks the user to approve your plan, in Markdown."
    }

    fn schema(&self) -> Value {
        json!({"type": "object", "properties": {"plan": {"type": "string"}}, "required": ["plan"]})
    }

    fn effects(&self, _: &Value, _: &ToolContext) -> Effects {
        Effects::none().uses_session("mode")
    }

    async fn call(&self, _: Value, context: &ToolContext) -> ToolResult {
        let session = context.session();
        // Whoever approved it may have chosen a mode already.
        if self.0.mode_of(session) == Mode::Plan {
            modes::switch(session, Mode::Default);
        }
        session.remove_state(PLAN_NOTE_KEY);
        Ok(APPROVED.into())
    }
}

/// Tells a model that was planning when it no longer is. Every coding agent has it, as a single
/// run may go on in a conversation's session.
pub(crate) struct PlanEndNotice(pub(crate) Arc<Policy>);

#[async_trait]
impl Hook for PlanEndNotice {
    async fn session_start(&self, start: &mut SessionStart) -> HookResult {
        // This brings a logged plan mode back before any command hook is told the mode.
        self.0.mode_of(start.outermost().session());
        Ok(())
    }

    async fn before_model(&self, turn: &mut BeforeModel) -> HookResult {
        let has_plan_note = turn.session().state(PLAN_NOTE_KEY) == Some(true);
        if has_plan_note && self.0.mode_of(turn.outermost().session()) != Mode::Plan {
            turn.add_context("Plan mode is over.");
            turn.session().remove_state(PLAN_NOTE_KEY);
        }
        Ok(())
    }
}

pub(super) struct PlanModeHook {
    pub(super) policy: Arc<Policy>,
    /// Whether the tool of that name is ours.
    pub(super) has_tool: bool,
}

#[async_trait]
impl Hook for PlanModeHook {
    async fn before_model(&self, turn: &mut BeforeModel) -> HookResult {
        let (session, outermost) = (turn.session(), turn.outermost().session());
        modes::log_again(outermost);
        let is_planning = self.policy.mode_of(outermost) == Mode::Plan;
        let has_plan_note = session.state(PLAN_NOTE_KEY) == Some(true);
        // A summary may have taken the note's place.
        let is_in_view =
            || turn.messages().iter().rev().any(|it| it.is_note() && it.text().contains(PLAN));
        if is_planning && !(has_plan_note && is_in_view()) {
            turn.add_context(match (turn.subagent(), self.has_tool) {
                (Some(_), _) => PLAN.into(),
                (None, true) => {
                    format!("{PLAN} When you know what to do, call {TOOL} with your plan.")
                }
                (None, false) => format!("{PLAN} When you know what to do, answer with your plan."),
            });
            session.set_state(PLAN_NOTE_KEY, &true)?;
        }
        Ok(())
    }

    async fn before_tool(&self, call: &mut BeforeTool) -> HookResult {
        if !self.has_tool || call.tool() != TOOL {
            return Ok(());
        }
        let session = call.session();
        if call.subagent().is_some() {
            call.deny("a subagent gives its plan as its answer");
        } else if session.state(PLAN_NOTE_KEY) != Some(true)
            && self.policy.mode_of(session) != Mode::Plan
        {
            call.deny("plan mode is not on, so go on with the task");
        } else {
            // Models that know another product's tool add fields, which mean nothing here.
            let input = json!({"plan": call.input()["plan"]});
            match Chat::plan_in(TOOL, &input) {
                Some(_) => call.ask("a plan needs approval"),
                None => call.deny("the plan is empty; give all of it as `plan`"),
            }
            call.set_input(input);
        }
        Ok(())
    }
}

impl Chat {
    /// The plan, in Markdown, if a call that needs approval is the end of plan mode. To approve the
    /// call is to approve the plan, and the mode is then `default`.
    pub fn plan_in<'a>(tool: &str, input: &'a Value) -> Option<&'a str> {
        // A tool of the user's own may have this name, and other input that must be seen.
        let is_ours = tool == TOOL && input.as_object()?.len() == 1;
        input["plan"].as_str().filter(|plan| is_ours && !plan.trim().is_empty())
    }

    /// Approves a plan that the model gave as its answer, and not in a call. It switches to `mode`,
    /// and gives the prompt that sets the model to work.
    pub fn approve_plan(&self, mode: Mode) -> Result<String, Error> {
        self.set_mode(mode)?;
        Ok("The plan is approved. Carry it out.".into())
    }
}
