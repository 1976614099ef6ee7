//! Getting a reply from a server that may refuse the request.
//!
//! A refused request is tried plainer, one remedy after another, on a copy of the history. The
//! first that is answered is logged, and its reply is the turn's. If none is, the history stays as
//! it was. Trials cost little, as a refusal is not billed.
//!
//! `remedy` has the ways to make a request plainer, `order` picks among them, and a `trial` is a
//! request with some applied. `known_limits` and `uncured` remember the outcome, and `documents`
//! acts before any refusal where a model is known to take no PDFs.

mod documents;
mod known_limits;
mod order;
mod remedy;
mod trial;
mod uncured;

pub(super) use known_limits::KnownLimits;
use order::{Cause, Stage};
use remedy::Remedy;
use trial::Trial;
use uncured::UncuredRefusal;

use super::{NextRequest, receive};
use crate::engine::{End, Step};
use crate::model::recovery::Recovery;
use crate::model::{ModelError, ModelErrorKind, Reply, Request, Settings, StopReason};
use crate::{EventKind, Spend, Status};

/// The most plainer requests for one that was refused.
const MOST_TRIALS: usize = 12;

type ReplyAndSpend = (Reply, Spend);

/// A trial that was answered.
struct Cure {
    trial: Trial,
    answer: ReplyAndSpend,
    /// The refusal that its remedies cured. There is none if the request went through as it was.
    refusal: Option<ModelError>,
}

/// Sends the turn's request, and gives its reply or ends the run.
pub(super) async fn answer(turn: &mut NextRequest<'_>, settings: Settings) -> Step<ReplyAndSpend> {
    let settings = turn.known_limits.with_output_limit(settings);
    let declined =
        UncuredRefusal::load(turn).and_then(|uncured| uncured.declined_before_this_run(turn));
    // The rare paths are boxed, as each subagent adds this future to the stack again.
    let (mut reply, spend) = if let Some(words) = declined {
        Box::pin(without_declined(turn, settings, words)).await?
    } else {
        let request = Request { recovery: Recovery::ByLoop, ..turn.request(settings.clone()) };
        match receive::streamed(turn.scope, request).await? {
            Ok(answer) => answer,
            Err(error) => Box::pin(recover(turn, Trial::new(turn, settings), error)).await?,
        }
    };
    if reply.stop == StopReason::Refusal && reply.message.is_blank() {
        UncuredRefusal::save(turn, Some(format!("{} declined to answer", turn.model.name)));
    }
    known_limits::update_from_reply(turn, &mut reply);
    Ok((reply, spend))
}

/// Takes new images out ahead of the request, if the model is known to refuse them all, and
/// likewise new PDFs.
pub(super) async fn prepare(turn: &mut NextRequest<'_>) -> Step {
    if documents::are_new(turn) {
        Box::pin(documents::prepare(turn)).await?;
    }
    if !known_limits::refuses_images(turn) {
        return Ok(());
    }
    Box::pin(async {
        let mut trial = Trial::new(turn, Settings::default());
        trial.apply(turn, &[Remedy::NewImages], None).await?;
        trial.keep(turn, None).await
    })
    .await
}

/// A filter is never probed. But what it declined does not go along with the user's next words.
async fn without_declined(
    turn: &mut NextRequest<'_>,
    settings: Settings,
    words: String,
) -> Step<ReplyAndSpend> {
    let mut trial = Trial::new(turn, settings);
    trial.apply(turn, &[Remedy::Results, Remedy::EarlierPrompts], None).await?;
    match trial.send(turn).await? {
        Ok(answer) => keep(turn, trial, answer, Some(words)).await,
        Err(error) => recover(turn, trial, error).await,
    }
}

async fn recover(
    turn: &mut NextRequest<'_>,
    refused: Trial,
    error: ModelError,
) -> Step<ReplyAndSpend> {
    let was_refused_before = UncuredRefusal::load(turn).is_some();
    match find_cure(turn, refused, error, was_refused_before).await? {
        Ok(Cure { trial, answer, refusal }) => {
            if let Some(refusal) = &refusal {
                known_limits::update_from_cure(turn, &trial, refusal, &answer.0);
            }
            keep(turn, trial, answer, refusal.map(|error| error.to_string())).await
        }
        Err(error) => give_up(turn, error).await,
    }
}

async fn keep(
    turn: &mut NextRequest<'_>,
    trial: Trial,
    answer: ReplyAndSpend,
    refusal: Option<String>,
) -> Step<ReplyAndSpend> {
    let kept = trial.keep(turn, refusal).await;
    kept.inspect_err(|_| turn.scope.run.session().log_spend(answer.1)).map(|()| answer)
}

