//! Clearing by price.
//!
//! Old results pay rent: their cache-read price, on every turn. Clearing them stops that, and costs
//! one rewrite of the cache from there on. As in renting or buying skis, with no view of the future
//! the time to buy is when the rent paid has reached the price.

use std::ops::Range;

use harness_core::compact::{Compaction, HistoryEdit};
use harness_core::message::{Block, Role, ToolCall};
use harness_core::{BoxError, Compactor, Message, async_trait};
use serde_json::Value;

use super::start_of_last;

/// A shorter argument says what the call was, as a path or a plain command does.
const BULKY_ARGUMENT_BYTES: usize = 80;
/// Prices of a cache read and a cache write, relative to fresh input, where the model has none.
const USUAL_PRICES: (f64, f64) = (0.1, 1.25);

/// The first tier: replaces old results and bulky old arguments with a stub that says how to read
/// them again. Every call, and all that the user and the model said, stays.
///
/// It clears in batches: when the rent that they have cost matches the price of rewriting the cache,
/// when the cache is cold anyway, and when the window is full.
#[derive(Clone, Debug)]
pub struct ClearResults {
    keep_turns: usize,
}

impl Default for ClearResults {
    fn default() -> Self {
        Self { keep_turns: 10 }
    }
}

impl ClearResults {
    /// Keeps the last 10 turns whole.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how many turns stay whole unless the window forces otherwise. The last always does.
    pub fn keep_turns(self, turns: usize) -> Self {
        Self { keep_turns: turns.max(1) }
    }
}

/// The accounts of the messages that are not yet settled, kept from turn to turn.
#[derive(Default)]
struct Accounts {
    /// What clearing each turn would free.
    freeable: Vec<u64>,
    /// The sum of that over the turns that are old enough.
    due: u64,
    /// The sum of `due` over the requests so far.
    rent: u64,
    /// The tokens that the provider has cached, and those that it has yet to see.
    cached: u64,
    fresh: u64,
}

impl Accounts {
    fn add(&mut self, tokens: u64, freeable: u64, starts_turn: bool, keep_turns: usize) {
        if starts_turn {
            self.cached += std::mem::take(&mut self.fresh);
            self.freeable.push(0);
            self.due += self.freeable.iter().rev().nth(keep_turns).unwrap_or(&0);
            self.rent += self.due;
        }
        self.fresh += tokens;
        if let Some(turn) = self.freeable.last_mut() {
            *turn += freeable;
        }
    }
}

#[async_trait]
impl Compactor for ClearResults {
    fn is_due(&self, history: &Compaction) -> bool {
        let key = format!("clear-results-{}", self.keep_turns);
        history.is_full()
            || history.request().memo(&key, |accounts: &mut Accounts, new| {
                let numbered = (history.messages().len() - new.len()..).zip(new);
                for (at, message) in
                    numbered.filter(|(at, _)| *at >= history.request().settled().end)
                {
                    let freeable = cleared(history, at).map_or(0, |(_, freed)| freed);
                    accounts.add(
                        history.count(message),
                        freeable,
                        message.role() == Role::Assistant,
                        self.keep_turns,
                    );
                }
                let (read, write) = cache_prices(history);
                let rewritten = accounts.cached.saturating_sub(accounts.due);
                let has_paid = accounts.rent as f64 * read >= rewritten as f64 * (write - read);
                accounts.due > 0 && (has_paid || history.is_cache_cold())
            })
    }

    async fn compact(&self, history: &Compaction) -> Result<HistoryEdit, BoxError> {
        if !history.is_full() {
            return Ok(clear(
                history,
                history.request().settled().end..start_of_last(self.keep_turns, history),
            ));
        }
        // Only a summary can follow instructions.
        if history.instructions().is_some_and(|instructions| !instructions.is_empty()) {
            return Ok(HistoryEdit::new());
        }
        // Recent turns go only if that makes room, or if the request cannot be sent otherwise.
        let keeps =
            std::iter::successors(Some(self.keep_turns), |keep| (*keep > 1).then_some(keep / 2));
        let edits: Vec<_> =
            keeps.map(|keep| clear(history, 0..start_of_last(keep, history))).collect();
        let fits = |edit: &&HistoryEdit| {
            history.after(edit).is_ok_and(|after| after.tokens() <= history.model().context_window)
        };
        let relieving = edits.iter().find(|edit| history.is_relieved_by(edit));
        Ok(relieving
            .or_else(|| edits.iter().find(fits))
            .or(edits.last())
            .cloned()
            .unwrap_or_default())
    }
}

/// Of a cache read and a cache write, in any one unit.
fn cache_prices(history: &Compaction) -> (f64, f64) {
    match history.model().price {
        // Where writing has no price of its own, a rewrite is billed as fresh input.
        Some(price) if price.input.as_nano_usd() > 0 => {
            (price.cache_read.as_usd(), price.cache_write.max(price.input).as_usd())
        }
        _ => USUAL_PRICES,
    }
}

pub(super) fn clear(history: &Compaction, range: Range<usize>) -> HistoryEdit {
    let stubs = range.filter_map(|at| Some((at, cleared(history, at)?.0)));
    stubs.fold(HistoryEdit::new(), |edit, (at, stub)| edit.replace(at..at + 1, [stub]))
}

/// Message `at` with its bulk cleared, and the tokens that frees, if it frees any.
fn cleared(history: &Compaction, at: usize) -> Option<(Message, u64)> {
    let (message, stub) = (&history.messages()[at], history.stub(at));
    let shorter = match message.result() {
        Some(result) => {
            let mut result = result.clone();
            result.content = vec![Block::text(&stub)];
            result.into()
        }
        None if message.calls().any(|call| call.arguments.len() > BULKY_ARGUMENT_BYTES) => message
            .with_content(message.content().iter().map(|block| match block {
                Block::Call(call) => without_bulk(call, &stub).into(),
                other => other.clone(),
            })),
        None => return None,
    };
    // A stub is never put in the place of a stub, whose id may be a token shorter.
    let freed =
        history.count(message).checked_sub(history.count(&shorter)).filter(|freed| *freed > 2)?;
    Some((shorter, freed))
}

fn without_bulk(call: &ToolCall, stub: &str) -> ToolCall {
    let mut call = call.clone();
    // Arguments that were cut short are of no use to anyone.
    let mut input = call.input().unwrap_or_else(|_| Value::Object(Default::default()));
    // One stub leads to all of a call's arguments, so further bulky ones are left out.
    let mut stub = Some(stub);
    if let Some(fields) = input.as_object_mut() {
        fields.retain(|name, value| {
            let is_bulky = !name.contains("path")
                && value.as_str().is_some_and(|text| text.len() > BULKY_ARGUMENT_BYTES);
            !is_bulky || stub.take().map(|stub| *value = stub.into()).is_some()
        });
    }
    call.arguments = input.to_string();
    call
}
