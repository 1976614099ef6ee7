//! A log's records in rising order, and what is missing between them.

use std::io;

use harness_core::store::Record;

use super::lines::{Found, Lines};

/// The index has a record for about every this many bytes.
const STRIDE: u64 = 32 << 10;
const MAX_DESCRIBED: usize = 100;

/// The offsets of some of a log's records.
#[derive(Debug)]
pub(super) struct Index {
    /// The identity and the length of the file that this describes.
    pub(super) file: ((u64, u64), u64),
    /// See [`Lines::plain`].
    pub(super) plain: bool,
    marks: Vec<Mark>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Mark {
    pub(super) position: u64,
    pub(super) offset: u64,
}

impl Index {
    pub(super) fn new(identity: (u64, u64), length: u64) -> Self {
        Self { file: (identity, length), plain: true, marks: Vec::new() }
    }

    pub(super) fn note(&mut self, mark: Mark) {
        if self.marks.last().is_none_or(|last| mark.offset >= last.offset + STRIDE) {
            self.marks.push(mark);
        }
    }

    /// The last mark at or before `position`.
    pub(super) fn before(&self, position: u64) -> Option<Mark> {
        self.marks[..self.marks.partition_point(|mark| mark.position <= position)].last().copied()
    }
}

pub(super) struct Scan {
    pub(super) lines: Lines,
    /// The position that the next record should have.
    pub(super) next: u64,
    /// Where the junk since the last record started.
    pub(super) junk: Option<u64>,
    ahead: Option<Candidate>,
    trailing_junk: Option<u64>,
    damage: Vec<String>,
    undescribed: usize,
}

/// A whole record, which may yet be out of order.
struct Candidate {
    record: Record,
    offset: u64,
    junk_before: Option<u64>,
}

impl Scan {
    pub(super) fn new(lines: Lines) -> Self {
        Self {
            lines,
            next: 0,
            junk: None,
            ahead: None,
            trailing_junk: None,
            damage: Vec::new(),
            undescribed: 0,
        }
    }

    pub(super) fn seek(&mut self, mark: Mark) -> io::Result<()> {
        (self.next, self.junk, self.ahead) = (mark.position, None, None);
        self.lines.seek(mark.offset)
    }

    /// The next record and its offset.
    pub(super) fn record(&mut self) -> io::Result<Option<(Record, u64)>> {
        while let Some(Candidate { record, offset, junk_before }) = self.candidate()? {
            self.junk = self.junk.or(junk_before);
            if self.is_stray(record.position)? {
                self.junk.get_or_insert(offset);
                continue;
            }
            self.describe(offset, record.position);
            self.next = record.position + 1;
            return Ok(Some((record, offset)));
        }
        self.junk = self.junk.or(self.trailing_junk);
        Ok(None)
    }

    /// Whether a record repeats a position, or leaps over the record after it. Believing such a leap
    /// would turn one damaged digit into the loss of all that follows.
    fn is_stray(&mut self, position: u64) -> io::Result<bool> {
        if position <= self.next {
            return Ok(position < self.next);
        }
        self.ahead = self.candidate()?;
        let skipped = self.next..position;
        Ok(self.ahead.as_ref().is_some_and(|ahead| skipped.contains(&ahead.record.position)))
    }

    fn candidate(&mut self) -> io::Result<Option<Candidate>> {
        if self.ahead.is_some() {
            return Ok(self.ahead.take());
        }
        while let Some((offset, found)) = self.lines.next()? {
            match found {
                Found::Junk => _ = self.trailing_junk.get_or_insert(offset),
                Found::Record(record) => {
                    return Ok(Some(Candidate {
                        record,
                        offset,
                        junk_before: self.trailing_junk.take(),
                    }));
                }
            }
        }
        Ok(None)
    }

    /// Notes what is wrong before the record at `offset`, if anything.
    fn describe(&mut self, offset: u64, position: u64) {
        let junk = self.junk.take();
        if junk.is_none() && position == self.next {
            return;
        }
        if self.damage.len() == MAX_DESCRIBED {
            self.undescribed += 1;
            return;
        }
        let lost = match position - self.next {
            0 => "no record is lost".to_owned(),
            1 => format!("record {} is lost", self.next),
            _ => format!("records {} to {} are lost", self.next, position - 1),
        };
        self.damage.push(match junk {
            Some(start) => format!("Bytes {start} to {offset} of the log are damaged; {lost}."),
            None => format!("The log has a gap at byte {offset}; {lost}."),
        });
    }

    /// A sentence for each damaged place, once every record has been read.
    pub(super) fn into_damage(mut self) -> Vec<String> {
        if self.undescribed > 0 {
            self.damage.push(format!("{} more places in the log are damaged.", self.undescribed));
        }
        if let Some(start) = self.junk {
            self.damage.push(format!(
                "The log is damaged from byte {start} to its end; record {} and any after it are lost.",
                self.next
            ));
        }
        self.damage
    }
}
