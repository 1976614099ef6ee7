//! Whether the run may make another request.

use super::NextRequest;
use crate::engine::{End, Scope, Step};
use crate::model::Settings;
use crate::session::Journal;
use crate::text::split_at_char;
use crate::{BuildError, Failure, Message, Status};

pub(super) fn check_counts(scope: &Scope, journal: &Journal) -> Step {
    let (run, limits) = (journal.progress(), &scope.setup.limits);
    if run.send_backs > limits.send_backs {
        let last = journal.state.history.messages().iter().rfind(|message| message.is_note());
        let objection = last.map(Message::text).unwrap_or_default();
        let objection = objection.split_whitespace().collect::<Vec<_>>().join(" ");
        let reason = format!(
            "the model stopped {} times while a check or a hook objected. {}",
            run.send_backs,
            split_at_char(&objection, 200).0
        );
        Err(End::new(Status::Unverified, reason))
    } else if run.bad_replies > limits.bad_replies {
        Err(match (run.last_was_cut, run.last_had_call_as_text) {
            (true, _) => Failure::CutReplies.into(),
            (_, true) => Failure::CallsAsText.into(),
            _ => Failure::EmptyReplies.into(),
        })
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

/// Tells the run's budgets what the log knows. The request reserves from them as it is sent.
pub(super) fn update_budgets(turn: &NextRequest<'_>) -> Step {
    let (run, meter) = (turn.journal.progress(), turn.scope.run.meter());
    if !meter.is_limited() {
        return Ok(());
    }
    if turn.scope.setup.limits.cost.is_some() && run.spend.cost.is_none() {
        return Err(BuildError::UnknownPrice(turn.model.name.clone()).into());
    }
    meter.catch_up(run.spend);
    let was_sent_before = turn.journal.state.spend.usage.total() > 0;
    let before = turn.journal.state.history.tokens_before_change(&turn.scope.setup.counter);
    let tokens = turn.request_tokens().max(before.unwrap_or(0));
    turn.request(Settings::default()).expect_input(tokens, was_sent_before);
    if run.last_was_cut {
        meter.expect_long_replies();
    }
    Ok(())
}
