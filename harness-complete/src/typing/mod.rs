//! Completion while someone types: when to ask, when to stay quiet, and what needs no request.
//!
//! A request waits for a pause in the typing, and the next edit cancels it. That spares the model most
//! keystrokes, and delays each suggestion by the pause. `quiet` says where none is wanted at all.

mod quiet;

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use self::quiet::{Edit, History, is_bad_place};
use crate::text::normalized;
use crate::{Completer, Cursor, Error, blocking, lock};

/// How long a request waits for the project's first reading, before it goes with what there is.
const FIRST_READING: Duration = Duration::from_secs(2);
/// The least time between two looks at the disk. After a slow look, it is ten times that look's.
const BETWEEN_READINGS: Duration = Duration::from_secs(2);

/// One person's editor. Tell it of each change, and ask it after each; it spares the model most of
/// that, and keeps the index up to date. Name each file the same way throughout.
#[derive(Clone)]
pub struct Typing {
    debounce: Duration,
    shared: Arc<Shared>,
}

struct Shared {
    completer: Completer,
    state: Mutex<State>,
    /// Fires at each edit and each request, which makes any earlier request stale.
    events: watch::Sender<()>,
    has_read: watch::Sender<bool>,
    /// Keeps updates of the index in order.
    indexing: Mutex<()>,
}

#[derive(Default)]
struct State {
    files: HashMap<PathBuf, History>,
    /// Files that the index is behind on, the latest edit last.
    unindexed: Vec<PathBuf>,
    indexed_lines: HashMap<PathBuf, usize>,
    /// The last answer, which may be empty, and where it was given.
    suggestion: Option<(Cursor, String)>,
    is_reading: bool,
    next_reading: Option<Instant>,
}

impl Typing {
    /// Starts with a debounce of 150 ms.
    pub fn new(completer: Completer) -> Self {
        let (events, has_read) = (watch::Sender::new(()), watch::Sender::new(false));
        let shared = Shared {
            completer,
            state: Mutex::default(),
            events,
            has_read,
            indexing: Mutex::default(),
        };
        Self { debounce: Duration::from_millis(150), shared: Arc::new(shared) }
    }

    /// Sets how long typing must pause before the model is asked.
    #[must_use]
    pub fn debounce(self, debounce: Duration) -> Self {
        Self { debounce, ..self }
    }

    /// The same, before its first use, with its warnings going to `listener`.
    #[cfg(feature = "lsp")]
    pub(crate) fn on_warning(self, listener: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self::new(self.shared.completer.clone().on_warning(listener)).debounce(self.debounce)
    }

    /// Takes a file's whole text, when it is opened and after each change.
    pub fn update(&self, path: impl Into<PathBuf>, text: &str) {
        let (path, text) = (path.into(), normalized(text));
        let state = &mut *lock(&self.shared.state);
        match state.files.get_mut(&path) {
            Some(history) if history.text == text => return,
            Some(history) => {
                let grows = text.len() > history.text.len();
                history.change(&text, grows && rest_of(&state.suggestion, &path, &text).is_some());
                self.shared.events.send_replace(());
            }
            None => drop(state.files.insert(path.clone(), History::new(&text))),
        }
        state.mark_unindexed(path);
    }

    /// Forgets a file's unsaved text.
    pub fn close(&self, path: impl Into<PathBuf>) {
        let (path, mut state) = (path.into(), lock(&self.shared.state));
        state.files.remove(&path);
        state.mark_unindexed(path);
    }

    /// What to show unasked. It is `None` where a suggestion would be in the way, and as soon as
    /// an edit or another request makes this one stale.
    pub fn suggest(
        &self,
        cursor: Cursor,
    ) -> impl Future<Output = Result<Option<String>, Error>> + Send + use<> {
        self.start(cursor, false)
    }

    /// As [`suggest`](Self::suggest), for a person who asked: at once, and in any place.
    pub fn invoke(
        &self,
        cursor: Cursor,
    ) -> impl Future<Output = Result<Option<String>, Error>> + Send + use<> {
        self.start(cursor, true)
    }

    /// The order of requests is that of the calls, and not that in which their futures are polled.
    pub(crate) fn start(
        &self,
        cursor: Cursor,
        is_asked: bool,
    ) -> impl Future<Output = Result<Option<String>, Error>> + Send + use<> {
        self.update(&cursor.path, &cursor.text);
        self.shared.events.send_replace(());
        let (typing, mut events) = (self.clone(), self.shared.events.subscribe());
        async move {
            tokio::select! {
                biased;
                _ = events.changed() => Ok(None),
                text = typing.answer(&cursor, is_asked) => Ok(Some(text?).filter(|it| !it.is_empty())),
            }
        }
    }

