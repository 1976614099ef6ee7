//! Where an agent's files and processes live.
//!
//! Tools, checks and guards reach the machine only through a [`Workspace`], so implementing that
//! one trait points all of them at a container or a remote host. `harness-tools` has one for a
//! local folder, and one that works through `docker exec` or `ssh`. The price is that all of them
//! must do with the few operations that any such place can offer.

mod command;
pub(crate) mod environment;
mod files;
pub(crate) mod output;
#[cfg(all(feature = "process", unix))]
mod runner;
pub(crate) mod worktree;

use crate::internal::Internal;

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;

pub use command::{Command, Exit, Finished, Process, Program};
pub use files::{FileKind, Flow, Metadata, Visitor, Walk, WalkEntry};
pub use output::{Captured, Output};
#[cfg(all(feature = "process", unix))]
pub use runner::Runner;

/// The files and processes that tools, checks and guards work on.
///
/// Relative paths start from [`root`](Self::root), and an empty path is the root. A workspace does
/// not confine them: the permission policy decides what may be touched, from
/// [`resolve`](Self::resolve) and [`contains`](Self::contains). With the `testing` feature,
/// `testing::check_workspace` tests an implementation.
///
/// ```
/// use harness_core::workspace::{Command, Workspace};
///
/// async fn tests_pass(workspace: &dyn Workspace) -> std::io::Result<bool> {
///     let manifest = workspace.read("Cargo.toml".as_ref(), 0..4096).await?;
///     let flag = if manifest.starts_with(b"[workspace]") { "--workspace" } else { "--lib" };
///     Ok(workspace.run(Command::program("cargo", ["test", flag])).await?.success())
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a workspace",
    note = "for a folder, use `harness_tools::LocalWorkspace::new(path)?`"
)]
#[async_trait]
pub trait Workspace: Send + Sync + 'static {
    /// The folder that relative paths start from. It is absolute and has no symlinks.
    fn root(&self) -> &Path;

    /// Whether a [resolved](Self::resolve) path is inside the workspace.
    fn contains(&self, resolved: &Path) -> bool {
        resolved.starts_with(self.root())
    }

    /// The absolute path that the system would reach through `path`, with `..` and every symlink
    /// resolved, dangling ones too. The file need not exist.
    async fn resolve(&self, path: &Path) -> io::Result<PathBuf>;

    /// What is at `path`, following symlinks.
    async fn metadata(&self, path: &Path) -> io::Result<Metadata>;

    /// The bytes of a regular file within `range`: fewer only where the file ends. Any other kind
    /// of file is an error, never a wait.
    async fn read(&self, path: &Path, range: Range<u64>) -> io::Result<Vec<u8>>;

    /// Sets the content of a regular file, creating it and its folders if need be. All else about
    /// it stays as it was: links to it, its owner, mode and attributes.
    async fn write(&self, path: &Path, content: Vec<u8>) -> io::Result<()>;

    /// Gives a file another path, at which there is nothing yet, and creates that path's folders if
    /// need be. The default runs `mkdir` and `mv`.
    async fn rename_path(&self, from: &Path, to: &Path) -> io::Result<()> {
        let folder = self.root().join(to.parent().unwrap_or(to));
        run_on_paths(self, "mkdir", "-p", &[&folder]).await?;
        run_on_paths(self, "mv", "-f", &[from, to]).await
    }

    /// Removes a file or an empty folder. The default runs `rm`.
    async fn remove_path(&self, path: &Path) -> io::Result<()> {
        let is_folder = self.metadata(path).await?.kind == FileKind::Directory;
        run_on_paths(self, "rm", if is_folder { "-d" } else { "-f" }, &[path]).await
    }

    /// Shows `visitor` the walk's start and all below it, in any order, on threads that may block.
    /// Symlinks below the start are shown, not followed. Dropping the future stops the walk.
    async fn walk(&self, walk: Walk, visitor: Arc<dyn Visitor>) -> io::Result<()>;

    /// Starts a command. Its timeout is for the caller to apply.
    async fn spawn(&self, command: Command) -> io::Result<Box<dyn Process>>;

    /// Runs a command to its end or its timeout, then stops whatever it left running.
    async fn run(&self, command: Command) -> io::Result<Finished> {
        let timeout = command.timeout;
        self.spawn(command).await?.finish(timeout).await
    }

    /// A note for the model, if a command that ran in `dir` and printed `output` seems to have been
    /// refused something by a sandbox.
    #[doc(hidden)]
    fn __sandbox_note(&self, output: &str, dir: &Path, _: Internal) -> Option<String> {
        let _ = (output, dir);
        None
    }
}

async fn run_on_paths(
    workspace: &(impl Workspace + ?Sized),
    program: &str,
    option: &str,
    paths: &[&Path],
) -> io::Result<()> {
    let paths: Option<Vec<_>> = paths.iter().map(|path| path.to_str()).collect();
    let paths = paths.ok_or(io::ErrorKind::InvalidFilename)?;
    let finished =
        workspace.run(Command::program(program, [&[option, "--"], &paths[..]].concat())).await?;
    if finished.success() { Ok(()) } else { Err(io::Error::other(finished.to_string())) }
}

macro_rules! forward_workspace {
    ($pointer:ident) => {
        #[async_trait]
        impl<T: Workspace + ?Sized> Workspace for $pointer<T> {
            fn root(&self) -> &Path {
                (**self).root()
            }
            fn contains(&self, resolved: &Path) -> bool {
                (**self).contains(resolved)
            }
            async fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
                (**self).resolve(path).await
            }
            async fn metadata(&self, path: &Path) -> io::Result<Metadata> {
                (**self).metadata(path).await
            }
            async fn read(&self, path: &Path, range: Range<u64>) -> io::Result<Vec<u8>> {
                (**self).read(path, range).await
            }
            async fn write(&self, path: &Path, content: Vec<u8>) -> io::Result<()> {
                (**self).write(path, content).await
            }
            async fn rename_path(&self, from: &Path, to: &Path) -> io::Result<()> {
                (**self).rename_path(from, to).await
            }
            async fn remove_path(&self, path: &Path) -> io::Result<()> {
                (**self).remove_path(path).await
            }
            async fn walk(&self, walk: Walk, visitor: Arc<dyn Visitor>) -> io::Result<()> {
                (**self).walk(walk, visitor).await
            }
            async fn spawn(&self, command: Command) -> io::Result<Box<dyn Process>> {
                (**self).spawn(command).await
            }
            async fn run(&self, command: Command) -> io::Result<Finished> {
                (**self).run(command).await
            }
            fn __sandbox_note(
                &self,
                output: &str,
                dir: &Path,
                internal: Internal,
            ) -> Option<String> {
                (**self).__sandbox_note(output, dir, internal)
            }
        }
    };
}

forward_workspace!(Arc);
forward_workspace!(Box);
