//! The [`Hook`] of the guards: which guard acts at which event.

use harness_core::hook::{AfterTool, BeforeCompact, BeforeTool, HookResult, Stop};
use harness_core::message::CallStatus;
use harness_core::{Hook, async_trait};

use super::call::{Access, Call};
use super::file_kinds::CONFIG_FILES;
use super::settings::Setting;
use super::{Guard, Guards, commit, destructive, edits, on_stop, reminders, secrets};

#[async_trait]
impl Hook for Guards {
    fn name(&self) -> &str {
        "guards"
    }

    async fn before_tool(&self, event: &mut BeforeTool) -> HookResult {
        if self.settings.is_empty() {
            return Ok(());
        }
        let run = (**event).clone();
        let call = Call::read(&run, event.effects()).await;
        if let Some(reason) = self.denial(&call).await? {
            event.deny(reason);
            return Ok(());
        }
        if let Some(reason) =
            self.if_enabled(Guard::ConfigFiles).and_then(|on| config_change(on, &call))
        {
            event.ask(reason);
        }
        if self.is_enabled(Guard::SearchFirst) {
            reminders::search_first(&call).await;
        }
        if let Some(setting) = self.if_enabled(Guard::SuggestCompaction) {
            reminders::suggest_compaction(setting, &run);
        }
        if self.is_enabled(Guard::SuggestReview) {
            commit::note_head(&call).await;
        }
        if self.follows_edits() {
            edits::before(self, &call).await;
        }
        Ok(())
    }

    // A failure here would withhold the call's result, which no reminder is worth.
    async fn after_tool(&self, event: &mut AfterTool) -> HookResult {
        if let Some(setting) = self.if_enabled(Guard::SuggestCompaction) {
            reminders::count_call(setting, event);
        }
        let review = self.if_enabled(Guard::SuggestReview);
        if event.effects().is_read_only() || !(self.follows_edits() || review.is_some()) {
            return Ok(());
        }
        let call = Call::read(event, event.effects()).await;
        if self.follows_edits() {
            edits::after(self, &call, event.status() == CallStatus::Done).await;
        }
        if let Some(setting) = review {
            commit::suggest_review(setting, &call).await;
        }
        Ok(())
    }

    async fn before_compact(&self, event: &mut BeforeCompact) -> HookResult {
        if event.denial().is_none() {
            reminders::restart_count(event);
        }
        Ok(())
    }

    async fn stop(&self, event: &mut Stop) -> HookResult {
        for objection in on_stop::objections(self, event).await? {
            event.send_back(objection);
        }
        Ok(())
    }

    // Each session knows only of its own edits, so a subagent answers for those that it made.
    async fn subagent_stop(&self, event: &mut Stop) -> HookResult {
        self.stop(event).await
    }
}

impl Guards {
    /// The slowest guard comes last.
    async fn denial(&self, call: &Call<'_>) -> Result<Option<String>, harness_core::BoxError> {
        if let Some(setting) = self.if_enabled(Guard::DestructiveCommands)
            && let Some(reason) = destructive::denial(setting, call).await
        {
            return Ok(Some(reason));
        }
        if let Some(setting) = self.if_enabled(Guard::SecretFiles)
            && let Some(reason) = secrets::denial(setting, call).await
        {
            return Ok(Some(reason));
        }
        match self.if_enabled(Guard::BeforeCommit) {
            Some(setting) => commit::denial(setting, call).await,
            None => Ok(None),
        }
    }

    fn follows_edits(&self) -> bool {
        use Guard::{CheckOnStop, DebugMarks, EditedFiles, FormatOnStop, LongFiles, SharedFiles};
        let followers =
            [EditedFiles, LongFiles, SharedFiles, FormatOnStop, CheckOnStop, DebugMarks];
        followers.into_iter().any(|guard| self.is_enabled(guard))
    }
}

fn config_change(setting: &Setting, call: &Call<'_>) -> Option<String> {
    let is_config = |access: &&Access| {
        [&access.path, &access.resolved].into_iter().any(|path| {
            let usual = CONFIG_FILES.matches(call.root, path) || path.ends_with(".github");
            setting.covers(call.root, path, usual)
        })
    };
    let file = call.display_path(&call.edits().find(is_config)?.resolved);
    Some(format!("it changes {file}, which configures lint, build or CI (guard configFiles)"))
}
