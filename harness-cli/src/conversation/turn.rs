//! Follows one run: shows its events, puts its questions, and steers or stops it when asked to.

use std::time::{Duration, Instant};

use harness_core::session::{Answer, Needs};
use harness_core::{Event, EventKind, Message, Mode, Run, RunError, RunHandle, Session};
use harness_sdk::chat::{Input, Performed};
use harness_sdk::tools::ask::{self as questions, Response};
use tokio::time::MissedTickBehavior;

use super::Conversation;
use super::approver::{Choice, Question, Topic};
use super::ask::{PLAN_PROMPT, ask, choice};
use super::keyboard::POLL;
use super::proposal::Proposal;
use super::style::Style;
use super::transcript::Transcript;
use crate::problem::Problem;
use crate::resume::save_run_flags;
use crate::signals::{HUNG_UP, INTERRUPTED};

/// A second Ctrl-C ends the process only if it comes at least this long after the first.
const FORCE_QUIT_DELAY: Duration = Duration::from_secs(3);
/// A question that is left overnight is still open in the morning.
const APPROVAL_TIME: Duration = Duration::from_secs(7 * 24 * 3600);

struct StopRequest {
    handle: RunHandle,
    since: Option<Instant>,
}

impl Conversation {
    /// Runs a new prompt or, with none, the session's unfinished run.
    pub(super) async fn turn(&mut self, prompt: Option<String>) -> Result<(), Problem> {
        let session = self.session().await?;
        save_run_flags(&self.args, &session, prompt.is_none())?;
        let task = match prompt {
            Some(prompt) => self.chat.task(prompt),
            None => self.chat.resume()?,
        };
        let mut spend = session.spend().await?;
        spend.cost = spend.cost.filter(|_| self.chat.model_info().price.is_some());
        let mut transcript = Transcript::new(self.project.folder(), spend);
        let task = task.limits(|limits| limits.approval_time = APPROVAL_TIME);
        let mut run = self.chat.agent().run(task);
        self.follow(&mut run, &mut transcript).await;
        let outcome = run.await.unwrap_or_else(RunError::into_outcome);
        let window = self.chat.model_info().context_window;
        transcript.finish(&mut self.screen, &outcome, window);
        self.context_tokens = transcript.context_tokens.or(self.context_tokens);
        if !outcome.status().is_done() {
            self.hold_back(outcome.undelivered().iter().map(Message::text).collect());
        } else if self.chat.mode() == Mode::Plan && !transcript.has_refused_plan {
            self.offer_answer_as_plan().await?;
        }
        Ok(())
    }

    async fn follow(&mut self, run: &mut Run, transcript: &mut Transcript) {
        let mut stopping = StopRequest { handle: run.handle(), since: None };
        let mut polls = tokio::time::interval(POLL);
        polls.set_missed_tick_behavior(MissedTickBehavior::Delay);
        self.signals.forget_interrupt();
        self.keyboard.read_into_draft();
        self.screen.gap();
        loop {
            tokio::select! {
                biased;
                status = self.signals.next() => self.stop(&mut stopping, status),
                _ = polls.tick() => {
                    self.handle_keys(transcript, &mut stopping).await;
                    let (draft, columns) = (self.keyboard.draft(), self.screen.size().1);
                    let status = match stopping.since {
                        Some(_) => transcript.stopping(),
                        None => transcript.status(self.chat.mode(), draft, self.queued.back(), columns),
                    };
                    self.screen.status(&status);
                    // On a slow terminal this may take longer than the interval.
                    polls.reset();
                }
                // Before the questions, so that each follows all that led to it.
                event = run.next() => match event {
                    Some(event) => transcript.show(&mut self.screen, event),
                    None => return,
                },
                Some(question) = self.questions.recv() => {
                    if stopping.since.is_none() && !question.reply.is_closed() {
                        self.ask_question(question, run, transcript, &mut stopping).await;
                    }
                }
            }
        }
    }

    /// Acts on what was typed: Esc, Shift-Tab, or a message that was ended with Enter.
    async fn handle_keys(&mut self, transcript: &mut Transcript, stopping: &mut StopRequest) {
        self.keyboard.read_into_draft();
        if self.keyboard.take_escape() && stopping.since.is_none() {
            self.stop(stopping, INTERRUPTED);
        }
        for _ in 0..self.keyboard.take_shift_tabs() {
            // The command's agent always has modes.
            let _ = self.chat.cycle_mode();
        }
        let is_going = stopping.since.is_none();
        let Some(message) = is_going.then(|| self.keyboard.take_message()).flatten() else {
            return;
        };
        match Input::of(&message) {
            Input::Prompt if stopping.handle.steer(&*message).is_ok() => {
                self.record(&message);
                transcript.steered(message);
            }
            Input::Command(name @ "mode", arguments) => {
                match self.chat.perform(name, arguments).await {
                    Ok(Performed::Text(text)) => _ = self.screen.say(Style::Dim, &text),
                    Ok(_) => self.queued.push_back(message),
                    Err(error) => _ = self.screen.say(Style::Red, &error.to_string()),
                }
            }
            _ => self.queued.push_back(message),
        }
    }

