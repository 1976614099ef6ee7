//! A second look at a call that has waited for its approver.

use super::{Decision, PermissionRequest};

/// What all of the run's policies now say, a task's and a subagent's own too. `None` outside a run.
pub async fn decide_again(call: &PermissionRequest) -> Option<Decision> {
    let decision = call.setup().ok()?.policy.decide(call).await;
    Some(decision.and(call.hooks_said.clone().unwrap_or(Decision::Allow)))
}
