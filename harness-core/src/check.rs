//! Evidence from outside the model.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;

use crate::text::describe;
use crate::workspace::Command;
use crate::{BoxError, RunContext};

/// What [`until`](crate::LoopBuilder::until) and [`verify`](crate::LoopBuilder::verify) take.
///
/// A string is a shell command, run in the workspace's root, that passes by exiting with 0. An
/// async closure passes by returning `Ok`. The output or the error goes back to the model.
///
/// ```
/// use harness_core::{Check, RunContext};
///
/// let command = Check::from("cargo test");
/// let closure = Check::from(async |run: RunContext| {
///     run.workspace()?.metadata("report.md".as_ref()).await?;
///     Ok(())
/// });
/// ```
#[derive(Clone)]
pub struct Check(Kind);

#[derive(Clone)]
enum Kind {
    Command(String),
    Closure(Arc<dyn Fn(RunContext) -> BoxFuture<'static, Result<(), BoxError>> + Send + Sync>),
}

impl Check {
    pub(crate) fn command(&self) -> Option<&str> {
        match &self.0 {
            Kind::Command(line) => Some(line),
            Kind::Closure(_) => None,
        }
    }

    /// Fails with what the model should be told.
    pub(crate) async fn run(&self, run: &RunContext, timeout: Duration) -> Result<(), String> {
        let outcome = match &self.0 {
            Kind::Closure(check) => check(run.clone()).await,
            Kind::Command(line) => run_command(line, run, timeout).await,
        };
        outcome.map_err(|error| describe(&*error))
    }
}

async fn run_command(line: &str, run: &RunContext, timeout: Duration) -> Result<(), BoxError> {
    let finished = run.workspace()?.run(Command::shell(line).with_timeout(timeout)).await?;
    if finished.success() { Ok(()) } else { Err(finished.to_string().into()) }
}

impl From<String> for Check {
    fn from(command: String) -> Self {
        Self(Kind::Command(command))
    }
}

impl From<&str> for Check {
    fn from(command: &str) -> Self {
        command.to_owned().into()
    }
}

impl<F, Fut> From<F> for Check
where
    F: FnOnce(RunContext) -> Fut + Clone + Send + Sync + 'static,
    Fut: Future<Output = Result<(), BoxError>> + Send + 'static,
{
    fn from(check: F) -> Self {
        Self(Kind::Closure(Arc::new(move |run| check.clone()(run).boxed())))
    }
}

impl fmt::Debug for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Check").field(&self.command().unwrap_or("closure")).finish()
    }
}
