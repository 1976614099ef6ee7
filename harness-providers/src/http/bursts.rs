//! A response's body, in pieces as large as what has arrived.
//!
//! The connection hands over one HTTP chunk at a time, which is one event, and each wakes the task
//! that reads it. Waking a run polls all that it is waiting on, at many times the cost of the event.
//! So a small task takes the chunks, and wakes the run once for all that came together.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use reqwest::{Response, Result};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

/// Past this a burst is passed on, so a slow reader holds the server back.
const BURST_BYTES: usize = 64 << 10;

/// Dropping it closes a connection whose body has not ended.
pub(crate) struct Bursts {
    bursts: mpsc::Receiver<Result<Vec<u8>>>,
    gatherer: JoinHandle<()>,
    /// How long its server may send nothing.
    pub(crate) silence: Duration,
}

impl Bursts {
    pub(crate) fn new(mut response: Response, silence: Duration) -> Self {
        // They share the connection's buffer, which it could not otherwise use again.
        response.headers_mut().clear();
        let (sender, bursts) = mpsc::channel(1);
        Self { bursts, gatherer: tokio::spawn(gather(response, sender)), silence }
    }

    /// `None` at the body's end.
    pub(crate) async fn next(&mut self) -> Result<Option<Vec<u8>>> {
        self.bursts.recv().await.transpose()
    }
}

impl Drop for Bursts {
    fn drop(&mut self) {
        self.gatherer.abort();
    }
}

async fn gather(mut response: Response, bursts: mpsc::Sender<Result<Vec<u8>>>) {
    let mut burst = Vec::new();
    let end = loop {
        let next = match burst.len() {
            0 => Some(response.chunk().await),
            1..BURST_BYTES => if_arrived(response.chunk()).await,
            _ => None,
        };
        match next {
            Some(Ok(Some(chunk))) => burst.extend_from_slice(&chunk),
            Some(end) => break end,
            // Sending fails only once this task is being aborted.
            None => drop(bursts.send(Ok(std::mem::take(&mut burst))).await),
        }
    };
    for last in [(!burst.is_empty()).then_some(Ok(burst)), end.err().map(Err)].into_iter().flatten()
    {
        let _ = bursts.send(last).await;
    }
}

/// The next chunk, if the connection has it at hand. Asking wakes the connection's task, and going
/// to the back of the queue gives that one turn. Tokio's `yield_now` would also poll for I/O.
async fn if_arrived<T>(chunk: impl Future<Output = T>) -> Option<T> {
    let (mut chunk, mut has_waited) = (pin!(chunk), false);
    poll_fn(|task| match chunk.as_mut().poll(task) {
        Poll::Ready(chunk) => Poll::Ready(Some(chunk)),
        Poll::Pending if std::mem::replace(&mut has_waited, true) => Poll::Ready(None),
        Poll::Pending => {
            task.waker().wake_by_ref();
            Poll::Pending
        }
    })
    .await
}
