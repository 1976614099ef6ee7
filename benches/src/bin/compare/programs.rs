//! Starts the mock and the clients, and finds what a client used.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use harness_core::BoxError;
use serde_json::{Value, json};
use wait4::Wait4;

use crate::table::ms;

/// A program that `benches/run` has put beside this one.
pub(crate) fn built(name: &str) -> Result<Command, BoxError> {
    let path = std::env::current_exe()?.with_file_name(name);
    if !path.exists() {
        return Err(format!("{} is missing; run benches/run", path.display()).into());
    }
    let mut command = Command::new(path);
    // No key or proxy of the user's has any business here.
    let kept = ["PATH", "BENCH_MT"].map(|name| Some((name, std::env::var_os(name)?)));
    command.env_clear().envs(kept.into_iter().flatten()).stdin(Stdio::null());
    Ok(command)
}

/// A process that is killed when this is dropped.
pub(crate) struct Running(pub(crate) Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// `mock_model.py`, on a loopback port.
pub(crate) struct Mock {
    url: String,
    _server: Running,
}

/// What one run of a client used.
pub(crate) struct Used {
    pub(crate) wall_ms: f64,
    pub(crate) cpu_ms: f64,
    pub(crate) peak_mib: f64,
}

impl Mock {
    /// Starts one that pauses for `delta_ms` before each event.
    pub(crate) fn start(delta_ms: u32) -> Result<Self, BoxError> {
        let server = Command::new("python3")
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/mock_model.py"))
            .args(["--delta-ms", &delta_ms.to_string()])
            .stdout(Stdio::piped())
            .spawn();
        let mut server = Running(server.map_err(|error| format!("cannot run python3: {error}"))?);
        let output = BufReader::new(server.0.stdout.take().ok_or("the mock has no output")?);
        Ok(Self { url: output.lines().next().ok_or("the mock did not start")??, _server: server })
    }

    /// Runs a client, and checks from its counts that it did all the work.
    pub(crate) fn play(&self, client: &str, turns: u64, sessions: u64) -> Result<Used, BoxError> {
        self.play_with(client, turns, sessions, None)
    }

    /// The same for `loop-client` on a `FileStore`, whose logs must then hold every result.
    pub(crate) fn play_on_files(&self, turns: u64, sessions: u64) -> Result<Used, BoxError> {
        // Beside this program, since the system's temporary folder may be in memory.
        let folder = tempfile::tempdir_in(std::env::current_exe()?.with_file_name(""))?;
        let used = self.play_with("loop-client", turns, sessions, Some(folder.path()))?;
        let sizes = std::fs::read_dir(&folder)?.map(|log| Ok(log?.metadata()?.len()));
        if sizes.sum::<std::io::Result<u64>>()? < sessions * turns * 4096 {
            return Err("loop-client did not log all its results".into());
        }
        Ok(used)
    }

    fn play_with(
        &self,
        client: &str,
        turns: u64,
        sessions: u64,
        folder: Option<&Path>,
    ) -> Result<Used, BoxError> {
        let mut command = built(client)?;
        command.args([&self.url, &turns.to_string(), &sessions.to_string()]).args(folder);
        command.stdout(Stdio::piped());
        let started = Instant::now();
        let mut child = command.spawn()?;
        let printed = std::io::read_to_string(child.stdout.take().ok_or("there is no output")?);
        let used = child.wait4()?.rusage;
        let wall_ms = ms(started.elapsed());

        let printed = printed?;
        let counts: Value = serde_json::from_str(&printed).unwrap_or_default();
        let expected = json!({
            "done": sessions,
            "calls": sessions * turns,
            "deltas": sessions * (turns * 20 + 1),
            "input": counts["input"],
            "output": sessions * (turns + 1) * 30,
        });
        // The mock counts four bytes as a token, and each request holds every result so far.
        let least_input = sessions * 1024 * turns * (turns + 1) / 2;
        if counts != expected || counts["input"].as_u64() < Some(least_input) {
            return Err(format!("{client} did not do all the work; it printed {printed:?}").into());
        }
        let peak_mib = used.maxrss as f64 / f64::from(1 << 20);
        Ok(Used { wall_ms, cpu_ms: ms(used.utime + used.stime), peak_mib })
    }
}
