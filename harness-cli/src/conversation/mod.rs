//! `harness` with no `-p`: a conversation at the terminal.
//!
//! `start` builds the agent, `editor` reads a message, `commands` carries out slash commands, and
//! `turn` follows one run. During a run, `keyboard` has the keys, `transcript` shows the events,
//! and `approver` and `ask` put the questions. All of it is printed through `screen`.
//!
//! It writes to the terminal's own scrollback and takes no full screen, so that searching and
//! copying work as usual. The price is that a row cannot be changed once it is printed.

mod approver;
mod ask;
mod calls;
mod commands;
mod editor;
mod keyboard;
mod keys;
mod markdown;
mod proposal;
mod resume;
mod screen;
mod start;
mod style;
mod transcript;
mod trust;
mod turn;
mod wrap;

use std::collections::VecDeque;
use std::io::{self, IsTerminal};
use std::path::PathBuf;

use harness_core::{EventKind, Session};
use harness_sdk::Project;
use harness_sdk::chat::{Chat, Input};
use tokio::sync::mpsc;

use approver::Question;
use editor::EditorResult;
use keyboard::Keyboard;
use screen::Screen;
pub(crate) use start::run;
use style::Style;

use crate::args::{Format, RunArgs};
use crate::problem::Problem;
use crate::resume::{LEFT_UNFINISHED_KEY, new_id};
use crate::signals::{INTERRUPTED, Signals};

/// Whether a person is there, and no flag asks for one run.
pub(crate) fn is_wanted(args: &RunArgs) -> bool {
    args.print.is_none()
        && args.output_format == Format::Text
        && args.session.compact.is_none()
        && io::stdin().is_terminal()
        && io::stdout().is_terminal()
}

struct Conversation {
    args: RunArgs,
    project: Project,
    /// It has no session until the first message, so that a look around leaves nothing to `--continue`.
    chat: Chat,
    has_cost_limit: bool,
    context_tokens: Option<u64>,
    history: PathBuf,
    /// What was sent during a run, and waits for its end.
    queued: VecDeque<String>,
    questions: mpsc::Receiver<Question>,
    screen: Screen,
    keyboard: Keyboard,
    signals: Signals,
    /// The exit status, once it is time to leave.
    exit: Option<u8>,
}

impl Conversation {
    async fn talk(mut self) -> Result<u8, Problem> {
        while self.exit.is_none() {
            let Some(message) = self.read().await else { continue };
            let done = match Input::of(&message) {
                Input::Command(name, arguments) => self.command(name, arguments).await,
                Input::Shell(line) => self.shell(line).await,
                _ => self.turn(Some(message)).await,
            };
            if let Err(problem) = done {
                self.hold_back(Vec::new());
                self.screen.say(Style::Red, &problem.message);
            }
        }
        self.leave_session().await?;
        crate::agent::stop_servers(self.chat.agent()).await;
        Ok(self.exit.unwrap_or_default())
    }

    /// The next message, if what the user does next is to send one.
    async fn read(&mut self) -> Option<String> {
        let (draft, is_finished) = match self.queued.pop_front() {
            Some(message) => (message, true),
            None => self.keyboard.take_draft(),
        };
        self.screen.gap();
        // A line of a paste may start with `!`, so none runs that was not seen at the prompt.
        let message = if is_finished && !matches!(Input::of(&draft), Input::Shell(_)) {
            self.screen.say(Style::Bold, &format!("{}{draft}", editor::PROMPT));
            draft
        } else {
            self.edit(draft).await?
        };
        if message.trim().is_empty() {
            return None;
        }
        self.record(&message);
        Some(message.trim_end().to_owned())
    }

    fn record(&self, message: &str) {
        editor::record(&self.history, message);
    }

    /// Puts all that the user typed ahead back at the prompt, for when a run did not go as they
    /// expected.
    fn hold_back(&mut self, undelivered: Vec<String>) {
        self.keyboard.hold_back(undelivered.into_iter().chain(self.queued.drain(..)));
    }

    async fn edit(&mut self, draft: String) -> Option<String> {
        self.keyboard.release();
        let mut typing = std::pin::pin!(editor::read(
            self.history.clone(),
            self.chat.clone(),
            draft,
            self.screen.has_colour
        ));
        let typed = loop {
            tokio::select! {
                typed = &mut typing => break typed,
                status = self.signals.next() => self.signalled(status),
            }
            if self.exit.is_some() {
                self.screen.abandon_editor();
                return None;
            }
        };
        self.screen.echoed();
        match typed {
            EditorResult::Message(message) => return Some(message),
            EditorResult::Dropped => _ = self.screen.say(Style::Dim, "Ctrl-D or /exit leaves."),
            EditorResult::End => self.exit = Some(0),
        }
        None
    }

    /// Ctrl-C stops only what is under way. Any other signal ends the conversation too.
    fn signalled(&mut self, status: u8) {
        if status != INTERRUPTED {
            self.exit = Some(status);
        }
    }

    async fn session(&mut self) -> Result<Session, Problem> {
        if let Some(session) = self.chat.session() {
            return Ok(session);
        }
        let session = self.project.sessions().create(new_id(&self.args.session)).await?;
        self.chat.enter(session.clone());
        Ok(session)
    }

    async fn leave_session(&mut self) -> Result<(), Problem> {
        let Some(session) = self.chat.leave() else { return Ok(()) };
        self.context_tokens = None;
        if self.exit.is_none_or(|status| status == 0) && session.pending().await?.is_empty() {
            session.context().set_state(LEFT_UNFINISHED_KEY, &true).map_err(Problem::failure)?;
        }
        let id = session.id().clone();
        for event in self.chat.agent().close(session).await? {
            if let EventKind::Warning { message, .. } = event.kind {
                self.screen.say(Style::Yellow, &format!("! {message}"));
            }
        }
        self.screen.say(Style::Dim, &format!("To come back: harness --resume {id}"));
        Ok(())
    }
}
