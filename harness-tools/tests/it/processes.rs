//! The processes that a local workspace starts, and how they end.

use std::time::Duration;

use harness_core::workspace::{Command, Exit, Workspace};

use crate::support::{Project, until};

/// Starts children in the group, in a group of their own and in a session of their own.
const FAMILY: &str = r#"
    child='trap "" TERM; echo $$ > $0; exec sleep 300'
    sh -c "$child" plain &
    timeout 300 sh -c "$child" grouped &
    setsid sh -c "$child" detached >/dev/null 2>&1 &
    until [ -s plain ] && [ -s grouped ] && [ -s detached ]; do sleep 0.05; done
"#;
const CHILDREN: [&str; 3] = ["plain", "grouped", "detached"];

/// This test program again, running only [`as_a_separate_program`].
fn separate_program(project: &Project, line: &str) -> std::process::Command {
    let mut program = std::process::Command::new(std::env::current_exe().unwrap());
    program.args(["--ignored", "--exact", "processes::as_a_separate_program"]);
    program
        .env("TEST_ROOT", project.root())
        .env("TEST_LINE", line)
        .stdout(std::process::Stdio::null());
    program
}

#[tokio::test]
#[ignore = "other tests run it as a child process"]
async fn as_a_separate_program() {
    let (Ok(root), Ok(line)) = (std::env::var("TEST_ROOT"), std::env::var("TEST_LINE")) else {
        return;
    };
    let workspace =
        harness_tools::LocalWorkspace::new(root).unwrap().hide_env("MINE").pass_env("GROQ_API_KEY");
    assert!(workspace.run(Command::shell(line)).await.unwrap().success());
}

#[tokio::test]
async fn a_command_takes_input_variables_and_arguments_without_a_shell() {
    let project = Project::new();
    project.put("sub/x", "");
    let script = r#"wc -c | tr -d ' '; echo "$1 $GREETING $(ls)"; echo oops >&2; exit 3"#;
    let command = Command::program("sh", ["-c", script, "sh", "$(a) 'b'"])
        .with_stdin(vec![b'x'; 1 << 20])
        .with_env("GREETING", "hi")
        .with_dir("sub")
        .with_separate_stderr();
    let finished = project.workspace.run(command).await.unwrap();
    assert_eq!(finished.exit, Exit::Code(3));
    assert_eq!(finished.output.stderr.to_bytes(), b"oops\n");
    assert_eq!(finished.to_string(), "1048576\n$(a) 'b' hi x\noops\n[exit code 3]");
}

#[tokio::test]
async fn unread_input_signals_and_missing_programs_are_reported() {
    let workspace = Project::new();
    let run = |command| workspace.workspace.run(command);
    assert!(run(Command::shell("true").with_stdin(vec![0; 1 << 20])).await.unwrap().success());
    assert_eq!(run(Command::shell("kill -9 $$")).await.unwrap().exit, Exit::Signal(9));
    let error = run(Command::program("no-such-program", [""; 0])).await.unwrap_err();
    assert!(error.to_string().contains("no-such-program"));
}

#[test]
fn provider_keys_are_not_inherited() {
    let project = Project::new();
    let mut program = separate_program(
        &project,
        "echo $OPENAI_API_KEY,$ANTHROPIC_AUTH_TOKEN,$MINE,$GROQ_API_KEY,$OTHER > seen",
    );
    let names = ["OPENAI_API_KEY", "ANTHROPIC_AUTH_TOKEN", "MINE", "GROQ_API_KEY", "OTHER"];
    assert!(program.envs(names.map(|name| (name, "x"))).status().unwrap().success());
    assert_eq!(project.text("seen"), ",,,x,x\n");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_finished_run_leaves_no_process() {
    let project = Project::new();
    assert!(project.workspace.run(Command::shell(FAMILY)).await.unwrap().success());
    project.wait_for_death_of(&CHILDREN).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn dropping_a_process_kills_all_that_it_started() {
    let project = Project::new();
    let process = project
        .workspace
        .spawn(Command::shell(format!("{FAMILY} touch ready; wait")))
        .await
        .unwrap();
    until(|| project.path("ready").exists()).await;
    assert!(process.is_running().await);
    drop(process);
    project.wait_for_death_of(&CHILDREN).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn commands_die_with_a_harness_that_is_killed() {
    let project = Project::new();
    let mut harness =
        separate_program(&project, &format!("{FAMILY} touch ready; wait")).spawn().unwrap();
    until(|| project.path("ready").exists()).await;
    harness.kill().unwrap();
    harness.wait().unwrap();
    project.wait_for_death_of(&CHILDREN).await;
}

#[tokio::test]
async fn a_timeout_keeps_the_output_and_kills_children_that_ignore_it() {
    let project = Project::new();
    let line = "trap '' TERM; echo started; sleep 300 & echo $! > child; touch ready; wait";
    let process = project.workspace.spawn(Command::shell(line)).await.unwrap();
    until(|| project.path("ready").exists()).await;
    let finished = process.finish(Duration::from_millis(10)).await.unwrap();
    assert_eq!(finished.to_string(), "started\n[timed out after 10ms and was stopped]");
    project.wait_for_death_of(&["child"]).await;
}

#[tokio::test]
async fn output_keeps_its_head_and_tail() {
    let project = Project::new();
    let command =
        Command::shell("printf abcd; head -c 1000000 /dev/zero; printf wxyz").with_output_limit(8);
    assert_eq!(
        project.workspace.run(command).await.unwrap().to_string(),
        "abcd\n[1000000 bytes dropped]\nwxyz"
    );
}
