//! Judges each reply's usage against what the request before it should have left in the cache.

use std::collections::HashMap;
use std::time::Duration;

use harness_core::message::{Block, Role};
use harness_core::model::Reply;
use harness_core::{Cost, Event, EventKind, Message, Price, Usage};

use super::format::{NAME_CHARS, label};
use super::{CacheMiss, MissCause, Turn};

/// A cache may leave out the last, partial block of a request.
const BLOCK: u64 = 128;
/// The largest minimum that a provider sets for caching, and the coarsest step of an automatic cache.
const LARGEST_STEP: u64 = 4096;
/// For a log that does not say: the shortest that is usual.
const USUAL_LIFE: Duration = Duration::from_secs(300);

#[derive(Clone, Debug, Default)]
pub(super) struct MissDetector {
    models: HashMap<String, ModelCache>,
    /// The index of the turn whose request the next one extends.
    baseline: Option<usize>,
    /// When the last request went out.
    sent_ms: u64,
    /// When the next request went out, if a reply comes now: the log has no entry for a request.
    ready_ms: u64,
    since: SinceRequest,
}

/// What happened between two requests.
#[derive(Clone, Debug, Default)]
struct SinceRequest {
    prefix_change: Option<String>,
    /// The index of the first message that changed, and how.
    edit: Option<(usize, MissCause)>,
    /// An estimate of what joined the conversation, which no cache could have had.
    new_tokens: u64,
}

/// What a model's usage has shown of its cache.
#[derive(Clone, Debug, Default)]
struct ModelCache {
    reports_writes: bool,
    /// The smallest request that it is known to cache. `None` until it reports any caching.
    minimum: Option<u64>,
    /// Shortfalls that are misses only if it turns out to cache requests as small as theirs.
    possible_misses: Vec<PossibleMiss>,
}

#[derive(Clone, Debug)]
struct PossibleMiss {
    turn: usize,
    expected: u64,
    miss: CacheMiss,
}

impl MissDetector {
    pub(super) fn has_seen_caching(&self) -> bool {
        self.models.values().any(|cache| cache.minimum.is_some())
    }

    pub(super) fn note(&mut self, event: &Event, turns: &[Turn]) {
        let since = &mut self.since;
        match &event.kind {
            // A failed attempt is logged along with the reply that followed it.
            EventKind::Reply { .. } | EventKind::Spent { .. } => return,
            EventKind::Started { prompt: Some(message), .. }
            | EventKind::Message { message, .. } => since.add(message),
            EventKind::CallFinished { result, .. } => {
                since.add(&Message::new(Role::Tool, [Block::Result(result.clone())]));
            }
            EventKind::Checked { feedback, .. } => since.add(&Message::note(feedback)),
            EventKind::PrefixChanged { first_difference, .. } => {
                since.prefix_change = Some(label(first_difference, NAME_CHARS));
            }
            EventKind::Compacted { first_change, .. } => {
                since.edited(*first_change, |message| MissCause::Compacted { message });
            }
            EventKind::Rewound { to, messages, .. } => {
                self.baseline = turns.partition_point(|turn| turn.position < *to).checked_sub(1);
                since.new_tokens = 0;
                since.edited(*messages, |message| MissCause::Rewound { message });
            }
            _ => {}
        }
        self.ready_ms = event.at_ms;
    }

    /// Judges the last of `turns`, and earlier ones that had to wait for what it shows.
    pub(super) fn judge(&mut self, reply: &Reply, turns: &mut [Turn]) {
        let Some(turn) = turns.last() else { return };
        let index = turns.len() - 1;
        let (model, usage, at_ms) = (turn.model.clone(), turn.spend.usage, turn.at_ms);
        if let Some(before) = self.baseline.map(|baseline| &turns[baseline])
            && !(before.estimated || turn.estimated)
            && let Some(possible) = self.shortfall(before, turn, reply)
        {
            let cache = self.models.entry(before.model.clone()).or_default();
            cache.record_or_defer(possible, turns);
        }
        self.models.entry(model).or_default().observe(&usage, turns);

        (self.baseline, self.sent_ms, self.ready_ms) = (Some(index), self.ready_ms, at_ms);
        self.since = SinceRequest::default();
        self.since.add(&reply.message);
    }

