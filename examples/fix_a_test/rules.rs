//! A stand-in for a model, which knows one kind of bug: a wrong operator in `f(a, b)`.
//!
//! It takes the function and the numbers from the test's output, and the file and the text to
//! change from what the tools return.

use harness_core::model::{ModelError, ModelInfo, Reply, Request};
use harness_core::{Message, Model, Usage, async_trait};
use serde_json::json;

pub struct RuleBased;

#[async_trait]
impl Model for RuleBased {
    async fn respond(&self, request: Request) -> Result<Reply, ModelError> {
        let reply = next_move(request.messages())
            .unwrap_or_else(|| Reply::text("I cannot see how to fix this."));
        let tools: usize = request
            .tools()
            .iter()
            .map(|tool| tool.description.len() + tool.schema.to_string().len())
            .sum();
        let history: u64 = request.messages().iter().map(Message::estimated_tokens).sum();
        let usage = Usage::new(
            (request.system().len() + tools) as u64 / 4 + history,
            reply.message.estimated_tokens(),
        );
        Ok(reply.with_usage(usage))
    }

    fn info(&self) -> ModelInfo {
        ModelInfo::new("rule-based")
    }
}

fn next_move(history: &[Message]) -> Option<Reply> {
    let failure = history.iter().rev().find_map(|message| Failure::read(&message.text()))?;
    let result_of =
        |tool: &str| history.iter().filter_map(Message::result).rfind(|result| result.name == tool);

    let Some(found) = result_of("Grep") else {
        return Some(Reply::call(
            "Grep",
            json!({"pattern": format!(r"fn {}\(", failure.function)}),
        ));
    };
    let found = found.text();
    let file = found.lines().find(|line| line.ends_with(".rs"))?;
    let Some(source) = result_of("Read") else {
        return Some(Reply::call("Read", json!({"file_path": file})));
    };

    let Failure { a, b, expected, .. } = failure;
    let operators =
        [("a + b", a.checked_add(b)), ("a - b", a.checked_sub(b)), ("a * b", a.checked_mul(b))];
    let (written, _) = operators.iter().find(|(body, _)| source.text().contains(body))?;
    let (right, _) = operators.iter().find(|(_, value)| *value == Some(expected))?;
    let edit = json!({"file_path": file, "old_string": written, "new_string": right});
    result_of("Edit").is_none().then(|| Reply::call("Edit", edit))
}

struct Failure {
    function: String,
    a: i64,
    b: i64,
    expected: i64,
}

impl Failure {
    /// Reads `assertion failed: calc::add(2, 3) == 5`.
    fn read(output: &str) -> Option<Self> {
        let line = output.split_once("assertion failed: ")?.1.lines().next()?;
        let (path, rest) = line.split_once('(')?;
        let (arguments, expected) = rest.split_once(") == ")?;
        let (a, b) = arguments.split_once(", ")?;
        let function = path.rsplit("::").next()?.into();
        Some(Self {
            function,
            a: a.parse().ok()?,
            b: b.parse().ok()?,
            expected: expected.parse().ok()?,
        })
    }
}
