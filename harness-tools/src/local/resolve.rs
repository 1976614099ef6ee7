//! Follows a path as the kernel does, and on past the point where it stops existing.

use std::io::ErrorKind::{InvalidInput, NotADirectory, NotFound};
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

/// Linux's own limit.
const MAX_LINKS: u32 = 40;

pub(crate) fn resolve(absolute: &Path) -> io::Result<PathBuf> {
    let mut resolved = PathBuf::new();
    follow(&mut resolved, absolute, &mut 0)?;
    Ok(resolved)
}

/// The same for a path with no link in it, if the kernel can tell so from its cache alone. That
/// never waits for a disk or a network, and costs far less than a trip to a thread that may.
#[cfg(target_os = "linux")]
pub(super) fn without_waiting(absolute: &Path) -> Option<PathBuf> {
    use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};

    // After a part that is missing, `..` could lead back to a link.
    if absolute.components().any(|component| component == Component::ParentDir) {
        return None;
    }
    let strictly = ResolveFlags::CACHED | ResolveFlags::NO_SYMLINKS;
    let found = openat2(CWD, absolute, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), strictly);
    matches!(found, Ok(_) | Err(rustix::io::Errno::NOENT)).then(|| absolute.components().collect())
}

#[cfg(not(target_os = "linux"))]
pub(super) fn without_waiting(_: &Path) -> Option<PathBuf> {
    None
}

fn follow(resolved: &mut PathBuf, path: &Path, links: &mut u32) -> io::Result<()> {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(resolved.pop()),
            Component::RootDir | Component::Prefix(_) => resolved.push(component),
            Component::Normal(name) => {
                resolved.push(name);
                match fs::read_link(&resolved) {
                    Ok(_) if *links == MAX_LINKS => return Err(rustix::io::Errno::LOOP.into()),
                    Ok(target) => {
                        *links += 1;
                        resolved.pop();
                        follow(resolved, &target, links)?;
                    }
                    // It is not a link, or not there yet.
                    Err(error)
                        if matches!(error.kind(), InvalidInput | NotFound | NotADirectory) => {}
                    Err(error) => return Err(error),
                }
            }
        }
    }
    Ok(())
}
