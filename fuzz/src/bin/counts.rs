//! A check's command on the first line, then what it printed at the start, a line `====`, and what
//! it printed at the end. The command is never run.
//!
//! CRLF changes no count, a pass in which no test ran is void, and the evidence is one line of text.
#![no_main]

use harness_core::model::{Reply, model_fn};
use harness_core::{AllowAll, Check, Loop, TestCounts};
use harness_fuzz::{Fenced, block_on, follow, scratch};
use libfuzzer_sys::fuzz_target;

fuzz_target!(|text: &str| {
    let (command, printed) = text.split_once('\n').unwrap_or(("", text));
    let (first, last) = printed.split_once("\n====\n").unwrap_or(("", printed));
    assert_eq!(TestCounts::read(last), TestCounts::read(&last.replace('\n', "\r\n")));

    // The second failure is told as a change from the first.
    let answers = [(1, first), (1, first), (1, last), (0, last)];
    let builder = Loop::builder(model_fn(async |_| Ok(Reply::text("Done."))), AllowAll);
    let builder = builder.workspace(Fenced::new(scratch()).answering(answers)).max_turns(3);
    let Ok(agent) = builder.verify(Check::from(command).counted_at_start()).build() else { return };
    let (_, outcome) = block_on(async { follow(agent.run("Go")).await });
    for check in outcome.evidence().iter().flat_map(|evidence| &evidence.checks) {
        assert!(!check.passed || check.tests != Some(TestCounts::new(0, 0, 0)), "{check:?}");
    }
    let shown = outcome.evidence().map(ToString::to_string).unwrap_or_default();
    assert!(!shown.contains(char::is_control), "{shown:?}");
});
