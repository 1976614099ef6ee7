//! Tells of the compactions that lose whole turns, as opposed to those that only clear results.
//!
//! Which kind one will be is not known when the hooks are asked, so a hook leaves a watcher.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;

use super::{Compaction, HistoryEdit};
use crate::message::Role;
use crate::{BoxError, Message, RunContext, lock};

/// Is told of one compaction,, if that drops turns.
#[async_trait]
pub trait DropWatcher: Send + Sync {
    /// Gives what the model should keep, or why the turns must stay.
    async fn before(&self, run: &RunContext) -> Result<String, String>;

    /// `summary` is what took their place.
    async fn after(&self, run: &RunContext, summary: &str);
}

/// The watchers of the session's latest compaction.
#[derive(Default)]
struct LatestWatch(Mutex<Option<Watch>>);

#[derive(Default)]
struct Watch {
    watchers: Vec<Arc<dyn DropWatcher>>,
    answer: Option<Result<String, String>>,
    is_in_summary: bool,
}

fn with_watch<T>(run: &RunContext, act: impl FnOnce(&mut Watch) -> T) -> Option<T> {
    lock(&run.session().live::<LatestWatch>().0).as_mut().map(act)
}

/// For a `before_compact` hook. False if no loop is behind the event.
pub fn watch_for_drops(run: &RunContext, watcher: Arc<dyn DropWatcher>) -> bool {
    with_watch(run, |watch| watch.watchers.push(watcher)).is_some()
}

/// What the watchers want a summary to keep. `None` if one refuses.
pub async fn summary_instructions(run: &RunContext) -> Option<String> {
    ask(run).await.ok()
}

/// Records that a summary has followed those instructions, so that they need no note of their own.
pub fn mark_instructions_used(run: &RunContext) {
    with_watch(run, |watch| watch.is_in_summary = true);
}

pub(crate) fn begin(run: &RunContext) {
    *lock(&run.session().live::<LatestWatch>().0) = Some(Watch::default());
}

/// Each watcher is asked once, however many ways to compact are tried.
pub(crate) async fn ask(run: &RunContext) -> Result<String, BoxError> {
    let known = with_watch(run, |watch| (watch.watchers.clone(), watch.answer.clone()));
    let (watchers, answer) = known.unwrap_or_default();
    let ask_all = async {
        let mut instructions = Vec::new();
        for watcher in watchers {
            instructions.push(watcher.before(run).await?);
        }
        Ok(instructions.join("\n").trim().to_owned())
    };
    let answer = match answer {
        Some(answer) => answer,
        None => ask_all.await,
    };
    with_watch(run, |watch| watch.answer = Some(answer.clone()));
    answer.map_err(|reason| format!("a hook refused: {reason}").into())
}

pub(crate) async fn notify(run: &RunContext, summary: &str) {
    let Some(watch) = lock(&run.session().live::<LatestWatch>().0).take() else { return };
    if let Some(Ok(instructions)) = watch.answer.filter(|_| !watch.is_in_summary) {
        run.add_context(instructions);
    }
    for watcher in watch.watchers {
        watcher.after(run, summary).await;
    }
}

/// If `edit` drops turns of `history`, the notes that it puts in their place.
pub(crate) fn summary_in(history: &Compaction, edit: &HistoryEdit) -> Option<String> {
    let is_reply = |message: &Message| message.role() == Role::Assistant;
    let old = history.messages().iter().enumerate();
    let removed = old.filter(|(at, message)| is_reply(message) && edit.replaces(*at)).count();
    let notes = edit.new_messages().filter(|message| message.is_note()).map(Message::text);
    (removed > edit.new_messages().filter(|message| is_reply(message)).count())
        .then(|| notes.collect::<Vec<_>>().join("\n"))
}
