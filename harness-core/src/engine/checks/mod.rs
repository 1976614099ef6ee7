//! The step that asks for evidence: `until`, then `verify`, then the stop hooks, then the holdouts.
//!
//! The first objection ends the round, so the later checks cost nothing while an earlier one fails.
//! In return the model learns of only one failing check at a time. `scheduled` runs one check.

mod scheduled;

use std::sync::Arc;

use scheduled::{ScheduledCheck, all_in_order};
pub(super) use scheduled::{count_baseline, is_baseline_due};

use super::{Scope, Step};
use crate::check::failure;
use crate::clean::CleanedOutput;
use crate::evidence::carried_doubts;
use crate::hook::Stop;
use crate::session::{Entry, Impasse, Journal};
use crate::text::{fingerprint, shorten, split_at_char};
use crate::{Doubt, Evidence, Message, Status};

/// What the model is told of its way out.
pub const WAY_OUT: &str = "If the checks cannot be made to pass honestly, change nothing more, stop and say what blocks you.";
/// The doubts that a task which may remove tests is expected to raise.
const REMOVALS: &[&str] = &["test_removed", "test_marked"];
const MOST_DOUBTS: usize = 200;
const CAUSE_CHARS: usize = 300;
const WORDS_CHARS: usize = 1000;

pub(super) async fn run(scope: &Scope, journal: &mut Journal, model_stopped: bool) -> Step {
    if journal.progress().feedback.is_none() {
        // What an earlier run was told is no basis for this one.
        failure::forget(&scope.run);
    }
    let mut round = Round { scope, journal, model_stopped, evidence: Evidence::default() };
    let entry = round.verdict().await?;
    let is_verified = matches!(entry, Entry::Passed { .. });
    all_in_order(scope, journal).for_each(|scheduled| scheduled.baseline.set_verified(is_verified));
    let is_stuck = matches!(entry, Entry::Rejected { impasse: Some(_), .. });
    let way_out = (is_stuck && !knows_way_out(journal))
        .then(|| Entry::Message { message: Message::note(WAY_OUT) });
    Ok(journal.append(way_out.into_iter().chain([entry])).await?)
}

fn knows_way_out(journal: &Journal) -> bool {
    let mut notes = journal.state.history.messages().iter().filter(|message| message.is_note());
    notes.any(|note| note.text().contains(WAY_OUT))
}

/// One pass over the checks.
struct Round<'a> {
    scope: &'a Scope,
    journal: &'a Journal,
    model_stopped: bool,
    evidence: Evidence,
}

/// Why the run is not done.
struct Objection {
    /// Feedback that the model has not been sent yet.
    feedback: Option<String>,
    /// In a few words, for the person.
    cause: String,
    /// Absent if stopping twice at it does not end the run.
    impasse: Option<Impasse>,
}

