//! A request with remedies applied to it, of which the log knows nothing until it is kept.

use super::ReplyAndSpend;
use super::remedy::Remedy;
use crate::Message;
use crate::check::failure::keep_in_view;
use crate::compact::{Compaction, HistoryEdit, Trigger};
use crate::engine::Step;
use crate::engine::ask::compaction::{self, compaction};
use crate::engine::ask::recap::recap;
use crate::engine::ask::{NextRequest, receive};
use crate::model::recovery::Recovery;
use crate::model::{ModelError, ModelErrorKind, Request, Settings};
use crate::session::Entry;

/// A lowered limit on the reply is no more than this, which is below every provider's default.
const MOST_LOWERED_OUTPUT: u64 = 16_384;

#[derive(Clone)]
pub(super) struct Trial {
    history: Compaction,
    pub(super) settings: Settings,
    changes: Vec<Change>,
    /// The size of the smallest request on the way here that was refused.
    pub(super) refused_tokens: u64,
    /// The last limit in tokens that a refusal on the way here stated.
    pub(super) stated_limit: Option<u64>,
}

#[derive(Clone)]
struct Change {
    remedy: Remedy,
    before: Compaction,
    edit: HistoryEdit,
    freed_tokens: u64,
}

impl Trial {
    pub(super) fn new(turn: &NextRequest<'_>, settings: Settings) -> Self {
        let history = compaction(turn, Trigger::Turn);
        Self {
            history,
            settings,
            changes: Vec::new(),
            refused_tokens: u64::MAX,
            stated_limit: None,
        }
    }

    pub(super) fn messages(&self) -> &[Message] {
        self.history.messages()
    }

    pub(super) fn has(&self, remedy: Remedy) -> bool {
        self.changes.iter().any(|change| change.remedy == remedy)
    }

