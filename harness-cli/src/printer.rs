//! Writes a headless run's lines to the standard streams.
//!
//! A reader that stops reading blocks its writer. So a headless run holds its lines, and writes them
//! where the wait can be ended.

use std::collections::VecDeque;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use tokio::sync::oneshot;

use crate::problem::Problem;
use crate::stop::{Cause, Stop};
use crate::terminal::{Stream, held_lines, note};

/// Once it is time to stop, a reader that takes no piece in this time is given up on.
const READER_TIMEOUT: Duration = Duration::from_secs(1);
const PIECE_BYTES: usize = 4096;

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
        *held_lines() = Some(VecDeque::new());
        Self { stop, lost: Vec::new(), problem: None, writers: [None, None] }
    }

    /// Writes the lines that wait. Returns whether standard output can still be written to.
    pub(crate) async fn flush(&mut self) -> bool {
        let next = || held_lines().as_mut()?.pop_front();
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
        let (sender, mut written) = oneshot::channel();
        // If the thread is gone, the wait below says so.
        let _ = writer.lines.send((line, sender));
        loop {
            match self.stop.bound(READER_TIMEOUT, &mut written).await {
                Err(_) if writer.has_progressed.swap(false, Relaxed) => {}
                written => return written.map(|it| it.map_err(io::Error::other).flatten()),
            }
        }
    }
}

/// A thread that nothing waits for at the exit. Each stream has its own, so that one whose reader
/// is stuck does not hold up the other.
struct Writer {
    lines: mpsc::Sender<(String, oneshot::Sender<io::Result<()>>)>,
    has_progressed: Arc<AtomicBool>,
}

impl Writer {
    fn start(stream: Stream) -> io::Result<Self> {
        let (lines, waiting) = mpsc::channel();
        let writer = Self { lines, has_progressed: Arc::default() };
        let moves = writer.has_progressed.clone();
        std::thread::Builder::new().spawn(move || {
            for (line, sender) in waiting {
                moves.store(false, Relaxed);
                let write = |piece| stream.write(piece).map(|()| moves.store(true, Relaxed));
                let _ = sender.send(line.as_bytes().chunks(PIECE_BYTES).try_for_each(write));
            }
        })?;
        Ok(writer)
    }
}
