//! What a team has written down for its agents, loaded only when it is needed.
//!
//! Instructions are sent at the start of a session. A rule can wait until work reaches its paths,
//! and a skill is one line in a menu until it is started. That keeps every request small. The price
//! is that the model sees a rule only after its first call on a matching path, and spends a turn to
//! load a skill.
//!
//! ```
//! use harness_context::knowledge::{Knowledge, Rule, Skill};
//!
//! let knowledge = Knowledge::new()
//!     .with_instructions("Prices are in cents.")
//!     .with_rule(Rule::new("sql", "Never drop a column.").on_paths(["*.sql"]))
//!     .with_skill(Skill::new("refund", "Refunds an order.", "Look up order $0, then ..."));
//! assert_eq!(knowledge.commands().next().unwrap().name(), "refund");
//! ```

// Loading: `load` chooses the folders, `reader` applies trust and limits, and `instructions`,
// `rule`, `skill`, `agent` and `plugin` each read one kind of file.
// In a run: `hook` sends each text when it applies, and `invoke` starts a skill, for the user or
// for `skill_tool`.

mod agent;
mod arguments;
mod catalog;
mod declared;
mod dialect;
mod document;
mod files;
pub(crate) mod for_path;
mod fork;
mod front_matter;
mod hook;
mod ignored_keys;
mod inline_shell;
mod instructions;
mod invoke;
mod load;
pub(crate) mod markdown;
mod memory;
mod menu;
mod plugin;
mod quoting;
mod read_declared;
mod reader;
mod rule;
pub(crate) mod shared;
mod skill;
pub(crate) mod skill_tool;

use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use harness_core::{AnyTool, LoopBuilder, Model, PermissionPolicy, RunContext, Tool};
use serde::Serialize;

pub use agent::AgentDefinition;
pub(crate) use document::{Document, Tag};
pub use load::Loader;
pub use memory::Memory;
pub(crate) use menu::Menu;
pub use plugin::Plugin;
pub use rule::Rule;
pub use skill::Skill;

use reader::Reader;

const MENU_TOKENS: u64 = 3_000;

/// Instructions, rules, skills, commands, subagents, plugins and memory. Clones are cheap.
///
/// [Load](Self::loader) it from folders or build it in code, then [attach](Self::attach) it to a loop.
#[derive(Clone, Default)]
pub struct Knowledge(Arc<Parts>);

#[derive(Clone, Default)]
struct Parts {
    instructions: Vec<Document>,
    rules: Vec<Rule>,
    skills: Vec<Skill>,
    agents: Vec<AgentDefinition>,
    plugins: Vec<Plugin>,
    memory: Option<Memory>,
    /// Memory that a project or another product keeps, which is only read.
    read_only_memory: Vec<Document>,
    memory_folders: Vec<PathBuf>,
    menu_tokens: Option<u64>,
    left_out_tools: Vec<String>,
    /// What loading found, and how to read the files that are only looked for later.
    reader: Reader,
}

/// When something reaches the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Load {
    /// With every request.
    Always,
    /// Once work reaches a path that matches.
    OnMatch,
    /// When the model asks for it.
    OnRequest,
    /// When the user names it.
    Manual,
}

/// Built in code.
impl Knowledge {
    /// Knows nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Starts on reading it from folders.
    pub fn loader() -> Loader {
        Loader::default()
    }

    fn with(mut self, change: impl FnOnce(&mut Parts)) -> Self {
        change(Arc::make_mut(&mut self.0));
        self
    }

    /// Adds instructions that always apply.
    pub fn with_instructions(self, text: impl Into<String>) -> Self {
        let document = Document::new(Tag::Instructions, "code", text.into());
        self.with(|parts| parts.instructions.push(document))
    }

    /// Adds a rule.
    pub fn with_rule(self, rule: Rule) -> Self {
        self.with(|parts| {
            rule.bad_globs().for_each(|warning| parts.reader.add_warning(warning));
            parts.rules.push(rule);
        })
    }

