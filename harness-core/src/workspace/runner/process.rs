//! The handle on a process of this machine.

use std::io::{self, PipeReader};
use std::os::unix::process::ExitStatusExt;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use async_trait::async_trait;
use futures::future::join_all;
use rustix::process::Pid;
use tokio::io::{AsyncWriteExt, Interest};
use tokio::net::unix::pipe;
use tokio::process::Child;
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinHandle};
use tokio::time::{sleep, timeout};

use super::mark::Mark;
use super::tree::ProcessTree;
use crate::lock;
use crate::workspace::{Captured, Command, Exit, Output, Process};

/// How long output may trail the command's end, as it does through `> >(tee log)`.
const TRAILING_OUTPUT: Duration = Duration::from_millis(100);
/// How long processes have to clean up between `SIGTERM` and `SIGKILL`.
const GRACE: Duration = Duration::from_millis(500);
/// A stream that has dropped this much is read slowly, so that `yes` does not take a core.
const FLOOD: u64 = 64 << 20;
const CHUNK: usize = 16 << 10;
/// The most that a pipe can hold.
const PIPE_CAPACITY: usize = 1 << 20;

pub(super) struct LocalProcess {
    tree: Arc<ProcessTree>,
    stdout: Arc<Stream>,
    stderr: Option<Arc<Stream>>,
    exit: watch::Receiver<Option<Exit>>,
    tasks: Vec<AbortHandle>,
}

impl LocalProcess {
    pub(super) fn adopt(
        mut child: Child,
        mark: Mark,
        stdout: Arc<Stream>,
        stderr: Option<Arc<Stream>>,
        command: Command,
    ) -> io::Result<Self> {
        let leader = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        let leader = leader.ok_or_else(|| io::Error::other("the process has no id"))?;
        let tree = Arc::new(ProcessTree::new(leader, &mark));

        let streams = [&stdout].into_iter().chain(&stderr);
        let pumps: Vec<_> = streams.map(|stream| tokio::spawn(stream.clone().pump())).collect();
        let mut tasks: Vec<_> = pumps.iter().map(JoinHandle::abort_handle).collect();
        if let Some(mut stdin) = child.stdin.take() {
            // A command is free not to read its input.
            let feed = async move { stdin.write_all(&command.stdin).await.ok() };
            tasks.push(tokio::spawn(feed).abort_handle());
        }
        let (report, exit) = watch::channel(None);
        tokio::spawn(supervise(child, tree.clone(), pumps, report));
        Ok(Self { tree, stdout, stderr, exit, tasks })
    }
}

/// Reaps the command and reports its end, then notes when its group is empty.
async fn supervise(
    mut child: Child,
    tree: Arc<ProcessTree>,
    pumps: Vec<JoinHandle<()>>,
    report: watch::Sender<Option<Exit>>,
) {
    let Ok(status) = child.wait().await else {
        return;
    };
    let _ = timeout(TRAILING_OUTPUT, join_all(pumps)).await;
    report.send_replace(status.code().map(Exit::Code).or(status.signal().map(Exit::Signal)));
    while tree.group_exists() && timeout(Duration::from_secs(1), report.closed()).await.is_err() {}
}

#[async_trait]
impl Process for LocalProcess {
    async fn wait(&self) -> io::Result<Exit> {
        let exit = self.exit.clone().wait_for(Option::is_some).await.ok().and_then(|exit| *exit);
        exit.ok_or_else(|| io::Error::other("the command's exit status was lost"))
    }

    async fn take_output(&self) -> io::Result<Output> {
        let stderr = self.stderr.as_deref().map(Stream::take).unwrap_or_default();
        Ok(Output::new(self.stdout.take(), stderr))
    }

    async fn is_running(&self) -> bool {
        self.tree.is_alive().await
    }

    async fn kill(&self) -> io::Result<()> {
        if !self.tree.is_alive().await {
            return Ok(());
        }
        self.tree.terminate().await;
        let gone = || async {
            while self.tree.is_alive().await {
                sleep(Duration::from_millis(20)).await;
            }
        };
        if timeout(GRACE, gone()).await.is_err() {
            self.tree.kill();
            let _ = timeout(GRACE, gone()).await;
        }
        Ok(())
    }
}

impl Drop for LocalProcess {
    fn drop(&mut self) {
        self.tree.kill();
        self.tasks.iter().for_each(AbortHandle::abort);
    }
}

/// A pipe from the process, and what has come through it.
pub(super) struct Stream {
    pipe: pipe::Receiver,
    captured: Mutex<Captured>,
}

impl Stream {
    pub(super) fn new(pipe: PipeReader, limit: usize) -> io::Result<Arc<Self>> {
        let pipe = pipe::Receiver::from_owned_fd(pipe.into())?;
        Ok(Arc::new(Self { pipe, captured: Mutex::new(Captured::new(limit)) }))
    }

    /// Keeps the pipe empty until it closes, so that the process never blocks on it.
    async fn pump(self: Arc<Self>) {
        while self.pipe.ready(Interest::READABLE).await.is_ok() {
            match self.pipe.try_io(|| self.read()) {
                Ok(0) => return,
                Ok(_) if self.captured().dropped() > FLOOD => sleep(Duration::from_millis(1)).await,
                Ok(_) => tokio::task::consume_budget().await,
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                Err(_) => return,
            }
        }
    }

    /// All that has been written so far, even if the pump is behind.
    fn take(&self) -> Captured {
        for _ in 0..PIPE_CAPACITY / CHUNK {
            if !matches!(self.read(), Ok(1..)) {
                break;
            }
        }
        self.captured().take()
    }

    fn read(&self) -> io::Result<usize> {
        // Reading under the lock keeps the bytes in order.
        let mut captured = self.captured();
        let mut chunk = [0; CHUNK];
        let len = rustix::io::retry_on_intr(|| rustix::io::read(&self.pipe, &mut chunk))?;
        captured.push(&chunk[..len]);
        Ok(len)
    }

    fn captured(&self) -> MutexGuard<'_, Captured> {
        lock(&self.captured)
    }
}
