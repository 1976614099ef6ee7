//! [`Reply`]: what a model answered, why it stopped, and what that used.

use std::fmt::Display;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::ModelInfo;
use crate::message::{Block, Message, Role, ToolCall};
use crate::{Cost, Price, Usage};

/// A model's whole answer to one request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reply {
    /// What it said, thought and asked for.
    pub message: Message,
    /// Why it stopped.
    pub stop: StopReason,
    /// The tokens that the provider reported. Without them, the loop counts its own estimate.
    pub usage: Option<Usage>,
    /// What the tokens cost, if known.
    pub cost: Option<Cost>,
    /// The name of the model that answered.
    pub model: Option<String>,
    /// That model's price, if known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub price: Option<Price>,
    /// How long that model's cache keeps what is not used, if known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_life: Option<Duration>,
    /// What the provider [searched the web](super::Settings::with_web_search) for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub searches: Vec<String>,
    /// The pages that it cites, each once.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub citations: Vec<Citation>,
}

/// A page that a reply rests on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Citation {
    /// Its address, as the provider gave it.
    pub url: String,
    /// Its title, which may be empty.
    pub title: String,
}

impl Citation {
    /// Cites the page at `url`.
    pub fn new(url: impl Into<String>, title: impl Into<String>) -> Self {
        Self { url: url.into(), title: title.into() }
    }
}

/// Why a reply ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StopReason {
    /// It is whole, with or without calls.
    Complete,
    /// The output limit cut it short. None of its calls run.
    MaxTokens,
    /// The model or a filter declined. None of its calls run, and the run ends.
    Refusal,
    /// The provider paused a long turn, and goes on when it gets the conversation back.
    Paused,
}

impl Reply {
    /// A complete reply made of any blocks.
    pub fn new(content: impl IntoIterator<Item = Block>) -> Self {
        let message = Message::new(Role::Assistant, content);
        Self {
            message,
            stop: StopReason::Complete,
            usage: None,
            cost: None,
            model: None,
            price: None,
            cache_life: None,
            searches: Vec::new(),
            citations: Vec::new(),
        }
    }

    /// A reply that is only text.
    pub fn text(text: impl Into<String>) -> Self {
        Self::new([Block::text(text)])
    }

    /// A reply that is one call, whose `input` is a JSON value or JSON text. The loop gives the
    /// call an id.
    pub fn call(tool: impl Into<String>, input: impl Display) -> Self {
        Self::new([]).and_call(tool, input)
    }

    /// Adds a call.
    pub fn and_call(mut self, tool: impl Into<String>, input: impl Display) -> Self {
        let call = Block::Call(ToolCall::new("", tool, input.to_string()));
        self.message =
            self.message.with_content(self.message.content().iter().cloned().chain([call]));
        self
    }

    /// Sets why it ended.
    pub fn with_stop(self, stop: StopReason) -> Self {
        Self { stop, ..self }
    }

    /// Sets the tokens that it used.
    pub fn with_usage(self, usage: Usage) -> Self {
        Self { usage: Some(usage), ..self }
    }

    /// Names the model that answered and prices the reply as that model's, unless one is named
    /// already. A wrapper that picks between models calls this; otherwise the loop does.
    pub fn answered_by(mut self, model: &ModelInfo) -> Self {
        if self.model.is_none() {
            self.model = Some(model.name.clone());
            (self.price, self.cache_life) = (model.price, Some(model.cache_life));
            self.cost =
                self.cost.or(model.price.zip(self.usage).map(|(price, usage)| price.cost(&usage)));
        }
        self
    }
}
