//! The one gate that every call passes: parse, hooks, the policy on the final input, approval.

use std::sync::Arc;

use serde_json::Value;

use super::calls::Wave;
use super::contain::{call_hook, catch, contain, unless_cancelled};
use super::execute::Ready;
use super::{End, Engine, Step};
use crate::agent::Setup;
use crate::hook::BeforeTool;
use crate::message::{CallStatus, ToolCall};
use crate::permission::{Approval, Decision, PermissionRequest};
use crate::session::batch::{Approved, denied_by_user};
use crate::session::{CallRef, Needs, PendingCall};
use crate::subagent::Relayed;
use crate::tool::{CALL_TOOL, TOOL_SEARCH, search};
use crate::{RunContext, Status, ToolContext};

pub(super) enum Verdict {
    Run(Ready),
    Pause(PendingCall),
    Refuse(CallStatus, String),
}

/// Why a call gets no further.
pub(super) enum Stopped {
    Invalid(String),
    Denied(String),
    RunEnded(End),
}

impl<E: Into<End>> From<E> for Stopped {
    fn from(end: E) -> Self {
        Self::RunEnded(end.into())
    }
}

/// One call on its way through.
pub(super) struct Gate<'a> {
    pub(super) setup: Arc<Setup>,
    pub(super) run: RunContext,
    pub(super) at: CallRef,
    pub(super) id: String,
    pub(super) key: String,
    pub(super) tool: String,
    pub(super) relayed: Option<Relayed>,
    /// The calls before it that have not run yet, and who runs them.
    pub(super) wave: Option<(&'a mut Engine, &'a mut Wave)>,
}

impl Engine {
    pub(super) async fn gate(
        &mut self,
        at: CallRef,
        call: &ToolCall,
        approved: Option<Approved>,
        wave: &mut Wave,
    ) -> Step<Verdict> {
        let mut gate = Gate {
            setup: self.setup.clone(),
            run: self.run.clone(),
            at,
            id: call.id.clone(),
            key: format!("{}:{}:{}", self.run.session().id(), at.turn, at.index),
            tool: call.name.clone(),
            relayed: self.journal.state.batch.as_ref().and_then(|batch| batch.relayed(at)),
            wave: Some((self, wave)),
        };
        match gate.admit(call, approved).await {
            Ok(verdict) => Ok(verdict),
            Err(Stopped::Invalid(text)) => Ok(Verdict::Refuse(CallStatus::Invalid, text)),
            Err(Stopped::Denied(reason)) => {
                Ok(Verdict::Refuse(CallStatus::Denied, format!("Permission denied: {reason}")))
            }
            Err(Stopped::RunEnded(end)) => Err(end),
        }
    }
}

