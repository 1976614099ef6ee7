//! What an undo says when it is done, or refuses.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fmt, io};

use crate::display_path;

/// How many paths an error's message names. Its fields have them all.
const MAX_NAMED: usize = 50;
/// How much of a message that left the conversation is shown.
const MAX_SHOWN_CHARS: usize = 100;

/// What an undo or a redo did. `Display` gives a line for each path. With `{:#}` it goes on to say
/// which messages left the conversation, and where the files that were replaced are kept.
///
/// Paths are sorted, and start from the workspace's root where they can.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct UndoReport {
    /// The files, links and folders that were put back.
    pub restored: Vec<PathBuf>,
    /// Those that were removed, as they did not exist then.
    pub removed: Vec<PathBuf>,
    /// What those turns changed, or may have, that no snapshot holds. It is left as it is.
    pub uncovered: Vec<Uncovered>,
    /// The text of the user's messages that left the conversation, oldest first.
    pub messages: Vec<String>,
    /// A folder with each file that was removed or overwritten, if any was, under its path in the
    /// workspace. It stays for [`keep_for`](crate::Snapshots::keep_for).
    pub kept_in: Option<PathBuf>,
    pub(super) kept_for: Duration,
    /// Whether an undo or a redo had been cut short, so that this only finished it or took it back.
    pub followed_interruption: bool,
}

/// A path that an undo could not put back.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Uncovered {
    /// A file, or a folder with all that is in it.
    pub path: PathBuf,
    /// Why not.
    pub reason: UncoveredReason,
}

/// Why a snapshot does not hold a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum UncoveredReason {
    /// An ignore file names it.
    Ignored,
    /// It is over a limit.
    TooLarge,
    /// It could not be read.
    Unreadable,
    /// It is a pipe, a socket or a device.
    Special,
    /// It is a `.git` folder.
    Repository,
    /// It is outside the workspace.
    Outside,
    /// It is new, but may be the only copy of something that no snapshot holds, such as an ignored
    /// file that was renamed.
    LastCopy,
    /// A run since that message had no snapshots.
    NotRecorded,
}

impl fmt::Display for UncoveredReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Ignored => "ignored",
            Self::TooLarge => "too large",
            Self::Unreadable => "unreadable",
            Self::Special => "not a regular file",
            Self::Repository => "git's own data",
            Self::Outside => "outside the workspace",
            Self::LastCopy => "left, as it may be the only copy of an earlier file",
            Self::NotRecorded => "a run had no snapshots",
        })
    }
}

impl fmt::Display for UndoReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let restored = self.restored.iter().map(|path| format!("restored {}", show(path)));
        let removed = self.removed.iter().map(|path| format!("removed {}", show(path)));
        let uncovered = self
            .uncovered
            .iter()
            .map(|it| format!("not covered: {} ({})", show(&it.path), it.reason));
        let lines: Vec<_> = restored.chain(removed).chain(uncovered).collect();
        f.write_str(&if lines.is_empty() {
            "no file had to change".into()
        } else {
            lines.join("\n")
        })?;
        if f.alternate() { self.explain(f) } else { Ok(()) }
    }
}

impl UndoReport {
    fn explain(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.followed_interruption {
            write!(f, "\nan undo or redo had been cut short, and this only settled that one")?;
        }
        for message in &self.messages {
            let start: String = message.chars().take(MAX_SHOWN_CHARS).collect();
            let more = if start.len() < message.len() { "..." } else { "" };
            write!(f, "\nleft the conversation, with its replies: {start:?}{more}")?;
        }
        let Some(folder) = &self.kept_in else { return Ok(()) };
        let time = match self.kept_for.as_secs() / (24 * 60 * 60) {
            days @ 2.. => format!("{days} days"),
            _ => format!("{:?}", self.kept_for),
        };
        write!(f, "\nwhat was removed or overwritten is kept for {time} in {}", show(folder))
    }
}

/// Why snapshots could not be taken or put back.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum UndoError {
    /// Fewer turns can be undone than were asked for. Nothing was changed.
    #[error("{}", too_few(*available))]
    #[non_exhaustive]
    TooFewTurns {
        /// How many can be.
        available: usize,
    },
    /// There was no undo, or the model has replied since.
    #[error("there is no undo to take back; one can be redone only until the model's next reply")]
    NothingToRedo,
    /// Someone else has changed files that would be overwritten. Nothing was changed.
    #[error("someone else has changed these: {}; use force to overwrite them", list(paths))]
    #[non_exhaustive]
    Changed {
        /// Which, from the workspace's root.
        paths: Vec<PathBuf>,
    },
    /// A run died in the middle of a turn, so its changes cannot be told from later ones. Nothing
    /// was changed.
    #[error(
        "a run was interrupted, so these may hold your own changes: {}; use force to put them back",
        list(paths)
    )]
    #[non_exhaustive]
    Interrupted {
        /// Which, from the workspace's root.
        paths: Vec<PathBuf>,
    },
    /// The turns ran in another folder. Nothing was changed.
    #[error("those turns did not run in `{}`; undo them in the folder where they ran", show(root))]
    #[non_exhaustive]
    OtherWorkspace {
        /// The root that was given.
        root: PathBuf,
    },
    /// The snapshots have expired, or were removed or damaged. Nothing was changed.
    #[error("the snapshots of those turns have expired, or were removed or damaged")]
    Lost,
    /// A file could not be put back. Those before it are taken back again where they can be.
    #[error("cannot restore `{}`: {source}", show(path))]
    #[non_exhaustive]
    File {
        /// Which, from the workspace's root.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// The snapshots could not be read or written.
    #[error("cannot use the snapshots for undo: {0}")]
    Storage(#[from] io::Error),
    /// The session is in use, or its log could not be written.
    #[error(transparent)]
    Session(#[from] harness_core::session::SessionError),
    /// The conversation has fewer of the user's messages than were asked for. Nothing was changed.
    #[error("only {available} of your messages can be undone")]
    #[non_exhaustive]
    TooFewMessages {
        /// How many it has.
        available: usize,
    },
    /// Files that no snapshot holds were moved over those to be put back. Nothing was changed.
    #[error(
        "these may be the only copies of files that were moved there: {}; use force to overwrite them",
        list(paths)
    )]
    #[non_exhaustive]
    LastCopy {
        /// Which, from the workspace's root.
        paths: Vec<PathBuf>,
    },
}

fn too_few(available: usize) -> String {
    match available {
        0 => "no turn can be undone: none changed a file that snapshots cover, or none were taken"
            .into(),
        1 => "only 1 turn can be undone".into(),
        _ => format!("only {available} turns can be undone"),
    }
}

fn show(path: &Path) -> String {
    display_path(path, Path::new(""))
}

fn list(paths: &[PathBuf]) -> String {
    let mut named: Vec<_> = paths.iter().take(MAX_NAMED).map(|path| show(path)).collect();
    if paths.len() > MAX_NAMED {
        named.push(format!("and {} more", paths.len() - MAX_NAMED));
    }
    named.join(", ")
}

pub(super) fn relative(path: impl AsRef<Path>, root: &Path) -> PathBuf {
    match path.as_ref().strip_prefix(root) {
        Ok(within) if within.as_os_str().is_empty() => ".".into(),
        Ok(within) => within.into(),
        Err(_) => path.as_ref().into(),
    }
}
