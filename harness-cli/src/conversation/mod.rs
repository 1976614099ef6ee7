//! `harness` with no `-p`: a conversation in the terminal's own scrollback.

mod approval;
mod commands;
mod editor;
mod follow;
mod keyboard;
mod proposal;
mod screen;
mod start;
mod transcript;
mod trust;
mod wrap;

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::Arc;

use harness_core::model::ModelInfo;
use harness_core::{EventKind, Loop, Model, Session, Task};
use harness_sdk::Project;
use tokio::sync::mpsc;

use approval::Question;
use editor::Typed;
use keyboard::Keyboard;
use screen::{Screen, Style};
pub(crate) use start::run;

use crate::args::{Format, RunArgs};
use crate::problem::Problem;
use crate::resume::{LEFT_KEY, new_id};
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
    agent: Loop,
    /// The one that `/model` chose, in place of the agent's.
    model: Option<Arc<dyn Model>>,
    has_cost_limit: bool,
    /// There is none until the first message, so that a look around leaves nothing to `--continue`.
    session: Option<Session>,
    context_tokens: Option<u64>,
    history: PathBuf,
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
            let done = match commands::split(&message) {
                Some((name, arguments)) => self.command(name, arguments).await,
                None => self.turn(Some(message)).await,
            };
            if let Err(problem) = done {
                self.keyboard.doubt();
                self.screen.say(Style::Red, &problem.message);
            }
        }
        self.leave_session().await?;
        crate::agent::stop_servers(&self.agent).await;
        Ok(self.exit.unwrap_or_default())
    }

    /// The next message, if what the user does next is to send one.
    async fn read(&mut self) -> Option<String> {
        let (draft, is_finished) = self.keyboard.take_draft();
        self.screen.gap();
        let message = if is_finished {
            self.screen.say(Style::Bold, &format!("{}{draft}", editor::PROMPT));
            draft
        } else {
            self.edit(draft).await?
        };
        if message.trim().is_empty() {
            return None;
        }
        editor::record(&self.history, &message);
        Some(message.trim_end().to_owned())
    }

    async fn edit(&mut self, draft: String) -> Option<String> {
        self.keyboard.release();
        let mut typing = std::pin::pin!(editor::read(
            self.history.clone(),
            self.command_names(),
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
            Typed::Message(message) => return Some(message),
            Typed::Dropped => self.screen.say(Style::Dim, "Ctrl-D or /exit leaves."),
            Typed::End => self.exit = Some(0),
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
        let session = match self.session.take() {
            Some(session) => session,
            None => self.project.sessions().create(new_id(&self.args.session)).await?,
        };
        Ok(self.session.insert(session).clone())
    }

    async fn leave_session(&mut self) -> Result<(), Problem> {
        let Some(session) = self.session.take() else { return Ok(()) };
        self.context_tokens = None;
        if self.exit.is_none_or(|status| status == 0) && session.pending().await?.is_empty() {
            session.context().set_state(LEFT_KEY, &true).map_err(Problem::failure)?;
        }
        let id = session.id().clone();
        for event in self.agent.close(session).await? {
            if let EventKind::Warning { message, .. } = event.kind {
                self.screen.say(Style::Yellow, &format!("! {message}"));
            }
        }
        self.screen.say(Style::Dim, &format!("To come back: harness --resume {id}"));
        Ok(())
    }

    fn with_model(&self, task: Task) -> Task {
        self.model.iter().cloned().fold(task, Task::model)
    }

    fn model_info(&self) -> ModelInfo {
        self.model.as_deref().unwrap_or(self.agent.model()).info()
    }
}
