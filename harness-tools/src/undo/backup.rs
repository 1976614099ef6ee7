//! The plain folder that takes each file which an undo or a redo removes or overwrites.

use std::fs;
use std::io;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use super::scan::lstat;
use crate::local::disk::create_private;

/// Where the files of added folders go, each under its whole path.
const OUTSIDE: &str = "outside-the-workspace";

pub(super) struct Backup<'a> {
    pub(super) folder: &'a Path,
    pub(super) root: &'a Path,
}

impl Backup<'_> {
    /// Keeps the file or link at `path` as it is this moment, so with any write since the plan.
    pub(super) fn keep(&self, path: &Path) -> io::Result<()> {
        let Some(file) = lstat(path)?.filter(|file| file.is_file() || file.is_symlink()) else {
            return Ok(());
        };
        let place = self.place(path)?;
        if file.is_symlink() {
            return symlink(fs::read_link(path)?, place);
        }
        // A link takes no room, and gets what a program that has the file open still writes. But
        // one that has another name could be changed through that.
        if file.nlink() > 1 || fs::hard_link(path, &place).is_err() {
            fs::copy(path, place)?;
        }
        Ok(())
    }

    fn place(&self, path: &Path) -> io::Result<PathBuf> {
        let mut place = match path.strip_prefix(self.root) {
            Ok(within) => self.folder.join(within),
            Err(_) => self.folder.join(OUTSIDE).join(path.strip_prefix("/").unwrap_or(path)),
        };
        create_private(place.parent().unwrap_or(self.folder))?;
        // An attempt that was cut short may have kept another version.
        while place.symlink_metadata().is_ok() {
            place.as_mut_os_string().push("~");
        }
        Ok(place)
    }
}
