//! Which of a session's logged events a client is shown.

use futures::TryStreamExt;
use harness_core::session::{SessionError, Sessions};
use harness_core::{Event, EventKind};

/// The logged events from `position` on, without those that a rewind took back.
pub(crate) async fn current_events(
    sessions: &Sessions,
    id: &str,
    position: u64,
) -> Result<Vec<Event>, SessionError> {
    let all: Vec<Event> = sessions.events(id, position).await?.try_collect().await?;
    // A redo goes back to before its undo, so reading from the end settles both.
    let (mut current, mut end) = (Vec::new(), u64::MAX);
    for event in all.into_iter().rev() {
        match event.kind {
            _ if event.position >= end => {}
            EventKind::Rewound { to, .. } => end = to,
            _ => current.push(event),
        }
    }
    current.reverse();
    Ok(current)
}
