//! Shows a run's events: its text as it comes, and one line for each call.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use harness_core::message::{CallResult, CallStatus, Role};
use harness_core::{Event, EventKind, Message, Mode, Outcome, SessionId, Spend, Status};
use harness_sdk::chat::Chat;
use harness_sdk::tools::{Todo, TodoWriteInput};
use serde::Deserialize;

use super::calls::{show_output, show_todos};
use super::editor::PROMPT;
use super::screen::Screen;
use super::style::Style;
use super::wrap::{fit, fit_end, text_width};
use crate::output::{failure, notes, subject, tool_and_input};
use crate::terminal::{escape_controls, one_line};

const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
const FRAME: Duration = Duration::from_millis(100);
const NARROW: usize = 60;

pub(super) struct Transcript {
    root: PathBuf,
    began: Instant,
    /// The session's, this run included.
    spend: Spend,
    /// The size of the last request and its reply.
    pub(super) context_tokens: Option<u64>,
    /// Those that have no result yet, in the order in which they were made.
    calls: Vec<Call>,
    /// Each subagent's name and task, by its session.
    subagents: HashMap<SessionId, (String, String)>,
    /// Whose line was printed last.
    last: Last,
    /// The last message that was sent to the run, until the model has it.
    steering: Option<String>,
    pub(super) has_refused_plan: bool,
}

struct Call {
    session: SessionId,
    id: String,
    tool: String,
    subject: String,
    todos: Vec<Todo>,
    has_started: bool,
}

#[derive(PartialEq)]
enum Last {
    Nothing,
    Text,
    Line(SessionId),
}

impl Transcript {
    pub(super) fn new(root: impl Into<PathBuf>, spend: Spend) -> Self {
        let (calls, subagents) = Default::default();
        let (root, began) = (root.into(), Instant::now());
        Self {
            root,
            began,
            spend,
            context_tokens: None,
            calls,
            subagents,
            last: Last::Nothing,
            steering: None,
            has_refused_plan: false,
        }
    }

    pub(super) fn show(&mut self, screen: &mut Screen, event: Event) {
        match &event.kind {
            EventKind::TextDelta { text, .. } => return self.text(screen, text),
            EventKind::Reply { spend, .. } => {
                self.spend += *spend;
                self.context_tokens = Some(spend.usage.total());
                screen.end_reply();
            }
            EventKind::Retry { .. } => screen.end_reply(),
            EventKind::Message { message, .. } => {
                self.show_message(screen, &event.session, message)
            }
            EventKind::Spent { spend, .. } => self.spend += *spend,
            _ => {}
        }
        self.show_at(screen, event, 0);
    }

    pub(super) fn steered(&mut self, message: String) {
        self.steering = Some(message);
    }

    /// The user's words are shown at the point where the model gets them.
    fn show_message(&mut self, screen: &mut Screen, session: &SessionId, message: &Message) {
        if let Some(path) = Chat::attached_file(message) {
            self.separate_calls(screen, session, 0);
            screen.row(0, &[(Style::Green, "✓"), (Style::Bold, "Attached"), (Style::Plain, &path)]);
        } else if message.role() == Role::User && !message.is_note() {
            screen.gap();
            screen.say(Style::Bold, &format!("{PROMPT}{}", message.text()));
            (self.steering, self.last) = (None, Last::Nothing);
        }
    }

    fn text(&mut self, screen: &mut Screen, mut text: &str) {
        if self.last != Last::Text {
            text = text.trim_start_matches(['\r', '\n']);
            if text.is_empty() {
                return;
            }
            screen.gap();
            self.last = Last::Text;
        }
        screen.stream(text);
    }

