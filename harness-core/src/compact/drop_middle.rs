//! [`DropMiddle`]: the default compactor, which needs no model.

use async_trait::async_trait;

use super::{Compaction, Compactor, HistoryEdit};
use crate::message::{Block, Role};
use crate::text::head_and_tail;
use crate::tool::pager;
use crate::{BoxError, Message};

const MARKER: &str =
    "[Earlier turns were dropped to make room. Look again at anything from them that you need.]";
/// A result is never cut to less than this.
const LEAST_CHARS: usize = 400;

/// The default compactor, and the last resort, as it needs no model. It drops the oldest turns
/// until the request is down to its [target](Compaction::target_tokens). What came before the first
/// reply, the user's own words and the last turn stay. If that turn alone fills the window, its
/// results are cut to their two ends, and their PDFs give way to their text.
#[derive(Clone, Copy, Debug, Default)]
pub struct DropMiddle;

#[async_trait]
impl Compactor for DropMiddle {
    async fn compact(&self, history: &Compaction) -> Result<HistoryEdit, BoxError> {
        let (messages, oldest) = (history.messages(), history.oldest_turns());
        let is_marked = messages[..oldest.start]
            .iter()
            .any(|message| message.is_note() && message.text() == MARKER);
        let note = (!is_marked && !oldest.is_empty()).then(|| Message::note(MARKER));
        let edit = HistoryEdit::new().drop_turns(messages, oldest.clone(), note);
        let after = history.after(&edit)?;
        Ok(if after.is_full() {
            cut_results(history, oldest.end, after.excess(), edit)
        } else {
            edit
        })
    }
}

/// Takes about `excess` tokens out of the results from `start` on, each giving up the same share.
fn cut_results(history: &Compaction, start: usize, excess: u64, edit: HistoryEdit) -> HistoryEdit {
    let results = || {
        history
            .messages()
            .iter()
            .enumerate()
            .skip(start)
            .filter(|(_, message)| message.role() == Role::Tool)
    };
    let total: u64 = results().map(|(_, message)| history.count(message)).sum();
    // With less than that in the results, something else is too large and cutting them is no cure.
    if history.tokens() <= history.model().context_window && total < excess {
        return edit;
    }
    let kept_share = total.saturating_sub(excess) as f64 / total.max(1) as f64;
    results().fold(edit, |edit, (at, message)| {
        let has_documents = message.documents().next().is_some();
        let plain = message.with_documents_as_text(|_| true);
        let (Some(mut result), text) = (plain.result().cloned(), plain.text()) else {
            return edit;
        };
        // What the pages have given up, the text need not.
        let kept_share = match has_documents {
            true => kept_share * history.count(message) as f64 / history.count(&plain) as f64,
            false => kept_share,
        };
        let limit = LEAST_CHARS.max((text.chars().count() as f64 * kept_share) as usize);
        let id = history.recall_id(at);
        let cut = head_and_tail(&text, limit, |offset, dropped| {
            pager::gap(id.as_deref(), offset, dropped)
        });
        if cut.len() >= text.len() {
            return if has_documents { edit.replace(at..at + 1, [plain]) } else { edit };
        }
        result.content.retain(|block| !matches!(block, Block::Text { .. }));
        result.content.insert(0, Block::text(cut));
        edit.replace(at..at + 1, [result.into()])
    })
}
