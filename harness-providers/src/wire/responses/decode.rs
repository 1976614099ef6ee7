//! Reads a reply from the events of Responses.

use harness_core::message::{Block, ToolCall};
use harness_core::model::StopReason;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::failure::{Failure, Fallible};
use crate::wire::draft::usage_within;
use crate::wire::json::{Loose, count, items, text};
use crate::wire::{Decoder, Draft};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event<'a> {
    #[serde(borrow, rename = "type")]
    kind: Loose<'a>,
    output_index: Value,
    item_id: Loose<'a>,
    delta: Loose<'a>,
    item: Value,
    response: Value,
    error: Value,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Message,
    Reasoning,
    Call,
    Other,
}

impl Kind {
    fn of(item: &Value) -> Self {
        match text(&item["type"]) {
            "message" => Self::Message,
            "reasoning" => Self::Reasoning,
            "function_call" => Self::Call,
            _ => Self::Other,
        }
    }
}

/// One output item. Compatible servers leave out indexes, ids and whole events, so an event
/// finds its item by whatever it does have.
struct Slot {
    kind: Kind,
    index: Option<u64>,
    id: String,
    call_id: String,
    /// Its place in the draft.
    at: usize,
    done: bool,
}

#[derive(Default)]
pub(super) struct Events {
    slots: Vec<Slot>,
    refused: bool,
    stop: Option<StopReason>,
}

impl Decoder for Events {
    fn event(&mut self, data: &str, draft: &mut Draft<'_>) -> Fallible {
        if data == "[DONE]" {
            draft.ended = true;
            return Ok(());
        }
        let event: Event<'_> = serde_json::from_str(data)?;
        let (index, item) = (event.output_index.as_u64(), &event.item);
        let kind = match event.kind.text().trim_start_matches("response.") {
            "output_text.delta" => Kind::Message,
            "refusal.delta" => {
                self.refused = true;
                Kind::Message
            }
            "reasoning_summary_text.delta" | "reasoning_text.delta" => Kind::Reasoning,
            "function_call_arguments.delta" => Kind::Call,
            "output_item.added" => return self.add(Kind::of(item), index, item, draft).map(drop),
            "output_item.done" => {
                let ids = (text(&item["id"]), text(&item["call_id"]));
                let slot = match self.find(Kind::of(item), index, ids) {
                    Some(slot) => slot,
                    None => self.add(Kind::of(item), index, item, draft)?,
                };
                self.complete(slot, item, draft);
                return Ok(());
            }
            status @ ("completed" | "incomplete" | "failed" | "cancelled") => {
                return self.end(status, &event.response, draft);
            }
            kind if kind == "error" || !event.error.is_null() => {
                return Err(Failure::in_stream(&serde_json::from_str(data)?));
            }
            _ => return Ok(()),
        };
        let slot = match self.find(kind, index, (event.item_id.text(), "")) {
            Some(slot) => slot,
            None => self.add(kind, index, &Value::Null, draft)?,
        };
        draft.append(self.slots[slot].at, event.delta.text());
        Ok(())
    }

    fn whole(&mut self, json: &str, draft: &mut Draft<'_>) -> Fallible {
        let response: Value = serde_json::from_str(json)?;
        if !response["output"].is_array() {
            return Err(Failure::in_stream(&response));
        }
        self.end("completed", &response, draft)
    }

    fn finish(&mut self, draft: &mut Draft<'_>) -> Fallible<Option<StopReason>> {
        draft.blocks.retain(|block| !matches!(block, Block::Opaque(data) if data.value.is_null()));
        Ok(self.stop)
    }
}

impl Events {
    fn find(&self, kind: Kind, index: Option<u64>, (id, call_id): (&str, &str)) -> Option<usize> {
        let last = |matches: &dyn Fn(&Slot) -> bool| {
            self.slots.iter().rposition(|slot| slot.kind == kind && matches(slot))
        };
        let could_be = |slot: &Slot| {
            !slot.done
                && (index.is_none() || slot.index.is_none() || slot.index == index)
                && (call_id.is_empty() || slot.call_id.is_empty() || slot.call_id == call_id)
        };
        last(&|slot| could_be(slot) && slot.id == id)
            .or_else(|| last(&could_be))
            .or_else(|| last(&|slot| !call_id.is_empty() && slot.call_id == call_id && !slot.done))
            .or_else(|| last(&|slot| !id.is_empty() && slot.id == id && slot.index == index))
    }

