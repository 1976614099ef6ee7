//! What a typed line is, and what the slash commands do.

use std::fmt;
use std::num::NonZeroUsize;

use harness_context::knowledge::{Knowledge, Skill};
use harness_core::{Loop, Mode};

use super::Chat;
use crate::{Error, Models, Project};

/// Names, arguments and meanings.
const BUILT_IN: [(&str, &str, &str); 8] = [
    ("mode", "[MODE]", "Show the permission mode, or switch to another"),
    ("model", "[PROVIDER/NAME]", "Show the model, or switch to another"),
    ("diff", "", "Show what this session has changed"),
    ("cost", "", "Show the session's tokens and cost"),
    ("compact", "[WHAT TO KEEP]", "Shorten the history"),
    (
        "undo",
        "[TURNS] [--messages N] [--force]",
        "Go back to before your last message that changed files",
    ),
    ("redo", "[--force]", "Take the last undo back"),
    ("allowed", "[clear]", "List or forget the rules from answering \"always\""),
];
/// A project's command of one of these names is used instead. The others outrank a project's.
const OVERRIDABLE: [&str; 2] = ["mode", "diff"];

/// What the person means by something that they typed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Input<'a> {
    /// It is for the model.
    Prompt,
    /// `!` and this line, to be [run](Chat::shell).
    Shell(&'a str),
    /// `/`, a name and its arguments, to be [performed](Chat::perform).
    Command(&'a str, &'a str),
}

impl<'a> Input<'a> {
    /// Goes by the first character, so a space before it makes a prompt of anything. A path, as in
    /// `/usr/bin/env is missing`, is a prompt, and so is a Markdown image.
    pub fn of(typed: &'a str) -> Self {
        if let Some(line) = typed.strip_prefix('!').filter(|line| !line.starts_with('[')) {
            return Self::Shell(line.trim());
        }
        let Some(line) = typed.trim_end().strip_prefix('/') else { return Self::Prompt };
        let (name, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        if name.contains('/') { Self::Prompt } else { Self::Command(name, arguments.trim()) }
    }
}

/// What came of a slash command. `Display` gives the text inside.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Performed {
    /// Plain text for the person.
    Text(String),
    /// A unified diff for the person.
    Diff(String),
    /// It is one of the project's, and this is the prompt for a [task](Chat::task).
    Prompt(String),
}

impl fmt::Display for Performed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Text(text) | Self::Diff(text) | Self::Prompt(text)) = self;
        f.write_str(text)
    }
}

/// Something that may follow a slash, for a menu or a page of help.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SlashCommand {
    name: String,
    arguments: String,
    description: String,
    is_built_in: bool,
}

impl SlashCommand {
    /// The commands, skills and MCP prompts that a user may start in any agent's prompt.
    pub fn of_project(agent: &Loop) -> Vec<Self> {
        let new = |name: &str, arguments: &str, description: &str| Self {
            name: name.into(),
            arguments: arguments.into(),
            description: description.into(),
            is_built_in: false,
        };
        let skills = agent.value::<Knowledge>().into_iter().flat_map(Knowledge::commands);
        let commands = skills.map(|skill| {
            new(skill.name(), skill.argument_hint().unwrap_or_default(), skill.description())
        });
        #[cfg(feature = "mcp")]
        let commands = {
            use harness_tools::mcp::Servers;
            let prompts = agent.value::<Servers>().into_iter().flat_map(Servers::prompts);
            commands.chain(prompts.map(|prompt| {
                let usage = prompt.usage();
                new(&prompt.name, usage.split_once(' ').unwrap_or_default().1, &prompt.description)
            }))
        };
        commands.collect()
    }

    /// Its name, without the slash.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// A hint at what may follow it, which may be empty.
    pub fn arguments(&self) -> &str {
        &self.arguments
    }

    /// What it does.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// Whether it is harness's own, and not the project's.
    pub fn is_built_in(&self) -> bool {
        self.is_built_in
    }
}

impl Chat {
    /// All that it can [perform](Self::perform): harness's own commands, and then the project's.
    pub fn commands(&self) -> Vec<SlashCommand> {
        let mut of_project = SlashCommand::of_project(&self.agent);
        let mut built_in = BUILT_IN.to_vec();
        built_in.retain(|(name, ..)| {
            !OVERRIDABLE.contains(name) || of_project.iter().all(|it| it.name != *name)
        });
        of_project.retain(|command| built_in.iter().all(|(name, ..)| command.name != *name));
        let built_in = built_in.into_iter().map(|(name, arguments, description)| SlashCommand {
            name: name.into(),
            arguments: arguments.into(),
            description: description.into(),
            is_built_in: true,
        });
        built_in.chain(of_project).collect()
    }

