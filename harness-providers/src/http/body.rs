//! Request bodies that share their bytes with the previous request's.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::{Buf, Bytes};
use http_body::{Frame, SizeHint};

/// Only the last block has room to spare, so it is closed at a quarter of the size of the rest,
/// within these bounds: little memory is idle, and a long body still takes few writes.
const LEAST_BLOCK_BYTES: usize = 12 << 10;
const MOST_BLOCK_BYTES: usize = 256 << 10;

/// Bytes that only grow, kept as blocks that any number of bodies can send without a copy.
#[derive(Default)]
pub(crate) struct Blocks {
    full: Vec<Bytes>,
    full_len: usize,
    last: Bytes,
}

impl Blocks {
    /// Lets `write` append each item. It also gets the offset at which its buffer starts.
    pub(crate) fn extend<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(T, &mut Vec<u8>, usize),
    ) {
        // This copies only if an earlier request still holds the block.
        let mut last = Vec::from(std::mem::take(&mut self.last));
        for item in items {
            write(item, &mut last, self.full_len);
            if last.len() >= (self.full_len / 4).clamp(LEAST_BLOCK_BYTES, MOST_BLOCK_BYTES) {
                self.full_len += last.len();
                self.full.push(std::mem::take(&mut last).into_boxed_slice().into());
            }
        }
        self.last = last.into();
    }

    /// All the bytes, with `insert` put in at each of the rising `offsets`.
    pub(crate) fn body(&self, offsets: &[usize], insert: &'static str) -> Body {
        let mut body = Body::default();
        let mut offsets = offsets.iter().peekable();
        let mut start = 0;
        for mut block in self.full.iter().chain([&self.last]).cloned() {
            while let Some(&offset) = offsets.next_if(|&&offset| offset < start + block.len()) {
                body.push(block.split_to(offset - start));
                body.push(insert);
                start = offset;
            }
            start += block.len();
            body.push(block);
        }
        body
    }
}

/// Pieces that are sent one after another, under one Content-Length.
#[derive(Default)]
pub(crate) struct Body {
    pieces: VecDeque<Bytes>,
    len: u64,
}

impl Body {
    pub(crate) fn pieces(&self) -> impl Iterator<Item = &Bytes> {
        self.pieces.iter()
    }

    pub(crate) fn replace_first_byte(&mut self, start: Vec<u8>) {
        if let Some(first) = self.pieces.front_mut() {
            first.advance(1);
            self.len = self.len - 1 + start.len() as u64;
            self.pieces.push_front(start.into());
        }
    }

    pub(crate) fn push(&mut self, piece: impl Into<Bytes>) {
        let piece = piece.into();
        if !piece.is_empty() {
            self.len += piece.len() as u64;
            self.pieces.push_back(piece);
        }
    }
}

impl http_body::Body for Body {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let piece = self.pieces.pop_front();
        self.len -= piece.as_ref().map_or(0, |piece| piece.len() as u64);
        Poll::Ready(piece.map(|piece| Ok(Frame::data(piece))))
    }

    fn is_end_stream(&self) -> bool {
        self.pieces.is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.len)
    }
}