    /// Other subagents go on working while a question is open, and their lines wait for its answer.
    async fn ask_question(
        &mut self,
        Question { topic, session, mut reply }: Question,
        run: &mut Run,
        transcript: &mut Transcript,
        stopping: &mut StopRequest,
    ) {
        let (asker, mut held) = (transcript.subagent(&session), Vec::new());
        let asking = ask(&mut self.screen, &mut self.keyboard, &topic, asker.as_deref());
        let answer = tokio::select! {
            biased;
            status = self.signals.next() => Err(Some(status)),
            () = reply.closed() => Err(None),
            choice = asking => choice.ok_or(Some(INTERRUPTED)),
            () = buffer_events(run, &mut held) => Err(None),
        };
        self.screen.end_line();
        match answer {
            Ok(choice) => {
                let is_plan = matches!(&topic, Topic::Call(call) if call.plan().is_some());
                transcript.has_refused_plan |= is_plan && matches!(choice, Choice::No(_));
                drop(reply.send(choice));
            }
            Err(Some(status)) => self.stop(stopping, status),
            Err(None) => _ = self.screen.say(Style::Dim, "  The call is no longer waiting."),
        }
        transcript.interrupt();
        held.into_iter().for_each(|event| transcript.show(&mut self.screen, event));
    }

    fn stop(&mut self, stopping: &mut StopRequest, status: u8) {
        if stopping.since.get_or_insert_with(Instant::now).elapsed() > FORCE_QUIT_DELAY
            && status != HUNG_UP
        {
            // The log is safe, and the process runner's watchdog ends the children.
            self.screen.end_line();
            self.keyboard.release();
            std::process::exit(status.into());
        }
        self.signalled(status);
        stopping.handle.cancel();
    }

    /// For a model that gave its plan as its answer. That may have been no plan at all, so other
    /// words are taken as the next message.
    async fn offer_answer_as_plan(&mut self) -> Result<(), Problem> {
        self.keyboard.read_into_draft();
        if !self.queued.is_empty() || !self.keyboard.draft().is_empty() {
            return Ok(());
        }
        self.screen.gap();
        let Some(answer) = self.read_answer(PLAN_PROMPT).await else { return Ok(()) };
        let next = match choice(&answer) {
            Some(Choice::Once) => self.chat.approve_plan(Mode::Default)?,
            Some(Choice::AllEdits) => self.chat.approve_plan(Mode::AcceptEdits)?,
            Some(Choice::No(reason)) if reason.is_empty() || answer.starts_with("n ") => reason,
            _ => answer,
        };
        self.queued.extend(Some(next).filter(|next| !next.is_empty()));
        Ok(())
    }

    /// An answer outside a run, unless a key or a signal withdraws the question.
    pub(super) async fn read_answer(&mut self, prompt: &str) -> Option<String> {
        let answer = tokio::select! {
            status = self.signals.next() => Err(status),
            answer = self.keyboard.answer(&mut self.screen, prompt) => answer.ok_or(INTERRUPTED),
        };
        self.screen.end_line();
        answer.map_err(|status| self.signalled(status)).ok()
    }

    /// Asks about the calls that an earlier run paused on. Gives whether all were answered.
    pub(super) async fn answer_pending(&mut self, session: &Session) -> Result<bool, Problem> {
        for call in session.pending().await? {
            let topic = match questions::Question::of_call(&call) {
                Some(questions) => Topic::Questions(questions),
                None if call.needs == Needs::Approval => {
                    let workspace = self.chat.agent().workspace().map(|workspace| &**workspace);
                    let (tool, input, effects) = (&call.tool, &call.input, &call.effects);
                    let proposal = Proposal::new(tool, input, effects, &call.reason, workspace);
                    Topic::Call(Box::new(proposal.await))
                }
                None => continue,
            };
            let choice = tokio::select! {
                status = self.signals.next() => Err(status),
                choice = ask(&mut self.screen, &mut self.keyboard, &topic, None) => choice.ok_or(INTERRUPTED),
            };
            let answer = match (choice, topic) {
                (Ok(Choice::No(reason)), _) => Some(Answer::Deny(reason)),
                (Ok(Choice::Answers(answers)), Topic::Questions(questions)) => {
                    Response::Answers(answers).to_answer(&questions)
                }
                (Ok(_), _) => Some(Answer::Approve),
                (Err(status), _) => {
                    self.signalled(status);
                    None
                }
            };
            let Some(answer) = answer else {
                self.screen.say(Style::Dim, "It still waits. A new message leaves it unrun.");
                return Ok(false);
            };
            session.answer(&call.id, answer).await?;
        }
        Ok(true)
    }
}

async fn buffer_events(run: &mut Run, held: &mut Vec<Event>) {
    while let Some(event) = run.next().await {
        if is_shown(&event.kind) {
            held.push(event);
        }
    }
}

/// Whether an event is printed. Only those are buffered, since the others come without limit.
fn is_shown(event: &EventKind) -> bool {
    match event {
        EventKind::Subagent { event, .. } => {
            !matches!(event.kind, EventKind::TextDelta { .. }) && is_shown(&event.kind)
        }
        EventKind::Progress { .. } | EventKind::ThinkingDelta { .. } => false,
        _ => true,
    }
}