    fn shortfall(&self, before: &Turn, turn: &Turn, reply: &Reply) -> Option<PossibleMiss> {
        let (old, new) = (before.spend.usage, turn.spend.usage);
        let is_exact = self.models.get(&before.model).is_some_and(|cache| cache.reports_writes);
        let left = if is_exact { cached(&old) } else { old.total_input() };
        let has_shrunk = self.since.edit.is_some() || new.total_input() < old.total_input();
        let fresh = if has_shrunk { self.since.new_tokens } else { 0 };
        let expected = left.min(new.total_input().saturating_sub(fresh));
        let tokens = expected.saturating_sub(new.cache_read);

        let cause = self.cause(before, turn, reply.cache_life.unwrap_or(USUAL_LIFE));
        // An automatic cache may grow in large steps, but it does not fall back.
        let is_lagging = !is_exact
            && matches!(cause, MissCause::Unknown | MissCause::Expired { .. })
            && tokens < LARGEST_STEP
            && new.cache_read > 0
            && new.cache_read.saturating_add(BLOCK) >= old.cache_read;
        let cost = reply.price.map(|price| extra_cost(price, new, tokens));
        let miss = CacheMiss { cause, tokens, cost };
        (tokens > BLOCK && !is_lagging).then_some(PossibleMiss {
            turn: turn.number - 1,
            expected,
            miss,
        })
    }

    fn cause(&self, before: &Turn, turn: &Turn, life: Duration) -> MissCause {
        if before.model != turn.model {
            return MissCause::ModelChanged { from: before.model.clone(), to: turn.model.clone() };
        }
        if let Some(first_difference) = self.since.prefix_change.clone() {
            return MissCause::PrefixChanged { first_difference };
        }
        let idle = Duration::from_millis(self.ready_ms.saturating_sub(self.sent_ms));
        let has_expired = self.sent_ms > 0 && idle >= life;
        match &self.since.edit {
            // An edit is not to blame for a cache that was gone already.
            Some((_, cause)) if !has_expired || turn.spend.usage.cache_read > 0 => cause.clone(),
            _ if has_expired => {
                MissCause::Expired { idle_seconds: idle.as_secs(), life_seconds: life.as_secs() }
            }
            _ => MissCause::Unknown,
        }
    }
}

impl SinceRequest {
    fn add(&mut self, message: &Message) {
        self.new_tokens = self.new_tokens.saturating_add(message.estimated_tokens());
    }

    fn edited(&mut self, index: usize, cause: impl FnOnce(usize) -> MissCause) {
        if self.edit.as_ref().is_none_or(|(first, _)| index < *first) {
            self.edit = Some((index, cause(index.saturating_add(1))));
        }
    }
}

impl ModelCache {
    fn record_or_defer(&mut self, possible: PossibleMiss, turns: &mut [Turn]) {
        if self.minimum.is_some_and(|minimum| minimum <= possible.expected) {
            turns[possible.turn].miss = Some(possible.miss);
        } else {
            self.possible_misses.push(possible);
        }
    }

    fn observe(&mut self, usage: &Usage, turns: &mut [Turn]) {
        if usage.cache_write > 0 && !std::mem::replace(&mut self.reports_writes, true) {
            // It says what it writes, so the requests before this one left nothing.
            self.possible_misses.clear();
        }
        let known = Some(usage.cache_read).filter(|read| *read > 0).unwrap_or(usage.cache_write);
        let known = known.min(LARGEST_STEP);
        if known > 0 && self.minimum.is_none_or(|minimum| known < minimum) {
            self.minimum = Some(known);
            std::mem::take(&mut self.possible_misses)
                .into_iter()
                .for_each(|old| self.record_or_defer(old, turns));
        }
    }
}

fn cached(usage: &Usage) -> u64 {
    usage.cache_read.saturating_add(usage.cache_write)
}

/// How much less `usage` would have cost with `missed` more of its input read from the cache.
fn extra_cost(price: Price, usage: Usage, missed: u64) -> Cost {
    let rewritten = missed.min(usage.cache_write);
    let hit = Usage::new(usage.input.saturating_sub(missed - rewritten), usage.output)
        .with_cache(usage.cache_read.saturating_add(missed), usage.cache_write - rewritten);
    Cost::from_nano_usd(
        price.cost(&usage).as_nano_usd().saturating_sub(price.cost(&hit).as_nano_usd()),
    )
}
