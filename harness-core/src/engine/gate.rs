//! The one gate that every call passes: parse, hooks, the policy on the final input, approval.

use serde_json::Value;

use super::calls::Wave;
use super::contain::catch;
use super::execute::Ready;
use super::{End, Engine, Step};
use crate::hook::BeforeTool;
use crate::message::{CallStatus, ToolCall};
use crate::permission::{Approval, Decision, PermissionRequest};
use crate::session::batch::{Approved, denied_by_user};
use crate::session::{CallRef, Needs, PendingCall};
use crate::{Tool, ToolContext};

pub(super) enum Verdict {
    Run(Ready),
    Pause(PendingCall),
    Refuse(CallStatus, String),
}

/// Why a call gets no further.
enum Stopped {
    Invalid(String),
    Denied(String),
    RunEnded(End),
}

impl From<End> for Stopped {
    fn from(end: End) -> Self {
        Self::RunEnded(end)
    }
}

impl Engine {
    pub(super) async fn gate(
        &mut self,
        at: CallRef,
        call: &ToolCall,
        approved: Option<Approved>,
        wave: &mut Wave,
    ) -> Step<Verdict> {
        match self.admit(at, call, approved, wave).await {
            Ok(verdict) => Ok(verdict),
            Err(Stopped::Invalid(text)) => Ok(Verdict::Refuse(CallStatus::Invalid, text)),
            Err(Stopped::Denied(reason)) => {
                Ok(Verdict::Refuse(CallStatus::Denied, format!("Permission denied: {reason}")))
            }
            Err(Stopped::RunEnded(end)) => Err(end),
        }
    }

    async fn admit(
        &mut self,
        at: CallRef,
        call: &ToolCall,
        mut approved: Option<Approved>,
        wave: &mut Wave,
    ) -> Result<Verdict, Stopped> {
        // An edited input goes round once more. It then counts as approved, so nobody is asked again.
        loop {
            let input = match &approved {
                Some(approved) => approved.input.clone(),
                None => call.input().map_err(|error| {
                    Stopped::Invalid(format!("The arguments are not valid JSON: {error}"))
                })?,
            };
            let mut ready = self.plan_after(wave, at, call, input).await?;
            let hooks_said = self.before_tool(&mut ready, call, approved.is_some(), wave).await?;
            let mut request = PermissionRequest {
                run: self.run.clone(),
                id: call.id.clone(),
                tool: call.name.clone(),
                input: ready.input.clone(),
                effects: ready.effects.clone(),
                hooks_said,
                reason: String::new(),
            };
            let is_covered = |approved: &Approved| {
                approved.effects.as_ref().is_none_or(|shown| *shown == ready.effects)
            };
            request.reason = match self.decide(&request).await? {
                Decision::Deny { reason } => return Err(Stopped::Denied(reason)),
                Decision::Ask { reason } if !approved.as_ref().is_some_and(is_covered) => reason,
                _ => {
                    ready.was_edited = approved.is_some_and(|approved| approved.effects.is_none());
                    return Ok(Verdict::Run(ready));
                }
            };
            let pending = ready.pending(Needs::Approval, request.reason.clone());
            match self.approve(request, approved.is_some()).await? {
                Approval::Allow => return Ok(Verdict::Run(ready)),
                Approval::Edit(input) => approved = Some(Approved { input, effects: None }),
                Approval::Deny(reason) => {
                    return Ok(Verdict::Refuse(CallStatus::Denied, denied_by_user(&reason)));
                }
                Approval::Pause => return Ok(Verdict::Pause(pending)),
            }
        }
    }

    /// Plans a call. If it cannot join the wave, that runs first and may change what the call touches.
    async fn plan_after(
        &mut self,
        wave: &mut Wave,
        at: CallRef,
        call: &ToolCall,
        input: Value,
    ) -> Result<Ready, Stopped> {
        let ready = self.plan(at, call, input).await?;
        let has_room = wave.len() < self.setup.limits.parallel_calls.max(1);
        if has_room && !wave.iter().any(|earlier| earlier.effects.conflicts_with(&ready.effects)) {
            return Ok(ready);
        }
        self.run_wave(wave).await?;
        self.plan(at, call, ready.input).await
    }

