//! Record and replay, for a coding agent.

use std::path::PathBuf;
use std::sync::Arc;

use harness_core::hook::{HookResult, SessionEnd};
use harness_core::{Hook, Model, async_trait};
use harness_providers::{Recorder, Replay};

use crate::model::ModelChoice;
use crate::{CodingAgent, Error};

/// The date in the note that [`ContextNoteHook`](crate::prompt::ContextNoteHook) adds.
const DATE_MASK: &str = r"Date: \d{4}-\d\d-\d\d \(UTC\)";
/// The checks and protected files that follow it, so that a tape from a run without them plays.
const CONDITIONS_MASK: &str =
    r"<<tape:masked>>(\n(Runs by itself|Protected,|Other checks|If the checks) .*)+";

#[derive(Default)]
pub(crate) struct TapeOptions {
    mode: Option<TapeMode>,
    masks: Vec<String>,
}

enum TapeMode {
    Record(PathBuf),
    Replay(PathBuf),
}

/// Record and replay. A relative path starts from the program's working directory.
impl CodingAgent {
    /// Writes the model's requests and replies to a tape; see [`Recorder`].
    pub fn record(mut self, tape: impl Into<PathBuf>) -> Self {
        self.tape_options.mode = Some(TapeMode::Record(tape.into()));
        self
    }

    /// Answers from a tape, in place of any model, while the tools really run; see [`Replay`].
    pub fn replay(mut self, tape: impl Into<PathBuf>) -> Self {
        self.tape_options.mode = Some(TapeMode::Replay(tape.into()));
        self
    }

    /// Lets what a regular expression matches, such as a timing, differ between a tape and its replay.
    pub fn mask(mut self, pattern: impl Into<String>) -> Self {
        self.tape_options.masks.push(pattern.into());
        self
    }
}

impl TapeOptions {
    pub(crate) fn is_on(&self) -> bool {
        self.mode.is_some()
    }

    /// The model, and for a replay the hook that warns if it ends early.
    pub(crate) fn model(
        self,
        choice: ModelChoice,
    ) -> Result<(Arc<dyn Model>, Option<UnplayedWarning>), Error> {
        let masks =
            [DATE_MASK, CONDITIONS_MASK].into_iter().chain(self.masks.iter().map(String::as_str));
        Ok(match &self.mode {
            None => (choice.build()?, None),
            Some(TapeMode::Record(tape)) => {
                (Arc::new(Recorder::create_masking(choice.build()?, tape, masks)?), None)
            }
            Some(TapeMode::Replay(tape)) => {
                let replay = Replay::open_masking(tape, masks)?;
                (Arc::new(replay.clone()), Some(UnplayedWarning(replay)))
            }
        })
    }
}

/// Warns of a replay that stopped sooner than its recording, as one does that has lost a check.
pub(crate) struct UnplayedWarning(Replay);

#[async_trait]
impl Hook for UnplayedWarning {
    async fn session_end(&self, session: &mut SessionEnd) -> HookResult {
        let unplayed = self.0.unplayed();
        if unplayed > 0 && session.subagent().is_none() {
            session.warn(format!("{unplayed} of the tape's requests were not made"));
        }
        Ok(())
    }
}