/// Tries the remedies for `error`, which is what the server said to `base`, until one gets a reply.
async fn find_cure(
    turn: &mut NextRequest<'_>,
    mut base: Trial,
    mut error: ModelError,
    was_refused_before: bool,
) -> Step<Result<Cure, ModelError>> {
    let (mut causes, mut tried) = (Vec::new(), Vec::<Trial>::new());
    'cause: while let Some(cause) = Cause::of(&error) {
        causes.push(cause);
        base.was_refused(&error);
        let mut trial = base.clone();
        for stage in order::for_cause(turn, cause, &base, &error, was_refused_before) {
            let (Stage::Alone(remedies) | Stage::OnTop(remedies)) = stage;
            if matches!(stage, Stage::Alone(_)) {
                trial = base.clone();
            }
            let has_changed = trial.apply(turn, remedies, Some(&error)).await?;
            if !has_changed || tried.iter().any(|earlier| earlier.is_same_as(&trial)) {
                continue;
            }
            // Text is not given up for what may have been a fluke.
            if tried.is_empty()
                && !was_refused_before
                && cause == Cause::Unknown
                && trial.loses_text()
            {
                announce(turn, &error).await?;
                if let Ok(answer) = base.send(turn).await? {
                    return Ok(Ok(Cure { trial: base, answer, refusal: None }));
                }
            }
            announce(turn, &error).await?;
            let next = match cause {
                Cause::Fault => match trial.send_after_fault(turn).await? {
                    Ok(answer) => return confirm(turn, base, trial, answer, error).await.map(Ok),
                    Err(next) => next,
                },
                _ => match trial.send(turn).await? {
                    Ok(answer) => return Ok(Ok(Cure { trial, answer, refusal: Some(error) })),
                    Err(next) => next,
                },
            };
            trial.was_refused(&next);
            tried.push(trial.clone());
            match Cause::of(&next) {
                _ if tried.len() == MOST_TRIALS || next.kind() == ModelErrorKind::Other => {
                    break 'cause;
                }
                None => return Ok(Err(next)),
                Some(Cause::Fault) if cause != Cause::Fault => return Ok(Err(next)),
                // The remedy itself is what it objects to.
                Some(Cause::Reasoning) if trial.has(Remedy::Reasoning) => {}
                // One objection is met, and the server has another.
                Some(other) if !causes.contains(&other) => {
                    (base, error) = (trial, next);
                    continue 'cause;
                }
                Some(_) => {}
            }
        }
        break;
    }
    Ok(Err(error))
}

/// A server that has just recovered answers anything, so the request is tried once more as it was.
async fn confirm(
    turn: &mut NextRequest<'_>,
    base: Trial,
    trial: Trial,
    answer: ReplyAndSpend,
    error: ModelError,
) -> Step<Cure> {
    let run = &turn.scope.run;
    match base.send(turn).await.inspect_err(|_| run.session().log_spend(answer.1))? {
        Ok(unchanged) => {
            run.session().log_spend(answer.1);
            Ok(Cure { trial: base, answer: unchanged, refusal: None })
        }
        Err(again) => {
            run.emit(|| EventKind::Retry { reason: again.to_string() });
            if !turn.scope.setup.holds_text() {
                receive::show_whole(turn.scope, &answer.0);
            }
            Ok(Cure { trial, answer, refusal: Some(error) })
        }
    }
}

async fn announce(turn: &NextRequest<'_>, error: &ModelError) -> Step {
    turn.scope.run.emit(|| EventKind::Retry { reason: error.to_string() });
    turn.scope.pause_for_reader().await
}

async fn give_up<T>(turn: &mut NextRequest<'_>, error: ModelError) -> Step<T> {
    let is_declined = error.kind() == ModelErrorKind::Refusal;
    if is_declined || Cause::of(&error).is_some() {
        UncuredRefusal::save(turn, is_declined.then(|| error.to_string()));
    }
    turn.journal.flush().await?;
    Err(match error.kind() {
        ModelErrorKind::Refusal => End::new(Status::Refused, error.to_string()),
        ModelErrorKind::TokenBudget => End::new(Status::MaxTokens, error.to_string()),
        ModelErrorKind::CostBudget => End::new(Status::MaxCost, error.to_string()),
        _ => error.into(),
    })
}

fn set_state(turn: &NextRequest<'_>, key: &str, plain_data: &impl serde::Serialize) {
    let kept = turn.scope.run.session().set_state(key, plain_data);
    debug_assert!(kept.is_ok());
}
