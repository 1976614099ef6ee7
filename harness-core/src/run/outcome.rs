//! What a run gives when it is over: an [`Outcome`], or a [`RunError`] that holds one.

use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::{Refusal, Status};
use crate::model::ModelError;
use crate::session::{PendingCall, SessionError};
use crate::{BoxError, BuildError, Cost, Evidence, Message, SessionId, Spend, Usage};

/// How a run ended, and what it said and spent.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub(crate) status: Status,
    pub(crate) reason: String,
    pub(crate) refusal: Option<Refusal>,
    pub(crate) agent: Option<String>,
    pub(crate) payloads: Vec<(String, Arc<Value>)>,
    pub(crate) session: SessionId,
    pub(crate) end_position: Option<u64>,
    pub(crate) text: String,
    pub(crate) evidence: Option<Arc<Evidence>>,
    pub(crate) turns: u32,
    pub(crate) spend: Spend,
    pub(crate) session_spend: Spend,
    pub(crate) duration: Duration,
    pub(crate) messages: Arc<Vec<Message>>,
    pub(crate) new_messages: Vec<Message>,
    pub(crate) pending: Vec<PendingCall>,
    pub(crate) undelivered: Vec<Message>,
    pub(crate) warnings: Vec<String>,
}

impl Outcome {
    /// How it ended.
    pub fn status(&self) -> Status {
        self.status
    }

    /// Why, in a line. It is empty for a run that is done.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// What a guard refused, if that is why it [halted](Status::Halted).
    pub fn refusal(&self) -> Option<&Refusal> {
        self.refusal.as_ref()
    }

    /// The agent that has the conversation, if it was [handed over](crate::LoopBuilder::handoff).
    pub fn agent(&self) -> Option<&str> {
        self.agent.as_deref()
    }

    /// The [payloads](crate::ToolOutput::with_payload) of its calls since it was started or
    /// resumed, each with its call's id.
    pub fn payloads(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.payloads.iter().map(|(id, payload)| (id.as_str(), &**payload))
    }

    /// The text of the run's last reply.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether checks outside the model passed; `None` if the run was given none.
    pub fn verified(&self) -> Option<bool> {
        self.evidence.as_ref().map(|_| self.status == Status::Verified)
    }

    /// What the checks showed when they last ran; `None` if the run was given none.
    pub fn evidence(&self) -> Option<&Evidence> {
        self.evidence.as_deref()
    }

    /// The id of its session. A run that was given none has one only to tell its events apart.
    pub fn session_id(&self) -> &SessionId {
        &self.session
    }

    /// How many replies it had, counting those before a resume.
    pub fn turns(&self) -> u32 {
        self.turns
    }

    /// The tokens that it used, counting failed attempts and those before a resume.
    pub fn usage(&self) -> Usage {
        self.spend.usage
    }

    /// What they cost; `None` if a price is not known.
    pub fn cost(&self) -> Option<Cost> {
        self.spend.cost
    }

    /// Both together.
    pub fn spend(&self) -> Spend {
        self.spend
    }

    /// What all the runs of its session have spent, this one included.
    pub fn session_spend(&self) -> Spend {
        self.session_spend
    }

    /// How long it took, since it was started or resumed.
    pub fn duration(&self) -> Duration {
        self.duration
    }

    /// The whole conversation, as the model would next see it.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// What it added to the conversation, from its prompt on. Once a stored session has been
    /// compacted these are only the latest, as its log has the rest.
    pub fn new_messages(&self) -> &[Message] {
        &self.new_messages
    }

    /// The calls that wait for an [answer](crate::Session::answer).
    pub fn pending(&self) -> &[PendingCall] {
        &self.pending
    }

    /// Steering messages and follow-ups that the run ended too early to deliver.
    pub fn undelivered(&self) -> &[Message] {
        &self.undelivered
    }

    /// Its first 100 [warnings](crate::EventKind::Warning) since it was started or resumed, such as
    /// of settings that were withheld. Its subagents' are only in its events.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

/// A run that neither finished nor paused.
pub struct RunError {
    pub(crate) outcome: Box<Outcome>,
    pub(crate) failure: Option<Failure>,
}

impl RunError {
    /// How it ended.
    pub fn status(&self) -> Status {
        self.outcome.status
    }

    /// What a guard refused, if that is why it [halted](Status::Halted).
    pub fn refusal(&self) -> Option<&Refusal> {
        self.outcome.refusal()
    }

    /// What it said and spent on the way.
    pub fn outcome(&self) -> &Outcome {
        &self.outcome
    }

    /// The same, owned.
    pub fn into_outcome(self) -> Outcome {
        *self.outcome
    }

    /// What broke, for a run that [failed](Status::Failed).
    pub fn failure(&self) -> Option<&Failure> {
        self.failure.as_ref()
    }
}

/// Leaves the conversation out, since `main` prints this for an error that it returns.
impl fmt::Debug for RunError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RunError")
            .field("status", &self.outcome.status)
            .field("reason", &self.outcome.reason)
            .field("session", &self.outcome.session)
            .field("failure", &self.failure)
            .finish_non_exhaustive()
    }
}

impl fmt::Display for RunError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.outcome.reason)
    }
}

impl Error for RunError {
    /// The message is the failure's own, so the chain goes on from what caused that.
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.failure.as_ref()?.source()
    }
}

/// What broke.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Failure {
    /// The task cannot run as it was set up.
    #[error(transparent)]
    Setup(#[from] BuildError),
    /// The session could not be opened or written.
    #[error(transparent)]
    Session(#[from] SessionError),
    /// The model gave no reply.
    #[error(transparent)]
    Model(#[from] ModelError),
    /// Its replies kept having neither text nor calls.
    #[error("the model's replies keep being empty; try again, or try another model")]
    EmptyReplies,
    /// Its replies kept being cut short.
    #[error(
        "the model's replies keep being cut off by the output limit; raise it, or ask for less"
    )]
    CutReplies,
    /// The request does not fit the window, and compaction cannot make it.
    #[error(
        "the request has about {tokens} tokens, {prefix_tokens} of them tools and system prompt, and cannot be made to fit the window of {window}; shorten those or the prompt, or set a larger window"
    )]
    #[non_exhaustive]
    TooLong {
        /// The size of the request.
        tokens: u64,
        /// How much of it the tools and the system prompt take.
        prefix_tokens: u64,
        /// The model's window.
        window: u64,
    },
    /// A compaction by hand was not carried out.
    #[error("the session was not compacted: {0}")]
    NotCompacted(String),
    /// A hook failed at a point where that ends the run.
    #[error("the hook {hook} failed at {event}: {source}")]
    #[non_exhaustive]
    Hook {
        /// The hook's name.
        hook: String,
        /// The method that failed.
        event: &'static str,
        /// Its error.
        source: BoxError,
    },
    /// A tool gave a [fatal](crate::ToolError::fatal) error.
    #[error("the tool {tool} ended the run")]
    #[non_exhaustive]
    Tool {
        /// The tool's name.
        tool: String,
        /// Its error.
        source: BoxError,
    },
    /// It kept writing its calls as text, which is never run.
    #[error(
        "the model keeps writing its tool calls as text, so none ran; check the server's \
         tool-call parser and chat template, or try another model"
    )]
    CallsAsText,
}
