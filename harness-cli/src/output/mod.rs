//! What a headless run prints: its result on standard output, and all else on standard error.
//!
//! `shapes` has the JSON, and `subject` words a call for a line of progress. The JSON is built by
//! hand and not from the library's events, so that scripts can rely on it. The price is that a new
//! event is not printed until it is added here.

mod shapes;
mod subject;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::time::Duration;

use harness_core::message::{CallResult, CallStatus, ToolCall};
use harness_core::{Event, EventKind, Evidence, Loop, Outcome, Session, Status};
use harness_sdk::Project;
use serde_json::{Value, json};

use shapes::RunResult;
pub(crate) use shapes::{pending_json, subtype};
pub(crate) use subject::{failure, notes, subject, tool_and_input};

use crate::args::{Format, Goal, RunArgs};
use crate::problem::{FAILED, Problem};
use crate::stop::Cause;
use crate::terminal::{note, one_line, print};

pub(crate) struct Output {
    format: Format,
    shows_progress: bool,
    max_time: Option<Duration>,
    session: String,
    /// The agent's and each subagent's, by session.
    batches: BTreeMap<String, Batch>,
    denials: Vec<Value>,
    root: PathBuf,
    changed: BTreeSet<PathBuf>,
    /// What the run changed before it was resumed.
    changed_earlier: BTreeSet<String>,
}

/// The calls of an agent's latest reply, and the results that they have so far.
#[derive(Default)]
struct Batch {
    /// For a subagent, the call that runs it.
    parent: Option<String>,
    calls: Vec<ToolCall>,
    results: Vec<CallResult>,
    /// The files that running calls are writing, by call.
    writing: HashMap<String, Vec<PathBuf>>,
}

impl Output {
    pub(crate) fn new(args: &RunArgs, root: &Path) -> Self {
        Self {
            format: args.output_format,
            shows_progress: args.verbose || io::stderr().is_terminal(),
            max_time: args.limits.max_time,
            session: args.session.resume.clone().unwrap_or_default(),
            batches: BTreeMap::new(),
            denials: Vec::new(),
            root: root.into(),
            changed: BTreeSet::new(),
            changed_earlier: BTreeSet::new(),
        }
    }

    /// A script that asked for JSON gets its one object even if the session could not be opened.
    pub(crate) fn never_started(&self, problem: &Problem) {
        if self.format != Format::Text && problem.status == FAILED {
            let _ = self.print_result(RunResult::unstarted(
                &self.session,
                Status::Failed,
                &problem.message,
            ));
        }
    }

    /// The same, if it was time to stop before the run began.
    pub(crate) fn stopped_early(&self, cause: Cause) -> Problem {
        let status = if let Cause::Time(_) = cause { Status::MaxTime } else { Status::Cancelled };
        let problem = Problem::from(cause);
        if self.format != Format::Text {
            let _ =
                self.print_result(RunResult::unstarted(&self.session, status, &problem.message));
        }
        problem
    }

    pub(crate) fn begin(
        &mut self,
        agent: &Loop,
        session: &Session,
        project: &Project,
    ) -> io::Result<()> {
        self.session = session.id().to_string();
        self.stream(|| shapes::init(agent, project.folder()))
    }

    pub(crate) fn event(&mut self, mut event: Event) -> io::Result<()> {
        if let Some(line) = self.shows_progress.then(|| progress(&event.kind, &self.root)).flatten()
        {
            note(&line);
        }
        let mut parent = None;
        while let EventKind::Subagent { call_id, event: inner, .. } = event.kind {
            (parent, event) = (Some(call_id), *inner);
        }
        let session = event.session.to_string();
        let mut batch = Batch { parent, ..self.batches.remove(&session).unwrap_or_default() };
        let shown = self.event_in(&mut batch, event.kind);
        self.batches.insert(session, batch);
        shown
    }

    fn event_in(&mut self, batch: &mut Batch, event: EventKind) -> io::Result<()> {
        match event {
            EventKind::Warning { message, .. } => note(&format!("warning: {message}")),
            EventKind::Reply { reply, .. } => {
                self.stream_results(batch)?;
                batch.calls = reply.message.calls().cloned().collect();
                self.stream(|| shapes::assistant(&reply, batch.parent.as_deref()))?;
            }
            EventKind::CallStarted { call_id, tool, input, .. } => {
                batch.writing.insert(call_id, subject::written(&tool, &input, &self.root));
            }
            EventKind::CallFinished { result, .. } => {
                let written = batch.writing.remove(&result.id).filter(|_| !result.is_error());
                self.changed.extend(written.unwrap_or_default());
                if result.status == CallStatus::Denied {
                    self.denied(batch.calls.iter().find(|call| call.id == result.id), &result);
                }
                batch.results.push(result);
                if batch.results.len() == batch.calls.len() {
                    self.stream_results(batch)?;
                }
            }
            EventKind::Ended { .. } => self.stream_results(batch)?,
            _ => {}
        }
        Ok(())
    }

    /// Snapshots know what commands changed too. Without them, only the file tools' changes count.
    pub(crate) fn set_changed_files(&mut self, files: Vec<PathBuf>) {
        self.changed = files.into_iter().collect();
    }

    pub(crate) fn carry_over(&mut self, changed_files: BTreeSet<String>) {
        self.changed_earlier = changed_files;
    }

    pub(crate) fn changed_files(&self) -> BTreeSet<String> {
        let now = self.changed.iter().map(|path| path.to_string_lossy().into_owned());
        now.chain(self.changed_earlier.iter().cloned()).collect()
    }

