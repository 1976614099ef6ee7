//! Replaces a file's content and nothing else about it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, fchown};
use std::path::Path;

use tempfile::NamedTempFile;
use xattr::FileExt as _;

use super::{NEVER_WAIT, draft, regular};

/// `path` has no symlinks.
pub(super) fn write(path: &Path, content: &[u8]) -> io::Result<()> {
    let metadata = match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return create(path, content),
        found => regular(found?)?,
    };
    // A rename would get round the mode, and so would root.
    if metadata.permissions().readonly() {
        return Err(io::Error::new(ErrorKind::PermissionDenied, "the file is read-only"));
    }
    let file = File::options().write(true).custom_flags(NEVER_WAIT).open(path)?;
    if metadata.nlink() == 1 && replace(path, &file, &metadata, content)? {
        return Ok(());
    }
    overwrite(&file, &metadata, content)
}

fn create(path: &Path, content: &[u8]) -> io::Result<()> {
    fs::create_dir_all(folder_of(path))?;
    let mut new = temporary(path, 0o666)?;
    new.write_all(content)?;
    new.as_file().sync_all()?;
    new.persist(path)?;
    Ok(())
}

/// Renames a full copy over the file, so that a crash leaves the old or the new. Returns false,
/// with nothing changed, if no copy can be made that is the same in all but content.
fn replace(path: &Path, old: &File, metadata: &fs::Metadata, content: &[u8]) -> io::Result<bool> {
    let mut new = match temporary(path, 0o600) {
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem
            ) =>
        {
            return Ok(false);
        }
        made => made?,
    };
    new.write_all(content)?;
    if copy_identity(old, metadata, new.as_file()).is_err() {
        return Ok(false);
    }
    new.as_file().sync_all()?;
    // A file that is mounted on its own cannot be renamed over.
    Ok(new.persist(path).is_ok())
}

/// Copies the owner, the extended attributes (which hold ACLs and labels) and the mode.
fn copy_identity(old: &File, metadata: &fs::Metadata, new: &File) -> io::Result<()> {
    fchown(new, Some(metadata.uid()), Some(metadata.gid()))?;
    let (wanted, inherited) = (attributes(old)?, attributes(new)?);
    for name in inherited.keys().filter(|&name| !wanted.contains_key(name)) {
        new.remove_xattr(name)?;
    }
    for (name, value) in wanted.iter().filter(|&(name, value)| inherited.get(name) != Some(value)) {
        new.set_xattr(name, value)?;
    }
    new.set_permissions(metadata.permissions())
}

fn attributes(file: &File) -> io::Result<BTreeMap<OsString, Vec<u8>>> {
    match file.list_xattr() {
        Err(error) if error.kind() == ErrorKind::Unsupported => Ok(BTreeMap::new()),
        names => names?
            .map(|name| Ok((name.clone(), file.get_xattr(name)?.unwrap_or_default())))
            .collect(),
    }
}

fn overwrite(file: &File, metadata: &fs::Metadata, content: &[u8]) -> io::Result<()> {
    // Growing first means that a full disk leaves the old content whole.
    let (over, beyond) = content.split_at(metadata.len().min(content.len() as u64) as usize);
    if let Err(error) = file.write_all_at(beyond, metadata.len()) {
        file.set_len(metadata.len())?;
        return Err(error);
    }
    file.write_all_at(over, 0)?;
    file.set_len(content.len() as u64)?;
    file.sync_all()
}

fn temporary(path: &Path, mode: u32) -> io::Result<NamedTempFile> {
    draft::clear_leftovers(folder_of(path));
    draft::create(folder_of(path), mode)
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}
