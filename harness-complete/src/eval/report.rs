//! What an evaluation found, as data and as a table.

use std::fmt;

use harness_core::Spend;
use serde::Serialize;

use super::holes::KINDS;
use super::{HoleKind, Score};

/// Each hole and each answer. It displays as a table of means.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct EvalReport {
    /// The model's name, if there was one.
    pub model: Option<String>,
    /// What chose the holes.
    pub seed: u64,
    /// The holes that were tried.
    pub holes: Vec<HoleResult>,
    /// What the answers and the embeddings took.
    pub spend: Spend,
    /// The failure that ended it early, if one did.
    pub stopped: Option<String>,
}

/// One hole, and the answers for it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct HoleResult {
    /// What was cut out.
    pub kind: HoleKind,
    /// Its file, from the project's root.
    pub path: String,
    /// Where it starts, from 1.
    pub line: usize,
    /// In characters, from 1.
    pub column: usize,
    /// The text that was cut out.
    pub expected: String,
    /// For a call, whether the retrieved text holds the called name.
    pub name_retrieved: Option<bool>,
    /// How long the prompt took to build, with retrieval.
    pub prompt_ms: f64,
    /// One for each [`Setup`], or none if there was no model.
    pub attempts: Vec<Attempt>,
}

/// One answer.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Attempt {
    /// What the model was shown.
    pub setup: Setup,
    /// Its answer, trimmed as for an editor.
    pub text: String,
    /// How near that is.
    #[serde(flatten)]
    pub score: Score,
    /// How long the model took.
    pub latency_ms: f64,
    /// Why the request failed, if it did.
    pub error: Option<String>,
}

/// What the model is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Setup {
    /// The text before the hole.
    PrefixOnly,
    /// The text on both sides.
    FillInTheMiddle,
    /// That, and parts of other files.
    WithRetrieval,
}

impl Setup {
    pub(super) const ALL: [Self; 3] =
        [Self::PrefixOnly, Self::FillInTheMiddle, Self::WithRetrieval];
}

impl fmt::Display for EvalReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(model) = &self.model {
            writeln!(f, "{model}, seed {}\n", self.seed)?;
            writeln!(
                f,
                "hole   shown                 n  exact  jaccard   edit   tree  p50 ms  p95 ms  failed"
            )?;
            for (kind, name) in
                KINDS.map(Some).into_iter().chain([None]).zip(["line", "block", "call", "all"])
            {
                self.write_rows(f, kind, name)?;
            }
            let cost = self
                .spend
                .cost
                .map_or("an unknown cost".into(), |it| format!("${:.4}", it.as_usd()));
            writeln!(f, "\n{} tokens, at {cost}.", self.spend.usage.total())?;
        }
        let calls: Vec<_> = self.holes.iter().filter_map(|it| it.name_retrieved).collect();
        if !calls.is_empty() {
            let (held, all) = (calls.iter().filter(|it| **it).count(), calls.len());
            let share = share(calls.iter().copied());
            writeln!(
                f,
                "The retrieved text held the called name for {held} of {all} calls ({share})."
            )?;
        }
        let [median, slow] = percentiles(self.holes.iter().map(|it| it.prompt_ms));
        write!(f, "A prompt took {median:.1} ms to build, and {slow:.1} ms at the 95th percentile.")
    }
}

impl EvalReport {
    fn write_rows(
        &self,
        f: &mut fmt::Formatter<'_>,
        kind: Option<HoleKind>,
        name: &str,
    ) -> fmt::Result {
        for (setup, shown) in
            Setup::ALL.into_iter().zip(["prefix only", "fill in the middle", "with retrieval"])
        {
            let holes = self.holes.iter().filter(|hole| kind.is_none_or(|it| it == hole.kind));
            let attempts: Vec<_> =
                holes.flat_map(|it| &it.attempts).filter(|it| it.setup == setup).collect();
            let (count, scores) = (attempts.len(), || attempts.iter().map(|it| &it.score));
            if count == 0 {
                continue;
            }
            let exact = share(scores().map(|it| it.exact));
            let jaccard = scores().map(|it| it.jaccard).sum::<f64>() / count as f64;
            let edit = scores().map(|it| it.edit_similarity).sum::<f64>() / count as f64;
            let tree = share(scores().filter_map(|it| it.same_tree));
            let [median, slow] = percentiles(attempts.iter().map(|it| it.latency_ms));
            let failed = attempts.iter().filter(|it| it.error.is_some()).count();
            write!(
                f,
                "{name:<6} {shown:<18} {count:>4} {exact:>6} {jaccard:>8.2} {edit:>6.2} {tree:>6}"
            )?;
            writeln!(f, " {median:>7.0} {slow:>7.0} {failed:>7}")?;
        }
        Ok(())
    }
}

fn share(outcomes: impl Iterator<Item = bool>) -> String {
    let (true_ones, all) = outcomes.fold((0, 0), |(yes, all), it| (yes + u32::from(it), all + 1));
    if all == 0 {
        "-".into()
    } else {
        format!("{:.0}%", 100.0 * f64::from(true_ones) / f64::from(all))
    }
}

/// The 50th and the 95th, by nearest rank.
fn percentiles(values: impl Iterator<Item = f64>) -> [f64; 2] {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    [50, 95].map(|percent| {
        (values.len() * percent).div_ceil(100).checked_sub(1).map_or(0.0, |at| values[at])
    })
}