    fn denied(&mut self, call: Option<&ToolCall>, result: &CallResult) {
        let (tool, input) = call.map_or_else(|| (result.name.clone(), Value::Null), tool_and_input);
        self.denials
            .push(json!({"tool_name": tool, "tool_use_id": result.id, "tool_input": input}));
        if self.format == Format::Text && !self.shows_progress {
            note(&format!("{tool}: {}", result.text()));
        }
    }

    fn stream_results(&self, batch: &mut Batch) -> io::Result<()> {
        let mut results = std::mem::take(&mut batch.results);
        if results.is_empty() {
            return Ok(());
        }
        results.sort_by_key(|result| batch.calls.iter().position(|call| call.id == result.id));
        self.stream(|| shapes::user(&results, batch.parent.as_deref()))
    }

    fn stream(&self, line: impl FnOnce() -> Value) -> io::Result<()> {
        if self.format == Format::StreamJson { self.print_json(line()) } else { Ok(()) }
    }

    fn print_result(&self, result: RunResult) -> io::Result<()> {
        self.print_json(serde_json::to_value(result)?)
    }

    fn print_json(&self, mut line: Value) -> io::Result<()> {
        line["session_id"] = self.session.clone().into();
        line["uuid"] = uuid::Uuid::new_v4().to_string().into();
        print(&line.to_string())
    }

    pub(crate) fn finish(mut self, outcome: &Outcome, goal: &Goal) -> io::Result<()> {
        for mut batch in std::mem::take(&mut self.batches).into_values() {
            self.stream_results(&mut batch)?;
        }
        let mut result = RunResult::new(outcome, goal);
        result.errors.fill(self.reason(outcome));
        result.changed_files = self.changed_files().into_iter().collect();
        result.permission_denials = std::mem::take(&mut self.denials);
        match (self.format, &result.structured_output) {
            (Format::Text, Some(answer)) => print(&answer.to_string())?,
            (Format::Text, None) if outcome.text().is_empty() => {}
            (Format::Text, None) => print(outcome.text())?,
            _ => self.print_result(result)?,
        }
        self.explain(outcome);
        if let Some(evidence) = outcome.evidence().filter(|_| self.format == Format::Text) {
            evidence.to_string().lines().for_each(note);
        }
        Ok(())
    }

    /// The run was given only what the start left of the time limit, and the user knows the whole.
    fn reason(&self, outcome: &Outcome) -> String {
        let limit = self.max_time.filter(|_| outcome.status() == Status::MaxTime);
        limit.map_or(outcome.reason().into(), |limit| Problem::from(Cause::Time(limit)).message)
    }

    fn explain(&self, outcome: &Outcome) {
        let id = &self.session;
        outcome.pending().iter().for_each(crate::questions::show);
        let is_question = |call| harness_sdk::tools::ask::Question::of_call(call).is_some();
        let raise = |flag| {
            format!("{}; raise {flag} and go on with `harness --resume {id}`", outcome.reason())
        };
        note(&match outcome.status() {
            status if status.is_done() && !self.shows_progress => return,
            status if status.is_done() => {
                let cost = outcome.cost().map(|cost| format!(", {cost}")).unwrap_or_default();
                format!(
                    "{status} after {} turns, {} tokens{cost}; session {id}",
                    outcome.turns(),
                    outcome.usage().total()
                )
            }
            Status::Paused if outcome.pending().iter().any(is_question) => format!(
                "answer with `harness answer {id} ANSWER...` or `harness deny {id}`, then `harness --resume {id}`"
            ),
            Status::Paused => format!(
                "answer with `harness approve {id}` or `harness deny {id}`, then `harness --resume {id}`"
            ),
            Status::Halted if outcome.reason().starts_with("a hook") => outcome.reason().into(),
            Status::Halted => format!("a hook stopped the run: {}", outcome.reason()),
            Status::MaxTurns => raise("--max-turns"),
            Status::MaxTokens => raise("--max-total-tokens"),
            Status::MaxCost => raise("--max-budget-usd"),
            Status::Cancelled | Status::MaxTime => {
                format!("{}; go on with `harness --resume {id}`", self.reason(outcome))
            }
            _ => outcome.reason().to_owned(),
        });
    }
}

/// The model was told nothing then, and the end of the run says it all.
pub(crate) fn ends_with_holdout(evidence: &Evidence) -> bool {
    evidence.checks.last().is_some_and(|check| check.holdout)
}

fn progress(event: &EventKind, root: &Path) -> Option<String> {
    const WIDTH: usize = 140;
    let line = match event {
        EventKind::Subagent { name: agent, event, .. } => {
            format!("{agent}: {}", progress(&event.kind, root)?)
        }
        EventKind::Reply { reply, .. } => notes(reply)?,
        EventKind::CallStarted { tool, input, .. } => {
            format!("{tool} {}", subject(tool, input, root))
        }
        EventKind::CallFinished { result, .. } if result.is_error() => {
            format!("{} failed: {}", result.name, result.text())
        }
        EventKind::Checked { evidence: Some(evidence), .. } if ends_with_holdout(evidence) => {
            return None;
        }
        EventKind::Checked { passed: false, feedback, .. } => {
            feedback.lines().next().unwrap_or("the check still fails").trim_end_matches(':').into()
        }
        EventKind::Retry { reason, .. } => format!("trying again: {reason}"),
        EventKind::Compacted { freed_tokens: freed_tokens @ 1.., .. } => {
            format!("compacted the history by about {freed_tokens} tokens")
        }
        _ => return None,
    };
    Some(one_line(&line, WIDTH))
}