    pub(super) fn loses_text(&self) -> bool {
        use Remedy::*;
        [Shorter, EarlierPrompts, Results, Turns].into_iter().any(|remedy| self.has(remedy))
    }

    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        self.settings == other.settings && self.messages() == other.messages()
    }

    pub(super) fn was_refused(&mut self, error: &ModelError) {
        self.refused_tokens = self.history.tokens;
        if error.kind() == ModelErrorKind::ContextTooLong {
            self.stated_limit = error.stated_limit().or(self.stated_limit);
        }
    }

    /// The request as a compactor sees one that has filled its window.
    pub(super) fn as_too_long(&self) -> Compaction {
        let mut history = Compaction { trigger: Trigger::Refused, ..self.history.clone() };
        let window = &mut history.info.context_window;
        *window = self.stated_limit.unwrap_or(u64::MAX).min(history.tokens).min(*window);
        history
    }

    /// Says whether that changed anything.
    pub(super) async fn apply(
        &mut self,
        turn: &NextRequest<'_>,
        remedies: &[Remedy],
        error: Option<&ModelError>,
    ) -> Step<bool> {
        let before = self.changes.len();
        for &remedy in remedies {
            let edit = match remedy {
                Remedy::LessOutput => {
                    self.lower_output(error);
                    continue;
                }
                Remedy::Shorter => compaction::for_trial(turn, &self.as_too_long()).await?,
                Remedy::Turns if !compaction::is_allowed(turn, &self.as_too_long()).await? => {
                    continue;
                }
                _ => remedy.edit(&self.history, turn.journal.progress().started_at),
            };
            let Some(unedited) = self.edit(turn, remedy, edit) else { continue };
            if remedy == Remedy::Shorter {
                let before = Compaction { trigger: Trigger::Refused, ..unedited };
                let mending = compaction::mended_pointers(&before, &self.history);
                if let Some(after) =
                    self.history.after(&mending).ok().filter(|_| !mending.is_empty())
                {
                    self.push(remedy, mending, after);
                }
            }
        }
        Ok(self.changes.len() > before)
    }

    fn lower_output(&mut self, error: Option<&ModelError>) {
        let counts_output = error.is_some_and(ModelError::counts_output);
        let Some(limit) =
            self.stated_limit.filter(|limit| counts_output && self.history.tokens < *limit)
        else {
            return;
        };
        // Compaction leaves a fifth of the window free.
        let most = (limit / 5).min(MOST_LOWERED_OUTPUT);
        if self.settings.max_output_tokens.is_none_or(|asked| asked > most) {
            self.settings.max_output_tokens = Some(most);
            let (before, edit) = (self.history.clone(), HistoryEdit::new());
            self.changes.push(Change { remedy: Remedy::LessOutput, before, edit, freed_tokens: 0 });
        }
    }

    /// Gives the history as it was, if the edit is made.
    fn edit(
        &mut self,
        turn: &NextRequest<'_>,
        remedy: Remedy,
        mut edit: HistoryEdit,
    ) -> Option<Compaction> {
        if edit.is_empty() {
            return None;
        }
        let mut after = self.history.after(&edit).ok()?;
        // The recap is part of the edit, as the reply may be bound to all that it was sent.
        if let Some(recap) = recap(turn.scope, turn.journal, self.messages(), after.messages()) {
            let end = self.messages().len();
            edit = edit.replace(end..end, [Message::note(recap)]);
            after = self.history.after(&edit).unwrap_or(after);
        }
        let is_of_use = remedy != Remedy::Shorter || compaction::freed(&self.history, &after) > 0;
        is_of_use.then(|| self.push(remedy, edit, after))
    }

    fn push(&mut self, remedy: Remedy, edit: HistoryEdit, after: Compaction) -> Compaction {
        let freed_tokens = compaction::freed(&self.history, &after);
        let before = std::mem::replace(&mut self.history, after);
        self.changes.push(Change { remedy, before: before.clone(), edit, freed_tokens });
        before
    }

    fn request(&self, recovery: Recovery) -> Request {
        let request = self.history.request.clone().with_settings(self.settings.clone());
        if !self.changes.is_empty() && self.history.meter().is_limited() {
            request.expect_input(self.history.tokens, false);
        }
        Request { recovery, ..request }
    }

    pub(super) async fn send(
        &self,
        turn: &NextRequest<'_>,
    ) -> Step<Result<ReplyAndSpend, ModelError>> {
        receive::streamed(turn.scope, self.request(Recovery::ByLoop)).await
    }

    /// The reader is shown nothing of it, as its reply may not be used.
    pub(super) async fn send_after_fault(
        &self,
        turn: &NextRequest<'_>,
    ) -> Step<Result<ReplyAndSpend, ModelError>> {
        receive::unstreamed(turn.scope, self.request(Recovery::AfterFault)).await
    }

    /// Logs its edits, and tells the user of them if there is a `refusal` to tell of.
    pub(super) async fn keep(self, turn: &mut NextRequest<'_>, refusal: Option<String>) -> Step {
        let (mut done, mut entries, mut summary) = (Vec::new(), Vec::new(), None);
        for Change { remedy, before, edit, freed_tokens } in self.changes {
            if !done.contains(&remedy.description()) {
                done.push(remedy.description());
            }
            if remedy == Remedy::Shorter {
                compaction::keep_originals(turn, &before, &edit).await?;
            }
            if !edit.is_empty() {
                turn.ask_step.token_scale = before.scale();
                summary = summary.or(crate::compact::watchers::summary_in(&before, &edit));
                let refusal = refusal.clone().filter(|_| entries.is_empty());
                entries.push(Entry::Compacted { edit, freed_tokens, withdrawn: false, refusal });
            }
        }
        if let Some(refusal) = refusal.filter(|_| !done.is_empty()) {
            let done = done.join(" and ");
            turn.scope.run.warn(format!("{done}, as the provider refused the request: {refusal}"));
        }
        if entries.is_empty() {
            return Ok(());
        }
        keep_in_view(&turn.scope.run, self.history.messages(), false);
        turn.ask_step.compact_again_at = 0;
        compaction::log_edits(turn, entries).await?;
        compaction::notify_watchers(turn, summary).await
    }
}
