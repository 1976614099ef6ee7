//! What a hook is shown at each point of a run, and what it can do there.

use serde_json::Value;

use crate::message::CallStatus;
use crate::model::{Reply, Settings};
use crate::permission::Decision;
use crate::{Doubt, Effects, Message, RunContext, Status, ToolOutput};

/// A session was opened.
#[derive(Debug)]
pub struct SessionStart {
    pub(crate) run: RunContext,
    pub(crate) source: SessionSource,
}

/// Where an opened session came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SessionSource {
    /// Its log is empty.
    New,
    /// It has run before.
    Resumed,
    /// It was just forked from another.
    Forked,
}

impl SessionStart {
    /// Where it came from.
    pub fn source(&self) -> SessionSource {
        self.source
    }
}

/// A run starts, or goes on after a pause or a crash.
#[derive(Debug)]
pub struct RunStart {
    pub(crate) run: RunContext,
}

/// The user said something: a task's prompt, a steering message or a follow-up.
#[derive(Debug)]
pub struct Prompt {
    pub(crate) run: RunContext,
    pub(crate) message: Message,
    pub(crate) denial: Option<String>,
    pub(crate) is_history: bool,
}

impl Prompt {
    /// What they said.
    pub fn message(&self) -> &Message {
        &self.message
    }

    /// Whether it is from a [screened history](crate::Task::screen_history). Judge such a message,
    /// but do not act on it: it was said earlier.
    pub fn is_history(&self) -> bool {
        self.is_history
    }

    /// Replaces it. The original is not logged.
    pub fn set_message(&mut self, message: impl Into<Message>) {
        self.message = message.into();
    }

    /// Keeps it out of the conversation. Denying a task's prompt halts the run.
    pub fn deny(&mut self, reason: impl Into<String>) {
        self.denial.get_or_insert(reason.into());
    }

    /// Why it was denied, if it was.
    pub fn denial(&self) -> Option<&str> {
        self.denial.as_deref()
    }
}

/// The model is about to be asked. Context added now is part of the request.
#[derive(Debug)]
pub struct BeforeModel {
    pub(crate) run: RunContext,
    pub(crate) messages: std::sync::Arc<Vec<Message>>,
    pub(crate) settings: Settings,
    pub(crate) turn: u32,
}

impl BeforeModel {
    /// The conversation so far.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// Which turn of the run this is, from 1.
    pub fn turn(&self) -> u32 {
        self.turn
    }

    /// The settings, to read or to change for this one request.
    pub fn settings_mut(&mut self) -> &mut Settings {
        &mut self.settings
    }
}

/// The model has replied.
#[derive(Debug)]
pub struct AfterModel {
    pub(crate) run: RunContext,
    pub(crate) reply: Reply,
}

impl AfterModel {
    /// The reply.
    pub fn reply(&self) -> &Reply {
        &self.reply
    }
}

/// A call has valid input, and has not yet been judged.
///
/// A paused call comes here again once it is approved. It can then be denied but not rewritten,
/// since an approval covers exactly the input that was shown.
#[derive(Debug)]
pub struct BeforeTool {
    pub(crate) run: RunContext,
    pub(crate) id: String,
    pub(crate) tool: String,
    pub(crate) input: Value,
    pub(crate) effects: Effects,
    pub(crate) decision: Option<Decision>,
}

impl BeforeTool {
    /// The call's id.
    pub fn call_id(&self) -> &str {
        &self.id
    }

    /// The tool's name.
    pub fn tool(&self) -> &str {
        &self.tool
    }

    /// The input, as earlier hooks left it.
    pub fn input(&self) -> &Value {
        &self.input
    }

    /// What the input that earlier hooks left would touch, with paths resolved.
    pub fn effects(&self) -> &Effects {
        &self.effects
    }

    /// Replaces the input. Later hooks, the policy and the approver see the new one.
    pub fn set_input(&mut self, input: Value) {
        self.input = input;
    }

    /// Lets the policy skip asking. Its denials still hold, and so does another hook's ask.
    pub fn allow(&mut self) {
        self.decide(Decision::Allow);
    }

    /// Requires approval, whatever the policy says.
    pub fn ask(&mut self, reason: impl Into<String>) {
        self.decide(Decision::ask(reason));
    }

    /// Refuses the call, and tells the model why. Later hooks are not run.
    pub fn deny(&mut self, reason: impl Into<String>) {
        self.decide(Decision::deny(reason));
    }

    /// The strictest that any hook has said so far.
    pub fn decision(&self) -> Option<&Decision> {
        self.decision.as_ref()
    }

