//! Sessions: opening, listing, forking, answering and rewinding them.
//!
//! A session is an append-only log, and what the model sees is a pure function of it. So any
//! process can resume one, and compaction or a rewind loses nothing. The price is that a log only
//! grows; checkpoints let a resume read just the part that is still in use.

// `entry` is the stored format. The `journal` appends entries at the log's `tail`, and `load` reads
// them back. Both fold them into a `state`, whose parts are the `history`, the run's `progress`,
// the `batch` of open calls and the files `touched`. `sessions`, `open` and `context` are what
// users hold.

pub(crate) mod batch;
mod context;
mod entry;
mod history;
mod id;
mod journal;
mod load;
mod open;
mod pending;
mod progress;
pub(crate) mod sessions;
mod state;
mod tail;
mod touched;
mod unknown_kind;
mod user_messages;
pub(crate) mod view;

use std::time::Duration;

pub use context::SessionContext;
pub(crate) use entry::{CallRef, Entry, PrefixPart};
pub(crate) use history::Source;
pub use id::{InvalidSessionId, SessionId};
pub(crate) use journal::Journal;
pub use open::Session;
pub use pending::{Answer, Needs, PendingCall};
pub(crate) use progress::{Due, Impasse, Progress};
pub use sessions::Sessions;

use crate::store::StoreError;

/// How long one operation of a store may take.
const STORE_TIME: Duration = Duration::from_secs(120);

/// Why something could not be done to a session.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SessionError {
    /// The store refused or failed.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The id cannot name a session.
    #[error(transparent)]
    InvalidId(#[from] InvalidSessionId),
    /// It was closed through another clone.
    #[error("session {session} is closed; open it again")]
    #[non_exhaustive]
    Closed {
        /// Its id.
        session: SessionId,
    },
    /// It has no run to go on with.
    #[error("session {session} has no run to resume; give it a prompt")]
    #[non_exhaustive]
    NothingToResume {
        /// Its id.
        session: SessionId,
    },
    /// No call of this id waits for an answer.
    #[error("no call {call_id:?} waits for an answer")]
    #[non_exhaustive]
    NotPending {
        /// The id that was given.
        call_id: String,
    },
    /// The call has its answer.
    #[error("call {call_id:?} is already answered; resume the run")]
    #[non_exhaustive]
    AlreadyAnswered {
        /// The call's id.
        call_id: String,
    },
    /// An approval was given where a result is needed, or the reverse.
    #[error("call {call_id:?} waits for {}", if *.needs == Needs::Approval { "an approval, not a result" } else { "a result, not an approval" })]
    #[non_exhaustive]
    WrongAnswer {
        /// The call's id.
        call_id: String,
        /// What it waits for.
        needs: Needs,
    },
    /// The log does not reach that far.
    #[error("the log has no position {position}")]
    #[non_exhaustive]
    NoSuchPosition {
        /// The position that was given.
        position: u64,
    },
}

async fn in_time<T>(work: impl Future<Output = Result<T, StoreError>>) -> Result<T, StoreError> {
    let late = |_| StoreError::backend(format!("no answer in {} s", STORE_TIME.as_secs()));
    tokio::time::timeout(STORE_TIME, work).await.map_err(late)?
}
