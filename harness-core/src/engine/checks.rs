//! The step that asks for evidence: `until`, then `verify`, then the stop hooks.

use std::time::Duration;

use super::{Scope, Step};
use crate::hook::Stop;
use crate::session::{Entry, Journal};
use crate::text::{fingerprint, shorten};
use crate::{Check, Message, Status};

/// A command times itself out, and then needs a moment to be stopped and to hand over its output.
const STOPPING_TIME: Duration = Duration::from_secs(10);

pub(super) async fn run(scope: &Scope, journal: &mut Journal, model_stopped: bool) -> Step {
    let entry = match objection(scope, journal).await? {
        None if scope.setup.checks().next().is_some() => Entry::Passed { status: Status::Verified },
        None => Entry::Passed { status: Status::Answered },
        Some(objection) => {
            let is_news =
                model_stopped || journal.progress().feedback != Some(fingerprint(&objection));
            Entry::Rejected { feedback: is_news.then(|| Message::note(objection)), model_stopped }
        }
    };
    Ok(journal.append([entry]).await?)
}

async fn objection(scope: &Scope, journal: &Journal) -> Step<Option<String>> {
    for check in scope.setup.checks() {
        if let Err(output) = run_check(scope, check).await? {
            let name =
                check.command().map_or("A check".into(), |line| format!("The check `{line}`"));
            let output = shorten(output.trim(), scope.setup.limits.feedback_chars);
            return Ok(Some(format!("{name} fails, so the task is not done:\n{output}")));
        }
    }
    stop_hooks(scope, journal).await
}

async fn run_check(scope: &Scope, check: &Check) -> Step<Result<(), String>> {
    let time = scope.setup.limits.check_time;
    let backstop =
        if check.command().is_some() { time.saturating_add(STOPPING_TIME) } else { time };
    let outcome = scope.wait(backstop, check.run(&scope.run, time)).await?;
    Ok(outcome.unwrap_or_else(|fault| Err(format!("It {fault}"))))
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
    Ok((!stop.objections.is_empty()).then(|| format!("The task is not done:\n{reasons}")))
}
