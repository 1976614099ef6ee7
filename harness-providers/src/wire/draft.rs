//! A reply while it is arriving.

use std::borrow::Cow;

use harness_core::message::{Block, ProviderData};
use harness_core::model::{Citation, Delta, Reply, Request, ServiceTier, StopReason, ToolChoice};
use harness_core::{Cost, Usage};
use serde_json::Value;

use super::Target;
use super::json::{is_json, text};
use super::names::tool_name;
use super::properties::Renamed;
use super::schema::adapt;
use super::strict::{Style, closed, without_stand_ins};
use crate::failure::{Failure, Fallible};
use crate::preset::Api;

const MAX_BLOCKS: usize = 10_000;
/// The log copies a reply several times, so this is well under what a stream may bring.
const MAX_HELD_BYTES: usize = 64 << 20;
/// Shallow enough to be read back from inside a log entry.
const MAX_DATA_DEPTH: usize = 100;

pub(crate) struct Draft<'a> {
    request: &'a Request,
    pub(super) target: &'a Target,
    pub(super) blocks: Vec<Block>,
    pub usage: Option<Usage>,
    /// What the server says that it charged.
    pub cost: Option<Cost>,
    /// The tier that it says served the request.
    pub tier: Option<ServiceTier>,
    /// How many of the tokens written to the cache it keeps for an hour, if it says.
    pub hour_writes: Option<u64>,
    pub searches: Vec<String>,
    /// How many searches it says that it bills.
    pub billed_searches: Option<u64>,
    citations: Vec<Citation>,
    /// The format's last event has come.
    pub ended: bool,
    /// About the memory that it and its decoder have taken.
    held: usize,
}

impl<'a> Draft<'a> {
    pub(crate) fn new(request: &'a Request, target: &'a Target) -> Self {
        let (blocks, usage, cost, tier, hour_writes) = Default::default();
        let (searches, billed_searches, citations) = Default::default();
        Self {
            request,
            target,
            blocks,
            usage,
            cost,
            tier,
            hour_writes,
            searches,
            billed_searches,
            citations,
            ended: false,
            held: 0,
        }
    }

    pub(super) fn hold(&mut self, bytes: usize) {
        self.held = self.held.saturating_add(bytes);
    }

    /// Counts JSON that outlives its event.
    pub(super) fn hold_json(&mut self, value: &Value) {
        self.hold(weight(value, MAX_DATA_DEPTH).unwrap_or(usize::MAX));
    }

    pub(crate) fn check_size(&self) -> Fallible {
        if self.held > MAX_HELD_BYTES {
            let mib = MAX_HELD_BYTES >> 20;
            let detail =
                format!("it holds over {mib} MiB, or data over {MAX_DATA_DEPTH} levels deep");
            return Err(Failure::broken(detail).permanent());
        }
        Ok(())
    }

    /// Tags data as this model's.
    pub(super) fn data(&mut self, value: Value) -> ProviderData {
        self.hold_json(&value);
        ProviderData::new(&self.target.origin, value)
    }

    /// Adds a block and gives its place.
    pub(super) fn push(&mut self, block: impl Into<Block>) -> Fallible<usize> {
        if self.blocks.len() >= MAX_BLOCKS {
            return Err(Failure::broken(format!("it has over {MAX_BLOCKS} blocks")).permanent());
        }
        let block = block.into();
        if let Block::Call(call) = &block {
            self.hold(call.id.len() + call.name.len() + call.arguments.len());
        }
        self.blocks.push(block);
        Ok(self.blocks.len() - 1)
    }

    /// Adds to a block's text or a call's arguments, and tells whoever is reading.
    pub(super) fn append(&mut self, at: usize, more: &str) {
        self.hold(more.len());
        match &mut self.blocks[at] {
            _ if more.is_empty() => {}
            Block::Text { text, .. } => {
                text.push_str(more);
                self.request.emit(Delta::Text(more));
            }
            Block::Thinking { text, .. } => {
                text.push_str(more);
                self.request.emit(Delta::Thinking(more));
            }
            Block::Call(call) => {
                call.arguments.push_str(more);
                self.request.emit(Delta::Arguments(call, more));
            }
            _ => {}
        }
    }

    /// Makes a block's text or a call's arguments `whole`, unless that is empty.
    pub(super) fn settle(&mut self, at: usize, whole: &str) {
        let so_far = match &mut self.blocks[at] {
            Block::Text { text, .. } | Block::Thinking { text, .. } => text,
            Block::Call(call) => &mut call.arguments,
            _ => return,
        };
        match whole.strip_prefix(so_far.as_str()) {
            Some(rest) => self.append(at, rest),
            None if whole.is_empty() => {}
            None => {
                whole.clone_into(so_far);
                self.hold(whole.len());
            }
        }
    }

    /// Takes the latest count. Zeros stand for "not counted", and must not pass for a free reply.
    pub(super) fn count(&mut self, usage: Usage) {
        if usage.total() > 0 {
            self.usage = Some(usage);
        }
    }

    /// Takes a vendor's name for the tier that served the request. Others, such as `auto`, say
    /// nothing.
    pub(super) fn served_by(&mut self, tier: &str) {
        self.tier = match tier {
            "flex" | "ON_DEMAND_FLEX" => Some(ServiceTier::Flex),
            "default" | "standard" | "ON_DEMAND" => Some(ServiceTier::Standard),
            "priority" | "ON_DEMAND_PRIORITY" => Some(ServiceTier::Priority),
            _ => self.tier,
        };
    }

    pub(super) fn searched(&mut self, query: &str) {
        self.hold(query.len() + size_of::<String>());
        self.request.emit(Delta::Search(query));
        self.searches.push(query.into());
    }

