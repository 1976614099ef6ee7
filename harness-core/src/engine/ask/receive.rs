//! Waits for a reply, and streams it to the run's reader as it comes.

use std::pin::pin;
use std::sync::{Arc, Mutex};

use crate::engine::{Scope, Step};
use crate::markup::{Expectations, ReplyStream};
use crate::model::{Delta, ModelError, ModelErrorKind, Reply, Request};
use crate::{Spend, TypedAnswer, lock};

pub(super) fn expected(scope: &Scope) -> Expectations {
    let json = scope.setup.hooks.iter().any(TypedAnswer::is);
    Expectations { tools: scope.setup.prefix.specs.clone(), json }
}

/// Sends `request`, and shows the reader its reply as that comes, unless a hook holds the text
/// back.
pub(super) async fn streamed(
    scope: &Scope,
    request: Request,
) -> Step<Result<(Reply, Spend), ModelError>> {
    let stream = Arc::new(Mutex::new(ReplyStream::new(scope.run.clone(), expected(scope))));
    let (listener, is_held) = (stream.clone(), scope.setup.holds_text());
    let request = request.with_listener(move |delta| {
        if !is_held || matches!(delta, Delta::Retry(_)) {
            lock(&listener).push(delta)
        }
    });
    let outcome = unstreamed(scope, request).await?;
    if let (Ok((reply, _)), false) = (&outcome, is_held) {
        lock(&stream).finish(reply);
    }
    Ok(outcome)
}

/// Sends `request`, and shows the reader nothing of its reply.
pub(super) async fn unstreamed(
    scope: &Scope,
    request: Request,
) -> Step<Result<(Reply, Spend), ModelError>> {
    // Pinned here, or each function that wraps it would make room for a copy.
    let sent = pin!(request.send_unlogged(&*scope.setup.model));
    Ok(scope.wait(scope.setup.limits.model_time, sent).await?.unwrap_or_else(|fault| {
        Err(ModelError::new(ModelErrorKind::Other, format!("the model {fault}")))
    }))
}

/// Gives the reader the text of a reply that was not streamed.
pub(super) fn show_whole(scope: &Scope, reply: &Reply) {
    ReplyStream::new(scope.run.clone(), expected(scope)).finish(reply);
}
