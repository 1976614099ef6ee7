//! The workspace for a folder on this machine.
//!
//! A [`write`](mod@write) renames a whole [`draft`] over the file, so that a crash leaves the old
//! content or the new. Where a rename would change more than the content, as for a file with hard
//! links, the file is written in place, and that safety is given up.

pub(crate) mod disk;
pub(crate) mod draft;
pub(crate) mod in_flight;
pub(crate) mod resolve;
pub(crate) mod stop;
mod walk;
mod write;

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[cfg(feature = "sandbox")]
use harness_core::__private::Internal;
use harness_core::async_trait;
use harness_core::workspace::{
    Command, FileKind, Metadata, Process, Runner, Visitor, Walk, Workspace,
};
use rustix::fs::OFlags;

use crate::blocking;
#[cfg(feature = "sandbox")]
use crate::sandbox::{Confinement, Sandbox, SandboxError};

/// A folder on this machine, and any others that count as inside it.
///
/// ```
/// # fn main() -> std::io::Result<()> {
/// let workspace = harness_tools::LocalWorkspace::new(".")?
///     .add_dir(std::env::temp_dir())?
///     .hide_env("DATABASE_URL");
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct LocalWorkspace {
    root: PathBuf,
    folders: Vec<PathBuf>,
    runner: Runner,
    #[cfg(feature = "sandbox")]
    sandbox: Option<Arc<Confinement>>,
}

impl LocalWorkspace {
    /// Opens a folder, which must exist.
    pub fn new(root: impl AsRef<Path>) -> io::Result<Self> {
        Ok(Self {
            root: folder(root.as_ref())?,
            folders: Vec::new(),
            runner: Runner::new(),
            #[cfg(feature = "sandbox")]
            sandbox: None,
        })
    }

    /// Counts another folder as inside the workspace. A relative path starts from the root.
    pub fn add_dir(mut self, path: impl AsRef<Path>) -> io::Result<Self> {
        let folder = folder(&self.root.join(path))?;
        #[cfg(feature = "sandbox")]
        if let Some(sandbox) = &self.sandbox {
            sandbox.check_writable(&folder).map_err(io::Error::other)?;
        }
        self.folders.push(folder);
        Ok(self)
    }

    /// Confines every command that this workspace starts. Needs the `sandbox` feature.
    ///
    /// It fails where the kernel cannot enforce the sandbox, and when a folder that commands may
    /// write holds something that they must not read.
    #[cfg(feature = "sandbox")]
    pub fn with_sandbox(mut self, sandbox: Sandbox) -> Result<Self, SandboxError> {
        let sandbox = Confinement::new(sandbox, &self.root)?;
        self.all_folders().try_for_each(|folder| sandbox.check_writable(folder))?;
        self.sandbox = Some(Arc::new(sandbox));
        Ok(self)
    }

    /// Sets a variable for every command, unless its name is hidden.
    pub fn with_env(self, name: impl Into<String>, value: impl Into<String>) -> Self {
        Self { runner: self.runner.with_env(name, value), ..self }
    }

    /// Keeps an environment variable from commands, as model providers' keys are.
    pub fn hide_env(self, name: impl Into<String>) -> Self {
        Self { runner: self.runner.hide_env(name), ..self }
    }

    /// Lets commands inherit a variable that would be hidden.
    pub fn pass_env(self, name: &str) -> Self {
        Self { runner: self.runner.pass_env(name), ..self }
    }

    /// In a subagent's worktree, git's own folder is all that is left of the checkout around it.
    #[cfg(feature = "sandbox")]
    fn writable_for(&self, command: &Command) -> Vec<PathBuf> {
        let named =
            command.env.iter().find(|(name, _)| name == crate::agent::worktree::WORKTREE_VARIABLE);
        let narrowed = |folder: &PathBuf| match named.map(|(_, top)| Path::new(top)) {
            Some(top) if top.starts_with(folder) => vec![top.into(), folder.join(".git")],
            _ => vec![folder.clone()],
        };
        self.all_folders().flat_map(narrowed).collect()
    }

    fn all_folders(&self) -> impl Iterator<Item = &PathBuf> {
        self.folders.iter().chain([&self.root])
    }
}

#[async_trait]
impl Workspace for LocalWorkspace {
    fn root(&self) -> &Path {
        &self.root
    }

    fn contains(&self, resolved: &Path) -> bool {
        self.all_folders().any(|folder| resolved.starts_with(folder))
    }

