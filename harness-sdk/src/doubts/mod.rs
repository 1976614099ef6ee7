//! The hook that looks at a run's changes for doubts, once its checks have passed.
//!
//! `harness-code` finds the doubts, and `examine` reads the files for it. The old versions come
//! from undo's snapshots, so no repository is needed. The price is that with undo off the changes
//! are reported as unknown.

use harness_core::__private::has_checks;
use harness_core::hook::{HookResult, Stop};
use harness_core::{Hook, async_trait};

pub(crate) struct DoubtsHook;

#[async_trait]
impl Hook for DoubtsHook {
    fn name(&self) -> &str {
        "doubts"
    }

    async fn stop(&self, stop: &mut Stop) -> HookResult {
        if !has_checks(stop) {
            return Ok(());
        }
        match find(stop).await {
            Ok(doubts) => doubts.into_iter().for_each(|doubt| stop.doubt(doubt)),
            Err(reason) => stop.set_changes_unknown(reason.to_string()),
        }
        Ok(())
    }
}

#[cfg(any(feature = "languages", feature = "c-languages"))]
use examine::find;

#[cfg(not(any(feature = "languages", feature = "c-languages")))]
async fn find(_: &harness_core::RunContext) -> Result<Vec<harness_core::Doubt>, &'static str> {
    Err("harness-sdk was built without its `languages` feature")
}

#[cfg(any(feature = "languages", feature = "c-languages"))]
mod examine;
