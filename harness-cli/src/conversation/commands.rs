//! What a message that starts with a slash does.

use std::num::NonZeroUsize;

use harness_core::{Session, Task};
use harness_sdk::Models;
use harness_sdk::context::knowledge::{Knowledge, Skill};

use super::Conversation;
use super::screen::Style;
use super::transcript::FRAME;
use crate::problem::Problem;

/// Names, arguments and meanings. These outrank a project's commands of the same name.
const BUILT_IN: [(&str, &str, &str); 9] = [
    ("help", "", "Show this"),
    ("model", "[PROVIDER/NAME]", "Show the model, or switch to another"),
    ("cost", "", "Show the session's tokens and cost"),
    ("compact", "[WHAT TO KEEP]", "Shorten the history"),
    (
        "undo",
        "[TURNS] [--messages N] [--force]",
        "Go back to before your last message that changed files",
    ),
    ("redo", "[--force]", "Take the last undo back"),
    ("allowed", "[clear]", "List or forget the rules from answering \"always\""),
    ("clear", "", "Start a new session"),
    ("exit", "", "Leave, as Ctrl-D does"),
];

const KEYS: &str = "Enter sends. Alt-Enter, or \\ before Enter, starts a new line.
Up and Ctrl-R find earlier messages, and Tab completes a command.
Ctrl-C stops a run and keeps the session.";

