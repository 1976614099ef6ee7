//! A model by itself, in a line.
//!
//! Each call is the run of a [`Loop`] that has no tools. So a reply that is cut short, empty or
//! full of leaked markup is dealt with as it is everywhere else.

use futures::StreamExt;
use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::model::{ModelError, ModelErrorKind};
use crate::{AllowAll, EventKind, Failure, Loop, Model, Run, RunError, Status, Task};

/// Asks a model with no [`Loop`] to build. Every model that is `Clone` has these methods; put
/// any other in an `Arc`.
///
/// Each takes a prompt, or a [`Task`] with instructions, settings, a history or limits.
///
/// ```
/// use harness_core::Ask;
/// # use harness_core::model::{Reply, model_fn};
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), harness_core::BoxError> {
/// # let model = model_fn(async |_| Ok(Reply::text("[2, 3, 5]")));
/// let text = model.ask("Name three primes").await?;
/// let primes: Vec<u32> = model.extract("Name three primes").await?;
/// # assert_eq!((&*text, primes), ("[2, 3, 5]", vec![2, 3, 5])); Ok(()) }
/// ```
#[doc(alias = "complete", alias = "completion", alias = "chat", alias = "generate")]
pub trait Ask: Model + Clone {
    /// The text of its answer.
    fn ask(&self, task: impl Into<Task>) -> BoxFuture<'static, Result<String, RunError>> {
        let run = loop_without_tools(self).run(task);
        Box::pin(async { Ok(run.await?.text().into()) })
    }

    /// The text of its answer, in pieces as they arrive. An error is the last item.
    ///
    /// What has been given cannot be taken back, so a reply that fails midway is an error here,
    /// where [`ask`](Self::ask) would try again.
    fn stream(&self, task: impl Into<Task>) -> BoxStream<'static, Result<String, RunError>> {
        let pieces = TextStream { run: loop_without_tools(self).run(task), is_midway: false };
        stream::unfold(Some(pieces), async |pieces| pieces?.next().await).fuse().boxed()
    }

    /// Its answer as a `T`. One that does not fit is sent back, as in [`Loop::run_as`].
    #[doc(alias = "structured", alias = "json")]
    fn extract<T: DeserializeOwned + JsonSchema + Send>(
        &self,
        task: impl Into<Task>,
    ) -> BoxFuture<'static, Result<T, RunError>> {
        let (agent, task) = (loop_without_tools(self), task.into());
        Box::pin(async move { Ok(agent.run_as(task).await?.0) })
    }
}

impl<M: Model + Clone> Ask for M {}

fn loop_without_tools(model: &(impl Model + Clone)) -> Loop {
    Loop::builder(model.clone(), AllowAll).build().expect("nothing was set that could be wrong")
}

struct TextStream {
    run: Run,
    /// Whether some text has been given of a reply that is not yet whole.
    is_midway: bool,
}

impl TextStream {
    async fn next(mut self) -> Option<(Result<String, RunError>, Option<Self>)> {
        while let Some(event) = self.run.next().await {
            let text = match event.kind {
                EventKind::TextDelta { text } => {
                    self.is_midway |= !text.is_empty();
                    text
                }
                // Not every model streams.
                EventKind::Reply { reply, .. } => match std::mem::take(&mut self.is_midway) {
                    true => continue,
                    false => reply.message.text(),
                },
                EventKind::Retry { reason } if self.is_midway => {
                    return Some((Err(fail_midway(self.run, reason).await), None));
                }
                _ => continue,
            };
            if !text.is_empty() {
                return Some((Ok(text), Some(self)));
            }
        }
        self.run.await.err().map(|error| (Err(error), None))
    }
}

async fn fail_midway(run: Run, reason: String) -> RunError {
    run.handle().cancel();
    let mut outcome = run.await.map_or_else(|error| error.outcome, Box::new);
    let error = ModelError::new(ModelErrorKind::BrokenStream, &reason);
    (outcome.status, outcome.reason) = (Status::Failed, reason);
    RunError { outcome, failure: Some(Failure::Model(error)) }
}
