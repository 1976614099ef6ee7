//! What the loop and a provider tell each other about a request that fails.

use super::{ModelError, Request};
use crate::Message;

/// Who sees to a request if it is refused.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Watch {
    /// No one, so the provider does what it can.
    None,
    /// The loop, which tries it plainer and logs the cure.
    Loop,
    /// The loop, and it is one of those tries, after a server fault that retries did not get past.
    AfterFault,
}

/// Stops the retries of a server fault that has had its share of them.
pub fn unless_suspect(request: &Request, error: ModelError) -> ModelError {
    let is_same_again = request.watch == Watch::AfterFault && error.is_server_fault();
    if is_same_again { error.with_retryable(false) } else { error }
}

/// The request without the reasoning that `error` blames, unless the loop will see to that.
pub fn without_stale_reasoning(request: &Request, error: &ModelError) -> Option<Request> {
    let messages = request.messages();
    let is_cure = request.watch == Watch::None
        && error.blames_reasoning()
        && messages.iter().any(Message::has_reasoning);
    is_cure.then(|| {
        request.clone().with_messages(messages.iter().filter_map(Message::without_reasoning))
    })
}

/// Whether the spend of each request that is made for this one is counted by itself.
pub fn is_accounted_for(request: &Request) -> bool {
    request.attempt.strong_count() > 0
}
