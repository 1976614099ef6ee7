//! Carries the doubts of a run that was not verified into the session's next runs, which would
//! otherwise take the doubted files for their start.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::Doubt;
use crate::RunContext;

const KEY: &str = "check:doubts";
const MOST_DOUBTS: usize = 200;
const FILE_BYTES: u64 = 4 << 20;

#[derive(Serialize, Deserialize)]
struct CarriedDoubt {
    doubt: Doubt,
    /// The position of the prompt of the run that raised it.
    raised_in: u64,
    /// A hash of its file at that time, unless that was gone.
    content: Option<u32>,
}

/// Keeps the `doubts` of the run that `started_at`, and gives those of earlier runs whose files are
/// still as they were.
pub(crate) async fn carry(run: &RunContext, started_at: u64, doubts: &[Doubt]) -> Vec<Doubt> {
    let mut kept = Vec::new();
    for earlier in run.session().state::<Vec<CarriedDoubt>>(KEY).unwrap_or_default() {
        let is_from_earlier_run =
            earlier.raised_in != started_at && !doubts.contains(&earlier.doubt);
        if is_from_earlier_run && content(run, &earlier.doubt.path).await == earlier.content {
            kept.push(earlier);
        }
    }
    let carried = kept.iter().map(|carried| carried.doubt.clone()).collect();
    for doubt in doubts.iter().take(MOST_DOUBTS.saturating_sub(kept.len())).cloned() {
        let content = content(run, &doubt.path).await;
        kept.push(CarriedDoubt { doubt, raised_in: started_at, content });
    }
    // Strings and numbers always have a JSON form.
    let _ = run.session().set_state(KEY, &Some(kept).filter(|kept| !kept.is_empty()));
    carried
}

/// A verified run has shown its doubts.
pub(crate) fn forget(run: &RunContext) {
    run.session().remove_state(KEY);
}

async fn content(run: &RunContext, path: &str) -> Option<u32> {
    let bytes = run.workspace().ok()?.read(path.as_ref(), 0..FILE_BYTES).await.ok()?;
    Some(xxh3_64(&bytes) as u32)
}
