//! Turns a run's events, live or logged, into what a page must change.
//!
//! Neither protocol can take streamed text back as cheaply as it adds to it. So after a retry, text
//! is held back for as long as it repeats what is shown, and is withdrawn only once it differs.

use std::collections::HashMap;
use std::sync::Arc;

use harness_core::message::{Block, CallResult, Image, ToolCall};
use harness_core::session::{Needs, PendingCall};
use harness_core::{Event, EventKind, Message};
use serde_json::{Value, json};

use super::MayApprove;
use super::live::Ending;

/// With its position, the id that a stored prompt has for a client.
pub(super) const PROMPT_ID: &str = "harness-prompt-";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Channel {
    Text,
    Thinking,
}

pub(super) enum Update {
    /// The user said this, at that position.
    Prompt(u64, Message),
    /// The model is asked for a reply.
    Step,
    Append(Channel, String),
    /// What this reply has said on that channel does not stand.
    Withdraw(Channel),
    /// The reply is whole.
    ReplyEnded,
    Arguments {
        id: String,
        tool: String,
        more: String,
    },
    /// The call whose arguments were arriving is not made.
    WithdrawCall {
        id: String,
    },
    Call {
        id: String,
        tool: String,
        input: Value,
    },
    Result(CallResult),
    File(Image),
    /// What the protocols have no word for. A later one of the same name and id replaces it.
    Data {
        name: &'static str,
        id: String,
        value: Value,
    },
    /// The page is asked to approve these calls, which it has been shown.
    Approve(Vec<PendingCall>),
    End(Ending),
}

/// What is shown of one channel, and how much of that the present attempt has said.
#[derive(Default)]
struct ShownText {
    text: String,
    repeated: usize,
}

pub(super) struct Translator {
    page_tools: Arc<[String]>,
    may_approve: Arc<MayApprove>,
    /// The position of the run's prompt, and the number of its latest request.
    pub(super) place: (u64, u32),
    is_replying: bool,
    /// Whether the page has a typed answer that may yet be taken back.
    has_output: bool,
    shown: [ShownText; 2],
    /// The call whose arguments are arriving. Only a reply's first does, since a later one may have
    /// to wait behind an approval, and a client would take it for unanswered.
    arriving: Option<String>,
    /// The calls that the page has not been shown.
    unshown: HashMap<String, ToolCall>,
    /// Those that it has, and that have no result yet, each with its tool.
    open: Vec<(String, String)>,
    pending: Vec<PendingCall>,
    asked: Vec<String>,
    updates: Vec<Update>,
}

impl Translator {
    pub(super) fn new(page_tools: Arc<[String]>, may_approve: Arc<MayApprove>) -> Self {
        Self {
            page_tools,
            may_approve,
            place: (0, 0),
            is_replying: false,
            has_output: false,
            shown: Default::default(),
            arriving: None,
            unshown: HashMap::new(),
            open: Vec::new(),
            pending: Vec::new(),
            asked: Vec::new(),
            updates: Vec::new(),
        }
    }

    pub(super) fn is_page_tool(&self, tool: &str) -> bool {
        self.page_tools.iter().any(|name| name == tool)
    }

    /// For an event that the client has been told of.
    pub(super) fn skip(&mut self, event: &Event) {
        self.translate(event);
        if matches!(event.kind, EventKind::Ended { .. }) {
            self.end(Ending::Paused);
        }
    }

