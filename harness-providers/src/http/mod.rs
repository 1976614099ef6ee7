//! The HTTP client, request bodies and streams of events.
//!
//! Bodies share their bytes from one request to the next, and events are read in place. That keeps
//! the cost of a turn flat, at the price of holding a second, encoded copy of each conversation.

mod body;
mod bursts;
mod client;
#[cfg(feature = "bedrock")]
mod frames;
mod sse;

pub(crate) use body::{Blocks, Body};
pub(crate) use bursts::Bursts;
pub(crate) use client::{Clients, Network, is_loopback};
#[cfg(feature = "bedrock")]
pub(crate) use frames::FrameReader;
pub(crate) use sse::{Event, EventReader, MAX_EVENT_BYTES};

use crate::failure::Fallible;

/// Cuts a stream into events.
pub(crate) trait Reader: Send {
    /// Passes on each event that `bytes` completes.
    fn feed(&mut self, bytes: &[u8], on_event: &mut dyn FnMut(Event<'_>) -> Fallible) -> Fallible;

    /// Takes the end of the stream.
    fn finish(&mut self, on_event: &mut dyn FnMut(Event<'_>) -> Fallible) -> Fallible;
}
