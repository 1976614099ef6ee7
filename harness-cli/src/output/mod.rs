//! What a headless run prints: its result on standard output, and all else on standard error.

mod shapes;

use std::collections::{BTreeSet, HashMap};
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use harness_core::message::{CallResult, CallStatus, ToolCall};
use harness_core::{Event, EventKind, Loop, Outcome, Session, Status};
use harness_sdk::Project;
use serde_json::{Value, json};

use shapes::RunResult;
pub(crate) use shapes::{pending_json, subtype};

use crate::args::{Format, Goal, RunArgs};
use crate::problem::{FAILED, Problem};
use crate::terminal::{note, one_line, print};

pub(crate) struct Output {
    format: Format,
    shows_progress: bool,
    session: String,
    /// The calls of the latest reply, and the results that they have so far.
    calls: Vec<ToolCall>,
    results: Vec<CallResult>,
    denials: Vec<Value>,
    root: PathBuf,
    /// The files that running calls are writing, by call.
    writing: HashMap<String, PathBuf>,
    changed: BTreeSet<PathBuf>,
    /// What the run changed before it was resumed.
    changed_earlier: BTreeSet<String>,
}

impl Output {
    pub(crate) fn new(args: &RunArgs, root: &Path) -> Self {
        Self {
            format: args.output_format,
            shows_progress: args.verbose || io::stderr().is_terminal(),
            session: args.session.resume.clone().unwrap_or_default(),
            calls: Vec::new(),
            results: Vec::new(),
            denials: Vec::new(),
            root: root.into(),
            writing: HashMap::new(),
            changed: BTreeSet::new(),
            changed_earlier: BTreeSet::new(),
        }
    }

    /// A script that asked for JSON gets its one object even if the session could not be opened.
    pub(crate) fn never_started(&self, problem: &Problem) {
        if self.format != Format::Text && problem.status == FAILED {
            let _ = self.print_result(RunResult::failed(&self.session, &problem.message));
        }
    }

    pub(crate) fn begin(
        &mut self,
        agent: &Loop,
        session: &Session,
        project: &Project,
    ) -> io::Result<()> {
        self.session = session.id().to_string();
        let tools: Vec<_> = agent.tools().iter().map(|tool| &tool.name).collect();
        let (cwd, model) = (project.folder().to_string_lossy(), agent.model().info().name);
        self.stream(|| json!({"type": "system", "subtype": "init", "cwd": cwd, "model": model, "tools": tools}))
    }

    pub(crate) fn event(&mut self, event: Event) -> io::Result<()> {
        if let Some(line) = progress(&event.kind).filter(|_| self.shows_progress) {
            note(&line);
        }
        match event.kind {
            EventKind::Warning { message, .. } => note(&format!("warning: {message}")),
            EventKind::Reply { reply, .. } => {
                self.stream_results()?;
                self.calls = reply.message.calls().cloned().collect();
                self.stream(|| shapes::assistant(&reply))?;
            }
            EventKind::CallStarted { call, tool, input, .. }
                if tool == "Write" || tool == "Edit" =>
            {
                let path = self.root.join(input["file_path"].as_str().unwrap_or_default());
                self.writing.insert(call, path.strip_prefix(&self.root).unwrap_or(&path).into());
            }
            EventKind::CallFinished { result, .. } => {
                self.changed.extend(self.writing.remove(&result.id).filter(|_| !result.is_error()));
                if result.status == CallStatus::Denied {
                    self.denied(&result);
                }
                self.results.push(result);
                if self.results.len() == self.calls.len() {
                    self.stream_results()?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Snapshots know what commands changed too. Without them, only Write and Edit are counted.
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

    fn denied(&mut self, result: &CallResult) {
        let input =
            self.calls.iter().find(|call| call.id == result.id).and_then(|call| call.input().ok());
        self.denials
            .push(json!({"tool_name": result.name, "tool_use_id": result.id, "tool_input": input}));
        if self.format == Format::Text && !self.shows_progress {
            note(&format!("{}: {}", result.name, result.text()));
        }
    }

    fn stream_results(&mut self) -> io::Result<()> {
        let mut results = std::mem::take(&mut self.results);
        results.sort_by_key(|result| self.calls.iter().position(|call| call.id == result.id));
        if results.is_empty() { Ok(()) } else { self.stream(|| shapes::user(&results)) }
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
        self.stream_results()?;
        let mut result = RunResult::new(outcome, goal);
        result.changed_files = self.changed_files().into_iter().collect();
        result.permission_denials = std::mem::take(&mut self.denials);
        match (self.format, &result.structured_output) {
            (Format::Text, Some(answer)) => print(&answer.to_string())?,
            (Format::Text, None) if outcome.text().is_empty() => {}
            (Format::Text, None) => print(outcome.text())?,
            _ => self.print_result(result)?,
        }
        self.explain(outcome);
        Ok(())
    }

    fn explain(&self, outcome: &Outcome) {
        let id = &self.session;
        for call in outcome.pending() {
            note(&format!("{} awaits approval: {} {}", call.id, call.tool, call.input));
        }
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
            Status::Paused => format!(
                "answer with `harness approve {id}` or `harness deny {id}`, then `harness --resume {id}`"
            ),
            Status::Halted => format!("a hook stopped the run: {}", outcome.reason()),
            Status::MaxTurns => raise("--max-turns"),
            Status::MaxTokens => raise("--max-total-tokens"),
            Status::MaxCost => raise("--max-budget-usd"),
            Status::Cancelled | Status::MaxTime => {
                format!("{}; go on with `harness --resume {id}`", outcome.reason())
            }
            _ => outcome.reason().to_owned(),
        });
    }
}

fn progress(event: &EventKind) -> Option<String> {
    const WIDTH: usize = 140;
    let line = match event {
        EventKind::CallStarted { tool, input, .. } => {
            let subject =
                ["command", "pattern", "file_path"].iter().find_map(|field| input[field].as_str());
            format!("{tool} {}", subject.map_or_else(|| input.to_string(), str::to_owned))
        }
        EventKind::CallFinished { result, .. } if result.is_error() => {
            format!("{} failed: {}", result.name, result.text())
        }
        EventKind::Checked { passed: false, feedback, .. } => {
            feedback.lines().next().unwrap_or("the check still fails").trim_end_matches(':').into()
        }
        EventKind::Retry { reason, .. } => format!("trying again: {reason}"),
        EventKind::Compacted { freed_tokens, .. } => {
            format!("compacted the history by about {freed_tokens} tokens")
        }
        _ => return None,
    };
    Some(one_line(&line, WIDTH))
}
