//! The suite for models catches what it should.

use harness_core::Message;
use harness_core::model::{Delta, ModelError, ModelErrorKind, Reply, Request, model_fn};
use harness_core::testing::{ScriptedModel, check_model};

use crate::support::assert_has;

#[tokio::test]
async fn the_scripted_model_conforms() {
    check_model(ScriptedModel::new(vec![Reply::text("Hello."); 20])).await;
}

#[tokio::test]
async fn the_suite_names_the_rule_that_a_model_breaks() {
    type Fault = fn(&Request) -> Option<Reply>;
    let faults: [(Fault, &str); 6] = [
        (|_| Some(Reply::text("")), "has text or calls"),
        (|_| Some(Reply::call("made_up", "{}")), "only tools that it may"),
        (
            |request| {
                request.emit(Delta::Text("Hel"));
                request.emit(Delta::Text("Hello."));
                Some(Reply::text("Hello."))
            },
            "is the reply's text",
        ),
        (
            |request| match request.tools() {
                [] => Some(Reply::text("Hello.")),
                _ => Some(Reply::call("lookup", "{\"n\":")),
            },
            "are a JSON object",
        ),
        (
            |request| match request.tools() {
                [] => Some(Reply::text("Hello.")),
                _ => Some(Reply::call("lookup", "{}")),
            },
            "only tools that it may",
        ),
        (
            |request| {
                let mut results = request.messages().iter().filter_map(Message::result);
                results.all(|result| !result.text().is_empty()).then(|| Reply::text("Hello."))
            },
            "an empty result",
        ),
    ];
    for (fault, rule) in faults {
        let model = model_fn(async move |request| {
            fault(&request).ok_or_else(|| ModelError::new(ModelErrorKind::BadRequest, "refused"))
        });
        let panic = tokio::spawn(check_model(model)).await.unwrap_err().into_panic();
        assert_has(panic.downcast::<String>().unwrap(), rule);
    }
}
