//! The one gate that every call passes: mending, hooks, the policy on the final input, approval.
//! It only judges. It runs no tool and writes no entry.
//!
//! A call that amounts to several, as a patch does, is judged part by part and runs only if all
//! may. Any other call is its own one part.

use std::collections::VecDeque;
use std::ops::Range;

use serde_json::Value;

use super::execute::ReadyCall;
use super::plan;
use super::verdict::{GateStop, Verdict};
use super::wave::Wave;
use crate::engine::{Scope, Step};
use crate::hook::BeforeTool;
use crate::message::{CallStatus, ToolCall};
use crate::permission::{Approval, Decision, PermissionRequest};
use crate::session::batch::{Approved, denied_by_user};
use crate::session::{CallRef, Needs, PendingCall};
use crate::subagent::RelayedAnswer;
use crate::tool::Plan;
use crate::tool::mend::{self, MendedCall};
use crate::{BuildError, Effects, Tool, ToolContext};

/// What hooks and the policy are shown: a call, or one of its parts.
#[derive(Clone, Copy)]
struct CallPart<'a> {
    id: &'a str,
    tool: &'a str,
    input: &'a Value,
    effects: &'a Effects,
}

impl<'a> CallPart<'a> {
    fn of(ready: &'a ReadyCall, index: usize) -> Self {
        let ReadyCall { context, tool, input, effects, .. } = ready;
        match ready.parts.get(index) {
            Some(PendingCall { id, tool, input, effects, .. }) => Self { id, tool, input, effects },
            None => Self { id: context.call_id(), tool: tool.name(), input, effects },
        }
    }
}

/// One call on its way through. It keeps its place while a wave runs, so no hook sees it twice.
pub(super) struct Gate<'a> {
    scope: &'a Scope,
    at: CallRef,
    call: &'a ToolCall,
    key: String,
    relayed: Option<RelayedAnswer>,
    /// Whether there is anyone who could be asked.
    may_ask: bool,
    was_answered: bool,
    /// Whether the tool itself wants this call approved.
    tool_asks: bool,
    /// The input that a hook or a tool gave, which is not mended.
    exact_input: Option<Value>,
    /// As it was mended, and then rewritten or edited.
    next: Option<MendedCall>,
    approved: Option<Approved>,
    parts: usize,
    unjudged: Range<usize>,
    /// How far the first of those has come.
    hooks_passed: usize,
    hooks_said: Option<Decision>,
    /// For the approver, each with the index of its part.
    questions: VecDeque<(usize, PermissionRequest)>,
    pause_for: Option<String>,
}

impl<'a> Gate<'a> {
    pub(super) fn new(
        scope: &'a Scope,
        at: CallRef,
        call: &'a ToolCall,
        approved: Option<Approved>,
        relayed: Option<RelayedAnswer>,
    ) -> Self {
        Self {
            scope,
            at,
            call,
            key: format!("{}:{}:{}", scope.run.session().id(), at.turn, at.index),
            relayed,
            may_ask: true,
            was_answered: approved.is_some(),
            tool_asks: false,
            exact_input: None,
            next: None,
            approved,
            parts: 0,
            unjudged: 0..usize::MAX,
            hooks_passed: 0,
            hooks_said: None,
            questions: VecDeque::new(),
            pause_for: None,
        }
    }

    /// For a call that a hook or a tool makes. It has no place in the log, and nobody is asked.
    pub(super) fn direct(scope: &'a Scope, call: &'a ToolCall, input: Value) -> Self {
        let at = CallRef { turn: scope.run.session().position(), index: usize::MAX };
        let gate = Self::new(scope, at, call, None, None);
        Self { key: call.id.clone(), may_ask: false, exact_input: Some(input), ..gate }
    }

    /// Marks the call as approved. Hooks and the policy can still deny it.
    pub(super) fn approved_if(self, is_approved: bool) -> Self {
        let approved = is_approved.then_some(Approved { input: Value::Null, effects: None });
        Self { approved, ..self }
    }

    /// `None` if `wave` must run first. Ask again once it has.
    pub(super) async fn judge(&mut self, wave: &Wave) -> Step<Option<Verdict>> {
        let (status, text) = match self.admit(wave).await {
            Ok(verdict) => return Ok(Some(verdict)),
            Err(GateStop::BehindWave) => return Ok(None),
            Err(GateStop::RunEnded(end)) => return Err(end),
            Err(GateStop::DeniedByUser(reason)) => {
                return Ok(Some(self.refusal(CallStatus::Denied, denied_by_user(&reason))));
            }
            Err(GateStop::Invalid(text)) => (CallStatus::Invalid, text),
            Err(GateStop::Denied(why)) => (CallStatus::Denied, format!("Permission denied: {why}")),
        };
        // An approval is not spent on a refusal that the caller's omission may have caused.
        match self.scope.run.missed_value().filter(|_| self.was_answered) {
            Some(name) => Err(BuildError::MissingValue(name).into()),
            None => Ok(Some(self.refusal(status, text))),
        }
    }

