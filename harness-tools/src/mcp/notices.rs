//! What the user is told of one server, with no key in it.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::fmt::Display;
use std::sync::Mutex;

use serde_json::Value;

use super::Server;
use crate::lock;

/// Shorter values, such as `1` or `debug`, are no keys, and hiding them would garble the text.
const MIN_SECRET: usize = 6;
const MAX_TOKENS: usize = 16;
const MAX_WAITING: usize = 50;
const MAX_CHARS: usize = 1_000;

pub(super) struct Notices {
    server: String,
    /// Longest first, since one may hold another.
    secrets: Vec<String>,
    /// The latest that OAuth has given.
    tokens: Mutex<VecDeque<String>>,
    waiting: Mutex<Vec<String>>,
}

impl Notices {
    pub(super) fn new(server: &Server) -> Self {
        let url = server.url().and_then(|url| reqwest::Url::parse(url).ok());
        let in_url = url.iter().flat_map(|url| {
            let values =
                url.query().unwrap_or_default().split('&').flat_map(|pair| pair.split_once('='));
            [url.as_str(), url.password().unwrap_or_default()]
                .into_iter()
                .chain(values.map(|pair| pair.1))
        });
        let values = server.env.iter().chain(&server.headers).map(|(_, value)| value);
        let mut secrets: Vec<_> = values
            .chain(&server.variable_values)
            .chain(&server.oauth.client_secret)
            .flat_map(|value| value.split_whitespace())
            .chain(in_url)
            .filter(|secret| secret.len() >= MIN_SECRET)
            .map(str::to_owned)
            .collect();
        secrets.sort_by_key(|secret| Reverse(secret.len()));
        Self {
            server: server.name.clone(),
            secrets,
            tokens: Mutex::default(),
            waiting: Mutex::default(),
        }
    }

    pub(super) fn hide(&self, token: &str) {
        let mut tokens = lock(&self.tokens);
        if token.len() >= MIN_SECRET {
            tokens.retain(|known| known != token);
            tokens.push_front(token.into());
            tokens.truncate(MAX_TOKENS);
        }
    }

    /// A result goes to the model and into the session's log, where no token may.
    pub(super) fn hide_tokens_in(&self, result: &mut Value) {
        match result {
            Value::String(text) => *text = self.without_tokens(std::mem::take(text)),
            Value::Array(all) => all.iter_mut().for_each(|it| self.hide_tokens_in(it)),
            Value::Object(all) => all.values_mut().for_each(|it| self.hide_tokens_in(it)),
            _ => {}
        }
    }

    fn without_tokens(&self, text: String) -> String {
        lock(&self.tokens).iter().fold(text, |text, token| text.replace(token, "[hidden]"))
    }

    /// Servers quote the keys that they reject.
    pub(super) fn redact(&self, text: &str) -> String {
        let text = self.without_tokens(text.into());
        self.secrets.iter().fold(text, |text, secret| text.replace(secret, "[hidden]"))
    }

    /// As one short line that is safe to show.
    pub(super) fn line(&self, text: impl Display) -> String {
        let text = self.redact(&text.to_string());
        let words = text.split(|char: char| char.is_whitespace() || char.is_control());
        super::content::cut(
            &Vec::from_iter(words.filter(|word| !word.is_empty())).join(" "),
            MAX_CHARS,
        )
    }

    /// A sentence with the server as its subject.
    pub(super) fn about(&self, predicate: impl Display) -> String {
        format!("the MCP server {:?} {}", self.server, self.line(predicate))
    }

    /// Keeps a warning for the next run that asks.
    pub(super) fn add(&self, predicate: impl Display) {
        let (warning, mut waiting) = (self.about(predicate), lock(&self.waiting));
        if waiting.len() < MAX_WAITING && !waiting.contains(&warning) {
            waiting.push(warning);
        }
    }

    pub(super) fn take(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.waiting))
    }
}
