//! What the benchmarks share.

use std::fmt::Write;
use std::io::{self, BufRead, Read};
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use harness_core::model::{ModelError, ModelInfo, Reply, Request};
use harness_core::{Model, async_trait};
use rustix::time::{ClockId, clock_gettime};

/// A model that calls the tool `work` a number of times, and then stops. It keeps nothing.
pub struct Worker {
    calls_left: AtomicU32,
    window: u64,
}

impl Worker {
    /// Makes `calls` calls, with a context window of `window` tokens.
    pub fn new(calls: u32, window: u64) -> Self {
        Self { calls_left: calls.into(), window }
    }
}

#[async_trait]
impl Model for Worker {
    async fn respond(&self, _: Request) -> Result<Reply, ModelError> {
        let left = self
            .calls_left
            .try_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1));
        Ok(match left {
            Ok(left) => Reply::call("work", serde_json::json!({ "step": left })),
            Err(_) => Reply::text("Done."),
        })
    }

    fn info(&self) -> ModelInfo {
        ModelInfo::new("worker").with_context_window(self.window)
    }
}

/// The middle one of some times, in milliseconds.
pub fn median_ms(times: &[Duration]) -> f64 {
    let mut times = times.to_vec();
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1000.0
}

/// The CPU time that all this process's threads have used, which a busy machine distorts less than
/// wall time.
pub fn cpu_time() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default()
}

/// The workload's tool result: 4 KiB of text like source code, which differs with `n`.
pub fn blob(n: u64) -> String {
    let mut text = String::with_capacity(5120);
    for i in 0..64 {
        let _ = writeln!(
            text,
            r#"    let value_{n}_{i} = lookup("key-{i}", &table).expect("missing entry");"#
        );
    }
    text.truncate(4096);
    text
}

/// Makes a repository of `files` source files of 1 to 4 KiB, 20 to a folder, of which one in 250
/// holds the word `needle`. So does a file that its `.gitignore` names.
pub fn make_tree(root: &Path, files: usize) -> io::Result<()> {
    std::fs::create_dir(root.join(".git"))?;
    std::fs::write(root.join(".gitignore"), "target/\n*.log\n")?;
    std::fs::write(root.join("build.log"), "fn ignored_needle() {}\n")?;
    for n in 0..files {
        let folder = root.join(format!("package_{}/module_{}", n / 1000, n / 20 % 50));
        let mut text = blob(n as u64);
        text.truncate(1024 * (1 + n % 4));
        text += &if n % 250 == 0 { format!("\nfn find_{n}_needle() {{}}\n") } else { "\n".into() };
        std::fs::create_dir_all(&folder)?;
        std::fs::write(folder.join(format!("file_{n}.rs")), text)?;
    }
    Ok(())
}

/// Reads one HTTP request, and leaves its body in `body`.
pub fn read_request(peer: &mut impl BufRead, body: &mut Vec<u8>) -> io::Result<()> {
    let mut length = None;
    for line in peer.lines() {
        match line?.split_once(": ") {
            Some(("content-length", value)) => length = value.parse().ok(),
            None if length.is_some() => break,
            _ => {}
        }
    }
    body.clear();
    peer.take(length.ok_or(io::ErrorKind::UnexpectedEof)?).read_to_end(body).map(drop)
}
