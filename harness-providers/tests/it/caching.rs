//! Cache breakpoints, cache keys and scopes.

use harness_core::message::{CallResult, CallStatus, Role, ToolCall};
use harness_core::model::Request;
use harness_core::testing::TestRun;
use harness_core::{Message, Model};
use harness_providers::{CacheScope, model};
use serde_json::Value;

use crate::server::Server;
use crate::support::{agent, hello, lookup_spec};
use crate::vendor::{Part, Turn, WIRES, Wire, list};

/// The places of the breakpoints among all of a request's blocks, and the number of blocks.
fn breakpoints(body: &Value) -> (Vec<usize>, usize) {
    let messages = list(&body["messages"]).iter().flat_map(|message| list(&message["content"]));
    let blocks: Vec<_> =
        list(&body["tools"]).iter().chain(list(&body["system"])).chain(messages).collect();
    (
        (0..blocks.len()).filter(|&at| blocks[at].get("cache_control").is_some()).collect(),
        blocks.len(),
    )
}

#[tokio::test]
async fn a_breakpoint_reaches_the_last_cached_prefix_however_much_a_turn_adds() {
    let wide = |from| Turn::new((from..from + 15).map(Part::Call));
    let server = Wire::Anthropic.serve([wide(0), wide(15), wide(30), Turn::done()]).await;
    let (agent, _) = agent(Wire::Anthropic.model(&server).build().unwrap());
    agent.build().unwrap().run("Go").await.unwrap();
    let found: Vec<_> = server.seen().iter().map(|seen| breakpoints(&seen.body)).collect();
    let system = list(&server.last().body["tools"]).len();
    let expected = [&[0, 1][..], &[0, 1, 31], &[0, 1, 31, 61], &[0, 1, 61, 91]].map(|places| {
        let places: Vec<_> = places.iter().map(|place| system + place).collect();
        let blocks = places[places.len() - 1] + 1;
        (places, blocks)
    });
    assert_eq!(found, expected);
}

#[tokio::test]
async fn tools_are_cached_when_there_is_no_system_prompt() {
    let server = Wire::Anthropic.serve([Turn::done()]).await;
    let model = Wire::Anthropic.model(&server).build().unwrap();
    model.respond(hello().with_tools([lookup_spec()])).await.unwrap();
    assert_eq!(breakpoints(&server.last().body), (vec![0, 1], 2));
}

#[tokio::test]
async fn openrouter_gets_breakpoints_for_anthropic_models_only() {
    for (name, expected) in
        [("openrouter/anthropic/claude-sonnet-5.5", 3), ("openrouter/qwen/qwen3", 0)]
    {
        let server =
            Server::script([Turn::busy(), Turn::done()].map(|turn| Wire::Chat.answer(&turn))).await;
        let (agent, _) = agent(model(name).base_url(&server.url).no_api_key().build().unwrap());
        agent.build().unwrap().run("Go").await.unwrap();
        assert_eq!(breakpoints(&server.last().body).0.len(), expected);
    }
}

#[tokio::test]
async fn caching_can_be_turned_off() {
    for wire in WIRES {
        let server = wire.serve([Turn::done()]).await;
        wire.model(&server)
            .prompt_caching(false)
            .build()
            .unwrap()
            .respond(hello().with_system("Be brief."))
            .await
            .unwrap();
        assert!(!server.last().raw.contains("cache"), "{wire:?}");
    }
}

async fn ask_as(model: &impl Model, tenant: &str) {
    let run = TestRun::builder().value(CacheScope::new(tenant)).build();
    model.respond(run.request([Message::user("Hello")]).with_system("Be brief.")).await.unwrap();
}

#[tokio::test]
async fn tenants_share_no_prefix_and_their_names_are_not_sent() {
    for wire in WIRES {
        let server = wire.serve([Turn::done()]).await;
        let model = wire.model(&server).build().unwrap();
        for tenant in ["acme", "acme", "globex"] {
            ask_as(&model, tenant).await;
        }
        let seen = server.seen();
        let opening = |at: usize| seen[at].raw.split("Be brief.").next().unwrap();
        assert!(seen[0].raw == seen[1].raw && opening(0) != opening(2), "{wire:?}");
        assert!(!seen[0].raw.contains("acme"));
        if wire == Wire::Responses {
            assert_ne!(seen[0].body["prompt_cache_key"], seen[2].body["prompt_cache_key"]);
        }
    }
}

#[tokio::test]
async fn vllm_keeps_tenants_apart_with_a_salt() {
    let server = Server::script([Wire::Chat.answer(&Turn::done())]).await;
    let model = model("vllm/qwen3").base_url(&server.url).no_api_key().build().unwrap();
    ask_as(&model, "acme").await;
    ask_as(&model, "globex").await;
    let seen = server.seen();
    assert_ne!(seen[0].body["cache_salt"], seen[1].body["cache_salt"]);
    assert_eq!(seen[0].body["messages"], seen[1].body["messages"]);
}

#[tokio::test]
async fn every_character_of_a_result_arrives_wherever_it_stands() {
    let characters = || ('\0'..='\u{80}').chain(['é', '\u{2028}', '😀']);
    let spaced = |gap| characters().map(move |character| format!("{}{character}", "a".repeat(gap)));
    let text: String = (0..10).flat_map(spaced).collect();
    for wire in WIRES {
        let server = wire.serve([Turn::done()]).await;
        let call = ToolCall::new("c1", "lookup", "{}");
        let result = CallResult::new(&call, CallStatus::Done, text.as_str());
        let reply = Message::new(Role::Assistant, [call.into()]);
        let request = Request::new([Message::user("Go"), reply, result.into()]);
        let model = wire.model(&server).build().unwrap();
        model.respond(request.with_tools([lookup_spec()])).await.unwrap();
        assert!(server.last().raw.contains(&Value::from(&*text).to_string()), "{wire:?}");
    }
}
