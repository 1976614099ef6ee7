//! The agent that the service offers: a shop's help desk. Replace this file with your own.

use std::sync::Arc;
use std::time::Duration;

use harness_core::model::{Delta, Reply, Request, model_fn};
use harness_core::permission::{Decision, Pause, PermissionRequest};
use harness_core::{
    BoxError, ContextStore, Effects, Loop, Message, Model, PermissionPolicy, ToolContext, Usage,
    async_trait, tool_fn,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::settings::Settings;

#[derive(Deserialize, JsonSchema)]
struct Order {
    /// The number printed on the receipt.
    id: u64,
}

struct ChangesNeedApproval;

#[async_trait]
impl PermissionPolicy for ChangesNeedApproval {
    async fn decide(&self, call: &PermissionRequest) -> Decision {
        match call.effects().is_read_only() {
            true => Decision::Allow,
            false => Decision::ask("a change needs a person's approval"),
        }
    }
}

pub fn build(model: Arc<dyn Model>, store: impl ContextStore) -> Result<Loop, BoxError> {
    let find_order = tool_fn("find_order", "Looks an order up.", async |Order { id }, _| {
        let states = ["has arrived", "is on its way", "is being packed"];
        Ok(format!("Order {id} {}.", states[(id % 3) as usize]).into())
    });
    let refund = tool_fn("refund", "Refunds an order.", async |Order { id }, call: ToolContext| {
        // A real one would act for `call.session().info().owner`, and give its payment provider
        // this key, which stays the same if the call is tried again.
        Ok(format!("Order {id} is refunded, with reference {}.", call.idempotency_key()).into())
    });
    Ok(Loop::builder(model, ChangesNeedApproval)
        .instructions("You help a shop's customers with their orders.")
        .tool(find_order.with_effects(|_| Effects::none().reads_resource("orders")))
        .tool(
            refund.with_effects(|order| {
                Effects::none().writes_resource(format!("order {}", order.id))
            }),
        )
        .approver(Pause)
        .store(store)
        .build()?)
}

pub fn model(settings: &Settings) -> Result<Arc<dyn Model>, BoxError> {
    let Some(name) = &settings.model else {
        println!(
            "HARNESS_MODEL is not set, so a scripted model stands in. Try \"Refund order 7\"."
        );
        return Ok(Arc::new(model_fn(async |request| {
            let reply = stand_in(&request);
            for word in reply.message.text().split_inclusive(' ') {
                tokio::time::sleep(Duration::from_millis(100)).await;
                request.emit(Delta::Text(word));
            }
            let input = request.messages().iter().map(Message::estimated_tokens).sum();
            let usage = Usage::new(input, reply.message.estimated_tokens());
            Ok(reply.with_usage(usage))
        })));
    };
    let mut model = harness_sdk::providers::model(name);
    if let Some(url) = &settings.base_url {
        model = model.base_url(url);
    }
    Ok(Arc::new(model.build()?))
}

/// Looks up each number in the prompt, a turn for each, and then refunds them all if it says so.
pub fn stand_in(request: &Request) -> Reply {
    let mut turns = request.messages().iter().rev().filter(|message| !message.is_note());
    let mut results = Vec::new();
    let prompt = turns.find(|message| {
        results.extend(message.result().map(|result| result.text()));
        message.result().is_none() && message.calls().next().is_none()
    });
    let prompt = prompt.map(|prompt| prompt.text().to_lowercase()).unwrap_or_default();
    let orders: Vec<u64> =
        prompt.split(|c: char| !c.is_ascii_digit()).flat_map(str::parse).collect();
    match orders.get(results.len()) {
        Some(id) => Reply::text("Let me look.").and_call("find_order", json!({ "id": id })),
        None if orders.is_empty() => Reply::text("What is the order's number?"),
        None if prompt.contains("refund") && results.len() == orders.len() => {
            let refund = |reply: Reply, id| reply.and_call("refund", json!({ "id": id }));
            orders.iter().fold(Reply::new([]), refund)
        }
        None => Reply::text(Vec::from_iter(results.into_iter().rev()).join(" ")),
    }
}
