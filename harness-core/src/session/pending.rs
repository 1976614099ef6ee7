//! The calls that a paused run waits on, and the answers to them.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Effects, ToolOutput};

/// A call that a paused run waits on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PendingCall {
    /// The call's id.
    pub id: String,
    /// The tool's name.
    pub tool: String,
    /// Exactly the input that an approval lets run.
    pub input: Value,
    /// What it touches. If a path leads elsewhere by the time it runs, approval is asked again.
    pub effects: Effects,
    /// What it waits for.
    pub needs: Needs,
    /// Why it needs approval; empty for an external tool.
    pub reason: String,
    /// The name of the subagent that made the call, if one did. The id is then that of the call
    /// that runs the subagent, a `/`, and the subagent's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subagent: Option<String>,
}

impl PendingCall {
    /// Whether both are one call, whichever run tells of it.
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        (&self.id, &self.tool, &self.input, &self.effects, self.needs)
            == (&other.id, &other.tool, &other.input, &other.effects, other.needs)
    }
}

/// What a pending call waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Needs {
    /// [`Answer::Approve`], [`Answer::Edit`] or [`Answer::Deny`].
    Approval,
    /// [`Answer::Output`], [`Answer::Error`] or [`Answer::Deny`].
    Result,
}

/// The answer to a [`PendingCall`].
///
/// Use this once a run has [paused](crate::Status::Paused): give it to
/// [`Task::answer`](crate::Task::answer) or [`Session::answer`](crate::Session::answer), in any
/// process. To decide while the run waits, return an [`Approval`](crate::permission::Approval) from
/// an approver instead. Only an `Answer` can bring an external tool's result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Answer {
    /// Run it as shown.
    Approve,
    /// Run it with this input instead. Hooks and the policy can still deny that.
    Edit(Value),
    /// Do not run it, and tell the model why.
    Deny(String),
    /// An external tool's result.
    Output(ToolOutput),
    /// An external tool's failure.
    Error(String),
}

impl Answer {
    /// Do not run it, and tell the model why.
    pub fn deny(reason: impl Into<String>) -> Self {
        Self::Deny(reason.into())
    }

    /// An external tool's result.
    pub fn output(output: impl Into<ToolOutput>) -> Self {
        Self::Output(output.into())
    }

    pub(super) fn meets(&self, needs: Needs) -> bool {
        match self {
            Self::Approve | Self::Edit(_) => needs == Needs::Approval,
            Self::Output(_) | Self::Error(_) => needs == Needs::Result,
            Self::Deny(_) => true,
        }
    }
}
