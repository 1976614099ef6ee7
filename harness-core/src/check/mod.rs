//! A [`Check`]: a command or a closure that says, from outside the model, whether a task is done.
//!
//! This module runs one check, and `failure` words a failing one for the model. `engine::checks`
//! decides when checks run, and `evidence` whether a pass counts. A failure is told in full once
//! and then as what has changed. That saves tokens, but compaction must then keep the first report
//! in view.

pub(crate) mod failure;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;

use crate::evidence::CheckRun;
use crate::evidence::read::TestReport;
use crate::internal::Internal;
use crate::text::describe;
use crate::workspace::output::OUTPUT_BYTES;
use crate::workspace::{Command, Exit};
use crate::{BoxError, Message, RunContext, TestCounts};

/// What [`until`](crate::LoopBuilder::until), [`verify`](crate::LoopBuilder::verify) and
/// [`holdout`](crate::LoopBuilder::holdout) take.
///
/// A string is a shell command, run in the workspace's root, that passes by exiting with 0. An
/// async closure passes by returning `Ok`. The output or the error goes back to the model.
///
/// If a check [reports tests](TestCounts::read), its pass is void when none ran, when fewer pass
/// than passed or failed at the start, or when more are skipped.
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
pub struct Check(Parts);

#[derive(Clone)]
struct Parts {
    kind: Kind,
    reader: Option<Arc<Reader>>,
    is_counted_at_start: bool,
}

type Reader = dyn Fn(&str) -> Option<TestCounts> + Send + Sync;
type CheckFuture<T> = BoxFuture<'static, Result<T, BoxError>>;

#[derive(Clone)]
enum Kind {
    Command(String),
    Closure(Arc<dyn Fn(RunContext) -> CheckFuture<()> + Send + Sync>),
    Counting(Arc<dyn Fn(RunContext) -> CheckFuture<TestCounts> + Send + Sync>),
    Opinion(Arc<dyn Fn(RunContext, String) -> CheckFuture<String> + Send + Sync>),
}

impl Check {
    fn of(kind: Kind) -> Self {
        Self(Parts { kind, reader: None, is_counted_at_start: false })
    }

    /// A closure that runs tests and counts them. It passes if none failed. To tell the model more
    /// than the counts, return an error; such a run has no counts.
    pub fn counting<F, Fut>(check: F) -> Self
    where
        F: FnOnce(RunContext) -> Fut + Clone + Send + Sync + 'static,
        Fut: Future<Output = Result<TestCounts, BoxError>> + Send + 'static,
    {
        Self::of(Kind::Counting(Arc::new(move |run| check.clone()(run).boxed())))
    }

    /// A closure that is given what the user has said, and that words its verdict anew each time.
    pub(crate) fn opinion(
        check: impl Fn(RunContext, String) -> CheckFuture<String> + Send + Sync + 'static,
    ) -> Self {
        Self::of(Kind::Opinion(Arc::new(check)))
    }

    /// Counts a command's tests with `reader`, in place of [the built-in ones](TestCounts::read).
    /// It is given the whole output. A closure has no output, so this does nothing to one.
    pub fn counted_by(
        self,
        reader: impl Fn(&str) -> Option<TestCounts> + Send + Sync + 'static,
    ) -> Self {
        Self(Parts { reader: Some(Arc::new(reader)), ..self.0 })
    }

    /// Has a [`verify`](crate::LoopBuilder::verify) check also run at the start, for its counts.
    pub fn counted_at_start(self) -> Self {
        Self(Parts { is_counted_at_start: true, ..self.0 })
    }

    pub(crate) fn is_counted_at_start(&self) -> bool {
        self.0.is_counted_at_start
    }

    pub(crate) fn can_count(&self) -> bool {
        matches!(self.0.kind, Kind::Command(_) | Kind::Counting(_))
    }

    pub(crate) fn is_opinion(&self) -> bool {
        matches!(self.0.kind, Kind::Opinion(_))
    }

    pub(crate) fn command(&self) -> Option<&str> {
        match &self.0.kind {
            Kind::Command(line) => Some(line),
            _ => None,
        }
    }

    /// What the model knows it as, at the start of a sentence.
    pub(crate) fn name(&self) -> String {
        self.command().map_or("A check".into(), |line| format!("The check `{line}`"))
    }

    pub(crate) async fn run(
        &self,
        run: &RunContext,
        history: &[Message],
        timeout: Duration,
    ) -> CheckRun {
        let passed = |output| CheckRun::new(true, output);
        let outcome = match &self.0.kind {
            Kind::Command(line) => self.run_command(line, run, timeout).await,
            Kind::Closure(check) => check(run.clone()).await.map(|()| passed(String::new())),
            Kind::Opinion(check) => check(run.clone(), users_words(history)).await.map(passed),
            Kind::Counting(check) => check(run.clone()).await.map(|counts| CheckRun {
                tests: TestReport::from_counts(Some(counts)),
                ..CheckRun::new(counts.failed == 0, counts.to_string())
            }),
        };
        outcome.unwrap_or_else(|error| CheckRun::new(false, describe(&*error)))
    }

    async fn run_command(
        &self,
        line: &str,
        run: &RunContext,
        timeout: Duration,
    ) -> Result<CheckRun, BoxError> {
        let command = Command::shell(line).with_timeout(timeout).with_output_limit(OUTPUT_BYTES);
        let workspace = run.workspace()?;
        let finished = workspace.run(command).await?;
        let (passed, mut output) = (finished.success(), finished.to_string());
        let tests = match &self.0.reader {
            Some(reader) => TestReport::from_counts(reader(&finished.output.stdout.to_string())),
            None => TestReport::of(line, &output),
        };
        if !passed
            && let Some(refusal) = workspace.__sandbox_note(&output, workspace.root(), Internal)
        {
            output = format!("{output}\n{refusal}");
        }
        Ok(CheckRun { passed, output, tests, is_not_found: finished.exit == Exit::Code(127) })
    }
}

fn users_words(history: &[Message]) -> String {
    let messages = history.iter().filter(|message| message.is_users_words());
    messages.map(Message::text).collect::<Vec<_>>().join("\n\n")
}

/// The commands of the checks that may end the run after any change, and of those that wait for
/// the model to stop. A closure has none.
pub fn check_commands(run: &RunContext) -> [Vec<Option<&str>>; 2] {
    let Ok(setup) = run.setup() else { return Default::default() };
    [&setup.until, &setup.verify].map(|checks| checks.iter().map(Check::command).collect())
}

impl From<String> for Check {
    fn from(command: String) -> Self {
        Self::of(Kind::Command(command))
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
        Self::of(Kind::Closure(Arc::new(move |run| check.clone()(run).boxed())))
    }
}

impl fmt::Debug for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Check").field(&self.command().unwrap_or("closure")).finish()
    }
}
