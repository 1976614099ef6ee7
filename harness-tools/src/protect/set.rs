//! One list of globs, and how the files that it matches differ from their baseline.

use std::io;
use std::path::{Component, Path};

use harness_core::__private::worktree;
use harness_core::workspace::Workspace;
use harness_core::{BoxError, RunContext};
use xxhash_rust::xxh3::xxh3_64;

use super::memory::{self, Memory, ReadMode};
use super::scan::{Fingerprints, scan};
use crate::lock;
use crate::pattern::{GlobError, Pattern};

#[derive(Clone, Debug)]
pub(super) struct ProtectedSet {
    pub(super) globs: Vec<String>,
    patterns: Vec<Pattern>,
    pub(super) allows_new: bool,
    /// Whether it holds only in a run that has a check.
    pub(super) needs_checks: bool,
    /// Where the session keeps the baseline for these globs.
    pub(super) key: String,
}

/// A file that is not as it has to be.
pub(super) struct Violation {
    pub(super) name: String,
    pub(super) how: &'static str,
    /// Its fingerprint at the start, unless it is new.
    pub(super) was: Option<String>,
}

impl ProtectedSet {
    pub(super) fn new(
        globs: impl IntoIterator<Item = impl AsRef<str>>,
        allows_new: bool,
    ) -> Result<Self, GlobError> {
        let mut globs: Vec<_> =
            globs.into_iter().map(|glob| glob.as_ref().trim().to_owned()).collect();
        globs.sort();
        globs.dedup();
        let patterns = globs.iter().map(|glob| pattern(glob)).collect::<Result<_, _>>()?;
        let name = if allows_new { "protect-existing" } else { "protect" };
        let key = format!("{name}:{:016x}", xxh3_64(globs.join("\0").as_bytes()));
        Ok(Self { globs, patterns, allows_new, needs_checks: false, key })
    }

    /// The run that has the baseline: for a subagent, the outermost one if it can, unless the
    /// subagent works on other files, in a worktree.
    pub(super) fn baseline_run<'a>(&self, run: &'a RunContext) -> &'a RunContext {
        let is_above = run.subagent().is_some() && self.baseline(run.outermost()).is_some();
        if is_above && worktree::root_of(run).is_none() { run.outermost() } else { run }
    }

    pub(super) fn baseline(&self, baseline_run: &RunContext) -> Option<Fingerprints> {
        baseline_run.session().state(&self.key)
    }

    /// The files that it protects, as they are now.
    pub(super) async fn fingerprints(
        &self,
        workspace: &dyn Workspace,
        read_mode: ReadMode,
    ) -> io::Result<Fingerprints> {
        scan(&self.globs, &self.patterns, self.allows_new, workspace, read_mode).await
    }

    async fn scan(
        &self,
        baseline_run: &RunContext,
        read_mode: ReadMode,
    ) -> Result<Fingerprints, BoxError> {
        let scanned = self.fingerprints(&**baseline_run.workspace()?, read_mode).await;
        Ok(scanned.map_err(|error| format!("cannot check the protected files: {error}"))?)
    }

    /// Copies the files and gives their fingerprints, unless this process has the copies.
    pub(super) async fn copy(
        &self,
        baseline_run: &RunContext,
    ) -> Result<Option<Fingerprints>, BoxError> {
        let memory = baseline_run.session().live::<Memory>();
        if lock(&memory.0).copied.contains(&self.key) {
            return Ok(None);
        }
        let now = self.scan(baseline_run, ReadMode::Copying(memory.clone())).await?;
        lock(&memory.0).copied.insert(self.key.clone());
        Ok(Some(now))
    }

    pub(super) async fn violations(
        &self,
        baseline_run: &RunContext,
        read_mode: ReadMode,
    ) -> Result<Vec<Violation>, BoxError> {
        let before = self.baseline(baseline_run).ok_or("the protected files have no baseline")?;
        let now = self.scan(baseline_run, read_mode).await?;
        let altered = before.iter().filter(|&(name, was)| now.get(name) != Some(was));
        memory::store(baseline_run.session(), altered.clone().map(|(_, was)| &**was))?;
        let added = now.keys().filter(|&name| !before.contains_key(name));
        let mut violations = Vec::new();
        for name in altered.map(|(name, _)| name).chain(added) {
            let was = before.get(name);
            let how = match (was, now.get(name)) {
                (_, Some(is))
                    if self.allows_new && only_adds_tests(baseline_run, name, was, is).await =>
                {
                    continue;
                }
                (_, None) => "removed",
                (None, _) => "added",
                _ => "changed",
            };
            violations.push(Violation { name: name.clone(), how, was: was.cloned() });
        }
        Ok(violations)
    }
}

#[cfg(any(feature = "languages", feature = "c-languages"))]
async fn only_adds_tests(
    baseline_run: &RunContext,
    name: &str,
    was: Option<&String>,
    is: &str,
) -> bool {
    use harness_code::__private::{Change, only_adds_tests};

    let (memory, key) = (baseline_run.session().live::<Memory>(), (name.to_owned(), is.to_owned()));
    if let Some(&verdict) = lock(&memory.0).verdicts.get(&key) {
        return verdict;
    }
    let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
    let old = was.and_then(|was| memory::copy(baseline_run.session(), was)).map(text);
    let Ok(workspace) = baseline_run.workspace() else { return false };
    let new =
        workspace.read(name.as_ref(), 0..2 * memory::MAX_FILE_BYTES).await.unwrap_or_default();
    if was.is_some() && (old.is_none() || new.len() as u64 == 2 * memory::MAX_FILE_BYTES) {
        return false;
    }
    let change = Change { path: name.into(), old, new: Some(text(new)), is_untracked: false };
    let verdict = crate::blocking(move || only_adds_tests(&change)).await.unwrap_or(false);
    lock(&memory.0).verdicts.insert(key, verdict);
    verdict
}

/// With no parser, new tests can only be told by their being in new files.
#[cfg(not(any(feature = "languages", feature = "c-languages")))]
async fn only_adds_tests(_: &RunContext, name: &str, was: Option<&String>, _: &str) -> bool {
    was.is_none() && !Path::new(name).ends_with("conftest.py")
}

fn pattern(glob: &str) -> Result<Pattern, GlobError> {
    if glob.starts_with('!') {
        return Err(GlobError::new(glob, "`!` does not make exceptions here"));
    }
    if Path::new(glob).components().any(|part| part == Component::ParentDir) {
        return Err(GlobError::new(
            glob,
            "it holds `..`; give a path from the root, or an absolute one",
        ));
    }
    Pattern::new(glob)
}
