//! Kills a real process again and again in one run with side effects.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use futures::TryStreamExt;
use harness_context::FileStore;
use harness_core::session::Sessions;

use super::support::*;

const FOLDER: &str = "HARNESS_TEST_KILL_FOLDER";
const LAST: &str = "HARNESS_TEST_KILL_LAST";

/// Calls for effects for ever, or until the last life. No two calls have the same input.
struct StepModel;

#[async_trait]
impl Model for StepModel {
    async fn respond(&self, request: Request) -> Result<Reply, ModelError> {
        check_history(request.messages()).unwrap();
        if std::env::var_os(LAST).is_some() {
            return Ok(done());
        }
        let turn = request.run().session().position();
        let call = |n| json!({"name": format!("{turn}-{n}"), "lane": n % 2});
        Ok((0..3).fold(Reply::new([]), |reply, n| reply.and_call("effect", call(n))))
    }

    fn info(&self) -> ModelInfo {
        ModelInfo::new("tireless").with_context_window(1_500)
    }
}

/// One life of the run, which prints each logged event once it is told of it.
async fn run_until_killed(folder: PathBuf) {
    let effects = folder.join("effects");
    let effect = tool_fn("effect", "Has an effect.", async move |input: Value, context| {
        let name = input["name"].as_str().unwrap();
        File::options()
            .create(true)
            .append(true)
            .open(effects)?
            .write_all(format!("{name}\n").as_bytes())?;
        context.session().set_state("last", &name)?;
        tokio::time::sleep(Duration::from_micros(100)).await;
        Ok(name.into())
    });
    let effect =
        effect.with_effects(|input| Effects::none().writes_resource(input["lane"].to_string()));
    let agent = Loop::builder(StepModel, AllowAll)
        .tool(effect)
        .store(FileStore::new(folder))
        .max_turns(u32::MAX);
    let agent = agent.build().unwrap();
    println!("\nalive");
    let session = agent.sessions().open_or_create("s").await.unwrap();
    let is_new = session.messages().await.unwrap().is_empty();
    let mut run = agent.run(if is_new { task(&session) } else { Task::resume(&session) });
    while let Some(event) = run.next().await {
        if event.logged {
            println!("{}", json!(event));
        }
    }
    run.await.unwrap();
}

fn child(folder: &Path) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .args(["runs::kill::a_killed", "--nocapture"])
        .env(FOLDER, folder)
        .stdout(Stdio::piped());
    command
}

/// `HARNESS_TEST_KILLS` sets how many times the process is killed.
#[tokio::test]
async fn a_killed_run_repeats_no_effect_and_loses_nothing_that_it_acknowledged() {
    if let Some(folder) = std::env::var_os(FOLDER) {
        return run_until_killed(folder.into()).await;
    }
    let folder = tempfile::tempdir().unwrap();
    let (mut rng, mut acknowledged) = (fastrand::Rng::with_seed(3), Vec::<Event>::new());
    for _ in 0..setting("HARNESS_TEST_KILLS", 30) {
        let mut process = child(folder.path()).spawn().unwrap();
        let lines = BufReader::new(process.stdout.take().unwrap()).lines().map(Result::unwrap);
        let mut lines = lines.skip_while(|line| line != "alive");
        let mut printed: Vec<_> = lines.by_ref().take(rng.usize(1..20)).collect();
        std::thread::sleep(Duration::from_micros(rng.u64(..1_500)));
        process.kill().unwrap();
        assert_eq!(process.wait().unwrap().code(), None, "it ended by itself: {printed:?}");
        printed.extend(lines);
        acknowledged.extend(printed.iter().filter_map(|line| serde_json::from_str(line).ok()));
    }
    assert!(child(folder.path()).env(LAST, "1").output().unwrap().status.success());

    let sessions = Sessions::new(FileStore::new(folder.path()));
    let logged: Vec<_> = sessions.events("s", 0).await.unwrap().try_collect().await.unwrap();
    assert!(!acknowledged.is_empty() && acknowledged.iter().all(|event| logged.contains(event)));

    let effects = fs::read_to_string(folder.path().join("effects")).unwrap();
    let happened: BTreeSet<_> = effects.lines().collect();
    assert_eq!(happened.len(), effects.lines().count(), "an effect happened twice");
    let mut open = std::collections::BTreeMap::new();
    for event in logged {
        match event.kind {
            EventKind::Reply { reply, .. } => open
                .extend(reply.message.calls().map(|call| (call.id.clone(), call.input().unwrap()))),
            EventKind::CallFinished { result, .. } => {
                let input = open.remove(&result.id).expect("a second result");
                let has_happened = happened.contains(input["name"].as_str().unwrap());
                assert!(
                    result.status == Interrupted || has_happened == (result.status == Done),
                    "{result:?}"
                );
            }
            _ => {}
        }
    }
    assert!(open.is_empty());
}
