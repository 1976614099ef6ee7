//! A deploy that waits for approval, on workers that may come and go. It needs no model key.
//!
//! ```sh
//! export HARNESS_TEMPORAL_ADDRESS=127.0.0.1:7233 HARNESS_POSTGRES_URL=postgres://localhost/agents
//! cargo run -p harness-temporal --example deploy -- worker    # as many as you like
//! cargo run -p harness-temporal --example deploy -- start job-1
//! cargo run -p harness-temporal --example deploy -- approve job-1
//! ```

use harness_context::PostgresStore;
use harness_core::model::{Reply, model_fn};
use harness_core::permission::Pause;
use harness_core::session::Answer;
use harness_core::{BoxError, Loop, Mode, tool_fn};
use harness_temporal::{Client, Server, Worker};
use serde_json::{Value, json};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let variable = |name| std::env::var(name).map_err(|_| format!("set {name}"));
    let store = PostgresStore::connect(variable("HARNESS_POSTGRES_URL")?).await?;
    let server = Server::new(variable("HARNESS_TEMPORAL_ADDRESS")?);
    let client = Client::connect(server, store.clone()).await?;

    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let session = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["worker"] => {
            let worker = Worker::new(&client, agent(store)?);
            return Ok(worker.run_until(tokio::signal::ctrl_c()).await?);
        }
        ["start", session] => {
            client.start(session, "Deploy the site").await?;
            session
        }
        ["approve", session] => {
            for call in client.sessions().pending(session).await? {
                client.answer(session, &call.id, Answer::Approve).await?;
            }
            session
        }
        _ => return Err("say worker, start SESSION or approve SESSION".into()),
    };

    let outcome = client.wait(session).await?;
    println!("{}: {}", outcome.status(), outcome.text());
    for call in outcome.pending() {
        println!("  {} {} waits for approval", call.tool, call.input);
    }
    Ok(())
}

fn agent(store: PostgresStore) -> Result<Loop, BoxError> {
    // Stands in for a model of harness-providers.
    let model = model_fn(async |request| {
        let last = request.messages().iter().rfind(|message| !message.is_note());
        Ok(match last.filter(|message| message.result().is_some()) {
            Some(result) => Reply::text(result.text()),
            None => Reply::text("I will deploy it.").and_call("deploy", json!({ "site": "docs" })),
        })
    });
    let deploy = tool_fn("deploy", "Deploys a site.", async |input: Value, _| {
        Ok(format!("Process {} deployed {}.", std::process::id(), input["site"]).into())
    })
    .with_schema(json!({ "type": "object", "properties": { "site": { "type": "string" } } }));
    Ok(Loop::builder(model, Mode::Default).tool(deploy).approver(Pause).store(store).build()?)
}
