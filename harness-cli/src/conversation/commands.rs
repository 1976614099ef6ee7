//! Slash commands and `!command` at the terminal. The library does all that is not about the screen
//! or about which session the conversation is in.

use harness_sdk::Models;
use harness_sdk::chat::Performed;
use tokio::sync::mpsc;

use super::Conversation;
use super::keyboard::POLL;
use super::style::Style;
use crate::problem::Problem;

/// Names, arguments and meanings. But for `/resume`, these outrank a project's commands.
const TERMINAL_COMMANDS: [(&str, &str, &str); 4] = [
    ("resume", "[ID]", "Go on in an earlier session"),
    ("clear", "", "Start a new session"),
    ("help", "", "Show this"),
    ("exit", "", "Leave, as Ctrl-D does"),
];

const KEYS: &str = "Enter sends. Alt-Enter, or \\ before Enter, starts a new line.
@path attaches a file, and Tab completes that or a command. !command runs it yourself.
Up and Ctrl-R find earlier messages. Shift-Tab switches the mode.
What you send during a run steers it. Esc stops it and keeps the session.";

pub(super) fn terminal_command_names() -> impl Iterator<Item = &'static str> {
    TERMINAL_COMMANDS.iter().map(|(name, ..)| *name)
}

impl Conversation {
    pub(super) async fn command(&mut self, name: &str, arguments: &str) -> Result<(), Problem> {
        let is_the_projects = || self.chat.commands().iter().any(|it| it.name() == name);
        match name {
            "help" | "" => self.help(),
            "clear" => self.leave_session().await?,
            "resume" if !is_the_projects() => self.resume(arguments).await?,
            "exit" | "quit" => self.exit = Some(0),
            _ => self.perform(name, arguments).await?,
        }
        Ok(())
    }

    fn help(&mut self) {
        let (built_in, mut of_project): (Vec<_>, Vec<_>) =
            self.chat.commands().into_iter().partition(|command| command.is_built_in());
        of_project.retain(|it| {
            it.name() == "resume" || terminal_command_names().all(|own| own != it.name())
        });
        let own = TERMINAL_COMMANDS
            .into_iter()
            .filter(|(own, ..)| of_project.iter().all(|it| it.name() != *own));
        let [built_in, of_project] = [&built_in, &of_project].map(|commands| {
            Vec::from_iter(commands.iter().map(|it| (it.name(), it.arguments(), it.description())))
        });
        for commands in [built_in.into_iter().chain(own).collect(), of_project] {
            self.screen.gap();
            for (name, arguments, meaning) in commands {
                self.screen.entry(&format!("/{name} {arguments}"), meaning);
            }
        }
        self.screen.gap();
        self.screen.say(Style::Dim, KEYS);
    }

    async fn perform(&mut self, name: &str, arguments: &str) -> Result<(), Problem> {
        let chat = self.chat.clone();
        if let Some(models) = chat.agent().value::<Models>()
            && self.has_cost_limit
            && name == "model"
            && !arguments.is_empty()
            && models.named(arguments)?.info().price.is_none()
        {
            return Err(Problem::misuse(format!(
                "--max-budget-usd needs the price of {arguments}; start again with --price"
            )));
        }
        let performing = chat.perform(name, arguments);
        let performed = match name {
            "compact" => (self.unless_stopped("compacting", performing, None).await)
                .ok_or_else(|| Problem::failure("stopped; the history is as it was"))??,
            _ => performing.await?,
        };
        if matches!(name, "compact" | "undo" | "redo") {
            self.context_tokens = None;
        }
        match performed {
            Performed::Prompt(prompt) => self.turn(Some(prompt)).await?,
            Performed::Diff(diff) => self.show_diff(&diff),
            // A rule is shown as exactly as it was when it was offered.
            _ if name == "allowed" && !self.project.allowed_rules()?.is_empty() => {
                for rule in self.project.allowed_rules()? {
                    self.screen.quote("  ", Style::Plain, &rule);
                }
            }
            text => _ = self.screen.say(Style::Plain, &text.to_string()),
        }
        if let Some(session) = chat.session().filter(|_| name == "cost") {
            let window = chat.model_info().context_window;
            if let Some(tokens) = self.context_tokens {
                self.screen.say(Style::Plain, &format!("context  {tokens} of {window} tokens"));
            }
            self.screen.say(Style::Dim, &format!("By turn: harness report {}", session.id()));
        }
        Ok(())
    }

    fn show_diff(&mut self, diff: &str) {
        for line in diff.lines() {
            let style = match line.as_bytes() {
                [b'-', b'-', b'-', b' ', ..] | [b'+', b'+', b'+', b' ', ..] => Style::Bold,
                [b'-', ..] => Style::Red,
                [b'+', ..] => Style::Green,
                [b'@', ..] => Style::Cyan,
                _ => Style::Plain,
            };
            self.screen.verbatim(style, line);
        }
    }

    pub(super) async fn shell(&mut self, line: &str) -> Result<(), Problem> {
        let (chat, (printed, mut lines)) = (self.chat.clone(), mpsc::unbounded_channel());
        let running = chat.shell(line, move |line| drop(printed.send(line.to_owned())));
        let exit = self.unless_stopped("running", running, Some(&mut lines)).await;
        match exit.ok_or_else(|| Problem::failure("stopped; the model is not told of it"))?? {
            harness_core::workspace::Exit::Code(0) => Ok(()),
            exit => Err(Problem::failure(exit)),
        }
    }

    /// Waits for `work`, and shows the `lines` that it sends. `None` is Esc or a signal.
    async fn unless_stopped<T>(
        &mut self,
        activity: &str,
        work: impl Future<Output = T>,
        mut lines: Option<&mut mpsc::UnboundedReceiver<String>>,
    ) -> Option<T> {
        let mut work = std::pin::pin!(work);
        self.signals.forget_interrupt();
        loop {
            self.keyboard.read_into_draft();
            if self.keyboard.take_escape() {
                return None;
            }
            self.screen.status(&format!("{activity} · Esc or Ctrl-C stops"));
            let done = tokio::select! {
                biased;
                status = self.signals.next() => {
                    self.signalled(status);
                    return None;
                }
                done = &mut work => Some(done),
                () = tokio::time::sleep(POLL) => None,
            };
            while let Some(line) = lines.as_mut().and_then(|lines| lines.try_recv().ok()) {
                self.screen.verbatim(Style::Plain, super::calls::as_last_drawn(&line));
            }
            if done.is_some() {
                return done;
            }
        }
    }
}
