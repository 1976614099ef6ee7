//! A recorded run: `NAME.jsonl` has one Chat Completions message a line, and `NAME.usage.csv`, if it
//! is there, has the `line` and the `seconds` of each reply.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use harness_core::message::{Block, CallResult, CallStatus, Role, ToolCall};
use harness_core::{BoxError, Message};
use serde_json::Value;

/// Each message, with the time of the request that it answers if it is a reply.
pub(crate) fn read(path: &Path) -> Result<Vec<(Message, f64)>, BoxError> {
    let times = times(&path.with_extension("usage.csv"))?;
    let (mut messages, mut calls, mut now) = (Vec::new(), HashMap::new(), 0.0);
    for (line, number) in fs::read_to_string(path)?.trim_start_matches('\u{feff}').lines().zip(1..)
    {
        if !line.trim().is_empty() {
            now = times.get(&number).copied().unwrap_or(now);
            messages.push((
                message(line, &mut calls).map_err(|error| format!("line {number}: {error}"))?,
                now,
            ));
        }
    }
    Ok(messages)
}

fn message(line: &str, calls: &mut HashMap<String, ToolCall>) -> Result<Message, BoxError> {
    let json: Value = serde_json::from_str(line)?;
    let string = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let text = match &json["content"] {
        Value::Array(parts) => parts.iter().map(|part| string(&part["text"])).collect(),
        content => string(content),
    };
    // The loop never holds an empty message.
    let or_mark = |text: String| if text.trim().is_empty() { "(empty)".to_owned() } else { text };
    match json["role"].as_str() {
        Some("system" | "developer") => Ok(Message::note(or_mark(text))),
        Some("user") => Ok(Message::user(or_mark(text))),
        Some("tool") => {
            let call =
                calls.remove(&string(&json["tool_call_id"])).ok_or("a result has no call")?;
            Ok(CallResult::new(&call, CallStatus::Done, text).into())
        }
        Some("assistant") => {
            let call = |json: &Value| {
                ToolCall::new(
                    string(&json["id"]),
                    string(&json["function"]["name"]),
                    string(&json["function"]["arguments"]),
                )
            };
            let new: Vec<_> =
                json["tool_calls"].as_array().into_iter().flatten().map(call).collect();
            calls.extend(new.iter().map(|call| (call.id.clone(), call.clone())));
            let text = Block::text(if new.is_empty() { or_mark(text) } else { text });
            Ok(Message::new(
                Role::Assistant,
                [text].into_iter().chain(new.into_iter().map(Block::Call)),
            ))
        }
        _ => Err("the role is not system, user, assistant or tool".into()),
    }
}

fn times(path: &Path) -> Result<HashMap<usize, f64>, BoxError> {
    if !path.exists() {
        eprintln!("{} is missing, so the cache never expires", path.display());
        return Ok(HashMap::new());
    }
    let text = fs::read_to_string(path)?;
    let mut rows = text
        .trim_start_matches('\u{feff}')
        .lines()
        .map(|row| row.split(',').map(str::trim).collect::<Vec<_>>());
    let header = rows.next().unwrap_or_default();
    let column = |name| {
        header
            .iter()
            .position(|title| *title == name)
            .ok_or(format!("{} has no column {name}", path.display()))
    };
    let (line, seconds) = (column("line")?, column("seconds")?);
    // A reply that was dropped from the recording has no line.
    Ok(rows
        .filter_map(|row| Some((row.get(line)?.parse().ok()?, row.get(seconds)?.parse().ok()?)))
        .collect())
}