    pub(super) fn translate(&mut self, event: &Event) -> Vec<Update> {
        match &event.kind {
            EventKind::Started { prompt: Some(prompt), .. } => self.prompt(event.position, prompt),
            EventKind::Message { message, .. } if !message.is_note() => {
                self.prompt(event.position, message)
            }
            EventKind::RequestStarted { .. } => self.begin_reply(),
            EventKind::TextDelta { text, .. } => self.say(Channel::Text, text),
            EventKind::ThinkingDelta { text, .. } => self.say(Channel::Thinking, text),
            EventKind::ArgumentsDelta { call_id: id, tool, text, .. }
                if self.arriving.as_ref().is_none_or(|first| first == id) =>
            {
                self.arriving = Some(id.clone());
                let (id, tool, more) = (id.clone(), tool.clone(), text.clone());
                self.updates.push(Update::Arguments { id, tool, more });
            }
            EventKind::Checked { passed: false, .. } => self.withdraw_output(),
            EventKind::Retry { .. } => {
                self.withdraw_output();
                self.shown.iter_mut().for_each(|shown| shown.repeated = 0);
                self.updates.extend(self.arriving.take().map(|id| Update::WithdrawCall { id }));
            }
            EventKind::Reply { reply, .. } => {
                self.reply(&reply.message);
                if !(reply.searches.is_empty() && reply.citations.is_empty()) {
                    let sources = json!({"searches": reply.searches, "citations": reply.citations});
                    self.data("sources", &event.position.to_string(), sources);
                }
            }
            EventKind::CallStarted { call_id, tool, input, .. } => {
                self.pending.retain(|call| !is_within(&call.id, call_id));
                // A page carries out its own tool as soon as it is shown the call.
                if !self.is_page_tool(tool) && self.unshown.contains_key(call_id) {
                    self.show_call(call_id, tool, input);
                }
            }
            EventKind::Pending { call, .. } => {
                self.pending.retain(|earlier| earlier.id != call.id);
                self.pending.push(call.clone());
            }
            EventKind::CallFinished { result, payload, .. } => {
                self.result(result);
                if let Some(payload) = payload {
                    self.data("payload", &result.id, Value::clone(payload));
                }
            }
            EventKind::Progress { call_id, text, data, .. } => {
                self.data("progress", call_id, json!({"text": text, "data": data}))
            }
            EventKind::PartialOutput { value, .. } => {
                self.has_output = true;
                self.data("output", "output", value.clone());
            }
            EventKind::Handoff { to, .. } => {
                self.data("handoff", &event.position.to_string(), json!({"to": to}))
            }
            _ => {}
        }
        std::mem::take(&mut self.updates)
    }

    /// Questions wait until here, as the session takes no answer before its run has ended.
    pub(super) fn end(&mut self, ending: Ending) -> Vec<Update> {
        if std::mem::take(&mut self.is_replying) {
            self.settle("", |_| false);
        }
        let mut approvals = Vec::new();
        // A subagent's come last, where a client looks for what it must answer.
        self.pending.sort_by_key(|call| call.subagent.is_some());
        for call in self.pending.clone() {
            let is_pages = self.is_page_tool(&call.tool);
            let is_asked = match call.needs {
                Needs::Approval => (self.may_approve)(&call),
                _ => is_pages,
            };
            // A page would carry out its own tool while someone else is still to approve it.
            let is_hidden = is_pages && !is_asked;
            let is_shown = self.open.iter().any(|(id, _)| *id == call.id);
            if !is_hidden && (!is_shown || (is_pages && call.needs == Needs::Result)) {
                self.show_call(&call.id, &call.tool, &call.input);
            }
            match is_asked {
                true => approvals.extend((call.needs == Needs::Approval).then_some(call)),
                false => self.data("waiting", &call.id, json!({"tool": call.tool})),
            }
        }
        self.asked.extend(approvals.iter().map(|call| call.id.clone()));
        self.updates.extend([Update::Approve(approvals), Update::End(ending)]);
        std::mem::take(&mut self.updates)
    }

    /// Whether the page is to carry this call out now.
    #[cfg(feature = "vercel")]
    pub(super) fn is_pages_turn(&self, id: &str) -> bool {
        let is_it = |call: &PendingCall| call.id == id && call.needs == Needs::Result;
        self.pending.iter().any(|call| is_it(call) && self.is_page_tool(&call.tool))
    }

    #[cfg(feature = "vercel")]
    pub(super) fn is_subagents(&self, id: &str) -> bool {
        self.pending.iter().any(|call| call.id == id && call.subagent.is_some())
    }

    /// The ids of the calls that the page has been asked to approve in this run.
    #[cfg(feature = "vercel")]
    pub(super) fn approvals_asked(&self) -> &[String] {
        &self.asked
    }

