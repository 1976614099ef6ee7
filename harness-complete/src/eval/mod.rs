//! Scores a model on holes that are punched in the user's own project. No file is written.
//!
//! An answer is compared with the text that was cut out, and nothing is compiled or run. So any
//! project can be scored, but a right answer that is written differently scores low.

mod holes;
mod report;
mod score;

use std::sync::Arc;
use std::time::Instant;

use harness_code::__private::identifiers;
use harness_core::Spend;
use harness_core::model::ModelErrorKind;

use self::holes::Hole;
pub use self::holes::HoleKind;
pub use self::report::{Attempt, EvalReport, HoleResult, Setup};
pub use self::score::Score;
use crate::index::file::File;
use crate::{Completer, Cursor, Error, Index, Prompt, blocking};

/// After this many failures in a row, the rest would fail too.
const FAILURES_IN_A_ROW: usize = 6;

/// An evaluation of a [`Completer`]. If that has no model, only its retrieval is scored.
#[derive(Debug)]
#[must_use]
pub struct Eval {
    completer: Completer,
    holes: usize,
    seed: u64,
}

/// Keeps a hole's text out of the index while it lives.
struct HoleGuard<'a>(&'a Index, Arc<File>);

impl Drop for HoleGuard<'_> {
    fn drop(&mut self) {
        self.0.replace(&self.1.path, &self.1.text);
    }
}

impl Eval {
    /// Starts with 20 holes of each kind, and the seed 0.
    pub fn new(completer: Completer) -> Self {
        Self { completer, holes: 20, seed: 0 }
    }

    /// Sets how many holes of each kind are punched, if the project has that many.
    pub fn holes(self, holes: usize) -> Self {
        Self { holes, ..self }
    }

    /// Sets the seed. The same seed and files give the same holes.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Asks three times for each hole, one request after another. A failed request is in the
    /// report, and scores as an empty answer. It stops after six failures in a row, and is an error if nothing was answered.
    pub async fn run(self) -> Result<EvalReport, Error> {
        let Self { completer, holes, seed } = self;
        let spend = completer.refresh().await;
        let index = completer.index.clone();
        let holes = blocking(move || holes::punch(&index, seed, holes)).await;
        if holes.is_empty() {
            let folder = completer.index.root().display();
            return Err(Error::invalid(format!("{folder} has no source code to punch holes in")));
        }
        let model = completer.filler.as_ref().map(crate::Filler::name);
        let mut report = EvalReport { model, seed, holes: Vec::new(), spend, stopped: None };
        let mut failures = Vec::new();
        for hole in &holes {
            let result = try_hole(&completer, hole, &mut report.spend, &mut failures).await?;
            report.holes.push(result);
            let is_hopeless = |error: &Error| {
                use ModelErrorKind::{Authentication, Quota};
                matches!(error, Error::Model(it) if matches!(it.kind(), Authentication | Quota))
            };
            if failures.len() >= FAILURES_IN_A_ROW || failures.iter().any(is_hopeless) {
                report.stopped = failures.last().map(Error::to_string);
                break;
            }
        }
        let has_answer =
            report.holes.iter().flat_map(|it| &it.attempts).any(|it| it.error.is_none());
        failures.pop().filter(|_| !has_answer).map_or(Ok(report), Err)
    }
}

/// `failures` holds those since the last success.
async fn try_hole(
    completer: &Completer,
    hole: &Hole,
    spend: &mut Spend,
    failures: &mut Vec<Error>,
) -> Result<HoleResult, Error> {
    let (path, (before, after)) = (&hole.file.path, hole.sides());
    let cursor = Cursor::new(path, before, after);
    let _guard = HoleGuard(&completer.index, hole.file.clone());
    completer.index.replace(path, &cursor.text);
    let started = Instant::now();
    let whole = completer.prompt_spending(&cursor, spend).await?;
    let prompt_ms = milliseconds(started);

    let name = identifiers(hole.text()).next().filter(|_| hole.kind == HoleKind::Call);
    let is_retrieved =
        |name| whole.snippets.iter().any(|it| identifiers(&it.text).any(|word| word == name));
    let mut result = HoleResult {
        kind: hole.kind,
        path: path.clone(),
        line: before.split('\n').count(),
        column: cursor.left().chars().count() + 1,
        expected: hole.text().into(),
        name_retrieved: name.map(is_retrieved),
        prompt_ms,
        attempts: Vec::new(),
    };
    let alone = Prompt { snippets: Vec::new(), ..whole.clone() };
    let prompts = [Prompt { suffix: String::new(), ..alone.clone() }, alone, whole];
    for (setup, prompt) in
        Setup::ALL.into_iter().zip(prompts).filter(|_| completer.filler.is_some())
    {
        let started = Instant::now();
        let answer = completer.complete_with(&cursor, &prompt).await;
        let latency_ms = milliseconds(started);
        let error = answer.as_ref().err().map(Error::to_string);
        let text = match answer {
            Ok(completion) => {
                failures.clear();
                *spend += completion.spend;
                completion.text
            }
            Err(error) => {
                failures.push(error);
                String::new()
            }
        };
        result.attempts.push(Attempt {
            setup,
            score: Score::of(&text, hole),
            text,
            latency_ms,
            error,
        });
    }
    Ok(result)
}

fn milliseconds(since: Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1e3
}
