//! Finds the files that a command's words lead to: through `cd`, globs, symlinks and folders.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use harness_core::workspace::{FileKind, Flow, Walk, WalkEntry, Workspace};

use super::judge::Judge;
use super::verdict::{Finding, Level};
use crate::paths::normalize;
use crate::shell::usage::{Reach, Touch};
use crate::shell::{Redirect, SimpleCommand, Word, WordKind};
use crate::wildcard::{self, ANY, ONE};
use crate::workspace::collect;

/// Matches of one glob, and symlinks followed under one folder.
const MAX_PATHS: usize = 2000;

const NOT_FILES: &[&str] = &["/dev/null", "/dev/stdout", "/dev/stderr", "/dev/fd/63"];
/// Where these lead depends on the process that opens them.
const PER_PROCESS: &[&str] =
    &["/proc/self", "/proc/thread-self", "/dev/fd", "/dev/stdin", "/dev/tcp", "/dev/udp"];

/// A path as written, made absolute, and where it leads.
pub(super) struct Place {
    path: PathBuf,
    pub(super) resolved: PathBuf,
}

impl Judge<'_> {
    /// Each place that `word` may name, or `None` if that cannot be told.
    pub(super) async fn places(
        &self,
        word: &Word,
        command: &SimpleCommand,
        start: &Path,
    ) -> Option<Vec<Place>> {
        let text = word.literal()?;
        if NOT_FILES.contains(&text) {
            return Some(Vec::new());
        }
        let mut places = Vec::new();
        for folder in folders(text, command, start)? {
            let path = folder.join(text);
            if PER_PROCESS.iter().any(|special| normalize(&path).starts_with(special)) {
                return None;
            }
            places.push(self.place(path).await?);
        }
        Some(places)
    }

    async fn place(&self, path: PathBuf) -> Option<Place> {
        let resolved = match self.workspace?.resolve(&path).await {
            // Nothing can be opened there, as with a long pattern that was taken for a name.
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::InvalidFilename | ErrorKind::NotADirectory
                ) =>
            {
                normalize(&path)
            }
            resolved => resolved.ok()?,
        };
        Some(Place { path, resolved })
    }

    pub(super) fn unknown_path(&mut self, name: &str, writes: bool) {
        let act = format!("it {} {name:?}", if writes { "writes" } else { "reads" });
        let rule = self.rules.restrictions.any_path_rule(writes);
        self.cannot_check(
            format_args!("{act}, whose files are not known beforehand"),
            rule,
            writes,
        );
        if writes {
            self.refuse_in_plan(act);
        }
    }

    pub(super) async fn redirect(
        &mut self,
        redirect: &Redirect,
        command: &SimpleCommand,
        start: &Path,
    ) {
        let Redirect { target, writes } = redirect;
        let Some(places) = self.places(target, command, start).await else {
            self.unknown_path(&target.raw, *writes);
            if !self.tool_is_allowed {
                self.ask(format_args!("it opens {:?}", target.raw), || None);
            }
            return;
        };
        for Place { path, resolved } in places {
            self.check_path(&path, &resolved, *writes);
            self.permit_path(&path, &resolved, *writes);
        }
    }

    /// Applies all that restricts what is touched. Returns whether it is inside the workspace.
    pub(super) async fn touch(
        &mut self,
        touch: &Touch,
        command: &SimpleCommand,
        start: &Path,
    ) -> bool {
        let mut inside = true;
        let mut known = Vec::new();
        for (word, writes) in
            [(Some(&touch.path), touch.writes), (touch.destination.as_ref(), true)]
        {
            let Some(word) = word else { continue };
            let places = self.places(word, command, start).await;
            if places.is_none() && touch.reach != Reach::Names {
                self.unknown_path(&word.raw, writes);
            }
            inside &= places.is_some();
            known.push(places.unwrap_or_default());
        }
        let mut copies = Vec::new();
        for destination in known.get(1).into_iter().flatten() {
            inside &= self.destination(destination, &touch.path, &mut copies).await;
        }
        for Place { path, resolved } in &known[0] {
            // The names in a folder are its content.
            if touch.reach != Reach::Names || self.kind(resolved).await == Some(FileKind::Directory)
            {
                // What is moved, linked or edited in place is read as well.
                for writes in [false, true].into_iter().take(1 + usize::from(touch.writes)) {
                    self.check_path(path, resolved, writes);
                }
            }
            inside &= self.is_inside(resolved);
            inside &= self.check_below(path, resolved, touch.writes, &touch.reach, None).await;
            for copy in &copies {
                self.check_below(path, resolved, true, &Reach::All, Some(copy)).await;
            }
        }
        inside
    }

    /// Checks where a copy of `source` lands, and adds those places to `copies`.
    async fn destination(&mut self, to: &Place, source: &Word, copies: &mut Vec<PathBuf>) -> bool {
        let kind = self.kind(&to.resolved).await;
        let name = source.literal().map(|source| {
            // `cp -r a/. b` copies what is in `a`.
            Path::new(source).file_name().filter(|_| !source.ends_with("/.")).unwrap_or_default()
        });
        // What is missing may become a folder earlier in the line.
        let mut targets = Vec::new();
        if kind != Some(FileKind::Directory) || name.is_none() {
            targets.push(to.path.clone());
        }
        match name {
            _ if kind.is_some_and(|kind| kind != FileKind::Directory) => {}
            Some(name) => targets.push(to.path.join(name)),
            None => self.unknown_path(&source.raw, true),
        }
        let mut inside = true;
        for target in targets {
            let Some(Place { path, resolved }) = self.place(target).await else {
                self.unknown_path(&source.raw, true);
                return false;
            };
            self.check_path(&path, &resolved, true);
            inside &= self.is_inside(&resolved);
            if name.is_some() {
                inside &= self.check_below(&path, &resolved, true, &Reach::AllAndLinks, None).await;
            }
            copies.push(resolved);
        }
        inside
    }

    pub(super) async fn kind(&self, path: &Path) -> Option<FileKind> {
        Some(self.workspace?.metadata(path).await.ok()?.kind)
    }

    /// Applies all that restricts the files under a folder or, with `copy`, their copies under that
    /// one. Returns whether they are inside the workspace.
    pub(super) async fn check_below(
        &mut self,
        path: &Path,
        resolved: &Path,
        writes: bool,
        reach: &Reach,
        copy: Option<&Path>,
    ) -> bool {
        let guarded = writes || self.rules.restrictions.any_path_rule(false).is_some();
        let Some(workspace) = self.workspace else { return false };
        if matches!(reach, Reach::Names | Reach::Itself)
            || !(guarded || *reach == Reach::AllAndLinks)
        {
            return true;
        }
        let mut inside = true;
        let mut folders = vec![Place { path: normalize(path), resolved: resolved.into() }];
        let mut next = 0;
        while let Some(folder) = folders.get(next) {
            next += 1;
            if self.kind(&folder.resolved).await != Some(FileKind::Directory) {
                continue;
            }
            let found = self.scan(workspace, folder, writes, reach, copy).await;
            let Some(found) = found.filter(|found| found.len() + folders.len() <= MAX_PATHS) else {
                self.unknown_path(&path.to_string_lossy(), writes);
                return false;
            };
            for item in found {
                match item {
                    WalkFinding::Objection(finding) => self.add_finding(finding),
                    WalkFinding::Link(link) => match self.place(link).await {
                        Some(link) => {
                            self.check_path(&link.path, &link.resolved, writes);
                            inside &= self.is_inside(&link.resolved);
                            if !folders.iter().any(|seen| link.resolved.starts_with(&seen.resolved))
                            {
                                folders.push(link);
                            }
                        }
                        None => inside = false,
                    },
                }
            }
        }
        inside
    }

    /// Walks one folder, for objections and for the symlinks that would be followed.
    async fn scan(
        &self,
        workspace: &dyn Workspace,
        folder: &Place,
        writes: bool,
        reach: &Reach,
        copy: Option<&Path>,
    ) -> Option<Vec<WalkFinding>> {
        let mut names =
            copy.map_or(vec![folder.path.clone(), folder.resolved.clone()], |c| vec![c.into()]);
        names.dedup();
        let (restrictions, root, reach) =
            (self.rules.restrictions.clone(), self.root.to_owned(), reach.clone());
        let (start, reported) = (folder.resolved.clone(), AtomicUsize::new(0));
        let mut walk = Walk::new(&start);
        walk.skip_ignored = reach == Reach::Visible;
        let inspect = move |entry: &dyn WalkEntry| {
            let rest = entry.path().strip_prefix(&start).unwrap_or(entry.path());
            let name = rest.file_name().unwrap_or_default().to_string_lossy();
            match &reach {
                Reach::Visible if name.starts_with('.') => return (Flow::Skip, None),
                Reach::Named(globs) if !globs.iter().any(|glob| wildcard::matches(glob, &name)) => {
                    return (Flow::Continue, None);
                }
                _ => {}
            }
            let objections =
                names.iter().filter_map(|n| restrictions.objection(&root, &n.join(rest), writes));
            match objections.max_by_key(|finding| finding.level) {
                Some(denial) if denial.level == Level::Deny => {
                    (Flow::Stop, Some(WalkFinding::Objection(denial)))
                }
                Some(ask) if reported.fetch_add(1, Ordering::Relaxed) == 0 => {
                    (Flow::Continue, Some(WalkFinding::Objection(ask)))
                }
                _ if reach == Reach::AllAndLinks && entry.kind() == FileKind::Symlink => {
                    (Flow::Continue, Some(WalkFinding::Link(entry.path().into())))
                }
                _ => (Flow::Continue, None),
            }
        };
        collect(workspace, walk, inspect).await
    }

    /// The words that bash would make of a glob now, in any folder that the command may run in.
    pub(super) async fn expand(
        &self,
        glob: &Word,
        command: &SimpleCommand,
        start: &Path,
    ) -> Option<Vec<Word>> {
        let mut matches = Vec::new();
        for folder in folders(&glob.text, command, start)? {
            let mut found = vec![String::new()];
            for part in glob.text.split_inclusive('/') {
                let pattern = part.trim_end_matches('/');
                let mut longer = Vec::new();
                for prefix in found {
                    let names = match pattern.contains([ANY, ONE]) {
                        true => self.names(&folder.join(&prefix), pattern).await?,
                        false => vec![pattern.into()],
                    };
                    longer.extend(
                        names.iter().map(|name| [&prefix, name, &part[pattern.len()..]].concat()),
                    );
                    if longer.len() > MAX_PATHS {
                        return None;
                    }
                }
                found = longer;
            }
            matches.extend(found);
        }
        matches.sort();
        matches.dedup();
        if matches.is_empty() {
            matches.push(wildcard::spelled(&glob.text));
        }
        let word = |text| Word { raw: glob.raw.clone(), text, kind: WordKind::Literal };
        Some(matches.into_iter().map(word).collect())
    }

    /// The names in a folder that match one part of a glob.
    async fn names(&self, folder: &Path, pattern: &str) -> Option<Vec<String>> {
        let start = self.place(folder.into()).await?.resolved;
        if self.kind(&start).await != Some(FileKind::Directory) {
            return Some(Vec::new());
        }
        // Before bash 5.2, `.*` matches `..` too.
        let parent =
            (pattern.starts_with('.') && wildcard::matches(pattern, "..")).then(|| "..".into());
        let (walk, pattern) = (Walk::new(&start), pattern.to_owned());
        let inspect = move |entry: &dyn WalkEntry| {
            if entry.path() == start {
                return (Flow::Continue, None);
            }
            let name = entry.path().file_name().unwrap_or_default();
            let text = name.to_string_lossy();
            let shown = pattern.starts_with('.') || !text.starts_with('.');
            let matches = shown && wildcard::matches(&pattern, &text);
            (Flow::Skip, matches.then(|| name.to_str().map(str::to_owned)))
        };
        collect(self.workspace?, walk, inspect).await?.into_iter().chain(parent.map(Some)).collect()
    }

    /// Whether git would use the workspace's own `.git`, which is protected. Any other folder could
    /// have been laid out as a repository whose configuration names a program.
    pub(super) async fn is_in_own_repository(&self, command: &SimpleCommand, start: &Path) -> bool {
        let at_root = |folder: &PathBuf| folder == self.root;
        folders(".", command, start).is_some_and(|folders| folders.iter().all(at_root))
            && self.kind(&self.root.join(".git")).await.is_some()
    }
}

enum WalkFinding {
    Objection(Finding),
    Link(PathBuf),
}

/// The folders that `path` may start from.
fn folders(path: &str, command: &SimpleCommand, start: &Path) -> Option<Vec<PathBuf>> {
    if path.starts_with('/') {
        return Some(vec![PathBuf::new()]);
    }
    Some(command.directories.as_ref()?.iter().map(|folder| start.join(folder)).collect())
}
