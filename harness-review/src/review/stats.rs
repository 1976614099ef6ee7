//! What a team's feedback adds up to.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use super::one_line;

/// The category of a finding that was dismissed by its id alone.
pub(super) const UNKNOWN: &str = "unknown";
/// A category is muted once this many of its findings are judged, and two thirds of those dismissed.
const LEAST_VERDICTS: usize = 5;
const MAX_NOISIEST: usize = 3;

/// Acceptance by category. `Display` gives a table.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Stats {
    /// How many findings were accepted.
    pub accepted: usize,
    /// How many were dismissed.
    pub dismissed: usize,
    /// Each category, from the one with the most dismissals.
    pub categories: Vec<CategoryStats>,
    /// Of the categories that are dismissed more often than accepted, the first three.
    pub noisiest: Vec<String>,
}

/// The verdicts on one category.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CategoryStats {
    /// Its name.
    pub category: String,
    /// How many of its findings were accepted.
    pub accepted: usize,
    /// How many were dismissed.
    pub dismissed: usize,
    /// Whether its findings are now shown only if a like one was accepted.
    pub is_muted: bool,
}

impl Stats {
    pub(super) fn of<'a>(verdicts: impl Iterator<Item = (&'a str, bool)>) -> Self {
        let mut counts = BTreeMap::<_, [usize; 2]>::new();
        verdicts.for_each(|(category, is_accepted)| {
            counts.entry(category).or_default()[usize::from(is_accepted)] += 1
        });
        let row = |(category, [dismissed, accepted]): (&str, [usize; 2])| {
            let is_muted = accepted + dismissed >= LEAST_VERDICTS
                && dismissed >= 2 * accepted
                && category != UNKNOWN;
            CategoryStats { category: category.into(), accepted, dismissed, is_muted }
        };
        let mut categories: Vec<_> = counts.into_iter().map(row).collect();
        categories.sort_by_key(|it| (Reverse(it.dismissed), it.accepted));
        let noisy =
            categories.iter().filter(|it| it.dismissed > it.accepted && it.category != UNKNOWN);
        Self {
            accepted: categories.iter().map(|it| it.accepted).sum(),
            dismissed: categories.iter().map(|it| it.dismissed).sum(),
            noisiest: noisy.take(MAX_NOISIEST).map(|it| it.category.clone()).collect(),
            categories,
        }
    }
}

impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.categories.is_empty() {
            return write!(f, "No finding has been accepted or dismissed yet.");
        }
        write!(f, "{:<20} accepted dismissed acceptance", "category")?;
        let rows = self
            .categories
            .iter()
            .map(|it| (&*it.category, it.accepted, it.dismissed, it.is_muted));
        for (name, accepted, dismissed, is_muted) in
            rows.chain([("all", self.accepted, self.dismissed, false)])
        {
            let share = 100.0 * accepted as f64 / (accepted + dismissed) as f64;
            let note = if is_muted { "  muted" } else { "" };
            write!(
                f,
                "\n{:<20} {accepted:>8} {dismissed:>9} {share:>9.0}%{note}",
                one_line(name, 40)
            )?;
        }
        match self.noisiest.is_empty() {
            true => Ok(()),
            false => write!(f, "\n\nThe noisiest: {}.", one_line(&self.noisiest.join(", "), 200)),
        }
    }
}
