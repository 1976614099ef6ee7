//! Attends one run: shows its events, puts its questions, and stops it when asked to.

use std::time::{Duration, Instant};

use harness_core::session::{Answer, Needs};
use harness_core::{Event, EventKind, Run, RunError, RunHandle, Session, Task};
use tokio::time::MissedTickBehavior;

use super::Conversation;
use super::approval::{self, Choice, Question};
use super::proposal::Proposal;
use super::screen::Style;
use super::transcript::{FRAME, Transcript};
use crate::problem::Problem;
use crate::resume::bequeath;
use crate::signals::{HUNG_UP, INTERRUPTED};

/// A second Ctrl-C this soon after the first is the same wish.
const PATIENCE: Duration = Duration::from_secs(3);
/// A question that is left overnight is still open in the morning.
const APPROVAL_TIME: Duration = Duration::from_secs(7 * 24 * 3600);

struct Stopping {
    handle: RunHandle,
    since: Option<Instant>,
}

impl Conversation {
    /// Runs a new prompt or, with none, the session's unfinished run.
    pub(super) async fn turn(&mut self, prompt: Option<String>) -> Result<(), Problem> {
        let session = self.session().await?;
        bequeath(&self.args, &session, prompt.is_none())?;
        let task = match prompt {
            Some(prompt) => Task::new(prompt).session(&session),
            None => Task::resume(&session),
        };
        let mut spend = session.spend().await?;
        spend.cost = spend.cost.filter(|_| self.model_info().price.is_some());
        let mut transcript = Transcript::new(self.project.folder(), spend);
        let task = self.with_model(task).limits(|limits| limits.approval_time = APPROVAL_TIME);
        let mut run = self.agent.run(task);
        self.follow(&mut run, &mut transcript).await;
        let outcome = run.await.unwrap_or_else(RunError::into_outcome);
        if !outcome.status().is_done() {
            self.keyboard.doubt();
        }
        let window = self.model_info().context_window;
        transcript.finish(&mut self.screen, &outcome, window);
        self.context_tokens = transcript.context_tokens.or(self.context_tokens);
        Ok(())
    }

    async fn follow(&mut self, run: &mut Run, transcript: &mut Transcript) {
        let mut stopping = Stopping { handle: run.handle(), since: None };
        let mut frames = tokio::time::interval(FRAME);
        frames.set_missed_tick_behavior(MissedTickBehavior::Delay);
        self.signals.forget_interrupt();
        self.keyboard.gather();
        self.screen.gap();
        loop {
            tokio::select! {
                biased;
                status = self.signals.next() => self.stop(&mut stopping, status),
                _ = frames.tick() => {
                    self.keyboard.gather();
                    let draft = self.keyboard.draft();
                    self.screen.status(&transcript.status(stopping.since.is_some(), &draft));
                }
                // Before the questions, so that each follows all that led to it.
                event = run.next() => match event {
                    Some(event) => transcript.show(&mut self.screen, event),
                    None => return,
                },
                Some(question) = self.questions.recv() => {
                    if stopping.since.is_none() && !question.reply.is_closed() {
                        self.put(question, run, transcript, &mut stopping).await;
                    }
                }
            }
        }
    }

    /// Other subagents go on working while a question is open, and their lines wait for its answer.
    async fn put(
        &mut self,
        Question { proposal, session, mut reply }: Question,
        run: &mut Run,
        transcript: &mut Transcript,
        stopping: &mut Stopping,
    ) {
        let (asker, mut held) = (transcript.subagent(&session), Vec::new());
        let asking =
            approval::ask(&mut self.screen, &mut self.keyboard, &proposal, asker.as_deref());
        let answer = tokio::select! {
            biased;
            status = self.signals.next() => Err(Some(status)),
            () = reply.closed() => Err(None),
            choice = asking => choice.ok_or(Some(INTERRUPTED)),
            () = hold(run, &mut held) => Err(None),
        };
        self.keyboard.gather();
        match answer {
            Ok(choice) => drop(reply.send(choice)),
            Err(Some(status)) => self.stop(stopping, status),
            Err(None) => self.screen.say(Style::Dim, "  The call is no longer waiting."),
        }
        transcript.interrupt();
        held.into_iter().for_each(|event| transcript.show(&mut self.screen, event));
    }

    fn stop(&mut self, stopping: &mut Stopping, status: u8) {
        if stopping.since.get_or_insert_with(Instant::now).elapsed() > PATIENCE && status != HUNG_UP
        {
            // The log is safe, and the process runner's watchdog ends the children.
            self.screen.end_line();
            self.keyboard.release();
            std::process::exit(status.into());
        }
        self.signalled(status);
        stopping.handle.cancel();
    }

    /// Asks about the calls that an earlier run paused on. Gives whether all were answered.
    pub(super) async fn answer_pending(&mut self, session: &Session) -> Result<bool, Problem> {
        for call in session.pending().await?.iter().filter(|call| call.needs == Needs::Approval) {
            let workspace = self.agent.workspace().map(|workspace| &**workspace);
            let proposal =
                Proposal::new(&call.tool, &call.input, &call.effects, &call.reason, workspace)
                    .await;
            let choice = tokio::select! {
                status = self.signals.next() => Err(status),
                choice = approval::ask(&mut self.screen, &mut self.keyboard, &proposal, None) => choice.ok_or(INTERRUPTED),
            };
            let answer = match choice {
                Ok(Choice::Once | Choice::Always) => Answer::Approve,
                Ok(Choice::No(reason)) => Answer::Deny(reason),
                Err(status) => {
                    self.signalled(status);
                    self.screen.say(Style::Dim, "It still waits. A new message leaves it unrun.");
                    return Ok(false);
                }
            };
            session.answer(&call.id, answer).await?;
        }
        Ok(true)
    }
}

async fn hold(run: &mut Run, held: &mut Vec<Event>) {
    while let Some(event) = run.next().await {
        if is_shown(&event.kind) {
            held.push(event);
        }
    }
}

/// Whether it is worth holding. The others come without limit, and are not printed.
fn is_shown(event: &EventKind) -> bool {
    match event {
        EventKind::Subagent { event, .. } => {
            !matches!(event.kind, EventKind::TextDelta { .. }) && is_shown(&event.kind)
        }
        EventKind::Progress { .. } | EventKind::ThinkingDelta { .. } => false,
        _ => true,
    }
}