    fn prompt(&mut self, position: u64, message: &Message) {
        *self = Self::new(self.page_tools.clone(), self.may_approve.clone());
        self.place = (position, 0);
        self.updates.push(Update::Prompt(position, message.clone()));
    }

    fn begin_reply(&mut self) {
        if !std::mem::replace(&mut self.is_replying, true) {
            self.place.1 += 1;
            self.updates.push(Update::Step);
        }
    }

    fn say(&mut self, channel: Channel, more: &str) {
        let ShownText { text, repeated } = &mut self.shown[channel as usize];
        let not_repeated = &text[*repeated..];
        if not_repeated.starts_with(more) {
            *repeated += more.len();
            return;
        }
        let new = match more.strip_prefix(not_repeated) {
            Some(new) => new.to_owned(),
            None => {
                self.updates.push(Update::Withdraw(channel));
                let anew = format!("{}{more}", &text[..*repeated]);
                text.clear();
                anew
            }
        };
        text.push_str(&new);
        *repeated = text.len();
        self.updates.push(Update::Append(channel, new));
    }

    fn reply(&mut self, message: &Message) {
        self.begin_reply();
        self.is_replying = false;
        self.settle(&message.text(), |id| message.calls().any(|call| call.id == id));
        self.unshown.extend(message.calls().map(|call| (call.id.clone(), call.clone())));
        self.updates.extend(message.content().iter().filter_map(|block| match block {
            Block::Image(image) => Some(Update::File(image.clone())),
            _ => None,
        }));
    }

    /// Makes what is shown of a reply agree with what the log has of it.
    fn settle(&mut self, text: &str, has_call: impl Fn(&str) -> bool) {
        let [shown, thinking] = std::mem::take(&mut self.shown);
        if thinking.repeated == 0 && !thinking.text.is_empty() {
            self.updates.push(Update::Withdraw(Channel::Thinking));
        }
        if shown.text.trim() != text.trim() {
            let rest = text.strip_prefix(&shown.text).unwrap_or_else(|| {
                self.updates.push(Update::Withdraw(Channel::Text));
                text
            });
            self.updates
                .extend((!rest.is_empty()).then(|| Update::Append(Channel::Text, rest.into())));
        }
        let unmade = self.arriving.take().filter(|id| !has_call(id));
        self.updates.extend(
            unmade.map(|id| Update::WithdrawCall { id }).into_iter().chain([Update::ReplyEnded]),
        );
    }

    fn show_call(&mut self, id: &str, tool: &str, input: &Value) {
        self.unshown.remove(id);
        self.open.retain(|(open, _)| open != id);
        self.open.push((id.into(), tool.into()));
        self.updates.push(Update::Call { id: id.into(), tool: tool.into(), input: input.clone() });
    }

    fn result(&mut self, result: &CallResult) {
        self.pending.retain(|call| !is_within(&call.id, &result.id));
        if let Some(call) = self.unshown.get(&result.id).cloned() {
            let input = call.input().unwrap_or_else(|_| call.arguments.as_str().into());
            self.show_call(&call.id, &call.name, &input);
        }
        // The calls of its subagent end with it. A call of an earlier run is not open here.
        for (id, tool) in self.open.extract_if(.., |(id, _)| is_within(id, &result.id)) {
            self.updates.push(Update::Result(match id == result.id {
                true => result.clone(),
                false => CallResult::new(&ToolCall::new(id, tool, ""), result.status, "(answered)"),
            }));
        }
    }

    fn withdraw_output(&mut self) {
        if std::mem::take(&mut self.has_output) {
            self.data("output", "output", Value::Null);
        }
    }

    fn data(&mut self, name: &'static str, id: &str, value: Value) {
        self.updates.push(Update::Data { name, id: id.into(), value });
    }
}

/// Whether `id` is that of `call`, or of a call of its subagent.
fn is_within(id: &str, call: &str) -> bool {
    id.strip_prefix(call).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

pub(super) fn data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.media_type(), image.base64())
}
