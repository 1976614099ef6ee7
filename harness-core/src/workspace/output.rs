//! A process's output, in bounded memory.

use std::collections::VecDeque;
use std::fmt;

use crate::clean::dropped::DroppedErrors;

/// How much is captured of output that is cleaned before the model sees it.
pub const OUTPUT_BYTES: usize = 4 << 20;

/// The start and the end of a stream of bytes, and how much fell between them.
///
/// `Display` gives it as text, with a line that says how much was dropped. With a limit of
/// 4 MiB or more, the errors among what was dropped follow that line, up to 64 KiB of them.
#[derive(Clone, Debug, Default)]
pub struct Captured {
    limit: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: u64,
    errors: Option<Box<DroppedErrors>>,
}

impl Captured {
    /// An empty capture that keeps at most `limit` bytes.
    pub fn new(limit: usize) -> Self {
        Self { limit, ..Self::default() }
    }

    /// Adds the stream's next bytes.
    pub fn push(&mut self, bytes: &[u8]) {
        let head_limit = self.limit / 2;
        let (head, tail) = bytes.split_at(bytes.len().min(head_limit - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        let excess = self.tail.len().saturating_sub(self.limit - head_limit);
        if excess > 0 && self.limit >= OUTPUT_BYTES {
            let errors = self.errors.get_or_insert_default();
            let (older, newer) = self.tail.as_slices();
            errors.push(&older[..excess.min(older.len())]);
            errors.push(&newer[..excess.saturating_sub(older.len())]);
        }
        self.tail.drain(..excess);
        self.dropped += excess as u64;
    }

    /// Takes what has been captured, and starts again with the same limit.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::new(self.limit))
    }

    /// The bytes that were kept: the whole stream, unless some were [dropped](Self::dropped).
    pub fn to_bytes(&self) -> Vec<u8> {
        self.head.iter().chain(&self.tail).copied().collect()
    }

    /// How many bytes were dropped from the middle.
    pub fn dropped(&self) -> u64 {
        self.dropped
    }

    /// Whether the stream had no bytes.
    pub fn is_empty(&self) -> bool {
        self.head.is_empty() && self.tail.is_empty() && self.dropped == 0
    }
}

impl fmt::Display for Captured {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bytes = self.to_bytes();
        if self.dropped == 0 {
            return f.write_str(&String::from_utf8_lossy(&bytes));
        }
        let (head, tail) = bytes.split_at(self.head.len());
        let (head, tail) = (String::from_utf8_lossy(head), String::from_utf8_lossy(tail));
        write!(f, "{head}\n[{} bytes dropped]\n", self.dropped)?;
        match self.errors.as_deref().map_or("", DroppedErrors::lines) {
            "" => f.write_str(&tail),
            errors => write!(f, "[from among them:]\n{errors}[end of what was dropped]\n{tail}"),
        }
    }
}

/// What a process printed.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Output {
    /// Standard output, with standard error mixed in unless the command kept them apart.
    pub stdout: Captured,
    /// Standard error, if the command [kept it apart](super::Command::with_separate_stderr).
    pub stderr: Captured,
}

impl Output {
    /// The output of both streams.
    pub fn new(stdout: Captured, stderr: Captured) -> Self {
        Self { stdout, stderr }
    }
}
