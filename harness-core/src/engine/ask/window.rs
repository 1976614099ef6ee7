//! No request over the window is sent, as some servers would cut it without a word. And nothing
//! that is too large for the window stays in the way of a later prompt.

use std::ops::Range;

use super::NextRequest;
use super::compaction::{apply, compact, compaction};
use crate::compact::{HistoryEdit, Trigger};
use crate::engine::Step;
use crate::message::Role;
use crate::session::Entry;
use crate::{Failure, Message};

const MOST_COMPACTIONS: usize = 3;
const LEFT_OUT: &str = "[Earlier messages were left out here, as they do not fit the window.]";

pub(super) async fn fit(turn: &mut NextRequest<'_>) -> Step {
    let window = turn.model.context_window;
    for _ in 0..MOST_COMPACTIONS {
        if turn.request_tokens() <= window || !compact(turn, Trigger::Turn).await? {
            break;
        }
    }
    if turn.request_tokens() > window {
        leave_out_earlier_runs(turn).await?;
    }
    let (tokens, prefix_tokens) = (turn.request_tokens(), turn.scope.setup.prefix_tokens());
    if tokens > window {
        withdraw_prompt(turn).await?;
        return Err(Failure::TooLong { tokens, prefix_tokens, window }.into());
    }
    Ok(())
}

/// The last resort, for what compaction keeps: the user's words from earlier runs, and their last
/// turn. What fills half the window alone goes first, and then the oldest.
async fn leave_out_earlier_runs(turn: &mut NextRequest<'_>) -> Step {
    let history = compaction(turn, Trigger::Turn);
    let (messages, window) = (history.messages(), turn.model.context_window);
    let size = |part: &Range<usize>| {
        (history.counter.messages(&messages[part.clone()]) as f64 * history.scale()) as u64
    };
    let mut parts = parts_of_earlier_runs(turn);
    // Notes hold a project's instructions, so they go last.
    parts.sort_by_key(|part| (size(part) <= window / 2, messages[part.start].is_note()));
    let (mut left, mut leaving) = (history.tokens(), Vec::new());
    for part in parts {
        let is_worth_more_room = messages[part.start].is_note() && size(&part) <= window / 2;
        if left <= if is_worth_more_room { window / 20 * 19 } else { window / 10 * 7 } {
            break;
        }
        left = left.saturating_sub(size(&part));
        leaving.push(part);
    }
    leaving.sort_by_key(|part| part.start);
    let (count, mut note) = (leaving.iter().map(Range::len).sum::<usize>(), Some(LEFT_OUT));
    let leave = |edit: HistoryEdit, part| edit.replace(part, note.take().map(Message::note));
    let edit = leaving.into_iter().fold(HistoryEdit::new(), leave);
    let Some(after) = history.after(&edit).ok().filter(|after| after.tokens() <= window) else {
        return Ok(());
    };
    turn.scope.run.warn(format!(
        "{count} of the messages from earlier runs do not fit the window of {window} tokens, and are left out; the session's log has them"
    ));
    apply(turn, &history, edit, &after).await.map(drop)
}

/// Each message from before this run, a reply together with its results.
fn parts_of_earlier_runs(turn: &NextRequest<'_>) -> Vec<Range<usize>> {
    let history = &turn.journal.state.history;
    let began = turn.journal.progress().started_at.min(turn.ask_step.first_position);
    let mut parts: Vec<Range<usize>> = Vec::new();
    for (at, (message, source)) in history.messages().iter().zip(&**history.sources()).enumerate() {
        match (message.role(), parts.last_mut()) {
            (Role::Tool, Some(part)) if part.end == at => part.end += 1,
            (Role::Tool, _) => {}
            _ if source.is_some_and(|source| source.0 < began) => parts.push(at..at + 1),
            _ => {}
        }
    }
    parts
}

/// Takes the user's words that this run never sent out of the conversation. A resume, which may
/// have a larger window, brings them back.
async fn withdraw_prompt(turn: &mut NextRequest<'_>) -> Step {
    let (history, counter) = (&turn.journal.state.history, &turn.scope.setup.counter);
    let began = turn.journal.progress().started_at;
    let (mut edit, mut freed_tokens) = (HistoryEdit::new(), 0);
    let latest_first = history.messages().iter().zip(&**history.sources()).enumerate().rev();
    for (at, (message, source)) in
        latest_first.take_while(|(_, (sent, _))| sent.role() == Role::User)
    {
        if message.is_users_words() && source.is_some_and(|source| source.0 >= began) {
            edit = edit.replace(at..at + 1, []);
            freed_tokens += counter.message(message);
        }
    }
    if !edit.is_empty() {
        let entry = Entry::Compacted { edit, freed_tokens, withdrawn: true, refusal: None };
        turn.journal.append([entry]).await?;
    }
    Ok(())
}
