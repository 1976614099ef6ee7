//! Tells the model of a failing check: once in full, and after that as what has changed.

use serde::{Deserialize, Serialize};

use crate::clean::CleanedOutput;
use crate::clean::show::{RawOutput, attachment_name};
use crate::run::Clock;
use crate::text::{fingerprint, shorten};
use crate::{Check, Message, RunContext};

/// Where the session keeps [`ReportedFailure`].
const KEY: &str = "check:failure";
const IN_FULL: &str = "fails, so the task is not done:\n";
const CHANGED: &str = "still fails. Since its last report:\n";
const UNCHANGED: &str = "fails as before, so the task is not done. It ends:\n";
/// How the objections of stop hooks start.
const OBJECTIONS: &str = "The task is not done:\n";
/// Output this short is clearer repeated than compared.
const SHORT_BYTES: usize = 300;
const ENDING_CHARS: usize = 200;

/// What the model knows of the check that fails.
#[derive(Serialize, Deserialize)]
struct ReportedFailure {
    /// The start of the note that tells it in full, which names the check.
    heading: String,
    /// Of the whole output, without what differs on every run.
    fingerprint: u32,
    /// The latest output, as it would be told in full.
    shown: String,
    /// Hashes of the notes that add up to that: one in full, then the changes.
    notes: Vec<u32>,
    /// The size of those changes.
    changes_bytes: usize,
}

impl ReportedFailure {
    fn new(heading: String, fingerprint: u32, shown: String) -> Self {
        Self { heading, fingerprint, shown, notes: Vec::new(), changes_bytes: 0 }
    }

    fn load(run: &RunContext, heading: &str) -> Option<Self> {
        run.session().state(KEY).filter(|reported: &Self| reported.heading == heading)
    }

    fn in_full(&mut self) -> String {
        let note = format!("{}{}", self.heading, self.shown);
        (self.notes, self.changes_bytes) = (vec![fingerprint(&note)], 0);
        note
    }

    fn save(&self, run: &RunContext) {
        // Strings and numbers always have a JSON form.
        let _ = run.session().set_state(KEY, self);
    }
}

/// The note that tells the model of this failure. There is none if the model has been told of the
/// same one and has not stopped.
pub(crate) async fn report(
    run: &RunContext,
    clock: &Clock,
    check: &Check,
    output: &str,
    limit: usize,
    model_stopped: bool,
) -> Option<String> {
    let (command, output) = (check.command().unwrap_or_default(), output.trim());
    let printed = RawOutput::new(run, Some(command), output, limit);
    let unchanged = printed.cleaned().is_none().then(|| CleanedOutput::unchanged(output));
    let cleaned = printed.cleaned().or(unchanged.as_ref())?;
    let (name, whole) = (check.name(), cleaned.fingerprint());
    let heading = format!("{name} {IN_FULL}");

    let before = ReportedFailure::load(run, &heading);
    if let Some(reported) = before.as_ref().filter(|reported| reported.fingerprint == whole) {
        return model_stopped.then(|| match reported.shown.len() {
            ..=SHORT_BYTES => format!("{heading}{}", reported.shown),
            _ => {
                format!("{name} {UNCHANGED}{}", shorten(last_lines(&reported.shown), ENDING_CHARS))
            }
        });
    }
    let shown = printed.show(run, Some(clock), attachment_name(run, command)).await.text;
    let mut reported = ReportedFailure::new(heading, whole, shown);
    // Once the changes add up to more than the whole, that is told again and they can be cleared.
    let change = before.filter(|_| reported.shown.len() > SHORT_BYTES).and_then(|before| {
        let changes = cleaned.changes(&before.shown, &reported.shown);
        (reported.notes, reported.changes_bytes) =
            (before.notes, before.changes_bytes + changes.len());
        let is_shorter = changes.len() < reported.shown.len() / 3 * 2;
        (is_shorter && reported.changes_bytes < reported.shown.len().max(limit))
            .then(|| format!("{name} {CHANGED}{changes}"))
    });
    reported.notes.extend(change.as_deref().map(fingerprint));
    let note = change.unwrap_or_else(|| reported.in_full());
    reported.save(run);
    Some(note)
}

/// The same for the `reasons` of stop hooks. Those are instructions, so they are always told whole.
pub(crate) fn report_objections(
    run: &RunContext,
    reasons: String,
    model_stopped: bool,
) -> Option<String> {
    let whole = CleanedOutput::unchanged(&reasons).fingerprint();
    if !model_stopped
        && ReportedFailure::load(run, OBJECTIONS)
            .is_some_and(|reported| reported.fingerprint == whole)
    {
        return None;
    }
    let mut reported = ReportedFailure::new(OBJECTIONS.into(), whole, reasons);
    let note = reported.in_full();
    reported.save(run);
    Some(note)
}

/// The summary, and how the command ended.
fn last_lines(text: &str) -> &str {
    text.rmatch_indices('\n').nth(1).map_or(text, |(at, _)| &text[at + 1..])
}

/// The next failure is told in full.
pub(crate) fn forget(run: &RunContext) {
    run.session().remove_state(KEY);
}

/// A later change would mean nothing once compaction has taken what it builds on. So a failure
/// that is no longer in `history` is told again: at once if `at_once`, or else by the next check.
pub(crate) fn keep_in_view(run: &RunContext, history: &[Message], at_once: bool) {
    let Some(mut reported) = run.session().state::<ReportedFailure>(KEY) else { return };
    let failures = history.iter().filter(|message| is_check_failure(message));
    let in_view: Vec<_> = failures.map(|message| fingerprint(&message.text())).collect();
    if reported.notes.iter().all(|note| in_view.contains(note)) {
        return;
    }
    if at_once {
        run.add_context(reported.in_full());
        reported.save(run);
    } else {
        forget(run);
    }
}

/// Whether it is a note that tells of a failing check or of stop hooks' objections.
pub fn is_check_failure(message: &Message) -> bool {
    is_report(message, &[IN_FULL, CHANGED, UNCHANGED])
}

/// Whether it is such a note, and one that makes those before it needless.
pub fn is_whole_check_failure(message: &Message) -> bool {
    is_report(message, &[IN_FULL])
}

fn is_report(message: &Message, headings: &[&str]) -> bool {
    if !message.is_note() {
        return false;
    }
    let text = message.text();
    let names_check = text.starts_with("The check `") || text.starts_with("A check ");
    text.starts_with(OBJECTIONS)
        || (names_check && headings.iter().any(|heading| text.contains(heading)))
}
