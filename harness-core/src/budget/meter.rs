//! All the budgets of one run, and how an attempt gets room in every one of them.

use std::collections::HashMap;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::future::join_all;
use tokio::time::Instant;

use super::hold::{FinishOnDrop, HoldGuard};
use super::room::{CapSupport, Room, RoomRequest, SAFE_OUTPUT, largest};
use super::{Amount, Balance, Budget, MemoryLedger};
use crate::model::{ModelError, ModelErrorKind, ModelInfo, Request};
use crate::session::SessionContext;
use crate::{BoxError, BuildError, Cost, Limits, Price, RunContext, Spend, Usage, lock};

/// How often a waiting request looks again, as nothing announces what another process settles.
const POLL: Duration = Duration::from_millis(250);
/// The input that the results of one web search are taken to add. No vendor states a limit.
const SEARCH_TOKENS: u64 = 16_000;

#[derive(Clone, Default)]
pub(crate) struct Meter {
    budgets: Vec<Budget>,
    /// The account of the run's own limits.
    own: Option<MemoryLedger>,
    /// The sessions of the runs that this one works for.
    payers: Vec<SessionContext>,
    output_facts: Arc<Mutex<OutputFacts>>,
}

/// What one run has found out about its models' output.
#[derive(Default)]
struct OutputFacts {
    cap_support_by_model: HashMap<String, CapSupport>,
    has_long_replies: bool,
}

/// Room for one attempt in every budget.
pub(super) struct Reservation {
    holds: Vec<HoldGuard>,
    input: u64,
    pub(super) room: Room,
    pub(super) price: Option<Price>,
}

impl Meter {
    pub(crate) fn add(&mut self, budget: Budget) {
        if !self.budgets.iter().any(|known| Arc::ptr_eq(&known.in_process, &budget.in_process)) {
            self.budgets.push(budget);
        }
    }

    pub(crate) fn add_budgets_of(&mut self, other: &Self) {
        other.budgets.iter().for_each(|budget| self.add(budget.clone()));
    }

    pub(crate) fn add_payer(&mut self, run: &RunContext) {
        self.add_budgets_of(run.meter());
        self.payers.extend(run.meter().payers.iter().chain([run.session()]).cloned());
    }