    async fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        let path = self.root.join(path);
        match resolve::without_waiting(&path) {
            Some(resolved) => Ok(resolved),
            None => blocking(move || resolve::resolve(&path)).await?,
        }
    }

    async fn metadata(&self, path: &Path) -> io::Result<Metadata> {
        let path = self.root.join(path);
        Ok(describe(&blocking(move || fs::metadata(path)).await??))
    }

    async fn read(&self, path: &Path, range: Range<u64>) -> io::Result<Vec<u8>> {
        let path = self.root.join(path);
        blocking(move || read(&path, range)).await?
    }

    async fn write(&self, path: &Path, content: Vec<u8>) -> io::Result<()> {
        let path = in_flight::begin(self.root.join(path));
        blocking(move || write::write(&resolve::resolve(&path)?, &content)).await?
    }

    async fn rename_path(&self, from: &Path, to: &Path) -> io::Result<()> {
        let (from, to) = (self.root.join(from), self.root.join(to));
        let rename = move || {
            to.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::rename(from, to)
        };
        blocking(rename).await?
    }

    async fn remove_path(&self, path: &Path) -> io::Result<()> {
        let path = self.root.join(path);
        let remove = move || match fs::symlink_metadata(&path)?.is_dir() {
            true => fs::remove_dir(path),
            false => fs::remove_file(path),
        };
        blocking(remove).await?
    }

    async fn walk(&self, mut walk: Walk, visitor: Arc<dyn Visitor>) -> io::Result<()> {
        walk.start = self.root.join(&walk.start);
        walk::walk(walk, self.root.clone(), visitor).await
    }

    async fn spawn(&self, mut command: Command) -> io::Result<Box<dyn Process>> {
        command.dir = self.root.join(&command.dir);
        #[cfg(feature = "sandbox")]
        if let Some(sandbox) = self.sandbox.clone() {
            let folders = self.writable_for(&command);
            let confine = blocking(move || sandbox.prepare(&folders)).await??;
            return harness_core::__private::spawn_with(&self.runner, command, confine);
        }
        self.runner.spawn(command)
    }

    #[cfg(feature = "sandbox")]
    fn __sandbox_note(&self, output: &str, dir: &Path, _: Internal) -> Option<String> {
        let sandbox = self.sandbox.as_ref()?;
        let folders: Vec<_> = self.all_folders().cloned().collect();
        sandbox.refusal(output, &self.root.join(dir), &folders)
    }
}

fn folder(path: &Path) -> io::Result<PathBuf> {
    let real = path.canonicalize().and_then(|real| {
        if real.is_dir() { Ok(real) } else { Err(io::ErrorKind::NotADirectory.into()) }
    });
    real.map_err(|error| {
        io::Error::new(error.kind(), format!("cannot work in `{}`: {error}", path.display()))
    })
}

fn read(path: &Path, range: Range<u64>) -> io::Result<Vec<u8>> {
    // Merely opening some devices has effects.
    let size = regular(fs::metadata(path)?)?.len();
    let mut file = open(path)?;
    let wanted = range.end.saturating_sub(range.start);
    let mut bytes = Vec::new();
    bytes.try_reserve(wanted.min(size.saturating_sub(range.start)) as usize)?;
    file.seek(SeekFrom::Start(range.start))?;
    file.take(wanted).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Opens what was just seen to be a regular file, without waiting if it has become a pipe since.
fn open(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(NEVER_WAIT).open(path)
}

const NEVER_WAIT: i32 = OFlags::NONBLOCK.union(OFlags::NOCTTY).bits() as i32;

fn regular(metadata: fs::Metadata) -> io::Result<fs::Metadata> {
    match kind(metadata.file_type()) {
        FileKind::File => Ok(metadata),
        other => Err(not_regular(other)),
    }
}

pub(crate) fn not_regular(kind: FileKind) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, format!("it is {kind}, not a regular file"))
}

fn describe(metadata: &fs::Metadata) -> Metadata {
    Metadata::new(kind(metadata.file_type()), metadata.len())
        .with_mode(metadata.mode() & 0o7777)
        .with_modified(metadata.modified().ok())
}

fn kind(kind: fs::FileType) -> FileKind {
    match () {
        () if kind.is_file() => FileKind::File,
        () if kind.is_dir() => FileKind::Directory,
        () if kind.is_symlink() => FileKind::Symlink,
        () if kind.is_fifo() => FileKind::Fifo,
        () if kind.is_socket() => FileKind::Socket,
        () => FileKind::Device,
    }
}