    fn refusal(&self, status: CallStatus, mut text: String) -> Verdict {
        if self.parts > 1 {
            text += &format!("\nNone of the call's {} changes was made.", self.parts);
        }
        Verdict::Refuse(status, text)
    }

    async fn admit(&mut self, wave: &Wave) -> Result<Verdict, GateStop> {
        // An input that a hook rewrites or a person edits goes round again.
        loop {
            let mut ready = self.plan().await?;
            if !wave.has_room_for(&ready) {
                self.next =
                    Some(MendedCall { tool: ready.tool, input: ready.input, note: ready.note });
                return Err(GateStop::BehindWave);
            }
            ready.tool.check_is_on(&ready.context).map_err(GateStop::Denied)?;
            self.tool_asks = ready.tool.asks_approval(&ready.input, &ready.context);
            ready.parts = plan::parts(self.scope, &ready).await?;
            self.parts = ready.parts.len();
            let changed = match self.judge_parts(&ready).await? {
                None => self.ask_questions().await?,
                rewritten => rewritten,
            };
            let Some(new) = changed else {
                return Ok(match self.pause_for.take() {
                    Some(reason) => Verdict::Ask(ready.pending(Needs::Approval, reason)),
                    None => Verdict::Run(ready),
                });
            };
            let (tool, note) = (ready.tool.clone(), ready.note.take());
            let input = plan::rewritten(ready, self.unjudged.start, new);
            self.next = Some(MendedCall { tool, input, note });
        }
    }

    /// Finds the tool, checks the input, and works out what the call touches.
    async fn plan(&mut self) -> Result<ReadyCall, GateStop> {
        let Scope { setup, run, .. } = self.scope;
        let MendedCall { tool, input, note } = match (self.next.take(), self.exact_input.take()) {
            (Some(next), _) => next,
            (None, Some(input)) => mend::exact(&setup.prefix.tools, &self.call.name, input)
                .map_err(GateStop::Invalid)?,
            (None, None) => {
                let mended = plan::mended(self.scope, self.call)?;
                let shown = self.approved.as_mut().map(|shown| shown.input.take());
                MendedCall { input: shown.unwrap_or(mended.input), ..mended }
            }
        };
        let (id, key) = (self.call.id.clone(), self.key.clone());
        let context = ToolContext::new(run, id, key, setup.policy.clone(), self.relayed.clone());
        let Plan { effects, timeout } = plan::of(self.scope, &tool, &input, &context).await?;
        let usual = match effects.is_delegating() {
            true => setup.limits.subagent_time,
            false => setup.limits.tool_time,
        };
        Ok(ReadyCall {
            at: self.at,
            tool,
            input,
            effects,
            parts: Vec::new(),
            note,
            timeout: timeout.unwrap_or(usual),
            context,
            was_edited: self.approved.as_ref().is_some_and(|shown| shown.effects.is_none()),
            was_answered: self.was_answered,
        })
    }

    /// Shows the hooks and the policy each part that they have not passed. Stops at one that a hook
    /// rewrites, and gives its new input.
    async fn judge_parts(&mut self, ready: &ReadyCall) -> Result<Option<Value>, GateStop> {
        while self.unjudged.start < self.unjudged.end.min(ready.parts.len().max(1)) {
            let part = CallPart::of(ready, self.unjudged.start);
            if let Some(rewritten) = self.before_tool(part).await? {
                return Ok(Some(rewritten));
            }
            let question = self.decide(part, &ready.effects).await?;
            self.questions.extend(question.map(|question| (self.unjudged.start, question)));
            (self.hooks_passed, self.hooks_said) = (0, None);
            self.unjudged.start += 1;
        }
        Ok(None)
    }

