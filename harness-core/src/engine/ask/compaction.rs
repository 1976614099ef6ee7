//! Gets edits of the history from the compactor, checks them and logs them.

use super::NextRequest;
use super::recap::recap;
use super::warm_cache::WARMED_AT;
use crate::check::failure::keep_in_view;
use crate::compact::{Compaction, HistoryEdit, Trigger, watchers};
use crate::engine::contain::catch;
use crate::engine::{Scope, Step};
use crate::hook::BeforeCompact;
use crate::message::Role;
use crate::session::Entry;
use crate::session::view::mend_pointers;
use crate::tool::pager::recalled;
use crate::{BoxError, Failure, unix_millis};

/// The request as a compactor sees it.
pub(super) fn compaction(turn: &NextRequest<'_>, trigger: Trigger) -> Compaction {
    let (setup, state) = (&turn.scope.setup, &turn.journal.state);
    let warmed = setup.settings.keeps_cache_warm.then(|| turn.scope.run.session().state(WARMED_AT));
    let used = |cached| if cached == 0 { 0 } else { warmed.flatten().unwrap_or(0_u64).max(cached) };
    let idle_ms = state.cached_at_ms.map_or(0, |then| unix_millis().saturating_sub(used(then)));
    Compaction {
        // The policy has not been asked about this request, and a summary needs no search.
        request: turn.request(setup.settings.clone().with_web_search(0)),
        model: setup.model.clone(),
        info: turn.known_limits.narrowed(&turn.model),
        counter: setup.counter.clone(),
        sources: state.history.sources().clone(),
        prefix_tokens: setup.prefix_tokens(),
        tokens: turn.request_tokens(),
        is_cold: u128::from(idle_ms) > turn.model.cache_life.as_millis(),
        trigger,
    }
}

/// Compacts if that is due. Says whether it freed anything.
pub(super) async fn compact(turn: &mut NextRequest<'_>, trigger: Trigger) -> Step<bool> {
    let (run, history) = (&turn.scope.run, compaction(turn, trigger));
    let may_try =
        history.trigger != Trigger::Turn || history.tokens >= turn.ask_step.compact_again_at;
    if !may_try || !is_due(turn, &history) {
        return Ok(false);
    }
    let freed = shorten(turn, &history).await?.unwrap_or_else(|error| {
        run.warn(format!("the history was not compacted: {error}"));
        0
    });
    // What did not help is not tried again until there is more to work with, or no other way.
    let (after, window) = (compaction(turn, Trigger::Turn), history.info.context_window);
    let next_try = after.tokens.saturating_add(window / 20).min(window.saturating_add(1));
    turn.ask_step.compact_again_at = if after.is_full() || freed == 0 { next_try } else { 0 };
    Ok(freed > 0)
}

pub(super) fn is_due(turn: &NextRequest<'_>, history: &Compaction) -> bool {
    catch(|| turn.scope.setup.compactor.is_due(history)).unwrap_or(history.is_full())
}

/// Whether the compactor and the hooks would have `history` shortened.
pub(super) async fn is_allowed(turn: &NextRequest<'_>, history: &Compaction) -> Step<bool> {
    Ok(is_due(turn, history)
        && ask_hooks(turn, history).await?.is_ok()
        && ask_watchers(turn).await?.is_ok())
}

/// The compactor's edit of a request that was refused. It is checked, and not yet logged.
pub(super) async fn for_trial(turn: &NextRequest<'_>, history: &Compaction) -> Step<HistoryEdit> {
    if !is_due(turn, history) {
        return Ok(HistoryEdit::new());
    }
    let checked = |edit| history.after(&edit).map(|_| edit);
    Ok(propose(turn, history).await?.and_then(checked).unwrap_or_else(|error| {
        turn.scope.run.warn(format!("the history was not compacted: {error}"));
        HistoryEdit::new()
    }))
}

pub(super) async fn by_hand(turn: &mut NextRequest<'_>, instructions: String) -> Step<u64> {
    let history = compaction(turn, Trigger::Manual(instructions));
    Ok(shorten(turn, &history).await?.map_err(|error| Failure::NotCompacted(error.to_string()))?)
}

/// Gives the tokens freed.
async fn shorten(turn: &mut NextRequest<'_>, history: &Compaction) -> Step<Result<u64, BoxError>> {
    let proposal = propose(turn, history).await?;
    let (after, edit) = match proposal.and_then(|edit| Ok((history.after(&edit)?, edit))) {
        Ok(proposal) => proposal,
        Err(error) => return Ok(Err(error)),
    };
    // Nothing is given up for a prompt that will not fit even then.
    if history.trigger == Trigger::Turn && after.has_prompt_too_large() {
        return Ok(Ok(0));
    }
    apply(turn, history, edit, &after).await.map(Ok)
}

async fn ask_hooks(turn: &NextRequest<'_>, history: &Compaction) -> Step<Result<(), BoxError>> {
    let scope @ Scope { setup, run, .. } = turn.scope;
    let instructions = history.instructions().map(str::to_owned);
    watchers::begin(run);
    let mut event =
        BeforeCompact { run: run.clone(), tokens: history.tokens, instructions, denial: None };
    for hook in &setup.hooks {
        if let Err(failure) = scope.try_hook(&**hook, &mut event).await? {
            return Ok(Err(failure.into()));
        }
    }
    Ok(event.denial.map_or(Ok(()), |reason| Err(format!("a hook refused: {reason}").into())))
}

