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
