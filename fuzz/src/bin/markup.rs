//! A reply's text, which may hold leaked thinking, leaked calls or the JSON of a typed answer.
//!
//! The first byte gives the size of the pieces in which it is streamed, and if it is odd the task
//! wants JSON. What is shown and logged must not depend on the pieces, no call in the text may run,
//! and the last partial answer must be the whole one.
#![no_main]

use harness_core::message::Block;
use harness_core::model::{Delta, Reply, model_fn};
use harness_core::{AllowAll, EventKind, Loop, Task, TypedAnswer, tool_fn};
use harness_fuzz::{block_on, follow};
use libfuzzer_sys::fuzz_target;
use serde_json::{Value, json};

#[derive(Debug, Default, PartialEq)]
struct Seen {
    text: String,
    thinking: String,
    logged: Vec<Block>,
}

fuzz_target!(|data: &[u8]| {
    let [first, text @ ..] = data else { return };
    let text = String::from_utf8_lossy(text);
    let (size, is_typed) = (usize::from(first / 2 % 8) + 1, first % 2 == 1);
    let pieces = Vec::from_iter(text.chars()).chunks(size).map(String::from_iter).collect();
    block_on(async {
        assert_eq!(seen(&text, pieces, is_typed).await, seen(&text, Vec::new(), is_typed).await);
    });
});

async fn seen(whole: &str, pieces: Vec<String>, is_typed: bool) -> Seen {
    let reply = Reply::text(whole);
    let model = model_fn(async move |request| {
        pieces.iter().for_each(|piece| request.emit(Delta::Text(piece)));
        Ok(reply)
    });
    let act = tool_fn("act", "Acts.", async |_: Value, _| Ok("Done.".into()));
    let agent = Loop::builder(model, AllowAll).tool(act).max_turns(1).build().unwrap();
    let mut task = Task::new("Go");
    if is_typed {
        task = task.output_fitting(TypedAnswer::new(json!({"type": "object"}), |_| Ok(())));
    }
    let (mut seen, mut partial) = (Seen::default(), None);
    for event in follow(agent.run(task)).await.0 {
        match event {
            EventKind::TextDelta { text, .. } => seen.text += &text,
            EventKind::ThinkingDelta { text, .. } => seen.thinking += &text,
            EventKind::Retry { .. } => (seen.text, partial) = (String::new(), None),
            EventKind::PartialOutput { value, .. } => partial = Some(value),
            EventKind::Reply { reply, .. } => {
                assert_eq!(reply.message.calls().count(), 0);
                assert_eq!(reply.message.text().trim(), seen.text.trim());
                seen.logged = reply.message.content().to_vec();
                break;
            }
            _ => {}
        }
    }
    if is_typed && let Ok(answer @ Value::Object(_)) = serde_json::from_str(&seen.text) {
        assert_eq!(partial, Some(answer));
    }
    Seen { text: seen.text.trim().into(), thinking: seen.thinking.trim().into(), ..seen }
}
