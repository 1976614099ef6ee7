//! Vectors for the index's windows, from an embedding service.
//!
//! They are kept by a window's text, so an edit costs only the windows that it changed or moved.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use harness_core::embed::{EmbedRequest, cosine};
use harness_core::model::{ModelError, ModelErrorKind};
use harness_core::{Embedder, Spend};
use xxhash_rust::xxh3::xxh3_64;

use crate::index::per_language::LanguageIndex;
use crate::{Index, lock};

pub(crate) const MAX_WINDOWS: usize = 100_000;
const BATCH_WINDOWS: usize = 64;
const BATCH_TIMEOUT: Duration = Duration::from_secs(300);
const QUERY_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct WindowVectors {
    embedder: Box<dyn Embedder>,
    vectors: Mutex<HashMap<u64, Vec<f32>>>,
    /// The last query, which stays the same while a line is typed.
    last: Mutex<Option<(String, Arc<[f32]>)>>,
    embedding: tokio::sync::Mutex<()>,
}

impl WindowVectors {
    pub(crate) fn new(embedder: impl Embedder) -> Self {
        let embedder = Box::new(embedder);
        Self {
            embedder,
            vectors: Mutex::default(),
            last: Mutex::default(),
            embedding: Default::default(),
        }
    }

    /// Embeds the windows that are new, unless that is under way. Says whether some were too many.
    pub(crate) async fn embed_new_windows(
        &self,
        index: &Index,
        spent: &mut Spend,
    ) -> Result<bool, ModelError> {
        let Ok(_alone) = self.embedding.try_lock() else { return Ok(false) };
        let (mut wanted, mut missing) = (HashSet::new(), Vec::new());
        {
            let (state, mut vectors) = (index.read(), lock(&self.vectors));
            let files = state
                .by_language
                .values()
                .flat_map(|language_index| language_index.files.values())
                .map(|it| &it.file);
            let windows =
                files.flat_map(|file| file.windows.iter().map(|it| &file.text[it.clone()]));
            for text in windows.take(MAX_WINDOWS) {
                if wanted.insert(key(text)) && !vectors.contains_key(&key(text)) {
                    missing.push(text.to_owned());
                }
            }
            vectors.retain(|key, _| wanted.contains(key));
        }
        for texts in missing.chunks(BATCH_WINDOWS) {
            let vectors = self.embed(texts, BATCH_TIMEOUT, spent).await?;
            lock(&self.vectors).extend(texts.iter().map(|text| key(text)).zip(vectors));
        }
        let windows = |language_index: &LanguageIndex| {
            language_index.files.values().map(|it| it.windows.len()).sum::<usize>()
        };
        Ok(index.read().by_language.values().map(windows).sum::<usize>() > MAX_WINDOWS)
    }

    pub(crate) async fn query(
        &self,
        text: String,
        spent: &mut Spend,
    ) -> Result<Arc<[f32]>, ModelError> {
        if let Some((_, vector)) = lock(&self.last).as_ref().filter(|(last, _)| *last == text) {
            return Ok(vector.clone());
        }
        let vector: Arc<[f32]> =
            self.embed(std::slice::from_ref(&text), QUERY_TIMEOUT, spent).await?.concat().into();
        *lock(&self.last) = Some((text, vector.clone()));
        Ok(vector)
    }

    pub(crate) fn nearness(&self, query: &[f32], window: &str) -> Option<f32> {
        Some(cosine(query, lock(&self.vectors).get(&key(window))?)).filter(|it| *it > 0.0)
    }

    async fn embed(
        &self,
        texts: &[String],
        limit: Duration,
        spent: &mut Spend,
    ) -> Result<Vec<Vec<f32>>, ModelError> {
        let failed = |what: String| {
            ModelError::new(ModelErrorKind::Other, format!("{}: {what}", self.embedder.name()))
        };
        let answer =
            tokio::time::timeout(limit, self.embedder.embed(EmbedRequest::new(texts))).await;
        let answer = answer.map_err(|_| failed(format!("embedding took over {limit:?}")))??;
        *spent += answer.spend;
        match answer.vectors.len() == texts.len() {
            true => Ok(answer.vectors),
            false => Err(failed("it did not give one vector for each text".into())),
        }
    }
}

fn key(text: &str) -> u64 {
    xxh3_64(text.as_bytes())
}
