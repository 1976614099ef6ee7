//! Gets edits of the history from the compactor, checks them and logs them.

use super::recap::recap;
use super::{Turn, window};
use crate::check_failure::keep_in_view;
use crate::compact::{Compaction, HistoryEdit, Trigger};
use crate::engine::contain::catch;
use crate::engine::{Scope, Step};
use crate::hook::BeforeCompact;
use crate::message::Role;
use crate::session::Entry;
use crate::session::view::mend_pointers;
use crate::tool::pager::recalled;
use crate::{BoxError, Failure, unix_millis};

/// The request as a compactor sees it.
pub(super) fn compaction(turn: &Turn<'_>, trigger: Trigger) -> Compaction {
    let (setup, state) = (&turn.scope.setup, &turn.journal.state);
    let idle_ms = state.cached_at_ms.map_or(0, |then| unix_millis().saturating_sub(then));
    Compaction {
        request: turn.request(setup.settings.clone()),
        model: setup.model.clone(),
        info: turn.model.clone(),
        counter: setup.counter.clone(),
        sources: state.history.sources().clone(),
        prefix_tokens: setup.prefix_tokens(),
        tokens: turn.request_tokens(),
        is_cold: u128::from(idle_ms) > turn.model.cache_life.as_millis(),
        trigger,
    }
}

/// Compacts if that is due. Says whether it freed anything.
pub(super) async fn compact(turn: &mut Turn<'_>, trigger: Trigger) -> Step<bool> {
    let (Scope { setup, run, .. }, history) = (turn.scope, compaction(turn, trigger));
    let may_try = history.trigger != Trigger::Turn || history.tokens >= turn.asker.compact_again_at;
    if !may_try || !catch(|| setup.compactor.is_due(&history)).unwrap_or(history.is_full()) {
        return Ok(false);
    }
    let freed = shorten(turn, &history).await?.unwrap_or_else(|error| {
        run.warn(format!("the history was not compacted: {error}"));
        0
    });
    // What did not help is not tried again until there is more to work with, or no other way.
    let (after, window) = (compaction(turn, Trigger::Turn), turn.model.context_window);
    let next_try = after.tokens.saturating_add(window / 20).min(window.saturating_add(1));
    turn.asker.compact_again_at = if after.is_full() || freed == 0 { next_try } else { 0 };
    Ok(freed > 0)
}

pub(super) async fn by_hand(turn: &mut Turn<'_>, instructions: String) -> Step<u64> {
    let history = compaction(turn, Trigger::Manual(instructions));
    Ok(shorten(turn, &history).await?.map_err(|error| Failure::NotCompacted(error.to_string()))?)
}

/// Gives the tokens freed.
async fn shorten(turn: &mut Turn<'_>, history: &Compaction) -> Step<Result<u64, BoxError>> {
    let proposal = propose(turn, history).await?;
    let (after, edit) = match proposal.and_then(|edit| Ok((history.after(&edit)?, edit))) {
        Ok(proposal) => proposal,
        Err(error) => return Ok(Err(error)),
    };
    // Nothing is given up for a prompt that will not fit even then.
    if history.trigger == Trigger::Turn && window::has_prompt_too_large(&after) {
        return Ok(Ok(0));
    }
    apply(turn, history, edit, &after).await.map(Ok)
}

async fn propose(turn: &Turn<'_>, history: &Compaction) -> Step<Result<HistoryEdit, BoxError>> {
    let scope @ Scope { setup, run, .. } = turn.scope;
    run.meter().catch_up(turn.journal.progress().spend);
    let instructions = history.instructions().map(str::to_owned);
    let mut event =
        BeforeCompact { run: run.clone(), tokens: history.tokens, instructions, denial: None };
    for hook in &setup.hooks {
        if let Err(failure) = scope.try_hook(&**hook, &mut event).await? {
            return Ok(Err(failure.into()));
        }
    }
    if let Some(reason) = event.denial {
        return Ok(Err(format!("a hook refused: {reason}").into()));
    }
    let compact = async { setup.compactor.compact(history).await };
    let proposal = scope.wait(setup.limits.model_time, compact).await?;
    Ok(proposal.unwrap_or_else(|fault| Err(format!("the compactor {fault}").into())))
}

/// Makes `after` of `history`, if that frees any tokens, and gives how many.
pub(super) async fn apply(
    turn: &mut Turn<'_>,
    history: &Compaction,
    edit: HistoryEdit,
    after: &Compaction,
) -> Step<u64> {
    let Scope { setup, run, .. } = turn.scope;
    let count = |history: &Compaction| setup.counter.messages(history.messages());
    let freed =
        (count(history).saturating_sub(count(after)) as f64 * history.scale()).ceil() as u64;
    if freed == 0 {
        return Ok(0);
    }
    if !run.session().is_stored() {
        // With no log to read them from again, the originals are kept in memory.
        let original = |at| history.recall_id(at).zip(history.messages().get(at));
        for (id, message) in edit.shortened().filter_map(original) {
            run.session().attach(&id, recalled(message).into_bytes()).await?;
        }
    }
    recap(turn.scope, turn.journal, history.messages(), after.messages());
    // Only with `until` is the last failure sure to be the present one.
    let is_present =
        !turn.scope.setup.until.is_empty() && turn.journal.progress().feedback.is_some();
    keep_in_view(run, after.messages(), is_present && !history.is_full());
    turn.asker.token_scale = history.scale();
    log_edit(turn, edit, freed).await?;
    let room = history.spare_tokens(history.tokens.saturating_sub(freed));
    let mending = mend_pointers(history.messages(), after.messages(), room);
    if !mending.is_empty() {
        log_edit(turn, mending, 0).await?;
    }
    Ok(freed)
}

pub(super) async fn log_edit(turn: &mut Turn<'_>, edit: HistoryEdit, freed_tokens: u64) -> Step {
    turn.journal.append([Entry::Compacted { edit, freed_tokens, withdrawn: false }]).await?;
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
