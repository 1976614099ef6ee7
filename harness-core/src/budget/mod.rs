//! Hard limits on tokens and money.
//!
//! Each attempt at a request reserves its worst case from every [`Budget`] of its run, and settles
//! on what it used. So runs that share a budget never pass it together. The price is that a request
//! may wait, be capped or be refused although it would have fitted.
//!
//! The promise assumes that prices are right, that the provider keeps to the output cap, that the
//! tools and the system prompt are at most a quarter over their estimate, and that every attempt
//! goes through [`Request::send_to`](crate::model::Request::send_to). `docs/models/budget.md` has
//! the details.

// An `attempt` asks the run's `meter` for a reservation. The meter bounds the input (`size`), finds
// how much output there is `room` for, and takes a `hold` in each budget's `ledger`.

mod attempt;
mod hold;
mod ledger;
mod meter;
mod room;
mod size;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use tokio::sync::Notify;

pub(crate) use attempt::Attempt;
pub use ledger::{Amount, Balance, Hold, Ledger, MemoryLedger};
pub(crate) use meter::Meter;

use crate::{BoxError, Cost};

/// A limit on tokens or money that runs share, and together never pass. Clones are the same budget.
///
/// Give it to a [loop](crate::LoopBuilder::budget) or a [task](crate::Task::budget). The
/// [module](self) says what the promise assumes.
#[derive(Clone)]
pub struct Budget {
    tokens: Option<u64>,
    cost: Option<Cost>,
    wait: Duration,
    ledger: Arc<dyn Ledger>,
    /// Its address is also the budget's identity.
    in_process: Arc<InProcess>,
}

/// What the requests of this process tell each other about a budget.
#[derive(Default)]
struct InProcess {
    settled: Notify,
    /// Whether two have ever drawn on it at once.
    is_contended: AtomicBool,
}

impl Budget {
    /// A budget of input and output tokens, cached or not.
    pub fn tokens(tokens: u64) -> Self {
        Self::new(Some(tokens), None)
    }

    /// A budget of US dollars. Every model that draws on it must have a price.
    pub fn usd(usd: f64) -> Self {
        Self::new(None, Some(Cost::from_usd(usd)))
    }

    fn new(tokens: Option<u64>, cost: Option<Cost>) -> Self {
        let (wait, ledger) = (Duration::from_secs(600), Arc::new(MemoryLedger::new()));
        Self { tokens, cost, wait, ledger, in_process: Arc::default() }
    }

    /// Keeps the account in `ledger`, in place of this process's memory.
    pub fn with_ledger(self, ledger: impl Ledger) -> Self {
        Self { ledger: Arc::new(ledger), in_process: Arc::default(), ..self }
    }

    /// Sets how long a request waits while others have reserved the rest: ten minutes by default.
    pub fn with_wait(self, wait: Duration) -> Self {
        Self { wait, ..self }
    }

    /// What is spent and what is reserved just now.
    pub async fn balance(&self) -> Result<Balance, BoxError> {
        hold::call_ledger(self.ledger.balance()).await
    }

    pub(crate) fn needs_price(&self) -> bool {
        self.cost.is_some()
    }

    fn limit(&self) -> Amount {
        let cost = self.cost.unwrap_or(Cost::from_nano_usd(u64::MAX));
        Amount::new(self.tokens.unwrap_or(u64::MAX), cost)
    }
}

impl fmt::Debug for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Budget")
            .field("tokens", &self.tokens)
            .field("cost", &self.cost)
            .finish_non_exhaustive()
    }
}
