//! Counts what happened in one session.

use std::collections::HashMap;

use futures::TryStreamExt;
use harness_core::__private::lost_records;
use harness_core::message::{CallResult, CallStatus, ToolCall};
use harness_core::session::{Needs, SessionError, Sessions};
use harness_core::tool::CALL_TOOL;
use harness_core::{EventKind, Message, SessionId, Status};
use serde_json::Value;

use super::Tally;
use super::cause::{self, Call, Cause, RulesFor};
use crate::report::format::{NAME_CHARS, counted, label};

pub(super) struct SessionCounter<'a> {
    tally: &'a mut Tally,
    /// The session itself or, for a subagent's, the one that led to it.
    outermost: &'a SessionId,
    rules_for: RulesFor,
    /// Those of the latest reply, by id.
    calls: HashMap<String, Call>,
    /// How the run under way last ended. A resume can still change that.
    ending: Option<Status>,
}

impl<'a> SessionCounter<'a> {
    pub(super) fn new(tally: &'a mut Tally, outermost: &'a SessionId, rules_for: RulesFor) -> Self {
        Self { tally, outermost, rules_for, calls: HashMap::new(), ending: None }
    }

    pub(super) async fn read(
        mut self,
        sessions: &Sessions,
        id: &SessionId,
        since_ms: u64,
    ) -> Result<(), SessionError> {
        let mut events = sessions.events(id, 0).await?;
        while let Some(event) = events.try_next().await? {
            if event.at_ms >= since_ms {
                self.record(event.kind, id == self.outermost);
            }
        }
        self.end_run();
        let lost = lost_records(sessions, id).await?;
        if lost > 0 {
            let lost = counted(lost as usize, "record", "records");
            self.tally.warn(format!("session {id} is damaged, and has lost {lost}"));
        }
        Ok(())
    }

    fn record(&mut self, event: EventKind, is_outermost: bool) {
        match event {
            // A subagent's spend is in its parent's.
            EventKind::Spent { spend, .. } if is_outermost => self.tally.overview.spend += spend,
            EventKind::Reply { reply, spend, .. } => {
                if is_outermost {
                    self.tally.overview.spend += spend;
                }
                self.calls =
                    reply.message.calls().map(|it| (it.id.clone(), actual_call(it))).collect();
            }
            EventKind::CallStarted { call_id, tool, input, .. } => {
                self.calls.insert(call_id, Call { tool: label(&tool, NAME_CHARS), input });
            }
            // A subagent's own log has the call too.
            EventKind::Pending { call, .. }
                if call.needs == Needs::Approval && call.subagent.is_none() =>
            {
                let asked = Call { tool: label(&call.tool, NAME_CHARS), input: call.input };
                self.count(cause::of_refusal(&asked, &call.reason, self.rules_for));
            }
            EventKind::CallFinished { result, .. } => self.finished(result),
            EventKind::Message { message, .. } if message.is_note() => {
                self.count(cause::of_guards(&message.text()));
            }
            // While the model is still at work, a failing check is no news.
            EventKind::Checked { passed: false, feedback, evidence, .. }
                if self.calls.is_empty() =>
            {
                self.count(cause::of_checks(&feedback, evidence.as_deref()));
            }
            EventKind::Started { prompt: Some(_), .. } => self.end_run(),
            EventKind::Ended { status, reason, .. } if is_outermost => {
                self.count(cause::of_ending(status, &reason));
                self.ending = Some(status);
            }
            _ => {}
        }
    }

    fn finished(&mut self, result: CallResult) {
        let unknown = Call { tool: label(&result.name, NAME_CHARS), input: Value::Null };
        let call = self.calls.get(&result.id).unwrap_or(&unknown);
        let (status, text) = (result.status, result.text());
        let causes = match status {
            CallStatus::Denied => cause::of_denial(call, &text, self.rules_for),
            CallStatus::Failed | CallStatus::Invalid => {
                Vec::from_iter(cause::of_failure(call, &text))
            }
            _ => cause::of_violations(&text),
        };
        let (tool, tokens) =
            (self.tally.tool(&call.tool), Message::from(result).estimated_tokens());
        tool.calls += 1;
        tool.failed += u64::from(status == CallStatus::Failed);
        tool.invalid += u64::from(status == CallStatus::Invalid);
        tool.denied += u64::from(status == CallStatus::Denied);
        tool.tokens += tokens;
        tool.largest_tokens = tool.largest_tokens.max(tokens);
        self.count(causes);
    }

    fn end_run(&mut self) {
        if let Some(status) = self.ending.take() {
            *self.tally.overview.endings.entry(status.to_string()).or_default() += 1;
        }
    }

    fn count(&mut self, causes: impl IntoIterator<Item = Cause>) {
        causes.into_iter().for_each(|cause| self.tally.count(cause, self.outermost));
    }
}

/// A call that goes through the dispatch tool has the real one inside.
fn actual_call(call: &ToolCall) -> Call {
    let mut input = call.input().unwrap_or_default();
    match input["name"].as_str().filter(|_| call.name == CALL_TOOL) {
        Some(name) => Call { tool: label(name, NAME_CHARS), input: input["input"].take() },
        None => Call { tool: label(&call.name, NAME_CHARS), input },
    }
}
