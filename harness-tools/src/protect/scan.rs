//! Finds the protected files and takes their fingerprints.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use harness_core::workspace::{FileKind, Flow, Visitor, Walk, WalkEntry, Workspace};

use super::memory::ReadMode;
use crate::pattern::Pattern;
use crate::{display_path, lock};

const MAX_FILES: usize = 100_000;

/// What tools leave behind. These count only for a glob that spells them out.
const LEFTOVER_NAMES: &[&str] = &[
    ".DS_Store",
    ".coverage",
    ".git",
    ".gradle",
    ".hypothesis",
    ".mypy_cache",
    ".nox",
    ".nyc_output",
    ".phpunit.result.cache",
    ".pytest_cache",
    ".ruff_cache",
    ".tox",
    ".venv",
    "__pycache__",
    "node_modules",
    "proptest-regressions",
];
const LEFTOVER_EXTENSIONS: &[&str] =
    &[".pyc", ".pyo", ".snap.new", ".pending-snap", ".proptest-regressions"];

/// Folders that are build output only where one of these files shows it: `tests/target` may well
/// hold fixtures.
const BUILD_FOLDERS: &[(&str, &[&str])] = &[
    ("target", &["CACHEDIR.TAG", "../Cargo.toml", "../pom.xml", "../build.sbt"]),
    ("venv", &["pyvenv.cfg"]),
];

/// Each protected file's name, and a few words that change whenever the file does.
pub(super) type Fingerprints = BTreeMap<String, String>;

pub(super) async fn scan(
    globs: &[String],
    patterns: &[Pattern],
    skip_ignored: bool,
    workspace: &dyn Workspace,
    read_mode: ReadMode,
) -> io::Result<Fingerprints> {
    let root = workspace.root();
    let mut queue = vec![WalkStart { real: root.into(), name: PathBuf::new() }];
    let mut patterns = patterns.to_vec();
    for pattern in patterns.iter_mut().filter(|pattern| pattern.base.is_absolute()) {
        match workspace.resolve(&pattern.base).await {
            Ok(real) if workspace.contains(&real) => {
                queue.push(WalkStart { real, name: pattern.base.clone() })
            }
            // As in an ignore file, `/tests` is the one at the root.
            _ => pattern.base = pattern.base.components().skip(1).collect(),
        }
    }
    let selection = Arc::new(Selection { globs: globs.to_vec(), patterns });

    let mut files = Fingerprints::new();
    let mut followed = HashSet::new();
    while let Some(start) = queue.pop() {
        let mut walk = Walk::new(&start.real);
        walk.skip_ignored = skip_ignored;
        let visitor = Arc::new(ScanVisitor {
            selection: selection.clone(),
            read_mode: read_mode.clone(),
            root: root.into(),
            start,
            found: Mutex::default(),
        });
        workspace.walk(walk, visitor.clone()).await?;
        let mut found = std::mem::take(&mut *lock(&visitor.found));
        for (name, fingerprint) in found.files {
            files.entry(name).or_default().push_str(&fingerprint);
        }
        if files.len() > MAX_FILES {
            return Err(io::Error::other(format!(
                "over {MAX_FILES} files match; use narrower globs"
            )));
        }
        for folder in found.maybe_built {
            if !is_build_output(&folder.real, workspace).await {
                queue.push(folder);
            }
        }
        found.links.sort_by(|a, b| a.name.cmp(&b.name));
        for WalkStart { real, name } in found.links {
            let Ok(target) = workspace.metadata(&real).await else { continue };
            let real = workspace.resolve(&real).await?;
            // A link to a folder can lead anywhere, so a glob has to name it.
            let follow = match target.kind {
                FileKind::File => selection.protects(&name),
                FileKind::Directory => selection.spells_out(&name) && followed.insert(real.clone()),
                _ => false,
            };
            queue.extend(follow.then_some(WalkStart { real, name }));
        }
    }
    Ok(files)
}

async fn is_build_output(folder: &Path, workspace: &dyn Workspace) -> bool {
    for sign in signs_of_building(folder) {
        if workspace.metadata(&folder.join(sign)).await.is_ok() {
            return true;
        }
    }
    false
}

