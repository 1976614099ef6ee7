use harness_core::{Cost, Model, Price, Usage};
use harness_providers::{Catalogue, model};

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
