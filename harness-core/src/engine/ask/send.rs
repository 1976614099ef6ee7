//! The one place where a model is called: for the loop, and for wrappers, compactors and tools.

use std::sync::Arc;

use tracing::{Instrument, Span};

use crate::budget::Attempt;
use crate::model::{ModelError, ModelInfo, Reply, Request};
use crate::{Model, Spend, trace};

impl Request {
    /// Asks `model`, within the [budgets](crate::budget) and limits of the request's run.
    ///
    /// The loop, wrappers, compactors and tools all call this in place of [`Model::respond`]. It
    /// reserves the worst case, waiting if it must, and caps the output if that would not fit. The
    /// reply is named and priced as `model`'s.
    ///
    /// Whether it succeeds, fails or is dropped, what it used is added to the run's log, totals and
    /// budgets, so **do not call [`RunContext::charge`](crate::RunContext::charge)** for it.
    ///
    /// A request that does not fit is not sent, and fails as
    /// [`TokenBudget`](crate::model::ModelErrorKind::TokenBudget) or
    /// [`CostBudget`](crate::model::ModelErrorKind::CostBudget).
    pub async fn send_to<M: Model + ?Sized>(self, model: &M) -> Result<Reply, ModelError> {
        let (run, outer) = (self.run.clone(), self.attempt.clone());
        // The innermost attempt knows best which model answers, so it holds the reservation.
        if let Some(outer) = outer.upgrade() {
            outer.release().await;
        }
        let (mut reply, spend) = self.send_unlogged(model).await?;
        match outer.upgrade() {
            Some(outer) => outer.keep_receipt(&mut reply, spend),
            None => run.session().log_spend(spend),
        }
        Ok(reply)
    }

    /// Leaves it to the caller to log the reply's own spend.
    pub(super) async fn send_unlogged<M: Model + ?Sized>(
        self,
        model: &M,
    ) -> Result<(Reply, Spend), ModelError> {
        let info = model.info();
        let attempt = Attempt::begin(&self, &info, model.delegates(), false).await?;
        match self.attempt_with(&attempt, model, &info).await {
            // A budget that needs a cap cannot know how high this model lets one be.
            Err(error) if attempt.may_have_asked_for_too_much(&error) => {
                let second_try = Attempt::begin(&self, &info, false, true).await?;
                self.attempt_with(&second_try, model, &info).await
            }
            outcome => outcome,
        }
    }

    async fn attempt_with<M: Model + ?Sized>(
        &self,
        attempt: &Arc<Attempt>,
        model: &M,
        info: &ModelInfo,
    ) -> Result<(Reply, Spend), ModelError> {
        let mut request = Self { attempt: Arc::downgrade(attempt), ..self.clone() };
        let settings = &mut request.settings;
        settings.max_output_tokens = attempt.output_cap().or(settings.max_output_tokens);
        let span = if model.delegates() { Span::none() } else { trace::request(&request, info) };
        match model.respond(request).instrument(span.clone()).await {
            Ok(reply) => {
                let mut reply = reply.answered_by(info);
                let spend = attempt.settle_reply(self, &mut reply, info).await;
                trace::replied(&span, &self.run, &reply, spend);
                Ok((reply, spend))
            }
            Err(error) => {
                let error = attempt.settle_failure(error, info).await;
                trace::request_failed(&span, &error);
                Err(error)
            }
        }
    }
}
