//! The stored format. `docs/reference/session-format.md` describes it: change one only with the
//! other.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::history::Source;
use super::progress::{Impasse, Progress};
use super::touched::TouchedFiles;
use super::unknown_kind::unknown_kind;
use super::{Answer, PendingCall, SessionId};
use crate::agent::Overrides;
use crate::agent::handoff::ACTIVE_AGENT;
use crate::compact::HistoryEdit;
use crate::model::Reply;
use crate::store::{Record, StoreError};
use crate::{Effects, Event, EventKind, Evidence, Message, Refusal, Spend, Status};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Entry {
    /// Messages that the caller brought.
    History {
        messages: Vec<Message>,
    },
    /// A run begins with a prompt, or goes on without one.
    Started {
        prompt: Option<Message>,
        #[serde(rename = "given", default, skip_serializing_if = "Overrides::is_empty")]
        overrides: Overrides,
    },
    /// The tools and system prompt of the requests that follow.
    Prefix {
        parts: Vec<PrefixPart>,
        first_difference: Option<String>,
    },
    /// A steering message, a follow-up or a note.
    Message {
        message: Message,
    },
    /// `spend` is what counts: the reply's own figures, or an estimate where it has none.
    Reply {
        reply: Reply,
        spend: Spend,
        /// A call that the model wrote as text. It was taken out of the reply, and not run.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        call_as_text: Option<String>,
        /// Read from the stamp that every record has.
        #[serde(default, skip_serializing)]
        at_ms: u64,
    },
    /// Spend that has no reply: a failed attempt, or a tool's own request.
    Spent {
        spend: Spend,
    },
    /// A reply that a hook kept out of the log.
    Withheld {
        spend: Spend,
    },
    /// The intent to run a call.
    Call {
        call: CallRef,
        id: String,
        tool: String,
        input: Value,
        effects: Effects,
        /// The policy knows that its commands only read.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        only_reads: Option<bool>,
    },
    Pending {
        call: CallRef,
        pending: PendingCall,
    },
    Answer {
        call: CallRef,
        answer: Answer,
    },
    /// `kept` names the attachment that has the whole of a result that was cut.
    Result {
        call: CallRef,
        message: Message,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        kept: Option<String>,
        /// For the caller alone.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        payload: Option<Arc<Value>>,
    },
    /// A tool's or a hook's state. `null` removes it.
    State {
        key: String,
        value: Arc<Value>,
    },
    /// The checks let the run end as `status`.
    Passed {
        status: Status,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        evidence: Option<Arc<Evidence>>,
    },
    /// They did not. `feedback` is left out when the model has seen the same already.
    Rejected {
        feedback: Option<Message>,
        model_stopped: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        evidence: Option<Arc<Evidence>>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        impasse: Option<Impasse>,
        /// Why the run ends as unverified, if it does so at once.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        gives_up: Option<String>,
    },
    Compacted {
        edit: HistoryEdit,
        freed_tokens: u64,
        /// The edit removes words of the user's that were never sent. A resume brings them back.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        withdrawn: bool,
        /// The provider's words, if the edit is what cured its refusal.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        refusal: Option<String>,
    },
    Checkpoint(Checkpoint),
    Ended {
        status: Status,
        reason: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        refusal: Option<Refusal>,
    },
    /// Stands in a fork for a record that its parent had lost.
    Lost,
}

/// A call: the position of its reply, and its place among that reply's calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct CallRef {
    pub(crate) turn: u64,
    pub(crate) index: usize,
}

/// A tool or a section of the system prompt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct PrefixPart {
    pub(crate) name: String,
    pub(crate) hash: String,
}

/// All that is needed to go on from here. It points at earlier entries and copies none.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    pub(super) messages: Vec<Source>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) withdrawn: Vec<Source>,
    /// The `state` and `prefix` entries that are in force.
    pub(super) entries: Vec<u64>,
    pub(super) spend: Spend,
    pub(super) run: Option<Box<Progress>>,
    #[serde(default)]
    pub(super) settled: std::ops::Range<usize>,
    #[serde(default, skip_serializing_if = "TouchedFiles::is_empty")]
    pub(super) touched: TouchedFiles,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) rewound_to: Option<u64>,
}

