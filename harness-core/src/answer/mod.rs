//! Answers that a program can use: JSON that fits a schema.
//!
//! The schema goes to the model as a note, and a hook sends back an answer that does not fit. That
//! works with any model and leaves the cached prefix alone, but a misfit costs another turn.
//! `partial` reads the answer while it streams.

mod partial;

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub(crate) use partial::PartialJson;

use crate::compact::HistoryEdit;
use crate::hook::{BeforeModel, Hook, HookResult, Prompt, Stop};
use crate::tool::{schema, validate};
use crate::{BoxError, Loop, Message, Outcome, RunError, Task};

const SCHEMA_NOTE: &str = "Your final reply must be only JSON that fits this schema: ";

/// A hook that asks for the answer as JSON, and sends a misfit back to the model, as often as
/// [`Limits::send_backs`](crate::Limits::send_backs) allows. The request is a note after the
/// prompt, so it works with any model and leaves the cached prefix as it is.
///
/// [`Task::output`] and [`Loop::run_as`] are the short ways. Add this to a loop whose every answer
/// has one type, or give it to [`Task::output_fitting`].
///
/// ```
/// use harness_core::model::{Reply, model_fn};
/// use harness_core::{AllowAll, Loop, TypedAnswer};
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), harness_core::BoxError> {
/// # let model = model_fn(async |_| Ok(Reply::text("[2, 3, 5]")));
/// let agent = Loop::builder(model, AllowAll).hook(TypedAnswer::of::<Vec<u32>>()).build()?;
/// let primes: Vec<u32> = agent.run("Name three primes").await?.parse()?;
/// # assert_eq!(primes, [2, 3, 5]); Ok(()) }
/// ```
#[derive(Clone)]
pub struct TypedAnswer {
    pub(crate) schema: Arc<Value>,
    check: Arc<Validator>,
}

type Validator = dyn Fn(&Value) -> Result<(), BoxError> + Send + Sync;

impl TypedAnswer {
    /// Wants a `T`.
    pub fn of<T: DeserializeOwned + JsonSchema>() -> Self {
        let schema = schema::of_any::<T>();
        Self::new(schema.clone(), move |answer| {
            serde_path_to_error::deserialize::<_, T>(answer)?;
            Ok(validate::bounds(answer, &schema)?)
        })
    }

    /// Shows the model `schema`, and wants JSON that passes `check`.
    pub fn new(
        schema: Value,
        check: impl Fn(&Value) -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> Self {
        Self { schema: Arc::new(schema), check: Arc::new(check) }
    }

    /// For a resumed run, whose type is known only by the schema in its log.
    pub(crate) fn from_logged_schema(schema: Arc<Value>) -> Self {
        let wanted = schema.clone();
        let check = move |answer: &Value| Ok(validate::shape_and_bounds(answer, &wanted)?);
        Self { schema, check: Arc::new(check) }
    }

    /// Whether `hook` is one of these.
    pub(crate) fn is(hook: &Arc<dyn Hook>) -> bool {
        hook.name() == std::any::type_name::<Self>()
    }

    fn schema_note(&self) -> String {
        format!("{SCHEMA_NOTE}{}", self.schema)
    }
}

/// The edit that takes out the schemas which earlier runs asked their answers to fit. This run's
/// messages begin at `own`. A schema that this run asks for again stays, to keep the provider's
/// cache.
pub(crate) fn without_old_schema_notes(messages: &[Message], own: usize) -> HistoryEdit {
    let schema_notes = |message: &Message| -> Vec<String> {
        let text = if message.is_note() { message.text() } else { String::new() };
        text.lines().filter(|line| line.starts_with(SCHEMA_NOTE)).map(str::to_owned).collect()
    };
    let current: Vec<_> = messages[own..].iter().flat_map(schema_notes).collect();
    let is_old =
        |line: &str| line.starts_with(SCHEMA_NOTE) && !current.iter().any(|now| now == line);
    let mut edit = HistoryEdit::new();
    for (at, note) in messages[..own].iter().enumerate() {
        if schema_notes(note).iter().any(|line| is_old(line)) {
            let rest =
                note.text().lines().filter(|line| !is_old(line)).collect::<Vec<_>>().join("\n");
            edit = edit.replace(at..at + 1, (!rest.trim().is_empty()).then(|| Message::note(rest)));
        }
    }
    edit
}

#[async_trait]
impl Hook for TypedAnswer {
    async fn prompt(&self, prompt: &mut Prompt) -> HookResult {
        if !prompt.is_history() {
            prompt.add_context(self.schema_note());
        }
        Ok(())
    }

    async fn before_model(&self, event: &mut BeforeModel) -> HookResult {
        // A subagent has its parent's hooks, but gives another answer.
        if event.settings.native_schema && event.subagent().is_none() {
            event.settings.output_schema = Some(self.schema.clone());
        }
        Ok(())
    }

    async fn stop(&self, stop: &mut Stop) -> HookResult {
        let problem = match json_in(stop.text()) {
            Ok(answer) => (self.check)(&answer)
                .err()
                .map(|misfit| format!("Your answer does not fit: {misfit}")),
            Err(error) => Some(format!("Your answer is not JSON: {error}")),
        };
        // The schema is given again, as compaction may have dropped the first note.
        if let Some(problem) = problem {
            stop.send_back(format!("{problem}\n{}", self.schema_note()));
        }
        Ok(())
    }
}

impl fmt::Debug for TypedAnswer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TypedAnswer").field(&self.schema).finish()
    }
}

/// The whole text as JSON or, as models like to fence it, the text's one code block.
fn json_in(text: &str) -> Result<Value, serde_json::Error> {
    serde_json::from_str(text).or_else(|error| {
        let fenced = text.split_once("```").and_then(|(_, rest)| rest.rsplit_once("```"));
        serde_json::from_str(fenced.ok_or(error)?.0.trim_start_matches("json"))
    })
}

/// A reply's text as a `T`.
pub fn parse_answer<T: DeserializeOwned>(text: &str) -> Result<T, serde_json::Error> {
    serde_json::from_value(json_in(text)?)
}

impl Outcome {
    /// The last reply as a `T`. This succeeds for a run that is done with an [output](Task::output)
    /// of `T`.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, serde_json::Error> {
        parse_answer(self.text()).map_err(|error| match self.status() {
            status if status.is_done() => error,
            status => serde::de::Error::custom(format!("the run has no answer, as it is {status}")),
        })
    }
}

impl<M: ?Sized, P: ?Sized> Loop<M, P> {
    /// Runs a task whose answer is a `T`. A run that pauses has no answer yet, so it is an error
    /// here: where one may pause, use [`run`](Self::run) with [`Task::output`].
    pub async fn run_as<T: DeserializeOwned + JsonSchema>(
        &self,
        task: impl Into<Task>,
    ) -> Result<(T, Outcome), RunError> {
        let outcome = self.run(task.into().output::<T>()).await?;
        match outcome.parse() {
            Ok(answer) if outcome.status().is_done() => Ok((answer, outcome)),
            _ => Err(RunError { outcome: Box::new(outcome), failure: None }),
        }
    }
}
