//! A hook that rewrites a call, redacts its result, and sends the model back to work.

use harness_core::hook::{AfterTool, BeforeTool, HookResult, Stop};
use harness_core::model::Reply;
use harness_core::testing::ScriptedModel;
use harness_core::{AllowAll, BoxError, Hook, Loop, async_trait, tool_fn};
use serde_json::json;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Search {
    limit: usize,
}

struct HouseRules;

#[async_trait]
impl Hook for HouseRules {
    async fn before_tool(&self, call: &mut BeforeTool) -> HookResult {
        if call.input()["limit"].as_u64() > Some(2) {
            call.set_input(json!({"limit": 2}));
        }
        Ok(())
    }

    async fn after_tool(&self, call: &mut AfterTool) -> HookResult {
        let words = call.output().text().split(' ');
        let redacted: Vec<_> =
            words.map(|word| if word.contains('@') { "[address]" } else { word }).collect();
        call.set_output(redacted.join(" "));
        Ok(())
    }

    async fn stop(&self, stop: &mut Stop) -> HookResult {
        if !stop.text().contains("Source:") {
            stop.send_back("Name your source.");
        }
        Ok(())
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    let search = tool_fn("search", "Lists open tickets.", async |Search { limit }, _| {
        let tickets: Vec<_> =
            (1..=limit).map(|n| format!("#{n} from user{n}@example.com")).collect();
        Ok(tickets.join(" | ").into())
    });
    // A script stands in for a real model.
    let model = ScriptedModel::new([
        Reply::call("search", json!({"limit": 1000})),
        Reply::text("Tickets 1 and 2 are open."),
        Reply::text("Tickets 1 and 2 are open. Source: the ticket search."),
    ]);
    let agent = Loop::builder(model, AllowAll).tool(search).hook(HouseRules).build()?;

    for message in agent.run("Which tickets are open?").await?.new_messages() {
        let calls: String =
            message.calls().map(|call| format!("{} {}", call.name, call.arguments)).collect();
        println!("{:?}: {}{calls}", message.role(), message.text());
    }
    Ok(())
}
