//! The [`Embedder`] trait: texts in, vectors out, for comparing them by meaning.

use std::sync::Arc;

use async_trait::async_trait;

use crate::model::ModelError;
use crate::{RunContext, Spend};

/// Turns texts into vectors, of which near ones mean much the same.
///
/// ```
/// use harness_core::embed::{EmbedRequest, Embeddings};
/// use harness_core::model::ModelError;
/// use harness_core::{Embedder, async_trait};
///
/// struct Vowels;
///
/// #[async_trait]
/// impl Embedder for Vowels {
///     async fn embed(&self, request: EmbedRequest) -> Result<Embeddings, ModelError> {
///         let count = |text: &String| "aeiou".chars().map(|it| text.matches(it).count() as f32).collect();
///         Ok(Embeddings::new(request.texts().iter().map(count).collect()))
///     }
/// }
/// ```
#[async_trait]
pub trait Embedder: Send + Sync + 'static {
    /// Gives one vector for each text, in their order, and all of one length.
    async fn embed(&self, request: EmbedRequest) -> Result<Embeddings, ModelError>;

    /// Its name. Only vectors that were made under one name can be compared.
    fn name(&self) -> &str {
        "unnamed"
    }
}

macro_rules! forward_embedder {
    ($($pointer:ident)*) => {$(
        #[async_trait]
        impl<T: Embedder + ?Sized> Embedder for $pointer<T> {
            async fn embed(&self, request: EmbedRequest) -> Result<Embeddings, ModelError> {
                (**self).embed(request).await
            }
            fn name(&self) -> &str {
                (**self).name()
            }
        }
    )*};
}
forward_embedder!(Arc Box);

/// The texts to embed.
#[derive(Clone, Debug)]
pub struct EmbedRequest {
    texts: Vec<String>,
    run: Option<RunContext>,
}

impl EmbedRequest {
    /// A request for any number of texts.
    pub fn new(texts: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { texts: texts.into_iter().map(Into::into).collect(), run: None }
    }

    /// Says which run asks, so that its values, such as its keys, apply. To count what is spent as
    /// that run's, pass it to [`RunContext::charge`].
    #[must_use]
    pub fn with_run(self, run: &RunContext) -> Self {
        Self { run: Some(run.clone()), ..self }
    }

    /// The texts.
    pub fn texts(&self) -> &[String] {
        &self.texts
    }

    /// The run that asks, if one does.
    pub fn run(&self) -> Option<&RunContext> {
        self.run.as_ref()
    }
}

/// What an [`Embedder`] gives.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Embeddings {
    /// One for each text.
    pub vectors: Vec<Vec<f32>>,
    /// The tokens that they took, and their cost if it is known.
    pub spend: Spend,
}

impl Embeddings {
    /// Vectors that cost nothing.
    pub fn new(vectors: Vec<Vec<f32>>) -> Self {
        Self { vectors, spend: Spend::default() }
    }

    /// Says what they cost.
    #[must_use]
    pub fn with_spend(self, spend: Spend) -> Self {
        Self { spend, ..self }
    }
}

/// How near two vectors are, from -1 to 1. It is 0 if one is all zeros, or if their lengths differ.
///
/// ```
/// use harness_core::embed::cosine;
///
/// assert_eq!(cosine(&[3.0, 4.0], &[6.0, 8.0]), 1.0);
/// assert_eq!(cosine(&[3.0, 4.0], &[0.0, 0.0]), 0.0);
/// ```
pub fn cosine(a: &[f32], b: &[f32]) -> f32 {
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
    let cosine = dot(a, b) / (dot(a, a).sqrt() * dot(b, b).sqrt());
    if a.len() == b.len() && cosine.is_finite() { cosine.clamp(-1.0, 1.0) } else { 0.0 }
}
