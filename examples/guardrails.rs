//! Guardrails on the way in and on the way out. No card number reaches the stream or the session.

use harness_core::hook::{BeforeReply, Prompt};
use harness_core::model::Reply;
use harness_core::testing::ScriptedModel;
use harness_core::{AllowAll, BoxError, EventKind, Loop, Refusal, hook_fn};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    // Stands in for a real model.
    let model = ScriptedModel::new([
        Reply::text("I guarantee a refund to 4242424242424242 today."),
        Reply::text("I have asked for a refund to 4242424242424242."),
    ]);
    let on_topic = hook_fn(async |prompt: &mut Prompt| {
        if prompt.message().text().contains("homework") {
            prompt.deny("I can only help with orders.");
        }
        Ok(())
    });
    let careful = hook_fn(async |reply: &mut BeforeReply| {
        let text = reply.text();
        if text.contains("guarantee") {
            reply.send_back("Promise nothing.");
        }
        let numbers = text.split(|c: char| !c.is_ascii_digit()).filter(|digits| digits.len() >= 13);
        reply.set_text(numbers.fold(text.clone(), |text, card| text.replace(card, "your card")));
        Ok(())
    });
    let agent = Loop::builder(model, AllowAll).hook(on_topic).hook(careful.hold_text()).build()?;

    for prompt in ["Please refund my order.", "Now do my homework."] {
        println!("> {prompt}");
        let mut run = agent.run(prompt);
        while let Some(event) = run.next().await {
            if let EventKind::TextDelta { text, .. } = event.kind {
                println!("{text}");
            }
        }
        if let Err(error) = run.await {
            match error.refusal() {
                Some(Refusal::Prompt { reason, .. }) => println!("{reason}"),
                Some(_) => println!("Sorry, I cannot answer that."),
                None => return Err(error.into()),
            }
        }
    }
    Ok(())
}
