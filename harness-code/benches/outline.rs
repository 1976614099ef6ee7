//! The time to parse and outline 10,000 lines: of this crate's own source, or of the files named.

use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::time::Instant;

use harness_code::Source;

const LINES: usize = 10_000;
const RUNS: usize = 21;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let named = std::env::args().skip(1).filter(|argument| !argument.starts_with("--"));
    let mut paths: Vec<_> = named.map(PathBuf::from).collect();
    if paths.is_empty() {
        paths.push(Path::new(env!("CARGO_MANIFEST_DIR")).join("src/outline.rs"));
    }
    for path in paths {
        // Whole copies keep the syntax right, and the time is scaled to match.
        let file = std::fs::read_to_string(&path)?;
        let text = file.repeat(LINES.div_ceil(file.lines().count().max(1)));
        let scale = LINES as f64 / text.lines().count() as f64;
        let mut times = Vec::new();
        for _ in 0..RUNS {
            let started = Instant::now();
            black_box(Source::parse(&path, &text)?.outline());
            times.push(started.elapsed().as_secs_f64() * 1000.0 * scale);
        }
        let first = times[0];
        times.sort_by(f64::total_cmp);
        let (least, median) = (times[0], times[RUNS / 2]);
        println!(
            "{}: median {median:.0} ms, least {least:.0} ms, first {first:.0} ms",
            path.display()
        );
    }
    Ok(())
}