    fn add(
        &mut self,
        kind: Kind,
        index: Option<u64>,
        item: &Value,
        draft: &mut Draft<'_>,
    ) -> Fallible<usize> {
        let (id, call_id) = (text(&item["id"]).to_owned(), text(&item["call_id"]).to_owned());
        draft.hold(id.len());
        let block = match kind {
            Kind::Message => Block::text(""),
            Kind::Reasoning => Block::thinking(""),
            Kind::Call => ToolCall::new(&call_id, text(&item["name"]), "").into(),
            Kind::Other => Block::Opaque(draft.data(Value::Null)),
        };
        let at = draft.push(block)?;
        self.slots.push(Slot { kind, index, id, call_id, at, done: false });
        Ok(self.slots.len() - 1)
    }

    /// The finished item has the last word over its deltas.
    fn complete(&mut self, slot: usize, item: &Value, draft: &mut Draft<'_>) {
        let Slot { kind, at, done, .. } = &mut self.slots[slot];
        *done = true;
        draft.hold_json(item);
        let parts = items(&item["summary"]).iter().chain(items(&item["content"]));
        self.refused |= parts.clone().any(|part| part["type"] == "refusal");
        parts.clone().flat_map(|part| items(&part["annotations"])).for_each(|it| draft.cite(it));
        // Opening a page, or looking for words in one, is no search and has no fee.
        let action = &item["action"];
        if item["type"] == "web_search_call" && action.get("type").is_none_or(|it| it == "search") {
            draft.searched(action["query"].as_str().unwrap_or(text(&action["queries"][0])));
        }
        let pieces = parts.flat_map(|part| [text(&part["text"]), text(&part["refusal"])]);
        draft.settle(*at, &pieces.chain([text(&item["arguments"])]).collect::<String>());
        match &mut draft.blocks[*at] {
            Block::Opaque(data) if item["status"] != "incomplete" => data.value = item.clone(),
            Block::Call(call) => {
                for (field, given) in [(&mut call.id, "call_id"), (&mut call.name, "name")] {
                    if field.is_empty() {
                        field.push_str(text(&item[given]));
                    }
                }
                if item["arguments"].is_object() {
                    call.arguments = item["arguments"].to_string();
                }
            }
            _ => {}
        }
        // Reasoning with neither of these lives only on a server that was told to store nothing.
        let stands_alone =
            !text(&item["encrypted_content"]).is_empty() || item["content"][0].is_object();
        let wanted: &[&str] = match kind {
            Kind::Reasoning if stands_alone => {
                &["type", "id", "summary", "content", "encrypted_content"]
            }
            Kind::Message | Kind::Call => &["id", "phase"],
            _ => &[],
        };
        let kept: Map<_, _> = wanted
            .iter()
            .map(|&field| (field.to_owned(), item[field].clone()))
            .filter(|(field, value)| {
                !value.is_null() && (field != "content" || value[0].is_object())
            })
            .collect();
        if !kept.is_empty() {
            draft.attach(*at, kept.into());
        }
    }

    fn end(&mut self, status: &str, response: &Value, draft: &mut Draft<'_>) -> Fallible {
        draft.ended = true;
        draft.served_by(text(&response["service_tier"]));
        let usage = &response["usage"];
        draft.count(usage_within(
            count(&usage["input_tokens"]),
            count(&usage["input_tokens_details"]["cached_tokens"]),
            count(&usage["input_tokens_details"]["cache_write_tokens"]),
            count(&usage["output_tokens"]),
        ));
        if !response["error"].is_null() {
            return Err(Failure::in_stream(response));
        }
        // The response lists every item again, which makes up for any event that was left out.
        let mut unmatched: Vec<_> = (0..self.slots.len()).collect();
        for item in items(&response["output"]) {
            let kind = Kind::of(item);
            let slot = match unmatched.iter().position(|&slot| self.slots[slot].kind == kind) {
                Some(found) => unmatched.remove(found),
                None => self.add(kind, None, item, draft)?,
            };
            if !self.slots[slot].done {
                self.complete(slot, item, draft);
            }
        }
        let status =
            response["status"].as_str().filter(|_| status == "completed").unwrap_or(status);
        self.stop = Some(match status {
            "incomplete" if response["incomplete_details"]["reason"] == "content_filter" => {
                StopReason::Refusal
            }
            "incomplete" => StopReason::MaxTokens,
            "completed" if self.refused => StopReason::Refusal,
            "completed" => StopReason::Complete,
            other => return Err(Failure::broken(format!("it ended as {other}"))),
        });
        Ok(())
    }
}
