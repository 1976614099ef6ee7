//! Ends every wait of a headless run, at a signal or at `--max-time`.
//!
//! A thread of its own listens, so that it notices even if the run's thread is stuck.

use std::io;
use std::time::Duration;

use tokio::sync::{oneshot, watch};
use tokio::time::{Instant, sleep, sleep_until};

use crate::problem::{FAILED, Problem};
use crate::signals::{HUNG_UP, LAST_RESORT, on_own_thread};

#[derive(Clone, Copy)]
pub(crate) enum Cause {
    /// With its exit status.
    Signal(u8),
    /// With the limit.
    Time(Duration),
}

impl From<Cause> for Problem {
    fn from(cause: Cause) -> Self {
        match cause {
            Cause::Signal(status) => Self { message: "stopped".into(), status },
            Cause::Time(limit) => Self::failure(format!("the run reached its limit of {limit:?}")),
        }
    }
}

pub(crate) struct Stop {
    cause: watch::Receiver<Option<Cause>>,
    deadline: Option<Instant>,
}

impl Stop {
    /// The `limit` counts from now.
    pub(crate) fn listen(limit: Option<Duration>) -> io::Result<Self> {
        let deadline = limit.and_then(|limit| Instant::now().checked_add(limit));
        let (sender, cause) = watch::channel(None);
        on_own_thread(move |mut signals| async move {
            let time_is_up = async {
                sleep_until(deadline?).await;
                limit
            };
            let mut cause = tokio::select! {
                status = signals.next() => Cause::Signal(status),
                Some(limit) = time_is_up => Cause::Time(limit),
            };
            let last_resort = Instant::now() + LAST_RESORT;
            loop {
                sender.send_replace(Some(cause));
                let signal = tokio::time::timeout_at(last_resort, signals.next()).await;
                match (cause, signal) {
                    // A terminal that closes sends SIGHUP twice: the shell's, and then the kernel's.
                    (Cause::Time(_), Ok(status)) | (_, Ok(status @ HUNG_UP)) => {
                        cause = Cause::Signal(status);
                    }
                    (_, Ok(status)) | (Cause::Signal(status), _) => return status,
                    (Cause::Time(_), Err(_)) => return FAILED,
                }
            }
        })?;
        Ok(Self { cause, deadline })
    }

    pub(crate) fn cause(&self) -> Option<Cause> {
        *self.cause.borrow()
    }

    pub(crate) fn time_left(&self) -> Option<Duration> {
        self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }

    /// Waits for a signal, and gives its exit status.
    pub(crate) async fn signalled(&self) -> u8 {
        self.wait(|cause| if let Cause::Signal(status) = cause { Some(status) } else { None }).await
    }

    /// Runs `work`, which may go on for `grace` after it is time to stop.
    pub(crate) async fn bound<T>(
        &self,
        grace: Duration,
        work: impl Future<Output = T>,
    ) -> Result<T, Cause> {
        let cut = async {
            let cause = self.wait(Some).await;
            sleep(grace).await;
            cause
        };
        tokio::select! {
            biased;
            done = work => Ok(done),
            cause = cut => Err(cause),
        }
    }

    async fn wait<T>(&self, pick: impl Fn(Cause) -> Option<T>) -> T {
        let mut causes = self.cause.clone();
        let picked = causes.wait_for(|cause| cause.and_then(&pick).is_some()).await;
        match picked.ok().and_then(|cause| cause.and_then(&pick)) {
            Some(picked) => picked,
            None => std::future::pending().await,
        }
    }
}

/// Does what may block for ever on a thread that nothing waits for at the exit.
pub(crate) async fn detached<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let (sender, done) = oneshot::channel();
    std::thread::Builder::new().spawn(move || drop(sender.send(work())))?;
    done.await.map_err(io::Error::other)?
}
