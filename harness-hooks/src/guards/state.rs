//! What guards remember. It is all in the session's log, under many small keys.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use harness_core::session::SessionContext;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The most edited files that a session follows.
pub(super) const MAX_FILES: usize = 10_000;

/// What is known of a file that a call set out to write.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct FileRecord {
    /// Whether it was there before the first write.
    pub(super) existed: bool,
    /// Hashes of its debug marks that are older than that, or that the model has been told of.
    pub(super) known_marks: Vec<u32>,
    /// Its length before the first write.
    pub(super) lines: u64,
    pub(super) edited: bool,
    /// Whether it has changed since the guards last let a run stop.
    pub(super) unchecked: bool,
}

/// Keeps the calls of one batch, which end at the same time, from losing one another's updates.
#[derive(Default)]
struct UpdateLock(Mutex<()>);

/// Changes the value under `key`, which starts as the default.
pub(super) fn update<T, R>(
    session: &SessionContext,
    key: &str,
    change: impl FnOnce(&mut T) -> R,
) -> R
where
    T: Default + Serialize + DeserializeOwned,
{
    let lock = session.live::<UpdateLock>();
    let _held = lock.0.lock().unwrap_or_else(PoisonError::into_inner);
    let mut value = get(session, key).unwrap_or_default();
    let result = change(&mut value);
    set(session, key, &value);
    result
}

pub(super) fn get<T: DeserializeOwned>(session: &SessionContext, key: &str) -> Option<T> {
    session.state(&format!("guards.{key}"))
}

pub(super) fn set(session: &SessionContext, key: &str, value: &impl Serialize) {
    // Numbers, strings and structs of them always make JSON.
    let _ = session.set_state(format!("guards.{key}"), value);
}

pub(super) fn remove(session: &SessionContext, key: &str) {
    session.remove_state(format!("guards.{key}"));
}

/// True the first time that it is asked about `key`.
pub(super) fn first_time(session: &SessionContext, key: &str) -> bool {
    !update(session, key, |seen: &mut bool| std::mem::replace(seen, true))
}

pub(super) fn file_key(relative: &Path) -> String {
    format!("file:{}", relative.display())
}

/// Adds a file to the edited ones. Returns false if there are too many.
pub(super) fn add_edited(session: &SessionContext, relative: &Path) -> bool {
    let index = update(session, "edited", |count: &mut usize| std::mem::replace(count, *count + 1));
    if index < MAX_FILES {
        set(session, &format!("edited:{index}"), &relative.to_string_lossy());
    }
    index < MAX_FILES
}

pub(super) fn edited(session: &SessionContext) -> Vec<PathBuf> {
    (0..).map_while(|index| get(session, &format!("edited:{index}"))).collect()
}
