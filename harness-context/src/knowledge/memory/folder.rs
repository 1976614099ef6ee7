//! Memory on disk. A writer holds a lock and replaces whole files, so a reader needs none.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use super::{MemoryFiles, is_live, is_old};
use crate::knowledge::files::is_absent;

const LOCK_WAIT: Duration = Duration::from_secs(30);
const MAX_EDITED_BYTES: u64 = 4 << 20;

pub(super) fn read(folder: &Path) -> io::Result<MemoryFiles> {
    let file = |name: String| Ok((name.clone(), read_whole(&folder.join(name))?));
    names(folder, is_live)?.into_iter().map(file).collect()
}

pub(super) fn edit(
    folder: &Path,
    change: impl FnOnce(&mut MemoryFiles) -> io::Result<()>,
) -> io::Result<()> {
    let _lock = lock(folder)?;
    let before = read(folder)?;
    let mut after = before.clone();
    change(&mut after)?;
    let mut changed = after.iter().filter(|(name, text)| before.get(*name) != Some(text));
    changed.try_for_each(|(name, text)| replace(&folder.join(name), text))
}

/// Moves the old notes to `archive`.
pub(super) fn archive(folder: &Path) -> io::Result<()> {
    if names(folder, is_old)?.is_empty() {
        return Ok(());
    }
    let (_lock, archive) = (lock(folder)?, folder.join("archive"));
    fs::create_dir_all(&archive)?;
    for name in names(folder, is_old)? {
        let mut target = archive.join(&name);
        while target.exists() {
            target.set_extension("again.md");
        }
        fs::rename(folder.join(name), target)?;
    }
    Ok(())
}

fn names(folder: &Path, is_wanted: fn(&str) -> bool) -> io::Result<Vec<String>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if is_absent(&error) => return Ok(Vec::new()),
        entries => entries?.flatten(),
    };
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    Ok(names.filter(|name| is_wanted(name) && folder.join(name).is_file()).collect())
}

/// A file that cannot be read whole is an error, since writing it back would lose the rest.
fn read_whole(path: &Path) -> io::Result<String> {
    let refusal = |why: &str| io::Error::other(format!("{} {why}", path.display()));
    let mut bytes = Vec::new();
    if File::open(path)?.take(MAX_EDITED_BYTES + 1).read_to_end(&mut bytes)? as u64
        > MAX_EDITED_BYTES
    {
        return Err(refusal("is larger than 4 MiB"));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.replace("\r\n", "\n")),
        _ => Err(refusal("is not UTF-8")),
    }
}

fn replace(path: &Path, text: &str) -> io::Result<()> {
    // A link stays one, and the file that it leads to is replaced.
    let path = path.canonicalize().unwrap_or(path.into());
    let mut new = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    if let Ok(old) = path.metadata() {
        new.as_file().set_permissions(old.permissions())?;
    }
    new.write_all(text.as_bytes())?;
    new.as_file().sync_data()?;
    new.persist(path).map(drop).map_err(|failure| failure.error)
}

/// Held until the file is dropped or its process dies.
fn lock(folder: &Path) -> io::Result<File> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)?;
    let file = File::options().create(true).append(true).open(folder.join(".lock"))?;
    let began = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) if began.elapsed() > LOCK_WAIT => {
                return Err(io::Error::other(
                    "another session has held the memory's lock for 30 s",
                ));
            }
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(2)),
        }
    }
}