    /// Does a slash command. Apart from `/mode`, use it only between runs.
    pub async fn perform(&self, name: &str, arguments: &str) -> Result<Performed, Error> {
        let commands = self.commands();
        let named = |name: &str| commands.iter().find(|command| command.name == name);
        // A plugin's skill also answers to its short name.
        let skill = || self.agent.value::<Knowledge>()?.skill(name).map(Skill::name);
        let Some(command) = named(name).or_else(|| named(skill()?)) else {
            return Err(Error::chat(format!(
                "there is no command /{name}; a space before the slash sends it as text"
            )));
        };
        let text = match name {
            _ if !command.is_built_in => {
                return Ok(Performed::Prompt(format!("/{name} {arguments}").trim_end().into()));
            }
            "mode" => self.switch_mode(arguments)?,
            "model" => self.switch_model(arguments)?,
            "diff" if arguments.is_empty() => return self.diff().await,
            "cost" => self.cost().await?,
            "compact" => {
                let freed = self.agent.compact(self.resume()?, arguments).await;
                format!("Compacted the history by about {} tokens.", freed.map_err(Error::chat)?)
            }
            "undo" | "redo" => self.undo(name, arguments).await?,
            "allowed" => self.allowed(arguments)?,
            _ => return Err(usage(name)),
        };
        Ok(Performed::Text(text))
    }

    fn switch_mode(&self, name: &str) -> Result<String, Error> {
        let modes = self.modes();
        let names = modes.iter().map(Mode::to_string).collect::<Vec<_>>().join(", ");
        if !name.is_empty() {
            let in_any_case = modes.iter().find(|mode| mode.to_string().eq_ignore_ascii_case(name));
            let unknown = || Error::chat(format!("{name:?} is not a mode; use one of {names}"));
            self.set_mode(in_any_case.copied().or(name.parse().ok()).ok_or_else(unknown)?)?;
        }
        let meaning = match self.mode() {
            _ if modes.is_empty() => return Ok("A policy decides, in place of a mode.".into()),
            Mode::AcceptEdits => "edits in the project run unasked",
            Mode::Plan => "nothing is changed until you approve a plan",
            Mode::DontAsk => "what would ask is denied",
            Mode::BypassPermissions => "calls run unasked",
            _ => "edits and commands ask first",
        };
        let others = if name.is_empty() { format!("\nThe modes are {names}.") } else { "".into() };
        Ok(format!("{} mode: {meaning}.{others}", self.mode()))
    }

    fn switch_model(&self, name: &str) -> Result<String, Error> {
        if let Some(models) = self.agent.value::<Models>().filter(|_| !name.is_empty()) {
            if self.setup.has_tape {
                return Err(Error::chat("a tape is of one model; start again with the other"));
            }
            self.state().model = Some(models.named(name)?);
        }
        let info = self.model_info();
        let price = info.price.map_or("no known price".into(), |price| {
            format!("${} in and ${} out per million", price.input.as_usd(), price.output.as_usd())
        });
        Ok(format!("{} · {} tokens of context · {price}", info.name, info.context_window))
    }

    async fn cost(&self) -> Result<String, Error> {
        let spend = self.require_session()?.spend().await?;
        let cost = spend.cost.map_or("unknown, as the price is".into(), |cost| cost.to_string());
        let usage = spend.usage;
        let input = format!(
            "{} tokens: {} fresh, {} read from the cache, {} written to it",
            usage.total_input(),
            usage.input,
            usage.cache_read,
            usage.cache_write
        );
        Ok(format!("cost     {cost}\ninput    {input}\noutput   {} tokens", usage.output))
    }

    async fn undo(&self, name: &str, arguments: &str) -> Result<String, Error> {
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
        let (session, snapshots) = (self.require_session()?, self.project()?.snapshots());
        let (workspace, force) = (self.workspace()?, !forced.is_empty());
        let undo = snapshots.undo(&session, workspace).force(force);
        let report = match (name, turns, messages) {
            ("redo", ..) => snapshots.redo(&session, workspace, force).await?,
            (_, Some(turns), _) => undo.turns(turns.get()).await?,
            (_, _, Some(messages)) => undo.messages(messages.get()).await?,
            _ => undo.to_message().await?,
        };
        super::modes::log_again(session.context());
        Ok(format!("{report:#}"))
    }

    fn allowed(&self, arguments: &str) -> Result<String, Error> {
        let rules = self.project()?.allowed_rules()?;
        match arguments {
            "" | "clear" if rules.is_empty() => Ok("No rule is kept for this folder.".into()),
            "" => Ok(rules.join("\n")),
            "clear" => {
                self.project()?.forget_allowed_rules()?;
                Ok("Forgotten. They still hold until you leave harness.".into())
            }
            _ => Err(usage("allowed")),
        }
    }

    fn project(&self) -> Result<&Project, Error> {
        self.setup.project.as_ref().ok_or(Error::NoHome)
    }
}

fn usage(command: &str) -> Error {
    let arguments = BUILT_IN.iter().find(|(name, ..)| *name == command).map_or("", |it| it.1);
    Error::chat(format!("the form is /{command} {arguments}").trim_end())
}
