//! A cache miss, its cause, and how both read.

use std::fmt;

use harness_core::Cost;

use super::format::{duration, grouped, money};

/// Input that the request before left in the cache, or would have, and that was paid for again.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CacheMiss {
    /// Why.
    pub cause: MissCause,
    /// How many tokens.
    pub tokens: u64,
    /// What they cost beyond reading them from the cache, if the price is known.
    pub cost: Option<Cost>,
}

/// Why the cache missed.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(tag = "cause", rename_all = "snake_case")]
#[non_exhaustive]
pub enum MissCause {
    /// Another model answered.
    #[non_exhaustive]
    ModelChanged {
        /// The model before.
        from: String,
        /// The model now.
        to: String,
    },
    /// The tools or the system prompt changed.
    #[non_exhaustive]
    PrefixChanged {
        /// The first that differs, as `tool NAME` or `section NAME`.
        first_difference: String,
    },
    /// The history was compacted.
    #[non_exhaustive]
    Compacted {
        /// The first message that differs, counted from 1.
        message: usize,
    },
    /// The conversation was put back, as by an undo.
    #[non_exhaustive]
    Rewound {
        /// The first message that differs, counted from 1.
        message: usize,
    },
    /// The cache went unused for longer than it lives.
    #[non_exhaustive]
    Expired {
        /// The time between the two requests.
        idle_seconds: u64,
        /// How long the cache lives.
        life_seconds: u64,
    },
    /// The log shows no reason. Providers evict entries, and send requests to other machines.
    Unknown,
}

impl MissCause {
    /// A heading for all misses of this kind.
    pub(super) fn heading(&self) -> &'static str {
        match self {
            Self::ModelChanged { .. } => "Another model",
            Self::PrefixChanged { .. } => "Tools or prompt changed",
            Self::Compacted { .. } => "Compaction",
            Self::Rewound { .. } => "Rewind",
            Self::Expired { .. } => "Expiry",
            Self::Unknown => "Unknown",
        }
    }
}

impl fmt::Display for MissCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ModelChanged { from, to } => write!(f, "the model changed from {from} to {to}"),
            Self::PrefixChanged { first_difference } => write!(f, "{first_difference} changed"),
            Self::Compacted { message } => write!(f, "a compaction changed message {message}"),
            Self::Rewound { message } => write!(f, "a rewind changed message {message}"),
            Self::Expired { idle_seconds, life_seconds } => {
                let (idle, life) = (duration(*idle_seconds), duration(*life_seconds));
                write!(f, "the cache expired (idle for {idle}, and it lives {life})")
            }
            Self::Unknown => f.write_str("the log shows no cause"),
        }
    }
}

impl fmt::Display for CacheMiss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cache miss of {} tokens", grouped(self.tokens))?;
        if self.cost.is_some() {
            write!(f, " ({} extra)", money(self.cost))?;
        }
        write!(f, ": {}", self.cause)
    }
}

/// Several misses, added up.
pub(super) struct MissTotal {
    pub(super) count: usize,
    pub(super) tokens: u64,
    pub(super) cost: Option<Cost>,
}

impl<'a> FromIterator<&'a CacheMiss> for MissTotal {
    fn from_iter<I: IntoIterator<Item = &'a CacheMiss>>(misses: I) -> Self {
        let add = |(a, b): (Cost, Cost)| a.as_nano_usd().saturating_add(b.as_nano_usd());
        let none = Self { count: 0, tokens: 0, cost: Some(Cost::default()) };
        misses.into_iter().fold(none, |total, miss| Self {
            count: total.count + 1,
            tokens: total.tokens.saturating_add(miss.tokens),
            cost: total.cost.zip(miss.cost).map(add).map(Cost::from_nano_usd),
        })
    }
}
