use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use harness_core::async_trait;
use harness_core::workspace::{Command, Metadata, Process, Visitor, Walk, Workspace};
use harness_tools::LocalWorkspace;

use crate::scratch;

/// A workspace that runs nothing, writes nothing and finds nothing outside the scratch folder.
#[derive(Clone)]
pub struct Fenced(Arc<LocalWorkspace>);

impl Fenced {
    pub fn new(root: &Path) -> Self {
        Self(Arc::new(LocalWorkspace::new(root).unwrap()))
    }

    fn absolute(&self, path: &Path) -> PathBuf {
        let mut absolute = PathBuf::new();
        for part in self.root().join(path).components() {
            if part == Component::ParentDir {
                absolute.pop();
            } else {
                absolute.push(part);
            }
        }
        absolute
    }

    fn inside(&self, path: &Path) -> io::Result<PathBuf> {
        let path = self.absolute(path);
        if path.starts_with(scratch()) { Ok(path) } else { Err(ErrorKind::NotFound.into()) }
    }
}

#[async_trait]
impl Workspace for Fenced {
    fn root(&self) -> &Path {
        self.0.root()
    }

    async fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        match self.inside(path) {
            Ok(path) => self.0.resolve(&path).await,
            Err(_) => Ok(self.absolute(path)),
        }
    }

    async fn metadata(&self, path: &Path) -> io::Result<Metadata> {
        self.0.metadata(&self.inside(path)?).await
    }

    async fn read(&self, path: &Path, range: Range<u64>) -> io::Result<Vec<u8>> {
        self.0.read(&self.inside(path)?, range).await
    }

    async fn walk(&self, walk: Walk, visitor: Arc<dyn Visitor>) -> io::Result<()> {
        self.inside(&walk.start)?;
        self.0.walk(walk, visitor).await
    }

    async fn write(&self, _: &Path, _: Vec<u8>) -> io::Result<()> {
        Err(ErrorKind::PermissionDenied.into())
    }

    async fn spawn(&self, _: Command) -> io::Result<Box<dyn Process>> {
        Err(ErrorKind::PermissionDenied.into())
    }
}
