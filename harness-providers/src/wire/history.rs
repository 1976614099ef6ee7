//! Builds a request's body from the last one's, encoding only the messages that are new.

use std::borrow::Cow;
use std::ops::Range;

use harness_core::Message;
use harness_core::message::{Block, CallResult, Document, Image};
use harness_core::model::{Request, ServiceTier};
use harness_core::tool::ToolSpec;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::Target;
use super::json::{Out, merge};
use crate::CacheScope;
use crate::http::{Blocks, Body};
use crate::preset::{Api, CacheKey};

/// Servers and gateways route by these, and need not read a long history to find them.
const FIRST_FIELDS: [&str; 2] = ["model", "stream"];

const BREAKPOINT: &str = r#","cache_control":{"type":"ephemeral"}"#;
const HOUR_BREAKPOINT: &str = r#","cache_control":{"type":"ephemeral","ttl":"1h"}"#;
/// In Converse it is a block of its own, which ends with the brace of the block before it.
const CACHE_POINT: &str = r#"},{"cachePoint":{"type":"default"}"#;
const HOUR_CACHE_POINT: &str = r#"},{"cachePoint":{"type":"default","ttl":"1h"}"#;

/// Said for the user where a format cannot have the model speak first, last or twice running.
pub(super) const GO_ON: &str = "Continue.";

/// Writes a body in three parts: an opening and messages, which are kept, and an ending.
pub(super) trait Encoder: Default + Send + 'static {
    /// From the body's first brace to the start of its list of messages.
    fn open(
        &mut self,
        out: &mut Out<'_>,
        target: &Target,
        system: &str,
        tools: &[ToolSpec],
        searches: Option<u32>,
    );

    fn message(&mut self, out: &mut Out<'_>, target: &Target, message: &Message);

    /// Adds what only this request says after the messages.
    fn last_words(&self, _: &mut Out<'_>, _: &Request) {}

    /// Ends the list of messages.
    fn close(&self, out: &mut Out<'_>);

    /// The body's other fields, as an object. Null ones are left out.
    fn fields(&self, target: &Target, request: &Request) -> Value;

    /// For a format that has cache breakpoints.
    fn breakpoints(&mut self) -> Option<&mut Breakpoints> {
        None
    }
}

#[derive(Default)]
struct History<E> {
    encoder: E,
    blocks: Blocks,
    /// Stands for the opening, once that is written.
    opening_hash: Option<u64>,
}

pub(super) fn body<E: Encoder>(target: &Target, request: &Request) -> Body {
    let scope = request.run().value::<CacheScope>().map(CacheScope::hash);
    let searches = target.searches(request);
    let mut memo_key = [&target.memo_key, scope.unwrap_or_default()].concat();
    memo_key.extend(searches.map(|most| format!(" {most}")));
    request.memo(&memo_key, |history: &mut History<E>, new| {
        let History { encoder, blocks, opening_hash } = history;
        if opening_hash.is_none() {
            let system = match scope.filter(|_| target.preset.cache_key != CacheKey::Salt) {
                Some(scope) => &format!("[cache {scope}]\n{}", request.system()),
                None => request.system(),
            };
            blocks.extend([system], |system, buffer, start| {
                encoder.open(&mut Out { buffer, start }, target, system, request.tools(), searches);
                *opening_hash = Some(xxh3_64(buffer));
            });
        }
        let numbered = new.iter().zip(request.messages().len() - new.len() + 1..);
        blocks.extend(numbered, |(message, count), buffer, start| {
            encoder.message(&mut Out { buffer, start }, target, &target.sendable(message));
            if let Some(breakpoints) = encoder.breakpoints() {
                breakpoints.after_messages(count, request.settled());
            }
        });

        let mut fields = encoder.fields(target, request);
        target.add_native_fields(&mut fields, request, searches);
        match target.preset.cache_key {
            CacheKey::Routing if target.caching => {
                let (opening, session) =
                    (opening_hash.unwrap_or_default(), request.run().session());
                fields["prompt_cache_key"] = target.cache_keys.key(opening, session).into();
            }
            CacheKey::Salt => fields["cache_salt"] = scope.into(),
            _ => {}
        }
        match (request.settings().service_tier, target.preset.api) {
            (None, _) => {}
            // Vertex takes it in a header.
            (Some(_), Api::Gemini) if target.preset.cloud.is_some() => {}
            (Some(ServiceTier::Standard), Api::Converse) => {
                fields["serviceTier"]["type"] = "default".into();
            }
            (Some(tier), Api::Converse) => fields["serviceTier"]["type"] = tier.to_string().into(),
            (Some(tier), Api::Gemini) => fields["serviceTier"] = tier.to_string().into(),
            (Some(ServiceTier::Standard), _) => fields["service_tier"] = "default".into(),
            (Some(tier), _) => fields["service_tier"] = tier.to_string().into(),
        }
        if target.keeps_cache_long && target.preset.api == Api::Responses {
            fields["prompt_cache_options"]["ttl"] = "12h".into();
        }
        let (mut start, mut ending) = (b"{".to_vec(), Vec::with_capacity(256));
        let mut out = Out::new(&mut ending);
        encoder.last_words(&mut out, request);
        encoder.close(&mut out);
        if let Value::Object(fields) = &mut fields {
            merge(fields, &target.extra_fields);
            for (name, value) in fields {
                match FIRST_FIELDS.contains(&name.as_str()) {
                    true => _ = Out::new(&mut start).value(name).raw(":").value(value).raw(","),
                    false => _ = out.field(name, value),
                }
            }
        }
        out.raw("}");

        let breakpoints = encoder
            .breakpoints()
            .filter(|_| target.caching)
            .map(|all| all.offsets())
            .unwrap_or_default();
        let mark = match (target.preset.api, target.keeps_cache_long) {
            (Api::Converse, false) => CACHE_POINT,
            (Api::Converse, true) => HOUR_CACHE_POINT,
            (_, false) => BREAKPOINT,
            (_, true) => HOUR_BREAKPOINT,
        };
        let mut body = blocks.body(&breakpoints, mark);
        body.replace_first_byte(start);
        body.push(ending);
        body
    })
}

/// Where cache breakpoints go: after the opening, where the previous request ended, and at the
/// end. The second is what finds the cache when a turn adds more blocks than a server looks back.
/// A fourth marks the edge of what is settled. After a compaction the first moves up to the edge
/// before that, from where the cache is read.
#[derive(Clone, Default)]
pub(super) struct Breakpoints {
    opening: Option<usize>,
    settled: Option<usize>,
    previous: Option<usize>,
    latest: Option<usize>,
}

impl Breakpoints {
    /// Notes the object that ends just before `offset` as the last that can take a breakpoint.
    pub(super) fn block_ends_at(&mut self, offset: usize) {
        self.latest = Some(offset - 1);
    }

    pub(super) fn after_opening(&mut self) {
        self.opening = self.latest;
    }

    fn after_messages(&mut self, count: usize, settled: Range<usize>) {
        if count == settled.start {
            self.opening = self.latest;
        }
        if count == settled.end {
            self.settled = self.latest;
        }
    }

    pub(super) fn before_reply(&mut self) {
        self.previous = self.latest;
    }

    /// Rising, and each of an object's closing brace.
    fn offsets(&self) -> Vec<usize> {
        let mut offsets: Vec<_> = [self.opening, self.settled, self.previous, self.latest]
            .into_iter()
            .flatten()
            .collect();
        offsets.sort_unstable();
        offsets.dedup();
        offsets
    }
}

/// The blocks of a reply that can go to `target`. Thinking needs its own signature and something
/// after it, a provider's block must be its own, and blank text is kept only for its data.
pub(super) fn replayable<'a>(target: &Target, message: &'a Message) -> Vec<&'a Block> {
    let fits = |block: &&Block| match block {
        Block::Text { text, data, .. } => !is_blank(text) || target.own(data).is_some(),
        Block::Thinking { data, .. } => target.own(data).is_some(),
        Block::Opaque(data) => target.own(data).is_some(),
        other => matches!(other, Block::Call(_)),
    };
    let mut blocks: Vec<_> = message.content().iter().filter(fits).collect();
    while blocks.pop_if(|last| matches!(last, Block::Thinking { .. })).is_some() {}
    blocks
}

