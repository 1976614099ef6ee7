//! The prompt: line editing, several lines, history and completion.

use std::borrow::Cow;
use std::cell::RefCell;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use harness_core::Mode;
use harness_sdk::chat::Chat;
use rustix::process::{Signal, kill_current_process_group};
use rustix::termios::{OptionalActions, tcgetattr, tcsetattr};
use rustyline::completion::{Completer, Pair};
use rustyline::error::ReadlineError;
use rustyline::highlight::Highlighter;
use rustyline::hint::{Hint, Hinter};
use rustyline::history::{FileHistory, History};
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{
    Cmd, CompletionType, ConditionalEventHandler, Config, Context, Editor, Event, EventContext,
    EventHandler, Helper, KeyCode, KeyEvent, Modifiers, RepeatCount,
};
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::style::Style;
use crate::terminal::escape_controls;

pub(super) const PROMPT: &str = "> ";
const HISTORY_ENTRIES: usize = 1000;
/// Without a limit, an Esc that came too late for a run would swallow the next key.
const ESCAPE_MILLIS: u16 = 100;

pub(super) enum EditorResult {
    Message(String),
    /// Ctrl-C.
    Dropped,
    /// Ctrl-D, or the terminal is gone.
    End,
}

/// Reads a message on a thread of its own, so that signals, jobs and servers are still looked after.
pub(super) async fn read(
    history: PathBuf,
    chat: Chat,
    draft: String,
    has_colour: bool,
) -> EditorResult {
    let helping = EditorHelper {
        chat,
        runtime: Handle::current(),
        has_colour,
        continued: RefCell::default(),
    };
    let (sender, typed) = oneshot::channel();
    // Not one of the runtime's threads, which its shutdown would wait for.
    std::thread::spawn(move || sender.send(edit(&history, helping, &draft)));
    match typed.await {
        Ok(Ok(message)) => EditorResult::Message(message),
        Ok(Err(ReadlineError::Interrupted)) => EditorResult::Dropped,
        // A key that is not UTF-8 costs the line, and not the conversation.
        Ok(Err(ReadlineError::Io(error))) if error.kind() == io::ErrorKind::InvalidData => {
            EditorResult::Dropped
        }
        _ => EditorResult::End,
    }
}

pub(super) fn record(history: &Path, message: &str) {
    let mut entries = FileHistory::with_config(&config());
    // Without its history, a conversation still works.
    let _ = entries.add(message).and_then(|_| entries.append(history));
}

fn config() -> Config {
    let config =
        Config::builder().completion_type(CompletionType::List).keyseq_timeout(Some(ESCAPE_MILLIS));
    config.clone().max_history_size(HISTORY_ENTRIES).unwrap_or(config).build()
}

/// An editor takes SIGINT for as long as it lives, so each message has a new one.
fn edit(history: &Path, helping: EditorHelper, draft: &str) -> rustyline::Result<String> {
    let mut editor = Editor::with_config(config())?;
    let cycle = EventHandler::Conditional(Box::new(CycleMode(helping.chat.clone())));
    editor.set_helper(Some(helping));
    editor.bind_sequence(KeyEvent(KeyCode::BackTab, Modifiers::NONE), cycle);
    editor.bind_sequence(KeyEvent(KeyCode::Enter, Modifiers::ALT), Cmd::Newline);
    editor.bind_sequence(KeyEvent::ctrl('Z'), EventHandler::Conditional(Box::new(Suspend)));
    let _ = editor.load_history(history);
    let message = editor.readline_with_initial(PROMPT, (draft, ""))?;
    // The backslashes of a pasted command are part of it, and only those before Enter are not.
    let continued = editor.helper().map(|helper| helper.continued.take()).unwrap_or_default();
    let line = |line: &str| match line.strip_suffix('\\') {
        Some(bare) if continued.iter().any(|typed| typed == line) => bare.to_owned(),
        _ => line.to_owned(),
    };
    Ok(message.split('\n').map(line).collect::<Vec<_>>().join("\n"))
}

