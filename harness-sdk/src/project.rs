//! What is kept for a project, outside it.

use std::path::{Path, PathBuf};

use harness_context::FileStore;
use harness_core::Session;
use harness_core::session::Sessions;
use xxhash_rust::xxh3::xxh3_64;

use crate::Error;

/// Where the `harness` command keeps state: `HARNESS_HOME`, or else `harness` in the platform's
/// data folder.
pub fn default_home() -> Result<PathBuf, Error> {
    let chosen =
        std::env::var_os("HARNESS_HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
    chosen.or_else(|| Some(dirs::data_dir()?.join("harness"))).ok_or(Error::NoHome)
}

/// The state of one project folder, kept in `HOME/projects/NAME-HASH`, where the hash is of the
/// folder's real path.
#[derive(Clone, Debug)]
pub struct Project {
    folder: PathBuf,
    state: PathBuf,
}

impl Project {
    /// The state under `home` of `folder`, which must exist. Nothing is written yet.
    pub fn new(folder: impl AsRef<Path>, home: impl AsRef<Path>) -> Result<Self, Error> {
        let (folder, home) = (folder.as_ref(), home.as_ref());
        let folder = folder.canonicalize().map_err(Error::folder(folder))?;
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let name: String = name.chars().filter(char::is_ascii_alphanumeric).take(40).collect();
        let name = format!("{name}-{:016x}", xxh3_64(folder.as_os_str().as_encoded_bytes()));
        let state =
            std::path::absolute(home).map_err(Error::folder(home))?.join("projects").join(name);
        Ok(Self { folder, state })
    }

    /// The project folder's real path.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Its sessions.
    pub fn sessions(&self) -> Sessions {
        Sessions::new(self.store())
    }

    /// Copies a session with all that is kept for it, and opens the copy.
    pub async fn fork(&self, from: &str, to: &str) -> Result<Session, Error> {
        Ok(self.sessions().fork(from, to).await?)
    }

    /// Removes a session and all that is kept for it.
    pub async fn delete(&self, session: &str) -> Result<(), Error> {
        Ok(self.sessions().delete(session).await?)
    }

    pub(crate) fn store(&self) -> FileStore {
        FileStore::new(self.state.join("sessions"))
    }
}
