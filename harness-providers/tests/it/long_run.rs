//! Every preset, through all that a long session brings, on servers that refuse what the real ones
//! do.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use harness_context::{FileStore, Tiers};
use harness_core::{AllowAll, Loop, Status, Task, ToolOutput, tool_fn};
use harness_providers::{RetryPolicy, model};
use serde_json::{Value, json};

use crate::server::{Seen, Server};
use crate::support::image;
use crate::vendor::{KEY, Part, Turn, Wire};

/// A strict server for one model. It counts the requests that it answers.
struct Vendor {
    name: &'static str,
    wire: Wire,
    server: Server,
    answered: Arc<AtomicUsize>,
}

impl Vendor {
    async fn start(name: &'static str, turns: &Arc<AtomicUsize>) -> Self {
        let wire = match name.split('/').next().unwrap() {
            "anthropic" => Wire::Anthropic,
            "gemini" => Wire::Gemini,
            "openai" => Wire::Responses,
            _ => Wire::Chat,
        };
        let answered = Arc::new(AtomicUsize::new(0));
        let (turns, count) = (turns.clone(), answered.clone());
        let server = Server::start(move |seen, _| {
            wire.strictly(seen, || {
                count.fetch_add(1, Relaxed);
                if seen.raw.contains("Stop working") {
                    return Turn::new([Part::Text("Much was looked up.")]);
                }
                match turns.fetch_add(1, Relaxed) {
                    59 => Turn::done(),
                    n if n % 7 == 3 => Turn::new([Part::Call(2 * n)]),
                    n => Turn::new([
                        Part::Thinking("Look."),
                        Part::Call(2 * n),
                        Part::Call(2 * n + 1),
                    ]),
                }
            })
        });
        Self { name, wire, server: server.await, answered }
    }

    /// A loop that knows nothing but what is in `folder`, as in another process.
    fn agent(&self, folder: &Path) -> Loop {
        let path = if matches!(self.wire, Wire::Chat | Wire::Responses) { "/v1" } else { "" };
        let model = model(self.name).base_url(format!("{}{path}", self.server.url)).api_key(KEY);
        let lookup =
            tool_fn("lookup", "Looks up.", async |input: HashMap<String, u64>, context| {
                let n = input["n"];
                if n.is_multiple_of(5) {
                    context.add_context(format!("A note on {n}."));
                }
                let text = format!("Entry {n} is blue. ").repeat(12);
                Ok(if n.is_multiple_of(11) { ToolOutput::from(image()) } else { text.into() })
            });
        let schema = json!({"type": "object", "properties": {"$filter": {}, "ids[]": {}}});
        let query =
            tool_fn("query", "Queries.", async |_: Value, _| Ok("".into())).with_schema(schema);
        Loop::builder(model.retry(RetryPolicy::never()).build().unwrap(), AllowAll)
            .instructions("Be brief.")
            .tool(lookup)
            .tool(query)
            .compactor(Tiers::default())
            .store(FileStore::new(folder))
            .build()
            .unwrap()
    }
}

fn is_cleared(wire: Wire, seen: &Seen) -> bool {
    json!(wire.history(&seen.body)).to_string().contains("[ReadResult")
}

async fn sixty_turns(name: &'static str, other: &'static str) -> Vendor {
    let (turns, folder) = (Arc::new(AtomicUsize::new(0)), tempfile::tempdir().unwrap());
    let (first, second) = (Vendor::start(name, &turns).await, Vendor::start(other, &turns).await);
    let work = async |vendor: &Vendor, task: Task, turns: u32| {
        let stopped = vendor.agent(folder.path()).run(task.max_turns(turns)).await.unwrap_err();
        assert_eq!(stopped.status(), Status::MaxTurns, "{}: {stopped}", vendor.name);
    };
    let compact = async |instructions| {
        let freed = first.agent(folder.path()).compact(Task::resume("s"), instructions).await;
        assert!(freed.unwrap() > 0, "{name}");
    };
    let prompt = |text: &str| Task::new(text).session("s");

    work(&first, prompt("Go"), 18).await;
    compact("").await;
    work(&first, Task::resume("s"), 30).await;
    assert!(is_cleared(first.wire, &first.server.last()), "{name}");
    compact("Keep the colours").await;
    work(&first, prompt("Go on"), 8).await;
    assert!(first.server.last().raw.contains("Much was looked up."), "{name}");
    work(&second, prompt("You try"), 8).await;
    let outcome = first.agent(folder.path()).run(prompt("Finish")).await;
    assert_eq!(outcome.unwrap_or_else(|error| panic!("{name}: {error}")).text(), "Done.");

    assert_eq!(turns.load(Relaxed), 60);
    for Vendor { name, server, answered, .. } in [&first, &second] {
        assert_eq!(server.count(), answered.load(Relaxed), "{name} refused a request");
        assert!(server.last().raw.contains(image().base64()), "{name}");
    }
    first
}

#[tokio::test]
async fn every_preset_gets_through_sixty_turns_without_one_refusal() {
    let models = [
        "anthropic/claude-sonnet-5-5",
        "deepseek/deepseek-flash",
        "gemini/gemini-4-carbon",
        "openrouter/google/gemini-4-carbon",
        "openai/gpt-6.2-sol",
        "openai-chat/kimi-k2.6",
        "openrouter/anthropic/claude-sonnet-5.5",
        "openai-chat/gemini-4-carbon",
        "hunyuan/hunyuan-t1",
        "openai-chat/deepseek-v4-pro",
        "groq/openai/gpt-oss-120b",
        "mistral/devstral-medium-latest",
        "ollama/qwen3",
        "llama.cpp/devstral-small",
        "vllm/mistralai/Devstral-Small-2",
        "glm/glm-5.3",
    ];
    for (name, other) in models.iter().zip(models.iter().cycle().skip(1)) {
        sixty_turns(name, other).await;
    }
}

#[tokio::test]
async fn reasoning_that_is_bound_to_nothing_outlives_a_compaction() {
    for (name, mark) in [
        ("glm/glm-5.3", "Look."),
        ("vllm/a-model-of-tomorrow", "Look."),
        ("openrouter/google/gemini-4-carbon", "signed-by"),
        ("openai/gpt-6.2-sol", "signed-by"),
    ] {
        let Vendor { server, wire, .. } = sixty_turns(name, name).await;
        let seen = server.seen();
        let at = seen.iter().position(|seen| is_cleared(wire, seen)).unwrap();
        let marks = |at: usize| {
            let history = wire.history(&seen[at].body);
            history.iter().filter(|message| message.to_string().contains(mark)).count()
        };
        assert!(marks(at - 1) > 5 && marks(at) >= marks(at - 1), "{name}");
    }
}
