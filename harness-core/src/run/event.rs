//! [`Event`]: what the reader of a run is told.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Refusal, Status};
use crate::message::CallResult;
use crate::model::Reply;
use crate::session::PendingCall;
use crate::{Message, SessionId, Spend, unix_millis};

/// Something that happened in a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Event {
    /// The session.
    pub session: SessionId,
    /// Its position in the log; for one that is not logged, that of the next entry.
    pub position: u64,
    /// Whether it is in the log, and so can be [read again](crate::session::Sessions::events).
    pub logged: bool,
    /// When it happened, in milliseconds since 1970.
    #[serde(default)]
    pub at_ms: u64,
    /// What happened.
    #[serde(flatten)]
    pub kind: EventKind,
}

impl Event {
    pub(crate) fn live(session: &SessionId, position: u64, kind: EventKind) -> Self {
        Self { session: session.clone(), position, logged: false, at_ms: unix_millis(), kind }
    }
}

/// What happened. `RequestStarted`, the three deltas, `PartialOutput`, `WebSearch`, `Retry`,
/// `Progress`, `Warning` and `Subagent` are not logged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum EventKind {
    /// A run began, or went on.
    #[non_exhaustive]
    Started {
        /// Its prompt, unless it goes on with an unfinished run.
        prompt: Option<Message>,
    },
    /// A steering message, a follow-up or a note joined the conversation.
    #[non_exhaustive]
    Message {
        /// The message.
        message: Message,
    },
    /// More of a reply's text. A model that does not stream gives all of it as one piece.
    #[non_exhaustive]
    TextDelta {
        /// The new text.
        text: String,
    },
    /// More of a reply's thinking.
    #[non_exhaustive]
    ThinkingDelta {
        /// The new text.
        text: String,
    },
    /// An attempt at a reply failed, or a hook changed or withheld the reply. What has streamed
    /// since the request started is void.
    #[non_exhaustive]
    Retry {
        /// What went wrong.
        reason: String,
    },
    /// A whole reply, with its calls and its usage.
    #[non_exhaustive]
    Reply {
        /// The reply.
        reply: Reply,
        /// What it counts for: its own figures, or an estimate where it has none.
        spend: Spend,
    },
    /// Something was spent that has no reply: a failed attempt, a summary, or a tool's own request.
    #[non_exhaustive]
    Spent {
        /// How much.
        spend: Spend,
    },
    /// A call passed the gate and is starting.
    #[non_exhaustive]
    CallStarted {
        /// The call's id.
        call_id: String,
        /// The tool's name.
        tool: String,
        /// The input that runs.
        input: Value,
    },
    /// A running tool has news.
    #[non_exhaustive]
    Progress {
        /// The call's id.
        call_id: String,
        /// The news.
        text: String,
        /// The same for a program, if the tool [gave that](crate::ToolContext::progress_with).
        #[serde(default, skip_serializing_if = "Option::is_none")]
        data: Option<Value>,
    },
    /// Something happened in a subagent. Its own session, which `event` names, has its log.
    #[non_exhaustive]
    Subagent {
        /// The id of the call that runs it.
        call_id: String,
        /// Its name.
        name: String,
        /// What happened. For a subagent's subagent, this is a `Subagent` event again.
        event: Box<Event>,
    },
    /// A call has its result. Every call gets exactly one, also when it did not run.
    #[non_exhaustive]
    CallFinished {
        /// The result, as the model sees it.
        result: CallResult,
        /// What the tool gave [for the caller alone](crate::ToolOutput::with_payload).
        #[serde(default, skip_serializing_if = "Option::is_none")]
        payload: Option<Arc<Value>>,
    },
    /// A call waits for an answer from outside.
    #[non_exhaustive]
    Pending {
        /// The call.
        call: PendingCall,
    },
    /// The checks and stop hooks that were due have run.
    #[non_exhaustive]
    Checked {
        /// Whether they let the run end as done.
        passed: bool,
        /// If not, what the model was told; empty if it had been told the same already.
        feedback: String,
        /// What the checks showed, if the run has any.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        evidence: Option<Arc<crate::Evidence>>,
    },
    /// The history was shortened.
    #[non_exhaustive]
    Compacted {
        /// About how many tokens that freed.
        freed_tokens: u64,
        /// The index of the first message that changed.
        first_change: usize,
    },
    /// The system prompt or the tools differ from those of the session's last request, so the
    /// provider's cache is lost.
    #[non_exhaustive]
    PrefixChanged {
        /// The first tool or section that differs.
        first_difference: String,
    },
    /// The conversation was put back as it stood before a position.
    #[non_exhaustive]
    Rewound {
        /// That position.
        to: u64,
        /// How many messages are left.
        messages: usize,
    },
    /// Something is amiss, and the run goes on.
    #[non_exhaustive]
    Warning {
        /// What.
        message: String,
    },
    /// The run ended.
    #[non_exhaustive]
    Ended {
        /// How.
        status: Status,
        /// Why, unless it is done.
        reason: String,
        /// What a guard refused, if that is why it halted.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        refusal: Option<Refusal>,
    },
    /// The model is being asked for a reply.
    #[non_exhaustive]
    RequestStarted {
        /// Which turn of the run this is, from 1.
        turn: u32,
        /// The model's name.
        model: String,
    },
    /// More of a call's arguments, from a model that streams them. They are not yet checked, and
    /// the call may never run.
    #[non_exhaustive]
    ArgumentsDelta {
        /// The call's id.
        call_id: String,
        /// The tool's name, as the model wrote it.
        tool: String,
        /// The new part of the JSON text.
        text: String,
    },
    /// The [typed answer](crate::Task::output) as far as it has come. It is not yet checked, fields
    /// may be missing, and its last string may be unfinished.
    #[non_exhaustive]
    PartialOutput {
        /// All of it so far.
        value: Value,
    },
    /// The provider has searched the web. The reply has all its searches, and is logged.
    #[non_exhaustive]
    WebSearch {
        /// What for.
        query: String,
    },
    /// The conversation was [handed over](crate::LoopBuilder::handoff).
    #[non_exhaustive]
    Handoff {
        /// The agent that has it now; `None` for the first.
        to: Option<String>,
    },
}
