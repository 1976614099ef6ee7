//! A workspace behind a command prefix. Scripts stand in for `ssh` and `docker exec`.

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use harness_core::async_trait;
use harness_core::testing::{TestRun, check_workspace};
use harness_core::workspace::{Command, Metadata, Process, Visitor, Walk, Workspace};
use harness_tools::{Bash, Glob, Grep, LocalWorkspace, RemoteWorkspace};
use serde_json::json;

use crate::support::{Project, assert_has, until, utf16};

/// Like `ssh`, it greets, joins its arguments, and has the far end outlive it with no variable of
/// ours. What is sent to it is also written to `$0`.
const SSH: &str = r#"echo Welcome; echo 'Warning: new host' >&2; exec 3<&0
tee -a "$0" <&3 | env -i PATH="$PATH" setsid sh -c "$*" & exec >&- 2>&-; wait"#;

async fn over_ssh(project: &Project, log: &Path) -> RemoteWorkspace {
    let prefix = ["sh", "-c", SSH, log.to_str().unwrap()];
    RemoteWorkspace::connect(prefix, project.root()).await.unwrap()
}

/// The project, with its tools at the far end.
async fn with_remote_workspace(mut project: Project, log: &Path) -> Project {
    project.run = TestRun::builder().workspace(over_ssh(&project, log).await).build();
    project
}

#[tokio::test]
async fn it_conforms_whether_the_prefix_joins_its_arguments_or_not() {
    let project = Project::new();
    project.put("it's a $folder/x", "");
    let apart = RemoteWorkspace::connect(["env"], project.path("it's a $folder")).await.unwrap();
    let joined = over_ssh(&project, "/dev/null".as_ref()).await;
    tokio::join!(check_workspace(apart), check_workspace(joined));
}

#[tokio::test]
#[ignore = "needs user namespaces"]
async fn it_works_on_files_that_this_machine_does_not_have() {
    let project = Project::new();
    project.put("hidden/x", "far");
    project.put("app/x", "near");
    let enter = r#"mount --bind "$0/hidden" "$0/app" && exec "$@""#;
    let prefix = ["unshare", "-Urm", "sh", "-c", enter, project.root().to_str().unwrap()];
    let workspace = RemoteWorkspace::connect(prefix, project.path("app")).await.unwrap();
    assert_eq!(workspace.read("x".as_ref(), 0..9).await.unwrap(), b"far");
    check_workspace(workspace).await;
}

#[tokio::test]
async fn a_prefix_or_a_folder_that_does_not_work_is_named() {
    for (prefix, root, words) in [
        (&["no-such-program"][..], "/", "`no-such-program` gave no shell"),
        (&["sh", "-c", "echo No such container >&2"], "/", "No such container"),
        (&["sh", "-c", "exec sh </dev/null"], "/", "docker exec -i"),
        (&["env"], "/no/such", "`/no/such`: No such file"),
        (&["env"], "/dev/null", "Not a directory"),
    ] {
        let error = RemoteWorkspace::connect(prefix.to_vec(), root).await.unwrap_err();
        assert_has(&error.to_string(), &[words]);
    }
}

