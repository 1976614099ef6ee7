//! Evidence from outside the model.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;

use crate::text::describe;
use crate::workspace::Command;
use crate::workspace::output::OUTPUT_BYTES;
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

    /// What the model knows it as, at the start of a sentence.
    pub(crate) fn name(&self) -> String {
        self.command().map_or("A check".into(), |line| format!("The check `{line}`"))
    }

    pub(crate) async fn run(&self, run: &RunContext, timeout: Duration) -> Checked {
        let outcome = match &self.0 {
            Kind::Closure(check) => {
                check(run.clone()).await.map(|()| Checked { passed: true, output: String::new() })
            }
            Kind::Command(line) => run_command(line, run, timeout).await,
        };
        outcome.unwrap_or_else(|error| Checked::failed(describe(&*error)))
    }
}

/// One run of a check.
pub(crate) struct Checked {
    pub(crate) passed: bool,
    /// All that the command printed and, if it failed, how it ended; or the closure's error.
    /// Nothing has been cleaned, folded or cut.
    pub(crate) output: String,
}

impl Checked {
    pub(crate) fn failed(output: String) -> Self {
        Self { passed: false, output }
    }
}

async fn run_command(line: &str, run: &RunContext, timeout: Duration) -> Result<Checked, BoxError> {
    let command = Command::shell(line).with_timeout(timeout).with_output_limit(OUTPUT_BYTES);
    let workspace = run.workspace()?;
    let finished = workspace.run(command).await?;
    let (passed, mut output) = (finished.success(), finished.to_string());
    if !passed && let Some(refusal) = workspace.refusal_in(&output, workspace.root()) {
        output = format!("{output}\n{refusal}");
    }
    Ok(Checked { passed, output })
}

/// The commands of the checks that may end the run after any change, and of those that wait for
/// the model to stop. A closure has none.
pub fn check_commands(run: &RunContext) -> [Vec<Option<&str>>; 2] {
    let Ok(setup) = run.setup() else { return Default::default() };
    [&setup.until, &setup.verify].map(|checks| checks.iter().map(Check::command).collect())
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
