//! A support agent with no files: two customers, a refund approved later, and a typed answer.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use harness_core::message::CallStatus;
use harness_core::model::{Reply, Request, model_fn};
use harness_core::permission::{Decision, Pause, PermissionRequest, policy_fn};
use harness_core::session::{Answer, Needs};
use harness_core::store::{MemoryStore, SessionQuery};
use harness_core::{
    BoxError, BuildError, Effects, Loop, Status, Task, ToolContext, ToolResult, TypedAnswer,
    tool_fn,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

/// A customer, with the cents still paid on each of their orders.
#[derive(Clone)]
struct Customer {
    name: &'static str,
    orders: Arc<Mutex<BTreeMap<u64, u64>>>,
}

impl Customer {
    fn new(name: &'static str, order: u64, cents: u64) -> Self {
        Self { name, orders: Arc::new(Mutex::new([(order, cents)].into())) }
    }

    fn paid(&self, order: u64) -> Option<u64> {
        self.orders.lock().unwrap().get(&order).copied()
    }

    fn owns(&self, task: Task) -> Task {
        task.owner(self.name).value(self.clone())
    }
}

#[derive(Deserialize, JsonSchema)]
struct Order {
    /// The number on the receipt.
    id: u64,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Resolution {
    refunded: bool,
    summary: String,
}

async fn find_order(Order { id }: Order, context: ToolContext) -> ToolResult {
    let customer = context.value::<Customer>().ok_or("no customer")?;
    let cents = customer.paid(id).ok_or("no such order")?;
    Ok(format!("{cents} cents paid").into())
}

async fn refund(Order { id }: Order, context: ToolContext) -> ToolResult {
    let customer = context.value::<Customer>().ok_or("no customer")?;
    let mut orders = customer.orders.lock().unwrap();
    let cents = std::mem::take(orders.get_mut(&id).ok_or("no such order")?);
    Ok(format!("{cents} cents refunded").into())
}

async fn ask_before_writes(call: PermissionRequest) -> Decision {
    if call.effects().is_read_only() { Decision::Allow } else { Decision::ask("moves money") }
}

/// Looks up the order that the prompt ends with, refunds it, and reports the last result.
fn next_reply(request: &Request) -> Reply {
    let prompt = request.messages()[0].text();
    let order = json!({ "id": prompt.rsplit(' ').next().and_then(|id| id.parse::<u64>().ok()) });
    let Some(last) = request.messages().iter().rev().find_map(|message| message.result()) else {
        return Reply::call("find_order", order);
    };
    match (last.name.as_str(), last.status == CallStatus::Done) {
        ("find_order", true) => Reply::call("refund", order),
        (_, done) => Reply::text(json!({ "refunded": done, "summary": last.text() }).to_string()),
    }
}

fn support_agent(store: MemoryStore) -> Result<Loop, BuildError> {
    let model = model_fn(async |request| Ok(next_reply(&request)));
    let find_order = tool_fn("find_order", "Looks an order up.", find_order)
        .with_effects(|_| Effects::none().reads_resource("orders"));
    let refund = tool_fn("refund", "Refunds an order in full.", refund)
        .with_effects(|_| Effects::none().writes_resource("orders"));
    Loop::builder(model, policy_fn(ask_before_writes))
        .instructions("You help customers with their orders.")
        .tool(find_order)
        .tool(refund)
        .approver(Pause)
        .store(store)
        .build()
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    let (acme, globex) = (Customer::new("acme", 7, 4_200), Customer::new("globex", 8, 900));
    let store = MemoryStore::new();
    let agent = support_agent(store.clone())?;

    // Both ask for the first one's order at once. Its run pauses; the other cannot see the order.
    let ask = |session| Task::new("Refund order 7").session(session);
    let (paused, refused) = tokio::join!(
        agent.run(acme.owns(ask("acme-1")).hook(TypedAnswer::of::<Resolution>())),
        agent.run_as::<Resolution>(globex.owns(ask("globex-1"))),
    );
    let (paused, (refusal, _)) = (paused?, refused?);
    assert!(!refusal.refunded && refusal.summary.contains("no such order"), "{refusal:?}");
    assert_eq!(paused.status(), Status::Paused);
    let [call] = paused.pending() else { panic!("one call should wait") };
    assert_eq!((call.tool.as_str(), call.needs), ("refund", Needs::Approval));
    assert_eq!(call.input, json!({ "id": 7 }));
    assert_eq!(acme.paid(7), Some(4_200));

    // Later, a new loop that shares only the store takes the approval.
    let agent = support_agent(store)?;
    let theirs = agent.sessions().owner(globex.name);
    assert!(theirs.open("acme-1").await.is_err());
    assert_eq!(theirs.list(SessionQuery::default()).await?.len(), 1);

    let session = agent.sessions().owner(acme.name).open("acme-1").await?;
    session.answer(&call.id, Answer::Approve).await?;
    assert!(session.answer(&call.id, Answer::Approve).await.is_err());
    let (resolution, outcome) =
        agent.run_as::<Resolution>(acme.owns(Task::resume(&session))).await?;

    assert_eq!(resolution, Resolution { refunded: true, summary: "4200 cents refunded".into() });
    assert_eq!((outcome.status(), outcome.turns()), (Status::Answered, 3));
    assert_eq!((acme.paid(7), globex.paid(8)), (Some(0), Some(900)));
    println!("acme: {resolution:?}\nglobex: {refusal:?}");
    Ok(())
}
