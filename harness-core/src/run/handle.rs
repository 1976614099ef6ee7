//! [`RunHandle`]: cancels a run, or sends it messages, from outside.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use tokio_util::sync::CancellationToken;

use crate::{Message, SessionId, lock};

const MAX_WAITING: usize = 1000;

/// Cancels or steers a run from anywhere. Clones are cheap.
#[derive(Clone, Debug)]
pub struct RunHandle {
    session: SessionId,
    pub(crate) token: CancellationToken,
    inbox: Arc<Mutex<Inbox>>,
}

#[derive(Debug, Default)]
struct Inbox {
    steering: VecDeque<Message>,
    follow_ups: VecDeque<Message>,
    closed: bool,
}

/// Why a run did not take a message. Each variant hands it back.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SendError {
    /// The run is over.
    #[error("the run has ended; start another with this message")]
    Ended(Message),
    /// Too many are waiting.
    #[error("{MAX_WAITING} messages are waiting already")]
    Full(Message),
    /// It cannot be sent as the user's words.
    #[error("the message is empty, or is not the user's")]
    Invalid(Message),
}

impl RunHandle {
    pub(crate) fn new(session: SessionId) -> Self {
        Self { session, token: CancellationToken::new(), inbox: Arc::default() }
    }

    /// The id of the run's session.
    pub fn session_id(&self) -> &SessionId {
        &self.session
    }

    /// Stops the run. Its calls get truthful results, and its session can be resumed.
    pub fn cancel(&self) {
        self.token.cancel();
    }

    /// Gives the model a message with its next request. Calls under way finish first.
    pub fn steer(&self, message: impl Into<Message>) -> Result<(), SendError> {
        self.send(message.into(), |inbox| &mut inbox.steering)
    }

    /// Gives the model a message once it is done with all before it, under the same limits.
    pub fn follow_up(&self, message: impl Into<Message>) -> Result<(), SendError> {
        self.send(message.into(), |inbox| &mut inbox.follow_ups)
    }

    fn send(
        &self,
        message: Message,
        queue: fn(&mut Inbox) -> &mut VecDeque<Message>,
    ) -> Result<(), SendError> {
        let mut inbox = lock(&self.inbox);
        if !message.is_prompt() {
            Err(SendError::Invalid(message))
        } else if inbox.closed {
            Err(SendError::Ended(message))
        } else if inbox.steering.len() + inbox.follow_ups.len() >= MAX_WAITING {
            Err(SendError::Full(message))
        } else {
            // Only the user's own words make the model go on, so a note is sent as those.
            queue(&mut inbox).push_back(Message::new(message.role(), message.content().to_vec()));
            Ok(())
        }
    }

    /// The next steering message. It stays in the inbox until it is [`delivered`](Self::delivered).
    pub(crate) fn steering(&self) -> Option<Message> {
        lock(&self.inbox).steering.front().cloned()
    }

    pub(crate) fn delivered(&self) {
        lock(&self.inbox).steering.pop_front();
    }

    /// The task is done. Unless a message is waiting, none is taken from now on. Says if that is
    /// so.
    pub(crate) fn close_if_idle(&self) -> bool {
        let inbox = &mut *lock(&self.inbox);
        if inbox.steering.is_empty() {
            inbox.steering.extend(inbox.follow_ups.pop_front());
        }
        inbox.closed = inbox.steering.is_empty();
        inbox.closed
    }

    /// Takes no more, and gives back what was never delivered.
    pub(crate) fn close(&self) -> Vec<Message> {
        let left =
            std::mem::replace(&mut *lock(&self.inbox), Inbox { closed: true, ..Inbox::default() });
        left.steering.into_iter().chain(left.follow_ups).collect()
    }
}
