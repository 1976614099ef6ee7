//! The step that asks for evidence: `until`, then `verify`, then the stop hooks.

use std::time::Duration;

use super::{Engine, Step};
use crate::hook::Stop;
use crate::session::Entry;
use crate::text::{fingerprint, shorten};
use crate::{Check, Message, Status};

/// A command times itself out, and then needs a moment to be stopped and to hand over its output.
const STOPPING_TIME: Duration = Duration::from_secs(10);

impl Engine {
    pub(super) async fn check(&mut self, model_stopped: bool) -> Step {
        let entry = match self.objection().await? {
            None if self.setup.checks().next().is_some() => {
                Entry::Passed { status: Status::Verified }
            }
            None => Entry::Passed { status: Status::Answered },
            Some(objection) => {
                let is_news =
                    model_stopped || self.progress().feedback != Some(fingerprint(&objection));
                Entry::Rejected {
                    feedback: is_news.then(|| Message::note(objection)),
                    model_stopped,
                }
            }
        };
        Ok(self.journal.append([entry]).await?)
    }

    async fn objection(&self) -> Step<Option<String>> {
        for check in self.setup.checks() {
            if let Err(output) = self.run_check(check).await? {
                let name =
                    check.command().map_or("A check".into(), |line| format!("The check `{line}`"));
                let output = shorten(output.trim(), self.setup.limits.feedback_chars);
                return Ok(Some(format!("{name} fails, so the task is not done:\n{output}")));
            }
        }
        self.stop_hooks().await
    }

    async fn run_check(&self, check: &Check) -> Step<Result<(), String>> {
        let time = self.setup.limits.check_time;
        let backstop =
            if check.command().is_some() { time.saturating_add(STOPPING_TIME) } else { time };
        let outcome = self.wait(backstop, check.run(&self.run, time)).await?;
        Ok(outcome.unwrap_or_else(|fault| Err(format!("It {fault}"))))
    }

    async fn stop_hooks(&self) -> Step<Option<String>> {
        let mut stop = Stop {
            run: self.run.clone(),
            text: self.journal.state.last_reply.as_ref().map(Message::text).unwrap_or_default(),
            times_sent_back: self.progress().send_backs,
            objections: Vec::new(),
        };
        for hook in &self.setup.hooks {
            if let Err(failure) = self.try_hook(&**hook, &mut stop).await? {
                self.run.warn(failure.to_string());
                stop.send_back(failure.to_string());
            }
        }
        let reasons = stop.objections.join("\n\n");
        let reasons = shorten(&reasons, self.setup.limits.feedback_chars);
        Ok((!stop.objections.is_empty()).then(|| format!("The task is not done:\n{reasons}")))
    }
}