    /// Nobody is asked until no part is denied. Stops at one that a person edits, and gives its new
    /// input.
    async fn ask_questions(&mut self) -> Result<Option<Value>, GateStop> {
        while let Some((index, question)) = self.questions.pop_front() {
            let reason = question.reason.clone();
            match self.approve(question).await? {
                Approval::Approve => {}
                Approval::Deny(reason) => return Err(GateStop::DeniedByUser(reason)),
                // One answer will cover the whole call, so it needs every reason.
                Approval::Pause => match &mut self.pause_for {
                    Some(all) if all.contains(&reason) => {}
                    Some(all) => all.extend(["; ", &reason]),
                    None => self.pause_for = Some(reason),
                },
                // It then counts as approved, so nobody is asked again.
                Approval::Edit(input) => {
                    self.approved = Some(Approved { input: Value::Null, effects: None });
                    self.unjudged = index..index + 1;
                    return Ok(Some(input));
                }
            }
        }
        Ok(None)
    }

    /// Asks the hooks that have not seen the call. Stops at one that rewrites it, and gives that
    /// input.
    async fn before_tool(&mut self, part: CallPart<'_>) -> Result<Option<Value>, GateStop> {
        let Scope { setup, run, .. } = self.scope;
        let hooks = &setup.hooks[self.hooks_passed..];
        if hooks.is_empty() {
            return Ok(None);
        }
        let mut event = BeforeTool {
            run: run.clone(),
            id: part.id.into(),
            tool: part.tool.into(),
            input: part.input.clone(),
            effects: part.effects.clone(),
            decision: self.hooks_said.take(),
        };
        for hook in hooks {
            let was_allowed = event.decision == Some(Decision::Allow);
            if let Err(failure) = self.scope.try_hook(&**hook, &mut event).await? {
                run.warn(failure.to_string());
                event.deny(failure.to_string());
            }
            if let Some(Decision::Deny { reason }) = event.decision {
                return Err(GateStop::Denied(reason));
            }
            self.hooks_passed += 1;
            if event.input == *part.input {
                continue;
            }
            // An approval covers exactly the input that was shown.
            if self.approved.is_some() {
                event.input = part.input.clone();
                continue;
            }
            // An earlier hook's allow was for another input.
            event.decision.take_if(|decision| was_allowed && *decision == Decision::Allow);
            self.hooks_said = event.decision;
            return Ok(Some(event.input));
        }
        self.hooks_said = event.decision;
        Ok(None)
    }

    /// Asks the policy. Gives the question for the approver, if there is one.
    async fn decide(
        &self,
        part: CallPart<'_>,
        all: &Effects,
    ) -> Result<Option<PermissionRequest>, GateStop> {
        let Scope { setup, run, .. } = self.scope;
        let mut hooks_said = self.hooks_said.clone();
        if self.tool_asks {
            let ask = Decision::ask(format!("{} needs approval", part.tool));
            hooks_said = Some(hooks_said.unwrap_or(Decision::Allow).and(ask));
        }
        let request = PermissionRequest {
            run: run.clone(),
            id: self.call.id.clone(),
            tool: part.tool.into(),
            input: part.input.clone(),
            effects: part.effects.clone(),
            hooks_said: hooks_said.clone(),
            reason: String::new(),
            subagent_runs: Vec::new(),
        };
        let decide = async { setup.policy.decide(&request).await };
        let decision = (self.scope.wait(setup.limits.hook_time, decide).await?)
            .unwrap_or_else(|fault| Decision::deny(format!("the policy {fault}")))
            .and(hooks_said.unwrap_or(Decision::Allow));
        let covers =
            |approved: &Approved| approved.effects.as_ref().is_none_or(|shown| shown == all);
        match decision {
            Decision::Allow => Ok(None),
            Decision::Ask { .. } if self.approved.as_ref().is_some_and(covers) => Ok(None),
            Decision::Ask { reason } if self.may_ask => {
                Ok(Some(PermissionRequest { reason, ..request }))
            }
            Decision::Ask { reason } | Decision::Deny { reason } => Err(GateStop::Denied(reason)),
        }
    }

    async fn approve(&self, request: PermissionRequest) -> Result<Approval, GateStop> {
        let setup = &self.scope.setup;
        let Some(approver) = &setup.approver else {
            let nobody = GateStop::Denied(format!(
                "{}. That needs approval, and there is nobody to ask.",
                request.reason.trim_end_matches('.')
            ));
            // A call that was answered once can be answered again, and a tool that is marked
            // `needs_approval` expects a later answer. So these pause the run.
            return if self.was_answered || self.tool_asks {
                Ok(Approval::Pause)
            } else {
                Err(nobody)
            };
        };
        let approve = async { approver.approve(request).await };
        let approval = self.scope.wait(setup.limits.approval_time, approve).await?;
        approval.map_err(|fault| GateStop::Denied(format!("the approver {fault}")))
    }
}