    async fn answer(&self, cursor: &Cursor, is_asked: bool) -> Result<String, Error> {
        if let Some(text) = lock(&self.shared.state).answer(cursor, is_asked) {
            return Ok(cursor.with_endings(text));
        }
        self.read_disk();
        if !is_asked {
            sleep(self.debounce).await;
        }
        let _ = timeout(FIRST_READING, self.shared.has_read.subscribe().wait_for(|it| *it))
            .await
            .map(drop);
        let (shared, path) = (self.shared.clone(), cursor.path.clone());
        blocking(move || shared.index_edits(&path)).await;
        let text = self.shared.completer.complete(cursor).await?.text;
        lock(&self.shared.state).suggestion = Some((cursor.clone(), normalized(&text).into()));
        Ok(text)
    }

    /// Looks for changes on disk in the background, if that is due.
    pub(crate) fn read_disk(&self) {
        let (mut state, started) = (lock(&self.shared.state), Instant::now());
        if state.is_reading || state.next_reading.is_some_and(|next| started < next) {
            return;
        }
        state.is_reading = true;
        let shared = self.shared.clone();
        tokio::spawn(async move {
            shared.completer.read_disk().await;
            let was_first = !shared.has_read.send_replace(true);
            let pause = if was_first { Duration::ZERO } else { 10 * started.elapsed() };
            {
                let mut state = lock(&shared.state);
                state.is_reading = false;
                state.next_reading = Some(Instant::now() + pause.max(BETWEEN_READINGS));
            }
            shared.completer.embed().await;
        });
    }
}

impl Shared {
    /// The file that is typed in waits until it gains or loses a line. That saves a parse for each
    /// keystroke, and keeps the scores, and so the start of the prompt, as they were.
    fn index_edits(&self, typed_in: &Path) {
        let (_in_order, index) = (lock(&self.indexing), &self.completer.index);
        let mut state = lock(&self.state);
        let mut due = Vec::new();
        for path in std::mem::take(&mut state.unindexed) {
            let text = state.files.get(&path).map(|it| it.text.clone());
            let lines = text.as_ref().map(|it| it.split('\n').count());
            let seen = match lines {
                Some(lines) => state.indexed_lines.insert(path.clone(), lines),
                None => state.indexed_lines.remove(&path),
            };
            if path == typed_in && seen == lines {
                state.unindexed.push(path)
            } else {
                due.push((path, text))
            }
        }
        drop(state);
        for (path, text) in due {
            match text {
                // A file that may not be sent is simply not indexed; completing in it says why.
                Some(text) => drop(index.update(path, &text)),
                None => index.close(path),
            }
        }
    }
}

impl State {
    fn mark_unindexed(&mut self, path: PathBuf) {
        self.unindexed.retain(|it| *it != path);
        self.unindexed.push(path);
    }

    /// The answer, if it needs no model. An empty one is silence.
    fn answer(&self, cursor: &Cursor, is_asked: bool) -> Option<&str> {
        let edit = self.files.get(&cursor.path).map(|it| it.edit_at(cursor)).unwrap_or_default();
        let known = rest_of(&self.suggestion, &cursor.path, &cursor.text);
        let known = known.filter(|(at, _)| *at == cursor.offset).map(|(_, rest)| rest);
        let had_nothing = self.suggestion.as_ref().is_some_and(|(_, text)| text.is_empty());
        match known {
            _ if edit != Edit::Typing && !is_asked => Some(""),
            Some(rest) if !rest.is_empty() || had_nothing && !is_asked => Some(rest),
            _ => (!is_asked && is_bad_place(cursor)).then_some(""),
        }
    }
}

/// If `text` is the suggestion's file with its start typed, where that ends, and what is left of it.
fn rest_of<'a>(
    suggestion: &'a Option<(Cursor, String)>,
    path: &Path,
    text: &str,
) -> Option<(usize, &'a str)> {
    let (cursor, suggested) = suggestion.as_ref().filter(|(cursor, _)| cursor.path == path)?;
    let typed = text.strip_prefix(cursor.before())?.strip_suffix(cursor.after())?;
    Some((cursor.offset + typed.len(), suggested.strip_prefix(typed)?))
}

impl fmt::Debug for Typing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Typing").field("completer", &self.shared.completer).finish_non_exhaustive()
    }
}
