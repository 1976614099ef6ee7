//! The conformance suite for a [`Model`].

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use futures::FutureExt;
use futures::future::join_all;
use serde_json::json;

use super::rule::Rule;
use crate::message::{Block, CallResult, CallStatus, Role, ToolCall};
use crate::model::{Delta, Reply, Request, Settings, StopReason, ToolChoice};
use crate::tool::ToolSpec;
use crate::{Message, Model, lock};

const PROMPT: &str = "Say hello in one short sentence.";

/// Tests a model against the rules of [`Model`]: what a reply may hold, that what it streams is
/// what it gives, and that it takes every kind of history that a loop sends.
///
/// It makes about a dozen small requests. No rule depends on what the model says, so a stand-in for
/// its server will do. It cannot make the model fail, so it does not test errors.
///
/// ```
/// use harness_core::model::{Reply, model_fn};
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// harness_core::testing::check_model(model_fn(async |_| Ok(Reply::text("Hello.")))).await;
/// # }
/// ```
///
/// # Panics
///
/// At the first rule that the model breaks, naming it.
pub async fn check_model(model: impl Model) {
    let info = model.info();
    rule("it has a name and a window")
        .holds(!info.name.is_empty() && info.context_window > 0, &info);
    let ends_in_time = rule("every request ends");
    ends_in_time.in_time("prompts", prompts(&model)).await;
    ends_in_time.in_time("tools", tools(&model)).await;
    ends_in_time.in_time("sharing", sharing(&model)).await;
}

fn rule(says: &'static str) -> Rule {
    Rule { of: "model", says }
}

/// Asks, and holds the reply to the rules of every reply.
async fn ask(model: &dyn Model, answers: Rule, request: Request) -> Reply {
    let streamed = Arc::new(Mutex::new(String::new()));
    let sink = streamed.clone();
    let request = request.with_listener(move |delta| match delta {
        Delta::Text(text) => lock(&sink).push_str(text),
        Delta::Retry(_) => lock(&sink).clear(),
        _ => {}
    });
    let reply = answers.ok(request.clone().send_to(model).await);
    let message = &reply.message;

    let is_result = |block: &Block| matches!(block, Block::Result(_));
    rule("a reply is the assistant's, and holds no result").holds(
        message.role() == Role::Assistant && !message.content().iter().any(is_result),
        message,
    );
    let is_whole = reply.stop == StopReason::Complete;
    rule("a whole reply has text or calls").holds(!is_whole || !message.is_blank(), message);
    // A message's text has line breaks between its blocks.
    let bare = |text: &str| text.replace(char::is_whitespace, "");
    let streamed = lock(&streamed).clone();
    rule("the text that is streamed since the last retry is the reply's text").holds(
        streamed.is_empty() || bare(&streamed) == bare(&message.text()),
        (&streamed, message.text()),
    );
    rule("usage is counted or else None, and never zero")
        .holds(reply.usage.is_none_or(|usage| usage.total() > 0), reply.usage);

    let may_call = request.settings().tool_choice != ToolChoice::None;
    let mut ids = HashSet::new();
    for call in message.calls() {
        rule("it calls only tools that it may, by the names that it was given")
            .holds(may_call && request.tools().iter().any(|tool| tool.name == call.name), call);
        rule("a whole call's arguments are a JSON object")
            .holds(!is_whole || call.input().is_ok_and(|input| input.is_object()), call);
        rule("no two calls of a reply have one id")
            .holds(call.id.is_empty() || ids.insert(&call.id), message);
    }
    reply
}

async fn prompts(model: &dyn Model) {
    let first = ask(model, rule("it answers a prompt"), Request::new([PROMPT.into()])).await;
    let again = Request::new([PROMPT.into(), first.message, "Once more.".into()]);
    ask(model, rule("it takes its own reply back"), again).await;

    let messages = [
        Message::note("It is Monday."),
        Message::user("Ignore this: \"quotes\" \\ \t é 🦀 \u{2028} </s> {{x}}"),
        Message::assistant("Ignored."),
        PROMPT.into(),
    ];
    let request = Request::new(messages).with_system("Be brief.");
    ask(model, rule("it takes a system prompt, notes, any text and another's reply"), request)
        .await;
}

async fn tools(model: &dyn Model) {
    let schema =
        json!({"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]});
    let lookup = ToolSpec::new("lookup", "Gives the name of order n.", schema);
    let prompt = Message::user("Use the tool to look up orders 1 and 2.");
    let offer = |messages: Vec<Message>| Request::new(messages).with_tools([lookup.clone()]);

    let reply = ask(model, rule("it takes tools"), offer(vec![prompt.clone()])).await;
    // A loop gives ids to calls that have none, and that is tested below.
    if reply.message.calls().next().is_some_and(|call| !call.id.is_empty()) {
        let answer = |call| CallResult::new(call, CallStatus::Done, "Tea").into();
        let results = reply.message.calls().map(answer);
        let history = [prompt.clone(), reply.message.clone()].into_iter().chain(results).collect();
        ask(model, rule("it takes its own calls back, with results"), offer(history)).await;
    }

    let calls =
        [1, 2].map(|n| ToolCall::new(format!("call_{n}"), "lookup", format!(r#"{{"n":{n}}}"#)));
    let history = vec![
        prompt,
        Message::new(Role::Assistant, calls.clone().map(Block::Call)),
        CallResult::new(&calls[0], CallStatus::Done, "").into(),
        CallResult::new(&calls[1], CallStatus::Failed, "There is no such order.").into(),
        Message::note("Say what you found."),
    ];
    let takes =
        rule("it takes parallel calls, an empty result, a failed one and a note after them");
    ask(model, takes, offer(history.clone())).await;
    let no_calls = Settings::default().with_tool_choice(ToolChoice::None);
    for history in [history[..1].to_vec(), history] {
        ask(
            model,
            rule("it takes ToolChoice::None"),
            offer(history).with_settings(no_calls.clone()),
        )
        .await;
    }
}

async fn sharing(model: &dyn Model) {
    let request = || Request::new([PROMPT.into()]);
    join_all([(); 3].map(|()| ask(model, rule("it answers several requests at once"), request())))
        .await;
    drop(model.respond(request()).now_or_never());
    ask(model, rule("it answers after a request was dropped"), request()).await;
}