    /// These budgets, and a fresh one for the limits of one run.
    pub(crate) fn for_run(&self, limits: &Limits) -> Self {
        let mut meter = Self { output_facts: Arc::default(), ..self.clone() };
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
    pub(super) fn settle(
        &self,
        reserved: Option<Reservation>,
        spend: Spend,
    ) -> Vec<FinishOnDrop<()>> {
        self.payers.iter().for_each(|payer| payer.log_spend(spend));
        let unreserved = || self.budgets.iter().map(HoldGuard::nothing).collect();
        let mut holds = reserved.map_or_else(unreserved, |reserved| reserved.holds);
        holds.iter_mut().map(|held| held.settle(Amount::of(spend))).collect()
    }

    /// A reply was cut short, so the next ones get all that is unspent, even if others must wait.
    pub(crate) fn expect_long_replies(&self) {
        lock(&self.output_facts).has_long_replies = true;
    }

    /// Notes that `model` answered a request that had this room.
    pub(super) fn note_accepted(&self, model: &str, room: Room) {
        let cap_support = match room {
            Room { is_untried: true, .. } => CapSupport::TakesLargeCaps,
            Room { is_second_try: true, .. } => CapSupport::OnlySafeCaps,
            _ => return,
        };
        lock(&self.output_facts).cap_support_by_model.insert(model.into(), cap_support);
    }

    /// Reserves the worst case of `request`, whose output must then be capped as its room says.
    pub(super) async fn reserve(
        &self,
        request: &Request,
        model: &ModelInfo,
        is_second_try: bool,
    ) -> Result<Reservation, ModelError> {
        if self.needs_price() && model.price.is_none() {
            let unknown = BuildError::UnknownPrice(model.name.clone());
            return Err(ModelError::new(ModelErrorKind::Other, unknown.to_string()));
        }
        self.log_earlier_spend(request.run().session()).await?;
        let searches = u64::from(request.settings().web_searches.unwrap_or(0));
        let input =
            request.input_size(&model.name).at_most.saturating_add(searches * SEARCH_TOKENS);
        let fee = model.search_fee.unwrap_or_default().as_nano_usd();
        let (price, fees) = (model.price, Cost::from_nano_usd(fee.saturating_mul(searches)));
        let cap_support = lock(&self.output_facts)
            .cap_support_by_model
            .get(&model.name)
            .copied()
            .unwrap_or_default();
        let asked = request.settings().max_output_tokens;
        let wanted = RoomRequest { model, asked, input, fees, cap_support, is_second_try };
        let began = Instant::now();
        loop {
            // Listening starts before looking, so that no settlement is missed.
            let mut settlements: Vec<_> =
                self.budgets.iter().map(|each| each.in_process.settled.notified()).collect();
            let (mut affordable, mut balances) = (wanted.most(), Vec::new());
            for budget in &self.budgets {
                let balance = budget.balance().await.map_err(ledger_failed)?;
                affordable = affordable.min(self.affordable(&wanted, budget, balance)?);
                balances.push(balance);
            }
            let room = wanted.within(affordable);
            let worst = wanted.worst_case(room.output);
            let at = match self.hold_all(Amount::of(worst)).await.map_err(ledger_failed)? {
                Ok(holds) => return Ok(Reservation { holds, input, room, price }),
                Err(at) => at,
            };
            let wait_left = self.budgets[at].wait.saturating_sub(began.elapsed());
            if wait_left.is_zero() {
                return Err(still_reserved(&self.budgets[at], balances[at], worst));
            }
            let _ = tokio::time::timeout(wait_left.min(POLL), settlements.swap_remove(at)).await;
        }
    }

    /// A limit resumes from the log, so a kill may lose no more than the requests that are in
    /// flight.
    async fn log_earlier_spend(&self, own: &SessionContext) -> Result<(), ModelError> {
        for session in self.payers.iter().chain([own]) {
            if !session.has_logged_spend().await {
                let reason = "the request was not sent, as earlier spend could not be logged";
                return Err(ModelError::new(ModelErrorKind::Other, reason));
            }
        }
        Ok(())
    }

    /// The most output that one budget gives a request.
    fn affordable(
        &self,
        wanted: &RoomRequest<'_>,
        budget: &Budget,
        Balance { spent, reserved }: Balance,
    ) -> Result<u64, ModelError> {
        let worst = |output| wanted.worst_case(output);
        let fits = |taken: Amount| taken.is_within(budget.limit());
        // What others have reserved may come back, so it is waited for and ends no run.
        let all = largest(wanted.least(), wanted.most(), |output| {
            fits(spent + Amount::of(worst(output)))
        })
        .ok_or_else(|| used_up(budget, spent, worst(wanted.least())))?;
        if reserved != Amount::default() {
            budget.in_process.is_contended.store(true, Ordering::Relaxed);
        }
        let is_contended =
            budget.in_process.is_contended.load(Ordering::Relaxed) || !self.payers.is_empty();
        if !is_contended || wanted.asked.is_some() || lock(&self.output_facts).has_long_replies {
            return Ok(all);
        }
        // If each took all that is left, requests would go one at a time. So half is left to
        // others.
        let twice = |output| Amount::of(worst(output)) + Amount::of(worst(output));
        let least = SAFE_OUTPUT.min(all);
        Ok(largest(least, all, |output| fits(spent + reserved + twice(output))).unwrap_or(least))
    }

    /// A hold in every budget, or else in none and the place of the one that is full. Nobody waits
    /// with a hold in hand, so there is no deadlock.
    async fn hold_all(&self, amount: Amount) -> Result<Result<Vec<HoldGuard>, usize>, BoxError> {
        let mut holds = Vec::new();
        for (at, budget) in self.budgets.iter().enumerate() {
            match HoldGuard::take(budget, amount).await? {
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

impl RoomRequest<'_> {
    fn worst_case(&self, output: u64) -> Spend {
        let tokens = worst_case(self.input, output, self.model.price);
        Spend { cost: tokens.cost.map(|cost| cost + self.fees), ..tokens }
    }
}

impl Reservation {
    pub(super) fn worst_case(&self, output: u64) -> Spend {
        worst_case(self.input, output, self.price)
    }

    pub(super) async fn release(self) {
        release(self.holds).await;
    }
}

async fn release(mut holds: Vec<HoldGuard>) {
    join_all(holds.iter_mut().map(|held| held.settle(Amount::default()))).await;
}

/// All of the input under whichever heading is dearest.
fn worst_case(input: u64, output: u64, price: Option<Price>) -> Spend {
    let cached = |read, write| Spend::new(Usage::new(0, output).with_cache(read, write), price);
    let dearer = |a: Spend, b: Spend| if b.cost > a.cost { b } else { a };
    let fresh = Spend::new(Usage::new(input, output), price);
    dearer(dearer(fresh, cached(0, input)), cached(input, 0))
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
