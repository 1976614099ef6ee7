//! The hooks around a compaction. They follow summaries and dropped turns, and not the clearing of
//! old results, which the other products do not have.

use std::sync::Arc;

use harness_core::__private::{DropWatcher, watch_for_drops};
use harness_core::hook::BeforeCompact;
use harness_core::{RunContext, async_trait};
use serde_json::json;

use super::CommandHooks;
use super::dispatch::Subject;
use super::event::Event;
use super::hook::{objections, warn_of_blocks};

struct CompactionWatcher {
    hooks: CommandHooks,
    /// What the user asked for, when compacting by hand.
    instructions: Option<String>,
}

impl CommandHooks {
    pub(super) async fn watch_compaction(&self, event: &mut BeforeCompact) {
        let instructions = event.instructions().map(Into::into);
        let watcher = Arc::new(CompactionWatcher { hooks: self.clone(), instructions });
        if !watch_for_drops(event, watcher.clone())
            && let Err(reason) = watcher.before(event).await
        {
            event.deny(reason);
        }
    }
}

impl CompactionWatcher {
    fn trigger(&self) -> &str {
        if self.instructions.is_some() { "manual" } else { "auto" }
    }
}

#[async_trait]
impl DropWatcher for CompactionWatcher {
    async fn before(&self, run: &RunContext) -> Result<String, String> {
        let (trigger, instructions) =
            (self.trigger(), self.instructions.as_deref().unwrap_or_default());
        let fields = || json!({"trigger": trigger, "custom_instructions": instructions});
        let answers = self.hooks.fire(Event::PreCompact, run, Subject::Name(trigger), fields).await;
        let for_summary: Vec<_> =
            answers.iter().filter_map(|answer| answer.context.as_deref()).collect();
        objections(&answers).map_or(Ok(for_summary.join("\n")), Err)
    }

    async fn after(&self, run: &RunContext, summary: &str) {
        let trigger = self.trigger();
        let fields = || json!({"trigger": trigger, "compact_summary": summary});
        let answers =
            self.hooks.fire(Event::PostCompact, run, Subject::Name(trigger), fields).await;
        warn_of_blocks(answers, run);
        if run.subagent().is_none() {
            self.hooks.start_session("compact", run).await;
        }
    }
}
