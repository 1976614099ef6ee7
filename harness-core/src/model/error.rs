//! [`ModelError`]: why a request got no reply, and whether to try again.

use std::error::Error;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::{BoxError, Spend};

/// Why a request got no reply.
#[derive(Debug)]
pub struct ModelError(Box<Details>);

#[derive(Debug)]
struct Details {
    kind: ModelErrorKind,
    message: String,
    retryable: bool,
    retry_after: Option<Duration>,
    http_status: Option<u16>,
    spend: Option<Spend>,
    /// Whether a run has counted the spend, as an error passes through many hands.
    counted: AtomicBool,
    source: Option<BoxError>,
}

/// What kind of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ModelErrorKind {
    /// The key is missing, wrong or not allowed to do this.
    Authentication,
    /// Too many requests for now.
    RateLimit,
    /// The account's credit or spending limit is used up.
    Quota,
    /// The server is overloaded or failed.
    Overloaded,
    /// The server could not be reached.
    Connection,
    /// The request does not fit the model's window. The loop compacts and tries again.
    ContextTooLong,
    /// The server will never accept this request.
    BadRequest,
    /// The provider declined to answer.
    Refusal,
    /// The reply stopped early, went silent or could not be read.
    BrokenStream,
    /// It was not sent, as it does not fit a limit or [budget](crate::Budget) of tokens.
    TokenBudget,
    /// It was not sent, as it does not fit a limit or [budget](crate::Budget) of money.
    CostBudget,
    /// Anything else.
    Other,
}

impl ModelError {
    /// An error whose `message` is one line: the cause and, if there is one, the cure.
    pub fn new(kind: ModelErrorKind, message: impl Into<String>) -> Self {
        use ModelErrorKind::*;
        Self(Box::new(Details {
            kind,
            message: message.into(),
            retryable: matches!(kind, RateLimit | Overloaded | Connection | BrokenStream),
            retry_after: None,
            http_status: None,
            spend: None,
            counted: AtomicBool::new(false),
            source: None,
        }))
    }

    /// Overrides whether trying again can succeed, which otherwise follows from the kind.
    pub fn with_retryable(mut self, retryable: bool) -> Self {
        self.0.retryable = retryable;
        self
    }

    /// Sets the wait that the server asked for.
    pub fn with_retry_after(mut self, wait: Duration) -> Self {
        self.0.retry_after = Some(wait);
        self
    }

    /// Sets the HTTP status that the server answered with.
    pub fn with_http_status(mut self, status: u16) -> Self {
        self.0.http_status = Some(status);
        self
    }

    /// The HTTP status that the server answered with, if it answered.
    pub fn http_status(&self) -> Option<u16> {
        self.0.http_status
    }

    /// Sets what the failed attempt used. It counts towards the run's limits.
    pub fn with_spend(mut self, spend: Spend) -> Self {
        self.0.spend = Some(spend);
        self
    }

    /// Keeps the underlying error.
    pub fn with_source(mut self, source: impl Into<BoxError>) -> Self {
        self.0.source = Some(source.into());
        self
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ModelErrorKind {
        self.0.kind
    }

    /// Whether the same request can succeed later.
    pub fn is_retryable(&self) -> bool {
        self.0.retryable
    }

    /// The wait that the server asked for.
    pub fn retry_after(&self) -> Option<Duration> {
        self.0.retry_after
    }

    /// What the failed attempt used.
    pub fn spend(&self) -> Option<Spend> {
        self.0.spend
    }

    pub(crate) fn is_counted(&self) -> bool {
        self.0.counted.load(Ordering::Relaxed)
    }

    /// The spend, for the first who asks.
    pub(crate) fn take_uncounted(&self) -> Option<Spend> {
        self.0.spend.filter(|_| !self.0.counted.swap(true, Ordering::Relaxed))
    }
}

impl fmt::Display for ModelError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl Error for ModelError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}
