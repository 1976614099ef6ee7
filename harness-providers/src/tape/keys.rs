//! The keys that can be known, and so kept off a tape.

use std::cmp::Reverse;
use std::sync::Mutex;

use harness_core::model::Request;

use crate::ApiKeys;
use crate::lock;
use crate::secret::Secret;

/// Shorter values, such as the `ollama` or `EMPTY` that a local server takes, are ordinary words.
const SHORTEST_KEY: usize = 8;
const NAME_ENDINGS: [&str; 6] =
    ["API_KEY", "_TOKEN", "_SECRET", "_SECRET_KEY", "_ACCESS_KEY", "_PASSWORD"];

/// Longest first, as one may hold another.
#[derive(Clone, Debug, Default)]
pub(super) struct Keys(Vec<Secret>);

/// The keys that a session's requests were sent with, while a tape is listening.
#[derive(Default)]
struct SentKeys(Mutex<Option<Keys>>);

/// Tells a tape which keys go with `request`, as a wrapper cannot see into the model that it wraps.
pub(crate) fn note_keys<'a>(request: &Request, keys: impl Iterator<Item = &'a str>) {
    if let Some(sent) = &mut *lock(&request.run().session().live::<SentKeys>().0) {
        keys.for_each(|key| sent.add(key.strip_prefix("Bearer ").unwrap_or(key)));
    }
}

impl Keys {
    pub(super) fn from_environment() -> Self {
        let mut keys = Self::default();
        for (name, value) in std::env::vars_os() {
            let name = name.to_string_lossy().to_ascii_uppercase();
            if NAME_ENDINGS.iter().any(|ending| name.ends_with(ending)) {
                keys.add(&value.to_string_lossy());
            }
        }
        keys
    }

    pub(super) fn add(&mut self, key: &str) {
        let key = Secret::new(key);
        if key.expose().len() >= SHORTEST_KEY && self.iter().all(|known| known != key.expose()) {
            self.0.push(key);
            self.0.sort_by_key(|key| Reverse(key.expose().len()));
        }
    }

    /// Has the models that get `request` [note](note_keys) their keys.
    pub(super) fn listen(request: &Request) {
        lock(&request.run().session().live::<SentKeys>().0).get_or_insert_default();
    }

    /// Adds the run's own keys, and those that were noted.
    pub(super) fn add_from(&mut self, request: &Request) {
        let sent = request.run().session().live::<SentKeys>();
        let sent = lock(&sent.0);
        let own = request.run().value::<ApiKeys>().into_iter().flat_map(ApiKeys::all);
        own.chain(sent.iter().flat_map(Self::iter)).for_each(|key| self.add(key));
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(Secret::expose)
    }
}
