//! Whether the run may make another request, and how long the reply may be.

use super::{End, Engine, Step};
use crate::model::{ModelInfo, Settings};
use crate::text::split_at_char;
use crate::{BuildError, Failure, Message, Status};

/// The cap on a reply after the budget's modest one has cut the last one short.
const ROOMY_OUTPUT: u64 = 32_768;

impl Engine {
    pub(super) fn check_counts(&self) -> Step {
        let (run, limits) = (self.progress(), &self.setup.limits);
        if run.send_backs > limits.send_backs {
            let last =
                self.journal.state.history.messages().iter().rfind(|message| message.is_note());
            let objection = last.map(Message::text).unwrap_or_default();
            let objection = objection.split_whitespace().collect::<Vec<_>>().join(" ");
            let reason = format!(
                "the model stopped {} times while a check or a hook objected. {}",
                run.send_backs,
                split_at_char(&objection, 200).0
            );
            Err(End::new(Status::Unverified, reason))
        } else if run.bad_replies > limits.bad_replies {
            Err(if run.last_was_cut { Failure::CutReplies } else { Failure::EmptyReplies }.into())
        } else if run.repeats >= limits.repeats.max(1) {
            let reason = format!(
                "the model repeated its calls for {} turns and got the same results",
                run.repeats
            );
            Err(End::new(Status::Stalled, reason))
        } else if run.turns >= limits.turns {
            Err(End::new(
                Status::MaxTurns,
                format!("the run reached its limit on turns, {}", limits.turns),
            ))
        } else {
            Ok(())
        }
    }

    /// Readies the run's budgets for its next request, which reserves from them as it is sent.
    pub(super) fn fit_to_budget(
        &self,
        mut settings: Settings,
        model: &ModelInfo,
    ) -> Step<Settings> {
        let (run, meter) = (self.progress(), self.run.meter());
        if !meter.is_limited() {
            return Ok(settings);
        }
        if self.setup.limits.cost.is_some() && run.spend.cost.is_none() {
            return Err(BuildError::UnknownPrice(model.name.clone()).into());
        }
        meter.catch_up(run.spend);
        self.request(Settings::default()).expect_input(self.request_tokens());
        if run.bad_replies > 0 && run.last_was_cut {
            let roomy = model.max_output_tokens.map(|most| most.min(ROOMY_OUTPUT));
            settings.max_output_tokens = settings.max_output_tokens.or(roomy);
        }
        Ok(settings)
    }

    pub(super) fn warn_of_missing_usage(&mut self, model: &ModelInfo) {
        if self.run.meter().is_limited() && !std::mem::replace(&mut self.has_warned_of_usage, true)
        {
            self.run.warn(format!("{} reports no usage, so its tokens are estimated", model.name));
        }
    }
}
