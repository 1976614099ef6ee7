//! Sending a request: reserve, ask, and count what it used exactly once.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use futures::future::join_all;
use tracing::{Instrument, Span};

use super::meter::Reservation;
use crate::model::{Delta, ModelError, ModelErrorKind, ModelInfo, Reply, Request};
use crate::session::Entry;
use crate::{Model, RunContext, Spend, Usage, lock, trace};

/// One [`Request::send_to`] that is under way. Those that a wrapper makes nest inside it.
pub(crate) struct Attempt {
    run: RunContext,
    reservation: Mutex<Option<Reservation>>,
    has_streamed: AtomicBool,
    /// Replies, known by their usage, that the budgets have counted and the log has not.
    unlogged: Mutex<Vec<(Option<Usage>, Spend)>>,
}

impl Request {
    /// Asks `model`, within the [budgets](crate::budget) and limits of the request's run.
    ///
    /// The loop, wrappers, compactors and tools all call this in place of [`Model::respond`]. It
    /// reserves the worst case, waiting if it must, and caps the output to match. The reply is
    /// named and priced as `model`'s.
    ///
    /// Whether it succeeds, fails or is dropped, what it used is added to the run's log, totals and
    /// budgets, so **do not call [`RunContext::charge`]** for it.
    ///
    /// A request that does not fit is not sent, and fails as [`ModelErrorKind::TokenBudget`] or
    /// [`ModelErrorKind::CostBudget`].
    pub async fn send_to<M: Model + ?Sized>(self, model: &M) -> Result<Reply, ModelError> {
        let (run, outer) = (self.run.clone(), self.attempt.clone());
        // The innermost attempt knows best which model answers, so it holds the reservation.
        if let Some(reservation) = outer.upgrade().and_then(|outer| outer.take_reservation()) {
            reservation.release().await;
        }
        let (reply, spend) = self.send_unlogged(model).await?;
        match outer.upgrade() {
            Some(outer) => lock(&outer.unlogged).push((reply.usage, spend)),
            None => run.session().post(Entry::Spent { spend }),
        }
        Ok(reply)
    }

    /// Leaves it to the caller to log the reply's own spend.
    pub(crate) async fn send_unlogged<M: Model + ?Sized>(
        mut self,
        model: &M,
    ) -> Result<(Reply, Spend), ModelError> {
        let (info, meter) = (model.info(), self.run.meter());
        let reservation = match meter.is_limited() && !model.delegates() {
            true => Some(meter.reserve(&self, &info).await?),
            false => None,
        };
        if let Some(reservation) = &reservation {
            self.settings.max_output_tokens = Some(reservation.worst.usage.output);
        }
        let attempt = Arc::new(Attempt {
            run: self.run.clone(),
            reservation: Mutex::new(reservation),
            has_streamed: AtomicBool::new(false),
            unlogged: Mutex::default(),
        });
        self.attempt = Arc::downgrade(&attempt);
        let span = if model.delegates() { Span::none() } else { trace::request(&self, &info) };
        match model.respond(self.clone()).instrument(span.clone()).await {
            Ok(reply) => {
                let reply = reply.answered_by(&info);
                let spend = attempt.answered(&self, &reply, &info).await;
                trace::replied(&span, &self.run, &reply, spend);
                Ok((reply, spend))
            }
            Err(error) => {
                let error = attempt.failed(error, &info).await;
                trace::request_failed(&span, &error);
                Err(error)
            }
        }
    }

    /// Notes what news from the model says about the bill.
    pub(crate) fn account_for(&self, delta: Delta<'_>) {
        if let Delta::Retry(error) = delta {
            error.take_uncounted().into_iter().for_each(|spend| self.run.charge(spend));
        } else if self.run.meter().is_limited()
            && let Some(attempt) = self.attempt.upgrade()
        {
            attempt.has_streamed.store(true, Ordering::Relaxed);
        }
    }
}

impl Attempt {
    fn take_reservation(&self) -> Option<Reservation> {
        lock(&self.reservation).take()
    }

    async fn answered(&self, request: &Request, reply: &Reply, model: &ModelInfo) -> Spend {
        if let Some(spend) = self.claim(reply) {
            return spend;
        }
        let reservation = self.take_reservation();
        let spend = match (reply.usage, reply.cost, &reservation) {
            (Some(usage), None, Some(reservation)) => Spend::new(usage, reservation.price),
            (Some(usage), cost, _) => Spend { usage, cost },
            (None, ..) => {
                let cap = reservation.as_ref().map_or(u64::MAX, |held| held.worst.usage.output);
                let output = reply.message.estimated_tokens().min(cap);
                Spend::new(Usage::new(request.input_size(&model.name).likely, output), model.price)
            }
        };
        if reservation.is_some() {
            request.note_count(&model.name, reply);
        }
        // Kept meanwhile, so that it is logged even if the run is cancelled while a ledger answers.
        lock(&self.unlogged).push((reply.usage, spend));
        join_all(self.run.meter().settle(reservation, spend)).await;
        self.claim(reply).unwrap_or(spend)
    }

    /// The spend of `reply`, if the budgets have counted it already.
    fn claim(&self, reply: &Reply) -> Option<Spend> {
        let mut unlogged = lock(&self.unlogged);
        let at = unlogged.iter().rposition(|(usage, _)| *usage == reply.usage)?;
        Some(unlogged.remove(at).1)
    }

    async fn failed(&self, mut error: ModelError, model: &ModelInfo) -> ModelError {
        if let Some(Spend { usage, cost: None }) = error.spend().filter(|_| !error.is_counted()) {
            error = error.with_spend(Spend::new(usage, model.price));
        }
        let reservation = self.take_reservation();
        let may_be_billed = self.has_streamed.load(Ordering::Relaxed) || !is_refusal(&error);
        let spend = match (error.take_uncounted(), &reservation) {
            (Some(reported), Some(reservation)) => Some(with_unseen_output(reported, reservation)),
            (None, Some(reservation)) => may_be_billed.then_some(reservation.worst),
            (reported, None) => reported,
        };
        if let Some(spend) = spend {
            self.run.session().post(Entry::Spent { spend });
            join_all(self.run.meter().settle(reservation, spend)).await;
        } else if let Some(reservation) = reservation {
            reservation.release().await;
        }
        error
    }
}

/// An attempt that is abandoned may be billed in full.
impl Drop for Attempt {
    fn drop(&mut self) {
        let log = |spend| self.run.session().post(Entry::Spent { spend });
        lock(&self.unlogged).drain(..).for_each(|(_, spend)| log(spend));
        if let Some(reservation) = self.take_reservation() {
            let worst = reservation.worst;
            log(worst);
            drop(self.run.meter().settle(Some(reservation), worst));
        }
    }
}

/// Whether the request was turned away before any work was done on it.
fn is_refusal(error: &ModelError) -> bool {
    !matches!(error.kind(), ModelErrorKind::BrokenStream | ModelErrorKind::Other)
}

/// Providers report the input when a stream starts but the output only when it ends.
fn with_unseen_output(reported: Spend, reservation: &Reservation) -> Spend {
    let mut usage = reported.usage;
    if usage.total() == 0 {
        return reservation.worst;
    }
    usage.output = usage.output.max(reservation.worst.usage.output);
    Spend { usage, cost: Spend::new(usage, reservation.price).cost.max(reported.cost) }
}
