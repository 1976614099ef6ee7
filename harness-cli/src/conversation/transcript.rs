//! Shows a run's events: its text as it comes, and one line for each call.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use harness_core::message::{CallResult, CallStatus};
use harness_core::{Event, EventKind, Outcome, SessionId, Spend, Status};

use super::screen::{Screen, Style};
use crate::output::{failure, meant, notes, subject};
use crate::terminal::one_line;

const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
pub(super) const FRAME: Duration = Duration::from_millis(100);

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
}

struct Call {
    session: SessionId,
    id: String,
    tool: String,
    subject: String,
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
        Self { root, began, spend, context_tokens: None, calls, subagents, last: Last::Nothing }
    }

    pub(super) fn show(&mut self, screen: &mut Screen, event: Event) {
        match &event.kind {
            EventKind::TextDelta { text, .. } => return self.text(screen, text),
            EventKind::Reply { spend, .. } => {
                self.spend += *spend;
                self.context_tokens = Some(spend.usage.total());
                screen.end_line();
            }
            EventKind::Spent { spend, .. } => self.spend += *spend,
            _ => {}
        }
        self.show_at(screen, event, 0);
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
                    let (tool, input) = meant(call);
                    self.note_call(&session, &call.id, &tool, &input, false);
                }
                let Some(notes) = notes(&reply) else { return };
                self.make_room(screen, &session, depth);
                let indent = "  ".repeat(depth);
                return screen.say(Style::Dim, &format!("{indent}{}", one_line(&notes, 600)));
            }
            EventKind::CallStarted { call_id, tool, input, .. } => {
                return self.note_call(&session, &call_id, &tool, &input, true);
            }
            EventKind::CallFinished { result, .. } => {
                return self.finished(screen, &session, &result, depth);
            }
            EventKind::Warning { message, .. } => {
                self.make_room(screen, &session, depth);
                let indent = "  ".repeat(depth);
                return screen
                    .say(Style::Yellow, &format!("{indent}! {}", one_line(&message, 4000)));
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
        self.make_room(screen, &session, depth);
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
        self.calls.push(Call { session, id: id.into(), tool: tool.into(), subject, has_started });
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
        let (tool, subject) = match self.take_call(session, &result.id) {
            Some(call) => (call.tool, call.subject),
            None => (result.name.clone(), String::new()),
        };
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
        let room = columns.saturating_sub(2 * depth + tool.len() + why.chars().count() + 8);
        let subject =
            one_line(&subject, if why.is_empty() { columns } else { room.max(columns / 4) });
        let why = if why.is_empty() { why } else { format!("· {}", why.trim_end_matches('.')) };
        self.make_room(screen, session, depth);
        screen.row(
            2 * depth,
            &[(style, mark), (Style::Bold, &tool), (Style::Plain, &subject), (style, &why)],
        );
    }

    /// Sets calls apart from text, and names a subagent whenever the lines become its own.
    fn make_room(&mut self, screen: &mut Screen, session: &SessionId, depth: usize) {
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

    /// What is going on, for how long, and at what cost so far.
    pub(super) fn status(&self, is_stopping: bool, draft: &str) -> String {
        let elapsed = self.began.elapsed();
        let frame = SPINNER[(elapsed.as_millis() / FRAME.as_millis()) as usize % SPINNER.len()];
        let doing = match self.calls.iter().rfind(|call| call.has_started) {
            _ if is_stopping => "stopping".into(),
            _ if !draft.is_empty() => {
                let hidden = draft.chars().count().saturating_sub(40);
                format!(
                    "next: {}",
                    draft.chars().skip(hidden).collect::<String>().replace('\n', "⏎")
                )
            }
            Some(call) => format!("{} {}", call.tool, call.subject),
            None => "Ctrl-C stops".into(),
        };
        format!("{frame} {}s · {} · {doing}", elapsed.as_secs(), amount(self.spend))
    }

    pub(super) fn finish(&self, screen: &mut Screen, outcome: &Outcome, window: u64) {
        screen.gap();
        match outcome.status() {
            Status::Verified => screen.say(Style::Green, "✓ The checks pass."),
            Status::Answered => {}
            Status::Cancelled => screen.say(Style::Yellow, "Stopped. The session is kept."),
            Status::Failed => screen.say(Style::Red, &format!("Failed: {}", outcome.reason())),
            status => {
                screen.say(Style::Yellow, &format!("Stopped, {status}: {}", outcome.reason()))
            }
        }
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