    fn show_at(&mut self, screen: &mut Screen, Event { session, kind, .. }: Event, depth: usize) {
        let (style, mark, text) = match kind {
            EventKind::Subagent { call_id: call, name: agent, event, .. } => {
                if !self.subagents.contains_key(&event.session) {
                    let task =
                        self.find_call(&session, &call).map(|at| self.calls[at].subject.clone());
                    self.subagents.insert(event.session.clone(), (agent, task.unwrap_or_default()));
                }
                return self.show_at(screen, *event, depth + 1);
            }
            EventKind::Reply { reply, .. } => {
                for call in reply.message.calls() {
                    let (tool, input) = tool_and_input(call);
                    self.note_call(&session, &call.id, &tool, &input, false);
                }
                let Some(notes) = notes(&reply) else { return };
                self.separate_calls(screen, &session, depth);
                let indent = "  ".repeat(depth);
                screen.say(Style::Dim, &format!("{indent}{}", one_line(&notes, 600)));
                return;
            }
            EventKind::CallStarted { call_id, tool, input, .. } => {
                return self.note_call(&session, &call_id, &tool, &input, true);
            }
            EventKind::CallFinished { result, .. } => {
                return self.finished(screen, &session, &result, depth);
            }
            EventKind::Warning { message, .. } => {
                self.separate_calls(screen, &session, depth);
                let indent = "  ".repeat(depth);
                screen.item(&format!("{indent}! "), &[(Style::Yellow, &one_line(&message, 4000))]);
                return;
            }
            EventKind::Retry { reason, .. } => {
                (Style::Yellow, "↻", format!("trying again: {reason}"))
            }
            EventKind::Checked { evidence: Some(evidence), .. }
                if crate::output::ends_with_holdout(&evidence) =>
            {
                return;
            }
            EventKind::Checked { passed: false, feedback, .. } => {
                let mut lines = feedback.lines().filter(|line| *line != "The task is not done:");
                let line = lines.next().unwrap_or("the check still fails");
                (Style::Yellow, "✗", line.trim_end_matches(':').into())
            }
            EventKind::Compacted { freed_tokens: freed_tokens @ 1.., .. } => {
                (Style::Dim, "·", format!("compacted the history by about {freed_tokens} tokens"))
            }
            _ => return,
        };
        self.separate_calls(screen, &session, depth);
        screen.row(2 * depth, &[(style, mark), (style, &text)]);
    }

    fn note_call(
        &mut self,
        session: &SessionId,
        id: &str,
        tool: &str,
        input: &serde_json::Value,
        has_started: bool,
    ) {
        self.take_call(session, id);
        let (session, subject) = (session.clone(), subject(tool, input, &self.root));
        let list = (tool == "TodoWrite").then(|| TodoWriteInput::deserialize(input).ok()).flatten();
        let (id, tool, todos) = (id.into(), tool.into(), list.map_or(vec![], |list| list.todos));
        self.calls.push(Call { session, id, tool, subject, todos, has_started });
    }

    fn find_call(&self, session: &SessionId, id: &str) -> Option<usize> {
        self.calls.iter().position(|call| call.session == *session && call.id == id)
    }

    fn take_call(&mut self, session: &SessionId, id: &str) -> Option<Call> {
        self.find_call(session, id).map(|index| self.calls.remove(index))
    }

    fn finished(
        &mut self,
        screen: &mut Screen,
        session: &SessionId,
        result: &CallResult,
        depth: usize,
    ) {
        let (tool, mut subject, todos) = match self.take_call(session, &result.id) {
            Some(call) => (call.tool, call.subject, call.todos),
            None => (result.name.clone(), String::new(), Vec::new()),
        };
        let has_list = !todos.is_empty() && result.status == CallStatus::Done;
        if has_list {
            subject.truncate(subject.find(';').unwrap_or(subject.len()));
        }
        let (style, mark, why) = match result.status {
            CallStatus::Done => (Style::Green, "✓", String::new()),
            CallStatus::Interrupted => (Style::Yellow, "✗", "stopped".into()),
            CallStatus::NotStarted => (Style::Dim, "✗", "not started".into()),
            _ => (
                Style::Red,
                "✗",
                failure(result).replace("The user denied this call", "you said no"),
            ),
        };
        // A long subject leaves room for what went wrong.
        let columns = screen.size().1;
        let room = columns.saturating_sub(2 * depth + tool.len() + text_width(&why) + 7);
        let room = if why.is_empty() { columns } else { room.max(columns / 4) };
        let (subject, ending) =
            (fit(&one_line(&subject, columns), room), why.trim_end_matches('.'));
        let why = if ending.is_empty() { String::new() } else { format!("· {ending}") };
        self.separate_calls(screen, session, depth);
        screen.row(
            2 * depth,
            &[(style, mark), (Style::Bold, &tool), (Style::Plain, &subject), (style, &why)],
        );
        match result.status {
            _ if has_list => show_todos(screen, 2 * depth, &todos),
            CallStatus::Done | CallStatus::Failed if tool == "Bash" => {
                show_output(screen, 2 * depth, &result.text(), ending);
            }
            _ => {}
        }
    }

