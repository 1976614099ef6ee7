//! How long a snapshot of an unchanged 50,000-file tree takes, beside `git status` there.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use harness_benches::{Worker, median_ms};
use harness_core::hook::{BeforeModel, BeforeTool, HookResult};
use harness_core::{AllowAll, BoxError, Hook, Loop, Task, async_trait, tool_fn};
use harness_tools::{LocalWorkspace, Snapshots};
use serde_json::Value;

const FILES: usize = 50_000;
const ROUNDS: u32 = 31;

type Times = Arc<Mutex<Vec<Duration>>>;

async fn timed<T>(times: &Times, work: impl Future<Output = T>) -> T {
    let started = Instant::now();
    let result = work.await;
    times.lock().unwrap().push(started.elapsed());
    result
}

/// Times the two snapshots of each turn.
struct Timed {
    snapshots: Snapshots,
    before: Times,
    after: Times,
}

#[async_trait]
impl Hook for Timed {
    async fn before_tool(&self, call: &mut BeforeTool) -> HookResult {
        timed(&self.before, self.snapshots.before_tool(call)).await
    }

    async fn before_model(&self, request: &mut BeforeModel) -> HookResult {
        if request.turn() == 1 {
            return Ok(());
        }
        timed(&self.after, self.snapshots.before_model(request)).await
    }
}

/// Runs git without the user's settings, which could make it faster or slower.
fn git(root: &Path, arguments: &str) -> Result<Vec<u8>, BoxError> {
    let output = Command::new("git")
        .args(["-c", "user.name=bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"])
        .args(arguments.split(' '))
        .envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")])
        .current_dir(root)
        .output()?;
    if !output.status.success() {
        return Err(format!("git {arguments}: {}", String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(output.stdout)
}

fn plant_tree(root: &Path) -> Result<(), BoxError> {
    fs::write(root.join(".gitignore"), "/target\nnode_modules/\n*.log\n*.o\n.env\n")?;
    for file in 0..FILES {
        let folder = root.join(format!("package{}/module{}", file / 1000, file / 20));
        fs::create_dir_all(&folder)?;
        fs::write(
            folder.join(format!("file{file}.rs")),
            format!("// line of file {file}\n").repeat(50),
        )?;
    }
    // Neither git nor a snapshot trusts the times of a file that was only just written.
    std::thread::sleep(Duration::from_secs(3));
    for arguments in ["init -q", "add -A", "commit -qm tree", "status"] {
        git(root, arguments)?;
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let (project, state) = (tempfile::tempdir()?, tempfile::tempdir()?);
    plant_tree(project.path())?;

    let [before, after, statuses]: [Times; 3] = Default::default();
    let (root, times) = (project.path().to_owned(), statuses.clone());
    // The tool is `git status`, so each one runs between two snapshots.
    let work = tool_fn("work", "Works.", move |_: Value, _| async move {
        let changes = timed(&times, async { git(&root, "status --porcelain") }).await?;
        assert!(changes.is_empty());
        Ok("clean".into())
    });
    let snapshots = Snapshots::new(state.path());
    let agent = Loop::builder(Worker::new(ROUNDS + 1, 200_000), AllowAll)
        .workspace(LocalWorkspace::new(project.path())?)
        .tool(work)
        .hook(Timed { snapshots, before: before.clone(), after: after.clone() })
        .build()?;
    agent.run(Task::new("Go").session("bench")).await?;

    let [before, after, statuses] =
        [before, after, statuses].map(|times| times.lock().unwrap().clone());
    assert_eq!(statuses.len() as u32, ROUNDS + 1);
    let status = median_ms(&statuses[1..]);
    println!("first snapshot, which copies {FILES} files: {:.0} ms", median_ms(&before[..1]));
    println!("git status: {status:.0} ms");
    for (name, times) in
        [("snapshot before a turn", before), ("snapshot and comparison after it", after)]
    {
        let time = median_ms(&times[1..]);
        println!("{name}: {time:.0} ms, x{:.2}", time / status);
    }
    Ok(())
}
