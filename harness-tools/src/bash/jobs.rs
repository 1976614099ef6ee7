//! A session's background jobs. They die with it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use harness_core::workspace::{Exit, Process};
use harness_core::{RunContext, ToolContext, ToolError, ToolOutput, ToolResult};
use tokio::time::{sleep, timeout};

use crate::lock;

/// Logged, so that an id from before a resume never names a new job.
const LAST_ID: &str = "bash:last_job";
const MAX_JOBS: usize = 32;
/// How often a poll looks for output.
const TICK: Duration = Duration::from_millis(200);

#[derive(Default)]
pub(super) struct Jobs(Mutex<BTreeMap<u64, Arc<Job>>>);

pub(super) struct Job {
    process: Box<dyn Process>,
    pub(super) line: String,
    started: Instant,
    /// The model has been told how the shell ended, and the job is what it left running.
    shell_ended: AtomicBool,
    /// The model has been told of its end without asking.
    is_announced: AtomicBool,
    /// The next poll is a hook's and not the model's, so it must not use up the job or its output.
    is_peeked_at: AtomicBool,
    /// The output that such a poll took, kept for the model's next one.
    unread: Mutex<String>,
}

impl Jobs {
    pub(super) fn of(run: &RunContext) -> Arc<Self> {
        run.session().live()
    }

    pub(super) fn add(&self, job: Job, context: &ToolContext) -> Result<u64, ToolError> {
        let mut jobs = lock(&self.0);
        let id = context
            .session()
            .state(LAST_ID)
            .unwrap_or(0u64)
            .max(jobs.keys().last().copied().unwrap_or(0))
            + 1;
        context.session().set_state(LAST_ID, &id)?;
        jobs.insert(id, Arc::new(job));
        Ok(id)
    }

    /// Keeps what a command left running, as with `server &`, and says so.
    pub(super) async fn adopt(&self, job: Job, context: &ToolContext) -> Result<String, ToolError> {
        job.shell_ended.store(true, Relaxed);
        Ok(match self.make_room().await {
            Ok(()) => format!("[what it left running is job {}]", self.add(job, context)?),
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

    /// The jobs whose end the model has not been told of. Each is given once.
    pub(super) async fn newly_ended(&self) -> Vec<(u64, Arc<Job>)> {
        let (jobs, mut ended) = (lock(&self.0).clone(), Vec::new());
        for (id, job) in jobs {
            if !job.is_announced.load(Relaxed) && !job.process.is_running().await {
                job.is_announced.store(true, Relaxed);
                ended.push((id, job));
            }
        }
        ended
    }

    /// Waits up to `limit` for new output or the job's end.
    pub(super) async fn poll(&self, id: u64, limit: Duration, context: &ToolContext) -> ToolResult {
        let job = self.get(id)?;
        let asked = Instant::now();
        loop {
            let progress = job.progress(TICK.min(limit)).await?;
            let output = job.take_output().await?;
            let age = job.started.elapsed().as_secs_f64();
            let status = match progress {
                Progress::Running if output.is_empty() && asked.elapsed() < limit => continue,
                Progress::Running => format!("still running after {age:.3}s"),
                Progress::ShellEnded(exit) if job.process.is_running().await => {
                    job.shell_ended.store(true, Relaxed);
                    format!("ended: {exit}, but what it started is still running")
                }
                Progress::ShellEnded(exit) => {
                    self.forget_if_read(id, &job);
                    format!("ended: {exit}")
                }
                Progress::AllEnded => {
                    self.forget_if_read(id, &job);
                    "ended".into()
                }
            };
            return Ok(job.report(&output, id, &status, context));
        }
    }

    pub(super) async fn kill(&self, id: u64, context: &ToolContext) -> ToolResult {
        let job = self.get(id)?;
        let status = if job.process.is_running().await { "stopped" } else { "had already ended" };
        job.process.kill().await?;
        self.remove(id);
        Ok(job.report(&job.take_output().await?, id, status, context))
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

    fn forget_if_read(&self, id: u64, job: &Job) {
        if !job.is_peeked_at.load(Relaxed) {
            self.remove(id);
        }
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
    pub(super) fn new(process: Box<dyn Process>, line: &str, started: Instant) -> Self {
        let (shell_ended, is_announced, is_peeked_at, unread) = Default::default();
        Self {
            process,
            line: line.into(),
            started,
            shell_ended,
            is_announced,
            is_peeked_at,
            unread,
        }
    }

    pub(super) async fn while_peeking<T>(&self, poll: impl Future<Output = T>) -> T {
        /// Ends the peek even if the run is dropped during it.
        struct Peek<'a>(&'a AtomicBool);
        impl Drop for Peek<'_> {
            fn drop(&mut self) {
                self.0.store(false, Relaxed);
            }
        }
        self.is_peeked_at.store(true, Relaxed);
        let _peek = Peek(&self.is_peeked_at);
        poll.await
    }

    async fn take_output(&self) -> Result<String, ToolError> {
        let new = self.process.take_output().await?.stdout.to_string();
        let mut unread = lock(&self.unread);
        *unread += &new;
        Ok(if self.is_peeked_at.load(Relaxed) {
            unread.clone()
        } else {
            std::mem::take(&mut unread)
        })
    }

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

    fn report(&self, output: &str, id: u64, status: &str, context: &ToolContext) -> ToolOutput {
        let mut text = match output.trim_end() {
            "" => format!("[job {id} {status}; no new output]"),
            output => format!("{output}\n[job {id} {status}]"),
        };
        if let Some(refusal) = super::sandbox_note(&self.line, output, true, context) {
            text = format!("{text}\n{refusal}");
        }
        ToolOutput::from(text).printed_by(&self.line)
    }
}
