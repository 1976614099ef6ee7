//! The one gate that every call passes: parse, hooks, the policy on the final input, approval.
//! It only judges. It runs no tool and writes no entry.

use serde_json::Value;

use super::execute::Ready;
use super::wave::Wave;
use crate::engine::contain::catch;
use crate::engine::{End, Scope, Step};
use crate::hook::BeforeTool;
use crate::message::{CallStatus, ToolCall};
use crate::permission::{Approval, Decision, PermissionRequest};
use crate::session::batch::{Approved, denied_by_user};
use crate::session::{CallRef, Needs, PendingCall};
use crate::subagent::Relayed;
use crate::tool::{CALL_TOOL, TOOL_SEARCH, search};
use crate::{BuildError, ToolContext};

pub(super) enum Verdict {
    Run(Ready),
    /// Someone is to answer later.
    Ask(PendingCall),
    Refuse(CallStatus, String),
}

/// Why a call gets no further.
enum Stopped {
    Invalid(String),
    Denied(String),
    /// It cannot join the wave, whose calls may change what it touches.
    BehindWave,
    RunEnded(End),
}

impl<E: Into<End>> From<E> for Stopped {
    fn from(end: E) -> Self {
        Self::RunEnded(end.into())
    }
}

/// One call on its way through. It keeps its place while a wave runs, so no hook sees it twice.
pub(super) struct Gate<'a> {
    scope: &'a Scope,
    at: CallRef,
    call: &'a ToolCall,
    key: String,
    relayed: Option<Relayed>,
    /// Whether there is anyone who could be asked.
    may_ask: bool,
    was_answered: bool,
    tool: String,
    /// As it was parsed, and then rewritten or edited.
    input: Option<Value>,
    approved: Option<Approved>,
    hooks_passed: usize,
    hooks_said: Option<Decision>,
}

impl<'a> Gate<'a> {
    pub(super) fn new(
        scope: &'a Scope,
        at: CallRef,
        call: &'a ToolCall,
        approved: Option<Approved>,
        relayed: Option<Relayed>,
    ) -> Self {
        Self {
            scope,
            at,
            call,
            key: format!("{}:{}:{}", scope.run.session().id(), at.turn, at.index),
            relayed,
            may_ask: true,
            was_answered: approved.is_some(),
            tool: call.name.clone(),
            input: None,
            approved,
            hooks_passed: 0,
            hooks_said: None,
        }
    }

    /// For a call that a hook or a tool makes. It has no place in the log, and nobody is asked.
    pub(super) fn direct(scope: &'a Scope, call: &'a ToolCall, input: Value) -> Self {
        let at = CallRef { turn: scope.run.session().position(), index: usize::MAX };
        let gate = Self::new(scope, at, call, None, None);
        Self { key: call.id.clone(), may_ask: false, input: Some(input), ..gate }
    }

    /// `None` if `wave` must run first. Ask again once it has.
    pub(super) async fn judge(&mut self, wave: &Wave) -> Step<Option<Verdict>> {
        let (status, text) = match self.admit(wave).await {
            Ok(verdict) => return Ok(Some(verdict)),
            Err(Stopped::BehindWave) => return Ok(None),
            Err(Stopped::RunEnded(end)) => return Err(end),
            Err(Stopped::Invalid(text)) => (CallStatus::Invalid, text),
            Err(Stopped::Denied(why)) => (CallStatus::Denied, format!("Permission denied: {why}")),
        };
        // An approval is not spent on a refusal that the caller's omission may have caused.
        match self.scope.run.missed_value().filter(|_| self.was_answered) {
            Some(name) => Err(BuildError::MissingValue(name).into()),
            None => Ok(Some(Verdict::Refuse(status, text))),
        }
    }

    async fn admit(&mut self, wave: &Wave) -> Result<Verdict, Stopped> {
        // An input that a hook rewrites or a person edits goes round again.
        loop {
            let input = self.input.take().map_or_else(|| self.parse(), Ok)?;
            let ready = self.plan(input).await?;
            if !wave.has_room_for(&ready.effects) {
                self.input = Some(ready.input);
                return Err(Stopped::BehindWave);
            }
            if let Some(rewritten) = self.before_tool(&ready).await? {
                self.input = Some(rewritten);
                continue;
            }
            let Some(request) = self.decide(&ready).await? else { return Ok(Verdict::Run(ready)) };
            let pending = ready.pending(Needs::Approval, request.reason.clone());
            match self.approve(request).await? {
                Approval::Approve => return Ok(Verdict::Run(ready)),
                Approval::Pause => return Ok(Verdict::Ask(pending)),
                Approval::Deny(reason) => {
                    return Ok(Verdict::Refuse(CallStatus::Denied, denied_by_user(&reason)));
                }
                // It then counts as approved, so nobody is asked again.
                Approval::Edit(input) => {
                    self.approved = Some(Approved { input: input.clone(), effects: None });
                    (self.input, self.hooks_passed, self.hooks_said) = (Some(input), 0, None);
                }
            }
        }
    }

    /// The call's input. One that came through the dispatch tool goes on under its real name.
    fn parse(&mut self) -> Result<Value, Stopped> {
        let mut input = self.call.input().map_err(|error| {
            Stopped::Invalid(format!("The arguments are not valid JSON: {error}"))
        })?;
        if self.tool == CALL_TOOL && self.scope.setup.tool(CALL_TOOL).is_none() {
            (self.tool, input) = search::dispatched(input).map_err(Stopped::Invalid)?;
        }
        Ok(self.approved.as_ref().map_or(input, |shown| shown.input.clone()))
    }

