//! Asks a model for the middle of a text: through a server's endpoint for that, or as a chat.
//!
//! `endpoint` needs a model that was trained to fill in the middle. `chat` works with any model, but
//! has to pick the code out of a reply that may hold more.

mod chat;
mod endpoint;

use std::fmt;
use std::sync::Arc;

use harness_core::model::ModelError;
use harness_core::{Model, Spend};
use harness_providers::__private::JsonEndpoint;
use harness_providers::ModelBuilder;

pub use self::endpoint::Endpoint;
use self::endpoint::Server;
use crate::{Error, Family, Prompt};

/// A model, and the way to ask it for the middle of a text.
#[derive(Clone)]
pub struct Filler(Backend);

#[derive(Clone)]
enum Backend {
    Chat(Arc<dyn Model>),
    Server(Arc<Server>),
}

/// A model's answer, before it is trimmed.
pub(crate) struct Answer {
    pub(crate) text: String,
    /// The limit on tokens ended it.
    pub(crate) is_cut: bool,
    pub(crate) spend: Spend,
}

impl Filler {
    /// Asks a chat model, with the hole marked.
    pub fn chat(model: impl Model) -> Self {
        Self(Backend::Chat(Arc::new(model)))
    }

    /// Asks a model in the way that its provider and its name suggest.
    pub fn new(model: ModelBuilder) -> Result<Self, Error> {
        Self::with(model, None, None)
    }

    /// As [`new`](Self::new), with a choice of the endpoint, of the family, or of both.
    pub fn with(
        model: ModelBuilder,
        endpoint: Option<Endpoint>,
        family: Option<Family>,
    ) -> Result<Self, Error> {
        let http = JsonEndpoint::new(model.clone())?;
        let (has_chosen_family, family) =
            (family.is_some(), family.or_else(|| Family::of_model(http.model())));
        let endpoint = endpoint.unwrap_or(match http.provider() {
            "ollama" => Endpoint::Ollama,
            _ if has_chosen_family => Endpoint::Completions,
            "deepseek" => Endpoint::DeepSeek,
            "mistral" if http.model().contains("codestral") => Endpoint::Mistral,
            "llama.cpp" => Endpoint::Infill,
            "vllm" if family.is_some() => Endpoint::Completions,
            _ => Endpoint::Chat,
        });
        match endpoint {
            Endpoint::Chat if has_chosen_family => {
                Err(Error::invalid("a chat takes no family; leave one or the other out"))
            }
            Endpoint::Chat => Ok(Self::chat(model.build()?)),
            Endpoint::Completions if family.is_none() => Err(Error::invalid(format!(
                "the name {:?} does not show which markers the model knows; give its family",
                http.model()
            ))),
            _ => {
                let renders = endpoint == Endpoint::Completions
                    || endpoint == Endpoint::Ollama && has_chosen_family;
                Ok(Self(Backend::Server(Arc::new(Server::new(http, endpoint, family, renders)))))
            }
        }
    }

    pub(crate) async fn fill(
        &self,
        prompt: &Prompt,
        max_output_tokens: u64,
    ) -> Result<Answer, ModelError> {
        match &self.0 {
            Backend::Chat(model) => chat::fill(model, prompt, max_output_tokens).await,
            Backend::Server(server) => server.fill(prompt, max_output_tokens).await,
        }
    }

    pub(crate) fn name(&self) -> String {
        match &self.0 {
            Backend::Chat(model) => model.info().name,
            Backend::Server(server) => server.name().into(),
        }
    }
}

impl fmt::Debug for Filler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Filler").field(&self.name()).finish()
    }
}
