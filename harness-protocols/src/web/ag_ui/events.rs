//! Updates as AG-UI events. It keeps the list of messages that the client has, because the only way
//! to take something back is a snapshot of them all.

use harness_core::message::{Block, CallResult};
use harness_core::session::PendingCall;
use serde_json::{Value, json};

use crate::web::incoming::text;
use crate::web::live::Ending;
use crate::web::response::Encoder;
use crate::web::updates::{Channel, PROMPT_ID, Translator, Update, data_url};

pub(super) struct Events {
    thread: String,
    run: String,
    messages: Vec<Value>,
    /// Whether the list comes from the store, so that the user's messages must be added too.
    is_stored: bool,
    /// Whether the client has been sent that list.
    is_following: bool,
    /// The id of the open message of each channel, and of the call whose arguments are arriving.
    open: [Option<String>; 2],
    arriving: Option<String>,
    interrupts: Vec<Value>,
    output: Option<Value>,
    events: Vec<Value>,
}

impl Events {
    pub(super) fn starting(thread: String, run: String, messages: Vec<Value>) -> Self {
        let (open, arriving, interrupts, output, events) = Default::default();
        let mut events = Self {
            thread,
            run,
            messages,
            is_stored: false,
            is_following: false,
            open,
            arriving,
            interrupts,
            output,
            events,
        };
        events.messages.retain(Value::is_object);
        events.events.push(events.bound("RUN_STARTED"));
        events
    }

    pub(super) fn for_stored(thread: String, run: String) -> Self {
        Self { is_stored: true, ..Self::starting(thread, run, Vec::new()) }
    }

    pub(super) fn restart_with_snapshot(&mut self) {
        (self.events, self.is_following) = (vec![self.bound("RUN_STARTED")], true);
        self.snapshot();
    }

    fn bound(&self, kind: &str) -> Value {
        json!({"type": kind, "threadId": self.thread, "runId": self.run})
    }

    fn snapshot(&mut self) {
        self.events.push(json!({"type": "MESSAGES_SNAPSHOT", "messages": self.messages}));
    }

    fn message(&mut self, id: &str, role: &str) -> &mut Value {
        let at =
            self.messages.iter().rposition(|message| message["id"] == id).unwrap_or_else(|| {
                self.messages.push(json!({"id": id, "role": role, "content": ""}));
                self.messages.len() - 1
            });
        &mut self.messages[at]
    }

    fn say(&mut self, channel: Channel, delta: &str, reply: String) {
        let (id, role, kind) = match channel {
            Channel::Text => (reply, "assistant", "TEXT_MESSAGE"),
            Channel::Thinking => (format!("{reply}-thinking"), "reasoning", "REASONING_MESSAGE"),
        };
        if self.open[channel as usize].replace(id.clone()).is_none() {
            let span = (channel == Channel::Thinking)
                .then(|| json!({"type": "REASONING_START", "messageId": id}));
            let start = json!({"type": format!("{kind}_START"), "messageId": id, "role": role});
            self.events.extend(span.into_iter().chain([start]));
        }
        self.events
            .push(json!({"type": format!("{kind}_CONTENT"), "messageId": id, "delta": delta}));
        append(&mut self.message(&id, role)["content"], delta);
    }

    fn close(&mut self, channel: Channel) -> Option<String> {
        let id = self.open[channel as usize].take()?;
        let kinds: &[_] = match channel {
            Channel::Text => &["TEXT_MESSAGE_END"],
            Channel::Thinking => &["REASONING_MESSAGE_END", "REASONING_END"],
        };
        self.events.extend(kinds.iter().map(|kind| json!({"type": kind, "messageId": id})));
        Some(id)
    }

    fn calls(&mut self) -> impl DoubleEndedIterator<Item = &mut Vec<Value>> {
        self.messages.iter_mut().filter_map(|message| message.get_mut("toolCalls")?.as_array_mut())
    }

    /// Only this reply's call counts: a later run may use an id again.
    fn arguments_of(&mut self, id: &str, reply: &str) -> Option<&mut Value> {
        let message = self.messages.iter_mut().rfind(|message| message["id"] == reply)?;
        let call =
            message.get_mut("toolCalls")?.as_array_mut()?.iter_mut().find(|call| call["id"] == id);
        call?.pointer_mut("/function/arguments")
    }

    fn arguments(&mut self, id: String, tool: &str, more: &str, reply: &str) {
        if self.arriving.as_ref() != Some(&id) {
            self.end_arguments();
            self.events.push(
                json!({"type": "TOOL_CALL_START", "toolCallId": id, "toolCallName": tool, "parentMessageId": reply}),
            );
            let call =
                json!({"id": id, "type": "function", "function": {"name": tool, "arguments": ""}});
            match &mut self.message(reply, "assistant")["toolCalls"] {
                Value::Array(calls) => calls.push(call),
                none => *none = json!([call]),
            }
        }
        self.events.push(json!({"type": "TOOL_CALL_ARGS", "toolCallId": id, "delta": more}));
        self.arguments_of(&id, reply).into_iter().for_each(|arguments| append(arguments, more));
        self.arriving = Some(id);
    }

    fn end_arguments(&mut self) {
        self.events.extend(
            self.arriving.take().map(|id| json!({"type": "TOOL_CALL_END", "toolCallId": id})),
        );
    }

