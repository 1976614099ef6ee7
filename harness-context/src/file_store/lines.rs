//! Records as bytes: writing a line, and finding whole records in whatever a file now holds.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::ops::Range;

use harness_core::store::{Record, StoreError};
use serde::Deserialize;
use serde_json::value::RawValue;

const MAX_ENTRY_BYTES: usize = 256 << 20;
const MAX_LINE_BYTES: usize = MAX_ENTRY_BYTES + 1024;
/// How many places in one damaged line are tried as the start of a record.
const MAX_TRIES: usize = 1000;
/// No log grows this long, and positions must have room to rise.
const MAX_POSITION: u64 = u64::MAX / 2;
const RECORD_START: &[u8] = br#"{"position":"#;

/// Ends a line that is torn. If it was torn just after an object that looks like a record, the comma
/// keeps that object looking nested.
pub(super) const SEAL: &[u8] = b",\n";

#[derive(Deserialize)]
struct Line<'a> {
    position: u64,
    checkpoint: bool,
    #[serde(borrow)]
    entry: &'a RawValue,
}

/// Adds a record's line to `out`, refusing one that could not be read back.
pub(super) fn encode(record: &Record, out: &mut Vec<u8>) -> Result<(), StoreError> {
    let Record { position, checkpoint, json, .. } = record;
    if json.len() > MAX_ENTRY_BYTES {
        return Err(StoreError::backend(format!("record {position} is over the limit of 256 MiB")));
    }
    if *position >= MAX_POSITION {
        return Err(StoreError::backend(
            "the log's last position is damaged, and none is left after it; remove its last line",
        ));
    }
    if !json.starts_with('{')
        || json.contains('\n')
        || serde_json::from_str::<&RawValue>(json).is_err()
    {
        return Err(StoreError::backend(format!(
            "record {position} is not a JSON object on one line"
        )));
    }
    out.extend(format!(r#"{{"position":{position},"checkpoint":{checkpoint},"entry":"#).bytes());
    out.extend_from_slice(json.as_bytes());
    out.extend_from_slice(b"}\n");
    Ok(())
}

/// The record at the start of `bytes`, and its length.
fn decode(bytes: &[u8]) -> Option<(Record, usize)> {
    let mut values = serde_json::Deserializer::from_slice(bytes).into_iter::<Line>();
    let Line { position, checkpoint, entry } = values.next()?.ok()?;
    let plausible = entry.get().starts_with('{') && position < MAX_POSITION;
    plausible.then(|| (Record::new(position, checkpoint, entry.get()), values.byte_offset()))
}

/// Takes apart a line as [`encode`] wrote it, without looking into the entry.
fn split(line: &[u8]) -> Option<(u64, bool, &[u8])> {
    let rest = line.strip_prefix(RECORD_START)?.strip_suffix(b"}")?;
    let (digits, rest) = rest.split_at(memchr::memchr(b',', rest)?);
    let position = str::from_utf8(digits).ok()?.parse().ok().filter(|&at| at < MAX_POSITION)?;
    match rest.strip_prefix(br#","checkpoint":false,"entry":"#) {
        Some(entry) => Some((position, false, entry)),
        None => Some((position, true, rest.strip_prefix(br#","checkpoint":true,"entry":"#)?)),
    }
}

pub(super) enum Found {
    Record(Record),
    Junk,
}

/// Reads part of a file as records and junk, each with its offset.
pub(super) struct Lines {
    reader: BufReader<File>,
    unread: Range<u64>,
    piece: Vec<u8>,
    found: VecDeque<(u64, Found)>,
    at_line_start: bool,
    /// Whether every line so far was one record, just as [`encode`] writes it.
    pub(super) plain: bool,
    /// Whether an earlier reading found the file plain, so that entries need not be checked again.
    pub(super) trusted: bool,
}

impl Lines {
    pub(super) fn new(file: File, part: Range<u64>) -> io::Result<Self> {
        let mut reader = BufReader::with_capacity(64 << 10, file);
        reader.seek(SeekFrom::Start(part.start))?;
        Ok(Self {
            reader,
            unread: part,
            piece: Vec::new(),
            found: VecDeque::new(),
            at_line_start: true,
            plain: true,
            trusted: false,
        })
    }

    /// Goes on from a record's offset.
    pub(super) fn seek(&mut self, offset: u64) -> io::Result<()> {
        self.reader.seek(SeekFrom::Start(offset))?;
        self.unread.start = offset;
        self.found.clear();
        self.at_line_start = true;
        Ok(())
    }

    pub(super) fn next(&mut self) -> io::Result<Option<(u64, Found)>> {
        while self.found.is_empty() && !self.unread.is_empty() {
            let start = self.unread.start;
            let ending = self.read_piece()?;
            self.find_records(start, ending);
            if ending == Some(0) {
                self.found.push_back((self.unread.start - 1, Found::Junk));
                self.skip_nuls()?;
            }
            self.at_line_start = ending == Some(b'\n');
        }
        Ok(self.found.pop_front())
    }

    /// Reads up to a newline or a NUL, which no record holds, and gives that byte.
    fn read_piece(&mut self) -> io::Result<Option<u8>> {
        self.piece.clear();
        while self.piece.len() <= MAX_LINE_BYTES {
            let buffer = fill(&mut self.reader, &mut self.unread)?;
            let stop = memchr::memchr2(b'\n', 0, buffer);
            let ending = stop.map(|stop| buffer[stop]);
            self.piece.extend_from_slice(&buffer[..stop.unwrap_or(buffer.len())]);
            let used = stop.map_or(buffer.len(), |stop| stop + 1);
            self.consume(used);
            if ending.is_some() || used == 0 {
                return Ok(ending);
            }
        }
        Ok(None)
    }

    fn skip_nuls(&mut self) -> io::Result<()> {
        loop {
            let buffer = fill(&mut self.reader, &mut self.unread)?;
            match buffer.iter().take_while(|&&byte| byte == 0).count() {
                0 => return Ok(()),
                nuls => self.consume(nuls),
            }
        }
    }

    fn consume(&mut self, bytes: usize) {
        self.reader.consume(bytes);
        self.unread.start += bytes as u64;
    }

    /// Finds the records in the piece. In a sound log, it is exactly one.
    fn find_records(&mut self, start: u64, ending: Option<u8>) {
        let piece = self.piece.trim_ascii_end();
        let parts = split(piece);
        if self.trusted
            && let Some((position, checkpoint, entry)) = parts
            && let Ok(json) = str::from_utf8(entry)
        {
            return self
                .found
                .push_back((start, Found::Record(Record::new(position, checkpoint, json))));
        }
        let mut at = piece.len() - piece.trim_ascii_start().len();
        let mut after_junk = false;
        for _ in 0..MAX_TRIES {
            if at == piece.len() {
                return;
            }
            // An entry may hold an object that looks like a record, and damage can lay it bare.
            let may_be_nested = |length: usize| match piece.get(at + length) {
                _ if self.at_line_start && !after_junk => false,
                Some(next) => b",]}".contains(next),
                None => ending != Some(b'\n') && after_junk && b":,[".contains(&piece[at - 1]),
            };
            match decode(&piece[at..]).filter(|&(_, length)| !may_be_nested(length)) {
                Some((record, length)) => {
                    self.plain &= parts.is_some_and(|(.., entry)| entry.len() == record.json.len());
                    self.found.push_back((start + at as u64, Found::Record(record)));
                    at += length;
                }
                None => {
                    self.found.push_back((start + at as u64, Found::Junk));
                    (after_junk, self.plain) = (true, false);
                    let skip = memchr::memmem::find(&piece[at + 1..], RECORD_START);
                    at = skip.map_or(piece.len(), |skip| at + 1 + skip);
                }
            }
        }
        self.found.push_back((start + at as u64, Found::Junk));
    }
}

/// The buffered bytes that lie in `unread`, which is emptied if the file ends early.
fn fill<'a>(reader: &'a mut BufReader<File>, unread: &mut Range<u64>) -> io::Result<&'a [u8]> {
    let buffer = reader.fill_buf()?;
    if buffer.is_empty() {
        unread.end = unread.start;
    }
    Ok(&buffer[..(buffer.len() as u64).min(unread.end.saturating_sub(unread.start)) as usize])
}
