//! The step that asks for evidence: `until`, then `verify`, then the stop hooks.

use std::time::Duration;

use super::{Scope, Step};
use crate::check::Checked;
use crate::hook::Stop;
use crate::session::{Entry, Journal};
use crate::text::shorten;
use crate::{Check, Message, Status, check_failure};

/// A command times itself out, and then needs a moment to be stopped and to hand over its output.
const STOPPING_TIME: Duration = Duration::from_secs(10);

pub(super) async fn run(scope: &Scope, journal: &mut Journal, model_stopped: bool) -> Step {
    if journal.progress().feedback.is_none() {
        // What an earlier run was told is no basis for this one.
        check_failure::forget(&scope.run);
    }
    let entry = verdict(scope, journal, model_stopped).await?;
    Ok(journal.append([entry]).await?)
}

async fn verdict(scope: &Scope, journal: &Journal, model_stopped: bool) -> Step<Entry> {
    let Scope { setup, run, clock } = scope;
    let rejected =
        |news: Option<String>| Entry::Rejected { feedback: news.map(Message::note), model_stopped };
    for check in setup.checks() {
        let Checked { passed, output } = run_check(scope, check).await?;
        if !passed {
            let limit = setup.limits.feedback_chars;
            let news = check_failure::tell(run, clock, check, &output, limit, model_stopped);
            return Ok(rejected(news.await));
        }
    }
    if let Some(reasons) = stop_hooks(scope, journal).await? {
        return Ok(rejected(check_failure::tell_objections(run, reasons, model_stopped)));
    }
    check_failure::forget(run);
    let has_checks = setup.checks().next().is_some();
    Ok(Entry::Passed { status: if has_checks { Status::Verified } else { Status::Answered } })
}

async fn run_check(scope: &Scope, check: &Check) -> Step<Checked> {
    let time = scope.setup.limits.check_time;
    let backstop =
        if check.command().is_some() { time.saturating_add(STOPPING_TIME) } else { time };
    let outcome = scope.wait(backstop, check.run(&scope.run, time)).await?;
    Ok(outcome.unwrap_or_else(|fault| Checked::failed(format!("It {fault}"))))
}

async fn stop_hooks(scope: &Scope, journal: &Journal) -> Step<Option<String>> {
    let mut stop =
        Stop::new(scope.run.clone(), journal.state.last_text(), journal.progress().send_backs);
    for hook in &scope.setup.hooks {
        if let Err(failure) = scope.try_hook(&**hook, &mut stop).await? {
            scope.run.warn(failure.to_string());
            stop.send_back(failure.to_string());
        }
    }
    let reasons = stop.objections.join("\n\n");
    let reasons = shorten(&reasons, scope.setup.limits.feedback_chars);
    Ok((!stop.objections.is_empty()).then(|| reasons.into_owned()))
}
