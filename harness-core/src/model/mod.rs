//! The [`Model`] trait, and what goes in and out of it.
//!
//! A model takes a [`Request`] and gives one whole [`Reply`] or a [`ModelError`]. Streaming is on
//! the side, through [`Request::emit`]. That keeps a model, or a wrapper such as a retry, to one
//! async function. In return, streamed text is provisional, and [`Delta::Retry`] voids it.

mod error;
mod error_text;
pub(crate) mod recovery;
mod reply;
mod request;
mod settings;
pub(crate) mod window_guess;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

pub use error::{ModelError, ModelErrorKind};
pub use reply::{Citation, Reply, StopReason};
pub use request::{Delta, Request};
pub(crate) use request::{Memos, settled_or_opening};
pub use settings::{Effort, ServiceTier, Settings, ToolChoice};

use crate::{Cost, Price};

/// A language model: one request in, one whole reply out.
///
/// A model that streams passes each piece to [`Request::emit`] on the way. Retry, fallback and
/// routing are models that wrap other models, and ask them with [`Request::send_to`]. Dropping the
/// future abandons the request.
///
/// ```
/// use harness_core::model::{ModelError, Reply, Request};
/// use harness_core::{Model, async_trait};
///
/// struct Echo;
///
/// #[async_trait]
/// impl Model for Echo {
///     async fn respond(&self, request: Request) -> Result<Reply, ModelError> {
///         let last = request.messages().last();
///         Ok(Reply::text(last.map(|message| message.text()).unwrap_or_default()))
///     }
/// }
/// ```
#[doc(alias = "llm", alias = "provider")]
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a model",
    note = "for a provider's, use `harness_providers::model(name).build()?`",
    note = "for a closure, use `harness_core::model::model_fn`"
)]
#[async_trait]
pub trait Model: Send + Sync + 'static {
    /// Answers a request. A reply that did not arrive whole must be an error.
    async fn respond(&self, request: Request) -> Result<Reply, ModelError>;

    /// Its name, window and price. The loop asks before each request, so keep this cheap.
    fn info(&self) -> ModelInfo {
        ModelInfo::new("unnamed")
    }

    /// Whether it only passes requests on to other models, always with [`Request::send_to`].
    /// Nothing is then reserved from a [budget](crate::budget) until it has chosen one.
    fn delegates(&self) -> bool {
        false
    }
}

macro_rules! forward_model {
    ($($pointer:ident)*) => {$(
        #[async_trait]
        impl<T: Model + ?Sized> Model for $pointer<T> {
            async fn respond(&self, request: Request) -> Result<Reply, ModelError> {
                (**self).respond(request).await
            }
            fn info(&self) -> ModelInfo {
                (**self).info()
            }
            fn delegates(&self) -> bool {
                (**self).delegates()
            }
        }
    )*};
}
forward_model!(Arc Box);

/// What the loop knows about a model.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ModelInfo {
    /// Its name, for logs and reports.
    pub name: String,
    /// How many tokens a request and its reply may hold together.
    pub context_window: u64,
    /// The longest reply that it can give, if known.
    pub max_output_tokens: Option<u64>,
    /// Its price, if known.
    pub price: Option<Price>,
    /// How long its provider keeps an unused prompt cache. After that, the loop takes it as lost.
    pub cache_life: Duration,
    /// Whether it takes images, if known.
    pub takes_images: Option<bool>,
    /// Whether it takes PDF documents, if known.
    pub takes_documents: Option<bool>,
    /// Whether a request that may have no output at all only renews its cache, for the price of a
    /// read.
    pub refreshes_cache: bool,
    /// What its provider charges for one web search, if known.
    pub search_fee: Option<Cost>,
    guess: window_guess::WindowGuess,
}

impl ModelInfo {
    /// A model with a window of 128,000 tokens, no known price, and an hour's cache life.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            context_window: 128_000,
            max_output_tokens: None,
            price: None,
            cache_life: Duration::from_secs(3600),
            takes_images: None,
            takes_documents: None,
            refreshes_cache: false,
            search_fee: None,
            guess: window_guess::WindowGuess::default(),
        }
    }

    /// Sets the window.
    pub fn with_context_window(self, tokens: u64) -> Self {
        Self { context_window: tokens, guess: window_guess::WindowGuess::default(), ..self }
    }

    /// Sets the longest reply.
    pub fn with_max_output_tokens(self, tokens: u64) -> Self {
        Self { max_output_tokens: Some(tokens), ..self }
    }

    /// Sets the cache life.
    pub fn with_cache_life(self, cache_life: Duration) -> Self {
        Self { cache_life, ..self }
    }

    /// Sets the price.
    pub fn with_price(self, price: Price) -> Self {
        Self { price: Some(price), ..self }
    }
}

/// Makes a model of an async closure.
///
/// ```
/// use harness_core::model::{Reply, model_fn};
///
/// let model = model_fn(async |request| Ok(Reply::text(format!("{} so far", request.messages().len()))));
/// ```
pub fn model_fn<F, Fut>(respond: F) -> FnModel<F>
where
    F: FnOnce(Request) -> Fut + Clone + Send + Sync + 'static,
    Fut: Future<Output = Result<Reply, ModelError>> + Send,
{
    FnModel { respond, info: ModelInfo::new("unnamed") }
}

/// A model made by [`model_fn`].
#[derive(Clone)]
pub struct FnModel<F> {
    respond: F,
    info: ModelInfo,
}

impl<F> FnModel<F> {
    /// Gives it a name, a window and a price.
    #[must_use]
    pub fn with_info(self, info: ModelInfo) -> Self {
        Self { info, ..self }
    }
}

impl<F> std::fmt::Debug for FnModel<F> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("FnModel").field(&self.info.name).finish()
    }
}

#[async_trait]
impl<F, Fut> Model for FnModel<F>
where
    F: FnOnce(Request) -> Fut + Clone + Send + Sync + 'static,
    Fut: Future<Output = Result<Reply, ModelError>> + Send,
{
    async fn respond(&self, request: Request) -> Result<Reply, ModelError> {
        self.respond.clone()(request).await
    }

    fn info(&self) -> ModelInfo {
        self.info.clone()
    }
}
