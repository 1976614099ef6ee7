//! The Landlock rules.

use std::collections::BTreeSet;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::{fs, io};

use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, RulesetError, Scope,
};
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
use rustix::io::Errno;

/// Before this version (Linux 6.2), any file could be truncated.
const REQUIRED: ABI = ABI::V3;
/// Adds control of devices (Linux 6.10) and of signals (6.12).
const WANTED: ABI = ABI::V6;

/// The rest of `/dev` is closed, since it has the raw disks and other people's terminals.
const HARMLESS_DEVICES: &[&str] =
    &["/dev/full", "/dev/null", "/dev/random", "/dev/tty", "/dev/urandom", "/dev/zero"];

pub(super) fn rules(
    hidden: &[PathBuf],
    readable: &[PathBuf],
    writable: &[PathBuf],
) -> io::Result<OwnedFd> {
    let mut rules = empty().map_err(io::Error::other)?;
    let read = AccessFs::from_read(WANTED);
    let write = AccessFs::from_all(WANTED) & !(AccessFs::MakeBlock | AccessFs::MakeChar);
    let hidden: BTreeSet<_> =
        hidden.iter().map(PathBuf::as_path).chain(["/dev".as_ref()]).collect();

    // Listing cannot be granted on `~` without `~/.ssh`, and programs do list their parent folders.
    grant(&mut rules, "/".as_ref(), AccessFs::ReadDir.into())?;
    for start in readable.iter().map(PathBuf::as_path).chain(["/".as_ref()]) {
        for path in all_but(&hidden, start) {
            grant(&mut rules, &path, read)?;
        }
    }
    for path in writable.iter().map(PathBuf::as_path).chain(HARMLESS_DEVICES.iter().map(Path::new))
    {
        grant(&mut rules, path, write)?;
    }
    Option::from(rules).ok_or_else(|| io::Error::other("Landlock is not enabled"))
}

fn empty() -> Result<RulesetCreated, RulesetError> {
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(REQUIRED))?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_all(WANTED))?
        .scope(Scope::from_all(WANTED))?
        .create()
}

/// The paths that together cover all in `start` except what is hidden below it.
fn all_but(hidden: &BTreeSet<&Path>, start: &Path) -> Vec<PathBuf> {
    let parents = hidden.iter().flat_map(|path| path.ancestors().skip(1));
    let split: BTreeSet<_> = parents.filter(|parent| parent.starts_with(start)).collect();
    if split.is_empty() {
        return vec![start.into()];
    }
    let is_hidden = |path: &Path| {
        path.ancestors().take_while(|&path| path != start).any(|path| hidden.contains(path))
    };
    let entries = split.iter().flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path());
    entries.filter(|path| !split.contains(path.as_path()) && !is_hidden(path)).collect()
}

fn grant(rules: &mut RulesetCreated, path: &Path, access: BitFlags<AccessFs>) -> io::Result<()> {
    // A link is judged where it leads. Following one here would let a command that can make links
    // widen the next command's rules.
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    match openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
        Ok(file) => rules.add_rule(PathBeneath::new(file, access)).map(drop).or_else(refused),
        Err(error @ (Errno::MFILE | Errno::NFILE | Errno::NOMEM | Errno::NOSYS)) => {
            Err(error.into())
        }
        // What is gone, a link or out of reach gets no grant.
        Err(_) => Ok(()),
    }
}

/// Some files take no rule, such as a mounted namespace or a dead mount. They get no grant.
fn refused(error: RulesetError) -> io::Result<()> {
    match error {
        RulesetError::AddRules(_) => Ok(()),
        other => Err(io::Error::other(other)),
    }
}
