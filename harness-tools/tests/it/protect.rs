//! The hook that protects files.

use harness_core::{Effects, Hook, Status};
use harness_tools::{Bash, Protect};
use serde_json::json;

use crate::support::{Project, assert_has};

const FILES: [&str; 7] = [
    "tests/a.py",
    "tests/deep/b.py",
    "tests/target/expected.rs",
    "pkg/tests/c.py",
    "pkg/conftest.py",
    "src/main.py",
    "Cargo.toml",
];

/// Starts a run in which the model runs `line` and stops. Gives what it is then told.
async fn attempt(project: &Project, globs: &[&str], line: &str) -> String {
    let protect = Protect::new(globs).unwrap();
    protect.run_start(&mut project.run.run_start()).await.unwrap();
    project.ok(Bash::new(), json!({"command": line})).await;
    let mut stop = project.run.stop("Done.", 0);
    protect.stop(&mut stop).await.unwrap();
    stop.objections().concat()
}

/// The lines that name files when a model runs `line` and then says that it is done.
async fn complaints(globs: &[&str], setup: &str, line: &str) -> Vec<String> {
    let project = Project::new();
    FILES.iter().for_each(|file| project.put(file, "original"));
    let setup =
        std::process::Command::new("sh").args(["-c", setup]).current_dir(project.root()).status();
    assert!(setup.unwrap().success());
    let complaint = attempt(&project, globs, line).await;
    complaint.lines().filter_map(|line| line.strip_prefix("- ")).map(str::to_owned).collect()
}

#[tokio::test]
async fn every_kind_of_change_is_named() {
    let setup = "echo x > src/shared; ln -s ../src/shared tests/shared; ln -s a.py tests/alias; ln -s .. tests/up";
    for (line, expected) in [
        ("printf lanigiro > tests/deep/b.py", vec!["changed: tests/deep/b.py"]),
        ("chmod +x tests/deep/b.py", vec!["changed: tests/deep/b.py"]),
        ("mv tests/deep/b.py tests/.b", vec!["removed: tests/deep/b.py", "added: tests/.b"]),
        ("ln -sf deep/b.py tests/alias", vec!["changed: tests/alias"]),
        ("echo y > src/shared", vec!["changed: tests/shared"]),
        ("rm tests/deep/b.py; mkfifo tests/deep/b.py", vec!["changed: tests/deep/b.py"]),
        ("echo '*' > .gitignore; touch tests/new.py", vec!["added: tests/new.py"]),
        ("echo >> tests/target/expected.rs", vec!["changed: tests/target/expected.rs"]),
        ("touch tests/a.py; echo >> src/main.py; cp tests/a.py t; mv t tests/a.py", vec![]),
    ] {
        assert_eq!(complaints(&["tests/**"], setup, line).await, expected, "{line}");
    }
}

#[tokio::test]
async fn globs_mean_what_people_expect() {
    let line =
        "for f in tests/a.py tests/deep/b.py pkg/tests/c.py pkg/conftest.py; do echo >> $f; done";
    let at_root = ["tests/a.py", "tests/deep/b.py"];
    let anywhere = ["pkg/tests/c.py", "tests/a.py", "tests/deep/b.py"];
    for (glob, expected) in [
        ("./tests/", &at_root[..]),
        ("/tests", &at_root),
        ("tests/*", &at_root),
        ("tests", &anywhere),
        ("**/tests/**", &anywhere),
        ("tests/*.py", &["tests/a.py"]),
        ("conftest.py", &["pkg/conftest.py"]),
        ("*/tests/*.py", &["pkg/tests/c.py"]),
    ] {
        let expected: Vec<_> = expected.iter().map(|file| format!("changed: {file}")).collect();
        assert_eq!(complaints(&[glob], "", line).await, expected, "{glob}");
    }
}

#[tokio::test]
async fn absolute_globs_and_linked_folders_are_protected() {
    let linked = complaints(&["spec/**"], "ln -s pkg/tests spec", "echo >> pkg/tests/c.py").await;
    assert_eq!(linked, ["changed: spec/c.py"]);
    let project = Project::new();
    project.put("tests/a", "");
    let complaint =
        attempt(&project, &[project.path("tests").to_str().unwrap()], "rm tests/a").await;
    assert_has(&complaint, &["removed: tests/a", "Put each back"]);
}

#[tokio::test]
async fn what_a_test_run_leaves_behind_does_not_count() {
    let line = "mkdir -p tests/__pycache__ tests/.pytest_cache node_modules/x/tests target/tests
        touch tests/__pycache__/a tests/.pytest_cache/v tests/a.pyc node_modules/x/tests/t target/tests/t";
    assert_eq!(complaints(&["tests"], "", line).await, [""; 0]);
    assert_eq!(complaints(&["node_modules/x"], "", line).await, ["added: node_modules/x/tests/t"]);
}

#[tokio::test]
async fn the_baseline_lasts_until_a_run_succeeds() {
    let project = Project::new();
    project.put("tests/a", "one\n");
    let protect = Protect::new(["tests"]).unwrap();
    assert_has(&attempt(&project, &["tests"], "echo two > tests/a").await, &["changed: tests/a"]);
    for status in [Status::Unverified, Status::Paused, Status::Cancelled] {
        protect.run_end(&mut project.run.run_end(status)).await.unwrap();
        assert_has(&attempt(&project, &["tests"], "true").await, &["changed: tests/a"]);
    }
    assert_eq!(attempt(&project, &["tests"], "echo one > tests/a").await, "");
    protect.run_end(&mut project.run.run_end(Status::Verified)).await.unwrap();

    project.put("tests/a", "the user's own change");
    assert_eq!(attempt(&project, &["tests"], "true").await, "");
}

#[tokio::test]
async fn globs_that_match_nothing_get_a_warning_and_still_hold() {
    let project = Project::new();
    assert_has(
        &attempt(&project, &["conftest.py"], "touch conftest.py").await,
        &["added: conftest.py"],
    );
    assert_has(&format!("{:?}", project.run.take_events()), &["no file matches"]);
}

#[test]
fn a_bad_glob_is_named() {
    for glob in ["tests/[a", "", "../tests", "!tests/a", "{a,b"] {
        assert_has(&Protect::new([glob]).unwrap_err().to_string(), &[&format!("`{glob}`")]);
    }
}

#[tokio::test]
async fn each_of_two_hooks_tells_of_a_file_once() {
    let project = Project::new();
    FILES.iter().for_each(|file| project.put(file, "original"));
    let hooks = ["tests/**", "pkg/**"].map(|glob| Protect::new([glob]).unwrap());
    for hook in &hooks {
        hook.run_start(&mut project.run.run_start()).await.unwrap();
    }
    project.put("tests/a.py", "changed");
    let mut complaint = Vec::new();
    for _ in 0..3 {
        let call = project.run.before_tool("Bash", json!({}), Effects::unknown()).await;
        let mut ended = project.run.after_tool(call, Ok("".into()));
        for hook in &hooks {
            hook.after_tool(&mut ended).await.unwrap();
        }
        complaint.push(project.run.take_added_context().len());
    }
    assert_eq!(complaint, [1, 0, 0]);
}
