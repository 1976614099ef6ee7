//! Carries events from a run to its reader.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use futures::task::AtomicWaker;

use super::{Event, EventKind};
use crate::lock;

/// A run waits for its reader, so only a tool's own threads can get this far ahead of one.
const MAX_UNREAD_PROGRESS: usize = 4096;
/// How many events a queue first makes room for. They come in bursts.
const BURST_EVENTS: usize = 32;

/// Events on their way to a run's reader.
#[derive(Clone, Default)]
pub(crate) struct EventQueue(Arc<Queue>);

#[derive(Default)]
struct Queue {
    is_read: AtomicBool,
    events: Mutex<VecDeque<Event>>,
    reader: AtomicWaker,
}

impl EventQueue {
    pub(crate) fn push(&self, event: impl FnOnce() -> Option<Event>) {
        let Some(event) = self.is_read().then(event).flatten() else {
            return;
        };
        let mut events = lock(&self.0.events);
        if events.capacity() == 0 {
            events.reserve(BURST_EVENTS);
        }
        if events.len() < MAX_UNREAD_PROGRESS || !matches!(event.kind, EventKind::Progress { .. }) {
            events.push_back(event);
        }
        drop(events);
        self.0.reader.wake();
    }

    pub(crate) fn pop(&self) -> Option<Event> {
        lock(&self.0.events).pop_front()
    }

    /// Whether events are kept. A run that is only awaited builds none.
    pub(crate) fn set_read(&self, is_read: bool) {
        self.0.is_read.store(is_read, Ordering::Relaxed);
    }

    pub(crate) fn is_read(&self) -> bool {
        self.0.is_read.load(Ordering::Relaxed)
    }

    /// Waits until the reader has seen every event, so that it can react before the run goes on.
    pub(crate) async fn drained(&self) {
        std::future::poll_fn(|task| {
            if !self.is_read() || lock(&self.0.events).is_empty() {
                return Poll::Ready(());
            }
            task.waker().wake_by_ref();
            Poll::Pending
        })
        .await;
    }

    /// The reader is awake, so the events that its own polling makes need not wake it again.
    pub(super) fn stop_waiting(&self) {
        self.0.reader.take();
    }

    /// Pops an event, or has `reader` woken by the next.
    pub(super) fn pop_or_wait(&self, reader: &Waker) -> Option<Event> {
        self.pop().or_else(|| {
            self.0.reader.register(reader);
            let mut events = lock(&self.0.events);
            // Runs wait for most of their time, and thousands may wait at once.
            if events.is_empty() {
                *events = VecDeque::new();
            }
            events.pop_front()
        })
    }
}
