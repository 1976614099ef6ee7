//! An agent whose prompt is its script: one word a turn, and then its results as the answer.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use harness_core::hook::Prompt;
use harness_core::message::{Block, Role, ToolCall};
use harness_core::model::{Delta, ModelError, ModelErrorKind, Reply, Request, model_fn};
use harness_core::tool::external_tool;
use harness_core::{
    AllowAll, Effects, Loop, LoopBuilder, Task, Tool, ToolContext, ToolOutput, hook_fn, tool_fn,
};
use serde_json::{Value, json};

pub(crate) fn agent() -> LoopBuilder {
    let look = tool_fn("look", "Looks.", async |_: Value, call: ToolContext| {
        call.progress_with("half", &json!({"done": 1}));
        Ok(ToolOutput::from("seen").with_payload(json!({"rows": [1, 2]})))
    });
    let refund = tool_fn("refund", "Refunds.", async |input: Value, _| {
        Ok(format!("refunded {}", input["order"]).into())
    });
    let helper = tool_fn("helper", "Helps.", async |_: Value, call: ToolContext| {
        Ok(call.run_subagent("helper", Task::new("refund")).await?.text().into())
    });
    let polite = hook_fn(async |prompt: &mut Prompt| {
        if prompt.message().text() == "rude" {
            prompt.deny("Be polite.");
        }
        Ok(())
    });
    Loop::builder(model_fn(follow_script), AllowAll)
        .tool(look)
        .tool(refund.needs_approval())
        .tool(helper.with_effects(|_| Effects::none().delegates()))
        .tool(external_tool::<Value>("locate", "Asks the page."))
        .tool(external_tool::<Value>("back_office", "Asks a clerk."))
        .hook(polite)
}

async fn follow_script(request: Request) -> Result<Reply, ModelError> {
    static ANSWERS: AtomicU32 = AtomicU32::new(0);
    let messages = request.messages();
    let at = messages.iter().rposition(|it| it.role() == Role::User && !it.is_note()).unwrap();
    let turn = messages[at..].iter().filter(|it| it.role() == Role::Assistant).count();
    let results = messages[at..].iter().filter(|it| it.result().is_some()).map(|it| it.text());
    let call = |tool: &str| {
        let id = format!("{tool}_{}", messages.len());
        Block::Call(ToolCall::new(id, tool, r#"{"order": 7}"#))
    };
    let broken = ModelError::new(ModelErrorKind::BrokenStream, "a key in an address");
    let blocks = match messages[at].text().split(' ').nth(turn) {
        None => vec![Block::text(format!("Got: {}", results.collect::<Vec<_>>().join(", ")))],
        Some("fail") => return Err(ModelError::new(ModelErrorKind::Quota, "a key in an address")),
        Some("think") => vec![Block::thinking("Hm, well."), Block::text("Thought.")],
        Some("json") => vec![Block::text(r#"{"team": "billing"}"#)],
        Some("history") => {
            let prompts = messages.iter().filter(|it| it.role() == Role::User).map(|it| it.text());
            vec![Block::text(prompts.collect::<Vec<_>>().join(" | "))]
        }
        Some("number") => vec![Block::text(ANSWERS.fetch_add(1, Ordering::Relaxed).to_string())],
        Some(retry @ ("same" | "other")) => {
            stream(
                &request,
                &[Block::text(if retry == "same" { "Hello, wo" } else { "Hey" }), call("look")],
            );
            request.emit(Delta::Retry(&broken));
            vec![Block::text("Hello, world.")]
        }
        Some("slow") => {
            request.emit(Delta::Text("First, "));
            tokio::time::sleep(Duration::from_secs(2)).await;
            request.emit(Delta::Text("second."));
            return Ok(Reply::text("First, second."));
        }
        Some(tools) => {
            [Block::text("On it.")].into_iter().chain(tools.split('+').map(call)).collect()
        }
    };
    stream(&request, &blocks);
    Ok(Reply::new(blocks))
}

fn stream(request: &Request, blocks: &[Block]) {
    let pieces = |text: &str| -> Vec<String> {
        text.chars().collect::<Vec<_>>().chunks(4).map(String::from_iter).collect()
    };
    for block in blocks {
        match block {
            Block::Text { text, .. } => {
                pieces(text).iter().for_each(|it| request.emit(Delta::Text(it)))
            }
            Block::Thinking { text, .. } => request.emit(Delta::Thinking(text)),
            Block::Call(call) => {
                let mut so_far = ToolCall::new(&call.id, &call.name, "");
                for piece in pieces(&call.arguments) {
                    so_far.arguments += &piece;
                    request.emit(Delta::Arguments(&so_far, &piece));
                }
            }
            _ => {}
        }
    }
}
