//! Models' windows and prices, and the names that find them.

use std::time::Duration;

use harness_core::{Cost, Model, Price, Usage};
use harness_providers::{Catalogue, Fallback, model};

use crate::server::Server;
use crate::support::agent;
use crate::vendor::{Turn, Wire};

fn cost(name: &str, usage: Usage) -> Option<Cost> {
    Some(Catalogue::default().get(name)?.price?.cost(&usage))
}

#[test]
fn a_known_model_has_its_figures_and_an_unknown_one_still_works() {
    let info = |name| model(name).base_url("http://127.0.0.1").build().unwrap().info();
    let known = info("anthropic/claude-sonnet-5-5");
    assert_eq!((known.context_window, known.max_output_tokens), (1_000_000, Some(128_000)));
    assert_eq!(known.price, Some(Price::usd_per_million(2.0, 10.0).with_cache(0.1, 2.5)));
    assert_eq!(info("openai/gpt-6.2-sol").context_window, 922_000);
    let unknown = info("anthropic/claude-sonnet-5-5-turbo");
    assert_eq!(
        (unknown.context_window, unknown.max_output_tokens, unknown.price),
        (128_000, None, None)
    );
}

#[test]
fn a_model_is_found_under_its_other_names() {
    let million = Usage::new(0, 1_000_000);
    for name in [
        "openai/gpt-6.2-sol-2026-10-01",
        "openai-chat/gpt-6.2-sol",
        "anthropic/claude-sonnet-5-5-20260928",
    ] {
        assert_eq!(cost(name, million), Some(Cost::from_usd(10.0)), "{name}");
    }
    let resold = Catalogue::default().get("openrouter/anthropic/claude-sonnet-5.5").unwrap();
    assert_eq!((resold.context_window, resold.price), (1_000_000, None));
    assert_eq!(Catalogue::default().get("ollama/glm-5.3"), None);
}

#[test]
fn long_input_raises_the_rates_of_the_whole_request() {
    let usage = |cached| Usage::new(72_000, 1_000).with_cache(cached, 0);
    assert_eq!(
        cost("openai/gpt-6.2-sol", usage(200_000)),
        Some(Cost::from_usd(0.144 + 0.02 + 0.01))
    );
    assert_eq!(
        cost("openai/gpt-6.2-sol", usage(210_000)),
        Some(Cost::from_usd(0.288 + 0.042 + 0.015))
    );
}

#[test]
fn users_extend_it_field_by_field_and_the_builder_has_the_last_word() {
    let json =
        "\u{feff}{\"models\": {\r\n\"GLM/glm-5.3\": {\"price\": {\"input\": 9, \"output\": 9},
        \"price_change\": {\"unix_time\": 1, \"price\": {\"input\": 1, \"output\": 2}}}}}";
    let catalogue = Catalogue::default().extended_with(json).unwrap();
    let builder = model("glm/glm-5.3").base_url("http://127.0.0.1").catalogue(catalogue);
    let info = builder.clone().build().unwrap().info();
    assert_eq!(
        (info.context_window, info.price),
        (1_000_000, Some(Price::usd_per_million(1.0, 2.0)))
    );
    let free = Price::usd_per_million(0.0, 0.0);
    let info = builder.context_window(9).price(free).build().unwrap().info();
    assert_eq!((info.context_window, info.price), (9, Some(free)));
}

