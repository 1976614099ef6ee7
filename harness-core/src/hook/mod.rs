//! The [`Hook`] trait: code that runs at fixed points of a run.
//!
//! Each point has an event of its own type, whose methods are all that a hook can do there. Hooks
//! run one after another and fail closed. So a guard that breaks never lets a call through, but a
//! slow or broken hook holds up the run.

mod closure;
mod events;
mod reply;
pub(crate) mod shared;

use std::sync::Arc;

use async_trait::async_trait;

pub use closure::{FnHook, hook_fn};
pub use events::{
    AfterModel, AfterTool, BeforeCompact, BeforeModel, BeforeTool, Prompt, RunEnd, RunStart,
    SessionEnd, SessionSource, SessionStart, Stop,
};
pub use reply::BeforeReply;
pub(crate) use reply::Withheld;

use crate::changes::RunChanges;
use crate::{BoxError, RunContext};

/// What a hook returns. `?` works on any error.
pub type HookResult = Result<(), BoxError>;

/// Watches and steers a run. Implement the methods that you need; the rest do nothing. For
/// a single event, [`hook_fn`] makes a hook of a closure.
///
/// Hooks run one after another, in the order in which they were added, and each sees what the
/// earlier ones changed; only `after_tool` can be under way for several calls at once. Every event
/// derefs to the [`RunContext`](crate::RunContext), so any hook can add context, warn, halt the run
/// and keep state. A hook that returns an error, panics or takes too long fails closed, in the way
/// that each method states.
///
/// A [subagent](crate::RunContext::subagent) has its parent's hooks too. They get all its events
/// but `prompt`, and `subagent_stop` in place of `stop`.
///
/// ```
/// use harness_core::hook::{BeforeTool, HookResult};
/// use harness_core::{Hook, async_trait};
///
/// struct NoPushing;
///
/// #[async_trait]
/// impl Hook for NoPushing {
///     async fn before_tool(&self, call: &mut BeforeTool) -> HookResult {
///         if call.input()["command"].as_str().is_some_and(|line| line.contains("git push")) {
///             call.deny("Pushing is left to a person.");
///         }
///         Ok(())
///     }
/// }
/// ```
#[async_trait]
#[allow(unused_variables)]
pub trait Hook: Send + Sync + 'static {
    /// What messages about its failures call it.
    fn name(&self) -> &str {
        std::any::type_name::<Self>()
    }

    /// Before the first run on a session that was just opened. A failure ends the run.
    async fn session_start(&self, event: &mut SessionStart) -> HookResult {
        Ok(())
    }

    /// Before every run, new or resumed. A failure ends the run.
    async fn run_start(&self, event: &mut RunStart) -> HookResult {
        Ok(())
    }

    /// Before a message from the user joins the conversation. A failure ends the run.
    async fn prompt(&self, event: &mut Prompt) -> HookResult {
        Ok(())
    }

    /// Before each request to the model. A failure ends the run.
    async fn before_model(&self, event: &mut BeforeModel) -> HookResult {
        Ok(())
    }

    /// Before each reply is logged: a guardrail on output. A failure withholds the reply and ends
    /// the run.
    async fn before_reply(&self, event: &mut BeforeReply) -> HookResult {
        Ok(())
    }

    /// Whether the run's reader must hear nothing of a reply until
    /// [`before_reply`](Self::before_reply) has passed it. Its text then comes as one piece, and
    /// its thinking and arguments do not stream.
    fn holds_text(&self) -> bool {
        false
    }

    /// After each reply is logged, before its calls run. A failure ends the run. A reply that the
    /// hooks have not all passed comes here again before a resumed run acts on it or answers with
    /// it.
    async fn after_model(&self, event: &mut AfterModel) -> HookResult {
        Ok(())
    }

    /// Before the policy sees a call. A failure denies the call.
    async fn before_tool(&self, event: &mut BeforeTool) -> HookResult {
        Ok(())
    }

    /// After a tool ran, before its result is logged. A failure withholds the result.
    async fn after_tool(&self, event: &mut AfterTool) -> HookResult {
        Ok(())
    }

    /// Before the history is compacted. A failure skips that compaction.
    async fn before_compact(&self, event: &mut BeforeCompact) -> HookResult {
        Ok(())
    }

    /// When the run is about to end as done: the model has stopped and the checks have passed, or
    /// `until` has passed. A failure sends the model back to work.
    async fn stop(&self, event: &mut Stop) -> HookResult {
        Ok(())
    }

    /// When a subagent's run is about to end as done. A failure sends the subagent back to work.
    async fn subagent_stop(&self, event: &mut Stop) -> HookResult {
        Ok(())
    }

    /// After every run that started, however it ended, unless it was dropped. A failure is a
    /// warning. Once the run is cancelled or out of time, it has only [a
    /// moment](crate::Limits::wind_down_time).
    async fn run_end(&self, event: &mut RunEnd) -> HookResult {
        Ok(())
    }

    /// When the loop closes a session that it ran. A failure is a warning.
    async fn session_end(&self, event: &mut SessionEnd) -> HookResult {
        Ok(())
    }

    /// What the run has changed so far, if this hook records that.
    #[doc(hidden)]
    async fn __changes(&self, run: &RunContext) -> Option<RunChanges> {
        None
    }
}

/// An event that knows which method takes it.
pub(crate) trait HookEvent: Send {
    const METHOD: &str;

    fn send_to<'a>(&'a mut self, hook: &'a dyn Hook) -> futures::future::BoxFuture<'a, HookResult>;
}

macro_rules! for_each_event {
    ($($method:ident($event:ident))*) => {
        $(impl HookEvent for $event {
            const METHOD: &str = stringify!($method);

            fn send_to<'a>(&'a mut self, hook: &'a dyn Hook) -> futures::future::BoxFuture<'a, HookResult> {
                hook.$method(self)
            }
        }

        impl std::ops::Deref for $event {
            type Target = crate::RunContext;

            fn deref(&self) -> &crate::RunContext {
                &self.run
            }
        }

        #[async_trait]
        impl Hook for FnHook<$event> {
            fn name(&self) -> &str {
                &self.name
            }
            fn holds_text(&self) -> bool {
                self.holds_text
            }
            async fn $method(&self, event: &mut $event) -> HookResult {
                (self.handle)(event).await
            }
        })*

        for_each_event!(@forward Arc $($method($event))*);
        for_each_event!(@forward Box $($method($event))*);
    };
    (@forward $pointer:ident $($method:ident($event:ident))*) => {
        #[async_trait]
        impl<T: Hook + ?Sized> Hook for $pointer<T> {
            fn name(&self) -> &str {
                (**self).name()
            }
            fn holds_text(&self) -> bool {
                (**self).holds_text()
            }
            async fn __changes(&self, run: &RunContext) -> Option<RunChanges> {
                (**self).__changes(run).await
            }
            async fn subagent_stop(&self, event: &mut Stop) -> HookResult {
                (**self).subagent_stop(event).await
            }
            $(async fn $method(&self, event: &mut $event) -> HookResult {
                (**self).$method(event).await
            })*
        }
    };
}

for_each_event! {
    session_start(SessionStart) run_start(RunStart) prompt(Prompt)
    before_model(BeforeModel) before_reply(BeforeReply) after_model(AfterModel)
    before_tool(BeforeTool) after_tool(AfterTool)
    before_compact(BeforeCompact) stop(Stop) run_end(RunEnd) session_end(SessionEnd)
}
