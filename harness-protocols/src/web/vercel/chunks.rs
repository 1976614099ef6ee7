//! Updates as the chunks of a UI message stream. A run, across its pauses, is one message.

use harness_core::Message;
use harness_core::message::{Block, CallResult, CallStatus, Image};
use serde_json::{Value, json};

use crate::web::live::Ending;
use crate::web::response::Encoder;
use crate::web::updates::{Channel, PROMPT_ID, Translator, Update, data_url};

#[derive(Default)]
pub(super) struct Chunks {
    /// Whether the user's messages are given too, as chunks of a type that no client is sent.
    has_prompts: bool,
    has_started: bool,
    is_in_step: bool,
    /// The id of the open part of each channel.
    parts: [Option<String>; 2],
    parts_made: usize,
    arriving: Option<(String, String)>,
    chunks: Vec<Value>,
}

impl Chunks {
    pub(super) fn with_prompts() -> Self {
        Self { has_prompts: true, ..Self::default() }
    }

    fn step(&mut self) {
        self.end_step();
        self.chunks.push(json!({"type": "start-step"}));
        self.is_in_step = true;
    }

    fn end_step(&mut self) {
        if std::mem::take(&mut self.is_in_step) {
            self.chunks.push(json!({"type": "finish-step"}));
        }
    }

    fn say(&mut self, channel: Channel, delta: String) {
        let id = self.parts[channel as usize].get_or_insert_with(|| {
            self.parts_made += 1;
            let id = self.parts_made.to_string();
            self.chunks.push(json!({"type": part_type(channel, "start"), "id": id}));
            id
        });
        self.chunks.push(json!({"type": part_type(channel, "delta"), "id": id, "delta": delta}));
    }

    fn end_part(&mut self, channel: Channel, is_void: bool) {
        let Some(id) = self.parts[channel as usize].take() else { return };
        let mut end = json!({"type": part_type(channel, "end"), "id": id});
        if is_void {
            end["providerMetadata"] = json!({"harness": {"void": true}});
        }
        self.chunks.push(end);
    }

    fn result(&mut self, result: &CallResult, run: &Translator) {
        let (id, text) = (&result.id, result.text());
        // To a client, only a call that it was asked about can be denied.
        let was_asked = run.approvals_asked().contains(id);
        self.chunks.push(match result.status {
            CallStatus::Done => {
                let json = serde_json::from_str(&text).ok().filter(|it: &Value| it.is_object() || it.is_array());
                json!({"type": "tool-output-available", "toolCallId": id, "output": json.unwrap_or(text.into())})
            }
            CallStatus::Denied if was_asked => json!({"type": "tool-output-denied", "toolCallId": id}),
            _ => json!({"type": "tool-output-error", "toolCallId": id, "errorText": text}),
        });
        self.chunks.extend(result.content.iter().filter_map(|block| match block {
            Block::Image(image) => Some(file(image)),
            _ => None,
        }));
    }
}

impl Encoder for Chunks {
    const CLOSING: &str = "data: [DONE]\n\n";

    fn encode(&mut self, update: Update, run: &Translator) {
        if let Update::Prompt(position, message) = &update {
            self.has_started &= !self.has_prompts;
            return self.chunks.extend(self.has_prompts.then(|| prompt(*position, message)));
        }
        // A run that a hook kept from starting has no message, and a client makes one of any `start`.
        if run.place.1 > 0 && !std::mem::replace(&mut self.has_started, true) {
            let id = format!("harness-reply-{}", run.place.0);
            self.chunks.push(json!({"type": "start", "messageId": id}));
        }
        // The client carries out a call that is not `providerExecuted`, and knows only its own tools.
        let call = |kind: &str, id: &str, tool: &str| {
            let (is_ours, is_dynamic) = (!run.is_pages_turn(id), !run.is_page_tool(tool));
            json!({"type": kind, "toolCallId": id, "toolName": tool, "providerExecuted": is_ours, "dynamic": is_dynamic})
        };
        match update {
            Update::Prompt(..) => {}
            Update::Step => self.step(),
            Update::Append(channel, delta) => self.say(channel, delta),
            Update::Withdraw(channel) => self.end_part(channel, true),
            Update::ReplyEnded => {
                self.end_part(Channel::Thinking, false);
                self.end_part(Channel::Text, false);
                self.arriving = None;
            }
            Update::Arguments { id, tool, more } => {
                if self.arriving.is_none() {
                    self.chunks.push(call("tool-input-start", &id, &tool));
                }
                self.chunks.push(
                    json!({"type": "tool-input-delta", "toolCallId": id, "inputTextDelta": more}),
                );
                self.arriving = Some((id, tool));
            }
            Update::WithdrawCall { id } => {
                let Some((_, tool)) = self.arriving.take() else { return };
                let mut error = call("tool-input-error", &id, &tool);
                (error["input"], error["errorText"]) = (json!({}), "The call was not made.".into());
                self.chunks.push(error);
            }
            Update::Call { id, tool, input } => {
                // A client answers by itself only once its last step has no call under way, and a
                // subagent's call is inside one.
                if run.is_subagents(&id) {
                    self.step();
                }
                let mut available = call("tool-input-available", &id, &tool);
                available["input"] = input;
                self.chunks.push(available);
            }
            Update::Result(result) => self.result(&result, run),
            Update::File(image) => self.chunks.push(file(&image)),
            Update::Data { name, id, value } => {
                self.chunks.push(json!({"type": format!("data-{name}"), "id": id, "data": value}))
            }
            Update::Approve(calls) => {
                for id in calls.into_iter().map(|call| call.id) {
                    self.chunks.push(json!({"type": "tool-approval-request", "approvalId": id, "toolCallId": id}));
                }
            }
            Update::End(ending) => {
                self.end_step();
                self.chunks.push(match ending {
                    Ending::Done => json!({"type": "finish", "finishReason": "stop"}),
                    Ending::Paused => json!({"type": "finish", "finishReason": "tool-calls"}),
                    Ending::Cancelled => json!({"type": "abort"}),
                    Ending::Error(text) => json!({"type": "error", "errorText": text}),
                });
            }
        }
    }

    fn take(&mut self) -> Vec<Value> {
        std::mem::take(&mut self.chunks)
    }
}

fn part_type(channel: Channel, phase: &str) -> String {
    format!("{}-{phase}", if channel == Channel::Text { "text" } else { "reasoning" })
}

fn file(image: &Image) -> Value {
    json!({"type": "file", "mediaType": image.media_type(), "url": data_url(image)})
}

fn prompt(position: u64, message: &Message) -> Value {
    let parts = message.content().iter().filter_map(|block| match block {
        Block::Text { text, .. } => Some(json!({"type": "text", "text": text})),
        Block::Image(image) => Some(file(image)),
        Block::Document(pdf) if pdf.is_pdf() => {
            let url = format!("data:{};base64,{}", pdf.media_type(), pdf.base64());
            Some(json!({"type": "file", "mediaType": pdf.media_type(), "filename": pdf.name(), "url": url}))
        }
        _ => None,
    });
    let (id, parts) = (format!("{PROMPT_ID}{position}"), parts.collect::<Vec<_>>());
    json!({"type": "prompt", "message": {"id": id, "role": "user", "parts": parts}})
}
