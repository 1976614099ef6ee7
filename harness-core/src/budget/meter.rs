//! All the budgets of one run, and how an attempt gets room in every one of them.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use tokio::time::Instant;

use super::hold::{Finishing, Held};
use super::{Amount, Balance, Budget, MemoryLedger};
use crate::model::{ModelError, ModelErrorKind, ModelInfo, Request};
use crate::session::{Entry, SessionContext};
use crate::{BoxError, BuildError, Limits, Price, RunContext, Spend, Usage};

/// A smaller cap than this buys nothing, and some providers refuse it.
const LEAST_OUTPUT: u64 = 16;
/// The cap on a reply unless the settings give one. Nearly all models accept it.
const MODEST_OUTPUT: u64 = 8192;
/// Nothing announces what another process settles.
const POLL: Duration = Duration::from_millis(250);

#[derive(Clone, Default)]
pub(crate) struct Meter {
    budgets: Vec<Budget>,
    /// The account of the run's own limits.
    own: Option<MemoryLedger>,
    /// The sessions of the runs that this one works for.
    payers: Vec<SessionContext>,
}

/// Room for one attempt in every budget.
pub(super) struct Reservation {
    holds: Vec<Held>,
    pub(super) worst: Spend,
    pub(super) price: Option<Price>,
}

impl Meter {
    pub(crate) fn add(&mut self, budget: Budget) {
        if !self.budgets.iter().any(|known| Arc::ptr_eq(&known.settled, &budget.settled)) {
            self.budgets.push(budget);
        }
    }

    pub(crate) fn add_payer(&mut self, run: &RunContext) {
        run.meter().budgets.iter().for_each(|budget| self.add(budget.clone()));
        self.payers.extend(run.meter().payers.iter().chain([run.session()]).cloned());
    }

    /// These budgets, and a fresh one for the limits of one run.
    pub(crate) fn for_run(&self, limits: &Limits) -> Self {
        let mut meter = self.clone();
        if limits.total_tokens.is_some() || limits.cost.is_some() {
            let own = meter.own.insert(MemoryLedger::new()).clone();
            meter.budgets.insert(0, Budget::new(limits.total_tokens, limits.cost).with_ledger(own));
        }
        meter
    }

    pub(crate) fn is_limited(&self) -> bool {
        !self.budgets.is_empty()
    }

    pub(crate) fn needs_price(&self) -> bool {
        self.budgets.iter().any(Budget::needs_price)
    }

    /// Takes in what the log says that the run has spent, before a resume too.
    pub(crate) fn catch_up(&self, logged: Spend) {
        if let Some(own) = &self.own {
            own.spent_at_least(Amount::of(logged));
        }
    }

    /// Counts spend that was never reserved.
    pub(crate) fn charge(&self, spend: Spend) {
        drop(self.settle(None, spend));
    }

    /// Counts `spend` everywhere but in the run's own log, whether or not the result is awaited.
    pub(super) fn settle(&self, reserved: Option<Reservation>, spend: Spend) -> Vec<Finishing<()>> {
        self.payers.iter().for_each(|payer| payer.post(Entry::Spent { spend }));
        let unreserved = || self.budgets.iter().map(Held::nothing).collect();
        let mut holds = reserved.map_or_else(unreserved, |reserved| reserved.holds);
        holds.iter_mut().map(|held| held.settle(Amount::of(spend))).collect()
    }

