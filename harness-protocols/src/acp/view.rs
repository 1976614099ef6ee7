//! Turns a session's events, live or logged, into what the editor shows.
//!
//! The protocol cannot take streamed text back. So after a retry, text is held back for as long as
//! it repeats what is shown, and the person is told only if it then differs.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use harness_core::hook::{BeforeTool, HookResult};
use harness_core::message::{Block, CallResult, Image, Role};
use harness_core::permission::PermissionRequest;
use harness_core::{Event, EventKind, Hook, Message, SessionId, async_trait};
use serde_json::{Value, json};

use super::calls::{describe, diff, fenced, logged_diffs, text, tool_and_input};
use super::lock;
use super::peer::Peer;

const MESSAGE_CHUNK: &str = "agent_message_chunk";
const THOUGHT_CHUNK: &str = "agent_thought_chunk";
const WITHDRAWN: &str = "\n\n*(The reply above was withdrawn.)*\n\n";

/// A call's session, which may be a subagent's, and its id there.
type Key = (String, String);

pub(super) struct View {
    peer: Arc<Peer>,
    id: String,
    root: PathBuf,
    shows_notices: bool,
    reply: Mutex<Reply>,
    calls: Mutex<Calls>,
}

/// The reply that is arriving.
struct Reply {
    id: SessionId,
    text: String,
    /// How much of that the present attempt has said.
    repeated: usize,
}

#[derive(Default)]
struct Calls {
    /// Those that are shown and have no result, each with the editor's id for it.
    open: HashMap<Key, String>,
    /// Subagents may use the same id, and an editor would take that for news of the earlier call.
    uses: HashMap<String, u32>,
    /// By the id of a call, or of a part of one.
    diffs: Vec<(Key, Value)>,
}

impl Reply {
    fn new() -> Self {
        Self { id: SessionId::random(), text: String::new(), repeated: 0 }
    }
}

impl View {
    pub(super) fn new(peer: Arc<Peer>, id: &str, root: &Path, shows_notices: bool) -> Self {
        let (reply, calls) = (Mutex::new(Reply::new()), Mutex::default());
        Self { peer, id: id.into(), root: root.into(), shows_notices, reply, calls }
    }

    pub(super) fn peer(&self) -> &Peer {
        &self.peer
    }

    pub(super) fn id(&self) -> &str {
        &self.id
    }

    pub(super) fn root(&self) -> &Path {
        &self.root
    }

    pub(super) fn update(&self, kind: &str, mut update: Value) {
        update["sessionUpdate"] = kind.into();
        self.peer.notify("session/update", json!({"sessionId": self.id, "update": update}));
    }

    /// A message of our own.
    pub(super) fn say(&self, markdown: &str) {
        self.chunk(MESSAGE_CHUNK, &SessionId::random(), &format!("\n\n{markdown}\n\n"));
    }

    pub(super) fn warn(&self, warning: &str) {
        match self.shows_notices && !warning.is_empty() {
            true => self.update("notice", json!({"severity": "warning", "title": warning})),
            false => self.say(&fenced(&format!("Warning: {warning}"))),
        }
    }

    pub(super) async fn replay(&self, events: Vec<Event>) {
        for event in events {
            self.peer.has_room().await;
            match &event.kind {
                EventKind::Started { prompt: Some(message), .. } => self.earlier_prompt(message),
                EventKind::Message { message, .. } => self.earlier_prompt(message),
                EventKind::Reply { reply, .. } => {
                    for block in reply.message.content() {
                        if let Block::Thinking { text, .. } = block {
                            self.think(text);
                        }
                    }
                }
                EventKind::CallStarted { call_id, tool, input, .. } => {
                    for (number, diff) in (1..).zip(logged_diffs(tool, input, &self.root)) {
                        self.note_diff(&event.session, &format!("{call_id}.{number}"), diff);
                    }
                }
                _ => {}
            }
            self.show(&event);
        }
        self.end_turn();
    }

