//! The report as plain text.

use std::collections::BTreeSet;
use std::fmt;

use super::{Comparison, Report, Summary, Verdict};

const COLUMNS: [&str; 7] = ["Task", "Passed", "Turns", "Tokens", "Cost", "Cached", "Tool errors"];
/// The JSON and the XML have them all.
const MAX_REASONS: usize = 30;

fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

fn counted(count: usize, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}

/// A name or a reason may come from a folder's name, a model or a command.
fn one_line(text: &str) -> String {
    text.lines().next().unwrap_or_default().replace(char::is_control, " ")
}

fn row(name: &str, summary: &Summary) -> [String; 7] {
    let or_dash = |cell: Option<String>| cell.unwrap_or_else(|| "-".into());
    [
        one_line(name),
        format!("{}/{}", summary.passed, summary.passed + summary.failed),
        or_dash(summary.mean_turns.map(|turns| format!("{turns:.1}"))),
        summary.usage.total().to_string(),
        or_dash(summary.cost.map(|cost| cost.to_string())),
        or_dash(summary.cache_share.map(percent)),
        summary.tool_errors.to_string(),
    ]
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total = self.summary();
        let mut rows = vec![COLUMNS.map(String::from)];
        rows.extend(self.tasks().map(|(name, summary)| row(name, &summary)));
        rows.push(row("Total", &total));
        let widths: [usize; 7] = std::array::from_fn(|column| {
            rows.iter().map(|row| row[column].chars().count()).max().unwrap_or_default()
        });
        for row in &rows {
            write!(f, "{:1$}", row[0], widths[0])?;
            row.iter()
                .zip(widths)
                .skip(1)
                .try_for_each(|(cell, width)| write!(f, "  {cell:>width$}"))?;
            writeln!(f)?;
        }

        let others: Vec<_> =
            self.attempts().iter().filter(|a| a.verdict != Verdict::Passed).collect();
        for attempt in others.iter().take(MAX_REASONS) {
            let (task, reason) = (one_line(&attempt.task), one_line(&attempt.reason));
            write!(f, "\n{task} #{} {}: {reason}", attempt.number, attempt.verdict)?;
        }
        match others.len() {
            0 => {}
            1..=MAX_REASONS => writeln!(f)?,
            all => writeln!(f, "\nand {} more", all - MAX_REASONS)?,
        }

        let doubts = self.attempts().iter().flat_map(|attempt| {
            attempt.evidence.iter().flat_map(|it| &it.doubts).map(move |doubt| (attempt, doubt))
        });
        for (attempt, doubt) in doubts.take(MAX_REASONS) {
            let (task, doubt) = (one_line(&attempt.task), one_line(&doubt.to_string()));
            write!(f, "\nDoubt in {task} #{}: {doubt}", attempt.number)?;
        }
        let warnings: BTreeSet<_> = self.attempts().iter().flat_map(|a| &a.warnings).collect();
        for warning in warnings.iter().take(MAX_REASONS) {
            write!(f, "\nWarning: {}", one_line(warning))?;
        }
        write!(f, "\n{}: ", one_line(self.model()))?;
        match total.pass_rate.zip(total.interval) {
            Some((rate, interval)) => {
                let [low, high] = interval.map(percent);
                write!(f, "pass rate {} (95% interval {low} to {high}).", percent(rate))?;
            }
            None => f.write_str("no attempt passed or failed.")?,
        }
        if !self.is_complete() {
            write!(
                f,
                "\nNot counted: {}, {} skipped.",
                counted(total.errors, "error"),
                total.skipped
            )?;
        }
        self.comparison().map_or(Ok(()), |comparison| write!(f, "\n{comparison}"))
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}: over {}, the pass rate went from {:.1}% to {:.1}% (margin {} points)",
            if self.regressed { "Regression" } else { "No regression" },
            counted(self.tasks, "task"),
            self.rate_before * 100.0,
            self.rate_now * 100.0,
            self.margin.points,
        )?;
        if let Some(ratio) = self.cost_ratio {
            write!(f, ", and the cost changed by {:+.0}%", (ratio - 1.0) * 100.0)?;
            self.margin.cost_percent.map_or(Ok(()), |margin| write!(f, " (margin {margin}%)"))?;
        }
        f.write_str(".")?;
        let lists = [
            ("Worse", &self.worse),
            ("Better", &self.better),
            ("Not compared", &self.not_compared),
        ];
        for (label, tasks) in lists.into_iter().filter(|(_, tasks)| !tasks.is_empty()) {
            let names: Vec<_> = tasks.iter().map(|task| one_line(task)).collect();
            write!(f, "\n{label}: {}", names.join(", "))?;
        }
        Ok(())
    }
}
