//! One `Loop` with no file tools serves two tenants. Each run starts from existing chat history,
//! pauses on an external tool that the customer's browser answers, and is resumed.

use std::collections::HashMap;

use harness_context::FileStore;
use harness_core::model::{Reply, model_fn};
use harness_core::session::Answer;
use harness_core::tool::external_tool;
use harness_core::{AllowAll, BoxError, Effects, Loop, Message, Model, Task, ToolContext, tool_fn};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

/// A run's own value: tools can read it, and it is never logged.
#[derive(Clone)]
struct Tenant {
    name: &'static str,
    orders: HashMap<u64, &'static str>,
}

#[derive(Deserialize, JsonSchema)]
struct Order {
    id: u64,
}

#[derive(Deserialize, JsonSchema)]
struct Question {
    /// What the form should ask the customer.
    question: String,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    let find_order =
        tool_fn("find_order", "Looks an order up.", async |Order { id }, context: ToolContext| {
            let tenant = context.value::<Tenant>().ok_or("the run has no tenant")?;
            Ok((*tenant.orders.get(&id).ok_or("there is no such order")?).into())
        });
    let folder = tempfile::tempdir()?;
    let agent = Loop::builder(stand_in(), AllowAll)
        .instructions("You help customers with their orders.")
        .tool(find_order.with_effects(|_| Effects::none().reads_resource("orders")))
        .tool(external_tool::<Question>("ask_customer", "Shows the customer a form."))
        .store(FileStore::new(folder.path()))
        .build()?;

    let books = Tenant { name: "books", orders: HashMap::from([(7, "on its way")]) };
    let shoes = Tenant { name: "shoes", orders: HashMap::from([(7, "still being packed")]) };
    tokio::try_join!(serve(&agent, books, "chat-1"), serve(&agent, shoes, "chat-2"))?;

    if let Err(refusal) = agent.sessions().owner("shoes").open("chat-1").await {
        println!("shoes cannot open the other tenant's chat: {refusal}");
    }
    Ok(())
}

async fn serve(agent: &Loop, tenant: Tenant, chat: &str) -> Result<(), BoxError> {
    let name = tenant.name;
    let for_tenant = |task: Task| {
        task.owner(name).instructions(format!("The shop sells {name}.")).value(tenant.clone())
    };

    let earlier = [Message::user("Hello"), Message::assistant("Hello. How can I help?")];
    let paused = agent
        .run(for_tenant(Task::new("Where is my order?").history(earlier).session(chat)))
        .await?;

    // This part can come days later, in any process that has the store.
    let session = agent.sessions().owner(name).open(chat).await?;
    for call in paused.pending() {
        let Question { question } = Question::deserialize(&call.input)?;
        println!("{name}: the form asks {question:?}, and the customer types 7");
        session.answer(&call.id, Answer::output("7")).await?;
    }
    let outcome = agent.run(for_tenant(Task::resume(&session))).await?;
    println!("{name}: {}", outcome.text());
    agent.close(session).await?;
    Ok(())
}

/// Stands in for `harness_providers::model("anthropic/claude-sonnet-5-5").build()?`.
fn stand_in() -> impl Model {
    model_fn(async |request| {
        Ok(match request.messages().last().and_then(Message::result) {
            None => Reply::call("ask_customer", json!({"question": "What is your order number?"})),
            Some(form) if form.name == "ask_customer" => {
                Reply::call("find_order", format!(r#"{{"id": {}}}"#, form.text()))
            }
            Some(order) => Reply::text(format!("Your order is {}.", order.text())),
        })
    })
}
