//! A model without a loop, from code that is not async: ask, stream and extract in a line each.

use futures::TryStreamExt;
use harness_core::model::{Delta, Reply, Request, model_fn};
use harness_core::{Ask, BoxError, Model, block_on};

const EMAIL: &str = "Hi, this is Acme. Invoice 1042 for 380 euros is due on Friday.";

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Invoice {
    supplier: String,
    number: u32,
    /// The amount in cents.
    cents: u64,
}

/// Stands in for `harness_providers::model("anthropic/claude-sonnet-5-5").build()?`.
/// Its first try at JSON does not fit, and is sent back.
fn stand_in() -> impl Model + Clone {
    model_fn(async |request: Request| {
        let last = request.messages().last().map(|message| message.text()).unwrap_or_default();
        let text = if last.contains("does not fit") {
            r#"{"supplier": "Acme", "number": 1042, "cents": 38000}"#
        } else if last.contains("JSON") {
            r#"{"supplier": "Acme", "number": 1042, "cents": "380 euros"}"#
        } else if last.starts_with("Reply") {
            "Thank you. We will pay by Friday."
        } else {
            "Acme wants 380 euros by Friday."
        };
        text.split_inclusive(' ').for_each(|word| request.emit(Delta::Text(word)));
        Ok(Reply::text(text))
    })
}

fn main() -> Result<(), BoxError> {
    let model = stand_in();

    println!("{}", block_on(model.ask(format!("Sum this up: {EMAIL}")))?);

    let mut reply = model.stream(format!("Reply to this: {EMAIL}"));
    while let Some(piece) = block_on(reply.try_next())? {
        print!("{piece}");
    }

    let invoice: Invoice = block_on(model.extract(EMAIL))?;
    println!("\nInvoice {} from {}: {} cents", invoice.number, invoice.supplier, invoice.cents);
    Ok(())
}
