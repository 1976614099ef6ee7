//! The HTTP client, request bodies and server-sent events.

mod body;
mod bursts;
mod client;
mod sse;

pub(crate) use body::{Blocks, Body};
pub(crate) use bursts::Bursts;
pub(crate) use client::{Clients, Network, is_loopback};
pub(crate) use sse::{Event, EventReader, MAX_EVENT_BYTES};
