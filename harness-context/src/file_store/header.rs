//! The first line of a log.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::time::UNIX_EPOCH;

use harness_core::store::{FORMAT, SessionInfo, StoreError, StoredSession};
use serde::Deserialize;
use serde_json::Value;

use super::disk::{Paths, cannot};
use super::lines::{Found, Lines};

const MAX_BYTES: u64 = 1 << 20;
const BOM: &[u8] = "\u{feff}".as_bytes();

pub(super) struct Header {
    pub(super) stored: StoredSession,
    /// Whether the line is unreadable, so that `stored` is made up.
    pub(super) lost: bool,
    /// Where the records start.
    pub(super) end: u64,
}

pub(super) fn encode(info: &SessionInfo) -> Result<Vec<u8>, StoreError> {
    let mut line = serde_json::to_vec(info).map_err(StoreError::backend)?;
    line.push(b'\n');
    if line.len() as u64 > MAX_BYTES {
        return Err(StoreError::backend("a session's owner and labels may take 1 MiB in all"));
    }
    Ok(line)
}

/// Reads from a file that was just opened.
pub(super) fn read(paths: &Paths, file: &File) -> Result<Header, StoreError> {
    let (header, refusal) = inspect(paths, file)?;
    refusal.map_or(Ok(header), Err)
}

/// What can be made of the first line, and the reason, if any, why the log cannot be used.
fn inspect(paths: &Paths, file: &File) -> Result<(Header, Option<StoreError>), StoreError> {
    let failed = cannot("read", &paths.log);
    let (start, line) = first_line(file).map_err(&failed)?;
    let mut values = serde_json::Deserializer::from_slice(&line).into_iter::<Value>();
    let value = values.next().and_then(Result::ok).unwrap_or_default();
    let refusal = match value.get("format") {
        Some(format) if format.as_u64().is_none_or(|format| format > FORMAT.into()) => {
            Some(StoreError::newer(&paths.id, format!("format {:.40}", format.to_string())))
        }
        _ => reshaped(&line).map(|how| failed(io::Error::new(io::ErrorKind::InvalidData, how))),
    };

    let updated = file.metadata().and_then(|metadata| metadata.modified()).map_err(failed)?;
    let (mut info, lost, end) = match SessionInfo::deserialize(value) {
        Ok(info) => (info, false, start + values.byte_offset() as u64),
        // The caller's owner is not taken in its place, or anyone could claim the session.
        Err(_) => (SessionInfo::new(paths.id.clone()), true, 0),
    };
    info.id = paths.id.clone();
    if lost {
        info.created_ms =
            updated.duration_since(UNIX_EPOCH).map_or(0, |age| age.as_millis() as u64);
    }
    Ok((Header { stored: StoredSession::new(info, updated), lost, end }, refusal))
}

/// How an editor has saved a log, if that makes it unusable.
fn reshaped(first_line: &[u8]) -> Option<&'static str> {
    match first_line.trim_ascii() {
        [0xff, 0xfe, b'{', 0, ..] | [0xfe, 0xff, 0, b'{', ..] => {
            Some("it was saved as UTF-16; save it as UTF-8")
        }
        b"{" if first_line.ends_with(b"\n") => {
            Some("it was saved with indentation; `jq -c .` puts each record on one line")
        }
        _ => None,
    }
}

/// The first line that is not blank, and its offset.
fn first_line(file: &File) -> io::Result<(u64, Vec<u8>)> {
    let mut reader = BufReader::with_capacity(1024, file.take(MAX_BYTES));
    let mut start = 0;
    loop {
        let mut line = Vec::new();
        let length = reader.read_until(b'\n', &mut line)?;
        let text = line.strip_prefix(BOM).unwrap_or(&line);
        let text = &text[text.iter().take_while(|&&byte| byte == 0).count()..];
        if length == 0 || !text.trim_ascii().is_empty() {
            return Ok(((start + length - text.len()) as u64, text.to_vec()));
        }
        start += length;
    }
}

/// A log that cannot be used is listed, or the one before it would pass for the latest. A file with
/// no header is listed only if it soon has a record, as it may be no session at all.
pub(super) fn to_list(paths: &Paths) -> Result<Option<StoredSession>, StoreError> {
    let file = paths.open_to_read()?;
    let (header, refusal) = inspect(paths, &file)?;
    if !header.lost || refusal.is_some() {
        return Ok(Some(header.stored));
    }
    let failed = cannot("read", &paths.log);
    let mut lines = Lines::new(file, 0..MAX_BYTES).map_err(&failed)?;
    while let Some((_, found)) = lines.next().map_err(&failed)? {
        if matches!(found, Found::Record(_)) {
            return Ok(Some(header.stored));
        }
    }
    Ok(None)
}
