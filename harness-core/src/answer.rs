//! Answers that a program can use: JSON that fits a schema.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::hook::{Hook, HookResult, Prompt, Stop};
use crate::tool::{schema, validate};
use crate::{BoxError, Loop, Outcome, RunError, Task};

/// A hook that asks for the answer as JSON, and sends a misfit back to the model, as often as
/// [`Limits::send_backs`](crate::Limits::send_backs) allows. The request is a note after the
/// prompt, so it works with any model and leaves the cached prefix as it is.
///
/// [`Loop::run_as`] is the short way. To read events too, add this to a task:
///
/// ```
/// use harness_core::model::{Reply, model_fn};
/// use harness_core::{AllowAll, Loop, Task, TypedAnswer};
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), harness_core::BoxError> {
/// # let agent = Loop::builder(model_fn(async |_| Ok(Reply::text("[2, 3, 5]"))), AllowAll).build()?;
/// let task = Task::new("Name three primes").hook(TypedAnswer::of::<Vec<u32>>());
/// let primes: Vec<u32> = agent.run(task).await?.parse()?;
/// # assert_eq!(primes, [2, 3, 5]); Ok(()) }
/// ```
#[derive(Clone)]
pub struct TypedAnswer {
    schema: Arc<Value>,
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

    fn demand(&self) -> String {
        format!("Your final reply must be only JSON that fits this schema: {}", self.schema)
    }
}

#[async_trait]
impl Hook for TypedAnswer {
    async fn prompt(&self, prompt: &mut Prompt) -> HookResult {
        if !prompt.is_history() {
            prompt.add_context(self.demand());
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
            stop.send_back(format!("{problem}\n{}", self.demand()));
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

impl Outcome {
    /// The last reply as a `T`. This succeeds for a run that is done with a [`TypedAnswer`] of `T`.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, serde_json::Error> {
        serde_json::from_value(json_in(self.text())?)
    }
}

impl<M: ?Sized, P: ?Sized> Loop<M, P> {
    /// Runs a task whose answer is a `T`. A run that pauses has no answer yet, so it is an error here:
    /// where one may pause, use [`run`](Self::run) with a [`TypedAnswer`].
    pub async fn run_as<T: DeserializeOwned + JsonSchema>(
        &self,
        task: impl Into<Task>,
    ) -> Result<(T, Outcome), RunError> {
        let outcome = self.run(task.into().hook(TypedAnswer::of::<T>())).await?;
        match outcome.parse() {
            Ok(answer) if outcome.status().is_done() => Ok((answer, outcome)),
            _ => Err(RunError { outcome: Box::new(outcome), failure: None }),
        }
    }
}