    async fn plan(&self, at: CallRef, call: &ToolCall, input: Value) -> Result<Ready, Stopped> {
        let Some(tool) = self.setup.tool(&call.name) else {
            let offered: Vec<_> = self.setup.prefix.tools.iter().map(Tool::name).collect();
            return Err(Stopped::Invalid(format!(
                "There is no tool {:?}. The tools are: {}.",
                call.name,
                offered.join(", ")
            )));
        };
        let key = format!("{}:{}:{}", self.run.session().id(), at.turn, at.index);
        let context = ToolContext::new(&self.run, call.id.clone(), key, self.setup.policy.clone());
        let plan = catch(|| tool.plan(&input, &context))
            .map_err(|fault| Stopped::Invalid(format!("The tool {fault}")))?
            .map_err(|problem| {
                Stopped::Invalid(format!("The arguments do not fit {}: {problem}", call.name))
            })?;
        let effects = match self.run.workspace() {
            Ok(workspace) => match self
                .wait(self.setup.limits.tool_time, plan.effects.resolve(&**workspace))
                .await?
            {
                Ok(Ok(effects)) => effects,
                Ok(Err(error)) => {
                    return Err(Stopped::Invalid(format!("The path cannot be used: {error}")));
                }
                Err(fault) => return Err(Stopped::Denied(format!("resolving its paths {fault}"))),
            },
            Err(_) => plan.effects,
        };
        let timeout = plan.timeout.unwrap_or(self.setup.limits.tool_time);
        Ok(Ready { at, tool: tool.clone(), input, effects, timeout, context, was_edited: false })
    }

    async fn before_tool(
        &mut self,
        ready: &mut Ready,
        call: &ToolCall,
        is_approved: bool,
        wave: &mut Wave,
    ) -> Result<Option<Decision>, Stopped> {
        let setup = self.setup.clone();
        if setup.hooks.is_empty() {
            return Ok(None);
        }
        let mut event = BeforeTool {
            run: self.run.clone(),
            id: call.id.clone(),
            tool: call.name.clone(),
            input: ready.input.clone(),
            effects: ready.effects.clone(),
            decision: None,
        };
        for hook in &setup.hooks {
            let was_allowed = event.decision == Some(Decision::Allow);
            if let Err(failure) = self.try_hook(&**hook, &mut event).await? {
                self.run.warn(failure.to_string());
                event.deny(failure.to_string());
            }
            if let Some(Decision::Deny { reason }) = event.decision {
                return Err(Stopped::Denied(reason));
            }
            if event.input != ready.input {
                if !is_approved {
                    *ready = self.plan_after(wave, ready.at, call, event.input).await?;
                    // An earlier hook's allow was for another input.
                    event.decision.take_if(|said| was_allowed && *said == Decision::Allow);
                }
                (event.input, event.effects) = (ready.input.clone(), ready.effects.clone());
            }
        }
        Ok(event.decision)
    }

    async fn decide(&self, request: &PermissionRequest) -> Step<Decision> {
        let decision = self
            .wait(self.setup.limits.hook_time, async { self.setup.policy.decide(request).await })
            .await?;
        let decision =
            decision.unwrap_or_else(|fault| Decision::deny(format!("the policy {fault}")));
        Ok(decision.and(request.hooks_said.clone().unwrap_or(Decision::Allow)))
    }

    async fn approve(
        &self,
        request: PermissionRequest,
        has_paused: bool,
    ) -> Result<Approval, Stopped> {
        let Some(approver) = &self.setup.approver else {
            // Whoever answered the first time can answer again.
            let nobody = Stopped::Denied(format!(
                "{}. That needs approval, and there is nobody to ask.",
                request.reason.trim_end_matches('.')
            ));
            return if has_paused { Ok(Approval::Pause) } else { Err(nobody) };
        };
        let approval = self
            .wait(self.setup.limits.approval_time, async { approver.approve(request).await })
            .await?;
        approval.map_err(|fault| Stopped::Denied(format!("the approver {fault}")))
    }
}
