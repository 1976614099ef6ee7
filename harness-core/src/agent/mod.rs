//! [`Loop`], and how it and its tasks are set up.
//!
//! `builder` and `task` both write into one `Setup` (`setup`), which is all that the engine reads.
//! `limits` has the limits, and `handoff` the agents that a conversation can pass to. Runs share
//! their loop's setup, and a task that changes it pays for a copy of its own.
//!
//! A setup is code, so it is not stored, and a resume must be given it again. `overrides` logs only
//! enough of it that a resume which leaves something out gains no rights.

mod builder;
pub(crate) mod handoff;
mod limits;
mod overrides;
mod setup;
mod task;

use std::fmt;
use std::sync::Arc;

pub use builder::LoopBuilder;
pub use limits::Limits;
pub(crate) use overrides::Overrides;
pub use setup::BuildError;
pub(crate) use setup::Setup;
pub(crate) use task::Target;
pub use task::{SessionRef, Task};

use crate::session::{Session, SessionError, Sessions};
use crate::tool::ToolSpec;
use crate::workspace::Workspace;
use crate::{Event, Failure, Model, PermissionPolicy, Run, engine};

/// An agent: a model with its tools, hooks, policy and limits.
///
/// It holds nothing of any one run, so build it once and use it for many sessions at a time.
/// Clones are cheap.
#[doc(alias = "agent", alias = "assistant", alias = "runner")]
pub struct Loop<M: ?Sized = dyn Model, P: ?Sized = dyn PermissionPolicy> {
    model: Arc<M>,
    policy: Arc<P>,
    pub(crate) setup: Arc<Setup>,
}

impl Loop {
    /// Starts building a plain `Loop`, whatever the types of its model and policy.
    pub fn builder(model: impl Model, policy: impl PermissionPolicy) -> LoopBuilder {
        LoopBuilder::new(Arc::new(model), Arc::new(policy))
    }
}

impl<M: Model, P: PermissionPolicy> Loop<M, P> {
    /// Starts building a loop whose [`model`](Self::model) and [`policy`](Self::policy) keep their
    /// types.
    pub fn typed(model: M, policy: P) -> LoopBuilder<M, P> {
        LoopBuilder::new(Arc::new(model), Arc::new(policy))
    }
}

impl<M: ?Sized, P: ?Sized> Loop<M, P> {
    /// Runs a prompt or a [`Task`]. Nothing happens until the [`Run`] is awaited or read.
    pub fn run(&self, task: impl Into<Task>) -> Run {
        Run::new(self.setup.clone(), task.into())
    }

    /// The sessions in its store.
    pub fn sessions(&self) -> Sessions {
        self.setup.sessions.clone()
    }

    /// Runs the `session_end` hooks for a session that you hold, and closes it. Gives their
    /// warnings.
    pub async fn close(&self, session: Session) -> Result<Vec<Event>, SessionError> {
        engine::close(&self.setup, session).await
    }

    /// Compacts a session now, and gives about how many tokens that freed. `instructions`, which
    /// may be empty, say what a summary should keep. Name the session with [`Task::resume`], along
    /// with the values and instructions that its runs have.
    pub async fn compact(
        &self,
        session: Task,
        instructions: impl Into<String>,
    ) -> Result<u64, Failure> {
        engine::compact(self.setup.clone(), session, instructions.into()).await
    }

    /// Its model.
    pub fn model(&self) -> &M {
        &self.model
    }

    /// Its policy.
    pub fn policy(&self) -> &P {
        &self.policy
    }

    /// The tools that the model is offered.
    pub fn tools(&self) -> &[ToolSpec] {
        &self.setup.prefix.specs
    }

    /// Its system prompt.
    pub fn system_prompt(&self) -> &str {
        &self.setup.prefix.system
    }

    /// The [typed value](LoopBuilder::value) that its runs have.
    pub fn value<T: std::any::Any + Send + Sync>(&self) -> Option<&T> {
        self.setup.values.get()
    }

    /// Its workspace, if it has one.
    pub fn workspace(&self) -> Option<&Arc<dyn Workspace>> {
        self.setup.workspace.as_ref()
    }
}

impl<M: ?Sized, P: ?Sized> Clone for Loop<M, P> {
    fn clone(&self) -> Self {
        Self { model: self.model.clone(), policy: self.policy.clone(), setup: self.setup.clone() }
    }
}

impl<M: ?Sized, P: ?Sized> fmt::Debug for Loop<M, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (model, tools) = (self.setup.model.info().name, &self.setup.prefix.tools);
        f.debug_struct("Loop").field("model", &model).field("tools", tools).finish_non_exhaustive()
    }
}
