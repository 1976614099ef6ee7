//! What is kept for a project, outside it.

use std::fs::{self, DirBuilder};
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use harness_context::__private::overview_of_files;
use harness_context::FileStore;
use harness_core::session::{SessionError, Sessions};
use harness_core::{Session, SessionId};
use harness_tools::Snapshots;
use xxhash_rust::xxh3::xxh3_64;

use crate::Error;
use crate::settings::ProjectSettings;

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
    home: PathBuf,
    state: PathBuf,
}

/// Something that a project's files run or grant, once it is trusted.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Grant {
    /// The file, from the project's folder.
    pub file: PathBuf,
    /// What it is, in words.
    pub what: String,
}

impl Project {
    /// The state under `home` of `folder`, which must exist. Nothing is written yet.
    pub fn new(folder: impl AsRef<Path>, home: impl AsRef<Path>) -> Result<Self, Error> {
        let folder = folder.as_ref();
        Self::at(folder.canonicalize().map_err(Error::folder(folder))?, home.as_ref())
    }

    /// `folder` is a real path, on this machine or in a workspace.
    pub(crate) fn at(folder: PathBuf, home: &Path) -> Result<Self, Error> {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let name: String = name.chars().filter(char::is_ascii_alphanumeric).take(40).collect();
        let name = format!("{name}-{:016x}", xxh3_64(folder.as_os_str().as_encoded_bytes()));
        let home = std::path::absolute(home).map_err(Error::folder(home))?;
        Ok(Self { folder, state: home.join("projects").join(name), home })
    }

    /// The project folder's real path.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Where its state is kept, which no agent may change. The folder may not exist yet.
    pub fn state_folder(&self) -> &Path {
        &self.state
    }

    /// Its sessions.
    pub fn sessions(&self) -> Sessions {
        Sessions::new(self.store())
    }

    /// What keeps going wrong over its sessions, with the rule or setting that would end it.
    pub async fn overview(&self) -> Result<harness_context::Overview, Error> {
        let rules_for = harness_hooks::__private::rules_for_line;
        Ok(overview_of_files(self.store(), rules_for).await?)
    }

    /// The snapshots of the runs that had [`undo`](crate::CodingAgent::undo) on, with which to undo them.
    pub fn snapshots(&self) -> Snapshots {
        Snapshots::new(&self.home)
    }

    /// Copies a session with all that is kept for it, and opens the copy.
    pub async fn fork(&self, from: &str, to: &str) -> Result<Session, Error> {
        let fork = self.sessions().fork(from, to).await?;
        self.snapshots().fork(&session_id(from)?, fork.id()).await?;
        Ok(fork)
    }

    /// Removes a session and all that is kept for it.
    pub async fn delete(&self, session: &str) -> Result<(), Error> {
        self.sessions().delete(session).await?;
        let variables = self.hook_env_folder().join(session_id(session)?.to_string());
        if variables.exists() {
            fs::remove_dir_all(&variables).map_err(Error::folder(&variables))?;
        }
        Ok(self.snapshots().forget(&session_id(session)?).await?)
    }

    /// All that its settings, skills and plugins would run or grant, to show to whoever is asked to trust it.
    pub fn grants(&self) -> Result<Vec<Grant>, Error> {
        Ok(grants(ProjectSettings::read(&self.folder)?.with_knowledge()?))
    }

    /// Remembers that it is trusted, until its settings, its [grants](Self::grants) or their scripts
    /// change, and gives those grants.
    pub fn trust(&self) -> Result<Vec<Grant>, Error> {
        let settings = ProjectSettings::read(&self.folder)?.with_knowledge()?;
        let created = DirBuilder::new().recursive(true).mode(0o700).create(&self.state);
        created
            .and_then(|()| fs::write(self.trust_file(), settings.fingerprint()))
            .map_err(Error::folder(&self.state))?;
        Ok(grants(settings))
    }

    /// Whether it was [trusted](Self::trust), and has not changed since.
    pub fn is_trusted(&self) -> Result<bool, Error> {
        let Some(trusted) = self.trusted_fingerprint() else { return Ok(false) };
        ProjectSettings::read(self.folder())?.has_fingerprint(&trusted)
    }

    /// Forgets that it is trusted.
    pub fn revoke_trust(&self) -> Result<(), Error> {
        match fs::remove_file(self.trust_file()) {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                Err(Error::folder(&self.state)(error))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn trusted_fingerprint(&self) -> Option<String> {
        fs::read_to_string(self.trust_file()).ok()
    }

    /// Where to keep what the user has typed, out of the agent's reach. Its folder is created.
    pub(crate) fn history_file(&self) -> Result<PathBuf, Error> {
        self.create_state().map(|()| self.state_file("history"))
    }

    pub(crate) fn state_file(&self, name: &str) -> PathBuf {
        self.state.join(name)
    }

    pub(crate) fn create_state(&self) -> Result<(), Error> {
        let folder = self.state_file("");
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).map_err(Error::folder(folder))
    }

    fn trust_file(&self) -> PathBuf {
        self.state.join("trusted")
    }

    /// The folders with every project's state, which an agent must not change.
    pub(crate) fn all_states(&self) -> [PathBuf; 3] {
        [self.home.join("projects"), self.home.join("snapshots"), self.tokens_folder()]
    }

    /// Logins to MCP servers, which all projects share.
    pub(crate) fn tokens_folder(&self) -> PathBuf {
        self.home.join("mcp-tokens")
    }

    pub(crate) fn sessions_folder(&self) -> PathBuf {
        self.state.join("sessions")
    }

    pub(crate) fn memory_folder(&self) -> PathBuf {
        self.state.join("memory")
    }

    pub(crate) fn agent_memory_folder(&self, is_for_all_projects: bool) -> PathBuf {
        let shared = self.state.with_file_name("all");
        if is_for_all_projects { &shared } else { &self.state }.join("agent-memory")
    }

    pub(crate) fn plugin_data_folder(&self) -> PathBuf {
        self.state.join("plugins")
    }

    pub(crate) fn hook_env_folder(&self) -> PathBuf {
        self.state.join("hook-env")
    }

    pub(crate) fn store(&self) -> FileStore {
        FileStore::new(self.sessions_folder())
    }
}

fn session_id(id: &str) -> Result<SessionId, SessionError> {
    Ok(SessionId::new(id)?)
}

fn grants(mut settings: ProjectSettings) -> Vec<Grant> {
    let of_file = |(file, all): (PathBuf, Vec<String>)| {
        all.into_iter().map(move |what| Grant { file: file.clone(), what })
    };
    settings.withhold().into_iter().flat_map(of_file).collect()
}