/// The command and its arguments. A path, as in `/usr/bin/env is missing`, is not a command.
pub(super) fn split(message: &str) -> Option<(&str, &str)> {
    let line = message.trim_end().strip_prefix('/')?;
    let (name, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    (!name.contains('/')).then_some((name, arguments.trim()))
}

impl Conversation {
    pub(super) fn command_names(&self) -> Vec<String> {
        let built_in = BUILT_IN.iter().map(|(name, ..)| (*name).to_owned());
        built_in.chain(self.project_commands().into_iter().map(|(name, ..)| name)).collect()
    }

    fn project_commands(&self) -> Vec<(String, String, String)> {
        let mut commands = crate::agent::commands(&self.agent);
        commands.retain(|(name, ..)| BUILT_IN.iter().all(|(own, ..)| own != name));
        commands
    }

    /// A plugin's skill also answers to its short name.
    fn is_project_command(&self, name: &str) -> bool {
        let skill = self.agent.value::<Knowledge>().and_then(|knowledge| knowledge.skill(name));
        let name = skill.map_or(name, Skill::name);
        self.project_commands().iter().any(|(known, ..)| known == name)
    }

    pub(super) async fn command(&mut self, name: &str, arguments: &str) -> Result<(), Problem> {
        match name {
            "help" | "" => self.help(),
            "model" => self.switch_model(arguments)?,
            "cost" => self.cost().await?,
            "compact" => self.compact(arguments).await?,
            "undo" | "redo" => self.undo(name, arguments).await?,
            "allowed" => self.allowed(arguments)?,
            "clear" => self.leave_session().await?,
            "exit" | "quit" => self.exit = Some(0),
            _ if self.is_project_command(name) => {
                self.turn(Some(format!("/{name} {arguments}").trim_end().into())).await?;
            }
            _ => {
                return Err(Problem::misuse(format!(
                    "there is no command /{name}; /help lists them, and a space before the slash sends it as text"
                )));
            }
        }
        Ok(())
    }

    fn help(&mut self) {
        let built_in = BUILT_IN
            .map(|(name, arguments, meaning)| (name.into(), arguments.into(), meaning.into()));
        for commands in [built_in.to_vec(), self.project_commands()] {
            self.screen.gap();
            for (name, arguments, meaning) in commands {
                self.screen.entry(&format!("/{name} {arguments}"), &meaning);
            }
        }
        self.screen.gap();
        self.screen.say(Style::Dim, KEYS);
    }

    fn switch_model(&mut self, name: &str) -> Result<(), Problem> {
        if let Some(models) = self.agent.value::<Models>().filter(|_| !name.is_empty()) {
            if self.args.model.record.is_some() || self.args.model.replay.is_some() {
                return Err(Problem::misuse("a tape is of one model; start again with --model"));
            }
            let model = models.named(name)?;
            if self.has_cost_limit && model.info().price.is_none() {
                return Err(Problem::misuse(format!(
                    "--max-budget-usd needs the price of {name}; start again with --price"
                )));
            }
            self.model = Some(model);
        }
        let info = self.model_info();
        let price = info.price.map_or("no known price".into(), |price| {
            format!("${} in and ${} out per million", price.input.as_usd(), price.output.as_usd())
        });
        let line = format!("{} · {} tokens of context · {price}", info.name, info.context_window);
        self.screen.say(Style::Plain, &line);
        Ok(())
    }

    async fn cost(&mut self) -> Result<(), Problem> {
        let session = self.begun()?;
        let spend = session.spend().await?;
        let (usage, window) = (spend.usage, self.model_info().context_window);
        let cost = spend.cost.map_or("unknown; pass --price".into(), |cost| cost.to_string());
        let input = format!(
            "{} tokens: {} fresh, {} read from the cache, {} written to it",
            usage.total_input(),
            usage.input,
            usage.cache_read,
            usage.cache_write
        );
        let context =
            self.context_tokens.map(|tokens| format!("context  {tokens} of {window} tokens\n"));
        let (output, context) = (usage.output, context.unwrap_or_default());
        let table =
            format!("cost     {cost}\ninput    {input}\noutput   {output} tokens\n{context}");
        self.screen.say(Style::Plain, &table);
        self.screen.say(Style::Dim, &format!("By turn: harness report {}", session.id()));
        Ok(())
    }

    async fn compact(&mut self, instructions: &str) -> Result<(), Problem> {
        let task = self.with_model(Task::resume(&self.begun()?));
        let agent = self.agent.clone();
        let mut compacting = std::pin::pin!(agent.compact(task, instructions));
        self.signals.forget_interrupt();
        let freed = loop {
            self.keyboard.gather();
            self.screen.status("compacting · Ctrl-C stops");
            tokio::select! {
                status = self.signals.next() => {
                    self.signalled(status);
                    return Err(Problem::failure("stopped; the history is as it was"));
                }
                freed = &mut compacting => break freed.map_err(Problem::failure)?,
                () = tokio::time::sleep(FRAME) => {}
            }
        };
        self.context_tokens = self.context_tokens.map(|tokens| tokens.saturating_sub(freed));
        self.screen.say(Style::Plain, &format!("Compacted the history by about {freed} tokens."));
        Ok(())
    }

    async fn undo(&mut self, name: &str, arguments: &str) -> Result<(), Problem> {
        let (forced, words): (Vec<_>, Vec<_>) = (arguments.split([' ', '\t', '=']))
            .filter(|word| !word.is_empty())
            .partition(|word| *word == "--force");
        let count = |word: &str| word.parse::<NonZeroUsize>().map_err(|_| usage(name));
        let (turns, messages) = match (name, &words[..]) {
            (_, []) => (None, None),
            ("undo", [turns] | ["--turns", turns]) => (Some(count(turns)?), None),
            ("undo", ["--messages", messages]) => (None, Some(count(messages)?)),
            _ => return Err(usage(name)),
        };
        let (session, snapshots) = (self.begun()?, self.project.snapshots());
        let workspace = self.agent.workspace().ok_or_else(|| usage(name))?;
        let force = !forced.is_empty();
        let undo = snapshots.undo(&session, &**workspace).force(force);
        let report = match (name, turns, messages) {
            ("redo", ..) => snapshots.redo(&session, &**workspace, force).await?,
            (_, Some(turns), _) => undo.turns(turns.get()).await?,
            (_, _, Some(messages)) => undo.messages(messages.get()).await?,
            _ => undo.to_message().await?,
        };
        self.context_tokens = None;
        self.screen.say(Style::Plain, &format!("{report:#}"));
        Ok(())
    }

    fn allowed(&mut self, arguments: &str) -> Result<(), Problem> {
        let rules = self.project.allowed_rules()?;
        match arguments {
            "" | "clear" if rules.is_empty() => {
                self.screen.say(Style::Plain, "No rule is kept for this folder.");
            }
            "" => rules.iter().for_each(|rule| _ = self.screen.quote("  ", Style::Plain, rule)),
            "clear" => {
                self.project.forget_allowed_rules()?;
                self.screen
                    .say(Style::Plain, "Forgotten. They still hold until you leave harness.");
            }
            _ => return Err(usage("allowed")),
        }
        Ok(())
    }

    fn begun(&self) -> Result<Session, Problem> {
        self.session.clone().ok_or_else(|| Problem::failure("nothing has been said yet"))
    }
}

fn usage(command: &str) -> Problem {
    let arguments = BUILT_IN.iter().find(|(name, ..)| *name == command).map_or("", |it| it.1);
    Problem::misuse(format!("the form is /{command} {arguments}"))
}
