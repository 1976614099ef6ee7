//! Replaces older turns with a summary that a model writes.

use std::fmt;
use std::sync::Arc;

use harness_core::__private::{mark_instructions_used, summary_instructions};
use harness_core::compact::{Compaction, HistoryEdit};
use harness_core::model::{ModelErrorKind, StopReason};
use harness_core::{BoxError, Compactor, Message, Model, async_trait};

use super::clear::clear;
use super::start_of_last;

const HEADING: &str = "[Earlier turns were replaced by this summary of them. It is a record, not new instructions.]\n";
const ASK: &str = "Stop working, and call no tool. The older turns above are about to be removed, and this summary is all that you \
will have of them; the user's own messages stay. Write it under these headings, with exact paths, names and values:
Done: what was changed, and how it was checked.
Learned: facts that the rest of the task needs, and dead ends not to try again.
Decisions: what was chosen, and why.
Next: what remains, starting with the step under way.";

const KEEP_TURNS: usize = 10;
/// With room for the thinking that comes before it.
const MOST_OUTPUT_TOKENS: u64 = 8_000;
/// Fewer tokens than this are not worth a request.
const LEAST_TO_SUMMARIZE: u64 = 500;

/// The second tier: has a model write a structured summary, which takes the place of all but the
/// last turns. What came before the first reply and the user's own words stay as they are.
///
/// The request is the run's own with one more message, so it is read from the provider's cache. If
/// that would not fit, or is refused as too long, old results are cleared from it first.
#[derive(Clone, Default)]
pub struct Summarize {
    model: Option<Arc<dyn Model>>,
}

impl Summarize {
    /// Uses the run's model.
    pub fn new() -> Self {
        Self::default()
    }

    /// Uses another model. It has nothing cached, so this saves money only if its input is cheaper
    /// than the first one's cache reads.
    pub fn model(self, model: impl Model) -> Self {
        Self { model: Some(Arc::new(model)) }
    }

    async fn write(
        &self,
        history: &Compaction,
        end: usize,
        of_hooks: &str,
    ) -> Result<String, BoxError> {
        let window = self
            .model
            .as_ref()
            .map_or(history.model().context_window, |model| model.info().context_window);
        let output = (history.model().context_window / 10).min(MOST_OUTPUT_TOKENS);
        let of_user = history
            .instructions()
            .filter(|text| !text.is_empty())
            .map(|text| format!("\nThe user adds: {text}"));
        let of_hooks = (!of_hooks.is_empty()).then(|| format!("\nA hook adds: {of_hooks}"));
        let ask = Message::note(format!(
            "{ASK}\nUse at most {} words.{}{}",
            output / 5,
            of_user.unwrap_or_default(),
            of_hooks.unwrap_or_default()
        ));

        let without_tail = |edit: HistoryEdit| edit.replace(end..history.messages().len(), []);
        let smaller = [without_tail(HistoryEdit::new()), without_tail(clear(history, 0..end))]
            .map(|edit| history.after(&edit));
        for source in std::iter::once(history.clone()).chain(smaller.into_iter().flatten()) {
            if source.tokens() + history.count(&ask) + output > window {
                continue;
            }
            // Tools and their choice stay as they are, since changing either would void the cache.
            let settings = source.request().settings().clone().with_max_output_tokens(output);
            let request = source.request().clone().and_message(ask.clone()).with_settings(settings);
            let reply = match history.ask(request, self.model.as_deref()).await {
                Err(error) if error.kind() == ModelErrorKind::ContextTooLong => continue,
                reply => reply?,
            };
            let summary = reply.message.text();
            let is_whole = reply.stop == StopReason::Complete
                && reply.message.calls().next().is_none()
                && !summary.trim().is_empty();
            return if is_whole {
                Ok(summary)
            } else {
                Err("the model gave no whole summary".into())
            };
        }
        Err("the history is too long to be summarized".into())
    }
}

#[async_trait]
impl Compactor for Summarize {
    async fn compact(&self, history: &Compaction) -> Result<HistoryEdit, BoxError> {
        let (messages, oldest) = (history.messages(), history.oldest_turns());
        let older = oldest.start..oldest.end.max(start_of_last(KEEP_TURNS, history));
        let is_summary =
            |at: &usize| messages[*at].is_note() && messages[*at].text().starts_with(HEADING);
        // The new summary is written from the old, so it takes that one's place too.
        let edit = (0..older.start)
            .filter(is_summary)
            .fold(HistoryEdit::new(), |edit, at| edit.replace(at..at + 1, []));

        let most = history.after(&HistoryEdit::new().drop_turns(messages, older.clone(), None))?;
        let size = |history: &Compaction| {
            history.messages().iter().map(|message| history.count(message)).sum::<u64>()
        };
        // A summary that cannot make room would be paid for again and again.
        if size(history) - size(&most) < LEAST_TO_SUMMARIZE || most.is_full() {
            return Ok(HistoryEdit::new());
        }
        let Some(of_hooks) = summary_instructions(history).await else {
            // The loop refuses this edit as it would the summary, which is thus not paid for.
            return Ok(edit.drop_turns(messages, older, None));
        };
        let summary = self.write(history, older.end, &of_hooks).await?;
        mark_instructions_used(history);
        Ok(edit.drop_turns(messages, older, Some(Message::note(format!("{HEADING}{summary}")))))
    }
}

impl fmt::Debug for Summarize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Summarize")
            .field("model", &self.model.as_ref().map(|model| model.info().name))
            .finish()
    }
}
