//! [`ToolContext`]: what one call can reach.

use std::fmt;
use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use serde::Serialize;
use serde_json::Value;

use super::wait_clock::WaitClock;
use crate::permission::{PathRequest, PermissionPolicy};
use crate::subagent::RelayedAnswer;
use crate::{EventKind, Limits, RunContext};

/// What a call can reach. It derefs to the [`RunContext`], and clones are cheap.
#[derive(Clone)]
pub struct ToolContext {
    run: RunContext,
    call: Arc<Call>,
}

struct Call {
    id: String,
    key: String,
    policy: Arc<dyn PermissionPolicy>,
    relayed: Option<RelayedAnswer>,
    subagents: AtomicU32,
    wait_clock: Arc<WaitClock>,
}

impl ToolContext {
    pub(crate) fn new(
        run: &RunContext,
        id: String,
        key: String,
        policy: Arc<dyn PermissionPolicy>,
        relayed: Option<RelayedAnswer>,
    ) -> Self {
        let wait_clock =
            Arc::new(WaitClock::with_parent(run.subagent().map(|it| it.wait_clock.clone())));
        let call = Call { id, key, policy, relayed, subagents: AtomicU32::new(0), wait_clock };
        Self { run: run.child(), call: Arc::new(call) }
    }

    pub(crate) fn relayed(&self) -> Option<&RelayedAnswer> {
        self.call.relayed.as_ref()
    }

    /// Numbers the subagents of this call.
    pub(crate) fn next_subagent(&self) -> u32 {
        self.call.subagents.fetch_add(1, Ordering::Relaxed)
    }

    pub(crate) fn wait_clock(&self) -> &Arc<WaitClock> {
        &self.call.wait_clock
    }

    /// Waits for a person's `answer`, while the timeout of this call stands still, and those of
    /// the calls whose subagent made it. Gives `None` after [`Limits::approval_time`].
    pub async fn wait_for_person<T>(&self, answer: impl Future<Output = T>) -> Option<T> {
        let usual = |_| Limits::default().approval_time;
        let limit = self.setup().map_or_else(usual, |setup| setup.limits.approval_time);
        let _wait = self.call.wait_clock.begin();
        tokio::time::timeout(limit, answer).await.ok()
    }

    /// The call's id, as events name it.
    pub fn call_id(&self) -> &str {
        &self.call.id
    }

    /// A key that is unique to this call and stays the same when it runs again after a crash.
    /// Pass it to a service that takes an idempotency key.
    pub fn idempotency_key(&self) -> &str {
        &self.call.key
    }

    /// Tells whoever is reading the run how the call is going. The model does not see it.
    pub fn progress(&self, text: impl Into<String>) {
        self.report_progress(text, || None);
    }

    /// The same, with `data` for a program, such as `{"done": 3, "of": 10}`.
    pub fn progress_with(&self, text: impl Into<String>, data: &impl Serialize) {
        let warn = |error| self.warn(format!("a call's progress is not JSON: {error}"));
        self.report_progress(text, || serde_json::to_value(data).map_err(warn).ok());
    }

    fn report_progress(&self, text: impl Into<String>, data: impl FnOnce() -> Option<Value>) {
        let call_id = || self.call.id.clone();
        self.run.emit(|| EventKind::Progress {
            call_id: call_id(),
            text: text.into(),
            data: data(),
        });
    }

    /// The policy's verdict on a file that the call came across, given as an absolute path. A tool
    /// that searches a folder asks for each file, and leaves out those that it may not read.
    pub fn may_read(&self, path: &Path) -> bool {
        let request = PathRequest { run: &self.run, path };
        catch_unwind(AssertUnwindSafe(|| self.call.policy.may_read(&request))).unwrap_or(false)
    }
}

impl Deref for ToolContext {
    type Target = RunContext;

    fn deref(&self) -> &RunContext {
        &self.run
    }
}

impl fmt::Debug for ToolContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ToolContext")
            .field("run", &self.run)
            .field("call_id", &self.call.id)
            .finish()
    }
}
