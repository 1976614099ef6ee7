use harness_core::model::Request;
use harness_core::{Message, Model, Usage};
use harness_providers::model;

use crate::server::{Answer, Server};

#[tokio::test]
async fn a_streamed_call_arrives_after_a_retry() {
    let stream = r#"data: {"choices":[{"delta":{"content":"Hi","tool_calls":[{"index":0,"id":"a","function":{"name":"f","arguments":"{"}}]}}]}

data: {"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":"}"}}]},"finish_reason":"tool_calls"}]}

data: {"choices":[],"usage":{"prompt_tokens":5,"completion_tokens":2}}

data: [DONE]

"#;
    let server =
        Server::script([Answer::new(503, "busy"), Answer::ok(stream).in_pieces_of(1)]).await;
    let model = model("openai-chat/a/b").base_url(format!("{}/v1", server.url)).build().unwrap();
    let reply = model.respond(Request::new([Message::user("Hello")])).await.unwrap();
    assert_eq!(reply.message.calls().next().unwrap().arguments, "{}");
    assert_eq!(reply.usage, Some(Usage::new(5, 2)));
    assert_eq!(server.last().path, "/v1/chat/completions");
    assert_eq!(server.last().body["model"], "a/b");
}
