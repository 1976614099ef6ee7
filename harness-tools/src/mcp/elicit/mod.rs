//! A server's questions for the user, which go to whoever answers the model's.
//!
//! [`routing`] finds the call that a question belongs to, and each [`field`] of a form becomes one
//! question. So a program needs no second way of asking. The price is that forms hold only plain
//! values, and a run cannot pause for one.

mod field;
mod routing;

use harness_core::ToolContext;
use reqwest::Url;
use serde_json::{Map, Value, json};

pub(super) use routing::{OpenCalls, ServerQuestion};

use super::content::{cut, items};
use super::notices::Notices;
use crate::ask::{AskUserQuestion, Question, Response};
use field::Field;

pub(super) const METHOD: &str = "elicitation/create";
const MAX_FIELDS: usize = 50;
const MAX_MESSAGE_CHARS: usize = 4_000;
const MAX_URL_BYTES: usize = 8_000;
/// How often one field is asked for, if the answers do not fit it.
const MAX_TRIES: usize = 3;

/// The call on whose behalf a server may ask.
#[derive(Clone, Copy)]
pub(super) struct Caller<'a> {
    pub(super) question_tool: &'a AskUserQuestion,
    pub(super) context: &'a ToolContext,
    pub(super) server: &'a str,
    pub(super) notices: &'a Notices,
}

enum NoAnswer {
    Declined,
    /// Nobody decided, for this reason.
    Cancelled(String),
}

pub(super) fn cancelled() -> Value {
    json!({"action": "cancel"})
}

impl Caller<'_> {
    /// The result for a request with these parameters.
    pub(super) async fn answer(&self, params: &Value) -> Value {
        let message = self.notices.redact(params["message"].as_str().unwrap_or_default());
        let message = cut(message.trim(), MAX_MESSAGE_CHARS);
        let opening = format!("The MCP server {:?} asks: {message}", self.server);
        let answer = match params["mode"].as_str() {
            None | Some("form") => self.form(opening, &params["requestedSchema"]).await,
            Some("url") => self.page(opening, params["url"].as_str().unwrap_or_default()).await,
            Some(mode) => Err(NoAnswer::Cancelled(format!("its mode {mode:?} is not known"))),
        };
        match answer {
            Ok(result) => result,
            Err(NoAnswer::Declined) => json!({"action": "decline"}),
            Err(NoAnswer::Cancelled(why)) => {
                self.notices.add(format_args!("asked a question that got no answer, as {why}"));
                cancelled()
            }
        }
    }

    async fn form(&self, opening: String, schema: &Value) -> Result<Value, NoAnswer> {
        let required = items(&schema["required"]);
        let properties = schema["properties"].as_object().into_iter().flatten();
        let field = |(name, schema): (&String, _)| {
            Field::new(name, schema, required.contains(&json!(name)))
        };
        let fields: Result<Vec<_>, _> = properties.map(field).collect();
        let fields = fields.map_err(NoAnswer::Cancelled)?;
        if fields.len() > MAX_FIELDS {
            return Err(NoAnswer::Cancelled(format!("it has over {MAX_FIELDS} fields")));
        } else if fields.is_empty() {
            self.confirm(opening, "Accept").await?;
            return Ok(json!({"action": "accept", "content": {}}));
        }

        let mut content = Map::new();
        // Each with what is wrong with its last answer.
        let mut open = Vec::from_iter(fields.iter().map(|field| (field, String::new())));
        for _ in 0..MAX_TRIES {
            let mut questions =
                Vec::from_iter(open.iter().map(|(it, problem)| it.question(problem)));
            questions[0].question.insert_str(0, &format!("{opening}\n"));
            let mut answers = self.ask(questions).await?.into_iter();
            for (field, _) in std::mem::take(&mut open) {
                match field.read(answers.next().unwrap_or_default()) {
                    Ok(value) => content.extend(value.map(|value| (field.name.clone(), value))),
                    Err(problem) => open.push((field, problem)),
                }
            }
            if open.is_empty() {
                return Ok(json!({"action": "accept", "content": content}));
            }
        }
        let (field, problem) = &open[0];
        Err(NoAnswer::Cancelled(format!("the answer for {:?} {problem}", field.name)))
    }

    /// The page is only named: the user sees where it is before they choose to go there.
    async fn page(&self, opening: String, url: &str) -> Result<Value, NoAnswer> {
        let is_page = |url: &Url| {
            matches!(url.scheme(), "http" | "https") && url.as_str().len() <= MAX_URL_BYTES
        };
        let url = Url::parse(url).ok().filter(is_page);
        let url = url.ok_or_else(|| NoAnswer::Cancelled("its url is not a web page's".into()))?;
        let host = url.host_str().unwrap_or_default();
        let text = format!("{opening}\nIf you agree, open this page at {host}:\n{url}");
        self.confirm(text, "Done").await?;
        Ok(json!({"action": "accept"}))
    }

    async fn confirm(&self, text: String, yes: &str) -> Result<(), NoAnswer> {
        let question = Question::new(text).with_option(yes, "").with_option("Decline", "");
        match self.ask(vec![question]).await?.concat().as_slice() {
            [answer] if answer == yes || field::as_bool(answer) == Some(true) => Ok(()),
            _ => Err(NoAnswer::Declined),
        }
    }

    async fn ask(&self, questions: Vec<Question>) -> Result<Vec<Vec<String>>, NoAnswer> {
        let questions = questions.into_iter().map(|it| it.with_header(self.server)).collect();
        match self.question_tool.ask_until_timeout(self.context, questions).await {
            Some(Response::Answers(answers)) => Ok(answers),
            Some(Response::Decline(_)) => Err(NoAnswer::Declined),
            Some(Response::Pause) => Err(NoAnswer::Cancelled("a run cannot pause for it".into())),
            None => Err(NoAnswer::Cancelled("none came in time".into())),
        }
    }
}
