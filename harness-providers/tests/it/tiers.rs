//! Service tiers and cache lives: what is asked for, and what is billed.

use std::time::Duration;

use harness_core::model::{Request, ServiceTier, Settings};
use harness_core::{Cost, Model, Price, Status, Task};
use harness_providers::{ModelBuilder, model};
use serde_json::json;

use crate::server::{Answer, Seen, Server};
use crate::support::{agent, hello};
use crate::vendor::{KEY, Turn, Wire, refusal};

const HOUR: Duration = Duration::from_hours(1);

fn on(tier: ServiceTier) -> Settings {
    Settings::default().with_service_tier(tier)
}

fn asking(tier: ServiceTier) -> Request {
    hello().with_settings(on(tier))
}

fn served_by(wire: Wire, tier: &str) -> Answer {
    let answer = wire.answer(&Turn::done());
    match wire {
        Wire::Gemini => answer.replacing(
            r#""usageMetadata":{"#,
            &format!(r#""usageMetadata":{{"serviceTier":"{tier}","#),
        ),
        _ => answer.replacing(r#""usage":{"#, &format!(r#""service_tier":"{tier}","usage":{{"#)),
    }
}

fn tiered(wire: Wire, server: &Server) -> ModelBuilder {
    let name = match wire {
        Wire::Gemini => "gemini/gemini-3.5-flash",
        Wire::Chat => "openai-chat/gpt-6.1-terra",
        _ => "openai/gpt-6.1-terra",
    };
    model(name).base_url(&server.url).api_key(KEY)
}

fn tier_of(seen: &Seen) -> String {
    let tier = seen.body["service_tier"].as_str().or(seen.body["serviceTier"].as_str());
    tier.unwrap_or_default().into()
}

#[tokio::test]
async fn a_reply_is_priced_by_the_tier_that_served_it() {
    for wire in [Wire::Chat, Wire::Gemini, Wire::Responses] {
        for given in [None, Some(Price::usd_per_million(10.0, 20.0))] {
            let cost = async |asked, served| {
                let server = Server::script([served_by(wire, served)]).await;
                let model = given.into_iter().fold(tiered(wire, &server), ModelBuilder::price);
                let reply = model.build().unwrap().respond(asking(asked)).await.unwrap();
                assert!(
                    asked == ServiceTier::Standard || tier_of(&server.last()) == asked.to_string()
                );
                reply.cost.unwrap().as_usd()
            };
            let standard = cost(ServiceTier::Standard, "standard").await;
            let share = async |asked, served| (cost(asked, served).await / standard * 10.0).round();
            assert_eq!(share(ServiceTier::Flex, "flex").await, 5.0, "{wire:?}");
            assert_eq!(share(ServiceTier::Flex, "unheard of").await, 10.0, "{wire:?}");
            assert_eq!(share(ServiceTier::Priority, "standard").await, 10.0, "{wire:?}");
            assert!(share(ServiceTier::Priority, "unheard of").await >= 18.0, "{wire:?}");
        }
    }
}

#[tokio::test]
async fn flex_gives_way_when_it_has_no_room_or_is_not_sold() {
    for (status, words) in
        [(429, "Resource Unavailable"), (503, "busy"), (400, "Invalid service_tier argument")]
    {
        let server = Server::start(move |seen, _| match &*tier_of(seen) {
            "flex" => refusal(status, words),
            _ => served_by(Wire::Responses, "default"),
        });
        let server = server.await;
        let agent = agent(tiered(Wire::Responses, &server).build().unwrap()).0;
        let agent = agent.settings(on(ServiceTier::Flex)).build().unwrap();
        assert!(agent.run("Go").await.unwrap().warnings()[0].contains("gave way"));
        assert_eq!(agent.run("Go").await.unwrap().warnings(), [""; 0]);
        assert_eq!(
            server.seen().iter().map(tier_of).collect::<Vec<_>>(),
            ["flex", "default", "default"]
        );
    }
}

#[tokio::test]
async fn a_budget_reserves_at_the_dearest_tier_that_may_serve() {
    let server = Server::script([served_by(Wire::Responses, "flex")]).await;
    let agent = agent(tiered(Wire::Responses, &server).build().unwrap()).0.build().unwrap();
    let status = async |tier, usd| {
        // Twenty thousand tokens of output cost ten cents on the standard tier.
        let task =
            Task::new("Go").settings(on(tier).with_max_output_tokens(20_000)).max_cost_usd(usd);
        let status = agent.run(task).await.map_or_else(|error| error.status(), |it| it.status());
        (status, server.last().body["max_output_tokens"].as_u64().unwrap() / 1_000)
    };
    assert_eq!(status(ServiceTier::Flex, 0.055).await, (Status::Answered, 10));
    assert_eq!(status(ServiceTier::Priority, 0.058).await, (Status::Answered, 5));
}

#[tokio::test]
async fn a_provider_without_tiers_is_not_asked_for_one() {
    let server = Wire::Anthropic.serve([Turn::done()]).await;
    let agent = agent(Wire::Anthropic.model(&server).build().unwrap()).0;
    let outcome = agent.settings(on(ServiceTier::Flex)).build().unwrap().run("Go").await.unwrap();
    assert!(outcome.warnings()[0].contains("has no flex tier"));
    assert_eq!(tier_of(&server.last()), "");
}

#[tokio::test]
async fn writes_that_last_an_hour_are_billed_as_such() {
    let cost = async |hour_writes: u64, change: fn(ModelBuilder) -> ModelBuilder| {
        let split = format!(
            r#""cache_creation":{{"ephemeral_1h_input_tokens":{hour_writes}}},"cache_creation_input"#
        );
        let server = Server::script([Wire::Anthropic
            .answer(&Turn::done())
            .replacing(r#""cache_creation_input"#, &split)])
        .await;
        let model = change(Wire::Anthropic.model(&server)).build().unwrap();
        model.respond(hello()).await.unwrap().cost.unwrap()
    };
    // 100 fresh tokens at $2 a million, 2,000 read at $0.10, 40 of output at $10, and 300 written.
    let with_writes = |nano_usd: u64| Cost::from_nano_usd(800_000 + nano_usd);
    assert_eq!(cost(0, |model| model).await, with_writes(300 * 2_500));
    assert_eq!(cost(200, |model| model).await, with_writes(100 * 2_500 + 200 * 4_000));
    assert_eq!(
        cost(200, |model| model.cache_life(HOUR)).await,
        with_writes(100 * 2_500 + 200 * 4_000)
    );
    let given =
        |model: ModelBuilder| model.price(Price::usd_per_million(2.0, 10.0).with_cache(0.1, 2.5));
    assert_eq!(cost(300, given).await, with_writes(300 * 4_000));
}

#[tokio::test]
async fn a_longer_life_is_asked_for_where_it_is_sold() {
    let server = Wire::Anthropic.serve([Turn::done()]).await;
    let claude = Wire::Anthropic.model(&server).cache_life(HOUR / 2).build().unwrap();
    claude.respond(hello()).await.unwrap();
    assert_eq!(
        server.last().body["messages"][0]["content"][0]["cache_control"],
        json!({"type": "ephemeral", "ttl": "1h"})
    );
    assert_eq!(
        (claude.info().cache_life, claude.info().price.unwrap().cache_write),
        (HOUR, Cost::from_usd(4.0))
    );

    let server = Server::script([Wire::Responses.answer(&Turn::done())]).await;
    tiered(Wire::Responses, &server)
        .cache_life(HOUR)
        .build()
        .unwrap()
        .respond(hello())
        .await
        .unwrap();
    assert_eq!(server.last().body["prompt_cache_options"], json!({"ttl": "12h"}));

    let problem =
        |wire: Wire, life| wire.model(&server).cache_life(life).build().unwrap_err().to_string();
    assert!(problem(Wire::Anthropic, HOUR * 2).contains("at most 60 minutes"));
    assert!(problem(Wire::Gemini, HOUR).contains("cannot be chosen"));
}

#[tokio::test]
async fn a_refresh_is_the_same_request_unstreamed_and_without_output() {
    let usage = json!({"input_tokens": 3, "cache_read_input_tokens": 2000, "output_tokens": 0});
    let refreshed = json!({"content": [], "stop_reason": "max_tokens", "usage": usage});
    let server =
        Server::script([Wire::Anthropic.answer(&Turn::done()), Answer::ok(refreshed.to_string())])
            .await;
    let model = Wire::Anthropic.model(&server).build().unwrap();
    assert!(model.info().refreshes_cache);
    model.respond(hello()).await.unwrap();
    let reply =
        model.respond(hello().with_settings(Settings::default().with_max_output_tokens(0))).await;
    assert_eq!(reply.unwrap().usage.unwrap().cache_read, 2000);
    let mut expected = server.seen()[0].body.clone();
    (expected["max_tokens"], expected["stream"]) = (0.into(), false.into());
    assert_eq!(server.last().body, expected);
}
