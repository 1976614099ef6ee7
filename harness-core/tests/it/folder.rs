//! The least of a workspace that the loop itself uses: paths to resolve, and commands to run.

use std::io;
use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use harness_core::async_trait;
use harness_core::workspace::{Command, Metadata, Process, Runner, Visitor, Walk, Workspace};

pub(crate) struct Folder(PathBuf);

impl Folder {
    pub(crate) fn new(root: impl AsRef<Path>) -> Self {
        Self(root.as_ref().canonicalize().unwrap())
    }
}

fn follow(start: PathBuf, path: &Path) -> PathBuf {
    path.components().fold(start, |folder, part| match (part, folder.join(part).read_link()) {
        (Component::ParentDir, _) => folder.parent().unwrap_or(&folder).into(),
        (_, Ok(target)) => follow(folder, &target),
        (_, Err(_)) => folder.join(part),
    })
}

#[async_trait]
impl Workspace for Folder {
    fn root(&self) -> &Path {
        &self.0
    }
    async fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(follow(self.0.clone(), path))
    }
    async fn spawn(&self, command: Command) -> io::Result<Box<dyn Process>> {
        Runner::new().spawn(command.with_dir(&self.0))
    }
    async fn metadata(&self, _: &Path) -> io::Result<Metadata> {
        Err(io::ErrorKind::Unsupported.into())
    }
    async fn read(&self, _: &Path, _: Range<u64>) -> io::Result<Vec<u8>> {
        Err(io::ErrorKind::Unsupported.into())
    }
    async fn write(&self, _: &Path, _: Vec<u8>) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
    async fn walk(&self, _: Walk, _: Arc<dyn Visitor>) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
