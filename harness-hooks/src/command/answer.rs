//! Reads a hook's exit code and output, in its dialect.

use harness_core::permission::Decision;
use harness_core::workspace::Output;
use serde_json::{Map, Value};

use super::event::Event;
use super::handler::Handler;
use super::stdout::ParsedStdout;
use crate::Dialect;

/// Characters of one message that reach the model or the user.
const MAX_MESSAGE: usize = 10_000;

/// What one hook said.
#[derive(Default)]
pub(super) struct Answer {
    /// Why it objects to the step. What follows from that depends on the event.
    pub(super) block: Option<String>,
    /// Why it ends the run.
    pub(super) halt: Option<String>,
    /// An allow or an ask.
    pub(super) permission: Option<Decision>,
    pub(super) rewrite: Option<Rewrite>,
    pub(super) output: Option<String>,
    pub(super) context: Option<String>,
    pub(super) warnings: Vec<String>,
}

pub(super) enum Rewrite {
    Replace(Map<String, Value>),
    Merge(Map<String, Value>),
}

impl Rewrite {
    pub(super) fn apply(self, input: &mut Value) {
        match (self, input) {
            (Self::Merge(fields), Value::Object(input)) => input.extend(fields),
            (Self::Merge(fields) | Self::Replace(fields), input) => *input = fields.into(),
        }
    }
}

impl Answer {
    /// An error says why the output is no answer.
    pub(super) fn read(handler: &Handler, code: i32, output: &Output) -> Result<Self, String> {
        let stdout = output.stdout.to_string();
        let stdout = stdout.trim_start_matches('\u{feff}').trim();
        let is_context = matches!(handler.event, Event::SessionStart | Event::UserPromptSubmit)
            || (handler.event == Event::PreCompact && !stdout.starts_with('{'));
        let ParsedStdout { mut answers, text, unreadable } = ParsedStdout::read(stdout, is_context);
        let is_amid_text = !text.trim().is_empty();
        if answers.is_empty() {
            answers.push(Value::Null);
        }
        let read = |json| Self::from_json(handler, code, json, message(&text), output);
        let answers = answers.iter().map(read).collect::<Result<Vec<_>, _>>()?;
        let mut answer = answers.into_iter().max_by_key(Self::strictness).unwrap_or_default();

        // What could not be read may have been an objection, which matters unless there is one.
        if code != 2 && answer.block.is_none() && answer.halt.is_none() {
            if output.stdout.dropped() > 0
                && (unreadable.is_some() || handler.event.guards_a_call())
            {
                return Err("it printed too much".into());
            }
            if let Some(error) = unreadable {
                return Err(format!("it printed JSON that cannot be read: {error}"));
            }
        }
        // A hook that echoes its input would let the model write its own permission.
        if is_amid_text
            && answer.permission.take_if(|permission| *permission == Decision::Allow).is_some()
        {
            let problem = "printed other text beside its JSON, so its allow is ignored";
            answer.warnings.push(format!("{handler} {problem}; send that text to standard error"));
        }
        Ok(answer)
    }

    /// Reads the body of a server's response, which is empty or one JSON object.
    pub(super) fn from_body(handler: &Handler, body: &str) -> Result<Self, String> {
        let body = body.trim_start_matches('\u{feff}').trim();
        match serde_json::from_str(body) {
            _ if body.is_empty() => Ok(Self::default()),
            Ok(json @ Value::Object(_)) => {
                Self::from_json(handler, 0, &json, None, &Output::default())
            }
            _ => Err("its response is not a JSON object".into()),
        }
    }

    fn strictness(&self) -> (bool, bool, bool) {
        let asks = matches!(self.permission, Some(Decision::Ask { .. }));
        (self.halt.is_some(), self.block.is_some(), asks)
    }