    /// Adds a skill or a command, in place of any other of its name.
    pub fn with_skill(self, skill: Skill) -> Self {
        self.with(|parts| replace(&mut parts.skills, skill, Skill::name))
    }

    fn with_agent(self, agent: AgentDefinition) -> Self {
        self.with(|parts| replace(&mut parts.agents, agent, AgentDefinition::name))
    }

    /// Sets the memory that sessions start with and write to. A task that has a [`Memory`] as its
    /// [value](harness_core::Task::value) uses that one instead.
    pub fn with_memory(self, memory: Memory) -> Self {
        self.with(|parts| parts.memory = Some(memory))
    }

    /// Sets the budget of the menu of skills, in place of 3,000 tokens by the
    /// [`QuickEstimate`](harness_core::QuickEstimate).
    pub fn with_menu_tokens(self, tokens: u64) -> Self {
        self.with(|parts| parts.menu_tokens = Some(tokens))
    }

    /// Adds all that `other` has, which wins where both have something of one name.
    pub fn merge(self, other: Self) -> Self {
        let other = Arc::unwrap_or_clone(other.0);
        let merged = self.with(|parts| {
            parts.instructions.extend(other.instructions);
            parts.rules.extend(other.rules);
            parts.plugins.extend(other.plugins);
            parts.read_only_memory.extend(other.read_only_memory);
            parts.memory_folders.extend(other.memory_folders);
            parts.left_out_tools.extend(other.left_out_tools);
            parts.memory = other.memory.or(parts.memory.take());
            parts.menu_tokens = other.menu_tokens.or(parts.menu_tokens);
            parts.reader.merge(other.reader);
        });
        let merged = other.skills.into_iter().fold(merged, Self::with_skill);
        other.agents.into_iter().fold(merged, Self::with_agent)
    }

    /// Gives a loop the hook and the `Skill` and `Memory` tools that put it to use, and itself as a value.
    ///
    /// What came from code joins the system prompt. What came from files is the session's first
    /// note, so that editing a file never changes what a session has been sent.
    pub fn attach<M, P>(&self, builder: LoopBuilder<M, P>) -> LoopBuilder<M, P>
    where
        M: Model + ?Sized,
        P: PermissionPolicy + ?Sized,
    {
        let hook = hook::KnowledgeHook::new(self.clone());
        builder
            .section("knowledge", hook.system_text())
            .tools(self.tools())
            .hook(hook)
            .value(self.clone())
    }
}

/// What it has.
impl Knowledge {
    /// The skills and commands that a user can start with `/name`.
    pub fn commands(&self) -> impl Iterator<Item = &Skill> {
        self.skills().iter().filter(|skill| skill.is_user_invocable())
    }

    /// Every skill and command.
    pub fn skills(&self) -> &[Skill] {
        &self.0.skills
    }

    /// The skill or command of this name. A plugin's also answers to its name without `plugin:`, if
    /// no other does.
    pub fn skill(&self, name: &str) -> Option<&Skill> {
        let mut by_short_name = self.skills().iter().filter(|skill| skill.is_short_name(name));
        let exact = self.skills().iter().find(|skill| skill.name() == name);
        exact.or_else(|| by_short_name.next().filter(|_| by_short_name.next().is_none()))
    }

    /// The skills and commands that were started since the user last spoke, oldest first.
    pub fn in_use(&self, run: &RunContext) -> Vec<&Skill> {
        invoke::names_in_use(run).iter().filter_map(|name| self.skill(name)).collect()
    }

    /// The rules that are enabled.
    pub fn rules(&self) -> &[Rule] {
        &self.0.rules
    }

    /// The subagents' definitions.
    pub fn agents(&self) -> &[AgentDefinition] {
        &self.0.agents
    }

    /// The plugins.
    pub fn plugins(&self) -> &[Plugin] {
        &self.0.plugins
    }