    fn call(&mut self, id: String, tool: &str, input: &Value, reply: &str) {
        match self.arguments_of(&id, reply) {
            None => self.arguments(id, tool, &input.to_string(), reply),
            Some(shown)
                if serde_json::from_str(text(shown)).is_ok_and(|it: Value| it == *input) => {}
            // They were mended or rewritten, and what is approved must be what is shown.
            Some(shown) => {
                *shown = input.to_string().into();
                self.end_arguments();
                self.snapshot();
            }
        }
        self.end_arguments();
    }

    fn result(&mut self, result: &CallResult, reply: &str) {
        let since_reply = self.messages.iter().rev().take_while(|message| message["id"] != reply);
        // The page has the results of its own tools already.
        if since_reply.into_iter().any(|message| message["toolCallId"] == result.id) {
            return;
        }
        let (id, content) = (format!("{reply}-{}", result.id), content(&result.content));
        self.events.push(
            json!({"type": "TOOL_CALL_RESULT", "messageId": id, "toolCallId": result.id, "content": content}),
        );
        self.messages
            .push(json!({"id": id, "role": "tool", "toolCallId": result.id, "content": content}));
    }

    fn custom(&mut self, name: &str, value: Value) {
        self.events.push(json!({"type": "CUSTOM", "name": name, "value": value}));
    }

    fn end(&mut self, ending: Ending) {
        let mut end = self.bound("RUN_FINISHED");
        match ending {
            Ending::Error(message) => end = json!({"type": "RUN_ERROR", "message": message}),
            _ if !self.interrupts.is_empty() => {
                end["outcome"] = json!({"type": "interrupt", "interrupts": self.interrupts})
            }
            Ending::Cancelled => end["outcome"] = json!({"type": "cancelled"}),
            Ending::Done => {
                self.output.take().into_iter().for_each(|output| end["result"] = output)
            }
            Ending::Paused => {}
        }
        self.events.push(end);
    }
}

impl Encoder for Events {
    const CLOSING: &str = "";

    fn encode(&mut self, update: Update, run: &Translator) {
        let reply = format!("harness-reply-{}-{}", run.place.0, run.place.1);
        match update {
            Update::Prompt(position, message) if self.is_stored => {
                let (id, content) = (format!("{PROMPT_ID}{position}"), content(message.content()));
                self.messages.push(json!({"id": id, "role": "user", "content": content}));
                if self.is_following {
                    self.snapshot();
                }
            }
            Update::Prompt(..) | Update::Step => {}
            Update::Append(channel, delta) => self.say(channel, &delta, reply),
            Update::Withdraw(channel) => {
                let Some(id) = self.close(channel) else { return };
                self.message(&id, "assistant")["content"] = "".into();
                self.snapshot();
            }
            Update::ReplyEnded => {
                self.close(Channel::Thinking);
                self.close(Channel::Text);
                self.end_arguments();
            }
            Update::Arguments { id, tool, more } if !run.is_page_tool(&tool) => {
                self.arguments(id, &tool, &more, &reply)
            }
            // A client carries out its own tool once the arguments end, which is before the gate.
            Update::Arguments { .. } => {}
            Update::WithdrawCall { id } => {
                self.end_arguments();
                self.calls()
                    .next_back()
                    .into_iter()
                    .for_each(|calls| calls.retain(|call| call["id"] != id));
                self.snapshot();
            }
            Update::Call { id, tool, input } => self.call(id, &tool, &input, &reply),
            Update::Result(result) => self.result(&result, &reply),
            Update::File(image) => self
                .custom("file", json!({"mimeType": image.media_type(), "url": data_url(&image)})),
            Update::Data { name, id, value } => {
                if name == "output" {
                    self.output = Some(value.clone()).filter(|value| !value.is_null());
                }
                self.custom(name, json!({"id": id, "data": value}));
            }
            Update::Approve(calls) => self.interrupts = calls.iter().map(interrupt).collect(),
            Update::End(ending) => self.end(ending),
        }
    }

    fn take(&mut self) -> Vec<Value> {
        std::mem::take(&mut self.events)
    }
}

fn append(to: &mut Value, more: &str) {
    match to {
        Value::String(text) => text.push_str(more),
        other => *other = more.into(),
    }
}

fn interrupt(PendingCall { id, reason, .. }: &PendingCall) -> Value {
    let properties = json!({"approved": {"type": "boolean"}, "reason": {"type": "string"}});
    let schema = json!({"type": "object", "properties": properties, "required": ["approved"]});
    json!({"id": id, "reason": "tool_call", "toolCallId": id, "message": reason, "responseSchema": schema})
}

/// Plain text, unless there is a picture.
fn content(blocks: &[Block]) -> Value {
    let part = |block: &Block| match block {
        Block::Text { text, .. } => Some(json!({"type": "text", "text": text})),
        Block::Image(image) => {
            let source =
                json!({"type": "data", "value": image.base64(), "mimeType": image.media_type()});
            Some(json!({"type": "image", "source": source}))
        }
        Block::Document(pdf) if pdf.is_pdf() => {
            let source =
                json!({"type": "data", "value": pdf.base64(), "mimeType": pdf.media_type()});
            Some(
                json!({"type": "document", "source": source, "metadata": {"filename": pdf.name()}}),
            )
        }
        _ => None,
    };
    let parts: Vec<_> = blocks.iter().filter_map(part).collect();
    match parts.iter().map(|part| part["text"].as_str()).collect::<Option<String>>() {
        Some(text) => text.into(),
        None => parts.into(),
    }
}
