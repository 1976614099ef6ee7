use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex};

use harness_core::async_trait;
use harness_core::workspace::{
    Captured, Command, Exit, Finished, Metadata, Output, Process, Visitor, Walk, Workspace,
};
use harness_tools::LocalWorkspace;

use crate::scratch;

/// A workspace that runs nothing and finds nothing outside the scratch folder. It writes nothing,
/// unless it is made [`writable`](Self::writable).
#[derive(Clone)]
pub struct Fenced {
    local: Arc<LocalWorkspace>,
    is_writable: bool,
    answers: Arc<Mutex<VecDeque<Finished>>>,
}

impl Fenced {
    pub fn new(root: &Path) -> Self {
        let local = Arc::new(LocalWorkspace::new(root).unwrap());
        Self { local, is_writable: false, answers: Arc::default() }
    }

    /// Lets it change what is under its root. It cannot make a link that leads out.
    pub fn writable(self) -> Self {
        Self { is_writable: true, ..self }
    }

    /// Has the next commands seem to end with these exit codes and this output.
    pub fn answering<'a>(self, answers: impl IntoIterator<Item = (i32, &'a str)>) -> Self {
        let finished = |(code, printed): (i32, &str)| {
            let mut stdout = Captured::new(printed.len() + 1);
            stdout.push(printed.as_bytes());
            Finished::new(Exit::Code(code), Output::new(stdout, Captured::new(1)))
        };
        Self { answers: Arc::new(Mutex::new(answers.into_iter().map(finished).collect())), ..self }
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

    fn changeable(&self, path: &Path) -> io::Result<PathBuf> {
        let path = self.inside(path)?;
        let is_below = path.parent().is_some_and(|folder| folder.starts_with(self.root()));
        if self.is_writable && is_below {
            Ok(path)
        } else {
            Err(ErrorKind::PermissionDenied.into())
        }
    }
}

#[async_trait]
impl Workspace for Fenced {
    fn root(&self) -> &Path {
        self.local.root()
    }

    async fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        match self.inside(path) {
            Ok(path) => self.local.resolve(&path).await,
            Err(_) => Ok(self.absolute(path)),
        }
    }

    async fn metadata(&self, path: &Path) -> io::Result<Metadata> {
        self.local.metadata(&self.inside(path)?).await
    }

    async fn read(&self, path: &Path, range: Range<u64>) -> io::Result<Vec<u8>> {
        self.local.read(&self.inside(path)?, range).await
    }

    async fn walk(&self, walk: Walk, visitor: Arc<dyn Visitor>) -> io::Result<()> {
        self.inside(&walk.start)?;
        self.local.walk(walk, visitor).await
    }

    async fn write(&self, path: &Path, content: Vec<u8>) -> io::Result<()> {
        self.local.write(&self.changeable(path)?, content).await
    }

    async fn rename_path(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.local.rename_path(&self.changeable(from)?, &self.changeable(to)?).await
    }

    async fn remove_path(&self, path: &Path) -> io::Result<()> {
        self.local.remove_path(&self.changeable(path)?).await
    }

    async fn run(&self, _: Command) -> io::Result<Finished> {
        self.answers.lock().unwrap().pop_front().ok_or(ErrorKind::PermissionDenied.into())
    }

    async fn spawn(&self, _: Command) -> io::Result<Box<dyn Process>> {
        Err(ErrorKind::PermissionDenied.into())
    }
}
