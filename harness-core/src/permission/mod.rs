//! The [`PermissionPolicy`] trait: which calls may run, and who is asked about the rest.
//!
//! A policy gives each call a [`Decision`], and an [`Approver`] answers where that is to ask.
//! [`Mode`] is the ready-made policy. It goes by the [`Effects`] that a tool declares, so it covers
//! tools that it has never heard of, but it is only as right as their declarations. A policy is no
//! sandbox: it does not confine a call that it has allowed.

mod approver;
mod mode;
pub(crate) mod recheck;
mod stricter;

use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;

pub use approver::{Approval, Approver, Pause};
pub use mode::{Mode, UnknownMode};
pub(crate) use stricter::StricterPolicy;

use crate::internal::Internal;
use crate::{Effects, RunContext};

/// Decides whether a call may run. It sees every call, after hooks have rewritten the input.
/// A policy that panics or takes too long denies.
///
/// ```
/// use harness_core::permission::{Decision, PermissionRequest};
/// use harness_core::{PermissionPolicy, async_trait};
///
/// struct SmallRefunds;
///
/// #[async_trait]
/// impl PermissionPolicy for SmallRefunds {
///     async fn decide(&self, call: &PermissionRequest) -> Decision {
///         match (call.tool(), call.input()["cents"].as_u64()) {
///             ("refund", Some(5_000..)) => Decision::ask("refunds from $50 need a person"),
///             _ => Decision::Allow,
///         }
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a permission policy",
    note = "use `AllowAll` or a `Mode`, or make one of a closure with `policy_fn`"
)]
#[async_trait]
pub trait PermissionPolicy: Send + Sync + 'static {
    /// Allows the call, denies it, or passes it to the [`Approver`].
    async fn decide(&self, call: &PermissionRequest) -> Decision;

    /// Whether a call that was allowed to read a folder may read this file in it. Searches ask
    /// once for every file, from any thread. A policy that denies paths should answer here too.
    fn may_read(&self, file: &PathRequest<'_>) -> bool {
        let _ = file;
        true
    }

    /// Whether this command line is known to change nothing, be it allowed or not.
    #[doc(hidden)]
    fn __only_reads(&self, line: &str, _: Internal) -> bool {
        let _ = line;
        false
    }
}

macro_rules! forward_policy {
    ($($pointer:ident)*) => {$(
        #[async_trait]
        impl<T: PermissionPolicy + ?Sized> PermissionPolicy for $pointer<T> {
            async fn decide(&self, call: &PermissionRequest) -> Decision {
                (**self).decide(call).await
            }
            fn may_read(&self, file: &PathRequest<'_>) -> bool {
                (**self).may_read(file)
            }
            fn __only_reads(&self, line: &str, internal: Internal) -> bool {
                (**self).__only_reads(line, internal)
            }
        }
    )*};
}
forward_policy!(Arc Box);

/// Makes a policy of an async closure.
///
/// ```
/// use harness_core::permission::{Decision, policy_fn};
///
/// let policy = policy_fn(async |call| match call.effects().is_read_only() {
///     true => Decision::Allow,
///     false => Decision::ask("it changes something"),
/// });
/// ```
pub fn policy_fn<F, Fut>(decide: F) -> impl PermissionPolicy
where
    F: FnOnce(PermissionRequest) -> Fut + Clone + Send + Sync + 'static,
    Fut: Future<Output = Decision> + Send,
{
    FnPolicy(decide)
}

struct FnPolicy<F>(F);

#[async_trait]
impl<F, Fut> PermissionPolicy for FnPolicy<F>
where
    F: FnOnce(PermissionRequest) -> Fut + Clone + Send + Sync + 'static,
    Fut: Future<Output = Decision> + Send,
{
    async fn decide(&self, call: &PermissionRequest) -> Decision {
        self.0.clone()(call.clone()).await
    }
}

/// Lets every call run, unless a hook objects.
#[derive(Clone, Copy, Debug, Default)]
pub struct AllowAll;

#[async_trait]
impl PermissionPolicy for AllowAll {
    async fn decide(&self, _: &PermissionRequest) -> Decision {
        Decision::Allow
    }
}

/// What a policy or a hook says of a call.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decision {
    /// It may run.
    Allow,
    /// It may run if the approver agrees. With no approver, this is a denial.
    #[non_exhaustive]
    Ask {
        /// Why it needs approval.
        reason: String,
    },
    /// It may not run.
    #[non_exhaustive]
    Deny {
        /// What the model is told.
        reason: String,
    },
}

impl Decision {
    /// The call needs approval.
    pub fn ask(reason: impl Into<String>) -> Self {
        Self::Ask { reason: reason.into() }
    }

    /// The call may not run.
    pub fn deny(reason: impl Into<String>) -> Self {
        Self::Deny { reason: reason.into() }
    }

    /// The stricter of the two: deny, then ask, then allow. Of equals, the first.
    pub fn and(self, other: Self) -> Self {
        match (&self, &other) {
            (Self::Allow, _) | (Self::Ask { .. }, Self::Deny { .. }) => other,
            _ => self,
        }
    }
}

/// A call that waits for a decision. It derefs to the [`RunContext`].
#[derive(Clone, Debug)]
pub struct PermissionRequest {
    pub(crate) run: RunContext,
    pub(crate) id: String,
    pub(crate) tool: String,
    pub(crate) input: Value,
    pub(crate) effects: Effects,
    pub(crate) hooks_said: Option<Decision>,
    pub(crate) reason: String,
    pub(crate) subagent_runs: Vec<RunContext>,
}

impl PermissionRequest {
    /// The run that it is judged as, then the subagents' that it came up through.
    pub(crate) fn runs(&self) -> impl Iterator<Item = &RunContext> {
        [&self.run].into_iter().chain(&self.subagent_runs)
    }

    /// The call's id.
    pub fn call_id(&self) -> &str {
        &self.id
    }

    /// The tool's name.
    pub fn tool(&self) -> &str {
        &self.tool
    }

    /// Exactly the input that will run.
    pub fn input(&self) -> &Value {
        &self.input
    }

    /// What it touches, with paths resolved.
    pub fn effects(&self) -> &Effects {
        &self.effects
    }

    /// What hooks said, if anything. A policy may take a hook's allow in place of asking. When a
    /// hook asks, the call needs approval even if the policy allows it.
    pub fn hooks_said(&self) -> Option<&Decision> {
        self.hooks_said.as_ref()
    }

    /// Why the approver is being asked. It is empty until then.
    pub fn reason(&self) -> &str {
        &self.reason
    }
}

impl Deref for PermissionRequest {
    type Target = RunContext;

    fn deref(&self) -> &RunContext {
        &self.run
    }
}

/// A file that a running call came across. It derefs to the [`RunContext`].
#[derive(Clone, Copy, Debug)]
pub struct PathRequest<'a> {
    pub(crate) run: &'a RunContext,
    pub(crate) path: &'a Path,
}

impl PathRequest<'_> {
    /// Its absolute path.
    pub fn path(&self) -> &Path {
        self.path
    }
}

impl Deref for PathRequest<'_> {
    type Target = RunContext;

    fn deref(&self) -> &RunContext {
        self.run
    }
}
