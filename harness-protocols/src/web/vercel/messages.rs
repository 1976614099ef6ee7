//! Folds a stored chat's chunks into `UIMessage`s, as a client would have.

use serde_json::{Value, json};

use crate::web::incoming::text;

pub(super) fn fold(chunks: Vec<Value>) -> Vec<Value> {
    let mut messages = Vec::new();
    for mut chunk in chunks {
        match (text(&chunk["type"]), messages.last_mut()) {
            ("prompt", _) => messages.push(chunk["message"].take()),
            ("start", _) => {
                messages.push(json!({"id": chunk["messageId"], "role": "assistant", "parts": []}))
            }
            (_, Some(message)) => {
                message["parts"].as_array_mut().into_iter().for_each(|parts| add(parts, &chunk))
            }
            (_, None) => {}
        }
    }
    messages
}

fn add(parts: &mut Vec<Value>, chunk: &Value) {
    let (kind, id) = (text(&chunk["type"]), &chunk["toolCallId"]);
    let call = parts.iter().rposition(|part| !id.is_null() && part["toolCallId"] == *id);
    match (kind, call.map(|at| &mut parts[at])) {
        ("start-step", _) => parts.push(json!({"type": "step-start"})),
        // A logged reply's text comes as one piece.
        ("text-delta", _) => {
            parts.push(json!({"type": "text", "text": chunk["delta"], "state": "done"}))
        }
        ("tool-input-available", Some(part)) => {
            (part["state"], part["providerExecuted"]) =
                ("input-available".into(), chunk["providerExecuted"].clone())
        }
        ("tool-input-available", None) => {
            let mut part = chunk.clone();
            part["type"] = match chunk["dynamic"] == true {
                true => "dynamic-tool".into(),
                false => format!("tool-{}", text(&chunk["toolName"])).into(),
            };
            part["state"] = "input-available".into();
            part.as_object_mut().and_then(|fields| fields.remove("dynamic"));
            parts.push(part);
        }
        ("tool-approval-request", Some(part)) => {
            (part["state"], part["approval"]) = ("approval-requested".into(), json!({"id": id}))
        }
        ("tool-output-available" | "tool-output-error" | "tool-output-denied", Some(part)) => {
            part["state"] = kind.trim_start_matches("tool-").into();
            for field in ["output", "errorText"].into_iter().filter(|field| !chunk[field].is_null())
            {
                part[field] = chunk[field].clone();
            }
            if part["approval"].is_object() {
                part["approval"]["approved"] = (kind != "tool-output-denied").into();
            }
        }
        _ if kind == "file" || kind.starts_with("data-") => parts.push(chunk.clone()),
        _ => {}
    }
}
