//! A tool of your own, by trait. The schema comes from the type, and bad input never reaches `call`.

use std::collections::HashMap;

use harness_core::model::Reply;
use harness_core::testing::ScriptedModel;
use harness_core::{AllowAll, BoxError, Effects, Loop, Tool, ToolContext, ToolResult, async_trait};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

#[derive(Deserialize, JsonSchema)]
struct Order {
    /// The number printed on the receipt.
    id: u64,
}

struct FindOrder {
    statuses: HashMap<u64, &'static str>,
}

#[async_trait]
impl Tool for FindOrder {
    type Input = Order;

    fn name(&self) -> &str {
        "find_order"
    }

    fn description(&self) -> &str {
        "Looks an order up by its number."
    }

    // Calls that only read run side by side, and run again after a crash.
    fn effects(&self, _: &Order, _: &ToolContext) -> Effects {
        Effects::none().reads_resource("orders")
    }

    async fn call(&self, order: Order, _: &ToolContext) -> ToolResult {
        Ok((*self.statuses.get(&order.id).ok_or("there is no such order")?).into())
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    // A script stands in for `harness_providers::model("anthropic/claude-sonnet-5-5").build()?`.
    let model = ScriptedModel::new([
        Reply::call("find_order", json!({"id": "seven"})),
        Reply::call("find_order", json!({"id": 7})),
        Reply::text("Order 7 has shipped."),
    ]);
    let find_order = FindOrder { statuses: HashMap::from([(7, "shipped")]) };
    let agent = Loop::builder(model, AllowAll).tool(find_order).build()?;
    println!("schema: {}", agent.tools()[0].schema);

    let outcome = agent.run("Where is order 7?").await?;
    for result in outcome.new_messages().iter().filter_map(|message| message.result()) {
        println!("{:?}: {}", result.status, result.text());
    }
    println!("{}", outcome.text());
    Ok(())
}
