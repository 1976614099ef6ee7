//! How a review is set up.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use harness_core::model::Settings;
use harness_core::{Budget, Embedder, Model};

use super::stages::BuiltInStages;
use super::state::StateStore;
use super::{Change, Plan, Review, ReviewError, Severity, Stages, blocking};

const LEAST_CONTEXT_CHARS: usize = 4_000;

/// Reviews changes. Clones share what they remember of earlier reviews.
#[derive(Clone)]
#[must_use]
pub struct Reviewer {
    pub(super) model: Option<Arc<dyn Model>>,
    pub(super) settings: Settings,
    pub(super) embedder: Option<Arc<dyn Embedder>>,
    pub(super) stages: Arc<dyn Stages>,
    pub(super) template: Option<String>,
    pub(super) user_home: Option<PathBuf>,
    pub(super) store: StateStore,
    pub(super) budgets: Vec<Budget>,
    pub(super) max_time: Option<Duration>,
    pub(super) on_progress: Arc<dyn Fn(usize, usize) + Send + Sync>,
    pub(super) context_chars: usize,
    pub(super) finders: usize,
    pub(super) quorum: usize,
    pub(super) refutes: bool,
    pub(super) is_fresh: bool,
    pub(super) repeats: bool,
    pub(super) jobs: usize,
    pub(super) max_units: usize,
    pub(super) max_findings: usize,
    pub(super) min_severity: Severity,
}

impl Default for Reviewer {
    fn default() -> Self {
        Self {
            model: None,
            settings: Settings::default(),
            embedder: None,
            stages: Arc::new(BuiltInStages),
            template: None,
            user_home: None,
            store: StateStore::default(),
            budgets: Vec::new(),
            max_time: None,
            on_progress: Arc::new(|_, _| {}),
            context_chars: 8_000,
            finders: 1,
            quorum: 1,
            refutes: true,
            is_fresh: false,
            repeats: false,
            jobs: 4,
            max_units: 200,
            max_findings: 10,
            min_severity: Severity::Medium,
        }
    }
}

/// Who judges, and how.
impl Reviewer {
    /// A reviewer with no model yet, which can already [`plan`](Self::plan).
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the model that finds and refutes.
    pub fn model(self, model: impl Model) -> Self {
        Self { model: Some(Arc::new(model)), ..self }
    }

    /// Sets how the model answers, such as its effort.
    pub fn settings(self, settings: Settings) -> Self {
        Self { settings, ..self }
    }

    /// Has `finders` read each unit apart, and keeps what at least `quorum` of them say. The default is one.
    pub fn finders(self, finders: usize, quorum: usize) -> Self {
        Self { finders, quorum, ..self }
    }

    /// Whether a second pass tries to refute each claim. By default it does.
    pub fn refute(self, refutes: bool) -> Self {
        Self { refutes, ..self }
    }

    /// Compares findings by their embeddings, in place of their words.
    pub fn embedder(self, embedder: impl Embedder) -> Self {
        Self { embedder: Some(Arc::new(embedder)), ..self }
    }

    /// Sets the prompt, in place of the project's `.harness/review/prompt.md` or the built-in one.
    pub fn template(self, template: impl Into<String>) -> Self {
        Self { template: Some(template.into()), ..self }
    }

    /// Replaces stages with your own.
    pub fn stages(self, stages: impl Stages) -> Self {
        Self { stages: Arc::new(stages), ..self }
    }

    /// Also obeys the rules against reading that are in this user's settings and the machine's.
    pub fn user_settings(self, user_home: impl Into<PathBuf>) -> Self {
        Self { user_home: Some(user_home.into()), ..self }
    }
}

/// What it may spend, and what it shows.
impl Reviewer {
    /// Draws on a budget, which all the units share. Each that is added holds.
    pub fn budget(mut self, budget: Budget) -> Self {
        self.budgets.push(budget);
        self
    }

    /// Limits the time that the model's work on one review takes.
    pub fn max_time(self, time: Duration) -> Self {
        Self { max_time: Some(time), ..self }
    }

    /// Sets how many units one review gives the model, in place of 200. The rest are named as unreviewed.
    pub fn max_units(self, max_units: usize) -> Self {
        Self { max_units, ..self }
    }

    /// Sets how many units are reviewed at once, in place of 4.
    pub fn jobs(self, jobs: usize) -> Self {
        Self { jobs, ..self }
    }

    /// Sets the most characters of code in a unit, in place of 8,000. The least is 4,000.
    pub fn context_chars(self, context_chars: usize) -> Self {
        Self { context_chars, ..self }
    }

    /// Sets how many new findings are shown, in place of 10.
    pub fn max_findings(self, max_findings: usize) -> Self {
        Self { max_findings, ..self }
    }

    /// Shows only findings that are at least this grave, in place of [`Severity::Medium`].
    pub fn min_severity(self, min_severity: Severity) -> Self {
        Self { min_severity, ..self }
    }

    /// Calls `progress` with the number of units that are done and the number in all: at the start,
    /// and after each unit.
    pub fn on_progress(self, progress: impl Fn(usize, usize) + Send + Sync + 'static) -> Self {
        Self { on_progress: Arc::new(progress), ..self }
    }
}

/// What it remembers.
impl Reviewer {
    /// Keeps what it has reviewed and reported in `file`, in place of this process's memory. The
    /// file is trusted, so keep it where no change can write.
    pub fn state_file(self, file: impl Into<PathBuf>) -> Self {
        Self { store: StateStore::in_file(file.into()), ..self }
    }

    /// Whether to ask the model about every unit, even one that it has reviewed as it is.
    pub fn fresh(self, is_fresh: bool) -> Self {
        Self { is_fresh, ..self }
    }

    /// Whether findings that an earlier review reported count as new again.
    pub fn repeat(self, repeats: bool) -> Self {
        Self { repeats, ..self }
    }
}

impl Reviewer {
    /// Says what would be sent and what is dropped. It needs no model, and stores nothing.
    pub async fn plan(&self, change: &Change) -> Result<Plan, ReviewError> {
        Ok(self.prepare(change, None).await?.plan)
    }

    /// Reviews a change. To stop it, drop the future: the units that were done are remembered.
    pub async fn review(&self, change: &Change) -> Result<Review, ReviewError> {
        self.run(change, None).await
    }

    pub(super) async fn prepare(
        &self,
        change: &Change,
        run: Option<&harness_core::RunContext>,
    ) -> Result<super::plan::ReviewInputs, ReviewError> {
        if self.quorum == 0 || self.quorum > self.finders {
            let problem =
                format!("must be from 1 to the number of finders, which is {}", self.finders);
            return Err(ReviewError::invalid("the number that must agree", problem));
        }
        if self.jobs == 0 {
            return Err(ReviewError::invalid("the number of jobs", "must be at least 1"));
        }
        if self.context_chars < LEAST_CONTEXT_CHARS {
            let problem = format!("must be at least {LEAST_CONTEXT_CHARS} characters");
            return Err(ReviewError::invalid("a unit's context", problem));
        }
        let (reviewer, change, run) = (self.clone(), change.clone(), run.cloned());
        blocking(move || super::plan::prepare(&reviewer, &change, run)).await?
    }
}

impl fmt::Debug for Reviewer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let model = self.model.as_ref().map(|model| model.info().name);
        f.debug_struct("Reviewer").field("model", &model).finish_non_exhaustive()
    }
}