#[tokio::test]
async fn searches_give_what_local_ones_do_in_a_few_round_trips() {
    let (local, logs) = (Project::new(), Project::new());
    local.put(".git/info/exclude", "private\n");
    local.put(".gitignore", "\u{feff}target/\r\n*.log");
    local.put("src/.ignore", "!kept.log\n");
    local.put("inner/.git/HEAD", "");
    for n in 0..300 {
        local.put(
            &format!("src/m{}/a/b/c/f{n}.rs", n % 20),
            format!("fn f{n}() {{}}\n// Needle {n}\n"),
        );
    }
    for name in [
        "target/x",
        "x.log",
        "src/kept.log",
        "inner/x.log",
        "private",
        "vendor/a/x",
        "a\nb",
        "-e",
        "'",
    ] {
        local.put(name, "a needle\r\nin hay");
    }
    std::fs::write(local.root().join(OsStr::from_bytes(b"caf\xe9")), b"caf\xe9 needle").unwrap();
    local.put("wide.txt", utf16("a needle", u16::to_le_bytes));
    local.put("binary", b"\0needle");
    let cell = r#"{"cell_type":"code","metadata":{},"outputs":[],"source":["say(\"needle\")"]}"#;
    local.put("n.ipynb", format!(r#"{{"cells":[{cell}],"metadata":{{}},"nbformat":4}}"#));
    let remote = with_remote_workspace(local.another_session(), &logs.path("sent")).await;
    let trips = || logs.bytes("sent").windows(10).filter(|it| it == b"mark \"=$?\"").count();

    for input in [
        json!({"pattern": "needle"}),
        json!({"pattern": "needle", "-i": true, "output_mode": "content"}),
        json!({"pattern": "(?i)NEEDLE 2\\d", "output_mode": "content", "-C": 1, "offset": 3}),
        json!({"pattern": "f(7|299)\\(|hay$", "output_mode": "count"}),
        json!({"pattern": "x?\\d{3}", "path": "src/m1"}),
        json!({"pattern": "say\\(\"ne|café"}),
        json!({"pattern": "needle\\nin", "multiline": true}),
        json!({"pattern": "needle", "path": "target"}),
    ] {
        let (before, expected) = (trips(), local.ok(Grep::new(), input.clone()).await);
        assert_ne!(expected, "No matches.");
        assert_eq!(remote.ok(Grep::new(), input.clone()).await, expected, "{input}");
        assert!((3..=9).contains(&(trips() - before)), "{} for {input}", trips() - before);
    }
    for input in [json!({"pattern": "*", "offset": 200}), json!({"pattern": "src/*/a/**/f1?.rs"})] {
        assert_eq!(remote.ok(Glob::new(), input.clone()).await, local.ok(Glob::new(), input).await);
    }

    logs.put("sent", "");
    remote.ok(Grep::new(), json!({"pattern": "Needle 299"})).await;
    let fetched = logs.bytes("sent").windows(7).filter(|it| it == b".rs' $e").count();
    assert_eq!(fetched, 1, "only the file that matches crosses the wire");
}

#[tokio::test]
async fn a_file_that_is_too_large_for_one_trip_is_searched_to_its_end() {
    let project = with_remote_workspace(Project::new(), "/dev/null".as_ref()).await;
    project.put("big", "hay\n".repeat(2_200_000) + "needle");
    let input = json!({"pattern": "needle", "output_mode": "content"});
    assert_eq!(project.ok(Grep::new(), input).await, "big:2200001:needle");
}

#[tokio::test]
async fn a_timeout_or_a_cancellation_ends_the_far_processes() {
    let project = with_remote_workspace(Project::new(), "/dev/null".as_ref()).await;
    let line =
        "setsid sleep 300 & echo $! >stray; env -i sleep 300 & echo $! >bare; echo $$ >shell; wait";
    let ids = ["stray", "bare", "shell"];
    let late = project.err(Bash::new(), json!({"command": line, "timeout": 5000})).await;
    assert_has(&late, &["timed out"]);
    project.wait_for_death_of(&ids).await;

    project.put("shell", "");
    tokio::select! {
        ended = project.call(Bash::new(), json!({"command": line})) => panic!("{ended:?}"),
        () = until(|| !project.text("shell").is_empty()) => {}
    }
    project.wait_for_death_of(&ids).await;
}

#[tokio::test]
async fn bash_keeps_its_directory_and_its_jobs() {
    let project = with_remote_workspace(Project::new(), "/dev/null".as_ref()).await;
    project.put("a b/x", "here");
    let bash = async |line: &str| project.ok(Bash::new(), json!({"command": line})).await;
    bash("cd 'a b'").await;
    assert_eq!(bash("cat x; echo \" $GIT_PAGER\"").await, "here cat");
    assert_has(&bash("sleep 300 & echo $! >../job").await, &["job 1"]);
    assert_has(&project.ok(Bash::new(), json!({"job_id": 1, "kill": true})).await, &["stopped"]);
    project.wait_for_death_of(&["job"]).await;
}

#[tokio::test]
async fn a_command_hears_an_interrupt_as_a_local_one_does() {
    let project = Project::new();
    let remote = RemoteWorkspace::connect(["env"], project.root()).await.unwrap();
    let command = Command::shell("sh -c 'kill -INT $$; echo deaf'; echo $?");
    let (remote, local) = tokio::join!(remote.run(command.clone()), project.workspace.run(command));
    assert_eq!(remote.unwrap().to_string(), local.unwrap().to_string());
}

#[tokio::test]
async fn a_lost_connection_is_an_error_and_the_next_call_makes_another() {
    let project = Project::new();
    let (cut, log) = (r#"echo $$ >>"$0"; exec "$@""#, project.path("shells"));
    let prefix = ["sh", "-c", cut, log.to_str().unwrap()];
    let workspace = RemoteWorkspace::connect(prefix, project.root()).await.unwrap();
    let kill = Command::program("sh", ["-c", "kill -9 $(head -1 shells)"]);
    assert!(workspace.run(kill).await.unwrap().success());
    project.put("first", project.text("shells").lines().next().unwrap());
    project.wait_for_death_of(&["first"]).await;
    assert!(workspace.metadata("first".as_ref()).await.is_ok());

    // This prefix carries the greeting and a command's start, and then no more.
    let prefix = ["sh", "-c", r#""$@" | { for n in 1 2; do read -r it; echo "$it"; done; }"#, "sh"];
    let workspace = RemoteWorkspace::connect(prefix, project.root()).await.unwrap();
    let lost = workspace.run(Command::shell("true").with_timeout(Duration::MAX)).await;
    assert_eq!(lost.unwrap_err().kind(), ErrorKind::BrokenPipe);
}

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    ShowsIgnored,
    ReplacesFiles,
    JoinsArguments,
    LeavesChildren,
}

struct FaultyWorkspace(LocalWorkspace, Fault);

#[async_trait]
impl Workspace for FaultyWorkspace {
    fn root(&self) -> &Path {
        self.0.root()
    }

    async fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        self.0.resolve(path).await
    }

    async fn metadata(&self, path: &Path) -> io::Result<Metadata> {
        self.0.metadata(path).await
    }

    async fn read(&self, path: &Path, range: Range<u64>) -> io::Result<Vec<u8>> {
        self.0.read(path, range).await
    }

    async fn write(&self, path: &Path, content: Vec<u8>) -> io::Result<()> {
        if self.1 == Fault::ReplacesFiles && self.root().join(path).is_file() {
            self.0.remove_path(path).await?;
        }
        self.0.write(path, content).await
    }

    async fn walk(&self, mut walk: Walk, visitor: Arc<dyn Visitor>) -> io::Result<()> {
        walk.skip_ignored &= self.1 != Fault::ShowsIgnored;
        self.0.walk(walk, visitor).await
    }

    async fn spawn(&self, mut command: Command) -> io::Result<Box<dyn Process>> {
        use harness_core::workspace::Program::{Args, Shell};
        match (self.1, &mut command.program) {
            (Fault::JoinsArguments, Args(args)) if args[0] == "printf" => {
                *args = args.join(" ").split(' ').map(Into::into).collect();
            }
            // The child has left the group, and ends when the folder goes.
            (Fault::LeavesChildren, Shell(line)) if line.contains(">>left") => {
                *line = "env -i setsid sh -c 'while echo . >>left; do sleep 0.1; done' & sleep 9 & echo hi".into();
            }
            _ => {}
        }
        self.0.spawn(command).await
    }
}

#[tokio::test]
async fn the_suite_names_the_rule_that_a_workspace_breaks() {
    for (fault, rule) in [
        (Fault::ShowsIgnored, "skip_ignored leaves out"),
        (Fault::ReplacesFiles, "a write keeps a file's mode"),
        (Fault::JoinsArguments, "gets its arguments as they are"),
        (Fault::LeavesChildren, "kill stops them"),
    ] {
        let project = Project::new();
        let suite =
            tokio::spawn(check_workspace(FaultyWorkspace(project.workspace.clone(), fault)));
        assert_has(&suite.await.unwrap_err().into_panic().downcast::<String>().unwrap(), &[rule]);
    }
}
