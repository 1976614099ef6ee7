//! A file as a stream that a search can take: UTF-8, with an LF in each ending.

use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use harness_core::workspace::WalkEntry;

use super::Format;
use crate::notebook;

/// How much of the file is looked at to tell how it was saved.
const START: usize = 64 * 1024;
/// A larger notebook is searched as the JSON that it is.
const MAX_NOTEBOOK: usize = 64 << 20;

/// `buffer` holds the file's start, and is there to be used again.
pub(crate) fn searchable<'a>(
    entry: &'a dyn WalkEntry,
    buffer: &'a mut Vec<u8>,
) -> io::Result<Box<dyn Read + 'a>> {
    let mut file = entry.open()?;
    buffer.clear();
    buffer.reserve(START);
    let wanted = if notebook::is_notebook_path(entry.path()) { MAX_NOTEBOOK } else { START };
    let whole = file.by_ref().take(wanted as u64).read_to_end(buffer)? < wanted;
    // Its lines must be the ones that Read shows.
    if let Some(cells) = notebook::cells(entry.path(), buffer) {
        return Ok(Box::new(io::Cursor::new(cells)));
    }
    let start = &buffer[..];
    let mut stream: Box<dyn Read> =
        if whole { Box::new(start) } else { Box::new(start.chain(file)) };
    let Some(format) = Format::of_start(start, whole) else { return Ok(stream) };
    if format.unusual_encoding().is_some() {
        let mut builder = DecodeReaderBytesBuilder::new();
        stream = Box::new(builder.encoding(Some(format.encoding)).strip_bom(true).build(stream));
    }
    if !start.contains(&b'\n') && start[..start.len().saturating_sub(1)].contains(&b'\r') {
        stream = Box::new(CrAsLf(stream));
    }
    Ok(stream)
}

struct CrAsLf<R>(R);

impl<R: Read> Read for CrAsLf<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.0.read(buffer)?;
        buffer[..len].iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        Ok(len)
    }
}
