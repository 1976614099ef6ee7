//! The report as plain text.

use std::fmt;

use harness_core::Spend;

use super::format::{counted, grouped, money, percent};
use super::turn::cache_share;
use super::{CacheMiss, HistoryChange, Report};

pub(super) const TOOLS: &str = "Tools (tokens of each result)";
/// The headings of [`figures`].
pub(super) const COLUMNS: [&str; 7] =
    ["Input", "Fresh", "Cache read", "Cache write", "Output", "Cached", "Cost"];

fn figures(Spend { usage, cost, .. }: Spend, estimated: bool) -> [String; 7] {
    let mark = if estimated { "~" } else { "" };
    [
        format!("{mark}{}", grouped(usage.total_input())),
        grouped(usage.input),
        grouped(usage.cache_read),
        grouped(usage.cache_write),
        format!("{mark}{}", grouped(usage.output)),
        percent(cache_share(&usage)),
        money(cost),
    ]
}

/// A line of the table of turns, which the page shows too.
pub(super) enum Row<'a> {
    Figures { name: String, figures: Box<[String; 7]>, tools: String },
    Miss(&'a CacheMiss),
    Change(&'a HistoryChange),
}

impl Row<'_> {
    fn new(name: impl ToString, spend: Spend, estimated: bool, tools: String) -> Self {
        Self::Figures { name: name.to_string(), figures: figures(spend, estimated).into(), tools }
    }

    fn other(spend: Spend) -> Option<Self> {
        (spend != Spend::default()).then(|| Self::new("other", spend, false, "(no reply)".into()))
    }
}

impl Report {
    /// The last is the total.
    pub(super) fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        let changes = |turn| self.changes_after(turn).iter().map(Row::Change);
        let turns = self.turns.iter().flat_map(move |turn| {
            let own = Row::new(turn.number, turn.spend, turn.estimated, turn.tool_list());
            (Row::other(turn.other_spend).into_iter())
                .chain(changes(turn.number - 1))
                .chain([own])
                .chain(turn.miss.as_ref().map(Row::Miss))
        });
        let estimated = self.turns.iter().any(|turn| turn.estimated);
        (turns.chain(Row::other(self.trailing_spend)))
            .chain(changes(self.turns.len()))
            .chain([Row::new("Total", self.spend, estimated, String::new())])
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut widths = COLUMNS.map(str::len);
        for row in self.rows() {
            let Row::Figures { figures, .. } = row else { continue };
            for (width, figure) in widths.iter_mut().zip(*figures) {
                *width = figure.len().max(*width);
            }
        }
        let line = |name: &str, figures: [String; 7], tools: &str| {
            let cell = |(figure, width): (&String, usize)| format!("  {figure:>width$}");
            let cells: String = figures.iter().zip(widths).map(cell).collect();
            format!("{name:>5}{cells}  {tools}").trim_end().to_owned()
        };
        writeln!(f, "{}", line("Turn", COLUMNS.map(String::from), TOOLS))?;
        for row in self.rows() {
            match row {
                Row::Figures { name, figures, tools } => {
                    writeln!(f, "{}", line(&name, *figures, &tools))?;
                }
                Row::Miss(miss) => writeln!(f, "       ! {miss}")?,
                Row::Change(change) => writeln!(f, "       - {change}")?,
            }
        }

        let missed = self.miss_total();
        let turns = counted(self.turns.len(), "turn", "turns");
        write!(f, "\n{turns}, {}", counted(missed.count, "cache miss", "cache misses"))?;
        if missed.count > 0 {
            write!(f, " of {} tokens", grouped(missed.tokens))?;
            if missed.cost.is_some() {
                write!(f, " ({} extra)", money(missed.cost))?;
            }
        }
        f.write_str(".")?;
        self.caveats().try_for_each(|caveat| write!(f, "\n{caveat}"))
    }
}