    pub(super) fn show(&self, event: &Event) {
        match &event.kind {
            EventKind::TextDelta { text, .. } => self.stream(text),
            EventKind::ThinkingDelta { text, .. } => self.think(text),
            EventKind::Retry { reason, .. } => {
                lock(&self.reply).repeated = 0;
                self.think(&format!("\n\n{}\n\n", fenced(&format!("Trying again: {reason}"))));
            }
            EventKind::Reply { reply, .. } => self.settle(&reply.message),
            EventKind::WebSearch { query, .. } => {
                let id = format!("search-{}", SessionId::random());
                self.begin_extra_call(
                    &id,
                    describe("WebSearch", &json!({"query": query}), &self.root),
                );
                self.end_extra_call(&id, true);
            }
            EventKind::Checked { passed: false, feedback, .. } if !feedback.is_empty() => {
                self.say(&fenced(feedback));
            }
            _ => {}
        }
        self.show_calls(event);
    }

    /// Of a subagent, only this is shown. Its answer is its call's result.
    fn show_calls(&self, event: &Event) {
        let key = |id: &str| (event.session.to_string(), id.to_owned());
        match &event.kind {
            EventKind::Subagent { event, .. } => self.show_calls(event),
            EventKind::Warning { message, .. } => self.warn(message),
            EventKind::Reply { reply, .. } => {
                for call in reply.message.calls() {
                    let (tool, input) = tool_and_input(call);
                    self.announce(key(&call.id), || describe(&tool, &input, &self.root));
                }
            }
            EventKind::CallStarted { call_id, tool, input, .. } => {
                let mut call = describe(tool, input, &self.root);
                call["toolCallId"] = self.announce(key(call_id), || call.clone()).into();
                call["status"] = "in_progress".into();
                call["content"] = self.diffs_of(&key(call_id)).into();
                self.update("tool_call_update", call);
            }
            EventKind::Progress { call_id, text: news, .. } if !news.trim().is_empty() => {
                let id = lock(&self.calls).open.get(&key(call_id)).cloned();
                if let Some(id) = id {
                    let news = json!({"toolCallId": id, "content": [text(&fenced(news))]});
                    self.update("tool_call_update", news);
                }
            }
            EventKind::CallFinished { result, payload, .. } => {
                self.finish(&key(&result.id), result, payload.as_deref());
            }
            _ => {}
        }
    }

    /// Ends every call that the editor still shows as running.
    pub(super) fn end_turn(&self) {
        *lock(&self.reply) = Reply::new();
        let mut calls = lock(&self.calls);
        calls.diffs.clear();
        for (_, id) in calls.open.drain() {
            self.update("tool_call_update", json!({"toolCallId": id, "status": "failed"}));
        }
    }

    /// The editor's id for a call that needs approval. A subagent may ask before its events come.
    pub(super) fn id_for(&self, call: &PermissionRequest) -> String {
        let key = (call.session().id().to_string(), call.call_id().into());
        self.announce(key, || describe(call.tool(), call.input(), &self.root))
    }

    /// What is no call of the loop's, but looks like one: a provider's search, or our own question.
    pub(super) fn begin_extra_call(&self, id: &str, call: Value) {
        self.announce((self.id.clone(), id.into()), || call);
    }

    pub(super) fn end_extra_call(&self, id: &str, went_well: bool) {
        lock(&self.calls).open.remove(&(self.id.clone(), id.into()));
        let status = if went_well { "completed" } else { "failed" };
        self.update("tool_call_update", json!({"toolCallId": id, "status": status}));
    }

    fn note_diff(&self, session: &SessionId, id: &str, diff: Value) {
        let (key, diffs) = ((session.to_string(), id.to_owned()), &mut lock(&self.calls).diffs);
        diffs.retain(|(noted, _)| *noted != key);
        diffs.push((key, diff));
    }

    fn diffs_of(&self, call: &Key) -> Vec<Value> {
        let calls = lock(&self.calls);
        calls.diffs.iter().filter(|(it, _)| is_part(it, call)).map(|it| it.1.clone()).collect()
    }

    /// Shows a call unless it is shown already, and gives the editor's id for it.
    fn announce(&self, key: Key, describe: impl FnOnce() -> Value) -> String {
        let mut calls = lock(&self.calls);
        if let Some(id) = calls.open.get(&key) {
            return id.clone();
        }
        let uses = calls.uses.entry(key.1.clone()).or_default();
        *uses += 1;
        let id = if *uses == 1 { key.1.clone() } else { format!("{}#{uses}", key.1) };
        let mut call = describe();
        (call["toolCallId"], call["status"]) = (id.as_str().into(), "pending".into());
        self.update("tool_call", call);
        calls.open.insert(key, id.clone());
        id
    }

