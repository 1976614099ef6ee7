//! `tracing` spans under OpenTelemetry's GenAI conventions. `docs/services/traces.md` lists their fields.

use serde_json::{Value, json};
use tracing::field::Empty;
use tracing::{Span, info_span};

use crate::agent::Setup;
use crate::message::{Block, CallResult, CallStatus, Role};
use crate::model::{ModelError, ModelInfo, Reply, Request, StopReason};
use crate::session::PendingCall;
use crate::text::shorten;
use crate::{Message, Outcome, RunContext, SessionId, Spend, Status};

const TARGET: &str = "harness::gen_ai";
/// Of one text in a span, how much is kept. Collectors refuse large spans.
const CONTENT_CHARS: usize = 16_000;

/// A span of `operation`, with the fields that all kinds have.
macro_rules! operation {
    ($operation:literal, $kind:literal, $session:expr, $($fields:tt)*) => {
        info_span!(
            target: TARGET,
            $operation,
            otel.name = Empty,
            otel.kind = $kind,
            otel.status_code = Empty,
            "error.type" = Empty,
            gen_ai.operation.name = $operation,
            gen_ai.conversation.id = $session.as_str(),
            $($fields)*
        )
    };
}

/// The same, for work that uses a model.
macro_rules! billed_operation {
    ($operation:literal, $kind:literal, $session:expr, $($fields:tt)*) => {
        operation!(
            $operation,
            $kind,
            $session,
            gen_ai.provider.name = Empty,
            gen_ai.request.model = Empty,
            gen_ai.usage.input_tokens = Empty,
            gen_ai.usage.output_tokens = Empty,
            gen_ai.usage.cache_read.input_tokens = Empty,
            gen_ai.usage.cache_write.input_tokens = Empty,
            gen_ai.usage.cache_creation.input_tokens = Empty,
            harness.cost_usd = Empty,
            $($fields)*
        )
    };
}

/// The span of a run. The caller's current span is its parent.
pub(crate) fn run(session: &SessionId, subagent: Option<&str>) -> Span {
    let span = billed_operation!(
        "invoke_agent",
        "internal",
        session,
        gen_ai.agent.name = subagent,
        harness.status = Empty,
        harness.turns = Empty,
    );
    if let Some(name) = subagent.filter(|_| !span.is_disabled()) {
        span.record("otel.name", format!("invoke_agent {name}"));
    }
    span
}

pub(crate) fn run_began(span: &Span, setup: &Setup) {
    if !span.is_disabled() {
        record_model(span, &setup.model.info());
    }
}

pub(crate) fn run_ended(span: &Span, outcome: &Outcome) {
    if span.is_disabled() {
        return;
    }
    let status = json!(outcome.status);
    span.record("harness.status", status.as_str());
    span.record("harness.turns", i64::from(outcome.turns));
    record_spend(span, outcome.spend);
    if !outcome.status.is_ok() && outcome.status != Status::Cancelled {
        record_error(span, status.as_str().unwrap_or_default());
    }
}

/// The span of one attempt at a reply.
pub(crate) fn request(request: &Request, model: &ModelInfo) -> Span {
    let settings = request.settings();
    let span = billed_operation!(
        "chat",
        "client",
        request.run.session().id(),
        gen_ai.request.max_tokens = settings.max_output_tokens.map(signed),
        gen_ai.request.temperature = settings.temperature,
        gen_ai.request.top_p = settings.top_p,
        gen_ai.response.finish_reasons = Empty,
        gen_ai.system_instructions = Empty,
        gen_ai.input.messages = Empty,
        gen_ai.output.messages = Empty,
    );
    if !span.is_disabled() {
        span.record("otel.name", format!("chat {}", record_model(&span, model)));
    }
    if wants_content(&span, &request.run) {
        let system = json!([text_part("text", request.system())]);
        let messages: Value = request.messages().iter().map(message).collect();
        span.record("gen_ai.system_instructions", system.to_string());
        span.record("gen_ai.input.messages", messages.to_string());
    }
    span
}

pub(crate) fn replied(span: &Span, run: &RunContext, reply: &Reply, spend: Spend) {
    if span.is_disabled() {
        return;
    }
    let reason = match reply.stop {
        StopReason::MaxTokens => "length",
        StopReason::Refusal => "content_filter",
        _ if reply.message.calls().next().is_some() => "tool_call",
        _ => "stop",
    };
    span.record("gen_ai.response.finish_reasons", json!([reason]).to_string());
    record_spend(span, spend);
    if wants_content(span, run) {
        let mut output = message(&reply.message);
        output["finish_reason"] = reason.into();
        span.record("gen_ai.output.messages", json!([output]).to_string());
    }
}

