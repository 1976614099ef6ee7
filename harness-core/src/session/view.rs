//! The results that the model has in view, so that a tool can point at one and not repeat it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use crate::compact::HistoryEdit;
use crate::message::{Block, CallResult, last_reply};
use crate::{Message, ToolContext, lock};

const POINTER: &str = "[Already shown by call ";
const BETWEEN_CALLS: &str = " and ";

/// The calls in a history by their ids, each with its result or, until then, with its reply.
#[derive(Clone, Default)]
pub(crate) struct CallsInView(Arc<Mutex<HashMap<String, Message>>>);

impl CallsInView {
    pub(super) fn add(&self, message: &Message) {
        let calls = message.calls().map(|call| &call.id);
        let ids = calls.chain(message.result().map(|result| &result.id));
        lock(&self.0).extend(ids.map(|id| (id.clone(), message.clone())));
    }

    pub(super) fn has_call(&self, id: &str) -> bool {
        lock(&self.0).contains_key(id)
    }
}

/// The text of an earlier result of the same tool, as the conversation now has it.
///
/// `None` if it is gone, or if it is not the model that makes the present call.
pub fn result_in_view(context: &ToolContext, call_id: &str) -> Option<String> {
    let view = context.session().view();
    let calls = lock(&view.0);
    let present =
        calls.get(context.call_id())?.calls().find(|call| call.id == context.call_id())?;
    let earlier = calls.get(call_id)?.result()?;
    (earlier.name == present.name).then(|| earlier.text())
}

/// The first line of a result that points at those of earlier calls. Compaction knows it by this.
pub fn already_shown(call_ids: &[&str], what: &str) -> String {
    format!("{POINTER}{}: {what}]", call_ids.join(BETWEEN_CALLS))
}

fn pointed_at(result: &CallResult) -> Option<Vec<&str>> {
    let Block::Text { text, .. } = result.content.first()? else { return None };
    let (ids, _) = text.strip_prefix(POINTER)?.split_once(": ")?;
    Some(ids.split(BETWEEN_CALLS).collect())
}

/// An edit of the history `after` a compaction that leaves no result pointing at one that is gone.
///
/// A result that the model has yet to read takes in what it pointed at, as far as that fits in
/// `room` tokens. Any other is cleared too.
pub(crate) fn mend_pointers(before: &[Message], after: &[Message], mut room: u64) -> HistoryEdit {
    fn by_id(messages: &[Message]) -> HashMap<&str, &CallResult> {
        messages.iter().filter_map(Message::result).map(|result| (&*result.id, result)).collect()
    }
    let (old, new) = (by_id(before), by_id(after));
    let last_reply = last_reply(after);
    let mut edit = HistoryEdit::new();
    for (at, message) in after.iter().enumerate() {
        let Some(result) = message.result() else { continue };
        let Some(ids) = pointed_at(result) else { continue };
        if ids.iter().all(|id| old.get(id) == new.get(id)) {
            continue;
        }
        let with_text = |text: String| {
            Message::from(CallResult { content: vec![Block::text(text)], ..result.clone() })
        };
        let texts = ids
            .iter()
            .filter_map(|id| Some(format!("[Call {id} showed]\n{}\n", old.get(id)?.text())));
        let whole =
            (Some(at) > last_reply).then(|| with_text(texts.chain([result.text()]).collect()));
        let whole = whole.filter(|whole| whole.estimated_tokens() <= room);
        room -= whole.as_ref().map_or(0, Message::estimated_tokens);
        let cleared = || with_text("[Cleared to save room. Make the call again to see it]".into());
        edit = edit.replace(at..at + 1, [whole.unwrap_or_else(cleared)]);
    }
    edit
}
