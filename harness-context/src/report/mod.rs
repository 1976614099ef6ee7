//! Where a session's tokens and money went, and why its cache missed.
//!
//! A report is made from the log alone, so any stored session has one. But no provider says why its
//! cache missed: `cache` infers that from the usage and the events, and some causes stay unknown.
//!
//! `table`, `json` and `html` (with `chart`) print a report. `overview` adds up many sessions.

mod cache;
mod chart;
pub(crate) mod format;
mod html;
mod json;
mod miss;
mod overview;
mod table;
mod turn;

use std::sync::Arc;

use futures::TryStreamExt;
use harness_core::session::{SessionError, Sessions};
use harness_core::{Event, EventKind, Evidence, SessionId, Spend};

use cache::MissDetector;
use format::{PROMPT_CHARS, label};
pub use miss::{CacheMiss, MissCause};
pub use overview::{Overview, ToolStats, Trouble};
pub use turn::{HistoryChange, ResultSize, Turn};

/// A session's tokens and cost by turn, with the cause of each cache miss.
///
/// It displays as a table, serializes as JSON, and makes [a page](Self::to_html). It keeps figures
/// and names, and of the conversation only the start of the first prompt and the latest evidence.
#[derive(Clone, Debug, Default)]
pub struct Report {
    session: Option<SessionId>,
    prompt: Option<String>,
    /// Of the latest run.
    evidence: Option<Arc<Evidence>>,
    turns: Vec<Turn>,
    changes: Vec<HistoryChange>,
    spend: Spend,
    other_spend: Spend,
    /// The part of `other_spend` that no turn has yet.
    trailing_spend: Spend,
    next_position: u64,
    cache: MissDetector,
}

impl Report {
    /// An empty report, to [`record`](Self::record) events in.
    pub fn new() -> Self {
        Self::default()
    }

    /// The report of a stored session, also of one in use.
    pub async fn read(sessions: &Sessions, id: impl AsRef<str>) -> Result<Self, SessionError> {
        let mut report = Self { session: Some(SessionId::new(&id)?), ..Self::default() };
        let mut events = sessions.events(id, 0).await?;
        while let Some(event) = events.try_next().await? {
            report.record(&event);
        }
        Ok(report)
    }

    /// Takes in a session's next event, and returns the turn if it is a reply.
    ///
    /// Events that are not logged, were recorded already, or are another session's change nothing.
    pub fn record(&mut self, event: &Event) -> Option<&Turn> {
        if !event.logged
            || event.position < self.next_position
            || *self.session.get_or_insert_with(|| event.session.clone()) != event.session
        {
            return None;
        }
        self.next_position = event.position.saturating_add(1);
        self.cache.note(event, &self.turns);
        match &event.kind {
            EventKind::Checked { evidence, .. } => self.evidence.clone_from(evidence),
            EventKind::Started { prompt: Some(_), .. } | EventKind::Rewound { .. } => {
                self.evidence = None
            }
            _ => {}
        }
        match &event.kind {
            EventKind::Started { prompt: Some(prompt), .. } => {
                self.prompt.get_or_insert_with(|| label(&prompt.text(), PROMPT_CHARS));
            }
            EventKind::Spent { spend, .. } => {
                self.spend += *spend;
                self.other_spend += *spend;
                self.trailing_spend += *spend;
            }
            EventKind::Reply { reply, spend, .. } => {
                self.spend += *spend;
                let other_spend = std::mem::take(&mut self.trailing_spend);
                self.turns.push(Turn::new(self.turns.len() + 1, event, reply, *spend, other_spend));
                self.cache.judge(reply, &mut self.turns);
                return self.turns.last();
            }
            EventKind::CallFinished { result, .. } => {
                self.turns.last_mut()?.results.push(ResultSize::of(result));
            }
            other => self.changes.extend(HistoryChange::of(other, self.turns.len())),
        }
        None
    }

    /// Every reply in order, those that were later undone too.
    pub fn turns(&self) -> &[Turn] {
        &self.turns
    }

    /// The compactions and rewinds, in order.
    pub fn changes(&self) -> &[HistoryChange] {
        &self.changes
    }

    /// The turns that missed the cache, each with its miss.
    pub fn misses(&self) -> impl Iterator<Item = (&Turn, &CacheMiss)> {
        self.turns.iter().filter_map(|turn| Some((turn, turn.miss.as_ref()?)))
    }

    /// All that was spent, with or without a reply.
    pub fn spend(&self) -> Spend {
        self.spend
    }

    /// The part that has no reply: failed attempts, summaries and tools' own requests.
    pub fn other_spend(&self) -> Spend {
        self.other_spend
    }

    /// The share of all input that was read from the cache, from 0 to 1.
    pub fn cache_share(&self) -> f64 {
        turn::cache_share(&self.spend.usage)
    }

    /// The changes between the turn of this number and the next.
    fn changes_after(&self, turn: usize) -> &[HistoryChange] {
        let start = self.changes.partition_point(|change| change.after_turn() < turn);
        let end = self.changes.partition_point(|change| change.after_turn() <= turn);
        &self.changes[start..end]
    }

    fn peak_context(&self) -> u64 {
        self.turns.iter().map(Turn::context_tokens).max().unwrap_or(0)
    }

    fn miss_total(&self) -> miss::MissTotal {
        self.misses().map(|(_, miss)| miss).collect()
    }

    /// What a reader must know to trust the figures.
    fn caveats(&self) -> impl Iterator<Item = &'static str> {
        let never_cached = self.turns.len() > 1 && !self.cache.has_seen_caching();
        [
            (never_cached, "The provider reported no cache use, so misses cannot be judged."),
            (self.spend.cost.is_none(), "Some or all of the tokens have no known price."),
            (
                self.turns.iter().any(|turn| turn.estimated),
                "Figures marked ~ are estimates, as the provider reported none.",
            ),
        ]
        .into_iter()
        .filter_map(|(applies, caveat)| applies.then_some(caveat))
    }
}
