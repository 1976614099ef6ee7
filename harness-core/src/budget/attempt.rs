//! The account of one attempt at a request: what it reserved, and what it used, counted exactly
//! once.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::future::join_all;
use tokio::time::Instant;

use super::meter::Reservation;
use crate::model::{Delta, ModelError, ModelErrorKind, ModelInfo, Reply, Request};
use crate::spend::Receipt;
use crate::{Message, RunContext, Spend, Usage, lock};

/// Faster than models that think write, which bounds the output that a broken stream never showed.
const TOKENS_A_SECOND: f64 = 1000.0;
/// A server writes on for a moment after the connection has gone.
const OVERRUN: Duration = Duration::from_millis(500);

/// One [`Request::send_to`] that is under way. Those that a wrapper makes nest inside it.
pub(crate) struct Attempt {
    run: RunContext,
    reservation: Mutex<Option<Reservation>>,
    output_cap: Option<u64>,
    is_cap_untried: bool,
    began: Instant,
    streamed_bytes: AtomicU64,
    /// Replies that the budgets have counted and the log has not.
    unlogged: Mutex<Vec<CountedReply>>,
}

struct CountedReply {
    usage: Option<Usage>,
    message: Message,
    spend: Spend,
}

impl Attempt {
    /// Reserves the worst case, unless the model only `delegates`. A second try, which follows a
    /// refused cap on output, asks for no more than nearly any model allows.
    pub(crate) async fn begin(
        request: &Request,
        model: &ModelInfo,
        delegates: bool,
        is_second_try: bool,
    ) -> Result<Arc<Self>, ModelError> {
        let meter = request.run.meter();
        let reservation = match meter.is_limited() && !delegates {
            true => Some(meter.reserve(request, model, is_second_try).await?),
            false => None,
        };
        Ok(Arc::new(Self {
            run: request.run.clone(),
            output_cap: reservation.as_ref().and_then(|reserved| reserved.room.cap),
            is_cap_untried: reservation.as_ref().is_some_and(|reserved| reserved.room.is_untried),
            reservation: Mutex::new(reservation),
            began: Instant::now(),
            streamed_bytes: AtomicU64::new(0),
            unlogged: Mutex::default(),
        }))
    }

    /// What the request must be capped to, if the budgets need a cap.
    pub(crate) fn output_cap(&self) -> Option<u64> {
        self.output_cap
    }

    pub(crate) fn may_have_asked_for_too_much(&self, error: &ModelError) -> bool {
        self.is_cap_untried
            && matches!(error.kind(), ModelErrorKind::BadRequest | ModelErrorKind::ContextTooLong)
    }

    /// Gives the reservation back unused.
    pub(crate) async fn release(&self) {
        if let Some(reservation) = self.take_reservation() {
            reservation.release().await;
        }
    }

    fn take_reservation(&self) -> Option<Reservation> {
        lock(&self.reservation).take()
    }

    /// Marks `reply` as counted, so that it is not counted again when it is passed on.
    pub(crate) fn keep_receipt(&self, reply: &mut Reply, spend: Spend) {
        reply.usage.iter_mut().for_each(|usage| usage.receipt = Receipt::new());
        let counted = CountedReply { usage: reply.usage, message: reply.message.clone(), spend };
        lock(&self.unlogged).push(counted);
    }

    /// The spend of `reply`, if the budgets have counted it already.
    fn claim(&self, reply: &Reply) -> Option<Spend> {
        let is_this = |counted: &CountedReply| match (counted.usage, reply.usage) {
            (Some(counted), Some(usage)) => counted.receipt.is(usage.receipt) && counted == usage,
            (None, None) => counted.message.is_clone_of(&reply.message),
            _ => false,
        };
        let mut unlogged = lock(&self.unlogged);
        let at = unlogged.iter().rposition(is_this)?;
        Some(unlogged.remove(at).spend)
    }

