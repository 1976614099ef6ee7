//! One completion, from a cursor to trimmed text.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use harness_core::model::{ModelError, ModelErrorKind};
use harness_core::{Embedder, Spend};
use serde::Serialize;

use crate::retrieve::Query;
use crate::trim::trim;
use crate::vectors::{MAX_WINDOWS, WindowVectors};
use crate::{Cursor, Error, Filler, Index, Prompt, blocking};

/// Completes in one project with one model. Clones share the index and the connections.
#[derive(Clone)]
#[must_use]
pub struct Completer {
    pub(crate) index: Index,
    pub(crate) filler: Option<Filler>,
    context_chars: usize,
    vectors: Option<Arc<WindowVectors>>,
    max_output_tokens: u64,
    timeout: Duration,
    warn: Arc<dyn Fn(&str) + Send + Sync>,
}

/// What to insert at a cursor.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Completion {
    /// It has the file's line endings, and is empty if the model had nothing to add.
    pub text: String,
    /// The tokens that it took, and their cost if it is known.
    pub spend: Spend,
}

impl Completer {
    /// Starts with 4,000 characters of other files and answers of 128 tokens. Until it is given a
    /// [`filler`](Self::filler), it can only build prompts.
    pub fn new(index: Index) -> Self {
        Self {
            index,
            filler: None,
            context_chars: 4_000,
            vectors: None,
            max_output_tokens: 128,
            timeout: Duration::from_secs(60),
            warn: Arc::new(|warning| tracing::warn!("{warning}")),
        }
    }

    /// Sets the model.
    pub fn filler(self, filler: Filler) -> Self {
        Self { filler: Some(filler), ..self }
    }

    /// Sets how many characters of other files are sent. Their paths come on top of that.
    pub fn context_chars(self, context_chars: usize) -> Self {
        Self { context_chars, ..self }
    }

    /// Also retrieves by meaning. The next [`refresh`](Self::refresh) sends all the indexed code to it.
    pub fn embedder(self, embedder: impl Embedder) -> Self {
        Self { vectors: Some(Arc::new(WindowVectors::new(embedder))), ..self }
    }

    /// Sets the most tokens in an answer.
    pub fn max_output_tokens(self, max_output_tokens: u64) -> Self {
        Self { max_output_tokens, ..self }
    }

    /// Sets how long the model may take, with all its attempts. The default is 60 seconds.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Sets the function that is given each warning, in place of `tracing`.
    pub fn on_warning(self, listener: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { warn: Arc::new(listener), ..self }
    }

    /// Brings the index up to date with the disk, and embeds what is new. Gives what that cost.
    /// If the embedder fails, there is a warning, and retrieval goes on without the missing vectors.
    pub async fn refresh(&self) -> Spend {
        self.read_disk().await;
        self.embed().await
    }

    /// What [`complete`](Self::complete) would show the model.
    pub async fn prompt(&self, cursor: &Cursor) -> Result<Prompt, Error> {
        self.prompt_spending(cursor, &mut Spend::default()).await
    }

    /// Asks the model. Dropping the future cancels the request.
    pub async fn complete(&self, cursor: &Cursor) -> Result<Completion, Error> {
        let mut spend = Spend::default();
        let prompt = self.prompt_spending(cursor, &mut spend).await?;
        let mut completion = self.complete_with(cursor, &prompt).await?;
        completion.spend += spend;
        Ok(completion)
    }

    /// As [`complete`](Self::complete), with a prompt that you built or changed. It is sent as it is.
    pub async fn complete_with(
        &self,
        cursor: &Cursor,
        prompt: &Prompt,
    ) -> Result<Completion, Error> {
        let filler = self
            .filler
            .as_ref()
            .ok_or_else(|| Error::invalid("no model is set; give the completer a filler"))?;
        let too_slow = |_| {
            let message = format!("{}: no answer within {:?}", filler.name(), self.timeout);
            ModelError::new(ModelErrorKind::Connection, message)
        };
        let answer =
            tokio::time::timeout(self.timeout, filler.fill(prompt, self.max_output_tokens)).await;
        let answer = answer.map_err(too_slow)??;
        let text = cursor.with_endings(&trim(&answer.text, answer.is_cut, cursor));
        Ok(Completion { text, spend: answer.spend })
    }

    pub(crate) async fn read_disk(&self) {
        let index = self.index.clone();
        blocking(move || index.refresh()).await.iter().for_each(|warning| (self.warn)(warning));
    }

    pub(crate) async fn embed(&self) -> Spend {
        let mut spend = Spend::default();
        let Some(vectors) = self.vectors.as_ref().filter(|_| self.context_chars > 0) else {
            return spend;
        };
        match vectors.embed_new_windows(&self.index, &mut spend).await {
            Ok(false) => {}
            Ok(true) => (self.warn)(&format!("only {MAX_WINDOWS} windows are searched by meaning")),
            Err(error) => (self.warn)(&format!("some code is not searched by meaning: {error}")),
        }
        spend
    }

    pub(crate) async fn prompt_spending(
        &self,
        cursor: &Cursor,
        spend: &mut Spend,
    ) -> Result<Prompt, Error> {
        let Some(vectors) = self.vectors.as_ref().filter(|_| self.context_chars > 0) else {
            return self.index.prompt(cursor, self.context_chars);
        };
        self.index.sendable_path(&cursor.path)?;
        match vectors.query(Query::at(cursor).text(), spend).await {
            Ok(vector) => {
                let near = |window: &str| vectors.nearness(&vector, window);
                self.index.prompt_with(cursor, self.context_chars, Some(&near))
            }
            Err(error) => {
                (self.warn)(&format!("retrieving by words alone: {error}"));
                self.index.prompt(cursor, self.context_chars)
            }
        }
    }
}

impl fmt::Debug for Completer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Completer")
            .field("index", &self.index)
            .field("filler", &self.filler)
            .finish_non_exhaustive()
    }
}
