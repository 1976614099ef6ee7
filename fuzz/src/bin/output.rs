//! A command on the first line, and what it printed on the rest. The command is never run, and its
//! length picks the limit on a result.
//!
//! What the model is shown keeps near that limit, and `ReadResult` gives what was left out.
#![no_main]

use harness_core::model::{Reply, model_fn};
use harness_core::tool::READ_RESULT;
use harness_core::{AllowAll, Loop, Message, Tool, ToolOutput, tool_fn};
use harness_fuzz::{block_on, follow};
use libfuzzer_sys::fuzz_target;
use serde_json::{Value, json};

const LIMITS: [usize; 4] = [200, 700, 2000, 30_000];
/// For the note of what was folded, and the first note of a cut.
const NOTES_CHARS: usize = 400;

fuzz_target!(|text: &str| {
    let (command, printed) = text.split_once('\n').unwrap_or(("", text));
    let limit = LIMITS[command.len() % LIMITS.len()];
    let output = ToolOutput::from(printed).printed_by(command);
    let print = tool_fn("print", "Prints.", async move |_: Value, _| Ok(output));
    let results = block_on(results_of(print, limit));

    let length = results[0].chars().count();
    assert!(length <= limit + NOTES_CHARS, "{length} characters for a limit of {limit}");
    // Output that holds JSON may look like a note.
    if let Some(page) = results.get(1).filter(|_| !printed.contains('{')) {
        let page = page.rsplit_once("\n[Go on from").map_or(page.as_str(), |it| it.0);
        assert!(printed.starts_with(page), "{results:#?}");
    }
});

/// The result of `print`, and the first page of whatever that says to read.
async fn results_of(print: impl Tool, limit: usize) -> Vec<String> {
    let model = model_fn(async |request| {
        let shown = request.messages().iter().filter_map(Message::result).map(|it| it.text());
        Ok(match &shown.collect::<Vec<_>>()[..] {
            [] => Reply::call("print", json!({})),
            [first] if let Some((_, rest)) = first.split_once(r#"{"id":""#) => {
                Reply::call(READ_RESULT, json!({"id": rest.split('"').next()}))
            }
            _ => Reply::text("Done."),
        })
    });
    let builder = Loop::builder(model, AllowAll).tool(print);
    let agent = builder.limits(|limits| limits.result_chars = limit).build().unwrap();
    let (_, outcome) = follow(agent.run("Go")).await;
    outcome.messages().iter().filter_map(Message::result).map(|result| result.text()).collect()
}
