//! The spans that a run gives to `tracing`.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use harness_core::model::{ModelError, ModelErrorKind, ModelInfo, Reply};
use harness_core::testing::ScriptedModel;
use harness_core::{AllowAll, Loop, Price, Task, Usage};
use harness_providers::Retry;
use serde_json::json;
use tracing::Subscriber;
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing_subscriber::filter::dynamic_filter_fn;
use tracing_subscriber::layer::Context;
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

type Fields = BTreeMap<&'static str, String>;

/// Every span's fields, in the order in which the spans began, with its ancestors as `path`.
#[derive(Clone, Default)]
struct Spans(Arc<Mutex<Vec<Fields>>>);

impl Spans {
    fn note(&self, index: usize) -> impl FnMut(&Field, &dyn Debug) {
        move |field, value| {
            let value = format!("{value:?}").trim_matches('"').to_owned();
            self.0.lock().unwrap()[index].insert(field.name(), value);
        }
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> tracing_subscriber::Layer<S> for Spans {
    fn on_new_span(&self, fields: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let span = context.span(id).unwrap();
        let path: Vec<_> = span.scope().from_root().map(|span| span.name()).collect();
        let index = self.0.lock().unwrap().len();
        self.0.lock().unwrap().push([("path", path.join("/"))].into());
        span.extensions_mut().insert(index);
        fields.record(&mut self.note(index));
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, S>) {
        let index = *context.span(id).unwrap().extensions().get::<usize>().unwrap();
        values.record(&mut self.note(index));
    }
}

#[tokio::test]
async fn spans_nest_and_carry_tokens_and_cost_but_no_content() {
    let spans = Spans::default();
    // A subscriber for this thread alone would miss call sites that other tests' threads reach first.
    let thread = std::thread::current().id();
    let is_ours = dynamic_filter_fn(move |_, _| std::thread::current().id() == thread);
    let subscriber = tracing_subscriber::registry().with(spans.clone().with_filter(is_ours));
    tracing::subscriber::set_global_default(subscriber).unwrap();

    let priced = ModelInfo::new("gemini/flash")
        .with_price(Price::usd_per_million(1.0, 2.0).with_cache(0.5, 1.0));
    let usage = Usage::new(1_000, 100).with_cache(2_000, 0);
    let child = ScriptedModel::new([Reply::text("secret report").with_usage(usage)])
        .with_info(priced.clone());
    let busy = ModelError::new(ModelErrorKind::Overloaded, "secret cause")
        .with_retry_after(Duration::ZERO);
    let parent = ScriptedModel::new([])
        .then_fail(busy)
        .then(Reply::call("helper", json!({"prompt": "secret task"})).with_usage(usage))
        .then(Reply::text("secret answer").with_usage(usage))
        .with_info(priced);
    let helper = Loop::builder(child, AllowAll).build().unwrap().as_tool("helper", "Helps.");
    let agent = Loop::builder(Retry::new(parent), AllowAll).tool(helper).build().unwrap();
    agent.run(Task::new("secret prompt").session("s")).await.unwrap();

    let spans = spans.0.lock().unwrap();
    let paths: Vec<_> =
        spans.iter().map(|span| span["path"].replace("invoke_agent", "run")).collect();
    let expected = [
        "run",
        "run/chat",
        "run/chat",
        "run/execute_tool",
        "run/execute_tool/run",
        "run/execute_tool/run/chat",
        "run/chat",
    ];
    assert_eq!(paths, expected);
    for (index, field, value) in [
        (0, "gen_ai.conversation.id", "s"),
        (0, "gen_ai.usage.input_tokens", "9000"),
        (0, "harness.cost_usd", "0.0066"),
        (0, "harness.status", "answered"),
        (1, "error.type", "Overloaded"),
        (2, "otel.name", "chat flash"),
        (2, "gen_ai.provider.name", "gcp.gemini"),
        (2, "gen_ai.usage.input_tokens", "3000"),
        (2, "gen_ai.usage.cache_read.input_tokens", "2000"),
        (2, "gen_ai.usage.cache_write.input_tokens", "0"),
        (2, "gen_ai.usage.cache_creation.input_tokens", "0"),
        (2, "gen_ai.usage.output_tokens", "100"),
        (2, "harness.cost_usd", "0.0022"),
        (3, "gen_ai.tool.name", "helper"),
        (4, "otel.name", "invoke_agent helper"),
    ] {
        assert_eq!(spans[index][field], value, "{field} of {:?}", spans[index]);
    }
    assert!(!format!("{spans:?}").contains("secret"), "{spans:?}");
}
