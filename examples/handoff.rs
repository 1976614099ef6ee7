//! A front desk hands a customer to a specialist, whose refund waits for a person's approval.

use harness_core::model::Reply;
use harness_core::testing::ScriptedModel;
use harness_core::{AllowAll, BoxError, Loop, Outcome, Task, Tool, tool_fn};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Refund {
    order: u32,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    // These stand in for real models.
    let small_model = ScriptedModel::new([Reply::call("transfer_to_billing", "{}")]);
    let large_model = ScriptedModel::new([
        Reply::text("Billing here. Which order was it?"),
        Reply::call("refund", r#"{"order": 7}"#),
        Reply::text("Order 7 is refunded."),
    ]);
    let refund = tool_fn("refund", "Refunds an order.", async |Refund { order }, _| {
        Ok(format!("Refunded order {order}.").into())
    });
    let billing = Loop::builder(large_model, AllowAll)
        .instructions("You settle invoices and refunds.")
        .tool(refund.needs_approval())
        .build()?;
    let front_desk = Loop::builder(small_model, AllowAll)
        .instructions("Find out who can help, and pass the customer on.")
        .handoff("billing", "Invoices and refunds.", &billing)
        .build()?;

    // Every task goes to the front desk. The session remembers who has the conversation.
    for prompt in ["I was charged twice.", "Order 7."] {
        println!("> {prompt}");
        let mut outcome = front_desk.run(Task::new(prompt).session("chat-1")).await?;
        while let Some(call) = outcome.pending().first() {
            println!("[approving {} {}]", call.tool, call.input);
            outcome = front_desk.run(Task::resume("chat-1").approve(&call.id)).await?;
        }
        show(&outcome);
    }
    Ok(())
}

fn show(outcome: &Outcome) {
    println!("{}: {}", outcome.agent().unwrap_or("front desk"), outcome.text());
}
