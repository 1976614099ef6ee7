//! A policy that allows, asks or denies by who the run is for, and an approver for the asks.

use harness_core::model::Reply;
use harness_core::permission::{Approval, Decision, PermissionRequest};
use harness_core::testing::ScriptedModel;
use harness_core::{BoxError, Loop, PermissionPolicy, Task, async_trait, tool_fn};
use serde_json::json;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Refund {
    cents: u64,
}

/// What the member of staff behind a run may refund alone.
struct Allowance(u64);

struct RefundPolicy;

#[async_trait]
impl PermissionPolicy for RefundPolicy {
    async fn decide(&self, call: &PermissionRequest) -> Decision {
        let allowance = call.value::<Allowance>().map_or(0, |allowance| allowance.0);
        match call.input()["cents"].as_u64() {
            Some(cents) if cents <= allowance => Decision::Allow,
            Some(..=50_000) => Decision::ask("it is over the allowance"),
            _ => Decision::deny("refunds over $500 go through the finance team"),
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    let refund = tool_fn("refund", "Refunds a payment.", async |Refund { cents }, _| {
        Ok(format!("Refunded {cents} cents.").into())
    });
    // A script stands in for a real model.
    let refunds = [900, 12_000, 90_000].map(|cents| Reply::call("refund", json!({"cents": cents})));
    let model =
        ScriptedModel::new(refunds).then(Reply::text("Two of the three refunds went through."));

    let agent = Loop::builder(model, RefundPolicy)
        .tool(refund)
        .approver(async |call: PermissionRequest| {
            println!("approving {} {}, asked as {}", call.tool(), call.input(), call.reason());
            Approval::Approve
        })
        .build()?;

    let outcome =
        agent.run(Task::new("Refund these three payments.").value(Allowance(5_000))).await?;
    for result in outcome.new_messages().iter().filter_map(|message| message.result()) {
        println!("{:?}: {}", result.status, result.text());
    }
    Ok(())
}
