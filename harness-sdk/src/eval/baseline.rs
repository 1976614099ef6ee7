//! Whether an agent got worse.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Report;
use super::report::share;
use crate::Error;

/// A fall of just the margin is not past it, however it was rounded.
const ROUNDING: f64 = 1e-9;

/// How much worse than its baseline a report may be.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Margin {
    pub(super) points: f64,
    pub(super) cost_percent: Option<f64>,
}

impl Margin {
    /// The pass rate may fall by this many percentage points.
    pub fn points(points: f64) -> Self {
        Self { points: points.max(0.0), cost_percent: None }
    }

    /// The cost of an attempt may also rise by no more than this percentage.
    pub fn with_cost_percent(self, percent: f64) -> Self {
        Self { cost_percent: Some(percent.max(0.0)), ..self }
    }
}

/// A report beside its baseline, over the tasks that passed or failed in both. Each weighs the same.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// Whether the report is worse by more than the margin.
    pub regressed: bool,
    /// That margin.
    pub margin: Margin,
    /// How many tasks were compared.
    pub tasks: usize,
    /// Their pass rate in the baseline.
    pub rate_before: f64,
    /// Their pass rate now.
    pub rate_now: f64,
    /// The cost of an attempt now, over that in the baseline. Without prices it is of tokens.
    pub cost_ratio: Option<f64>,
    /// The tasks that pass less often than they did.
    pub worse: Vec<String>,
    /// The tasks that pass more often.
    pub better: Vec<String>,
    /// The tasks that only one of the two has a result for.
    pub not_compared: Vec<String>,
}

/// The means of a task's attempts that passed or failed.
struct Means {
    rate: f64,
    tokens: f64,
    cost: Option<f64>,
}

impl Report {
    /// Compares it with `baseline`, which its table, JSON and XML then show.
    pub fn compare(&mut self, baseline: &Report, margin: Margin) {
        let (before, now) = (baseline.means(), self.means());
        let both: Vec<_> =
            now.iter().filter_map(|(task, now)| Some((*task, [before.get(task)?, now]))).collect();
        let total = |figure: fn(&Means) -> Option<f64>| {
            let side = |side: usize| {
                both.iter().map(|(_, means)| figure(means[side])).sum::<Option<f64>>()
            };
            side(0).zip(side(1))
        };
        let tasks_where = |is_so: fn(&f64, &f64) -> bool| {
            let found = both.iter().filter(|(_, [before, now])| is_so(&now.rate, &before.rate));
            found.map(|(task, _)| task.to_string()).collect()
        };
        let (passes_before, passes_now) = total(|means| Some(means.rate)).unwrap_or_default();
        let count = both.len() as f64;
        let cost = total(|means| means.cost).or_else(|| total(|means| Some(means.tokens)));
        let cost_ratio = cost.and_then(|(before, now)| share(now, before));
        let is_dearer = |(ratio, percent): (f64, f64)| ratio > 1.0 + percent / 100.0 + ROUNDING;
        let alone = before
            .keys()
            .chain(now.keys())
            .filter(|task| before.contains_key(*task) != now.contains_key(*task));
        let rates = share(passes_before, count).zip(share(passes_now, count));
        self.comparison = rates.map(|(rate_before, rate_now)| Comparison {
            regressed: rate_before - rate_now > margin.points / 100.0 + ROUNDING
                || cost_ratio.zip(margin.cost_percent).is_some_and(is_dearer),
            margin,
            tasks: both.len(),
            rate_before,
            rate_now,
            cost_ratio,
            worse: tasks_where(f64::lt),
            better: tasks_where(f64::gt),
            not_compared: alone.map(|task| task.to_string()).collect(),
        });
    }

    /// How it compares with its baseline; `None` if it has none, or they share no result.
    pub fn comparison(&self) -> Option<&Comparison> {
        self.comparison.as_ref()
    }

    /// Whether it is worse than its baseline by more than the margin.
    pub fn has_regressed(&self) -> bool {
        self.comparison().is_some_and(|comparison| comparison.regressed)
    }

    /// A baseline with nothing to compare would let every run pass.
    pub(super) fn ensure_overlap<'a>(
        &self,
        mut tasks: impl Iterator<Item = &'a str>,
    ) -> Result<(), Error> {
        let means = self.means();
        tasks.any(|task| means.contains_key(task)).then_some(()).ok_or(Error::ForeignBaseline)
    }

    fn means(&self) -> BTreeMap<&str, Means> {
        let mut means = BTreeMap::new();
        for attempts in self.by_task() {
            let judged: Vec<_> = attempts.iter().filter(|a| a.is_judged()).cloned().collect();
            let (summary, count) = (super::Summary::of(&judged), judged.len() as f64);
            if let Some(rate) = summary.pass_rate {
                let tokens = summary.usage.total() as f64 / count;
                let cost = summary.cost.map(|cost| cost.as_usd() / count);
                means.insert(attempts[0].task.as_str(), Means { rate, tokens, cost });
            }
        }
        means
    }
}