async fn ask_watchers(turn: &NextRequest<'_>) -> Step<Result<String, BoxError>> {
    let scope @ Scope { setup, run, .. } = turn.scope;
    let answer = scope.wait(setup.limits.hook_time, watchers::ask(run)).await?;
    Ok(answer.unwrap_or_else(|fault| Err(format!("a hook {fault}").into())))
}

/// Follows the logging of an edit that put `summary` in the place of whole turns.
pub(super) async fn notify_watchers(turn: &NextRequest<'_>, summary: Option<String>) -> Step {
    let (scope @ Scope { setup, run, .. }, Some(summary)) = (turn.scope, summary) else {
        return Ok(());
    };
    let told = scope.wait(setup.limits.hook_time, watchers::notify(run, &summary)).await?;
    told.unwrap_or_else(|fault| run.warn(format!("after the compaction, a hook {fault}")));
    Ok(())
}

async fn propose(
    turn: &NextRequest<'_>,
    history: &Compaction,
) -> Step<Result<HistoryEdit, BoxError>> {
    let scope @ Scope { setup, run, .. } = turn.scope;
    run.meter().catch_up(turn.journal.progress().spend);
    if let Err(objection) = ask_hooks(turn, history).await? {
        return Ok(Err(objection));
    }
    let compact = async { setup.compactor.compact(history).await };
    let proposal = scope.wait(setup.limits.model_time, compact).await?;
    Ok(match proposal.unwrap_or_else(|fault| Err(format!("the compactor {fault}").into())) {
        Ok(edit) if watchers::summary_in(history, &edit).is_some() => {
            ask_watchers(turn).await?.map(|_| edit)
        }
        proposal => proposal,
    })
}

/// Makes `after` of `history`, if that frees any tokens, and gives how many.
pub(super) async fn apply(
    turn: &mut NextRequest<'_>,
    history: &Compaction,
    edit: HistoryEdit,
    after: &Compaction,
) -> Step<u64> {
    let freed_tokens = freed(history, after);
    if freed_tokens == 0 {
        return Ok(0);
    }
    keep_originals(turn, history, &edit).await?;
    if let Some(recap) = recap(turn.scope, turn.journal, history.messages(), after.messages()) {
        turn.scope.run.add_context(recap);
    }
    // Only with `until` is the last failure sure to be the present one.
    let is_present =
        !turn.scope.setup.until.is_empty() && turn.journal.progress().feedback.is_some();
    keep_in_view(&turn.scope.run, after.messages(), is_present && !history.is_full());
    turn.ask_step.token_scale = history.scale();
    let entry = |edit, freed_tokens| Entry::Compacted {
        edit,
        freed_tokens,
        withdrawn: false,
        refusal: None,
    };
    let summary = watchers::summary_in(history, &edit);
    let mut entries = vec![entry(edit, freed_tokens)];
    let mending = mended_pointers(history, after);
    if !mending.is_empty() {
        entries.push(entry(mending, 0));
    }
    log_edits(turn, entries).await?;
    notify_watchers(turn, summary).await.map(|()| freed_tokens)
}

/// An edit of `after` that leaves no result pointing at one that is gone.
pub(super) fn mended_pointers(before: &Compaction, after: &Compaction) -> HistoryEdit {
    let room = before.spare_tokens(before.tokens.saturating_sub(freed(before, after)));
    mend_pointers(before.messages(), after.messages(), room)
}

pub(super) fn freed(before: &Compaction, after: &Compaction) -> u64 {
    let count = |history: &Compaction| history.counter.messages(history.messages());
    (count(before).saturating_sub(count(after)) as f64 * before.scale()).ceil() as u64
}

/// With no log to read them from again, the messages that `edit` shortens are kept in memory.
pub(super) async fn keep_originals(
    turn: &NextRequest<'_>,
    history: &Compaction,
    edit: &HistoryEdit,
) -> Step {
    let session = turn.scope.run.session();
    if !session.is_stored() {
        let original = |at| history.recall_id(at).zip(history.messages().get(at));
        for (id, message) in edit.shortened().filter_map(original) {
            session.attach(&id, recalled(message).into_bytes()).await?;
        }
    }
    Ok(())
}

pub(super) async fn log_edits(turn: &mut NextRequest<'_>, edits: Vec<Entry>) -> Step {
    turn.journal.append(edits).await?;
    if turn.scope.run.session().is_stored() {
        turn.journal.checkpoint().await?;
        // The log has them all, so memory need not.
        let state = &mut turn.journal.state;
        if let Some(added) = &mut state.added {
            let surplus = added.len().saturating_sub(state.history.messages().len());
            let rest = added.iter().skip(surplus);
            let whole_turns = rest.take_while(|message| message.role() == Role::Tool).count();
            added.drain(..surplus + whole_turns);
        }
    }
    Ok(())
}
