#![doc = include_str!("../README.md")]

#[doc(hidden)]
pub mod __private;
mod agent;
mod answer;
mod ask;
mod blocking;
pub mod budget;
mod changes;
mod check;
mod clean;
pub mod compact;
mod context;
pub mod embed;
mod engine;
mod evidence;
pub mod hook;
mod internal;
mod markup;
pub mod message;
pub mod model;
mod per_runtime;
pub mod permission;
mod run;
pub mod session;
mod spend;
pub mod store;
mod subagent;
#[cfg(feature = "testing")]
pub mod testing;
mod text;
#[cfg(feature = "__tls")]
mod tls;
mod tokens;
pub mod tool;
mod trace;
mod values;
pub mod workspace;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{SystemTime, UNIX_EPOCH};

pub use agent::{BuildError, Limits, Loop, LoopBuilder, SessionRef, Task};
pub use answer::TypedAnswer;
pub use ask::Ask;
pub use async_trait::async_trait;
pub use blocking::block_on;
pub use budget::Budget;
pub use check::Check;
pub use compact::Compactor;
pub use context::{NoWorkspace, RunContext};
pub use embed::Embedder;
pub use evidence::{CheckResult, Doubt, Evidence, TestCounts};
pub use hook::{Hook, hook_fn};
pub use message::Message;
pub use model::Model;
pub use permission::{AllowAll, Mode, PermissionPolicy};
pub use run::{
    Event, EventKind, Failure, Outcome, Refusal, Run, RunError, RunHandle, SendError, Status,
};
pub use session::{Session, SessionId};
pub use spend::{Cost, Price, Spend, Usage};
pub use store::ContextStore;
pub use subagent::Lineage;
pub use tokens::{QuickEstimate, TokenCounter};
pub use tool::{AnyTool, Effects, Tool, ToolContext, ToolError, ToolOutput, ToolResult, tool_fn};

/// Any error.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Our locks guard plain data that a panic cannot leave half changed, so poisoning is ignored.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn unix_millis() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}
