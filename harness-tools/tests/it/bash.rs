//! Bash: commands, their directory, and background jobs.

use harness_core::{Effects, Tool};
use harness_tools::Bash;
use serde_json::json;

use crate::support::{Project, assert_has, until};

async fn bash(project: &Project, line: &str) -> Result<String, String> {
    project.call(Bash::new(), json!({"command": line})).await
}

async fn start(project: &Project, line: &str) -> String {
    project.ok(Bash::new(), json!({"command": line, "run_in_background": true})).await
}

#[tokio::test]
async fn a_command_behaves_as_in_plain_bash() {
    let project = Project::new();
    for (line, expected) in [
        ("echo a; echo b >&2; echo c", Ok("a\nb\nc")),
        ("true", Ok("[no output]")),
        ("echo $# \"it's\" # comment", Ok("0 it's")),
        ("cat <<'EOF'\n$x\nEOF", Ok("$x")),
        ("printf 'a\\377b'", Ok("a\u{fffd}b")),
        ("echo no; exit 3", Err("no\n[exit code 3]")),
        ("set -eu; false; echo unreached", Err("[exit code 1]")),
        ("trap 'echo bye' EXIT; (exit 4)", Err("bye\n[exit code 4]")),
        ("exec echo replaced", Ok("replaced")),
    ] {
        assert_eq!(
            bash(&project, line).await.as_deref().map_err(String::as_str),
            expected,
            "{line}"
        );
    }
    assert_has(&bash(&project, "echo 'open").await.unwrap_err(), &["exit code 2"]);
    assert!(!bash(&project, "set -x; true").await.unwrap().contains("harness"));
    assert_has(&bash(&project, &"#".repeat(200_000)).await.unwrap_err(), &["128 KiB"]);
    assert_has(
        &project.err(Bash::new(), json!({"command": "true", "job_id": 1})).await,
        &["either"],
    );
}

#[tokio::test]
async fn the_directory_carries_over_within_a_session() {
    let project = Project::new();
    project.put("a b/c/here", "");
    assert_has(&bash(&project, "cd 'a b'").await.unwrap(), &["directory is now", "a b"]);
    bash(&project, "cd c; exit 1").await.unwrap_err();
    assert_eq!(bash(&project, "ls").await.unwrap(), "here");
    assert_eq!(bash(&project.another_session(), "ls").await.unwrap(), "a b");
    let input = serde_json::from_value(json!({"command": "ls"})).unwrap();
    assert_eq!(
        Bash::new().effects(&input, &project.run.tool_context()),
        Effects::none().runs("ls", "a b/c")
    );

    std::fs::remove_dir_all(project.path("a b/c")).unwrap();
    assert_has(&bash(&project, "touch stray").await.unwrap_err(), &["nothing was run"]);
    assert_eq!(bash(&project, "ls").await.unwrap(), "a b");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn what_a_command_leaves_running_lives_until_the_session_closes() {
    for child in ["sleep 300", "setsid sleep 300", "while :; do echo more; sleep 0.01; done"] {
        let project = Project::new();
        assert_has(
            &bash(&project, &format!("{child} & echo $! > child; echo up")).await.unwrap(),
            &["up", "job 1"],
        );
        bash(&project, "kill -0 $(cat child)").await.unwrap();
        let next = project.another_session();
        drop(project);
        next.wait_for_death_of(&["child"]).await;
    }
}

#[tokio::test]
async fn a_timeout_and_a_cancellation_stop_the_command() {
    let project = Project::new();
    let error =
        project.err(Bash::new(), json!({"command": "trap '' TERM; yes", "timeout": 200})).await;
    assert!(error.len() < 4_200_000);
    assert_has(&error, &["timed out after 200ms"]);

    tokio::select! {
        _ = bash(&project, "sleep 300 & echo $! > child; touch ready; wait") => panic!("it ended by itself"),
        () = until(|| project.path("ready").exists()) => {}
    }
    project.wait_for_death_of(&["child"]).await;

    let endless = serde_json::from_value(json!({"command": "true", "timeout": u64::MAX})).unwrap();
    assert!(Bash::new().timeout(&endless).unwrap().as_secs() <= 630);
}

#[tokio::test]
async fn a_flood_gives_its_head_its_tail_and_the_amount_dropped() {
    let project = Project::new();
    let flood = "echo first; yes | head -c 5000000; echo last";
    let foreground = bash(&project, flood).await.unwrap();
    start(&project, &format!("{flood}; touch ready; sleep 300")).await;
    until(|| project.path("ready").exists()).await;
    for output in [foreground, project.ok(Bash::new(), json!({"job_id": 1, "kill": true})).await] {
        assert!(output.starts_with("first\n") && output.len() < 4_200_000);
        assert_has(&output, &["[805707 bytes dropped]", "y\nlast"]);
    }
}

#[tokio::test]
async fn nothing_waits_for_a_person() {
    let project = Project::new();
    assert_eq!(bash(&project, "cat; read x || echo empty").await.unwrap(), "empty");
    assert_has(
        &bash(&project, "read x < /dev/tty").await.unwrap_err(),
        &["/dev/tty", "exit code 1"],
    );
    let git = "git -c user.name=n -c user.email=n@example.com -c commit.gpgsign=false -c core.editor='sleep 300' -c core.pager='sleep 300'";
    let commit = bash(&project, &format!("git init -q && {git} commit --allow-empty")).await;
    assert_has(&commit.unwrap_err(), &["exit code 1"]);
    let log = bash(
        &project,
        &format!("{git} commit -q --allow-empty -m hello && {git} -p log --format=%s"),
    )
    .await;
    assert_eq!(log.unwrap(), "hello");
}

#[tokio::test]
async fn a_job_is_polled_for_new_output_until_it_ends() {
    let project = Project::new();
    let poll = |timeout: u64| project.ok(Bash::new(), json!({"job_id": 1, "timeout": timeout}));
    assert_eq!(
        start(&project, "echo one; until [ -e go ]; do sleep 0.02; done; exit 7").await,
        "Started job 1."
    );
    assert!(poll(60_000).await.starts_with("one\n[job 1 still running after"));
    let (first, second) = (poll(10).await, poll(10).await);
    assert_has(&first, &["no new output"]);
    assert_ne!(first, second, "honest polling does not look like a stall");

    assert_has(
        &project.another_session().err(Bash::new(), json!({"job_id": 1})).await,
        &["no job 1"],
    );
    project.put("go", "");
    assert_has(&poll(60_000).await, &["ended: exit code 7"]);
    assert_has(&project.err(Bash::new(), json!({"job_id": 1})).await, &["no job 1"]);
}

#[tokio::test]
async fn jobs_are_limited_and_can_be_stopped() {
    let project = Project::new();
    start(&project, "sleep 300 & echo $! > child; touch ready; wait").await;
    for _ in 1..32 {
        start(&project, "sleep 300").await;
    }
    assert_has(
        &project.err(Bash::new(), json!({"command": "true", "run_in_background": true})).await,
        &["32 jobs"],
    );
    until(|| project.path("ready").exists()).await;
    assert_has(&project.ok(Bash::new(), json!({"job_id": 1, "kill": true})).await, &["stopped"]);
    project.wait_for_death_of(&["child"]).await;
    assert_eq!(start(&project, "true").await, "Started job 33.");
}
