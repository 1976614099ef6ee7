//! How long a session in a `FileStore` takes to write and to resume, at two sizes.

use std::fs;
use std::time::{Duration, Instant};

use harness_benches::{Worker, cpu_time, median_ms};
use harness_context::FileStore;
use harness_core::{AllowAll, BoxError, Effects, Loop, Task, tool_fn};
use serde_json::Value;

const ROUNDS: usize = 5;
const ENDLESS: u64 = 1 << 40;

/// A kind of session. `turns` brings its log to 50 MB or a little over.
struct Shape {
    name: &'static str,
    turns: u32,
    result_bytes: usize,
    window: u64,
}

const SHAPES: [Shape; 3] = [
    Shape {
        name: "4 KiB results, 200,000-token window",
        turns: 9_600,
        result_bytes: 4096,
        window: 200_000,
    },
    Shape {
        name: "4 KiB results, never compacted",
        turns: 9_600,
        result_bytes: 4096,
        window: ENDLESS,
    },
    Shape {
        name: "64-byte results, never compacted",
        turns: 65_000,
        result_bytes: 64,
        window: ENDLESS,
    },
];

/// Wall time, then the CPU time of all threads, which a busy machine distorts less.
type Time = [Duration; 2];

fn medians_ms(times: &[Time]) -> [f64; 2] {
    [0, 1].map(|clock| median_ms(&times.iter().map(|time| time[clock]).collect::<Vec<_>>()))
}

#[derive(Default)]
struct Samples {
    writes: Vec<Time>,
    resumes: Vec<Time>,
    bytes: u64,
    entries: u64,
}

impl Shape {
    /// Opens the session in a new store and runs a prompt that takes `calls` calls.
    async fn run(&self, folder: &std::path::Path, calls: u32) -> Result<Time, BoxError> {
        let line = "    let name = \"value\"; // café\n";
        let result = line.repeat(self.result_bytes / line.len());
        let work = tool_fn("work", "Works.", move |_: Value, _| async move { Ok(result.into()) });
        let agent = Loop::builder(Worker::new(calls, self.window), AllowAll)
            .tool(work.with_effects(|_| Effects::none()))
            .store(FileStore::new(folder))
            .max_turns(calls + 1)
            .build()?;
        let (started, cpu_before) = (Instant::now(), cpu_time());
        let outcome = agent.run(Task::new("Go on").session("bench")).await?;
        let time = [started.elapsed(), cpu_time() - cpu_before];
        assert_eq!(outcome.turns(), calls + 1);
        assert!(self.window < ENDLESS || outcome.messages().len() as u32 > self.turns / 10);
        Ok(time)
    }

    async fn sample(&self, turns: u32, samples: &mut Samples) -> Result<(), BoxError> {
        let folder = tempfile::tempdir()?;
        samples.writes.push(self.run(folder.path(), turns).await?);
        let log = fs::read_to_string(folder.path().join("bench.jsonl"))?;
        (samples.bytes, samples.entries) = (log.len() as u64, log.lines().count() as u64 - 1);
        samples.resumes.push(self.run(folder.path(), 0).await?);
        Ok(())
    }
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    for shape in SHAPES {
        let (mut small, mut large) = (Samples::default(), Samples::default());
        for _ in 0..ROUNDS {
            shape.sample(shape.turns / 10, &mut small).await?;
            shape.sample(shape.turns, &mut large).await?;
        }
        println!("{}", shape.name);
        for Samples { bytes, entries, .. } in [&small, &large] {
            println!("  {entries} entries, {:.1} MB", *bytes as f64 / 1e6);
        }
        compare("write", &small.writes, &large.writes);
        compare("resume", &small.resumes, &large.resumes);
    }
    Ok(())
}

fn compare(name: &str, small: &[Time], large: &[Time]) {
    for ((clock, small), large) in
        ["wall", "CPU"].iter().zip(medians_ms(small)).zip(medians_ms(large))
    {
        println!("  {name}, {clock}: {small:.0} ms, then {large:.0} ms, x{:.1}", large / small);
    }
}