pub(crate) fn request_failed(span: &Span, error: &ModelError) {
    if !span.is_disabled() {
        record_error(span, &format!("{:?}", error.kind()));
        error.spend().into_iter().for_each(|spend| record_spend(span, spend));
    }
}

/// The span of a call that has passed the gate.
pub(crate) fn call(run: &RunContext, call: &PendingCall) -> Span {
    let span = operation!(
        "execute_tool",
        "internal",
        run.session().id(),
        gen_ai.tool.name = call.tool,
        gen_ai.tool.call.id = call.id,
        "gen_ai.tool.type" = "function",
        gen_ai.tool.call.arguments = Empty,
        gen_ai.tool.call.result = Empty,
    );
    if !span.is_disabled() {
        span.record("otel.name", format!("execute_tool {}", call.tool));
    }
    if wants_content(&span, run) {
        span.record(
            "gen_ai.tool.call.arguments",
            &*shorten(&call.input.to_string(), CONTENT_CHARS),
        );
    }
    span
}

/// Takes the result as it is logged, so that what a hook redacts is not traced.
pub(crate) fn call_ended(span: &Span, run: &RunContext, result: &CallResult) {
    if result.status != CallStatus::Done && !span.is_disabled() {
        record_error(span, json!(result.status).as_str().unwrap_or_default());
    }
    if wants_content(span, run) {
        span.record("gen_ai.tool.call.result", &*shorten(&result.text(), CONTENT_CHARS));
    }
}

fn wants_content(span: &Span, run: &RunContext) -> bool {
    !span.is_disabled() && run.setup().is_ok_and(|setup| setup.traces_content)
}

/// Gives the model's name without its provider's.
fn record_model<'a>(span: &Span, model: &'a ModelInfo) -> &'a str {
    let (provider, name) = model.name.split_once('/').unwrap_or(("custom", &model.name));
    let provider = match provider {
        "gemini" => "gcp.gemini",
        "openai-chat" => "openai",
        other => other,
    };
    span.record("gen_ai.provider.name", provider);
    span.record("gen_ai.request.model", name);
    name
}

fn record_spend(span: &Span, Spend { usage, cost }: Spend) {
    span.record("gen_ai.usage.input_tokens", signed(usage.total_input()));
    span.record("gen_ai.usage.output_tokens", signed(usage.output));
    span.record("gen_ai.usage.cache_read.input_tokens", signed(usage.cache_read));
    span.record("gen_ai.usage.cache_write.input_tokens", signed(usage.cache_write));
    // The conventions' earlier name, which dashboards use.
    span.record("gen_ai.usage.cache_creation.input_tokens", signed(usage.cache_write));
    span.record("harness.cost_usd", cost.map(crate::Cost::as_usd));
}

/// Only the kind: an error's message may quote content.
fn record_error(span: &Span, kind: &str) {
    span.record("error.type", kind);
    span.record("otel.status_code", "error");
}

/// OpenTelemetry has no unsigned numbers, and would export one as text.
fn signed(count: u64) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

fn text_part(kind: &str, text: &str) -> Value {
    json!({"type": kind, "content": shorten(text, CONTENT_CHARS)})
}

fn message(message: &Message) -> Value {
    let part = |block: &Block| match block {
        Block::Text { text, .. } => Some(text_part("text", text)),
        Block::Thinking { text, .. } => Some(text_part("reasoning", text)),
        Block::Call(call) => {
            let arguments = shorten(&call.arguments, CONTENT_CHARS);
            let arguments = serde_json::from_str(&arguments).unwrap_or_else(|_| json!(arguments));
            Some(
                json!({"type": "tool_call", "id": call.id, "name": call.name, "arguments": arguments}),
            )
        }
        Block::Result(result) => {
            let response = shorten(&result.text(), CONTENT_CHARS).into_owned();
            Some(json!({"type": "tool_call_response", "id": result.id, "response": response}))
        }
        _ => None,
    };
    let role = match message.role() {
        Role::Assistant => "assistant",
        _ if message.result().is_some() => "tool",
        _ => "user",
    };
    json!({"role": role, "parts": message.content().iter().filter_map(part).collect::<Value>()})
}