    /// Reserves the worst case of `request`, whose output must then be capped to match.
    pub(super) async fn reserve(
        &self,
        request: &Request,
        model: &ModelInfo,
    ) -> Result<Reservation, ModelError> {
        if self.needs_price() && model.price.is_none() {
            let unknown = BuildError::UnknownPrice(model.name.clone());
            return Err(ModelError::new(ModelErrorKind::Other, unknown.to_string()));
        }
        let size = request.input_size(&model.name);
        let wanted = match (request.settings().max_output_tokens, model.max_output_tokens) {
            (asked, Some(most)) => asked.unwrap_or(MODEST_OUTPUT).min(most),
            (Some(asked), None) => asked,
            (None, None) => {
                model.context_window.saturating_sub(size.likely).clamp(LEAST_OUTPUT, MODEST_OUTPUT)
            }
        };
        let worst = |output| worst_case(size.at_most, output, model.price);
        let began = Instant::now();
        loop {
            // Listening starts before looking, so that no settlement is missed.
            let mut news: Vec<_> =
                self.budgets.iter().map(|each| each.settled.notified()).collect();
            let (mut output, mut balances) = (wanted, Vec::new());
            for budget in &self.budgets {
                let balance = budget.balance().await.map_err(ledger_failed)?;
                // What others have reserved may come back, so it is waited for and cuts no reply short.
                let with = |output| balance.spent + Amount::of(worst(output));
                let least = LEAST_OUTPUT.min(wanted);
                output = largest(least, output, |output| with(output).is_within(budget.limit()))
                    .ok_or_else(|| used_up(budget, balance.spent, worst(least)))?;
                balances.push(balance);
            }
            let worst = worst(output);
            let at = match self.hold_all(Amount::of(worst)).await.map_err(ledger_failed)? {
                Ok(holds) => return Ok(Reservation { holds, worst, price: model.price }),
                Err(at) => at,
            };
            let patience = self.budgets[at].wait.saturating_sub(began.elapsed());
            if patience.is_zero() {
                return Err(still_reserved(&self.budgets[at], balances[at], worst));
            }
            let _ = tokio::time::timeout(patience.min(POLL), news.swap_remove(at)).await;
        }
    }

    /// A hold in every budget, or else in none and the place of the one that is full. Nobody waits
    /// with a hold in hand, so there is no deadlock.
    async fn hold_all(&self, amount: Amount) -> Result<Result<Vec<Held>, usize>, BoxError> {
        let mut holds = Vec::new();
        for (at, budget) in self.budgets.iter().enumerate() {
            match Held::take(budget, amount).await? {
                Some(held) => holds.push(held),
                None => {
                    release(holds).await;
                    return Ok(Err(at));
                }
            }
        }
        Ok(Ok(holds))
    }
}

impl Reservation {
    pub(super) async fn release(self) {
        release(self.holds).await;
    }
}

async fn release(mut holds: Vec<Held>) {
    join_all(holds.iter_mut().map(|held| held.settle(Amount::default()))).await;
}

/// All of the input under whichever heading is dearest.
fn worst_case(input: u64, output: u64, price: Option<Price>) -> Spend {
    let cached = |read, write| Spend::new(Usage::new(0, output).with_cache(read, write), price);
    let dearer = |a: Spend, b: Spend| if b.cost > a.cost { b } else { a };
    let fresh = Spend::new(Usage::new(input, output), price);
    dearer(dearer(fresh, cached(0, input)), cached(input, 0))
}

/// The largest number from `least` to `most` that fits.
fn largest(mut least: u64, mut most: u64, fits: impl Fn(u64) -> bool) -> Option<u64> {
    if fits(most) {
        return Some(most);
    }
    if !fits(least) {
        return None;
    }
    while least + 1 < most {
        let middle = u64::midpoint(least, most);
        if fits(middle) { least = middle } else { most = middle }
    }
    Some(least)
}

fn used_up(budget: &Budget, spent: Amount, least: Spend) -> ModelError {
    let (limit, least) = (budget.limit(), Amount::of(least));
    let kind = shortage(budget, spent + least);
    let [least, limit, spent] = [least, limit, spent].map(|amount| match kind {
        ModelErrorKind::CostBudget => amount.cost.to_string(),
        _ => format!("{} tokens", amount.tokens),
    });
    let reason = format!(
        "the next request (allowing {least}) does not fit the limit of {limit}, with {spent} spent"
    );
    ModelError::new(kind, reason)
}

fn still_reserved(budget: &Budget, balance: Balance, worst: Spend) -> ModelError {
    let reason = format!(
        "other requests kept the rest of the budget reserved for {:?}; try again, or raise it",
        budget.wait
    );
    ModelError::new(shortage(budget, balance.spent + balance.reserved + Amount::of(worst)), reason)
}

fn shortage(budget: &Budget, needed: Amount) -> ModelErrorKind {
    match budget.needs_price() && needed.tokens <= budget.limit().tokens {
        true => ModelErrorKind::CostBudget,
        false => ModelErrorKind::TokenBudget,
    }
}

fn ledger_failed(error: BoxError) -> ModelError {
    let reason = format!("the request was not sent, as the budget's ledger failed: {error}");
    ModelError::new(ModelErrorKind::Other, reason).with_source(error)
}