/// A result's text, never blank, as some servers refuse that.
pub(super) fn output_text(result: &CallResult) -> Cow<'_, str> {
    let text = match result.content.as_slice() {
        [Block::Text { text, .. }] => text.into(),
        blocks => Cow::from(texts(blocks).collect::<Vec<_>>().join("\n")),
    };
    match is_blank(&text) {
        true if images(&result.content).next().is_some() => "(see the image)".into(),
        true if documents(&result.content).next().is_some() => "(see the document)".into(),
        true => "(no output)".into(),
        false => text,
    }
}

/// [`output_text`], for formats with no other way to flag an error.
pub(super) fn result_text(result: &CallResult) -> Cow<'_, str> {
    let text = output_text(result);
    if result.is_error() { format!("Error: {text}").into() } else { text }
}

pub(super) fn is_blank(text: &str) -> bool {
    text.trim_start().is_empty()
}

pub(super) fn texts(blocks: &[Block]) -> impl Iterator<Item = &str> {
    blocks.iter().filter_map(|block| match block {
        Block::Text { text, .. } => Some(text.as_str()),
        _ => None,
    })
}

pub(super) fn images(blocks: &[Block]) -> impl Iterator<Item = &Image> {
    blocks.iter().filter_map(|block| match block {
        Block::Image(image) => Some(image),
        _ => None,
    })
}

pub(super) fn documents(blocks: &[Block]) -> impl Iterator<Item = &Document> {
    blocks.iter().filter_map(|block| match block {
        Block::Document(document) => Some(document),
        _ => None,
    })
}

/// The two fields of a PDF in OpenAI's formats, which tell a file's kind by its name.
pub(super) fn write_file_fields(out: &mut Out<'_>, pdf: &Document) {
    let name = pdf.name().rsplit(['/', '\\']).next().unwrap_or_default();
    let stem = name.strip_suffix(".pdf").unwrap_or(name);
    out.raw(r#""filename":"#).value(&format!("{stem}.pdf"));
    out.raw(r#","file_data":"data:application/pdf;base64,"#).unquoted(pdf.base64()).raw("\"");
}

pub(super) fn data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.media_type(), image.base64())
}

/// Writes `"tools":[...],` with the user's provider tools last, or nothing if there are none.
pub(super) fn write_tools(
    out: &mut Out<'_>,
    target: &Target,
    tools: impl Iterator<Item = Value>,
    searches: Option<u32>,
) {
    let mut tools: Vec<_> = tools.collect();
    if target.strict_tools {
        target.make_strict(&mut tools);
    }
    tools.extend(searches.and_then(|most| target.search_tool(most)));
    tools.extend(target.extra_tools.iter().cloned());
    if !tools.is_empty() {
        out.raw(r#""tools":"#).value(&tools).raw(",");
    }
}