    /// `plain` is what it printed beside `json`.
    fn from_json(
        handler: &Handler,
        code: i32,
        json: &Value,
        plain: Option<String>,
        output: &Output,
    ) -> Result<Self, String> {
        let specific = &json["hookSpecificOutput"];
        let codebuddy = handler.source.dialect == Dialect::CodeBuddy;

        let reasons = [
            &specific["permissionDecisionReason"],
            &specific["decision"]["message"],
            &json["permissionDecisionReason"],
            &json["reason"],
            &json["stopReason"],
        ];
        let reason = reasons.into_iter().find_map(text).or_else(|| {
            let printed = plain.clone().filter(|_| codebuddy);
            printed.or_else(|| message(&output.stderr.to_string())).filter(|_| code == 2)
        });
        let reason = reason.unwrap_or_else(|| format!("{handler} objected, and gave no reason"));

        let mut answer = Self {
            context: text(&specific["additionalContext"]),
            warnings: text(&json["systemMessage"]).into_iter().collect(),
            ..Self::default()
        };
        if json["continue"] == false && !codebuddy {
            answer.halt = text(&json["stopReason"]).or_else(|| Some(reason.clone()));
        }
        let blocks = (code == 2 && handler.event != Event::PermissionRequest)
            || json["decision"] == "block"
            || (json["continue"] == false && codebuddy);
        answer.block = blocks.then(|| reason.clone());
        match handler.event {
            Event::SessionStart | Event::UserPromptSubmit | Event::PreCompact if code == 0 => {
                answer.context = answer.context.or(plain);
            }
            Event::PreToolUse if !blocks => {
                // An objection counts even a level away from its place.
                let misplaced = [&json["permissionDecision"], &specific["decision"]];
                let objects =
                    |value: &&Value| matches!(value.as_str(), Some("deny" | "block" | "ask"));
                let decision = [&specific["permissionDecision"], &json["decision"]];
                let decision = decision.into_iter().find(|value| !value.is_null());
                answer.decide(decision.or(misplaced.into_iter().find(objects)), reason)?;
                answer.rewrite = rewrite(specific, codebuddy)?;
            }
            Event::PermissionRequest if !blocks => {
                answer.decide(specific["decision"].get("behavior"), reason)?;
                answer.rewrite = rewrite(&specific["decision"], codebuddy)?;
            }
            Event::PostToolUse => answer.output = tool_output(&specific["updatedToolOutput"]),
            _ => {}
        }
        Ok(answer)
    }

    fn decide(&mut self, decision: Option<&Value>, reason: String) -> Result<(), String> {
        let Some(decision) = decision else { return Ok(()) };
        match decision.as_str() {
            Some("allow" | "approve") => self.permission = Some(Decision::Allow),
            Some("ask" | "defer") => self.permission = Some(Decision::ask(reason)),
            Some("deny" | "block") => self.block = Some(reason),
            _ => {
                return Err(format!(
                    "its decision {:.100} is not allow, ask or deny",
                    decision.to_string()
                ));
            }
        }
        Ok(())
    }
}

fn rewrite(holder: &Value, codebuddy: bool) -> Result<Option<Rewrite>, String> {
    let merges = codebuddy && !holder["modifiedInput"].is_null();
    match &holder[if merges { "modifiedInput" } else { "updatedInput" }] {
        Value::Null => Ok(None),
        Value::Object(fields) if merges => Ok(Some(Rewrite::Merge(fields.clone()))),
        Value::Object(fields) => Ok(Some(Rewrite::Replace(fields.clone()))),
        _ => Err("the input that it gave is not an object".into()),
    }
}

/// Takes text, or an object shaped like the `tool_response` that the hook was given.
fn tool_output(output: &Value) -> Option<String> {
    if let Some(stdout) = output["stdout"].as_str() {
        return Some([stdout, output["stderr"].as_str().unwrap_or_default()].concat());
    }
    let text = output.as_str().or(output["output"].as_str());
    (!output.is_null()).then(|| text.map_or_else(|| output.to_string(), Into::into))
}

fn text(value: &Value) -> Option<String> {
    message(value.as_str()?)
}

/// Text from a hook, if there is any, cut to the limit.
pub(super) fn message(text: &str) -> Option<String> {
    let text = text.trim();
    match text.char_indices().nth(MAX_MESSAGE) {
        Some((end, _)) => Some(format!("{}\n[cut after {MAX_MESSAGE} characters]", &text[..end])),
        None => (!text.is_empty()).then(|| text.into()),
    }
}
