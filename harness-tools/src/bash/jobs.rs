//! A session's background jobs. They die with it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use harness_core::workspace::{Exit, Process};
use harness_core::{ToolContext, ToolError, ToolResult};
use tokio::time::{sleep, timeout};

use crate::lock;

/// Logged, so that an id from before a resume never names a new job.
const LAST_ID: &str = "bash:last_job";
const MAX_JOBS: usize = 32;
/// How often a poll looks for output.
const TICK: Duration = Duration::from_millis(200);

#[derive(Default)]
pub(super) struct Jobs(Mutex<BTreeMap<u64, Arc<Job>>>);

struct Job {
    process: Box<dyn Process>,
    started: Instant,
    /// The model has been told how the shell ended, and the job is what it left running.
    shell_ended: AtomicBool,
}

impl Jobs {
    pub(super) fn of(context: &ToolContext) -> Arc<Self> {
        context.session().live()
    }

    pub(super) fn add(
        &self,
        process: Box<dyn Process>,
        started: Instant,
        shell_ended: bool,
        context: &ToolContext,
    ) -> Result<u64, ToolError> {
        let mut jobs = lock(&self.0);
        let id = context
            .session()
            .state(LAST_ID)
            .unwrap_or(0u64)
            .max(jobs.keys().last().copied().unwrap_or(0))
            + 1;
        context.session().set_state(LAST_ID, &id)?;
        jobs.insert(id, Arc::new(Job { process, started, shell_ended: shell_ended.into() }));
        Ok(id)
    }

    /// Keeps what a command left running, as with `server &`, and says so.
    pub(super) async fn adopt(
        &self,
        process: Box<dyn Process>,
        started: Instant,
        context: &ToolContext,
    ) -> Result<String, ToolError> {
        Ok(match self.make_room().await {
            Ok(()) => format!(
                "[what it left running is job {}]",
                self.add(process, started, true, context)?
            ),
            Err(full) => format!("[what it left running was stopped: {full}]"),
        })
    }

    /// At the limit, forgets the oldest job that has ended.
    pub(super) async fn make_room(&self) -> Result<(), String> {
        let jobs = lock(&self.0).clone();
        if jobs.len() < MAX_JOBS {
            return Ok(());
        }
        for (id, job) in &jobs {
            if !job.process.is_running().await {
                self.remove(*id);
                return Ok(());
            }
        }
        Err(format!("{MAX_JOBS} jobs are running ({}). Kill one first", self.ids()))
    }

    /// Waits up to `limit` for new output or the job's end.
    pub(super) async fn poll(&self, id: u64, limit: Duration) -> ToolResult {
        let job = self.get(id)?;
        let asked = Instant::now();
        loop {
            let progress = job.progress(TICK.min(limit)).await?;
            let output = job.process.take_output().await?.stdout.to_string();
            let age = job.started.elapsed().as_secs_f64();
            let status = match progress {
                Progress::Running if output.is_empty() && asked.elapsed() < limit => continue,
                Progress::Running => format!("still running after {age:.3}s"),
                Progress::ShellEnded(exit) if job.process.is_running().await => {
                    job.shell_ended.store(true, Relaxed);
                    format!("ended: {exit}, but what it started is still running")
                }
                Progress::ShellEnded(exit) => {
                    self.remove(id);
                    format!("ended: {exit}")
                }
                Progress::AllEnded => {
                    self.remove(id);
                    "ended".into()
                }
            };
            return Ok(report(&output, id, &status).into());
        }
    }

    pub(super) async fn kill(&self, id: u64) -> ToolResult {
        let job = self.get(id)?;
        let status = if job.process.is_running().await { "stopped" } else { "had already ended" };
        job.process.kill().await?;
        self.remove(id);
        Ok(report(&job.process.take_output().await?.stdout.to_string(), id, status).into())
    }

    fn get(&self, id: u64) -> Result<Arc<Job>, String> {
        let job = lock(&self.0).get(&id).cloned();
        job.ok_or_else(|| {
            format!(
                "there is no job {id}: it has ended, or its session was closed. Jobs now: {}",
                self.ids()
            )
        })
    }

    fn remove(&self, id: u64) {
        lock(&self.0).remove(&id);
    }

    fn ids(&self) -> String {
        let ids: Vec<_> = lock(&self.0).keys().map(u64::to_string).collect();
        if ids.is_empty() { "none".into() } else { ids.join(", ") }
    }
}

enum Progress {
    Running,
    ShellEnded(Exit),
    AllEnded,
}

impl Job {
    async fn progress(&self, wait: Duration) -> Result<Progress, ToolError> {
        if self.shell_ended.load(Relaxed) {
            sleep(wait).await;
            return Ok(if self.process.is_running().await {
                Progress::Running
            } else {
                Progress::AllEnded
            });
        }
        let exit = timeout(wait, self.process.wait()).await.ok().transpose()?;
        Ok(exit.map_or(Progress::Running, Progress::ShellEnded))
    }
}

fn report(output: &str, id: u64, status: &str) -> String {
    match output.trim_end() {
        "" => format!("[job {id} {status}; no new output]"),
        output => format!("{output}\n[job {id} {status}]"),
    }
}
