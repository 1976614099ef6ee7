//! Context and cost by turn, as SVG.

use std::fmt::{self, Formatter};

use harness_core::{Cost, Spend};

use super::format::{grouped, money};
use super::{HistoryChange, Report, Turn};

const WIDTH: f64 = 960.0;
const LEFT: f64 = 72.0;
const PLOT_WIDTH: f64 = WIDTH - LEFT - 20.0;
/// Room above the bars for the marks, and below them for the turns' numbers.
const TOP: f64 = 38.0;
const BOTTOM: f64 = 26.0;
/// Beyond this many turns, a bar stands for several.
const MAX_BARS: usize = 200;
const MAX_BAR_WIDTH: f64 = 56.0;
/// The misses and changes that one bar's tooltip lists.
const MAX_NOTES: usize = 8;

/// Three parts of a bar from the bottom up: the class that colours each, and its name.
type Layers = [(&'static str, &'static str); 3];
const CONTEXT: Layers = [("read", "cache read"), ("write", "cache write"), ("fresh", "fresh")];
const COST: Layers =
    [("cost", "replies"), ("extra", "extra for misses"), ("other", "summaries, retries and tools")];

struct Chart<'a> {
    report: &'a Report,
    turns_per_bar: usize,
    /// The width that a bar and its gap take.
    slot: f64,
}

struct Panel {
    title: String,
    height: f64,
    layers: Layers,
    values: fn(&[Turn]) -> [f64; 3],
    /// Words a value on the axis, given the step between two.
    tick: fn(f64, f64) -> String,
    least_step: f64,
}

pub(super) fn draw(f: &mut Formatter<'_>, report: &Report) -> fmt::Result {
    let turns_per_bar = round_step(report.turns.len() as f64 / MAX_BARS as f64).max(1.0) as usize;
    let slot = PLOT_WIDTH / report.turns.len().div_ceil(turns_per_bar) as f64;
    let chart = Chart { report, turns_per_bar, slot };
    let title = |what: &str, how: &str| match turns_per_bar {
        1 => format!("{what} by turn"),
        _ => format!("{what}, {how} of each {turns_per_bar} turns"),
    };
    let context = Panel {
        title: title("Context in tokens", "the largest"),
        height: 270.0,
        layers: CONTEXT,
        values: largest_context,
        tick: |tokens, _| grouped(tokens as u64),
        least_step: 1.0,
    };
    let cost = Panel {
        title: title("Cost", "the sum"),
        height: 210.0,
        layers: COST,
        values: summed_cost,
        tick: |usd, step| format!("${usd:.0$}", (-step.log10() - 1e-6).ceil().max(2.0) as usize),
        least_step: 1e-6,
    };
    chart.panel(f, &context)?;
    if summed_cost(&report.turns) != [0.0; 3] {
        chart.panel(f, &cost)?;
    }
    Ok(())
}

fn largest_context(turns: &[Turn]) -> [f64; 3] {
    let largest = turns.iter().max_by_key(|turn| turn.context_tokens());
    let usage = largest.map(|turn| turn.spend.usage).unwrap_or_default();
    [usage.cache_read, usage.cache_write, usage.input].map(|tokens| tokens as f64)
}

fn summed_cost(turns: &[Turn]) -> [f64; 3] {
    let usd = |cost: Option<Cost>| cost.map_or(0.0, Cost::as_usd);
    turns.iter().fold([0.0; 3], |[replies, misses, other], turn| {
        let whole = usd(turn.spend.cost);
        let extra = usd(turn.miss.as_ref().and_then(|miss| miss.cost)).min(whole);
        [replies + whole - extra, misses + extra, other + usd(turn.other_spend.cost)]
    })
}

/// The least of 1, 2 or 5 times a power of ten that reaches `rough`.
fn round_step(rough: f64) -> f64 {
    let unit = 10f64.powf(rough.log10().floor());
    [1.0, 2.0, 5.0].into_iter().find(|times| times * unit >= rough).unwrap_or(10.0) * unit
}

