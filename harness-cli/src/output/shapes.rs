//! The JSON that scripts read. Where Claude Code has a field for the same thing, ours has its name.

use std::path::Path;

use harness_core::message::{Block, CallResult};
use harness_core::model::{Reply, StopReason};
use harness_core::session::PendingCall;
use harness_core::{Cost, Evidence, Loop, Outcome, Status, Usage};
use harness_sdk::tools::mcp::Servers;
use serde::Serialize;
use serde_json::{Value, json};

use crate::args::Goal;

#[derive(Default, Serialize)]
#[serde(tag = "type", rename = "result")]
pub(super) struct RunResult {
    subtype: &'static str,
    is_error: bool,
    result: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) structured_output: Option<Value>,
    session_id: String,
    num_turns: u32,
    duration_ms: u64,
    verified: Option<bool>,
    evidence: Option<Evidence>,
    total_cost_usd: Option<f64>,
    usage: Value,
    session_cost_usd: Option<f64>,
    session_usage: Value,
    pub(super) changed_files: Vec<String>,
    pending: Vec<Value>,
    pub(super) permission_denials: Vec<Value>,
    pub(super) errors: Vec<String>,
}

impl RunResult {
    pub(super) fn new(outcome: &Outcome, goal: &Goal) -> Self {
        let (status, session) = (outcome.status(), outcome.session_spend());
        let protects = !goal.protect.is_empty() || !goal.protect_existing.is_empty();
        let protect_objected = protects && !status.is_done();
        Self {
            subtype: subtype(status),
            is_error: !status.is_done(),
            result: outcome.text().into(),
            structured_output: outcome
                .parse()
                .ok()
                .filter(|_| goal.json_schema.is_some() && status.is_done()),
            session_id: outcome.session_id().to_string(),
            num_turns: outcome.turns(),
            duration_ms: outcome.duration().as_millis() as u64,
            verified: outcome.verified().or(protect_objected.then_some(false)),
            evidence: outcome.evidence().cloned(),
            total_cost_usd: outcome.cost().map(Cost::as_usd),
            usage: usage(outcome.usage()),
            session_cost_usd: session.cost.map(Cost::as_usd),
            session_usage: usage(session.usage),
            pending: outcome.pending().iter().map(pending_json).collect(),
            errors: (!status.is_done() && status != Status::Paused)
                .then(|| outcome.reason().into())
                .into_iter()
                .collect(),
            ..Self::default()
        }
    }

    pub(super) fn unstarted(session: &str, status: Status, error: &str) -> Self {
        Self {
            subtype: subtype(status),
            is_error: true,
            session_id: session.into(),
            usage: usage(Usage::default()),
            session_usage: usage(Usage::default()),
            errors: vec![error.into()],
            ..Self::default()
        }
    }
}

pub(crate) fn subtype(status: Status) -> &'static str {
    match status {
        Status::Verified | Status::Answered => "success",
        Status::Paused => "awaiting_approval",
        Status::Cancelled => "cancelled",
        Status::MaxTurns => "error_max_turns",
        Status::MaxTokens => "error_max_total_tokens",
        Status::MaxCost => "error_max_budget_usd",
        Status::MaxTime => "error_max_time",
        Status::Unverified => "error_unverified",
        Status::Stalled => "error_stalled",
        Status::Refused => "error_refused",
        _ => "error_during_execution",
    }
}

pub(crate) fn pending_json(call: &PendingCall) -> Value {
    json!({"tool_name": call.tool, "tool_use_id": call.id, "tool_input": call.input, "reason": call.reason, "subagent": call.subagent})
}

fn usage(usage: Usage) -> Value {
    json!({
        "input_tokens": usage.input,
        "cache_read_input_tokens": usage.cache_read,
        "cache_creation_input_tokens": usage.cache_write,
        "output_tokens": usage.output,
    })
}

pub(super) fn init(agent: &Loop, folder: &Path) -> Value {
    let servers = agent.value::<Servers>().into_iter().flat_map(Servers::statuses);
    let servers =
        servers.map(|server| json!({"name": server.name, "status": server.state.to_string()}));
    let commands = harness_sdk::chat::SlashCommand::of_project(agent)
        .into_iter()
        .map(|it| it.name().to_owned());
    json!({
        "type": "system",
        "subtype": "init",
        "cwd": folder.to_string_lossy(),
        "model": agent.model().info().name,
        "tools": Vec::from_iter(agent.tools().iter().map(|tool| &tool.name)),
        "mcp_servers": Vec::from_iter(servers),
        "slash_commands": Vec::from_iter(commands),
    })
}

pub(super) fn assistant(reply: &Reply, parent: Option<&str>) -> Value {
    let stop_reason = match reply.stop {
        StopReason::MaxTokens => "max_tokens",
        StopReason::Refusal => "refusal",
        StopReason::Paused => "pause_turn",
        _ if reply.message.calls().next().is_some() => "tool_use",
        _ => "end_turn",
    };
    let message = json!({
        "type": "message",
        "role": "assistant",
        "model": reply.model,
        "content": blocks(reply.message.content()),
        "stop_reason": stop_reason,
        "usage": reply.usage.map(usage),
    });
    json!({"type": "assistant", "message": message, "parent_tool_use_id": parent})
}

pub(super) fn user(results: &[CallResult], parent: Option<&str>) -> Value {
    let block = |result: &CallResult| {
        let content =
            if result.content.len() == 1 { result.text().into() } else { blocks(&result.content) };
        json!({"type": "tool_result", "tool_use_id": result.id, "content": content, "is_error": result.is_error()})
    };
    let content: Vec<_> = results.iter().map(block).collect();
    json!({"type": "user", "message": {"role": "user", "content": content}, "parent_tool_use_id": parent})
}

fn blocks(blocks: &[Block]) -> Value {
    let block = |block: &Block| {
        Some(match block {
            Block::Text { text, .. } => json!({"type": "text", "text": text}),
            Block::Thinking { text, .. } => json!({"type": "thinking", "thinking": text}),
            Block::Image(image) => {
                json!({"type": "image", "source": {"type": "base64", "media_type": image.media_type(), "data": image.base64()}})
            }
            Block::Document(file) => {
                let (kind, data) = match file.is_pdf() {
                    true => ("base64", file.base64()),
                    false => ("text", file.text().unwrap_or_default()),
                };
                json!({"type": "document", "title": file.name(), "source": {"type": kind, "media_type": file.media_type(), "data": data}})
            }
            Block::Call(call) => {
                json!({"type": "tool_use", "id": call.id, "name": call.name, "input": call.input().unwrap_or(json!({}))})
            }
            _ => return None,
        })
    };
    blocks.iter().filter_map(block).collect()
}