impl Entry {
    pub(crate) fn to_record(&self, position: u64, at_ms: u64) -> Result<Record, StoreError> {
        #[derive(Serialize)]
        struct Stamped<'a> {
            #[serde(flatten)]
            entry: &'a Entry,
            at_ms: u64,
        }
        let json =
            serde_json::to_string(&Stamped { entry: self, at_ms }).map_err(StoreError::backend)?;
        Ok(Record::new(position, matches!(self, Self::Checkpoint(_)), json))
    }

    /// A record that cannot be read is `Lost`, unless it names a kind of entry, block or status
    /// that only a later release can know.
    pub(super) fn from_record(session: &SessionId, record: &Record) -> Result<Self, StoreError> {
        Self::parse(&record.json).or_else(|_| match unknown_kind(&record.json) {
            Some(kind) => Err(StoreError::newer(session, format!("an entry with {kind:?}"))),
            None => Ok(Self::Lost),
        })
    }

    /// Serde copies a whole tagged object before it reads any of it. Three kinds make up nearly all
    /// of a log and are written with their tag first, so they are read as they come.
    fn parse(json: &str) -> serde_json::Result<Self> {
        macro_rules! read_directly {
            ($tag:literal => $kind:ident { $($field:ident: $type:ty),* }) => {
                if json.starts_with(concat!(r#"{"type":""#, $tag, r#"","#)) {
                    #[derive(Deserialize)]
                    struct Fields { $($field: $type),* }
                    if let Ok(Fields { $($field),* }) = serde_json::from_str(json) {
                        return Ok(Self::$kind { $($field),* });
                    }
                }
            };
        }
        read_directly!("reply" => Reply {
            reply: Reply, spend: Spend, call_as_text: Option<String>, at_ms: u64
        });
        read_directly!("call" => Call { call: CallRef, id: String, tool: String, input: Value, effects: Effects, only_reads: Option<bool> });
        read_directly!("result" => Result { call: CallRef, message: Message, kept: Option<String>, payload: Option<Arc<Value>> });
        serde_json::from_str(json)
    }

    /// When a record was written; 0 if it does not say.
    pub(super) fn time_of(record: &Record) -> u64 {
        #[derive(Deserialize)]
        struct Stamp {
            at_ms: u64,
        }
        serde_json::from_str(&record.json).map_or(0, |Stamp { at_ms }| at_ms)
    }

    /// Whether it is only ever written once the `after_model` hooks have passed the last reply.
    pub(super) fn follows_a_judged_reply(&self) -> bool {
        match self {
            Self::Call { .. } | Self::Pending { .. } => true,
            Self::Rejected { model_stopped, .. } => *model_stopped,
            Self::Ended { status, .. } => status.is_done(),
            _ => false,
        }
    }

    pub(super) fn spend(&self) -> Option<Spend> {
        match self {
            Self::Reply { spend, .. } | Self::Spent { spend } | Self::Withheld { spend } => {
                Some(*spend)
            }
            _ => None,
        }
    }

    /// The messages that it brings, in the order that a [`Source`] counts them.
    pub(super) fn messages(&self) -> Vec<&Message> {
        match self {
            Self::History { messages } => messages.iter().collect(),
            Self::Started { prompt: message, .. } | Self::Rejected { feedback: message, .. } => {
                message.iter().collect()
            }
            Self::Message { message } | Self::Result { message, .. } => vec![message],
            Self::Reply { reply, .. } => vec![&reply.message],
            Self::Compacted { edit, .. } => edit.new_messages().collect(),
            _ => Vec::new(),
        }
    }

    pub(super) fn to_event(&self, session: &SessionId, position: u64, at_ms: u64) -> Option<Event> {
        let kind = match self.clone() {
            Self::Started { prompt, .. } => EventKind::Started { prompt },
            Self::Prefix { first_difference, .. } => {
                EventKind::PrefixChanged { first_difference: first_difference? }
            }
            Self::Message { message } => EventKind::Message { message },
            Self::Reply { reply, spend, .. } => EventKind::Reply { reply, spend },
            Self::Spent { spend } | Self::Withheld { spend } => EventKind::Spent { spend },
            Self::Call { id, tool, input, .. } => {
                EventKind::CallStarted { call_id: id, tool, input }
            }
            Self::Pending { pending, .. } => EventKind::Pending { call: pending },
            Self::Result { message, payload, .. } => {
                EventKind::CallFinished { result: message.result()?.clone(), payload }
            }
            Self::Passed { evidence, .. } => {
                EventKind::Checked { passed: true, feedback: String::new(), evidence }
            }
            Self::Rejected { feedback, evidence, .. } => EventKind::Checked {
                evidence,
                passed: false,
                feedback: feedback.as_ref().map(Message::text).unwrap_or_default(),
            },
            Self::Compacted { edit, freed_tokens, .. } => {
                EventKind::Compacted { freed_tokens, first_change: edit.first_change() }
            }
            Self::Checkpoint(checkpoint) => EventKind::Rewound {
                to: checkpoint.rewound_to?,
                messages: checkpoint.messages.len(),
            },
            Self::Ended { status, reason, refusal } => EventKind::Ended { status, reason, refusal },
            Self::State { key, value } if key == ACTIVE_AGENT => {
                let to = value.as_array().and_then(|names| names.last()?.as_str());
                EventKind::Handoff { to: to.map(str::to_owned) }
            }
            Self::History { .. } | Self::Answer { .. } | Self::State { .. } | Self::Lost => {
                return None;
            }
        };
        Some(Event { session: session.clone(), position, logged: true, at_ms, kind })
    }
}
