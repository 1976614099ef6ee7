//! A server's prompts, as commands that a user types.

use std::time::Duration;

use harness_core::Message;
use harness_core::message::Block;
use serde_json::{Map, Value, json};
use tokio::time::timeout;

use super::content::{Content, items};
use super::link::Link;

const DEFAULT_TIME: Duration = Duration::from_secs(120);

/// A prompt that a server offers. Its text is the server's, so escape it before you show it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Prompt {
    /// The command without its slash: `mcp__server__prompt`.
    pub name: String,
    /// What it is for. It may be empty.
    pub description: String,
    /// What follows the command, in order.
    pub arguments: Vec<Argument>,
    original: String,
}

/// One argument of a [`Prompt`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Argument {
    /// Its name.
    pub name: String,
    /// Whether it must be given.
    pub required: bool,
}

impl Prompt {
    pub(super) fn new((name, listed): (String, &Value)) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let argument = |listed: &Value| Argument {
            name: text(&listed["name"]),
            required: listed["required"] == true,
        };
        Self {
            name,
            description: text(&listed["description"]),
            arguments: items(&listed["arguments"]).iter().map(argument).collect(),
            original: text(&listed["name"]),
        }
    }

    /// Such as `/mcp__weather__forecast <city> [state]`.
    pub fn usage(&self) -> String {
        self.arguments.iter().fold(
            format!("/{}", self.name),
            |usage, Argument { name, required }| {
                if *required { format!("{usage} <{name}>") } else { format!("{usage} [{name}]") }
            },
        )
    }

    /// Each argument takes a word or a quoted phrase, and the last takes all that is left.
    fn bind<'a>(&self, mut rest: &'a str) -> Result<(Map<String, Value>, &'a str), String> {
        let mut bound = Map::new();
        for (at, Argument { name, required }) in self.arguments.iter().enumerate() {
            let is_last = at + 1 == self.arguments.len();
            let (value, after) = match quoted(rest) {
                Some((phrase, after)) if !is_last || after.is_empty() => (phrase, after),
                _ if is_last => (rest, ""),
                _ => rest.split_once(char::is_whitespace).unwrap_or((rest, "")),
            };
            rest = after.trim_start();
            if !value.is_empty() {
                bound.insert(name.clone(), value.into());
            } else if *required {
                return Err(format!("{name} is missing; write {}", self.usage()));
            }
        }
        Ok((bound, rest))
    }
}

fn quoted(text: &str) -> Option<(&str, &str)> {
    ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.split_once(quote))
}

/// What `message` stands for, if it is the command of one of these prompts.
pub(super) async fn expand(
    prompts: &[(&Link, &Prompt)],
    message: &Message,
) -> Result<Option<Message>, String> {
    let text = message.text();
    let Some(line) = text.trim().strip_prefix('/').filter(|line| line.starts_with("mcp__")) else {
        return Ok(None);
    };
    let (name, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let Some((link, prompt)) = prompts.iter().find(|(_, prompt)| prompt.name == name) else {
        let known: Vec<_> = prompts.iter().take(20).map(|(_, prompt)| prompt.usage()).collect();
        let known = if known.is_empty() { "none".into() } else { known.join(", ") };
        return Err(format!("there is no prompt /{name}; the connected servers have {known}"));
    };

    let (arguments, left_over) = prompt.bind(rest.trim_start())?;
    let params = json!({"name": prompt.original, "arguments": arguments});
    let time = link.server.call_time.unwrap_or(DEFAULT_TIME);
    let answer = timeout(time, link.request("prompts/get", params, &|_| {}, None)).await;
    let result =
        answer.map_err(|_| link.notices.about(format!("did not answer within {time:?}")))??;
    let content = crate::blocking(move || Content::of_prompt(&result)).await;
    let mut blocks = content.map_err(|error| error.to_string())?.into_blocks();
    if blocks.is_empty() {
        return Err(link.notices.about(format!("gave nothing for /{name}")));
    }
    blocks.extend((!left_over.is_empty()).then(|| Block::text(left_over)));
    let is_file = |block: &&Block| matches!(block, Block::Image(_) | Block::Document(_));
    blocks.extend(message.content().iter().filter(is_file).cloned());
    Ok(Some(message.with_content(blocks)))
}
