//! A command that the person runs themselves, as `!command`.

use std::time::{Duration, Instant};

use harness_core::__private::OUTPUT_BYTES;
use harness_core::workspace::{Captured, Command, Exit};

use super::Chat;
use crate::Error;

const MAX_TIME: Duration = Duration::from_secs(3600);
const POLL: Duration = Duration::from_millis(50);
/// How many of them the model is told of with one prompt. The earlier ones are left out.
const MAX_PENDING_RUNS: usize = 20;
/// A line that has no end by then is shown as far as it goes.
const MAX_LINE_BYTES: usize = 64 << 10;

pub(super) struct ShellRun {
    pub(super) line: String,
    pub(super) output: String,
    pub(super) exit: Exit,
}

impl Chat {
    /// Runs a line of bash in the workspace's root, and gives `show` each line that it prints. The
    /// person typed it, so no rule or hook judges it; a sandbox still binds it. The model reads it
    /// with the next [prompt](Self::task). Dropping the future stops it, and the model is not told.
    pub async fn shell(&self, line: &str, mut show: impl FnMut(&str)) -> Result<Exit, Error> {
        if line.trim().is_empty() {
            return Err(Error::chat("the form is !COMMAND"));
        }
        let failed = |error| Error::chat(format!("the command could not be run: {error}"));
        let command = Command::program("bash", ["-c", "--", line]).with_output_limit(OUTPUT_BYTES);
        let process = self.workspace()?.spawn(command).await.map_err(failed)?;
        let (began, mut all, mut unshown) = (Instant::now(), Captured::new(OUTPUT_BYTES), vec![]);
        let exit = loop {
            let exit = match tokio::time::timeout(POLL, process.wait()).await {
                Ok(exit) => Some(exit.map_err(failed)?),
                Err(_) => (began.elapsed() > MAX_TIME).then_some(Exit::TimedOut(MAX_TIME)),
            };
            if exit.is_some() {
                process.kill().await.map_err(failed)?;
            }
            let printed = process.take_output().await.map_err(failed)?.stdout.to_bytes();
            all.push(&printed);
            unshown.extend(printed);
            let end = match unshown.iter().rposition(|byte| *byte == b'\n') {
                _ if exit.is_some() || unshown.len() > MAX_LINE_BYTES => unshown.len(),
                last => last.map_or(0, |at| at + 1),
            };
            String::from_utf8_lossy(&unshown[..end]).lines().for_each(&mut show);
            unshown.drain(..end);
            if let Some(exit) = exit {
                break exit;
            }
        };
        let shell_runs = &mut self.state().shell_runs;
        shell_runs.push(ShellRun { line: line.into(), output: all.to_string(), exit });
        shell_runs.drain(..shell_runs.len().saturating_sub(MAX_PENDING_RUNS));
        Ok(exit)
    }
}
