//! [`Approver`]: who is asked about a call that needs approval.

use async_trait::async_trait;
use serde_json::Value;

use super::PermissionRequest;

/// Answers for calls that need approval, one at a time. An async closure is one.
///
/// ```
/// use harness_core::permission::{Approval, Approver, PermissionRequest};
///
/// fn only_tests() -> impl Approver {
///     async |call: PermissionRequest| match call.input()["command"].as_str() {
///         Some("cargo test") => Approval::Approve,
///         _ => Approval::deny("only `cargo test` may run"),
///     }
/// }
/// ```
#[async_trait]
pub trait Approver: Send + Sync + 'static {
    /// Says what becomes of the call. One that panics or takes too long denies.
    async fn approve(&self, call: PermissionRequest) -> Approval;
}

#[async_trait]
impl<F, Fut> Approver for F
where
    F: FnOnce(PermissionRequest) -> Fut + Clone + Send + Sync + 'static,
    Fut: Future<Output = Approval> + Send,
{
    async fn approve(&self, call: PermissionRequest) -> Approval {
        self.clone()(call).await
    }
}

/// An approver's answer.
///
/// Use this in an [`Approver`], which decides while the run waits. If the decision may take long or
/// come from another process, return [`Pause`](Self::Pause), and give an
/// [`Answer`](crate::session::Answer) when the run is resumed.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Approval {
    /// Run it as shown.
    Approve,
    /// Run it with this input instead. Hooks and the policy can still deny that.
    Edit(Value),
    /// Do not run it, and tell the model why.
    Deny(String),
    /// End the run as awaiting approval, to be [answered](crate::Session::answer) and resumed
    /// later, in any process that has the store.
    Pause,
}

impl Approval {
    /// Do not run it, and tell the model why.
    pub fn deny(reason: impl Into<String>) -> Self {
        Self::Deny(reason.into())
    }
}

/// The approver that always answers [`Approval::Pause`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Pause;

#[async_trait]
impl Approver for Pause {
    async fn approve(&self, _: PermissionRequest) -> Approval {
        Approval::Pause
    }
}