    pub(crate) async fn settle_reply(
        &self,
        request: &Request,
        reply: &mut Reply,
        model: &ModelInfo,
    ) -> Spend {
        if let Some(spend) = self.claim(reply) {
            return spend;
        }
        let reservation = self.take_reservation();
        let spend = match (reply.usage, reply.cost, &reservation) {
            (Some(usage), None, Some(reservation)) => Spend::new(usage, reservation.price),
            (Some(usage), cost, _) => Spend { usage, cost },
            (None, ..) => {
                let cap = reservation.as_ref().map_or(u64::MAX, |reserved| reserved.room.output);
                let output = reply.message.estimated_tokens().min(cap);
                Spend::new(Usage::new(request.input_size(&model.name).likely, output), model.price)
            }
        };
        if let Some(reservation) = &reservation {
            request.note_count(&model.name, reply);
            self.run.meter().note_accepted(&model.name, reservation.room);
        }
        // Kept meanwhile, so that it is logged even if the run is cancelled while a ledger answers.
        self.keep_receipt(reply, spend);
        join_all(self.run.meter().settle(reservation, spend)).await;
        self.claim(reply).unwrap_or(spend)
    }

    pub(crate) async fn settle_failure(
        &self,
        mut error: ModelError,
        model: &ModelInfo,
    ) -> ModelError {
        if let Some(Spend { usage, cost: None }) = error.spend().filter(|_| !error.is_counted()) {
            error = error.with_spend(Spend::new(usage, model.price));
        }
        let reservation = self.take_reservation();
        let may_be_billed =
            self.streamed_bytes.load(Ordering::Relaxed) > 0 || !was_turned_away(&error);
        let spend = match (error.take_uncounted(), &reservation) {
            (Some(reported), Some(reserved)) => Some(self.at_most(Some(reported), reserved)),
            (None, Some(reserved)) => may_be_billed.then(|| self.at_most(None, reserved)),
            (reported, None) => reported,
        };
        if let Some(spend) = spend {
            self.run.session().log_spend(spend);
            join_all(self.run.meter().settle(reservation, spend)).await;
        } else if let Some(reservation) = reservation {
            reservation.release().await;
        }
        error
    }

    /// What an attempt that did not finish can have cost. Providers report the input when a stream
    /// starts, but the output only when it ends.
    fn at_most(&self, reported: Option<Spend>, reserved: &Reservation) -> Spend {
        let unseen = (self.began.elapsed() + OVERRUN).as_secs_f64() * TOKENS_A_SECOND;
        let seen = self.streamed_bytes.load(Ordering::Relaxed);
        let output = seen.saturating_add(unseen as u64).min(reserved.room.output);
        let Some(Spend { mut usage, cost }) = reported.filter(|spend| spend.usage.total() > 0)
        else {
            return reserved.worst_case(output);
        };
        usage.output = usage.output.max(output);
        Spend { usage, cost: Spend::new(usage, reserved.price).cost.max(cost) }
    }
}

/// An attempt that is abandoned may be billed all the same.
impl Drop for Attempt {
    fn drop(&mut self) {
        let session = self.run.session();
        lock(&self.unlogged).drain(..).for_each(|counted| session.log_spend(counted.spend));
        if let Some(reservation) = self.take_reservation() {
            let spend = self.at_most(None, &reservation);
            session.log_spend(spend);
            drop(self.run.meter().settle(Some(reservation), spend));
        }
    }
}

impl Request {
    /// Notes what a streamed piece, or a retry, adds to the bill.
    pub(crate) fn account_for(&self, delta: Delta<'_>) {
        match delta {
            Delta::Retry(error) => {
                error.take_uncounted().into_iter().for_each(|spend| self.run.charge(spend))
            }
            Delta::Text(text) | Delta::Thinking(text) | Delta::Arguments(_, text)
                if self.run.meter().is_limited() =>
            {
                if let Some(attempt) = self.attempt.upgrade() {
                    attempt.streamed_bytes.fetch_add(text.len().max(1) as u64, Ordering::Relaxed);
                }
            }
            _ => {}
        }
    }
}

/// Whether the request was turned away before any work was done on it.
fn was_turned_away(error: &ModelError) -> bool {
    !matches!(error.kind(), ModelErrorKind::BrokenStream | ModelErrorKind::Other)
}
