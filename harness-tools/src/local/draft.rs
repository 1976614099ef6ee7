//! The temporary copy that is renamed over a file, and clearing away those that a kill left.
//!
//! A draft is locked for as long as its writer lives, so one that can be locked is a leftover.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use tempfile::{Builder, NamedTempFile};

use super::NEVER_WAIT;

/// Long enough that no file of the user's has both by chance.
const PREFIX: &str = ".harness-";
const SUFFIX: &str = ".unfinished-write";
/// How far a folder is searched for leftovers, as every write does it.
const MAX_ENTRIES: usize = 20_000;

pub(crate) fn builder() -> Builder<'static, 'static> {
    let mut builder = Builder::new();
    builder.prefix(PREFIX).suffix(SUFFIX);
    builder
}

pub(crate) fn is_draft(name: &OsStr) -> bool {
    name.to_str().is_some_and(|name| name.starts_with(PREFIX) && name.ends_with(SUFFIX))
}

pub(crate) fn create(folder: &Path, mode: u32) -> io::Result<NamedTempFile> {
    loop {
        let draft = builder().permissions(Permissions::from_mode(mode)).tempfile_in(folder)?;
        // It may have been taken for a leftover before it was locked. Where there are no locks,
        // nothing is.
        if draft.as_file().lock().is_err() || draft.as_file().metadata()?.nlink() > 0 {
            return Ok(draft);
        }
    }
}

/// One that cannot be removed does no harm, so nothing is an error.
pub(crate) fn clear_leftovers(folder: &Path) {
    let entries = fs::read_dir(folder).into_iter().flatten().take(MAX_ENTRIES).flatten();
    for entry in entries.filter(|entry| is_draft(&entry.file_name())) {
        if let Ok(file) = File::options().read(true).custom_flags(NEVER_WAIT).open(entry.path())
            && file.try_lock().is_ok()
        {
            let _ = fs::remove_file(entry.path());
        }
    }
}