    /// Sets calls apart from text, and names a subagent whenever the lines become its own.
    fn separate_calls(&mut self, screen: &mut Screen, session: &SessionId, depth: usize) {
        let last = std::mem::replace(&mut self.last, Last::Line(session.clone()));
        if !matches!(last, Last::Line(_)) {
            screen.gap();
        }
        if let Some((name, task)) = self.subagents.get(session).filter(|_| last != self.last) {
            let heading = [(Style::Dim, "▸"), (Style::Bold, name.as_str()), (Style::Dim, task)];
            screen.row(2 * depth.saturating_sub(1), &heading);
        }
    }

    /// The name of the subagent that has this session.
    pub(super) fn subagent(&self, session: &SessionId) -> Option<String> {
        self.subagents.get(session).map(|(name, _)| name.clone())
    }

    /// Something else has been printed.
    pub(super) fn interrupt(&mut self) {
        self.last = Last::Nothing;
    }

    /// What is going on, for how long, and at what cost so far; or what the user is typing.
    /// `next` is a command that waits for the run's end.
    pub(super) fn status(
        &self,
        mode: Mode,
        draft: &str,
        next: Option<&String>,
        columns: usize,
    ) -> String {
        let mode = if mode == Mode::Default { String::new() } else { format!(" · {mode}") };
        let start = self.clock() + &mode;
        if !draft.is_empty() {
            let room = columns.saturating_sub(text_width(&start) + PROMPT.len() + 2);
            let end = &draft[draft.floor_char_boundary(draft.len().saturating_sub(8 * columns))..];
            return format!(
                "{start} {PROMPT}{}",
                fit_end(&escape_controls(&end.replace('\n', "⏎")), room)
            );
        }
        let activity =
            match (&self.steering, next, self.calls.iter().rfind(|call| call.has_started)) {
                (Some(message), ..) => format!("after this step: {}", one_line(message, columns)),
                (_, Some(next), _) => format!("next: {}", one_line(next, columns)),
                (.., Some(call)) => format!("{} {}", call.tool, one_line(&call.subject, columns)),
                _ => "Esc or Ctrl-C stops".into(),
            };
        // In a narrow window, what is going on matters more than what it costs.
        let cost =
            if columns < NARROW { String::new() } else { format!(" · {}", amount(self.spend)) };
        format!("{start}{cost} · {activity}")
    }

    pub(super) fn stopping(&self) -> String {
        format!("{} · stopping", self.clock())
    }

    fn clock(&self) -> String {
        let elapsed = self.began.elapsed();
        let frame = SPINNER[(elapsed.as_millis() / FRAME.as_millis()) as usize % SPINNER.len()];
        format!("{frame} {}s", elapsed.as_secs())
    }

    pub(super) fn finish(&self, screen: &mut Screen, outcome: &Outcome, window: u64) {
        screen.end_reply();
        screen.gap();
        let (style, ending) = match outcome.status() {
            Status::Verified => (Style::Green, "✓ The checks pass.".into()),
            Status::Answered => (Style::Plain, String::new()),
            Status::Cancelled => (Style::Yellow, "Stopped. The session is kept.".into()),
            Status::Failed => (Style::Red, format!("Failed: {}", outcome.reason())),
            status => (Style::Yellow, format!("Stopped, {status}: {}", outcome.reason())),
        };
        screen.say(style, &ending);
        if let Some(evidence) = outcome.evidence() {
            // The first lines are those of the checks, one each.
            for (at, line) in evidence.to_string().lines().enumerate() {
                let is_pass = evidence.checks.get(at).is_some_and(|check| check.passed);
                screen.say(if is_pass { Style::Dim } else { Style::Yellow }, line);
            }
        }
        let mut run = outcome.session_spend();
        (run.usage, run.cost) = (outcome.usage(), outcome.cost());
        let mut figures = vec![
            format!("{:.1}s", outcome.duration().as_secs_f64()),
            amount(run),
            format!("session {}", amount(outcome.session_spend())),
        ];
        let share = |tokens: u64| tokens.saturating_mul(100).div_ceil(window.max(1));
        figures.extend(self.context_tokens.map(|tokens| format!("context {}%", share(tokens))));
        screen.say(Style::Dim, &figures.join(" · "));
    }
}

/// Money or, where no price is known, tokens.
fn amount(spend: Spend) -> String {
    match spend.cost {
        Some(cost) => cost.to_string(),
        None => format!("{} tokens", spend.usage.total()),
    }
}