impl Chart<'_> {
    /// Each bar's middle, and its turns.
    fn bars(&self) -> impl Iterator<Item = (f64, &[Turn])> {
        let bars = self.report.turns.chunks(self.turns_per_bar).enumerate();
        bars.map(|(index, turns)| (LEFT + (index as f64 + 0.5) * self.slot, turns))
    }

    /// The changes that came just before any of `turns`, or after the session's last.
    fn changes(&self, turns: &[Turn]) -> Vec<&HistoryChange> {
        let last = self.report.turns.len();
        let at_end = turns.last().map(|turn| turn.number).filter(|number| *number == last);
        let before = turns.iter().map(|turn| turn.number - 1).chain(at_end);
        before.flat_map(|turn| self.report.changes_after(turn)).collect()
    }

    fn panel(&self, f: &mut Formatter<'_>, panel: &Panel) -> fmt::Result {
        let Panel { title, height, .. } = panel;
        let tallest = self.bars().map(|(_, turns)| (panel.values)(turns).iter().sum::<f64>());
        let tallest = tallest.fold(panel.least_step, f64::max);
        let step = round_step((tallest / 5.0).max(panel.least_step));
        let steps = (tallest / step).ceil();
        let floor = height - BOTTOM;
        let scale = (floor - TOP) / (steps * step);

        writeln!(f, "<h2>{title}</h2>")?;
        self.legend(f, panel)?;
        writeln!(
            f,
            r#"<div class=scroll><svg viewBox="0 0 {WIDTH} {height}" role="img" aria-label="{title}">"#
        )?;
        for value in (0..=steps as u32).map(|line| f64::from(line) * step) {
            let (y, x, tick) = (floor - value * scale, LEFT - 8.0, (panel.tick)(value, step));
            writeln!(f, r#"<path class="grid" d="M{LEFT} {y:.1}h{PLOT_WIDTH}"/>"#)?;
            writeln!(f, r#"<text x="{x}" y="{y:.1}" dy="4" text-anchor="end">{tick}</text>"#)?;
        }
        self.turn_numbers(f, floor + 18.0)?;
        let width = (self.slot * 0.8).min(MAX_BAR_WIDTH);
        for (middle, turns) in self.bars() {
            write!(f, "<g><title>{}</title>", html_escape::encode_text(&self.tooltip(turns)))?;
            rect(f, "slot", middle, self.slot, 0.0, floor)?;
            if self.turns_per_bar == 1 && Mark::ALL.iter().any(|mark| self.has_mark(turns, *mark)) {
                rect(f, "guide", middle, 1.0, 6.0, floor - 6.0)?;
            }
            let mut top = floor;
            for ((class, _), value) in panel.layers.iter().zip((panel.values)(turns)) {
                top -= value * scale;
                if value > 0.0 {
                    rect(f, class, middle, width, top, value * scale)?;
                }
            }
            self.marks(f, middle, turns)?;
            writeln!(f, "</g>")?;
        }
        writeln!(f, "</svg></div>")
    }

    fn legend(&self, f: &mut Formatter<'_>, panel: &Panel) -> fmt::Result {
        write!(f, "<p class=legend>")?;
        for (layer, (class, name)) in panel.layers.iter().enumerate() {
            if self.bars().any(|(_, turns)| (panel.values)(turns)[layer] > 0.0) {
                write!(f, "<span class={class}>{name}</span>")?;
            }
        }
        for mark in Mark::ALL {
            if self.has_mark(&self.report.turns, mark) {
                write!(f, "<span class={}>{}</span>", mark.class(), mark.class())?;
            }
        }
        writeln!(f, "</p>")
    }

    fn turn_numbers(&self, f: &mut Formatter<'_>, y: f64) -> fmt::Result {
        let count = self.report.turns.len();
        let every = round_step(count as f64 / 12.0).max(1.0) as usize;
        for number in (every..=count).step_by(every) {
            let x = LEFT + (number as f64 - 0.5) * self.slot / self.turns_per_bar as f64;
            writeln!(f, r#"<text x="{x:.1}" y="{y}" text-anchor="middle">{number}</text>"#)?;
        }
        writeln!(f, r#"<text x="{}" y="{y}" text-anchor="end">turn</text>"#, LEFT - 8.0)
    }

    fn has_mark(&self, turns: &[Turn], mark: Mark) -> bool {
        let is_rewind = |change: &&HistoryChange| matches!(change, HistoryChange::Rewound { .. });
        match mark {
            Mark::Miss => turns.iter().any(|turn| turn.miss.is_some()),
            Mark::Compaction => !self.changes(turns).iter().all(is_rewind),
            Mark::Rewind => self.changes(turns).iter().any(is_rewind),
        }
    }

    fn marks(&self, f: &mut Formatter<'_>, middle: f64, turns: &[Turn]) -> fmt::Result {
        Mark::ALL.into_iter().filter(|mark| self.has_mark(turns, *mark)).try_for_each(|mark| {
            write!(f, r#"<path class="{}" d="M{middle:.1} {}"/>"#, mark.class(), mark.outline())
        })
    }

    fn tooltip(&self, turns: &[Turn]) -> String {
        let mut spend = Spend::default();
        turns.iter().for_each(|turn| spend += turn.spend);
        let context = grouped(largest_context(turns).iter().sum::<f64>() as u64);
        let which = match turns {
            [first, .., last] => format!("Turns {} to {}: up to", first.number, last.number),
            _ => turns.iter().map(|turn| format!("Turn {}:", turn.number)).collect(),
        };
        let changes = self.changes(turns).into_iter().map(ToString::to_string);
        let misses = turns.iter().filter_map(|turn| turn.miss.as_ref()).map(ToString::to_string);
        let notes: String =
            changes.chain(misses).take(MAX_NOTES).map(|note| format!("\n{note}")).collect();
        format!("{which} {context} tokens, cost {}{notes}", money(spend.cost))
    }
}

#[derive(Clone, Copy)]
enum Mark {
    Miss,
    Compaction,
    Rewind,
}

impl Mark {
    const ALL: [Self; 3] = [Self::Miss, Self::Compaction, Self::Rewind];

    fn class(self) -> &'static str {
        match self {
            Self::Miss => "miss",
            Self::Compaction => "compaction",
            Self::Rewind => "rewind",
        }
    }

    /// A path from its first y on. Each has a shape and a height of its own, for readers without colour.
    fn outline(self) -> &'static str {
        match self {
            Self::Miss => "33l-4.5 -9h9z",
            Self::Compaction => "12l5 5l-5 5l-5 -5z",
            Self::Rewind => "6m-4 0l8 -4.5v9z",
        }
    }
}

fn rect(
    f: &mut Formatter<'_>,
    class: &str,
    middle: f64,
    width: f64,
    y: f64,
    height: f64,
) -> fmt::Result {
    let x = middle - width / 2.0;
    write!(
        f,
        r#"<rect class="{class}" x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}"/>"#
    )
}
