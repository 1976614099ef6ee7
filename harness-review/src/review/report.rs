//! What a review says, and how it reads in a terminal.

use std::fmt;

use harness_core::Spend;
use serde::Serialize;

use super::{Omission, Severity, one_line};

/// How many omissions of one kind the text names. The JSON has all.
const MAX_LISTED: usize = 20;

/// A fault in a change. Its texts are a model's, each on one line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// What feedback names it by. It stays the same when lines move or the wording changes.
    pub id: String,
    /// Its file, from the repository's root.
    pub path: String,
    /// Its line, counted from 1.
    pub line: usize,
    /// How grave it is.
    pub severity: Severity,
    /// Its kind, such as `bug` or `security`.
    pub category: String,
    /// What is wrong.
    pub summary: String,
    /// When it goes wrong, or the rule that it breaks.
    pub evidence: String,
    /// The code at that line, or the code that was removed there.
    pub quote: String,
    /// Other places with a like fault.
    pub others: Vec<Place>,
}

/// Another place of a finding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Place {
    /// Its file.
    pub path: String,
    /// Its line.
    pub line: usize,
    /// What was said of this place.
    pub summary: String,
}

/// The result of a review. `Display` gives it for a terminal.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Review {
    /// The new findings, the best first.
    pub findings: Vec<Finding>,
    /// Those that an earlier review reported, and that still stand.
    pub reported_before: Vec<Finding>,
    /// The units that needed a review and got none.
    pub unreviewed: Vec<Omission>,
    /// What the filter left out.
    pub dropped: Vec<Omission>,
    /// How many units the change has.
    pub units: usize,
    /// How many of them were not sent, as an earlier review saw them as they are.
    pub unchanged_units: usize,
    /// How many claims did not quote the change, had too few finders, or were refuted.
    pub rejected: usize,
    /// How many were too slight to show.
    pub below_severity: usize,
    /// How many the team's feedback hid.
    pub dismissed: usize,
    /// How many findings were past the limit on their number.
    pub over_limit: usize,
    /// What it cost.
    pub spend: Spend,
    /// What could not be used, and why.
    pub warnings: Vec<String>,
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl Review {
    /// Whether every unit was reviewed.
    pub fn is_complete(&self) -> bool {
        self.unreviewed.is_empty()
    }

    /// Whether it is complete, and no finding stands, new or old.
    pub fn is_clean(&self) -> bool {
        self.is_complete()
            && self.findings.is_empty()
            && self.reported_before.is_empty()
            && self.over_limit == 0
    }

    /// What it comes to, in a few sentences on one line.
    pub fn summary(&self) -> String {
        let (reviewed, is_again) =
            (self.units - self.unreviewed.len().min(self.units), !self.reported_before.is_empty());
        let found = counted(self.findings.len(), if is_again { "new finding" } else { "finding" });
        let mut text = match self.unreviewed.first() {
            Some(first) => format!(
                "The review is incomplete: {} of {} went unreviewed ({}). It has {found} in the other {reviewed}.",
                self.unreviewed.len(),
                counted(self.units, "unit"),
                one_line(&first.reason, 300)
            ),
            None if self.units == 0 => "Nothing in the change needs a review.".into(),
            None => format!("{found} in {}.", counted(reviewed, "unit")),
        };
        let hidden = [
            (self.reported_before.len(), "reported before and still standing"),
            (self.over_limit, "over the limit"),
            (self.below_severity, "too slight"),
            (self.dismissed, "dismissed or muted"),
            (self.rejected, "rejected"),
        ];
        let hidden: Vec<_> = hidden
            .iter()
            .filter(|it| it.0 > 0)
            .map(|(count, why)| format!("{count} {why}"))
            .collect();
        text.extend((!hidden.is_empty()).then(|| format!(" Not shown: {}.", hidden.join(", "))));
        text.extend(
            (!self.dropped.is_empty())
                .then(|| format!(" The filter dropped {}.", counted(self.dropped.len(), "part"))),
        );
        text.extend(
            (self.unchanged_units > 0)
                .then(|| format!(" {} had not changed.", counted(self.unchanged_units, "unit"))),
        );
        let (tokens, cost) =
            (self.spend.usage.total(), self.spend.cost.map(|it| format!(" and {it}")));
        text.extend(
            (tokens > 0).then(|| format!(" It took {tokens} tokens{}.", cost.unwrap_or_default())),
        );
        text
    }

    /// The files that were dropped whole, of which a reader should know.
    pub(super) fn skipped(&self) -> impl Iterator<Item = &Omission> {
        self.dropped.iter().filter(|it| it.is_whole_file)
    }
}

/// A path or a line of code that cannot pass for several lines, or move a cursor.
fn escape_controls(text: &str) -> String {
    text.chars()
        .flat_map(|c| if c.is_control() { c.escape_default().collect() } else { vec![c] })
        .collect()
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { id, line, severity, category, summary, evidence, .. } = self;
        write!(
            f,
            "{}:{line}: {severity} {category} [{id}]\n  {summary}",
            escape_controls(&self.path)
        )?;
        write!(f, "\n    | {}", escape_controls(&self.quote))?;
        if !evidence.is_empty() {
            write!(f, "\n  {evidence}")?;
        }
        self.others.iter().try_for_each(|other| {
            let own_words = if other.summary == *summary {
                String::new()
            } else {
                format!(": {}", other.summary)
            };
            write!(f, "\n  Also at {}:{}{own_words}", escape_controls(&other.path), other.line)
        })
    }
}

pub(super) fn omission_list<'a>(
    title: &str,
    omissions: impl Iterator<Item = &'a Omission>,
) -> String {
    let omissions: Vec<_> = omissions.collect();
    let line = |it: &&Omission| match it.is_whole_file {
        true => format!("  {}: {}\n", escape_controls(&it.path), escape_controls(&it.reason)),
        false => {
            format!(
                "  {}:{}-{}: {}\n",
                escape_controls(&it.path),
                it.line,
                it.end_line,
                escape_controls(&it.reason)
            )
        }
    };
    let lines: String = omissions.iter().take(MAX_LISTED).map(line).collect();
    match omissions.len() {
        0 => String::new(),
        1..=MAX_LISTED => format!("{title}:\n{lines}\n"),
        all => format!("{title}:\n{lines}  and {} more\n\n", all - MAX_LISTED),
    }
}

impl fmt::Display for Review {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.findings.iter().try_for_each(|finding| write!(f, "{finding}\n\n"))?;
        let (skipped, unreviewed) = (
            omission_list("Skipped", self.skipped()),
            omission_list("Not reviewed", self.unreviewed.iter()),
        );
        write!(f, "{skipped}{unreviewed}{}", self.summary())
    }
}
