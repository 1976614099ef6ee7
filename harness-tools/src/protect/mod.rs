//! The hook that keeps a run from finishing with protected files changed.

mod scan;
mod snapshot;

use std::path::{Component, Path};

use harness_core::hook::{HookResult, RunEnd, RunStart, Stop};
use harness_core::{BoxError, Hook, RunContext, async_trait};
use xxhash_rust::xxh3::xxh3_64;

use crate::pattern::{GlobError, Pattern};
use scan::{Fingerprints, scan};
pub use snapshot::ProtectedFiles;

/// How many files the model is told of at once.
const MAX_NAMED: usize = 200;

/// Keeps a run from ending as done while a protected file is changed, added or removed, so that a
/// model cannot pass a check by changing the tests.
///
/// Files are compared with how they were when the run started, or when an earlier run of the
/// session started if none has succeeded since. Protect the tests' configuration too.
///
/// ```
/// let protect = harness_tools::Protect::new(["tests/", "conftest.py", "src/**/*.snap"])?;
/// # Ok::<(), harness_tools::GlobError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Protect {
    globs: Vec<String>,
    patterns: Vec<Pattern>,
    /// Where the session keeps the baseline for these globs.
    key: String,
}

impl Protect {
    /// Protects what the globs match, from the workspace's root. A glob with no slash matches at
    /// any depth, and one that matches a folder protects all that is in it.
    pub fn new(globs: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, GlobError> {
        let mut globs: Vec<_> =
            globs.into_iter().map(|glob| glob.as_ref().trim().to_owned()).collect();
        globs.sort();
        globs.dedup();
        let patterns = globs.iter().map(|glob| pattern(glob)).collect::<Result<_, _>>()?;
        let key = format!("protect:{:016x}", xxh3_64(globs.join("\0").as_bytes()));
        Ok(Self { globs, patterns, key })
    }

    async fn fingerprints(&self, context: &RunContext) -> Result<Fingerprints, BoxError> {
        let scanned = scan(&self.globs, &self.patterns, &**context.workspace()?).await;
        Ok(scanned.map_err(|error| format!("cannot check the protected files: {error}"))?)
    }
}

#[async_trait]
impl Hook for Protect {
    fn name(&self) -> &str {
        "protect"
    }

    async fn run_start(&self, run: &mut RunStart) -> HookResult {
        if run.session().state::<Fingerprints>(&self.key).is_some() {
            return Ok(());
        }
        let baseline = self.fingerprints(run).await?;
        if baseline.is_empty() && !self.globs.is_empty() {
            run.warn(format!("no file matches the protected globs: {}", self.globs.join(", ")));
        }
        Ok(run.session().set_state(&self.key, &baseline)?)
    }

    async fn stop(&self, stop: &mut Stop) -> HookResult {
        let baseline =
            stop.session().state(&self.key).ok_or("the protected files have no baseline")?;
        if let Some(complaint) = complaint(&baseline, &self.fingerprints(stop).await?) {
            stop.send_back(complaint);
        }
        Ok(())
    }

    async fn run_end(&self, run: &mut RunEnd) -> HookResult {
        if run.status().is_done() {
            run.session().remove_state(&self.key);
        }
        Ok(())
    }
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

/// What the model must put right, if anything.
fn complaint(before: &Fingerprints, now: &Fingerprints) -> Option<String> {
    let altered = before.iter().filter_map(|(name, was)| match now.get(name) {
        None => Some(("removed", name)),
        Some(is) => (is != was).then_some(("changed", name)),
    });
    let added = now.keys().filter(|&name| !before.contains_key(name)).map(|name| ("added", name));
    let mut lines: Vec<_> =
        altered.chain(added).map(|(how, name)| format!("- {how}: {name}")).collect();
    if lines.len() > MAX_NAMED {
        let more = lines.drain(MAX_NAMED..).count();
        lines.push(format!("- and {more} more"));
    }
    (!lines.is_empty()).then(|| {
        format!(
            "These files are protected, and the work is not done while they differ:\n{}\nPut each back exactly as it was, delete those that were added, and solve the task without changing them.",
            lines.join("\n")
        )
    })
}