impl Gate<'_> {
    async fn admit(
        &mut self,
        call: &ToolCall,
        mut approved: Option<Approved>,
    ) -> Result<Verdict, Stopped> {
        let mut input = self.parse(call)?;
        // An edited input goes round once more. It then counts as approved, so nobody is asked again.
        loop {
            let asked = approved.as_ref().map_or_else(|| input.take(), |shown| shown.input.clone());
            let (mut ready, mut request, decision) = self.judge(asked, approved.is_some()).await?;
            let is_covered = |approved: &Approved| {
                approved.effects.as_ref().is_none_or(|shown| *shown == ready.effects)
            };
            request.reason = match decision {
                Decision::Deny { reason } => return Err(Stopped::Denied(reason)),
                Decision::Ask { reason } if !approved.as_ref().is_some_and(is_covered) => reason,
                _ => {
                    ready.was_edited = approved.is_some_and(|approved| approved.effects.is_none());
                    return Ok(Verdict::Run(ready));
                }
            };
            let pending = ready.pending(Needs::Approval, request.reason.clone());
            match self.approve(request, approved.is_some()).await? {
                Approval::Approve => return Ok(Verdict::Run(ready)),
                Approval::Edit(input) => approved = Some(Approved { input, effects: None }),
                Approval::Deny(reason) => {
                    return Ok(Verdict::Refuse(CallStatus::Denied, denied_by_user(&reason)));
                }
                Approval::Pause => return Ok(Verdict::Pause(pending)),
            }
        }
    }

    /// The call's input. One that came through the dispatch tool goes on under its real name.
    fn parse(&mut self, call: &ToolCall) -> Result<Value, Stopped> {
        let mut input = call.input().map_err(|error| {
            Stopped::Invalid(format!("The arguments are not valid JSON: {error}"))
        })?;
        if self.tool == CALL_TOOL && self.setup.tool(CALL_TOOL).is_none() {
            (self.tool, input) = search::dispatched(input).map_err(Stopped::Invalid)?;
        }
        Ok(input)
    }

    /// What the hooks and the policy make of `input`.
    pub(super) async fn judge(
        &mut self,
        input: Value,
        is_approved: bool,
    ) -> Result<(Ready, PermissionRequest, Decision), Stopped> {
        let mut ready = self.plan_after_wave(input).await?;
        let hooks_said = self.before_tool(&mut ready, is_approved).await?;
        let request = PermissionRequest {
            run: self.run.clone(),
            id: self.id.clone(),
            tool: self.tool.clone(),
            input: ready.input.clone(),
            effects: ready.effects.clone(),
            hooks_said,
            reason: String::new(),
            subagent_runs: Vec::new(),
        };
        let decide = async { self.setup.policy.decide(&request).await };
        let decision = unless_cancelled(&self.run, contain(self.setup.limits.hook_time, decide))
            .await?
            .unwrap_or_else(|fault| Decision::deny(format!("the policy {fault}")))
            .and(request.hooks_said.clone().unwrap_or(Decision::Allow));
        Ok((ready, request, decision))
    }

    /// Plans a call. If it cannot join the wave, that runs first and may change what the call touches.
    async fn plan_after_wave(&mut self, input: Value) -> Result<Ready, Stopped> {
        let ready = self.plan(input).await?;
        let Some((engine, wave)) = &mut self.wave else { return Ok(ready) };
        let has_room = wave.len() < self.setup.limits.parallel_calls.max(1);
        if has_room && !wave.iter().any(|earlier| earlier.effects.conflicts_with(&ready.effects)) {
            return Ok(ready);
        }
        engine.run_wave(wave).await?;
        self.plan(ready.input).await
    }

    async fn plan(&self, input: Value) -> Result<Ready, Stopped> {
        let (setup, name) = (&self.setup, &self.tool);
        let Some(tool) = setup.tool(name) else {
            let offered: Vec<_> = setup.prefix.specs.iter().map(|spec| &*spec.name).collect();
            let hint = match offered.contains(&CALL_TOOL) {
                true => format!(" Find others with {TOOL_SEARCH}."),
                false => String::new(),
            };
            let offered = offered.join(", ");
            return Err(Stopped::Invalid(format!(
                "There is no tool {name:?}. The tools are: {offered}.{hint}"
            )));
        };
        let (id, key) = (self.id.clone(), self.key.clone());
        let context =
            ToolContext::new(&self.run, id, key, setup.policy.clone(), self.relayed.clone());
        let plan = catch(|| tool.plan(&input, &context))
            .map_err(|fault| Stopped::Invalid(format!("The tool {fault}")))?
            .map_err(|problem| {
                Stopped::Invalid(format!("The arguments do not fit {name}: {problem}"))
            })?;
        let effects = match self.run.workspace() {
            Ok(workspace) => {
                let resolve = contain(setup.limits.tool_time, plan.effects.resolve(&**workspace));
                unless_cancelled(&self.run, resolve)
                    .await?
                    .map_err(|fault| Stopped::Denied(format!("resolving its paths {fault}")))?
                    .map_err(|error| {
                        Stopped::Invalid(format!("The path cannot be used: {error}"))
                    })?
            }
            Err(_) => plan.effects,
        };
        let usual = if effects.is_delegating() {
            setup.limits.subagent_time
        } else {
            setup.limits.tool_time
        };
        let (at, tool, timeout) = (self.at, tool.clone(), plan.timeout.unwrap_or(usual));
        Ok(Ready { at, tool, input, effects, timeout, context, was_edited: false })
    }

    async fn before_tool(
        &mut self,
        ready: &mut Ready,
        is_approved: bool,
    ) -> Result<Option<Decision>, Stopped> {
        let setup = self.setup.clone();
        if setup.hooks.is_empty() {
            return Ok(None);
        }
        let mut event = BeforeTool {
            run: self.run.clone(),
            id: self.id.clone(),
            tool: self.tool.clone(),
            input: ready.input.clone(),
            effects: ready.effects.clone(),
            decision: None,
        };
        for hook in &setup.hooks {
            let was_allowed = event.decision == Some(Decision::Allow);
            let called = call_hook(&**hook, &mut event, setup.limits.hook_time);
            let outcome = unless_cancelled(&self.run, called).await?;
            self.may_go_on()?;
            if let Err(failure) = outcome {
                self.run.warn(failure.to_string());
                event.deny(failure.to_string());
            }
            if let Some(Decision::Deny { reason }) = event.decision {
                return Err(Stopped::Denied(reason));
            }
            if event.input != ready.input {
                if !is_approved {
                    *ready = self.plan_after_wave(event.input).await?;
                    // An earlier hook's allow was for another input.
                    event.decision.take_if(|said| was_allowed && *said == Decision::Allow);
                }
                (event.input, event.effects) = (ready.input.clone(), ready.effects.clone());
            }
        }
        Ok(event.decision)
    }

    fn may_go_on(&self) -> Step {
        match (&self.wave, self.run.halted()) {
            (Some((engine, _)), _) => engine.may_go_on(),
            (None, Some(reason)) => Err(End::new(Status::Halted, reason)),
            (None, None) => Ok(()),
        }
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
        let approve = async { approver.approve(request).await };
        let approval = contain(self.setup.limits.approval_time, approve);
        let approval = unless_cancelled(&self.run, approval).await?;
        approval.map_err(|fault| Stopped::Denied(format!("the approver {fault}")))
    }
}
