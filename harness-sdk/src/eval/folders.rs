//! A task's folders: what is in them, and copying it.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;
use xxhash_rust::xxh3::Xxh3;

use super::{invalid, unusable};
use crate::Error;

const MAX_FILES: usize = 100_000;
const MAX_BYTES: u64 = 1 << 30;

/// Files to lay over a scratch copy, listed once. A folder comes before what it holds.
#[derive(Clone, Debug, Default)]
pub(super) struct FileTree {
    entries: Vec<Entry>,
    pub(super) hash: u64,
}

#[derive(Clone, Debug)]
struct Entry {
    name: PathBuf,
    kind: Kind,
}

#[derive(Clone, Debug)]
enum Kind {
    Folder,
    File { source: PathBuf, mode: u32 },
    Link { target: PathBuf },
}

impl FileTree {
    /// What `folder` holds; nothing, if it does not exist.
    pub(super) fn inside(folder: &Path) -> Result<Self, Error> {
        match folder.symlink_metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Self::default()),
            _ if !folder.is_dir() => Err(invalid(folder, "must be a folder")),
            _ => Self::list(folder, Path::new("")),
        }
    }

    /// A file or a folder, under its own name.
    pub(super) fn named(path: &Path) -> Result<Self, Error> {
        let name =
            path.file_name().ok_or_else(|| invalid(path, "has no name to be copied under"))?;
        Self::list(path, name.as_ref())
    }

    fn list(path: &Path, name: &Path) -> Result<Self, Error> {
        let root = path.canonicalize().map_err(unusable(path))?;
        let (mut entries, mut hash, mut bytes) = (Vec::new(), Xxh3::new(), 0);
        let skipped = usize::from(name.as_os_str().is_empty());
        for found in WalkDir::new(&root).min_depth(skipped).sort_by_file_name() {
            let found = found.map_err(|error| unusable(path)(error.into()))?;
            let (source, failed) = (found.path(), unusable(found.path()));
            let metadata = source.symlink_metadata().map_err(&failed)?;
            bytes += metadata.len();
            if entries.len() >= MAX_FILES || bytes > MAX_BYTES {
                return Err(invalid(path, format!("holds over {MAX_FILES} files or 1 GiB")));
            }
            let name: PathBuf =
                name.iter().chain(source.strip_prefix(&root).unwrap_or(source)).collect();
            hash.update(format!("\0{name:?}").as_bytes());
            let kind = if metadata.is_dir() {
                Kind::Folder
            } else if metadata.is_file() {
                let mode = metadata.permissions().mode() & 0o777 | 0o600;
                hash.update(&[u8::from(mode & 0o100 != 0)]);
                File::open(source)
                    .and_then(|mut file| io::copy(&mut file, &mut hash))
                    .map_err(failed)?;
                Kind::File { source: source.into(), mode }
            } else {
                // Any other link would lead from the copy to the solution, or to the original.
                let stays_inside = source.canonicalize().is_ok_and(|real| real.starts_with(&root));
                let target =
                    fs::read_link(source).ok().filter(|to| to.is_relative() && stays_inside);
                let problem = "must be a file, a folder, or a relative link within its folder";
                let target = target.ok_or_else(|| invalid(source, problem))?;
                hash.update(target.as_os_str().as_encoded_bytes());
                Kind::Link { target }
            };
            entries.push(Entry { name, kind });
        }
        Ok(Self { entries, hash: hash.digest() })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Whatever is in the way is removed, not written through, as an agent may have left a link there.
    pub(super) fn copy_into(&self, scratch: &Path) -> io::Result<()> {
        for Entry { name, kind } in &self.entries {
            let path = scratch.join(name);
            match (path.symlink_metadata().map(|there| there.is_dir()), kind) {
                (Ok(true), Kind::Folder) => continue,
                (Ok(true), _) => fs::remove_dir_all(&path)?,
                (Ok(false), _) => fs::remove_file(&path)?,
                (Err(_), _) => {}
            }
            match kind {
                Kind::Folder => fs::create_dir(&path)?,
                Kind::Link { target } => symlink(target, &path)?,
                Kind::File { source, mode } => {
                    fs::copy(source, &path)?;
                    fs::set_permissions(&path, Permissions::from_mode(*mode))?;
                }
            }
        }
        Ok(())
    }
}
