//! Clearing by price.
//!
//! Old results pay rent: their cache-read price, on every turn. Clearing them stops that, and costs
//! one rewrite of the cache from there on. As in renting or buying skis, with no view of the future
//! the time to buy is when the rent paid has reached the price.

use std::ops::Range;

use harness_core::__private::{is_check_failure, is_whole_check_failure};
use harness_core::compact::{Compaction, HistoryEdit};
use harness_core::message::{Block, Role, ToolCall};
use harness_core::{BoxError, Compactor, Message, async_trait};
use serde_json::Value;

use super::start_of_last;
use crate::knowledge::skill_tool::loads_skill_in_use;

/// A shorter argument says what the call was, as a path or a plain command does.
const BULKY_ARGUMENT_BYTES: usize = 80;
/// How many tokens of the opening are worth rewriting to free one.
const OPENING_PER_FREED: u64 = 4;
/// Prices of a cache read and a cache write, relative to fresh input, where the model has none.
const USUAL_PRICES: (f64, f64) = (0.1, 1.25);

/// The first tier: replaces old results, old failures of checks and bulky old arguments with a stub
/// that says how to read them again. Every call, all that the user and the model said, and the
/// text of a skill that is in use stay.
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
struct RentAccounts {
    /// What clearing each turn would free.
    freeable: Vec<u64>,
    /// The sum of that over the turns that are old enough.
    due: u64,
    /// The sum of `due` over the requests so far.
    rent: u64,
    /// The tokens that the provider has cached, and those that it has yet to see.
    cached: u64,
    fresh: u64,
    /// What clearing the latest failure of a check would free. It pays no rent until another has
    /// replaced it, since the loop would only tell it again.
    failure: u64,
}

impl RentAccounts {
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
            || history.request().memo(&key, |accounts: &mut RentAccounts, new| {
                let numbered = (history.messages().len() - new.len()..).zip(new);
                for (at, message) in
                    numbered.filter(|(at, _)| *at >= history.request().settled().end)
                {
                    let mut freeable = match cleared(history, at) {
                        Some((_, freed)) if !is_skill_in_use(history, at) => freed,
                        _ => 0,
                    };
                    if is_whole_check_failure(message) {
                        freeable = std::mem::replace(&mut accounts.failure, freeable);
                    } else if is_check_failure(message) {
                        accounts.failure += std::mem::take(&mut freeable);
                    }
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
            let start = opening_failure(history).unwrap_or(history.request().settled().end);
            return Ok(clear(history, start..start_of_last(self.keep_turns, history)));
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
        // A skill goes last of all. It can be loaded again.
        let with_skills = || stubs(history, 0..start_of_last(1, history));
        Ok(relieving.or_else(|| edits.iter().find(fits)).cloned().unwrap_or_else(with_skills))
    }
}

/// A failure from before the first reply. The first clearing takes it too, unless that means
/// rewriting a far longer prompt.
fn opening_failure(history: &Compaction) -> Option<usize> {
    let opening = history.messages().get(..history.request().settled().end)?;
    let before_replies = opening.iter().take_while(|message| message.role() != Role::Assistant);
    let at = before_replies.clone().position(is_check_failure)?;
    let tokens: u64 = before_replies.clone().map(|message| history.count(message)).sum();
    let is_worth_it = tokens <= OPENING_PER_FREED * cleared(history, at)?.1;
    (before_replies.count() == opening.len() && is_worth_it).then_some(at)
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
    stubs(history, range.filter(|at| !is_skill_in_use(history, *at)))
}

/// Whether message `at` is the text of a skill that the model is following.
fn is_skill_in_use(history: &Compaction, at: usize) -> bool {
    let (earlier, message) = (&history.messages()[..at], &history.messages()[at]);
    let Some(result) = message.result().filter(|result| !result.is_error()) else { return false };
    let reply = earlier.iter().rfind(|message| message.role() == Role::Assistant);
    let call = reply.and_then(|reply| reply.calls().find(|call| call.id == result.id));
    call.is_some_and(|call| loads_skill_in_use(call, history))
}

fn stubs(history: &Compaction, places: impl Iterator<Item = usize>) -> HistoryEdit {
    let stubs = places.filter_map(|at| Some((at, cleared(history, at)?.0)));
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
        None if is_check_failure(message) => Message::note(format!("A check failed: {stub}")),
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
            let bytes = match &*value {
                Value::String(text) if !name.contains("path") => text.len(),
                Value::Array(_) if name == "edits" => value.to_string().len(),
                _ => 0,
            };
            let is_bulky = bytes > BULKY_ARGUMENT_BYTES;
            !is_bulky || stub.take().map(|stub| *value = stub.into()).is_some()
        });
    }
    call.arguments = input.to_string();
    call
}