impl Round<'_> {
    async fn verdict(&mut self) -> Step<Entry> {
        let Self { scope, journal, .. } = *self;
        for scheduled in all_in_order(scope, journal).filter(|scheduled| !scheduled.is_holdout) {
            if let Some(objection) = self.check(&scheduled).await? {
                return Ok(self.reject(objection));
            }
        }
        if let Some(objection) = self.stop_hooks().await? {
            return Ok(self.reject(objection));
        }
        failure::forget(&scope.run);
        for scheduled in all_in_order(scope, journal).filter(|scheduled| scheduled.is_holdout) {
            let (_, result) = scheduled.run().await?;
            // A subagent's reason is told to its parent's model.
            let reason = match scope.run.subagent() {
                None => format!("the {result}"),
                Some(_) => "a holdout check fails".into(),
            };
            let passed = result.passed;
            self.evidence.checks.push(result);
            if !passed {
                return Ok(self.rejected(None, None, Some(reason)));
            }
        }
        let evidence = self.take_evidence();
        if evidence.is_some() {
            carried_doubts::forget(&scope.run);
        }
        let status = if evidence.is_some() { Status::Verified } else { Status::Answered };
        Ok(Entry::Passed { status, evidence })
    }

    async fn check(&mut self, scheduled: &ScheduledCheck<'_>) -> Step<Option<Objection>> {
        let (Scope { setup, run, clock }, check) = (self.scope, scheduled.check);
        let (check_run, result) = scheduled.run().await?;
        let (cause, passed) = (format!("the {result}"), result.passed);
        let void = result.void.as_ref().map(|why| format!("Its pass does not count: {why}."));
        self.evidence.checks.push(result);
        if passed {
            return Ok(None);
        }
        let (output, limit) = (void.unwrap_or(check_run.output), setup.limits.feedback_chars);
        let feedback = failure::report(run, clock, check, &output, limit, self.model_stopped).await;
        let impasse = self.model_stopped.then(|| Impasse {
            failure: CleanedOutput::unchanged(if check.is_opinion() { "" } else { &output })
                .fingerprint(),
            command: check.command().map(str::to_owned),
        });
        Ok(Some(Objection { feedback, cause, impasse }))
    }

    async fn stop_hooks(&mut self) -> Step<Option<Objection>> {
        let Self { scope, journal, .. } = *self;
        let (setup, words) = (&scope.setup, journal.state.last_text());
        let mut stop = Stop::new(scope.run.clone(), words, journal.progress().send_backs);
        for hook in &setup.hooks {
            if let Err(failure) = scope.try_hook(&**hook, &mut stop).await? {
                scope.run.warn(failure.to_string());
                stop.send_back(failure.to_string());
            }
        }
        let Stop { text, mut objections, mut doubts, changes_unknown, .. } = stop;
        if setup.has_checks() {
            let carried = carried_doubts::carry(&scope.run, journal.progress().started_at, &doubts);
            let carried = scope.wait(setup.limits.hook_time, carried).await?;
            doubts.extend(carried.unwrap_or_default());
        }
        let hooks_object = !objections.is_empty();
        let is_expected =
            |doubt: &Doubt| setup.allows_fewer_tests && REMOVALS.contains(&&*doubt.kind);
        let voiding = doubts.iter().filter(|doubt| setup.is_strict && !is_expected(doubt));
        let voiding: Vec<_> = voiding.map(Doubt::to_string).collect();
        if !voiding.is_empty() {
            objections.push(format!(
                "A pass does not count while these changes cast doubt on it. Take them back:\n{}",
                voiding.join("\n")
            ));
        }
        // One more takes no more room than a count of the rest, and may be a hook's own count.
        if doubts.len() > MOST_DOUBTS + 1 {
            let more = format!("and {} more, from here on", doubts.len() - MOST_DOUBTS);
            doubts[MOST_DOUBTS] = Doubt::new("more", &*doubts[MOST_DOUBTS].path, None, more);
            doubts.truncate(MOST_DOUBTS + 1);
        }
        (self.evidence.doubts, self.evidence.changes_unknown) = (doubts, changes_unknown);
        if objections.is_empty() {
            return Ok(None);
        }
        let reasons = shorten(&objections.join("\n\n"), setup.limits.feedback_chars).into_owned();
        // A hook may judge the answer, and then another answer is a change.
        let (answer, cause) = match hooks_object {
            true => (&*text, format!("a hook objects: {reasons}")),
            false => ("", format!("a doubt voids the pass: {}", voiding.join("; "))),
        };
        let hash = fingerprint(&format!("{reasons}{answer}"));
        Ok(Some(Objection {
            impasse: setup.has_checks().then_some(Impasse { failure: hash, command: None }),
            feedback: failure::report_objections(&scope.run, reasons, self.model_stopped),
            cause,
        }))
    }

    fn reject(&mut self, Objection { feedback, cause, impasse }: Objection) -> Entry {
        let progress = self.journal.progress();
        let impasse = impasse.filter(|_| self.model_stopped);
        let gives_up = (impasse.is_some() && impasse == progress.impasse).then(|| {
            let words = in_a_line(&self.journal.state.last_text(), WORDS_CHARS);
            let cause = in_a_line(&cause, CAUSE_CHARS);
            format!("the model stopped twice with nothing changed, and {cause}. It said: {words}")
        });
        self.rejected(feedback, impasse, gives_up)
    }

    fn rejected(
        &mut self,
        feedback: Option<String>,
        impasse: Option<Impasse>,
        gives_up: Option<String>,
    ) -> Entry {
        let (feedback, evidence) = (feedback.map(Message::note), self.take_evidence());
        Entry::Rejected { feedback, model_stopped: self.model_stopped, evidence, impasse, gives_up }
    }

    fn take_evidence(&mut self) -> Option<Arc<Evidence>> {
        self.scope.setup.has_checks().then(|| Arc::new(std::mem::take(&mut self.evidence)))
    }
}

fn in_a_line(text: &str, chars: usize) -> String {
    let (start, rest) = split_at_char(text.trim(), chars);
    let line = start.split_whitespace().collect::<Vec<_>>().join(" ");
    if rest.is_empty() { line } else { line + "…" }
}
