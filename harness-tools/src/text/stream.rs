//! A file as a stream that a search can take: UTF-8, with an LF in each ending.

use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::Format;

/// How much of the file is looked at to tell how it was saved.
const START: usize = 64 * 1024;

/// `buffer` holds the file's start, and is there to be used again.
pub(crate) fn searchable<'a>(
    mut file: impl Read + 'a,
    buffer: &'a mut Vec<u8>,
) -> io::Result<Box<dyn Read + 'a>> {
    buffer.clear();
    buffer.reserve(START);
    let whole = file.by_ref().take(START as u64).read_to_end(buffer)? < START;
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
