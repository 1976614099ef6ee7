//! What a subagent takes from its parent, so that it never has more rights.

use std::sync::Arc;

use async_trait::async_trait;

use super::Lineage;
use crate::agent::Setup;
use crate::changes::RunChanges;
use crate::hook::{
    AfterModel, AfterTool, BeforeCompact, BeforeModel, BeforeReply, BeforeTool, HookResult, RunEnd,
    RunStart, SessionEnd, SessionStart, Stop,
};
use crate::internal::Internal;
use crate::permission::{Decision, PathRequest, PermissionRequest, StricterPolicy};
use crate::{AllowAll, Hook, PermissionPolicy, RunContext};

impl Setup {
    /// This setup without its checks, and without what [`inherit`](Self::inherit) gives back.
    pub(super) fn blank_for_subagent(&self, parent: &RunContext) -> Self {
        let mut blank = self.clone();
        (blank.hooks, blank.until, blank.verify, blank.holdout, blank.meter) = Default::default();
        (blank.limits.total_tokens, blank.limits.cost, blank.limits.time) = (None, None, None);
        // Its reader is its parent, so it has no conversation to hand over and no typed answer.
        (blank.handoff_targets, blank.agent_path, blank.for_every_agent, blank.output) =
            Default::default();
        blank.tools.iter_mut().for_each(|tool| tool.bind_conditions_to(parent));
        blank.policy = Arc::new(AllowAll);
        blank.settings.tool_choice = Default::default();
        blank
    }

    pub(super) fn inherit(&mut self, parent: &Self, run: &RunContext, lineage: Lineage) {
        let policy = Arc::new(ParentPolicy(parent.policy.clone(), run.clone()));
        self.policy = Arc::new(StricterPolicy(policy, self.policy.clone()));
        // The parent's come last, so that they judge the input as the subagent's own left it.
        let inherited =
            |hook: &Arc<dyn Hook>| Arc::new(InheritedHook(hook.clone())) as Arc<dyn Hook>;
        self.hooks.extend(parent.hooks.iter().map(inherited));
        self.approver.clone_from(&parent.approver);
        self.sessions = parent.sessions.clone();
        self.workspace = self.workspace.take().or(parent.workspace.clone());
        self.meter.add_payer(run);
        self.limits.subagents = self.limits.subagents.min(parent.limits.subagents);
        self.limits.subagent_depth = self.limits.subagent_depth.min(parent.limits.subagent_depth);
        self.traces_content = parent.traces_content;
        self.cleans_output &= parent.cleans_output;
        self.lineage = Some(Arc::new(lineage));
    }
}

/// A parent's policy. It judges a call as if the parent had made it: by the parent's workspace,
/// values and session, whose state may hold a restriction.
struct ParentPolicy(Arc<dyn PermissionPolicy>, RunContext);

#[async_trait]
impl PermissionPolicy for ParentPolicy {
    async fn decide(&self, call: &PermissionRequest) -> Decision {
        let (run, subagent_runs) = (self.1.on_behalf_of(call), call.runs().cloned().collect());
        self.0.decide(&PermissionRequest { run, subagent_runs, ..call.clone() }).await
    }

    fn may_read(&self, file: &PathRequest<'_>) -> bool {
        self.0.may_read(&PathRequest { run: &self.1.on_behalf_of(file), ..*file })
    }

    fn __only_reads(&self, line: &str, internal: Internal) -> bool {
        self.0.__only_reads(line, internal)
    }
}

/// A parent's hook. It is not shown the prompt, which no user wrote, and the end of a subagent is
/// not the end of its task.
struct InheritedHook(Arc<dyn Hook>);

macro_rules! inherited {
    ($($method:ident($event:ident) => $theirs:ident)*) => {
        #[async_trait]
        impl Hook for InheritedHook {
            fn name(&self) -> &str {
                self.0.name()
            }
            fn holds_text(&self) -> bool {
                self.0.holds_text()
            }
            async fn __changes(&self, run: &RunContext) -> Option<RunChanges> {
                self.0.__changes(run).await
            }
            $(async fn $method(&self, event: &mut $event) -> HookResult {
                self.0.$theirs(event).await
            })*
        }
    };
}

inherited! {
    session_start(SessionStart) => session_start
    run_start(RunStart) => run_start
    before_model(BeforeModel) => before_model
    before_reply(BeforeReply) => before_reply
    after_model(AfterModel) => after_model
    before_tool(BeforeTool) => before_tool
    after_tool(AfterTool) => after_tool
    before_compact(BeforeCompact) => before_compact
    stop(Stop) => subagent_stop
    subagent_stop(Stop) => subagent_stop
    run_end(RunEnd) => run_end
    session_end(SessionEnd) => session_end
}
