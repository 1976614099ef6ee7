//! Writes lines to the standard streams.
//!
//! A reader that stops reading blocks its writer. So a headless run holds its lines, and writes them
//! where the wait can be ended.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::problem::Problem;
use crate::stop::{Cause, Stop, detached};
use crate::terminal::note;

/// Once it is time to stop, a reader that takes no piece in this time is given up on.
const PATIENCE: Duration = Duration::from_secs(1);
const PIECE_BYTES: usize = 4096;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stream {
    Output,
    Error,
}

impl Stream {
    fn write(self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::Output => io::stdout().write_all(bytes),
            Self::Error => io::stderr().write_all(bytes),
        }
    }
}

/// The lines that wait to be written, while there is a [`Printer`].
fn held() -> MutexGuard<'static, Option<VecDeque<(Stream, String)>>> {
    static HELD: Mutex<Option<VecDeque<(Stream, String)>>> = Mutex::new(None);
    HELD.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn write_line(stream: Stream, text: &str) -> io::Result<()> {
    let line = format!("{text}\n");
    if let Some(lines) = &mut *held() {
        lines.push_back((stream, line));
        return Ok(());
    }
    stream.write(line.as_bytes())
}

pub(crate) struct Printer<'a> {
    stop: &'a Stop,
    /// The streams that take no more.
    lost: Vec<Stream>,
    /// Why standard output is one of them.
    problem: Option<Problem>,
}

impl<'a> Printer<'a> {
    /// From here on, lines are written only by [`flush`](Self::flush).
    pub(crate) fn hold_lines(stop: &'a Stop) -> Self {
        *held() = Some(VecDeque::new());
        Self { stop, lost: Vec::new(), problem: None }
    }

    /// Writes the lines that wait. Returns whether standard output can still be written to.
    pub(crate) async fn flush(&mut self) -> bool {
        let next = || held().as_mut()?.pop_front();
        while let Some((stream, line)) = next() {
            if self.lost.contains(&stream) {
                continue;
            }
            let problem = match self.write(stream, line).await {
                Ok(Ok(())) => continue,
                Ok(Err(error)) => Problem::from(error),
                Err(cause) => {
                    let Problem { message, status } = cause.into();
                    Problem { message: format!("{message}, with its output unread"), status }
                }
            };
            self.lost.push(stream);
            // If standard error is lost, there is nobody to tell.
            if stream == Stream::Output {
                note(&problem.message);
                self.problem = Some(problem);
            }
        }
        self.problem.is_none()
    }

    /// Writes the last lines. Gives the exit status of a command whose output was lost, if it was.
    pub(crate) async fn finish(mut self) -> Option<u8> {
        self.flush().await;
        self.problem.map(|problem| problem.status)
    }

    async fn write(&self, stream: Stream, line: String) -> Result<io::Result<()>, Cause> {
        let has_moved = Arc::new(AtomicBool::new(false));
        let moves = has_moved.clone();
        let mut writing = std::pin::pin!(detached(move || {
            let mut pieces = line.as_bytes().chunks(PIECE_BYTES);
            pieces.try_for_each(|piece| stream.write(piece).map(|()| moves.store(true, Relaxed)))
        }));
        loop {
            match self.stop.bound(PATIENCE, &mut writing).await {
                Err(_) if has_moved.swap(false, Relaxed) => {}
                written => return written,
            }
        }
    }
}
