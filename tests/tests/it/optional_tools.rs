//! The tools that a coding agent has only on request.

use harness_context::Tiktoken;
use harness_core::model::{Reply, Request};
use harness_core::permission::Pause;
use harness_core::testing::ScriptedModel;
use harness_core::{TokenCounter, tool_fn};
use harness_sdk::{CodingAgent, coding_agent};

const NAMES: [&str; 2] = ["AskUserQuestion", "WebFetch"];

async fn first_request(equip: impl FnOnce(CodingAgent) -> CodingAgent) -> Request {
    let (folder, model) = (tempfile::tempdir().unwrap(), ScriptedModel::new([Reply::text("Hi.")]));
    let agent = coding_agent(folder.path()).home(folder.path().join("state"));
    equip(agent.custom_model(model.clone())).build().await.unwrap().run("Hi").await.unwrap();
    model.requests().remove(0)
}

fn descriptions(request: &Request) -> Vec<&str> {
    let tools = request.tools().iter().filter(|tool| NAMES.contains(&&*tool.name));
    tools.map(|tool| &*tool.description).collect()
}

#[tokio::test]
async fn they_are_offered_when_asked_for_and_fit_the_prefix() {
    assert!(descriptions(&first_request(|agent| agent).await).is_empty());
    let request = first_request(|agent| agent.respondent(Pause).web_fetch(true)).await;
    assert_eq!(descriptions(&request).len(), 2);
    let tools = serde_json::to_string(request.tools()).unwrap();
    let tokens = Tiktoken.count(&tools) + Tiktoken.count(request.system());
    assert!(tokens < 2_000, "{tokens} tokens: {tools}");
}

#[tokio::test]
async fn a_users_own_tool_replaces_them() {
    let own = |name| tool_fn(name, "Mine.", async |(): (), _| Ok("".into()));
    let both = |agent: CodingAgent| agent.respondent(Pause).web_fetch(true);
    let ([ask, fetch], [late_ask, late_fetch]) = (NAMES.map(own), NAMES.map(own));
    let request = first_request(|agent| both(agent.tool(ask)).tool(fetch)).await;
    assert_eq!(descriptions(&request), ["Mine.", "Mine."]);
    let late = |agent| both(agent).configure(|it| it.tool(late_ask).tool(late_fetch));
    assert_eq!(descriptions(&first_request(late).await), ["Mine.", "Mine."]);
}
