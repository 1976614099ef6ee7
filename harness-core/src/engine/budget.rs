//! Whether the run may make another request, and how long the reply may be.

use super::{End, Engine, Step};
use crate::model::{ModelInfo, Settings};
use crate::{BuildError, Cost, Failure, Price, Status, Usage};

/// A smaller cap than this buys nothing, and some providers refuse it.
const LEAST_OUTPUT: u64 = 16;
/// The cap under a budget when the model's own limit is unknown: one that nearly all accept.
const MODEST_OUTPUT: u64 = 8192;

impl Engine {
    pub(super) fn check_counts(&self) -> Step {
        let (run, limits) = (self.progress(), &self.setup.limits);
        if run.send_backs > limits.send_backs {
            let reason = format!(
                "the model stopped {} times while a check or a hook objected",
                run.send_backs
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
                format!("the run reached its limit of {} turns", limits.turns),
            ))
        } else {
            Ok(())
        }
    }

    /// Caps the reply so that the request cannot pass a limit on tokens or cost.
    pub(super) fn fit_to_budget(
        &self,
        mut settings: Settings,
        model: &ModelInfo,
    ) -> Step<Settings> {
        let (spent, limits, input) =
            (self.progress().spend, &self.setup.limits, self.request_tokens());
        let mut room = u64::MAX;
        if let Some(limit) = limits.total_tokens {
            room = limit.saturating_sub(spent.usage.total()).saturating_sub(input);
            if room < LEAST_OUTPUT {
                let used = spent.usage.total();
                let reason = format!(
                    "the next request (about {input} tokens) does not fit the limit of {limit}, with {used} used"
                );
                return Err(End::new(Status::MaxTokens, reason));
            }
        }
        if let Some(limit) = limits.cost {
            let (price, spent) = model
                .price
                .zip(spent.cost)
                .ok_or_else(|| BuildError::UnknownPrice(model.name.clone()))?;
            room = room.min(affordable_output(
                price,
                input,
                limit.nano_usd().saturating_sub(spent.nano_usd()),
            ));
            if room < LEAST_OUTPUT {
                let reason = format!(
                    "the next request does not fit the limit of {limit}, with {spent} spent"
                );
                return Err(End::new(Status::MaxCost, reason));
            }
        }
        match settings.max_output_tokens.or(model.max_output_tokens) {
            Some(usual) if usual > room => settings.max_output_tokens = Some(room),
            None if room < u64::MAX => {
                let in_window = model.context_window.saturating_sub(input).max(LEAST_OUTPUT);
                settings.max_output_tokens = Some(room.min(MODEST_OUTPUT).min(in_window));
            }
            _ => {}
        }
        Ok(settings)
    }
}

/// The output that `nano_usd` still buys after `input` tokens at their dearest.
fn affordable_output(price: Price, input: u64, nano_usd: u64) -> u64 {
    let cost = |output| {
        let (fresh, written) =
            (Usage::new(input, output), Usage::new(0, output).with_cache(0, input));
        price.cost(&fresh).max(price.cost(&written))
    };
    // A search, as a price need not be linear.
    let (mut affordable, mut too_many) = (0, u64::from(u32::MAX));
    while affordable + 1 < too_many {
        let middle = u64::midpoint(affordable, too_many);
        if cost(middle) <= Cost::from_nano_usd(nano_usd) {
            affordable = middle
        } else {
            too_many = middle
        }
    }
    affordable
}
