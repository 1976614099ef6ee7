//! A suite's results.

use std::fs;
use std::path::Path;

use harness_core::{Cost, Spend, Usage};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

use super::attempt::usd;
use super::{Attempt, Comparison, Verdict, invalid, unusable};
use crate::Error;

const FORMAT: u64 = 1;
const MAX_BYTES: u64 = 256 << 20;
/// The normal quantile for 95%.
const Z: f64 = 1.959_964;

/// What came of a suite. `Display` gives a table, and `Serialize` the JSON that is also a baseline.
#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    model: String,
    /// By task, then by number.
    attempts: Vec<Attempt>,
    pub(super) comparison: Option<Comparison>,
}

/// The figures of some attempts.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// How many [passed](Verdict::Passed).
    pub passed: usize,
    /// How many [failed](Verdict::Failed).
    pub failed: usize,
    /// How many ended in an [error](Verdict::Error).
    pub errors: usize,
    /// How many were [skipped](Verdict::Skipped).
    pub skipped: usize,
    /// The share that passed, of those that passed or failed.
    pub pass_rate: Option<f64>,
    /// That rate's 95% Wilson interval.
    pub interval: Option<[f64; 2]>,
    /// The mean turns of those that passed or failed.
    pub mean_turns: Option<f64>,
    /// The tokens of all.
    pub usage: Usage,
    /// The cost of all, if the price is known.
    #[serde(rename = "cost_usd", serialize_with = "usd::serialize")]
    pub cost: Option<Cost>,
    /// The share of the input that was read from the cache.
    pub cache_share: Option<f64>,
    /// The calls that failed, were malformed or were denied.
    pub tool_errors: u64,
}

impl Report {
    pub(super) fn new(model: String, mut attempts: Vec<Attempt>) -> Self {
        attempts.sort_by(|a, b| (&a.task, a.number).cmp(&(&b.task, b.number)));
        Self { model, attempts, comparison: None }
    }

    /// Reads a report that was saved as JSON, to use as a baseline.
    pub fn read(file: impl AsRef<Path>) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Saved {
            model: String,
            attempts: Vec<Attempt>,
        }
        let file = file.as_ref();
        let refuse = |problem: String| invalid(file, format!("{problem}; save a report again"));
        if file.metadata().is_ok_and(|there| !there.is_file() || there.len() > MAX_BYTES) {
            return Err(invalid(file, "is not a regular file of up to 256 MiB"));
        }
        let bytes = fs::read(file).map_err(unusable(file))?;
        let saved: Value = serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0)
            .map_err(|error| refuse(format!("is not whole JSON ({error})")))?;
        match saved["harness_eval"].as_u64() {
            Some(FORMAT) => serde_json::from_value(saved)
                .map(|Saved { model, attempts }| Self::new(model, attempts))
                .map_err(|error| refuse(format!("is a damaged report ({error})"))),
            Some(other) => {
                Err(refuse(format!("has format {other}, and this release reads {FORMAT}")))
            }
            None => Err(refuse("is not the report of an eval".into())),
        }
    }

    /// The name of the model that was tried.
    pub fn model(&self) -> &str {
        &self.model
    }

    /// Every attempt, by task and number.
    pub fn attempts(&self) -> &[Attempt] {
        &self.attempts
    }

    /// The figures of the whole suite.
    pub fn summary(&self) -> Summary {
        Summary::of(&self.attempts)
    }

    /// Each task's name and figures.
    pub fn tasks(&self) -> impl Iterator<Item = (&str, Summary)> {
        self.by_task().map(|attempts| (attempts[0].task.as_str(), Summary::of(attempts)))
    }

    /// Whether every attempt passed or failed, so that none met an error or was skipped.
    pub fn is_complete(&self) -> bool {
        self.attempts.iter().all(Attempt::is_judged)
    }

    pub(super) fn by_task(&self) -> impl Iterator<Item = &[Attempt]> {
        self.attempts.chunk_by(|a, b| a.task == b.task)
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let tasks: serde_json::Map<_, _> =
            self.tasks().map(|(name, summary)| (name.into(), json!(summary))).collect();
        let report = json!({
            "harness_eval": FORMAT,
            "model": self.model,
            "summary": self.summary(),
            "baseline": self.comparison,
            "tasks": tasks,
            "attempts": self.attempts,
        });
        report.serialize(to)
    }
}

impl Summary {
    pub(super) fn of(attempts: &[Attempt]) -> Self {
        let count = |verdict| attempts.iter().filter(|attempt| attempt.verdict == verdict).count();
        let (passed, failed) = (count(Verdict::Passed), count(Verdict::Failed));
        let judged = (passed + failed) as f64;
        let turns = attempts.iter().filter(|a| a.is_judged()).map(|a| f64::from(a.turns)).sum();
        let mut total = Spend::default();
        for attempt in attempts {
            let mut spend = Spend::new(attempt.usage, None);
            spend.cost = attempt.cost;
            total += spend;
        }
        let pass_rate = share(passed as f64, judged);
        Self {
            passed,
            failed,
            errors: count(Verdict::Error),
            skipped: count(Verdict::Skipped),
            pass_rate,
            interval: pass_rate.map(|rate| wilson(rate, judged)),
            mean_turns: share(turns, judged),
            usage: total.usage,
            cost: total.cost,
            cache_share: share(total.usage.cache_read as f64, total.usage.total_input() as f64),
            tool_errors: attempts.iter().map(|attempt| u64::from(attempt.tool_errors)).sum(),
        }
    }
}

pub(super) fn share(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0).then(|| part / whole)
}

/// Unlike the usual normal interval, this has a width at 0% and 100%, and holds for few attempts.
fn wilson(rate: f64, count: f64) -> [f64; 2] {
    let pull = Z * Z / count;
    let centre = (rate + pull / 2.0) / (1.0 + pull);
    let reach = Z * (rate * (1.0 - rate) / count + pull / (4.0 * count)).sqrt() / (1.0 + pull);
    [(centre - reach).clamp(0.0, rate), (centre + reach).clamp(rate, 1.0)]
}
