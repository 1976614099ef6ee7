//! The [`Hook`] and the [`Approver`]: what each event sends to its hooks, and what their answers
//! do.

use harness_core::hook::{
    AfterTool, BeforeCompact, BeforeModel, BeforeTool, HookResult, Prompt, SessionEnd,
    SessionSource, SessionStart, Stop,
};
use harness_core::message::CallStatus;
use harness_core::permission::{Approval, Approver, Decision, PermissionRequest};
use harness_core::{Hook, RunContext, async_trait};
use serde_json::json;

use super::CommandHooks;
use super::answer::Answer;
use super::dispatch::Subject;
use super::event::Event;

/// The reasons of all that block or halt, if any do.
pub(super) fn objections(answers: &[Answer]) -> Option<String> {
    let reasons: Vec<_> =
        answers.iter().filter_map(|a| a.halt.as_deref().or(a.block.as_deref())).collect();
    (!reasons.is_empty()).then(|| reasons.join("\n"))
}

/// For the events that cannot be blocked.
pub(super) fn warn_of_blocks(answers: Vec<Answer>, run: &RunContext) {
    answers.into_iter().filter_map(|answer| answer.block).for_each(|why| run.warn(why));
}

#[async_trait]
impl Hook for CommandHooks {
    fn name(&self) -> &str {
        "command hooks"
    }

    async fn session_start(&self, event: &mut SessionStart) -> HookResult {
        let source = match event.source() {
            SessionSource::Resumed => "resume",
            SessionSource::Forked => "fork",
            _ => "startup",
        };
        match event.subagent() {
            None => self.start_session(source, event).await,
            Some(subagent) if source == "startup" => {
                let (name, fields) = (Subject::Name(subagent.name()), || json!({"source": source}));
                warn_of_blocks(self.fire(Event::SubagentStart, event, name, fields).await, event);
            }
            Some(_) => {}
        }
        Ok(())
    }

    async fn session_end(&self, event: &mut SessionEnd) -> HookResult {
        if event.subagent().is_some() {
            return Ok(());
        }
        let fields = || json!({"reason": "other"});
        let answers = self.fire(Event::SessionEnd, event, Subject::Name("other"), fields).await;
        warn_of_blocks(answers, event);
        Ok(())
    }

    async fn before_model(&self, event: &mut BeforeModel) -> HookResult {
        self.keep_recent_messages(event.messages(), event);
        Ok(())
    }

    async fn prompt(&self, event: &mut Prompt) -> HookResult {
        let fields = || json!({"prompt": event.message().text()});
        let answers = self.fire(Event::UserPromptSubmit, event, Subject::None, fields).await;
        if let Some(reason) = objections(&answers) {
            event.deny(reason);
        }
        Ok(())
    }

    async fn before_tool(&self, event: &mut BeforeTool) -> HookResult {
        let call =
            Subject::Call { tool: event.tool(), input: event.input(), effects: event.effects() };
        let fields = || json!({"tool_use_id": event.call_id()});
        let answers = self.fire(Event::PreToolUse, event, call, fields).await;
        if let Some(reason) = objections(&answers) {
            event.deny(reason);
            return Ok(());
        }
        for answer in answers {
            match answer.permission {
                Some(Decision::Allow) => event.allow(),
                Some(Decision::Ask { reason, .. }) => event.ask(reason),
                _ => {}
            }
            if let Some(rewrite) = answer.rewrite {
                let mut input = event.input().clone();
                rewrite.apply(&mut input);
                event.set_input(input);
            }
        }
        Ok(())
    }

    async fn after_tool(&self, event: &mut AfterTool) -> HookResult {
        let succeeded = event.status() == CallStatus::Done;
        let fields = || {
            let (id, text) = (event.call_id(), event.output().text());
            let response = match event.tool() {
                _ if !succeeded => {
                    let is_interrupt = event.status() == CallStatus::Interrupted;
                    return json!({"tool_use_id": id, "error": text, "is_interrupt": is_interrupt});
                }
                "Bash" => json!({"stdout": text, "stderr": "", "interrupted": false}),
                _ => json!({"success": true, "output": text}),
            };
            json!({"tool_use_id": id, "tool_response": response})
        };
        let which = if succeeded { Event::PostToolUse } else { Event::PostToolUseFailure };
        let call =
            Subject::Call { tool: event.tool(), input: event.input(), effects: event.effects() };
        for answer in self.fire(which, event, call, fields).await {
            if let Some(feedback) = answer.block {
                event.add_context(format!("A hook says of the {} call: {feedback}", event.tool()));
            }
            if let Some(output) = answer.output {
                event.set_output(output);
            }
        }
        Ok(())
    }

    async fn before_compact(&self, event: &mut BeforeCompact) -> HookResult {
        self.watch_compaction(event).await;
        Ok(())
    }

    async fn stop(&self, event: &mut Stop) -> HookResult {
        self.fire_stop(Event::Stop, event).await
    }

    async fn subagent_stop(&self, event: &mut Stop) -> HookResult {
        self.fire_stop(Event::SubagentStop, event).await
    }
}

impl CommandHooks {
    pub(super) async fn start_session(&self, source: &str, run: &RunContext) {
        let fields = || json!({"source": source});
        warn_of_blocks(
            self.fire(Event::SessionStart, run, Subject::Name(source), fields).await,
            run,
        );
        self.load_env_files(run);
    }

    async fn fire_stop(&self, which: Event, event: &mut Stop) -> HookResult {
        let active = event.times_sent_back() > 0;
        let fields = || json!({"stop_hook_active": active, "last_assistant_message": event.text()});
        let subagent = event.subagent().filter(|_| which == Event::SubagentStop);
        let subject = subagent.map_or(Subject::None, |subagent| Subject::Name(subagent.name()));
        let answers = self.fire(which, event, subject, fields).await;
        if answers.iter().all(|answer| answer.halt.is_none()) {
            answers
                .into_iter()
                .filter_map(|answer| answer.block)
                .for_each(|why| event.send_back(why));
        }
        Ok(())
    }
}

/// Asks the `PermissionRequest` hooks, and `next` if they neither allow nor deny.
pub(super) struct HookApprover<A> {
    pub(super) hooks: CommandHooks,
    pub(super) next: A,
}

#[async_trait]
impl<A: Approver> Approver for HookApprover<A> {
    async fn approve(&self, call: PermissionRequest) -> Approval {
        let subject =
            Subject::Call { tool: call.tool(), input: call.input(), effects: call.effects() };
        let fields = || json!({"permission_suggestions": []});
        let answers = self.hooks.fire(Event::PermissionRequest, &call, subject, fields).await;
        if let Some(reason) = objections(&answers) {
            return Approval::Deny(reason);
        }
        let permissions = answers.iter().filter_map(|answer| answer.permission.clone());
        if permissions.reduce(Decision::and) != Some(Decision::Allow) {
            return self.next.approve(call).await;
        }
        let mut input = call.input().clone();
        answers.into_iter().filter_map(|answer| answer.rewrite).for_each(|r| r.apply(&mut input));
        if input == *call.input() { Approval::Approve } else { Approval::Edit(input) }
    }
}