/// Ctrl-Z. The editor's own takes the terminal back before another thread has acted on the signal,
/// and so has lost it by the time of `fg`.
struct Suspend;

impl ConditionalEventHandler for Suspend {
    fn handle(&self, _: &Event, _: RepeatCount, _: bool, _: &EventContext<'_>) -> Option<Cmd> {
        const TIME_TO_STOP: Duration = Duration::from_millis(100);
        let bracketed_paste = |switch: char| {
            let _ = write!(io::stdout(), "\x1b[?2004{switch}").and_then(|()| io::stdout().flush());
        };
        let editing = tcgetattr(io::stdin()).ok()?;
        bracketed_paste('l');
        let _ = kill_current_process_group(Signal::TSTP);
        std::thread::sleep(TIME_TO_STOP);
        let _ = tcsetattr(io::stdin(), OptionalActions::Now, &editing);
        bracketed_paste('h');
        Some(Cmd::Repaint)
    }
}

/// Shift-Tab.
struct CycleMode(Chat);

impl ConditionalEventHandler for CycleMode {
    fn handle(&self, _: &Event, _: RepeatCount, _: bool, _: &EventContext<'_>) -> Option<Cmd> {
        self.0.cycle_mode().ok().map(|()| Cmd::Repaint)
    }
}

struct EditorHelper {
    chat: Chat,
    runtime: Handle,
    has_colour: bool,
    /// The lines that ended with a backslash when Enter was pressed.
    continued: RefCell<Vec<String>>,
}

impl Completer for EditorHelper {
    type Candidate = Pair;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<Pair>)> {
        let (start, mut offers) = self.runtime.block_on(self.chat.complete(&line[..cursor]));
        let typed = &line[start..cursor];
        let own = super::commands::terminal_command_names().map(|name| format!("/{name} "));
        offers
            .extend(own.filter(|name| start == 0 && !typed.is_empty() && name.starts_with(typed)));
        offers.retain(|offer| escape_controls(offer) == *offer);
        offers.sort();
        offers.dedup();
        // What several offers start with takes the word's place, which must not lose the word.
        let extends = offers.len() == 1 || offers.iter().all(|offer| offer.starts_with(typed));
        let pair = |offer: String| Pair {
            replacement: if extends { offer.clone() } else { typed.into() },
            display: offer,
        };
        Ok((start, offers.into_iter().map(pair).collect()))
    }
}

impl Validator for EditorHelper {
    fn validate(&self, line: &mut ValidationContext<'_>) -> rustyline::Result<ValidationResult> {
        let Some(last) = line.input().rsplit('\n').next().filter(|last| last.ends_with('\\'))
        else {
            return Ok(ValidationResult::Valid(None));
        };
        self.continued.borrow_mut().push(last.into());
        Ok(ValidationResult::Incomplete)
    }
}

/// The row under the prompt. It is no text to be accepted.
struct Footer(String);

impl Hint for Footer {
    fn display(&self) -> &str {
        &self.0
    }

    fn completion(&self) -> Option<&str> {
        None
    }
}

impl Hinter for EditorHelper {
    type Hint = Footer;

    fn hint(&self, _: &str, _: usize, _: &Context<'_>) -> Option<Footer> {
        let mode = Some(self.chat.mode()).filter(|mode| *mode != Mode::Default)?;
        Some(Footer(format!("\n  {mode} mode · Shift-Tab")))
    }
}

impl Highlighter for EditorHelper {
    fn highlight_prompt<'b, 's: 'b, 'p: 'b>(&'s self, prompt: &'p str, _: bool) -> Cow<'b, str> {
        if self.has_colour { Style::Cyan.paint(prompt).into() } else { prompt.into() }
    }

    fn highlight_hint<'h>(&self, hint: &'h str) -> Cow<'h, str> {
        if self.has_colour { Style::Dim.paint(hint).into() } else { hint.into() }
    }
}

impl Helper for EditorHelper {}
