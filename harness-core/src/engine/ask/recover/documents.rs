//! Gives a model the text of new PDFs where it is known, before any request, that they cannot go.

use super::known_limits::refuses_documents;
use super::remedy::{Remedy, is_open_prompt, pdfs};
use super::trial::Trial;
use crate::compact::Trigger;
use crate::engine::Step;
use crate::engine::ask::NextRequest;
use crate::engine::ask::compaction::compaction;
use crate::message::unanswered;
use crate::model::{ModelError, ModelErrorKind, Settings};

pub(super) fn are_new(turn: &NextRequest<'_>) -> bool {
    unanswered(turn.journal.state.history.messages()).any(|(_, new)| pdfs(new).next().is_some())
}

pub(super) async fn prepare(turn: &mut NextRequest<'_>) -> Step {
    let (history, began) = (compaction(turn, Trigger::Turn), turn.journal.progress().started_at);
    let new = || unanswered(history.messages());
    let takes_none = turn.model.takes_documents == Some(false);
    let prompts = new().filter(|(at, _)| takes_none && is_open_prompt(&history, began, *at));
    if let Some(scan) = prompts.flat_map(|(_, it)| pdfs(it)).find(|pdf| pdf.text().is_none()) {
        let (model, name) = (&turn.model.name, scan.name());
        let problem = format!("{model} takes no PDFs, and {name:?} has no text to send instead");
        return Err(ModelError::new(ModelErrorKind::BadRequest, problem).into());
    }
    let is_refused = takes_none || refuses_documents(turn);
    let window = turn.model.context_window;
    let tokens = history.prefix_tokens + new().map(|(_, it)| history.count(it)).sum::<u64>();
    // Compaction leaves a fifth of the window free.
    if !is_refused && tokens <= window - window / 5 {
        return Ok(());
    }
    let mut trial = Trial::new(turn, Settings::default());
    if trial.apply(turn, &[Remedy::NewDocuments], None).await? && !is_refused {
        turn.scope.run.warn(format!(
            "PDFs were replaced by their text, as their pages do not fit the window of {window} tokens"
        ));
    }
    trial.keep(turn, None).await
}
