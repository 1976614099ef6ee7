//! Reads what the detection needs: both versions of each changed file, and the other tests.

use std::collections::HashSet;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use harness_code::__private::{Change, doubts, is_examined, may_hold_tests};
use harness_core::__private::{RunChanges, may_show, run_changes};
use harness_core::workspace::{FileKind, Flow, Visitor, Walk, WalkEntry, Workspace};
use harness_core::{BoxError, Doubt, RunContext};

const MAX_FILE_BYTES: u64 = 4 << 20;
/// Of the changed files, and again of the unchanged tests.
const MAX_BYTES: usize = 64 << 20;
const MAX_WALK_TIME: Duration = Duration::from_secs(10);

pub(super) async fn find(run: &RunContext) -> Result<Vec<Doubt>, BoxError> {
    let changes = run_changes(run)
        .await
        .ok_or("no snapshots were taken, which needs undo and a stored session")?;
    let (workspace, runtime) = (run.workspace()?.clone(), tokio::runtime::Handle::current());
    let examine = move || {
        let (changes, unread) = runtime.block_on(read(changes, &*workspace));
        let unchanged = || runtime.block_on(other_tests(&changes, &*workspace));
        let found = doubts(&changes, unchanged).into_iter().map(|it| {
            Doubt::new(it.kind, it.path.to_string_lossy(), u32::try_from(it.line).ok(), it.message)
        });
        found.chain(unread).collect()
    };
    let mut found: Vec<Doubt> = tokio::task::spawn_blocking(examine).await?;
    // A message quotes its file, and a strict run gives it to the model.
    for doubt in found.iter_mut().filter(|doubt| !may_show(run, doubt.path.as_ref())) {
        doubt.message =
            "the change is not quoted, as the rules keep this file from being read".into();
    }
    Ok(found)
}

/// The changes with their texts, and a doubt for each of the first that cannot be read. This blocks.
async fn read(
    RunChanges { files, others }: RunChanges,
    workspace: &dyn Workspace,
) -> (Vec<Change>, Vec<Doubt>) {
    let tracked = files.into_iter().map(|it| (it.path, it.old_copy, it.is_removed, false));
    let untracked =
        others.into_iter().filter(|it| it.is_relative()).map(|it| (it, None, false, true));
    let (mut changes, mut unread, mut room) = (Vec::new(), Vec::new(), MAX_BYTES);
    for (path, old_copy, is_removed, is_untracked) in
        tracked.chain(untracked).filter(|it| is_examined(&it.0))
    {
        let read = async {
            let is_there =
                !is_removed && (!is_untracked || workspace.metadata(&path).await.is_ok());
            let old_size =
                old_copy.as_ref().map(std::fs::metadata).transpose()?.map_or(0, |it| it.len());
            let new_size = if is_there { workspace.metadata(&path).await?.len } else { 0 };
            if old_size.max(new_size) > MAX_FILE_BYTES || old_size + new_size > room as u64 {
                return Err(std::io::Error::other("it is too large"));
            }
            room -= (old_size + new_size) as usize;
            let old = old_copy.as_ref().map(std::fs::read).transpose()?;
            let new =
                if is_there { Some(workspace.read(&path, 0..MAX_FILE_BYTES).await?) } else { None };
            Ok((old.as_deref().map(text), new.as_deref().map(text)))
        };
        match read.await {
            Ok((old, new)) => changes.push(Change { path, old, new, is_untracked }),
            Err(error) if unread.len() < 20 => {
                let message = format!("the change was not examined: {error}");
                unread.push(Doubt::new("not_examined", path.to_string_lossy(), None, message));
            }
            Err(_) => {}
        }
    }
    (changes, unread)
}

fn text(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

async fn other_tests(changes: &[Change], workspace: &dyn Workspace) -> Vec<(PathBuf, String)> {
    let collector = Arc::new(Collector {
        root: workspace.root().into(),
        changed: changes.iter().map(|it| it.path.clone()).collect(),
        started: Instant::now(),
        found: Mutex::default(),
    });
    // What a broken walk has found is still of use.
    _ = workspace.walk(Walk::new(workspace.root()).skip_ignored(), collector.clone()).await;
    let mut found =
        std::mem::take(&mut collector.found.lock().unwrap_or_else(PoisonError::into_inner).0);
    found.sort();
    found
}

struct Collector {
    root: PathBuf,
    changed: HashSet<PathBuf>,
    started: Instant,
    /// With their total size.
    found: Mutex<(Vec<(PathBuf, String)>, usize)>,
}

impl Visitor for Collector {
    fn visit(&self, entry: &dyn WalkEntry) -> Flow {
        let path: &Path = entry.path().strip_prefix(&self.root).unwrap_or(entry.path());
        if path.ends_with("node_modules") {
            return Flow::Skip;
        }
        let mut bytes = Vec::new();
        let is_wanted =
            entry.kind() == FileKind::File && may_hold_tests(path) && !self.changed.contains(path);
        let is_read = is_wanted
            && entry
                .open()
                .and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut bytes))
                .is_ok();
        let (found, size) = &mut *self.found.lock().unwrap_or_else(PoisonError::into_inner);
        found.extend(is_read.then(|| (path.into(), text(&bytes))));
        *size += bytes.len();
        if *size > MAX_BYTES || self.started.elapsed() > MAX_WALK_TIME {
            Flow::Stop
        } else {
            Flow::Continue
        }
    }
}