    pub(crate) fn searches_to_pay_for(&self) -> u64 {
        let reported = self.searches.len() as u64;
        match self.target.preset.api {
            // It tells of none, and such a model always makes one.
            Api::Chat => self.target.searches(self.request).is_some().into(),
            // Before Gemini 3, the fee is for the request.
            Api::Gemini if self.target.is_before_gemini_3() => reported.min(1),
            _ => self.billed_searches.unwrap_or(reported),
        }
    }

    /// Takes an object that has a page's `title`, and its `url` or `uri`. Others cite no page.
    pub(super) fn cite(&mut self, page: &Value) {
        let Some(url) = page["url"].as_str().or(page["uri"].as_str()) else { return };
        if self.citations.len() < MAX_BLOCKS && self.citations.iter().all(|cited| cited.url != url)
        {
            self.hold_json(page);
            self.citations.push(Citation::new(url, text(&page["title"])));
        }
    }

    /// Whether to trust a reply that gave no reason for stopping. Some servers never give one,
    /// but a proxy may also add the last event to a stream that was cut.
    pub(super) fn looks_whole(&self) -> bool {
        let is_cut =
            |block: &Block| matches!(block, Block::Call(call) if !is_json(&call.arguments));
        self.ended && !self.blocks.is_empty() && !self.blocks.iter().any(is_cut)
    }

    /// Drops the calls that the request forbade, for a format that cannot. Says if there were any.
    pub(super) fn drop_forbidden_calls(&mut self) -> bool {
        let before = self.blocks.len();
        if self.request.settings().tool_choice == ToolChoice::None {
            self.blocks.retain(|block| !matches!(block, Block::Call(_)));
        }
        self.blocks.len() < before
    }

    /// Keeps data that must go back with a block.
    pub(super) fn attach(&mut self, at: usize, value: Value) {
        let block = std::mem::replace(&mut self.blocks[at], Block::text(""));
        let is_portable = matches!(block, Block::Thinking { .. }) && !self.target.is_bound(&value);
        let data = self.data(value);
        self.blocks[at] = block.with_data(if is_portable { data.portable() } else { data });
    }

    /// Adds to the last block if it is unsigned text, and otherwise starts one.
    pub(super) fn text(&mut self, more: &str) -> Fallible<usize> {
        let at = match self.blocks.last() {
            Some(Block::Text { data: None, .. }) => self.blocks.len() - 1,
            _ => self.push(Block::text(""))?,
        };
        self.append(at, more);
        Ok(at)
    }

    /// As [`text`](Self::text), for thinking.
    pub(super) fn thinking(&mut self, more: &str) -> Fallible<usize> {
        let at = match self.blocks.last() {
            Some(Block::Thinking { data: None, .. }) => self.blocks.len() - 1,
            _ => self.push(Block::thinking(""))?,
        };
        self.append(at, more);
        Ok(at)
    }

    pub(crate) fn into_reply(mut self, stop: StopReason) -> Reply {
        self.blocks.retain(|block| match block {
            Block::Text { text, data, .. } | Block::Thinking { text, data, .. } => {
                !text.is_empty() || data.is_some()
            }
            _ => true,
        });
        let tools = self.request.tools();
        let has_stand_ins = matches!(self.target.preset.api, Api::Chat | Api::Responses);
        let schema = self.request.settings().output_schema.as_deref();
        let schema = schema.filter(|it| has_stand_ins && closed(it, Style::OpenAi).is_some());
        for block in &mut self.blocks {
            if let (Block::Text { text, .. }, Some(schema)) = (&mut *block, schema) {
                *text = without_stand_ins(text, schema).unwrap_or_else(|| std::mem::take(text));
            }
            let Block::Call(call) = block else { continue };
            if !tools.iter().any(|tool| tool.name == call.name)
                && let Some(renamed) = tools.iter().find(|tool| tool_name(&tool.name) == call.name)
            {
                call.name.clone_from(&renamed.name);
            }
            if has_stand_ins && self.target.strict_tools {
                let tool = tools.iter().find(|tool| tool.name == call.name);
                let tool =
                    tool.filter(|tool| closed(&adapt(&tool.schema), Style::OpenAi).is_some());
                let plain = tool.and_then(|tool| without_stand_ins(&call.arguments, &tool.schema));
                call.arguments = plain.unwrap_or_else(|| std::mem::take(&mut call.arguments));
            }
            if self.target.traits.plain_properties {
                let called = tools.iter().filter(|tool| tool.name == call.name);
                if let Cow::Owned(arguments) = Renamed::among(called).as_meant(call) {
                    call.arguments = arguments;
                }
            }
        }
        let mut reply = Reply::new(self.blocks).with_stop(stop);
        (reply.usage, reply.cost) = (self.usage, self.cost);
        (reply.searches, reply.citations) = (self.searches, self.citations);
        reply
    }
}

/// About the bytes that `value` takes in memory, unless it has more than `levels`.
fn weight(value: &Value, levels: usize) -> Option<usize> {
    /// The smallest node of a map has room for eleven fields.
    const OBJECT: usize = 11 * (size_of::<String>() + size_of::<Value>());
    let inner = |value| weight(value, levels.checked_sub(1)?);
    let content = match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(inner).sum::<Option<_>>()?,
        Value::Object(fields) => {
            let field = |(name, value): (&String, _)| Some(name.len() + inner(value)?);
            OBJECT + fields.iter().map(field).sum::<Option<usize>>()?
        }
        _ => 0,
    };
    Some(size_of::<Value>() + content)
}

/// Usage from a format whose count of input includes the cached part.
pub(super) fn usage_within(total_input: u64, read: u64, written: u64, output: u64) -> Usage {
    Usage::new(total_input.saturating_sub(read).saturating_sub(written), output)
        .with_cache(read, written)
}
