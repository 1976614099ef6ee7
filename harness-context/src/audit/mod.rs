//! What every request carries before the first word, and how much of that is waste.
//!
//! Waste is found by comparing words, with no model. So an audit costs nothing and always gives the
//! same result, but it misses what is said twice in quite different words.

// `sources` shares the tokens of a first request out among what they come from. `waste` looks for
// text that could go, with `blocks`, `repeats` and `placeholders`. `skills` looks for skills that are
// a risk, with `skill_wording`.

mod blocks;
mod phrases;
mod placeholders;
mod repeats;
mod skill_wording;
mod skills;
mod sources;
mod table;
mod waste;

use std::path::PathBuf;

use harness_core::model::ModelInfo;
use harness_core::tool::ToolSpec;
use harness_core::{Cost, Loop, Message, Model, TokenCounter, Usage};
use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::Knowledge;
use crate::knowledge::Load;

/// The fixed cost of a loop's requests, by source, and the findings that would lower it.
///
/// It displays as a table, and serializes as `harness audit --json` prints it.
#[derive(Clone, Debug)]
pub struct Audit {
    sources: Vec<Source>,
    findings: Vec<Finding>,
    warnings: Vec<String>,
    model: ModelInfo,
}

/// One thing that the model is told, or can be.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Source {
    /// What it is.
    pub kind: SourceKind,
    /// Its name.
    pub name: String,
    /// Its file, from the project's folder if it is inside.
    pub path: Option<String>,
    /// When its text reaches the model.
    pub load: Load,
    /// What it adds to every request: for what is loaded on request, its line in a menu.
    pub tokens: u64,
}

/// What a [`Source`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SourceKind {
    /// The system prompt, or a note from the program.
    System,
    /// A tool's definition.
    Tool,
    /// An instruction file, or a file that is imported.
    Instructions,
    /// A rule.
    Rule,
    /// A skill.
    Skill,
    /// A slash command.
    Command,
    /// A subagent's definition.
    Agent,
    /// A file of memory.
    Memory,
}

/// Something to mend.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// What is wrong.
    pub kind: FindingKind,
    /// The file to change, then any other that is involved.
    pub paths: Vec<String>,
    /// What mending it saves on every request. No token counts in two findings.
    pub tokens: u64,
    /// What is wrong, where, and the cure.
    pub message: String,
}

/// What a [`Finding`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FindingKind {
    /// Text that is loaded twice, or nearly so.
    Duplicate,
    /// A rule that always applies, and could be conditional.
    LargeRule,
    /// A template's text that nobody filled in.
    Placeholder,
    /// A heading with nothing under it.
    EmptySection,
    /// An import of a file that does not exist.
    BrokenImport,
    /// More memory than is worth sending with every request.
    OversizedMemory,
    /// A skill with side effects that the model may start.
    SideEffects,
    /// A skill that repeats, and never says when to stop.
    NoExitCondition,
    /// A file about the rules, such as a README, that loads as one.
    NotARule,
}

impl Audit {
    /// Audits the first request of a new session: the system prompt, the tools and the loop's
    /// [`Knowledge`]. Nothing is sent, run or written. It blocks while it reads memory and counts.
    pub fn of<M: Model + ?Sized, P: ?Sized>(
        agent: &Loop<M, P>,
        counter: &dyn TokenCounter,
    ) -> Self {
        Self::with_tools_as_sent(agent, counter, &|_| None)
    }

    /// The same, counting each tool in the form that `as_sent` gives, where it knows one.
    pub(crate) fn with_tools_as_sent<M: Model + ?Sized, P: ?Sized>(
        agent: &Loop<M, P>,
        counter: &dyn TokenCounter,
        as_sent: &dyn Fn(&ToolSpec) -> Option<Value>,
    ) -> Self {
        let knowledge = agent.value::<Knowledge>().cloned().unwrap_or_default();
        let (memory, of_memory) = knowledge.memory_documents(None);
        let sources = sources::list(agent, &knowledge, &memory, counter, as_sent);
        let mut findings = waste::find(&knowledge, &memory, counter);
        findings.extend(skills::find(&knowledge, &sources));
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.tokens));
        let warnings = knowledge.warnings().iter().cloned().chain(of_memory).collect();
        Self { sources, findings, warnings, model: agent.model().info() }
    }

    /// Counts a note that one of the loop's own hooks adds to every session.
    pub(crate) fn with_note(mut self, name: &str, text: &str, counter: &dyn TokenCounter) -> Self {
        let tokens = Message::note(text).tokens(counter);
        self.sources.insert(1, Source::new(SourceKind::System, name, None, Load::Always, tokens));
        self
    }

    /// Replaces the [warnings](Self::warnings), such as with those and more.
    pub(crate) fn with_warnings(self, warnings: Vec<String>) -> Self {
        Self { warnings, ..self }
    }

    /// The tokens in every request.
    pub fn total_tokens(&self) -> u64 {
        self.sources.iter().map(|source| source.tokens).sum()
    }

    /// What they come from.
    pub fn sources(&self) -> &[Source] {
        &self.sources
    }

    /// What to mend, the largest saving first.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// What could not be loaded, and so is not counted.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// What `tokens` cost in one request as fresh input, if the model has a price.
    pub fn cost(&self, tokens: u64) -> Option<Cost> {
        Some(self.model.price?.cost(&Usage::new(tokens, 0)))
    }

    /// The same, when they are read from the provider's cache.
    pub fn cached_cost(&self, tokens: u64) -> Option<Cost> {
        Some(self.model.price?.cost(&Usage::new(0, 0).with_cache(tokens, 0)))
    }
}

impl Source {
    fn new(kind: SourceKind, name: &str, path: Option<PathBuf>, load: Load, tokens: u64) -> Self {
        let path = path.map(|path| path.display().to_string());
        Self { kind, name: name.into(), path, load, tokens }
    }
}

impl Serialize for Audit {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Priced<'a, T> {
            #[serde(flatten)]
            item: &'a T,
            cost_usd: Option<f64>,
        }
        let (total, usd) = (self.total_tokens(), |tokens| self.cost(tokens).map(Cost::as_usd));
        let sources = self.sources.iter().map(|item| Priced { item, cost_usd: usd(item.tokens) });
        let findings = self.findings.iter().map(|item| Priced { item, cost_usd: usd(item.tokens) });

        let mut audit = serializer.serialize_struct("Audit", 7)?;
        audit.serialize_field("total_tokens", &total)?;
        audit.serialize_field("model", &self.model.name)?;
        audit.serialize_field("cost_usd", &usd(total))?;
        audit.serialize_field("cached_cost_usd", &self.cached_cost(total).map(Cost::as_usd))?;
        audit.serialize_field("sources", &sources.collect::<Vec<_>>())?;
        audit.serialize_field("findings", &findings.collect::<Vec<_>>())?;
        audit.serialize_field("warnings", &self.warnings)?;
        audit.end()
    }
}