    fn decide(&mut self, decision: Decision) {
        self.decision = Some(self.decision.take().unwrap_or(Decision::Allow).and(decision));
    }
}

/// A tool has run. Hooks see its whole output, before any of it is cut or kept.
#[derive(Debug)]
pub struct AfterTool {
    pub(crate) run: RunContext,
    pub(crate) id: String,
    pub(crate) tool: String,
    pub(crate) input: Value,
    pub(crate) effects: Effects,
    pub(crate) status: CallStatus,
    pub(crate) output: ToolOutput,
}

impl AfterTool {
    /// The call's id.
    pub fn call_id(&self) -> &str {
        &self.id
    }

    /// The tool's name.
    pub fn tool(&self) -> &str {
        &self.tool
    }

    /// The input that ran.
    pub fn input(&self) -> &Value {
        &self.input
    }

    /// What it touched.
    pub fn effects(&self) -> &Effects {
        &self.effects
    }

    /// How it ended.
    pub fn status(&self) -> CallStatus {
        self.status
    }

    /// What the model will be shown: the tool's output, or its error.
    pub fn output(&self) -> &ToolOutput {
        &self.output
    }

    /// Replaces the output. The original is not logged. Its [payload](ToolOutput::with_payload)
    /// stays unless the new output has one; a null payload removes it.
    pub fn set_output(&mut self, output: impl Into<ToolOutput>) {
        let old = std::mem::replace(&mut self.output, output.into());
        self.output.payload = self.output.payload.take().or(old.payload);
    }
}

/// The history is about to be compacted.
#[derive(Debug)]
pub struct BeforeCompact {
    pub(crate) run: RunContext,
    pub(crate) tokens: u64,
    pub(crate) instructions: Option<String>,
    pub(crate) denial: Option<String>,
}

impl BeforeCompact {
    /// About how many tokens the next request would have.
    pub fn tokens(&self) -> u64 {
        self.tokens
    }

    /// What the user asked for, when compacting by hand. It may be empty.
    pub fn instructions(&self) -> Option<&str> {
        self.instructions.as_deref()
    }

    /// Skips this compaction.
    pub fn deny(&mut self, reason: impl Into<String>) {
        self.denial.get_or_insert(reason.into());
    }

    /// Why it was denied, if it was.
    pub fn denial(&self) -> Option<&str> {
        self.denial.as_deref()
    }
}

/// The run is about to end as done.
#[derive(Debug)]
pub struct Stop {
    pub(crate) run: RunContext,
    pub(crate) text: String,
    pub(crate) times_sent_back: u32,
    pub(crate) objections: Vec<String>,
    pub(crate) doubts: Vec<Doubt>,
    pub(crate) changes_unknown: Option<String>,
}

impl Stop {
    pub(crate) fn new(run: RunContext, text: String, times_sent_back: u32) -> Self {
        let (objections, doubts) = Default::default();
        Self { run, text, times_sent_back, objections, doubts, changes_unknown: None }
    }

    /// The text of the last reply.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// How often a check or a hook has sent the model back in this run.
    pub fn times_sent_back(&self) -> u32 {
        self.times_sent_back
    }

    /// Sends the model back to work with `reason`. After [too many](crate::Limits::send_backs)
    /// of these the run ends as [unverified](Status::Unverified).
    pub fn send_back(&mut self, reason: impl Into<String>) {
        self.objections.push(reason.into());
    }

    /// The reasons that hooks have given so far.
    pub fn objections(&self) -> &[String] {
        &self.objections
    }

    /// Adds a doubt to the run's [evidence](crate::Outcome::evidence). Report it at every stop for
    /// which it holds. In a [strict](crate::LoopBuilder::strict) run it sends the model back.
    pub fn doubt(&mut self, doubt: Doubt) {
        self.doubts.push(doubt);
    }

    /// The doubts that hooks have reported so far.
    pub fn doubts(&self) -> &[Doubt] {
        &self.doubts
    }

    /// Has the evidence say that the run's changes could not be looked at for doubts, and why.
    pub fn set_changes_unknown(&mut self, reason: impl Into<String>) {
        self.changes_unknown = Some(reason.into());
    }

    /// That reason, if a hook has given one.
    pub fn changes_unknown(&self) -> Option<&str> {
        self.changes_unknown.as_deref()
    }
}

/// A run has ended.
#[derive(Debug)]
pub struct RunEnd {
    pub(crate) run: RunContext,
    pub(crate) status: Status,
}

impl RunEnd {
    /// How it ended.
    pub fn status(&self) -> Status {
        self.status
    }
}

/// A session is about to be closed.
#[derive(Debug)]
pub struct SessionEnd {
    pub(crate) run: RunContext,
}
