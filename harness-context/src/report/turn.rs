//! One turn of a report, and the changes to the history between turns.

use std::fmt;

use harness_core::message::CallResult;
use harness_core::model::Reply;
use harness_core::{Event, EventKind, Message, Spend, Usage};

use super::CacheMiss;
use super::format::{NAME_CHARS, counted, grouped, label};

/// The different tools that are named for one turn.
const MAX_TOOLS: usize = 32;

/// One request and its reply.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Turn {
    /// Its number in the report, from 1.
    pub number: usize,
    /// The reply's position in the log.
    pub position: u64,
    /// When the reply was logged, in milliseconds since 1970.
    pub at_ms: u64,
    /// The model that answered.
    pub model: String,
    /// Its tokens and cost.
    pub spend: Spend,
    /// Whether `spend` is an estimate, as the provider reported no usage.
    pub estimated: bool,
    /// What was spent without a reply since the turn before.
    pub other_spend: Spend,
    /// Each tool that it called, and how often.
    pub tools: Vec<(String, usize)>,
    /// What it should have read from the cache and did not.
    pub miss: Option<CacheMiss>,
    /// The size of each of its calls' results, in the order that they came.
    pub results: Vec<ResultSize>,
}

/// How much of a call's result the model was sent. Every later turn pays for it, until it is cleared.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct ResultSize {
    /// The call's id.
    pub call_id: String,
    /// The tool's name.
    pub tool: String,
    /// The bytes of its text.
    pub bytes: u64,
    /// An estimate of its tokens, with its pictures.
    pub tokens: u64,
}

impl ResultSize {
    pub(super) fn of(result: &CallResult) -> Self {
        Self {
            call_id: label(&result.id, NAME_CHARS),
            tool: label(&result.name, NAME_CHARS),
            bytes: result.text().len() as u64,
            tokens: Message::from(result.clone()).estimated_tokens(),
        }
    }
}

impl Turn {
    pub(super) fn new(
        number: usize,
        event: &Event,
        reply: &Reply,
        spend: Spend,
        other_spend: Spend,
    ) -> Self {
        let mut tools: Vec<(String, usize)> = Vec::new();
        for name in reply.message.calls().map(|call| label(&call.name, NAME_CHARS)) {
            match tools.iter().position(|(known, _)| *known == name) {
                Some(at) => tools[at].1 += 1,
                None if tools.len() < MAX_TOOLS => tools.push((name, 1)),
                None => {}
            }
        }
        Self {
            number,
            position: event.position,
            at_ms: event.at_ms,
            model: label(reply.model.as_deref().unwrap_or("unnamed"), NAME_CHARS),
            spend,
            estimated: reply.usage.is_none(),
            other_spend,
            tools,
            miss: None,
            results: Vec::new(),
        }
    }

    /// The size of its request: all input, cached or not.
    pub fn context_tokens(&self) -> u64 {
        self.spend.usage.total_input()
    }

    /// The share of its input that was read from the cache, from 0 to 1.
    pub fn cache_share(&self) -> f64 {
        cache_share(&self.spend.usage)
    }

    pub(super) fn tool_list(&self) -> String {
        let name = |(name, calls): &(String, usize)| match calls {
            1 => name.clone(),
            _ => format!("{name} ×{calls}"),
        };
        let with_sizes = |tool: &(String, usize)| {
            let results = self.results.iter().filter(|result| result.tool == tool.0);
            let sizes: Vec<_> = results.map(|result| grouped(result.tokens)).collect();
            if sizes.is_empty() {
                name(tool)
            } else {
                format!("{} ({})", name(tool), sizes.join(" + "))
            }
        };
        self.tools.iter().map(with_sizes).collect::<Vec<_>>().join(", ")
    }
}

pub(super) fn cache_share(usage: &Usage) -> f64 {
    usage.cache_read as f64 / usage.total_input().max(1) as f64
}

/// A change to the conversation other than adding to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum HistoryChange {
    /// It was shortened.
    #[non_exhaustive]
    Compacted {
        /// How many turns came before.
        after_turn: usize,
        /// The first message that changed, counted from 1.
        message: usize,
        /// About how many tokens that freed.
        freed_tokens: u64,
    },
    /// It was put back, as by an undo.
    #[non_exhaustive]
    Rewound {
        /// How many turns came before.
        after_turn: usize,
        /// How many messages were left.
        messages_left: usize,
    },
}

impl HistoryChange {
    pub(super) fn of(event: &EventKind, after_turn: usize) -> Option<Self> {
        match *event {
            EventKind::Compacted { freed_tokens, first_change, .. } => {
                let message = first_change.saturating_add(1);
                Some(Self::Compacted { after_turn, message, freed_tokens })
            }
            EventKind::Rewound { messages, .. } => {
                Some(Self::Rewound { after_turn, messages_left: messages })
            }
            _ => None,
        }
    }

    /// How many turns came before.
    pub fn after_turn(&self) -> usize {
        let (Self::Compacted { after_turn, .. } | Self::Rewound { after_turn, .. }) = self;
        *after_turn
    }
}

impl fmt::Display for HistoryChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Compacted { message, freed_tokens, .. } => {
                let freed = grouped(freed_tokens);
                write!(f, "compacted from message {message} on, freeing about {freed} tokens")
            }
            Self::Rewound { messages_left, .. } => {
                write!(f, "rewound to {}", counted(messages_left, "message", "messages"))
            }
        }
    }
}
