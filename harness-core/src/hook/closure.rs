//! A hook for one event, made of a closure.

use std::fmt;
use std::sync::Arc;

use futures::future::BoxFuture;

use super::{BeforeReply, HookResult};

/// Makes a hook of an async closure. The type of its parameter says which event it gets.
///
/// ```
/// use harness_core::hook::{BeforeReply, hook_fn};
///
/// let no_promises = hook_fn(async |reply: &mut BeforeReply| {
///     if reply.text().contains("guarantee") {
///         reply.send_back("Promise nothing.");
///     }
///     Ok(())
/// })
/// .hold_text();
/// ```
///
/// The closure is cloned for each event, so share what it counts or collects through an `Arc`.
pub fn hook_fn<E: 'static, F>(handle: F) -> FnHook<E>
where
    F: AsyncFnOnce(&mut E) -> HookResult + for<'a> Handler<'a, E> + Clone + Send + Sync + 'static,
{
    FnHook {
        name: std::any::type_name::<F>().into(),
        holds_text: false,
        handle: Arc::new(move |event| handle.clone().start(event)),
    }
}

/// An async closure whose future is `Send`, which `AsyncFnOnce` alone cannot say.
pub trait Handler<'a, E: 'a> {
    fn start(self, event: &'a mut E) -> BoxFuture<'a, HookResult>;
}

impl<'a, E: 'a, F, Fut> Handler<'a, E> for F
where
    F: FnOnce(&'a mut E) -> Fut,
    Fut: Future<Output = HookResult> + Send + 'a,
{
    fn start(self, event: &'a mut E) -> BoxFuture<'a, HookResult> {
        Box::pin(self(event))
    }
}

/// A hook made by [`hook_fn`].
pub struct FnHook<E> {
    pub(super) name: String,
    pub(super) holds_text: bool,
    pub(super) handle: Arc<Handle<E>>,
}

type Handle<E> = dyn for<'a> Fn(&'a mut E) -> BoxFuture<'a, HookResult> + Send + Sync;

impl<E> FnHook<E> {
    /// Sets what refusals and failures call it.
    #[must_use]
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }
}

impl FnHook<BeforeReply> {
    /// Keeps every reply from the run's reader until it has passed; see
    /// [`Hook::holds_text`](super::Hook::holds_text).
    #[must_use]
    pub fn hold_text(self) -> Self {
        Self { holds_text: true, ..self }
    }
}

impl<E> Clone for FnHook<E> {
    fn clone(&self) -> Self {
        Self { name: self.name.clone(), holds_text: self.holds_text, handle: self.handle.clone() }
    }
}

impl<E> fmt::Debug for FnHook<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("FnHook").field(&self.name).finish()
    }
}
