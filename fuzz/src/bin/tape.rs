//! A tape, replayed by the agent that its seed was recorded from.
#![no_main]

use std::collections::HashMap;

use harness_core::tool::READ_RESULT;
use harness_core::{AllowAll, Loop, tool_fn};
use harness_fuzz::{block_on, mutate_json, put};
use harness_providers::Replay;
use libfuzzer_sys::{fuzz_mutator, fuzz_target};

fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    mutate_json(data, size, most, seed)
});

fuzz_target!(|tape: &[u8]| {
    let Ok(model) = Replay::open(put("tape.json", tape)) else { return };
    let lookup = tool_fn("lookup", "Looks a number up.", async |input: HashMap<String, u64>, _| {
        Ok(format!("Entry {} is blue.", input.get("n").unwrap_or(&0)).into())
    });
    let builder = Loop::builder(model, AllowAll).instructions("Be brief.").tool(lookup);
    if let Ok(agent) = builder.without_tool(READ_RESULT).build() {
        let _ = block_on(async { agent.run("Look up 7 and 8").await });
    }
});
