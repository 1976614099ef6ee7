//! Compactors, each of which works alone, and the chain that tries them in turn.
//!
//! `clear` needs no model and loses nothing that cannot be read again, but frees only what calls and
//! their results took. `summarize` frees more, and costs a request and some detail. Either changes the
//! history, so the provider's cache must be written again from the first change on.

mod clear;
mod summarize;

use std::fmt;
use std::sync::Arc;

use harness_core::compact::{Compaction, DropMiddle, HistoryEdit};
use harness_core::{BoxError, Compactor, async_trait};

pub use clear::ClearResults;
pub use summarize::Summarize;

/// Compactors from the gentlest to the bluntest. It takes the first edit that leaves room to go on;
/// a tier that fails, or frees too little, gives way to the next.
///
/// Each tier sees the same history, so a summary is made from what the provider has cached.
///
/// ```
/// use harness_context::{ClearResults, Tiers};
/// use harness_core::compact::DropMiddle;
///
/// let without_a_model = Tiers::new(ClearResults::new().keep_turns(20)).then(DropMiddle);
/// ```
#[derive(Clone)]
pub struct Tiers(Vec<Arc<dyn Compactor>>);

impl Tiers {
    /// Starts with the gentlest.
    pub fn new(first: impl Compactor) -> Self {
        Self(vec![Arc::new(first)])
    }

    /// Adds one for when those before it are not enough.
    pub fn then(mut self, next: impl Compactor) -> Self {
        self.0.push(Arc::new(next));
        self
    }
}

/// [`ClearResults`], then [`Summarize`], then [`DropMiddle`].
impl Default for Tiers {
    fn default() -> Self {
        Self::new(ClearResults::new()).then(Summarize::new()).then(DropMiddle)
    }
}

#[async_trait]
impl Compactor for Tiers {
    fn is_due(&self, history: &Compaction) -> bool {
        self.0.iter().any(|tier| tier.is_due(history))
    }

    async fn compact(&self, history: &Compaction) -> Result<HistoryEdit, BoxError> {
        let mut tried = Vec::new();
        for tier in self.0.iter().filter(|tier| tier.is_due(history)) {
            match tier.compact(history).await.and_then(|edit| Ok((history.after(&edit)?, edit))) {
                Ok((_, edit)) if edit.is_empty() => {}
                Ok((_, edit)) if !history.is_full() || history.is_relieved_by(&edit) => {
                    return Ok(edit);
                }
                Ok(too_little) => tried.push(too_little),
                Err(error) => history
                    .warn(format!("one way to compact failed, so the next is tried: {error}")),
            }
        }
        // None left much room: the gentlest that is no longer full, or else the one that frees most.
        let best =
            tried.into_iter().min_by_key(|(after, _)| after.is_full().then(|| after.tokens()));
        Ok(best.map(|(_, edit)| edit).unwrap_or_default())
    }
}

impl fmt::Debug for Tiers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Tiers").field(&self.0.len()).finish()
    }
}

/// Where the last `turns` turns start; 0 if there are no more than that.
fn start_of_last(turns: usize, history: &Compaction) -> usize {
    let replies = history.messages().iter().enumerate().rev();
    let mut replies =
        replies.filter(|(_, message)| message.role() == harness_core::message::Role::Assistant);
    replies.nth(turns.saturating_sub(1)).map_or(0, |(at, _)| at)
}
