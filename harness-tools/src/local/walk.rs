//! Walks a local tree on all cores.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{fs, io};

use harness_core::workspace::{FileKind, Flow, Metadata, Visitor, Walk, WalkEntry};
use ignore::{WalkBuilder, WalkState};

use super::stop::StopOnDrop;
use super::{describe, kind, not_regular, open};
use crate::blocking;

pub(super) async fn walk(walk: Walk, root: PathBuf, visitor: Arc<dyn Visitor>) -> io::Result<()> {
    let stop = StopOnDrop::default();
    let stopped = stop.flag();
    blocking(move || run(&walk, &root, &*visitor, &stopped)).await?
}

fn run(walk: &Walk, root: &Path, visitor: &dyn Visitor, stopped: &AtomicBool) -> io::Result<()> {
    let start = kind(fs::metadata(&walk.start)?.file_type());
    if start != FileKind::Directory {
        visitor.visit(&Entry { path: &walk.start, kind: start, stopped });
        return Ok(());
    }
    let mut builder = WalkBuilder::new(&walk.start);
    builder.standard_filters(walk.skip_ignored).hidden(false).current_dir(root);
    if walk.skip_ignored {
        // In a repository, ignore files above it do not apply: a home folder's may well say `*`.
        let in_repository = walk.start.ancestors().any(|folder| folder.join(".git").exists());
        builder.require_git(in_repository).filter_entry(|entry| entry.file_name() != ".git");
    }
    builder.build_parallel().run(|| {
        Box::new(|found| match found {
            _ if stopped.load(Relaxed) => WalkState::Quit,
            Ok(found) => {
                let kind = found.file_type().filter(|_| found.depth() > 0).map_or(start, kind);
                match visitor.visit(&Entry { path: found.path(), kind, stopped }) {
                    Flow::Skip => WalkState::Skip,
                    Flow::Stop => WalkState::Quit,
                    _ => WalkState::Continue,
                }
            }
            Err(error) => {
                report(error, &walk.start, visitor);
                WalkState::Continue
            }
        })
    });
    Ok(())
}

/// A bad line in an ignore file is passed over, as git does.
fn report(error: ignore::Error, path: &Path, visitor: &dyn Visitor) {
    match error {
        ignore::Error::WithPath { path, err } => report(*err, &path, visitor),
        ignore::Error::WithDepth { err, .. } => report(*err, path, visitor),
        ignore::Error::Io(error) => visitor.unreadable(path, error),
        _ => {}
    }
}

struct Entry<'a> {
    path: &'a Path,
    kind: FileKind,
    stopped: &'a AtomicBool,
}

impl WalkEntry for Entry<'_> {
    fn path(&self) -> &Path {
        self.path
    }

    fn kind(&self) -> FileKind {
        self.kind
    }

    fn metadata(&self) -> io::Result<Metadata> {
        let is_link = self.kind == FileKind::Symlink;
        Ok(describe(&if is_link { self.path.symlink_metadata() } else { self.path.metadata() }?))
    }

    fn open(&self) -> io::Result<Box<dyn io::Read + '_>> {
        match self.kind {
            FileKind::File => {
                Ok(Box::new(Reader { file: open(self.path)?, stopped: self.stopped }))
            }
            other => Err(not_regular(other)),
        }
    }

    fn link_target(&self) -> io::Result<PathBuf> {
        fs::read_link(self.path)
    }
}

/// Lets a dropped walk end in the middle of a huge file.
struct Reader<'a> {
    file: fs::File,
    stopped: &'a AtomicBool,
}

impl io::Read for Reader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.stopped.load(Relaxed) {
            return Err(io::Error::other("the walk was stopped"));
        }
        self.file.read(buffer)
    }
}
