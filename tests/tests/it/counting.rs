//! Counting tokens: how close, and how often.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use harness_context::{Tiers, Tiktoken};
use harness_core::model::{ModelInfo, Reply};
use harness_core::testing::ScriptedModel;
use harness_core::{AllowAll, Loop, QuickEstimate, TokenCounter, tool_fn};
use serde_json::{Value, json};

#[test]
fn the_quick_estimate_errs_high_but_not_wildly() {
    let scrambled = |n: u64| n.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    for (kind, text) in [
        ("prose", include_str!("../../../docs/agents/guide.md").to_owned()),
        ("code", include_str!("coding_agent.rs").to_owned()),
        (
            "Chinese",
            "请先阅读配置文件，然后修复失败的测试。不要修改测试本身，完成后说明改动的原因。"
                .repeat(20),
        ),
        ("Japanese", "設定ファイルを読んでから、失敗しているテストを修正してください。".repeat(20)),
        ("hashes", (1..200).map(|n| format!("{:016x}\n", scrambled(n))).collect()),
        ("numbers", (1..500).map(|n| format!("{},{}\n", n, scrambled(n) % 100_000)).collect()),
        (
            "JSON",
            Value::from_iter((0..99).map(|n| json!({"id": n, "tags": ["a", "b"], "ok": true})))
                .to_string(),
        ),
    ] {
        // The older vocabulary takes more tokens for Chinese, as other vendors' do.
        let older = tiktoken_rs::cl100k_base_singleton().encode_ordinary(&text).len() as u64;
        let ratio = QuickEstimate.count(&text) as f64 / Tiktoken.count(&text).max(older) as f64;
        println!("{kind}: {ratio:.2}");
        assert!((0.95..2.0).contains(&ratio), "{kind}: {ratio}");
    }
}

#[test]
fn tiktoken_counts_in_pieces_what_it_would_count_whole() {
    let text = include_str!("coding_agent.rs");
    let whole = tiktoken_rs::o200k_base_singleton().encode_ordinary(text).len() as u64;
    assert!((whole..whole + 10).contains(&Tiktoken.count(text)));
    assert_eq!((Tiktoken.count(""), Tiktoken.count("hello world")), (0, 2));
    for long_run in [" ".repeat(1 << 20), "字".repeat(5_000)] {
        assert!(Tiktoken.count(&long_run) > 1_000);
    }
}

#[derive(Default)]
struct CountingCounter(Mutex<HashMap<String, u32>>);

impl TokenCounter for CountingCounter {
    fn count(&self, text: &str) -> u64 {
        *self.0.lock().unwrap().entry(text.into()).or_default() += 1;
        QuickEstimate.count(text)
    }
}

#[tokio::test]
async fn each_message_is_counted_once_through_any_number_of_compactions() {
    let model = ScriptedModel::new((0..120).map(|n| Reply::call("echo", json!({"n": n}))))
        .then(Reply::text("Done."));
    let model = model.with_info(ModelInfo::new("small").with_context_window(30_000));
    let echo = tool_fn("echo", "Echoes.", async |input: Value, _| {
        Ok(format!("payload {input} ").repeat(50).into())
    });
    let tally = Arc::new(CountingCounter::default());
    let agent = Loop::builder(model, AllowAll)
        .tool(echo)
        .compactor(Tiers::default())
        .token_counter(tally.clone());
    let outcome = agent.max_turns(200).build().unwrap().run("Go").await.unwrap();
    assert!(outcome.messages().iter().any(|message| message.text().starts_with("[ReadResult")));

    let tally = tally.0.lock().unwrap();
    let counts: Vec<_> = tally
        .iter()
        .filter(|(text, _)| text.starts_with("payload"))
        .map(|(_, count)| *count)
        .collect();
    assert_eq!(counts, [1; 120]);
}

#[test]
fn the_quick_estimate_finds_the_same_pieces_wherever_they_lie() {
    // Each is split into so many pieces, and an eighth is added.
    for (unit, pieces) in [("aB.", 3), ("a1234567 ", 5), ("a.;\n\n1", 4)] {
        for repeats in 1..200 {
            let all = pieces * repeats;
            assert_eq!(
                QuickEstimate.count(&unit.repeat(repeats)),
                (all + all / 8) as u64,
                "{unit}"
            );
        }
    }
    assert_eq!(["", "a", "字", "a字"].map(|text| QuickEstimate.count(text)), [0, 1, 2, 3]);
}