    /// `Skill` if the model has something to ask for, and `Memory` if there is one to write to.
    pub(crate) fn tools(&self) -> Vec<AnyTool> {
        let is_needed = menu::entries(self).next().is_some()
            || self.skills().iter().any(|skill| skill.is_model_invocable() || skill.forks);
        let skill = is_needed.then(|| skill_tool::SkillTool(self.clone()));
        let memory = self.0.memory.clone().map(memory::MemoryTool);
        let tools = skill.map(AnyTool::new).into_iter().chain(memory.map(AnyTool::new));
        tools.filter(|tool| self.offers(tool.name())).collect()
    }

    /// What could not be loaded, and why. Each session that starts is warned of these too.
    pub fn warnings(&self) -> &[String] {
        &self.0.reader.warnings
    }

    fn offers(&self, tool: &str) -> bool {
        self.0.left_out_tools.iter().all(|name| name != tool)
    }

    /// The instructions and rules that always apply, each text once.
    pub(crate) fn always_loaded(&self) -> Vec<&Document> {
        let always = self.rules().iter().filter(|rule| rule.load() == Load::Always);
        let mut seen = HashSet::new();
        (self.0.instructions.iter().chain(always.flat_map(Rule::documents)))
            .filter(|document| !document.text.is_empty() && seen.insert(&document.hash))
            .collect()
    }

    /// The rule whose own text this is.
    pub(crate) fn rule_of(&self, document: &Document) -> Option<&Rule> {
        self.rules()
            .iter()
            .find(|rule| rule.documents().next().is_some_and(|own| std::ptr::eq(own, document)))
    }

    /// What a new session starts with: the documents in the system prompt, and those in the first note.
    pub(crate) fn opening(&self) -> (Vec<Document>, Vec<Document>) {
        let (mut in_system, mut in_note): (Vec<_>, Vec<_>) =
            self.always_loaded().into_iter().cloned().partition(|document| document.path.is_none());
        if let Some(menu) = self.menu() {
            if menu.is_from_code() { &mut in_system } else { &mut in_note }.push(menu.document());
        }
        (in_system, in_note)
    }

    pub(crate) fn menu(&self) -> Option<Menu<'_>> {
        let budget = self.0.menu_tokens.unwrap_or(MENU_TOKENS);
        self.offers(skill_tool::NAME).then(|| Menu::within(self, budget)).flatten()
    }

    /// What a new session would be told from memory now, and the warnings. This blocks.
    pub(crate) fn memory_documents(&self, own: Option<&Memory>) -> (Vec<Document>, Vec<String>) {
        let (own, warnings) = own.or(self.0.memory.as_ref()).map(Memory::load).unwrap_or_default();
        let mut seen = HashSet::new();
        let all = self.0.read_only_memory.iter().cloned().chain(own);
        (all.filter(|document| seen.insert(document.hash.clone())).collect(), warnings)
    }

    /// Each import that leads nowhere, with the file that has it.
    pub(crate) fn broken_imports(&self) -> &[(PathBuf, String)] {
        &self.0.reader.broken_imports
    }

    /// A path as it is shown: from the project's folder, if it is inside.
    pub(crate) fn display_path(&self, path: &Path) -> PathBuf {
        self.0.reader.display_path(path)
    }
}

fn replace<T>(list: &mut Vec<T>, new: T, name: fn(&T) -> &str) {
    match list.iter_mut().find(|old| name(old) == name(&new)) {
        Some(old) => *old = new,
        None => list.push(new),
    }
}

impl fmt::Debug for Knowledge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let instructions: Vec<_> = self.0.instructions.iter().map(|file| &file.name).collect();
        f.debug_struct("Knowledge")
            .field("instructions", &instructions)
            .field("rules", &self.rules().iter().map(Rule::name).collect::<Vec<_>>())
            .field("skills", &self.skills().iter().map(Skill::name).collect::<Vec<_>>())
            .finish_non_exhaustive()
    }
}
