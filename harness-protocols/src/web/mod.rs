//! A loop behind a chat page: a request's body in, a stream of server-sent events out.
//!
//! The stored session is the truth. A client resends its whole history, and only its new message or
//! its decisions are taken from that. The price is that a page cannot seed or rewrite a conversation.
//!
//! ```text
//! vercel, ag_ui   a body           -> Incoming
//! start           Incoming         -> a run in the background, whose events `live` keeps
//! updates         the run's events -> what a page must change
//! vercel, ag_ui   those updates    -> the protocol's chunks, which `response` frames
//! ```

#[cfg(feature = "ag-ui")]
mod ag_ui;
mod incoming;
mod live;
mod response;
mod start;
mod updates;
#[cfg(feature = "vercel")]
mod vercel;

use std::fmt;
use std::sync::Arc;

use harness_core::session::{PendingCall, SessionError, Sessions};
use harness_core::store::StoreError;
use harness_core::{Event, Loop, Refusal, RunError, SessionId, Status, Task};

use live::LiveRuns;
pub use response::Body;

use crate::history::current_events;

/// The chats of all users with one agent. Make it once; clones are cheap and share its running chats.
///
/// Each run is a task on the tokio runtime, and goes on if its page goes away.
#[derive(Clone)]
pub struct Chats {
    agent: Loop,
    live: LiveRuns,
    page_tools: Arc<[String]>,
    #[cfg(feature = "ag-ui")]
    accepts_declared_tools: bool,
    describe_error: Arc<dyn Fn(&RunError) -> String + Send + Sync>,
}

impl Chats {
    /// Chats that are kept in `agent`'s store.
    pub fn new(agent: Loop) -> Self {
        Self {
            agent,
            live: LiveRuns::default(),
            page_tools: Arc::default(),
            #[cfg(feature = "ag-ui")]
            accepts_declared_tools: false,
            describe_error: Arc::new(|error| without_details(error.refusal(), error.status())),
        }
    }

    /// Names the loop's [external tools](harness_core::tool::external_tool) that the page carries
    /// out. It can give no other tool's result.
    #[must_use]
    pub fn page_tools(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { page_tools: names.into_iter().map(Into::into).collect(), ..self }
    }

    /// Offers the model the tools that an AG-UI request declares, too. Their descriptions are then
    /// the client's words in your agent's prompt.
    #[cfg(feature = "ag-ui")]
    #[must_use]
    pub fn accept_declared_tools(self) -> Self {
        Self { accepts_declared_tools: true, ..self }
    }

    /// Sets what a page is told of a run that did not finish. By default that is its status, or the
    /// reason for which a hook denied its prompt; the details go to `tracing`.
    #[must_use]
    pub fn describe_errors(
        self,
        describe: impl Fn(&RunError) -> String + Send + Sync + 'static,
    ) -> Self {
        Self { describe_error: Arc::new(describe), ..self }
    }

    /// The chats of one user, whom you have authenticated. Another user's chat of the same id is
    /// another chat.
    pub fn user(&self, owner: impl Into<String>) -> UserChats {
        UserChats {
            chats: self.clone(),
            owner: owner.into(),
            prepare: Arc::new(|task| task),
            may_approve: Arc::new(|_| true),
        }
    }
}

fn without_details(refusal: Option<&Refusal>, status: Status) -> String {
    match (refusal, status) {
        (Some(Refusal::Prompt { reason, .. }), _) => reason.clone(),
        (Some(_), _) => "The reply was withheld.".into(),
        (None, Status::Failed) => "Something went wrong. Try again.".into(),
        (None, status) => format!("The agent did not finish: {status}."),
    }
}

/// One user's chats, for one request.
#[derive(Clone)]
pub struct UserChats {
    chats: Chats,
    owner: String,
    prepare: Arc<dyn Fn(Task) -> Task + Send + Sync>,
    may_approve: Arc<MayApprove>,
}

type MayApprove = dyn Fn(&PendingCall) -> bool + Send + Sync;

impl UserChats {
    /// Adds to the task what differs from one request to the next, such as values, limits or
    /// [`output`](Task::output). It applies to a new message and to a decision alike.
    #[must_use]
    pub fn task(self, prepare: impl Fn(Task) -> Task + Send + Sync + 'static) -> Self {
        Self { prepare: Arc::new(prepare), ..self }
    }

    /// Sets which calls this user may approve: by default, all in their own chats. The page is not
    /// asked about the others, which wait until you answer them in [the session](Self::session_id).
    #[must_use]
    pub fn may_approve(self, may: impl Fn(&PendingCall) -> bool + Send + Sync + 'static) -> Self {
        Self { may_approve: Arc::new(may), ..self }
    }

    /// The id of the session that keeps a chat. Its owner is this user.
    pub fn session_id(&self, chat: &str) -> SessionId {
        SessionId::derive(&self.owner, chat)
    }

    /// Cancels a chat's run and waits for its end. Says whether this process had one.
    pub async fn cancel(&self, chat: &str) -> bool {
        let Some(run) = self.chats.live.get(&self.session_id(chat)) else { return false };
        run.cancel().await;
        true
    }

    fn sessions(&self) -> Sessions {
        self.chats.agent.sessions().owner(&self.owner)
    }

    /// The logged events from `position` on, without those that a rewind took back.
    async fn logged(&self, chat: &str, position: u64) -> Result<Vec<Event>, SessionError> {
        match current_events(&self.sessions(), self.session_id(chat).as_str(), position).await {
            Err(SessionError::Store(StoreError::NotFound { .. })) => Ok(Vec::new()),
            events => events,
        }
    }
}

impl fmt::Debug for Chats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Chats").field("agent", &self.agent).finish_non_exhaustive()
    }
}

impl fmt::Debug for UserChats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("UserChats").field("owner", &self.owner).finish_non_exhaustive()
    }
}