#[test]
fn a_bad_entry_is_named() {
    for (entry, says) in [
        (r#""glm/a": {"window": 5}"#, "unknown field `window`"),
        (r#""glm/a": {"context_window": 0}"#, "nonzero"),
        (r#""glm/a": {"price": {"input": -1, "output": 1}}"#, "negative"),
        (r#""a": {}"#, "PROVIDER/NAME"),
    ] {
        let error = Catalogue::default()
            .extended_with(&format!(r#"{{"models": {{{entry}}}}}"#))
            .unwrap_err();
        assert!(error.to_string().contains(says), "{error}");
    }
}

#[test]
fn every_built_in_line_is_found_and_says_what_the_whole_file_does() {
    let text = include_str!("../../src/catalogue.json");
    let file: serde_json::Value = serde_json::from_str(text).unwrap();
    let (by_line, whole) =
        (Catalogue::default(), Catalogue::default().extended_with(text).unwrap());
    assert_eq!(by_line.date(), file["date"]);
    for (name, figures) in file["models"].as_object().unwrap() {
        let info = by_line.get(name).unwrap_or_else(|| panic!("{name}"));
        assert_eq!(info.context_window, figures["context_window"].as_u64().unwrap_or(128_000));
        assert_eq!(info.price.is_some(), figures["price"].is_object(), "{name}");
        assert_eq!(Some(info), whole.get(name));
    }
}

#[test]
fn the_current_models_of_each_vendor_are_known() {
    for (name, window, output, usd) in [
        ("anthropic/claude-opus-5-6", 1_000_000, 128_000, 20.0),
        ("anthropic/claude-sonnet-5-6", 1_000_000, 128_000, 10.0),
        ("openai/gpt-6.3-astra", 922_000, 128_000, 40.0),
        ("gemini/gemini-4-neon", 1_048_576, 1_048_576, 15.0),
        ("glm/glm-5.4", 1_000_000, 128_000, 4.4),
        ("mistral/mistral-large-4", 1_048_576, 1_048_576, 2.1),
        ("groq/openai/gpt-oss-120b", 131_072, 65_536, 0.71),
        ("hunyuan/hy3", 192_000, 128_000, 0.528),
    ] {
        let info = Catalogue::default().get(name).unwrap();
        assert_eq!((info.context_window, info.max_output_tokens), (window, Some(output)), "{name}");
        assert_eq!(info.price.unwrap().output, Cost::from_usd(usd), "{name}");
    }
}

#[test]
fn a_clouds_id_finds_the_model_and_its_regions_price() {
    let arn = "anthropic/arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-haiku-4-5-20251001-v1:0";
    for (name, window, usd) in [
        ("anthropic/anthropic.claude-haiku-4-5-20251001-v1:0", 200_000, Some(5.0)),
        ("anthropic/global.anthropic.claude-sonnet-5-5", 1_000_000, Some(10.0)),
        ("anthropic/us.anthropic.claude-sonnet-5-5", 1_000_000, Some(11.0)),
        ("anthropic/us-gov.anthropic.claude-sonnet-5-5", 1_000_000, Some(12.0)),
        ("anthropic/eu.anthropic.claude-opus-4-6-v1", 1_000_000, Some(27.5)),
        (arn, 200_000, Some(5.5)),
        ("anthropic/claude-haiku-4-5@20251001", 200_000, Some(5.0)),
        ("vertex/publishers/anthropic/models/claude-opus-5-6@default", 1_000_000, Some(20.0)),
        ("gemini/models/gemini-4-neon", 1_048_576, Some(15.0)),
        ("openai-chat/global.openai.gpt-6.3-astra", 922_000, Some(40.0)),
        ("openai/ft:gpt-4.1-2025-04-14:acme::a1", 1_047_576, Some(12.0)),
        ("openai/gpt-4o-2024-05-13", 128_000, Some(15.0)),
        // Another host's price is not known.
        ("openai-chat/openai.gpt-oss-120b-1:0", 131_072, None),
        ("openrouter/z-ai/glm-5.4:nitro", 1_000_000, None),
        ("openai-chat/zai-org/GLM-5.4", 1_000_000, None),
        ("openai-chat/gemma-4-31b-it", 262_144, None),
        ("anthropic/deepseek-v4-pro", 1_000_000, None),
    ] {
        let info = Catalogue::default().get(name).unwrap_or_else(|| panic!("{name}"));
        let output = info.price.map(|price| price.output);
        assert_eq!((info.context_window, output), (window, usd.map(Cost::from_usd)), "{name}");
    }
    for name in ["anthropic/claude-opus-5-9", "openai-chat/gpt-4", "groq/glm-5.4", "openai/", "ft:"]
    {
        assert_eq!(Catalogue::default().get(name), None, "{name}");
    }
}

#[test]
fn prices_go_by_service_tier_and_cache_life() {
    let price = |name, tier, minutes| {
        Catalogue::default().price_on(name, tier, Duration::from_mins(minutes))
    };
    let write = |name, tier, minutes| price(name, tier, minutes).map(|it| it.cache_write.as_usd());
    let (sonnet, terra) = ("anthropic/claude-sonnet-5-5", "openai/gpt-6.1-terra");
    let by_life = [5, 6, 60, 61].map(|minutes| write(sonnet, "standard", minutes));
    assert_eq!(by_life, [Some(2.5), Some(4.0), Some(4.0), None]);
    assert_eq!([30, 720].map(|minutes| write(terra, "flex", minutes)), [Some(0.625), Some(1.25)]);
    let long = Usage::new(1_000_000, 1_000_000);
    assert_eq!(price(terra, "flex", 0).unwrap().cost(&long), Cost::from_usd(1.0 + 3.75));
    assert_eq!(price(sonnet, "flex", 0), None);
    let resold = Catalogue::default().get("openrouter/anthropic/claude-sonnet-5.5").unwrap();
    assert_eq!(resold.cache_life, Duration::from_mins(5));
}

#[test]
fn what_a_model_takes_is_known_only_where_it_is_stated() {
    let built = |name| model(name).base_url("http://127.0.0.1").build().unwrap();
    let takes = |model: &dyn Model| (model.info().takes_images, model.info().takes_documents);
    let (sees, blind) = (built("openai/gpt-6.2-sol"), built("deepseek/deepseek-v4-pro"));
    assert_eq!(takes(&sees), (Some(true), Some(true)));
    assert_eq!(takes(&blind), (Some(false), None));
    assert_eq!(takes(&built("vllm/mine")), (None, None));
    assert_eq!(takes(&Fallback::new(blind.clone()).or(built("glm/glm-5.3"))).0, Some(false));
    assert_eq!(takes(&Fallback::new(sees).or(blind)), (None, None));
}

#[tokio::test]
async fn a_guessed_window_is_warned_of_in_the_first_run_only() {
    let server = Server::start(|_, _| Wire::Chat.answer(&Turn::done())).await;
    let priced = r#"{"models": {"vllm/mine": {"price": {"input": 1, "output": 1}}}}"#;
    let mine = model("vllm/mine").base_url(&server.url);
    for (model, expected) in [
        (mine.clone(), [1, 0]),
        (mine.clone().catalogue(Catalogue::default().extended_with(priced).unwrap()), [1, 0]),
        (mine.context_window(128_000), [0, 0]),
    ] {
        let agent = agent(model.build().unwrap()).0.build().unwrap();
        for count in expected {
            let outcome = agent.run("Go").await.unwrap();
            let of_window =
                outcome.warnings().iter().filter(|it| it.contains("vllm/mine is not known"));
            assert_eq!(of_window.count(), count);
        }
    }
}
