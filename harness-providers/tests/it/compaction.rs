//! Each tier of compaction leaves a history that every format accepts.

use std::collections::HashMap;
use std::sync::Arc;

use harness_context::{ClearResults, Summarize};
use harness_core::compact::DropMiddle;
use harness_core::{AllowAll, Compactor, Loop, Task, tool_fn};
use serde_json::Value;

use crate::server::Server;
use crate::support::unmarked;
use crate::vendor::{Part, Turn, WIRES, Wire, list};

fn working(turns: std::ops::Range<usize>) -> impl Iterator<Item = Turn> {
    turns.map(|n| Turn::new([Part::Thinking("Look."), Part::Call(2 * n), Part::Call(2 * n + 1)]))
}

/// Works for 14 turns, compacts, and works on. The server refuses what the real one would.
async fn compacted_midway(
    wire: Wire,
    compactor: Arc<dyn Compactor>,
    asks_the_model: bool,
) -> Server {
    let summary = asks_the_model.then(Turn::done);
    let server = wire
        .serve(
            working(0..14)
                .chain(summary)
                .chain(working(14..16))
                .chain([Turn::done()])
                .collect::<Vec<_>>(),
        )
        .await;
    let lookup = tool_fn("lookup", "Looks a number up.", async |input: HashMap<String, u64>, _| {
        Ok(format!("Entry {} is blue. ", input["n"]).repeat(20).into())
    });
    let model = wire.model(&server).build().unwrap();
    let agent = Loop::builder(model, AllowAll)
        .instructions("Be brief.")
        .tool(lookup)
        .compactor(compactor)
        .build()
        .unwrap();
    agent.run(Task::new("Go").session("s").max_turns(14)).await.unwrap_err();
    assert!(agent.compact(Task::resume("s"), "").await.unwrap() > 0, "{wire:?}");
    assert_eq!(agent.run(Task::resume("s")).await.unwrap().text(), "Done.", "{wire:?}");
    server
}

#[tokio::test]
async fn after_each_tier_the_run_goes_on_and_no_thinking_outlives_its_prefix() {
    let tiers: [(Arc<dyn Compactor>, _); 3] = [
        (Arc::new(ClearResults::new()), false),
        (Arc::new(Summarize::new()), true),
        (Arc::new(DropMiddle), false),
    ];
    for (tier, asks_the_model) in tiers {
        for wire in WIRES {
            let server = compacted_midway(wire, tier.clone(), asks_the_model).await;
            let sent: Vec<Value> = server
                .seen()
                .iter()
                .map(|seen| serde_json::from_str(&unmarked(&seen.raw)).unwrap())
                .collect();
            let last = wire.history(sent.last().unwrap());
            let is_signed = |at: &usize| {
                wire == Wire::Anthropic && last[*at]["content"][0]["type"] == "thinking"
            };
            let signed: Vec<_> = (0..last.len()).filter(is_signed).collect();
            assert!(wire != Wire::Anthropic || signed.len() >= 2);
            for at in signed {
                assert!(
                    sent.iter().any(|request| wire.history(request) == &last[..at]),
                    "thinking {at} has another prefix"
                );
            }
        }
    }
}

#[tokio::test]
async fn a_breakpoint_stays_at_the_edge_of_what_is_cleared() {
    let server = compacted_midway(Wire::Anthropic, Arc::new(ClearResults::new()), false).await;
    for seen in &server.seen()[14..] {
        let blocks: Vec<_> = list(&seen.body["messages"])
            .iter()
            .flat_map(|message| list(&message["content"]))
            .collect();
        let edge = blocks.iter().rfind(|block| block.to_string().contains("[ReadResult")).unwrap();
        assert!(edge.get("cache_control").is_some(), "{edge}");
        assert_eq!(seen.raw.matches("cache_control").count(), 4);
    }
}
