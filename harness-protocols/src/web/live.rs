//! The runs that are under way in this process, each with its events so far. Any number of readers
//! can follow one from its start, and a slow reader holds up nobody; the price is the memory.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use harness_core::{Event, EventKind, RunHandle, SessionId};
use tokio::sync::watch;

/// Past this many events, those that only refresh what a page shows are dropped.
const MANY_EVENTS: usize = 100_000;

#[derive(Clone, Default)]
pub(super) struct LiveRuns(Arc<Mutex<HashMap<SessionId, LiveRun>>>);

#[derive(Clone)]
pub(super) struct LiveRun {
    /// Tells the request that started it from other requests.
    pub(super) request: String,
    /// Where its prompt is in the log, at the earliest.
    pub(super) prompt_at: u64,
    /// Where the log stood when it started, after which its events are here.
    pub(super) began_at: u64,
    pub(super) page_tools: Arc<[String]>,
    /// Absent for a run that is over, and is only told again.
    pub(super) handle: Option<RunHandle>,
    pub(super) feed: watch::Receiver<Feed>,
}

#[derive(Default)]
pub(super) struct Feed {
    pub(super) events: Vec<Event>,
    /// Set once the session is closed, so that a page can answer at once.
    pub(super) ending: Option<Ending>,
}

#[derive(Clone)]
pub(super) enum Ending {
    Done,
    Paused,
    Cancelled,
    /// With what the page is told.
    Error(String),
}

impl Feed {
    pub(super) fn push(&mut self, event: Event) {
        let is_kept = match event.kind {
            EventKind::Subagent { .. } | EventKind::Warning { .. } => false,
            EventKind::Progress { .. } | EventKind::PartialOutput { .. } => {
                self.events.len() < MANY_EVENTS
            }
            _ => true,
        };
        self.events.extend(is_kept.then_some(event));
    }
}

impl LiveRun {
    pub(super) async fn cancel(mut self) {
        self.handle.iter().for_each(RunHandle::cancel);
        // An error means that the run's task is gone, which is an end too.
        drop(self.feed.wait_for(|feed| feed.ending.is_some()).await);
    }
}

impl LiveRuns {
    pub(super) fn get(&self, session: &SessionId) -> Option<LiveRun> {
        self.with(|runs| runs.get(session).cloned())
    }

    /// Lists the run until the result is dropped.
    pub(super) fn list(&self, session: SessionId, run: LiveRun) -> Registration {
        let registration = Registration(self.clone(), session, run.feed.clone());
        self.with(|runs| runs.insert(registration.1.clone(), run));
        registration
    }

    fn with<T>(&self, change: impl FnOnce(&mut HashMap<SessionId, LiveRun>) -> T) -> T {
        change(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

pub(super) struct Registration(LiveRuns, SessionId, watch::Receiver<Feed>);

impl Drop for Registration {
    fn drop(&mut self) {
        let Self(runs, session, feed) = self;
        runs.with(|runs| {
            // The session's next run may have been listed already.
            if runs.get(session).is_some_and(|run| run.feed.same_channel(feed)) {
                runs.remove(session);
            }
        });
    }
}
