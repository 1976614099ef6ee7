//! Reminders to search and to compact.

use harness_core::RunContext;
use harness_core::workspace::FileKind;

use super::call::Call;
use super::settings::Setting;
use super::state;
use crate::text::list_has;

const CALLS_BEFORE_COMPACTION: u64 = 35;
/// Set by the first search, or by the reminder.
const SEARCHED: &str = "searched";
const CALLS: &str = "calls";
const COMPACTION_SUGGESTED: &str = "compaction-suggested";

pub(super) async fn search_first(call: &Call<'_>) {
    let session = call.run.session();
    if state::get(session, SEARCHED) == Some(true) {
        return;
    }
    if searches(call).await {
        state::set(session, SEARCHED, &true);
    } else if call.edits().next().is_some() && state::first_time(session, SEARCHED) {
        call.run.add_context(
            "You are writing before any search. Search the project for code that already does \
             this, and for what depends on it.",
        );
    }
}

/// A tool searches if it reads a folder.
async fn searches(call: &Call<'_>) -> bool {
    for access in call.accesses.iter().filter(|access| !access.writes) {
        if call.kind(&access.resolved).await == Some(FileKind::Directory) {
            return true;
        }
    }
    call.steps.iter().any(|step| {
        list_has("rg ag ack fd find ast-grep", step.program())
            || step.git().is_some_and(|(subcommand, _)| subcommand == "grep")
    })
}

pub(super) fn count_call(setting: &Setting, run: &RunContext) {
    // Past the limit the count stands still, so that nothing more is logged.
    let limit = setting.number.unwrap_or(CALLS_BEFORE_COMPACTION);
    state::update(run.session(), CALLS, |calls: &mut u64| *calls = limit.min(*calls + 1));
}

pub(super) fn suggest_compaction(setting: &Setting, run: &RunContext) {
    let limit = setting.number.unwrap_or(CALLS_BEFORE_COMPACTION);
    if state::get(run.session(), CALLS) >= Some(limit)
        && state::first_time(run.session(), COMPACTION_SUGGESTED)
    {
        run.warn(format!(
            "this session has made {limit} tool calls: compacting it at the next break in the work \
             would make later turns cheaper"
        ));
    }
}

pub(super) fn restart_count(run: &RunContext) {
    state::remove(run.session(), CALLS);
    state::remove(run.session(), COMPACTION_SUGGESTED);
}
