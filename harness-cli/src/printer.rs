//! Writes lines to the standard streams.
//!
//! A reader that stops reading blocks its writer. So a headless run holds its lines, and writes them
//! where the wait can be ended.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

use tokio::sync::oneshot;

use crate::problem::Problem;
use crate::stop::{Cause, Stop};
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
    /// One for each stream, from its first line on.
    writers: [Option<Writer>; 2],
}

impl<'a> Printer<'a> {
    /// From here on, lines are written only by [`flush`](Self::flush).
    pub(crate) fn hold_lines(stop: &'a Stop) -> Self {
        *held() = Some(VecDeque::new());
        Self { stop, lost: Vec::new(), problem: None, writers: [None, None] }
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

    async fn write(&mut self, stream: Stream, line: String) -> Result<io::Result<()>, Cause> {
        let writer = match &mut self.writers[stream as usize] {
            Some(writer) => writer,
            none => match Writer::start(stream) {
                Ok(writer) => none.insert(writer),
                Err(error) => return Ok(Err(error)),
            },
        };
        let (tell, mut written) = oneshot::channel();
        // If the thread is gone, the wait below says so.
        let _ = writer.lines.send((line, tell));
        loop {
            match self.stop.bound(PATIENCE, &mut written).await {
                Err(_) if writer.has_moved.swap(false, Relaxed) => {}
                written => return written.map(|it| it.map_err(io::Error::other).flatten()),
            }
        }
    }
}

/// A thread that nothing waits for at the exit. Each stream has its own, so that one whose reader
/// is stuck does not hold up the other.
struct Writer {
    lines: mpsc::Sender<(String, oneshot::Sender<io::Result<()>>)>,
    has_moved: Arc<AtomicBool>,
}

impl Writer {
    fn start(stream: Stream) -> io::Result<Self> {
        let (lines, waiting) = mpsc::channel();
        let writer = Self { lines, has_moved: Arc::default() };
        let moves = writer.has_moved.clone();
        std::thread::Builder::new().spawn(move || {
            for (line, tell) in waiting {
                moves.store(false, Relaxed);
                let write = |piece| stream.write(piece).map(|()| moves.store(true, Relaxed));
                let _ = tell.send(line.as_bytes().chunks(PIECE_BYTES).try_for_each(write));
            }
        })?;
        Ok(writer)
    }
}
