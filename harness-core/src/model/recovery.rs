//! What the loop and a provider tell each other about a request that fails.

use super::{ModelError, Request};
use crate::Message;

/// Who tries a request in another form if it is refused.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Recovery {
    /// The provider, as far as it can, since the request is not the loop's own.
    ByProvider,
    /// The loop, which tries it plainer and logs the cure.
    ByLoop,
    /// The loop, and it is one of those tries, after a server fault that retries did not get past.
    AfterFault,
}

/// Marks a server fault as not worth retrying, if the loop has already seen retries fail to get
/// past it.
pub fn limit_fault_retries(request: &Request, error: ModelError) -> ModelError {
    let is_same_again = request.recovery == Recovery::AfterFault && error.is_server_fault();
    if is_same_again { error.with_retryable(false) } else { error }
}

/// The request without the reasoning that `error` blames, unless the loop will see to that.
pub fn without_stale_reasoning(request: &Request, error: &ModelError) -> Option<Request> {
    let messages = request.messages();
    let is_cure = request.recovery == Recovery::ByProvider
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