    fn finish(&self, key: &Key, result: &CallResult, payload: Option<&Value>) {
        let mut content = if result.is_error() { Vec::new() } else { self.diffs_of(key) };
        let mut calls = lock(&self.calls);
        calls.diffs.retain(|(noted, _)| !is_part(noted, key));
        // A call that an earlier turn left open has been closed with that turn.
        let Some(id) = calls.open.remove(key) else { return };
        content.extend(result.content.iter().filter_map(|block| match block {
            Block::Text { text: said, .. } if !said.is_empty() => Some(text(&fenced(said))),
            Block::Image(shown) => Some(json!({"type": "content", "content": image(shown)})),
            _ => None,
        }));
        let status = if result.is_error() { "failed" } else { "completed" };
        let mut call = json!({"toolCallId": id, "status": status, "content": content});
        if let Some(payload) = payload {
            call["rawOutput"] = payload.clone();
        }
        self.update("tool_call_update", call);
    }

    fn earlier_prompt(&self, message: &Message) {
        if message.role() == Role::User && !message.is_note() {
            let id = SessionId::random();
            self.chunk("user_message_chunk", &id, &message.text());
            self.images("user_message_chunk", &id, message);
        }
    }

    fn think(&self, more: &str) {
        self.chunk(THOUGHT_CHUNK, &lock(&self.reply).id, more);
    }

    fn stream(&self, more: &str) {
        let Reply { id, text, repeated } = &mut *lock(&self.reply);
        let not_repeated = &text[*repeated..];
        if not_repeated.starts_with(more) {
            *repeated += more.len();
            return;
        }
        match more.strip_prefix(not_repeated) {
            Some(new) => self.chunk(MESSAGE_CHUNK, id, new),
            None => {
                self.chunk(MESSAGE_CHUNK, id, &format!("{WITHDRAWN}{}{more}", &text[..*repeated]))
            }
        }
        text.replace_range(*repeated.., more);
        *repeated = text.len();
    }

    /// Makes what is shown of a reply agree with what the log has of it.
    fn settle(&self, message: &Message) {
        let Reply { id, text: shown, .. } =
            std::mem::replace(&mut *lock(&self.reply), Reply::new());
        let whole = message.text();
        match whole.strip_prefix(&shown) {
            _ if whole.trim() == shown.trim() => {}
            Some(rest) => self.chunk(MESSAGE_CHUNK, &id, rest),
            None => self.chunk(MESSAGE_CHUNK, &id, &format!("{WITHDRAWN}{whole}")),
        }
        self.images(MESSAGE_CHUNK, &id, message);
    }

    fn chunk(&self, kind: &str, message: &SessionId, text: &str) {
        if !text.is_empty() {
            self.update(
                kind,
                json!({"messageId": message, "content": {"type": "text", "text": text}}),
            );
        }
    }

    fn images(&self, kind: &str, id: &SessionId, message: &Message) {
        for block in message.content() {
            if let Block::Image(shown) = block {
                self.update(kind, json!({"messageId": id, "content": image(shown)}));
            }
        }
    }
}

/// Notes each edit's diff while the file is still as it was. It is shown only if the call runs.
pub(super) struct DiffPreviewHook(pub(super) Arc<View>);

#[async_trait]
impl Hook for DiffPreviewHook {
    async fn before_tool(&self, call: &mut BeforeTool) -> HookResult {
        if let Some(diff) = diff(call.tool(), call.input(), call, self.0.root()).await {
            self.0.note_diff(call.session().id(), call.call_id(), diff);
        }
        Ok(())
    }
}

/// The parts of a patch have its id, a dot and a number.
fn is_part(part: &Key, call: &Key) -> bool {
    let rest = part.1.strip_prefix(&call.1);
    part.0 == call.0 && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

fn image(image: &Image) -> Value {
    json!({"type": "image", "mimeType": image.media_type(), "data": image.base64()})
}
