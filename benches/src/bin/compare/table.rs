//! The figures, printed in Markdown as they come.

use std::process::ExitCode;

/// What a ratio of ours to theirs should be.
#[derive(Clone, Copy)]
pub(crate) enum Target {
    AtMost(f64),
    /// Theirs is at least this many times ours.
    Under(f64),
}

/// The samples of one side of a comparison.
pub(crate) type Samples = Vec<f64>;

pub(crate) struct Table {
    missed: usize,
}

impl Table {
    pub(crate) fn begin() -> Self {
        println!("| Work | Ours | Against | Theirs | Ratio | Target | |");
        println!("|---|--:|---|--:|--:|---|---|");
        Self { missed: 0 }
    }

    pub(crate) fn row(
        &mut self,
        work: &str,
        unit: &str,
        ours: &[f64],
        (against, theirs): (&str, &[f64]),
        target: Target,
    ) {
        let (ours, theirs) = (median(ours), median(theirs));
        let ratio = ours / theirs;
        let (ratio, target, is_met) = match target {
            Target::AtMost(most) => (format!("{ratio:.2}"), format!("{most}"), ratio <= most),
            Target::Under(times) => {
                (format!("1/{:.1}", 1.0 / ratio), format!("1/{times}"), ratio * times <= 1.0)
            }
        };
        self.missed += usize::from(!is_met);
        let verdict = if is_met { "met" } else { "MISSED" };
        let [ours, theirs] = [ours, theirs].map(|value| format!("{} {unit}", three_digits(value)));
        println!("| {work} | {ours} | {against} | {theirs} | {ratio} | {target} | {verdict} |");
    }

    pub(crate) fn end(self) -> ExitCode {
        println!("\nTargets missed: {}", self.missed);
        if self.missed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }
}

fn median(samples: &[f64]) -> f64 {
    let mut samples = samples.to_vec();
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

fn three_digits(value: f64) -> String {
    let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
    format!("{value:.decimals$}")
}

pub(crate) fn ms(time: std::time::Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}