fn signs_of_building(folder: &Path) -> &'static [&'static str] {
    BUILD_FOLDERS.iter().find(|(name, _)| folder.ends_with(name)).map_or(&[], |(_, signs)| signs)
}

struct Selection {
    globs: Vec<String>,
    patterns: Vec<Pattern>,
}

impl Selection {
    /// A glob that matches a folder protects all that is in it.
    fn protects(&self, name: &Path) -> bool {
        name.ancestors().any(|name| self.patterns.iter().any(|pattern| pattern.matches(name)))
    }

    fn leads_to_protected(&self, folder: &Path) -> bool {
        let leads = |pattern: &Pattern| {
            pattern.base.starts_with(folder)
                || folder.strip_prefix(&pattern.base).is_ok_and(|below| pattern.reaches_into(below))
        };
        self.patterns.iter().any(leads) || self.protects(folder)
    }

    fn spells_out(&self, name: &Path) -> bool {
        let last = name.file_name().and_then(OsStr::to_str);
        self.globs.iter().flat_map(|glob| glob.split('/')).any(|part| Some(part) == last)
    }

    fn is_leftover(&self, name: &Path) -> bool {
        if name.ends_with(harness_core::__private::worktree::FOLDER) {
            return true;
        }
        let Some(last) = name.file_name().and_then(OsStr::to_str) else { return false };
        let has_extension = |extension: &&str| {
            last.ends_with(extension) && !self.globs.iter().any(|glob| glob.ends_with(extension))
        };
        (LEFTOVER_NAMES.contains(&last) && !self.spells_out(name))
            || LEFTOVER_EXTENSIONS.iter().any(has_extension)
    }
}

/// Where a walk starts, and the name that the globs know that place by.
struct WalkStart {
    real: PathBuf,
    name: PathBuf,
}

/// One walk. What needs a closer look is left for the walks after it.
struct ScanVisitor {
    selection: Arc<Selection>,
    read_mode: ReadMode,
    root: PathBuf,
    start: WalkStart,
    found: Mutex<Found>,
}

#[derive(Default)]
struct Found {
    files: Vec<(String, String)>,
    maybe_built: Vec<WalkStart>,
    links: Vec<WalkStart>,
}

impl ScanVisitor {
    fn name(&self, real: &Path) -> PathBuf {
        self.start.name.iter().chain(real.strip_prefix(&self.start.real).unwrap_or(real)).collect()
    }

    fn record(&self, name: &Path, fingerprint: io::Result<String>) -> Flow {
        let fingerprint = fingerprint.unwrap_or_else(|_| "unreadable".into());
        let files = &mut lock(&self.found).files;
        files.push((display_path(name, &self.root), fingerprint));
        if files.len() > MAX_FILES { Flow::Stop } else { Flow::Continue }
    }
}

impl Visitor for ScanVisitor {
    fn visit(&self, entry: &dyn WalkEntry) -> Flow {
        let (selection, name) = (&self.selection, self.name(entry.path()));
        let later = || WalkStart { real: entry.path().into(), name: name.clone() };
        match entry.kind() {
            FileKind::Directory if entry.path() == self.start.real => return Flow::Continue,
            _ if selection.is_leftover(&name) => return Flow::Skip,
            FileKind::Directory if !selection.leads_to_protected(&name) => return Flow::Skip,
            FileKind::Directory
                if signs_of_building(&name).is_empty() || selection.spells_out(&name) =>
            {
                return Flow::Continue;
            }
            FileKind::Directory => {
                lock(&self.found).maybe_built.push(later());
                return Flow::Skip;
            }
            FileKind::Symlink if selection.leads_to_protected(&name) => {
                lock(&self.found).links.push(later())
            }
            _ => {}
        }
        if selection.protects(&name) {
            self.record(&name, self.read_mode.fingerprint(entry))
        } else {
            Flow::Continue
        }
    }

    fn unreadable(&self, folder: &Path, error: io::Error) {
        let name = self.name(folder);
        if self.selection.protects(&name) && !self.selection.is_leftover(&name) {
            self.record(&name, Err(error));
        }
    }
}
