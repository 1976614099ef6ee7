//! What one machine remembers between reviews: the units that it has reviewed, the findings that
//! it has reported, and the verdicts that were given on it.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Claim, ReviewError};

pub(super) const FORMAT: u64 = 1;
/// The length of a finding's id.
pub(super) const ID_CHARS: usize = 12;
/// Of each kind, the latest are kept.
const MAX_ENTRIES: usize = 5_000;

/// Where a finding is, in terms that outlast a shift of lines.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Site {
    pub path: String,
    pub definition: String,
    pub code: String,
}

/// What is needed to know a finding again.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Record {
    pub id: String,
    pub category: String,
    pub summary: String,
    pub sites: Vec<Site>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct State {
    format: u64,
    /// The claims that held in each unit, by its key. Their lines count from the unit's first.
    pub units: Vec<(String, Vec<Claim>)>,
    pub reported: Vec<Record>,
    /// The id and the time of each verdict that was given here.
    #[serde(rename = "given")]
    pub local_verdicts: Vec<(String, String)>,
}

#[derive(Clone, Default)]
pub(super) struct StateStore {
    file: Option<PathBuf>,
    memory: Arc<Mutex<State>>,
}

/// Reads JSON that has a `format`, and refuses a later one by name.
pub(super) fn parse_versioned<T: DeserializeOwned>(
    json: &str,
    origin: &str,
) -> Result<T, ReviewError> {
    let broken = |error| {
        ReviewError::invalid(origin, format!("cannot be read ({error}); mend or remove it"))
    };
    let value: Value = serde_json::from_str(json).map_err(broken)?;
    match value["format"].as_u64() {
        Some(later) if later > FORMAT => {
            let problem = format!(
                "has format {later}, and this release reads format {FORMAT}; upgrade harness"
            );
            Err(ReviewError::invalid(origin, problem))
        }
        _ => serde_json::from_value(value).map_err(broken),
    }
}

impl StateStore {
    pub(super) fn in_file(file: PathBuf) -> Self {
        Self { file: Some(file), ..Self::default() }
    }

    /// This blocks.
    pub(super) fn read(&self) -> Result<State, ReviewError> {
        let Some(file) = &self.file else {
            return Ok(self.memory.lock().unwrap_or_else(PoisonError::into_inner).clone());
        };
        match fs::read_to_string(file) {
            Ok(text) if text.is_empty() => Ok(State::default()),
            Ok(text) => parse_versioned(&text, &file.to_string_lossy()),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(State::default()),
            Err(error) => Err(ReviewError::file(file)(error)),
        }
    }

    /// Changes what is stored now, so that two processes lose none of each other's work. This blocks.
    pub(super) fn update(&self, change: impl FnOnce(&mut State)) -> Result<(), ReviewError> {
        let apply = |state: &mut State| {
            change(state);
            state.format = FORMAT;
            state.units.drain(..state.units.len().saturating_sub(MAX_ENTRIES));
            state.reported.drain(..state.reported.len().saturating_sub(MAX_ENTRIES));
            state.local_verdicts.drain(..state.local_verdicts.len().saturating_sub(MAX_ENTRIES));
        };
        let Some(file) = &self.file else {
            apply(&mut self.memory.lock().unwrap_or_else(PoisonError::into_inner));
            return Ok(());
        };
        let file = std::path::absolute(file).map_err(ReviewError::file(file))?;
        let folder = file.parent().unwrap_or(&file);
        let _lock = lock(&file, folder).map_err(ReviewError::file(&file))?;
        let mut state = self.read()?;
        apply(&mut state);
        let write = || -> io::Result<()> {
            let mut draft = tempfile::NamedTempFile::new_in(folder)?;
            draft.write_all(&serde_json::to_vec(&state)?)?;
            Ok(draft.persist(&file).map(drop)?)
        };
        write().map_err(ReviewError::file(&file))
    }
}

/// The lock is held only while the file is rewritten.
fn lock(file: &Path, folder: &Path) -> io::Result<File> {
    use std::os::unix::fs::DirBuilderExt;
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let lock = File::create(file.with_added_extension("lock"))?;
    lock.lock()?;
    Ok(lock)
}
