//! The tools that read and change files: Read, Write, Edit and apply_patch.
//!
//! Each works on a [`TargetFile`]. A call that makes several changes, from [`multi_edit`] or a
//! [`patch`], goes through [`changes`].
//!
//! The session keeps a hash of each file as the model last saw it, and Write replaces no file that
//! differs from that. So nothing is lost that the model has not seen. The price is that a file must
//! be held in memory whole to be changed, so one past [`MAX_FILE`] can only be read.

mod changes;
mod edit;
mod multi_edit;
pub(crate) mod patch;
pub(crate) mod picture;
mod preview;
mod read;
mod syntax;
mod write;

use std::fmt::Display;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use harness_core::workspace::{FileKind, Metadata, Workspace};
use harness_core::{ToolContext, ToolError};
use xxhash_rust::xxh3::xxh3_64;

pub use edit::{Edit, EditInput};
pub use patch::{ApplyPatch, ApplyPatchInput};
pub use preview::Preview;
pub use read::{Read, ReadInput};
pub use write::{Write, WriteInput};

/// The largest file that is held in memory whole.
const MAX_FILE: u64 = 64 << 20;

/// The file that a call names.
struct TargetFile<'a> {
    context: &'a ToolContext,
    workspace: Arc<dyn Workspace>,
    /// Resolved, so that every name for the file shares one record.
    path: PathBuf,
    name: String,
    verb: &'static str,
}

impl<'a> TargetFile<'a> {
    async fn new(
        verb: &'static str,
        file_path: &str,
        context: &'a ToolContext,
    ) -> Result<Self, ToolError> {
        let workspace = context.workspace()?.clone();
        let name = crate::display_path(Path::new(file_path), workspace.root());
        let mut target = Self { context, workspace, path: PathBuf::new(), name, verb };
        if file_path.is_empty() {
            return Err("file_path is empty".into());
        }
        if Path::new(file_path).starts_with("~") {
            return Err(target.error("`~` is not expanded here. Give the absolute path"));
        }
        target.path = target
            .workspace
            .resolve(Path::new(file_path))
            .await
            .map_err(|error| target.error(error))?;
        Ok(target)
    }

    fn error(&self, cause: impl Display) -> ToolError {
        format!("cannot {} {}: {cause}", self.verb, self.name).into()
    }

    async fn missing(&self) -> ToolError {
        let similar = crate::similar_paths::suggest(&self.path, self.context).await;
        let root = self.workspace.root().display();
        self.error(format!("no such file (relative paths start from {root}){similar}"))
    }

    /// Permissions and undo go by where a link leads, so they would not cover the link itself.
    async fn refuse_link(&self, file_path: &str) -> Result<(), ToolError> {
        let path = self.workspace.root().join(file_path);
        let folder = self.workspace.resolve(path.parent().unwrap_or(&path)).await;
        let folder = folder.map_err(|error| self.error(error))?;
        match path.file_name().is_some_and(|name| folder.join(name) == self.path) {
            true => Ok(()),
            false => Err(self.error("it is a symlink. Use a command")),
        }
    }

    /// `None` if there is nothing there, and an error for anything but a regular file.
    async fn metadata(&self) -> Result<Option<Metadata>, ToolError> {
        match self.workspace.metadata(&self.path).await {
            Ok(metadata) if metadata.kind == FileKind::File => Ok(Some(metadata)),
            Ok(metadata) => Err(self.error(format!("it is {}, not a regular file", metadata.kind))),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(self.error(error)),
        }
    }

    async fn read(&self, start: u64, len: u64) -> Result<Vec<u8>, ToolError> {
        self.workspace.read(&self.path, start..start + len).await.map_err(|error| self.error(error))
    }

    /// The whole file, or `None` if there is none.
    async fn content(&self) -> Result<Option<Vec<u8>>, ToolError> {
        let Some(metadata) = self.metadata().await? else { return Ok(None) };
        self.check_size(metadata.len)?;
        let content = self.read(0, MAX_FILE + 1).await?;
        self.check_size(content.len() as u64)?;
        Ok(Some(content))
    }

    fn check_size(&self, len: u64) -> Result<(), ToolError> {
        if len > MAX_FILE {
            return Err(self.error(format!("the limit is {} MiB. Use a command", MAX_FILE >> 20)));
        }
        Ok(())
    }

    /// `known` says whether the model can tell what the file now holds.
    async fn write(&self, content: Vec<u8>, known: bool) -> Result<(), ToolError> {
        self.check_size(content.len() as u64)?;
        let fingerprint = fingerprint(&content);
        self.workspace.write(&self.path, content).await.map_err(|error| self.error(error))?;
        if known { self.remember(fingerprint) } else { Ok(()) }
    }

    /// Writes `new` in place of `old`, and gives the note on the syntax errors that it adds.
    async fn replace(&self, old: Vec<u8>, new: Vec<u8>, known: bool) -> Result<String, ToolError> {
        let name = self.name.clone();
        let (note, new) = crate::blocking(move || (syntax::note(&name, &old, &new), new)).await?;
        self.write(new, known).await.map(|()| note)
    }

    /// Records what the model knows the file to hold.
    fn remember(&self, fingerprint: String) -> Result<(), ToolError> {
        Ok(self.context.session().set_state(self.key(), &fingerprint)?)
    }

    fn remembered(&self) -> Option<String> {
        self.context.session().state(&self.key())
    }

    fn key(&self) -> String {
        format!("read:{}", crate::display_path(&self.path, self.workspace.root()))
    }
}

fn fingerprint(content: &[u8]) -> String {
    format!("{:016x}", xxh3_64(content))
}

const NOT_TEXT: &str = "it is not text: it holds NUL bytes, as binary files, UTF-32 and UTF-16 with no byte-order mark do";

/// Names the encoding that was assumed, so that a wrong guess can be seen.
fn encoding_note(format: crate::text::Format) -> String {
    format.unusual_encoding().map(|name| format!("\n[encoding: {name}]")).unwrap_or_default()
}
