//! Reads a run as it happens, steers it on the way, and then awaits its outcome.

use std::io::Write;
use std::time::Duration;

use harness_core::model::{Delta, Reply, Request, model_fn};
use harness_core::{AllowAll, BoxError, EventKind, Loop, ToolContext, tool_fn};

/// Stands in for a real model, and streams as one does.
async fn speak(request: &Request, text: String) -> Reply {
    for word in text.split_inclusive(' ') {
        request.emit(Delta::Text(word));
        tokio::time::sleep(Duration::from_millis(40)).await;
    }
    Reply::text(text)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    let model = model_fn(async |request| {
        Ok(match request.messages() {
            [.., result, steering] if result.result().is_some() => {
                speak(
                    &request,
                    format!("{} And I heard you say: {}", result.text(), steering.text()),
                )
                .await
            }
            _ => speak(&request, "I will start the backup now.".into())
                .await
                .and_call("backup", "{}"),
        })
    });
    let backup = tool_fn("backup", "Backs the database up.", async |(), context: ToolContext| {
        for percent in [30, 60, 90] {
            context.progress(format!("{percent}%"));
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Ok("The backup is complete.".into())
    });
    let agent = Loop::builder(model, AllowAll).tool(backup).build()?;

    let mut run = agent.run("Back the database up.");
    let handle = run.handle();
    while let Some(event) = run.next().await {
        match event.kind {
            EventKind::TextDelta { text, .. } => {
                print!("{text}");
                std::io::stdout().flush()?;
            }
            EventKind::Reply { .. } => println!(),
            EventKind::CallStarted { tool, .. } => {
                println!("[{tool} starts]");
                handle.steer("Keep the last three.")?;
            }
            EventKind::Progress { text, .. } => println!("[{text}]"),
            _ => {}
        }
    }
    let outcome = run.await?;
    println!("[{} after {} turns]", outcome.status(), outcome.turns());
    Ok(())
}
