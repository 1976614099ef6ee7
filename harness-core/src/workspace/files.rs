//! What a workspace says about its files.

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fmt, io};

/// The type of a file. `Display` names it, as in "a named pipe".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileKind {
    /// A regular file.
    File,
    /// A folder.
    Directory,
    /// A symbolic link.
    Symlink,
    /// A named pipe.
    Fifo,
    /// A socket.
    Socket,
    /// A block or character device.
    Device,
}

impl fmt::Display for FileKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::File => "a file",
            Self::Directory => "a directory",
            Self::Symlink => "a symlink",
            Self::Fifo => "a named pipe (FIFO)",
            Self::Socket => "a socket",
            Self::Device => "a device",
        })
    }
}

/// Facts about a file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Metadata {
    /// Its type.
    pub kind: FileKind,
    /// Its size in bytes.
    pub len: u64,
    /// Its Unix permission bits.
    pub mode: u32,
    /// When its content last changed, if that is known.
    pub modified: Option<SystemTime>,
}

impl Metadata {
    /// A file with mode 0644 and no known time.
    pub fn new(kind: FileKind, len: u64) -> Self {
        Self { kind, len, mode: 0o644, modified: None }
    }

    /// Sets the permission bits.
    pub fn with_mode(mut self, mode: u32) -> Self {
        self.mode = mode;
        self
    }

    /// Sets the time of the last change.
    pub fn with_modified(mut self, modified: Option<SystemTime>) -> Self {
        self.modified = modified;
        self
    }
}

/// Which files to [walk](super::Workspace::walk). Hidden files are always included.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Walk {
    /// The folder or single file to start from. It is visited even if it is ignored.
    pub start: PathBuf,
    /// Whether to leave out `.git` and what ignore files such as `.gitignore` name.
    pub skip_ignored: bool,
    /// A hint that the visitor only wants the files whose text has one of these, in upper or lower
    /// case. Each is printable ASCII. A workspace may leave other regular files out, to save
    /// fetching them. If it is empty, as by default, all are wanted.
    pub containing: Vec<String>,
}

impl Walk {
    /// Everything from `start` down.
    pub fn new(start: impl Into<PathBuf>) -> Self {
        Self { start: start.into(), skip_ignored: false, containing: Vec::new() }
    }

    /// Leaves out `.git` and what ignore files name.
    pub fn skip_ignored(mut self) -> Self {
        self.skip_ignored = true;
        self
    }
}

/// A file that a walk has reached. Its methods may block.
///
/// ```
/// use harness_core::workspace::{FileKind, WalkEntry};
///
/// fn is_empty_file(entry: &dyn WalkEntry) -> std::io::Result<bool> {
///     Ok(entry.kind() == FileKind::File && entry.metadata()?.len == 0)
/// }
/// ```
pub trait WalkEntry {
    /// Its absolute path, which begins with the walk's start.
    fn path(&self) -> &Path;

    /// Its type. A symlink is not followed.
    fn kind(&self) -> FileKind;

    /// Its size, mode and time. A symlink is not followed.
    fn metadata(&self) -> io::Result<Metadata>;

    /// Opens a regular file. Any other kind is an error, never a wait.
    fn open(&self) -> io::Result<Box<dyn io::Read + '_>>;

    /// Where a symlink points, as it is written in the link.
    fn link_target(&self) -> io::Result<PathBuf>;
}

/// Receives the entries of a walk, from several threads at once.
///
/// ```
/// use std::sync::atomic::{AtomicUsize, Ordering};
/// use harness_core::workspace::{Flow, Visitor, WalkEntry};
///
/// struct Count(AtomicUsize);
///
/// impl Visitor for Count {
///     fn visit(&self, entry: &dyn WalkEntry) -> Flow {
///         self.0.fetch_add(1, Ordering::Relaxed);
///         if entry.path().ends_with("vendor") { Flow::Skip } else { Flow::Continue }
///     }
/// }
/// ```
pub trait Visitor: Send + Sync + 'static {
    /// Looks at one entry. A folder comes before what is in it.
    fn visit(&self, entry: &dyn WalkEntry) -> Flow;

    /// Is told of a folder that could not be listed. The walk goes on.
    fn unreadable(&self, _path: &Path, _error: io::Error) {}
}

/// What a walk does after an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Flow {
    /// Go on.
    Continue,
    /// Go on, but not into this folder.
    Skip,
    /// End the walk.
    Stop,
}