    /// Finds the tool, checks the input, and works out what the call touches.
    async fn plan(&self, input: Value) -> Result<Ready, Stopped> {
        let (Scope { setup, run, .. }, name) = (self.scope, &self.tool);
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
        let (id, key) = (self.call.id.clone(), self.key.clone());
        let context = ToolContext::new(run, id, key, setup.policy.clone(), self.relayed.clone());
        let plan = catch(|| tool.plan(&input, &context))
            .map_err(|fault| Stopped::Invalid(format!("The tool {fault}")))?
            .map_err(|problem| {
                Stopped::Invalid(format!("The arguments do not fit {name}: {problem}"))
            })?;
        let effects = match run.workspace() {
            Ok(workspace) => {
                let resolve = plan.effects.resolve(&**workspace);
                let resolved = self.scope.wait(setup.limits.tool_time, resolve).await?;
                resolved
                    .map_err(|fault| Stopped::Denied(format!("resolving its paths {fault}")))?
                    .map_err(|error| Stopped::Invalid(format!("The path cannot be used: {error}")))?
            }
            Err(_) => plan.effects,
        };
        let usual = match effects.is_delegating() {
            true => setup.limits.subagent_time,
            false => setup.limits.tool_time,
        };
        Ok(Ready {
            at: self.at,
            tool: tool.clone(),
            input,
            effects,
            timeout: plan.timeout.unwrap_or(usual),
            context,
            was_edited: self.approved.as_ref().is_some_and(|shown| shown.effects.is_none()),
            was_answered: self.was_answered,
        })
    }

    /// Asks the hooks that have not seen the call. Stops at one that rewrites it, and gives that input.
    async fn before_tool(&mut self, ready: &Ready) -> Result<Option<Value>, Stopped> {
        let Scope { setup, run, .. } = self.scope;
        let hooks = &setup.hooks[self.hooks_passed..];
        if hooks.is_empty() {
            return Ok(None);
        }
        let mut event = BeforeTool {
            run: run.clone(),
            id: self.call.id.clone(),
            tool: self.tool.clone(),
            input: ready.input.clone(),
            effects: ready.effects.clone(),
            decision: self.hooks_said.take(),
        };
        for hook in hooks {
            let was_allowed = event.decision == Some(Decision::Allow);
            if let Err(failure) = self.scope.try_hook(&**hook, &mut event).await? {
                run.warn(failure.to_string());
                event.deny(failure.to_string());
            }
            if let Some(Decision::Deny { reason }) = event.decision {
                return Err(Stopped::Denied(reason));
            }
            self.hooks_passed += 1;
            if event.input == ready.input {
                continue;
            }
            // An approval covers exactly the input that was shown.
            if self.approved.is_some() {
                event.input = ready.input.clone();
                continue;
            }
            // An earlier hook's allow was for another input.
            event.decision.take_if(|said| was_allowed && *said == Decision::Allow);
            self.hooks_said = event.decision;
            return Ok(Some(event.input));
        }
        self.hooks_said = event.decision;
        Ok(None)
    }

    /// Asks the policy. Gives the question for the approver, if there is one.
    async fn decide(&self, ready: &Ready) -> Result<Option<PermissionRequest>, Stopped> {
        let Scope { setup, run, .. } = self.scope;
        let request = PermissionRequest {
            run: run.clone(),
            id: self.call.id.clone(),
            tool: self.tool.clone(),
            input: ready.input.clone(),
            effects: ready.effects.clone(),
            hooks_said: self.hooks_said.clone(),
            reason: String::new(),
            subagent_runs: Vec::new(),
        };
        let decide = async { setup.policy.decide(&request).await };
        let decision = (self.scope.wait(setup.limits.hook_time, decide).await?)
            .unwrap_or_else(|fault| Decision::deny(format!("the policy {fault}")))
            .and(self.hooks_said.clone().unwrap_or(Decision::Allow));
        let covers = |approved: &Approved| {
            approved.effects.as_ref().is_none_or(|shown| *shown == ready.effects)
        };
        match decision {
            Decision::Allow => Ok(None),
            Decision::Ask { .. } if self.approved.as_ref().is_some_and(covers) => Ok(None),
            Decision::Ask { reason } if self.may_ask => {
                Ok(Some(PermissionRequest { reason, ..request }))
            }
            Decision::Ask { reason } | Decision::Deny { reason } => Err(Stopped::Denied(reason)),
        }
    }

    async fn approve(&self, request: PermissionRequest) -> Result<Approval, Stopped> {
        let setup = &self.scope.setup;
        let Some(approver) = &setup.approver else {
            let nobody = Stopped::Denied(format!(
                "{}. That needs approval, and there is nobody to ask.",
                request.reason.trim_end_matches('.')
            ));
            // Whoever answered the first time can answer again.
            return if self.was_answered { Ok(Approval::Pause) } else { Err(nobody) };
        };
        let approve = async { approver.approve(request).await };
        let approval = self.scope.wait(setup.limits.approval_time, approve).await?;
        approval.map_err(|fault| Stopped::Denied(format!("the approver {fault}")))
    }
}
