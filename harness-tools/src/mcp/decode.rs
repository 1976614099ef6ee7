//! Reads a line or an event from a server, which is not always JSON. A call whose answer cannot be
//! read fails at once, since nothing else would end its wait.

use rmcp::model::{ErrorData, RequestId, ServerJsonRpcMessage};
use serde::Deserialize;
use serde_json::Deserializer;

#[derive(Default)]
pub(super) struct DecodedText {
    pub(super) messages: Vec<ServerJsonRpcMessage>,
    /// What was no message.
    pub(super) junk: String,
    /// Whether the last message is an error that stands for an answer that could not be read.
    pub(super) is_malformed: bool,
}

/// `request_id` is the request that `text` came in reply to, if that is known.
pub(super) fn decode(text: &str, request_id: Option<&RequestId>) -> DecodedText {
    let text = text.trim_start_matches('\u{feff}').trim();
    if let Ok(message) = serde_json::from_str(text) {
        return DecodedText { messages: vec![message], ..DecodedText::default() };
    }
    // Text that was printed with no end of line has the next message after it.
    let (junk, json) = text.split_at(text.find("{\"").filter(|_| !is_answer(text)).unwrap_or(0));
    let mut decoded = DecodedText { junk: junk.into(), ..DecodedText::default() };
    let json = quote_non_finite(json);
    let mut rest = &*json;
    while !rest.is_empty() {
        let mut messages = Deserializer::from_str(rest).into_iter();
        match messages.next() {
            Some(Ok(message)) => decoded.messages.push(message),
            Some(Err(error)) if is_answer(rest) || (junk.is_empty() && id_of(rest).is_some()) => {
                let id = id_of(rest).or(request_id.cloned()).or_else(|| stray_id(rest));
                decoded.messages.push(malformed(error, id));
                decoded.is_malformed = true;
                break;
            }
            _ => {
                decoded.junk.push_str(rest);
                break;
            }
        }
        rest = rest[messages.byte_offset()..].trim_start_matches([' ', ',', ']']);
    }
    decoded
}

pub(super) fn malformed(
    why: impl std::fmt::Display,
    id: Option<RequestId>,
) -> ServerJsonRpcMessage {
    let error = ErrorData::parse_error(format!("its answer is malformed: {why}"), None);
    ServerJsonRpcMessage::error(error, id)
}

/// Makes strings of `NaN`, `Infinity` and `-Infinity`, which Python writes and JSON lacks.
fn quote_non_finite(json: &str) -> String {
    let (mut quoted, mut rest) = (String::with_capacity(json.len()), json);
    let (mut in_string, mut is_escaped) = (false, false);
    while let Some(next) = rest.chars().next() {
        let mut words = ["NaN", "Infinity", "-Infinity"].into_iter();
        if !in_string && let Some(word) = words.find(|word| rest.starts_with(word)) {
            quoted.extend(["\"", word, "\""]);
            rest = &rest[word.len()..];
            continue;
        }
        in_string ^= next == '"' && !is_escaped;
        is_escaped = in_string && next == '\\' && !is_escaped;
        quoted.push(next);
        rest = &rest[next.len_utf8()..];
    }
    quoted
}

/// Where a key first stands, in either kind of quotes.
fn key(text: &str, name: &str) -> Option<usize> {
    ['"', '\''].iter().filter_map(|quote| text.find(&format!("{quote}{name}{quote}"))).min()
}

/// Whether it starts as a JSON-RPC answer does, however it goes on.
fn is_answer(text: &str) -> bool {
    let Some(inside) = text.strip_prefix('{').map(str::trim_start) else { return false };
    let first_of = |names: &[&str]| names.iter().filter_map(|name| key(inside, name)).min();
    let outcome = first_of(&["result", "error"]).unwrap_or(usize::MAX);
    let is_json_rpc = key(inside, "jsonrpc").is_some() || key(inside, "result") == Some(0);
    is_json_rpc && first_of(&["method", "params"]).is_none_or(|request| outcome < request)
}

/// The id of JSON that is no request.
fn id_of(json: &str) -> Option<RequestId> {
    #[derive(Deserialize)]
    struct Envelope {
        id: RequestId,
        method: Option<String>,
    }
    let envelope: Envelope = serde_json::from_str(json).ok()?;
    envelope.method.is_none().then_some(envelope.id)
}

/// The id in a broken answer, where it stands before anything nested or after all of it.
fn stray_id(answer: &str) -> Option<RequestId> {
    let inside = answer.strip_prefix('{')?;
    let tail = inside.strip_suffix('}').and_then(|whole| whole.rsplit(['}', ']', '{']).next());
    let number = |part: &str| {
        let value = part[key(part, "id")? + 4..].trim_start_matches([' ', ':']);
        value.split(|next: char| !next.is_ascii_digit()).next()?.parse().ok()
    };
    inside.split(['{', '[']).take(1).chain(tail).find_map(number).map(RequestId::Number)
}
