//! What happens when the run is about to end.

use std::sync::Arc;

use harness_core::model::Reply;
use harness_core::store::MemoryStore;
use harness_core::testing::ScriptedModel;
use harness_core::{AllowAll, Loop, SessionId, Status, Task};
use harness_hooks::{Guard, Guards};
use harness_tools::{LocalWorkspace, Write};
use serde_json::json;

use super::{NOTHING, assert_one, only};
use crate::support::Project;

#[tokio::test]
async fn edited_files_are_formatted_and_then_checked_in_one_batch() {
    let project = Project::new();
    let log = |name| format!("{{ printf {name}; printf ' [%s]' {{files}}; echo; }} >> ../log");
    let guards = Guards::new()
        .check_on_stop("*.py", log("check").replace("{files}", "\"{files}\""))
        .unwrap();
    let guards = guards.format_on_stop("*.py", log("format")).unwrap();
    let guards = guards.format_on_stop("*.go", log("unused")).unwrap();
    for name in ["src/a b.py", "-$(touch made).py", "src/a b.py", "gone.py", "notes.md"] {
        project.edit(&guards, name, "").await;
    }
    project.shell(&guards, "rm gone.py").await;
    assert_eq!(project.objections(&guards).await, NOTHING);
    let files = "[./src/a b.py] [./-$(touch made).py]";
    let first = format!("format {files}\ncheck {files}\n");
    assert_eq!(project.text("../log"), first);

    project.objections(&guards).await;
    project.edit(&guards, "c.py", "").await;
    project.objections(&guards).await;
    assert_eq!(project.text("../log"), first + "format [./c.py]\ncheck [./c.py]\n");
}

#[tokio::test]
async fn a_failing_check_objects_until_it_passes() {
    let project = Project::new();
    let guards = Guards::new().check_on_stop("*.rs", "cat src/lib.rs").unwrap();
    project.shell(&guards, "rm src/lib.rs").await;
    for _ in 0..2 {
        assert_one(&project.objections(&guards).await, &["`cat src/lib.rs` failed", "exit code 1"]);
    }
    project.write("src/lib.rs", "");
    assert_eq!(project.objections(&guards).await, NOTHING);
}

#[tokio::test]
async fn only_new_debug_marks_are_reported_and_only_once() {
    let (project, guards) = (Project::new(), only(Guard::DebugMarks));
    project.write("cli.js", "console.log('usage')\n");
    project.write("untouched.js", "debugger;\n");
    let script =
        "  console.log(\"usage\");\n// console.log(1)\nlet s = \"debugger;\"\nconsole.log(x)\n";
    project.edit(&guards, "cli.js", script).await;
    project.edit(&guards, "a.rs", "my_dbg!(1);\nlet x = dbg!(2);\nconsole.log(3);").await;
    project.edit(&guards, "README.md", "dbg!(x)").await;
    project.shell(&guards, "echo 'breakpoint()' > b.py").await;
    let list = ":\ncli.js:4: console.log(\na.rs:2: dbg!(\nb.py:1: breakpoint()";
    let objections = project.objections(&guards).await;
    assert_one(&objections, &[list]);
    assert_eq!(objections[0].lines().count(), 4);
    assert_eq!(project.objections(&guards).await, NOTHING);

    let tuned = guards.include(Guard::DebugMarks, "XXX").unwrap();
    let tuned = tuned.exclude(Guard::DebugMarks, "scripts").unwrap();
    project.edit(&tuned, "a.yml", "# XXX").await;
    project.edit(&tuned, "scripts/a.js", "console.log(1)").await;
    let objections = project.objections(&tuned).await;
    assert!(objections[0].ends_with("stay:\na.yml:1: XXX"), "{objections:?}");
}

#[tokio::test]
async fn what_the_guards_know_survives_a_resume() {
    let (project, store) = (Project::new(), Arc::new(MemoryStore::new()));
    let agent = |model| {
        Loop::builder(model, AllowAll)
            .workspace(LocalWorkspace::new(&project.root).unwrap())
            .store(store.clone())
            .tool(Write::default())
            .hook(Guards::recommended().check_on_stop("*.rs", "ls {files} > ../checked").unwrap())
            .build()
            .unwrap()
    };
    let write = |path, text| Reply::call("Write", json!({"file_path": path, "content": text}));
    let session = SessionId::random();
    let model = Arc::new(ScriptedModel::new([write("a.rs", "dbg!(1);")]));
    agent(model).run(Task::new("go").session(session.clone()).max_turns(1)).await.unwrap_err();

    let replies = [write("b.rs", ""), Reply::text("done"), Reply::text("it stays")];
    let model = Arc::new(ScriptedModel::new(replies));
    let outcome = agent(model.clone()).run(Task::new("go on").session(session)).await.unwrap();
    assert_ne!(outcome.status(), Status::Unverified);
    assert_eq!(project.text("../checked"), "./a.rs\n./b.rs\n");
    let requests = model.requests();
    let told: String = requests[2].messages().iter().map(|message| message.text()).collect();
    assert_eq!(
        ["before any search", "a.rs:1: dbg!("].map(|part| told.matches(part).count()),
        [1, 1]
    );
}

#[tokio::test]
async fn a_failing_commands_output_is_cleaned_before_it_is_cut() {
    let project = Project::new();
    let line = r"seq -f 'test t%g ... ok' 900; seq 9000; printf '\033[31merror\033[0m: no\n'; seq 9000; false";
    let guards = Guards::new().check_on_stop("*.rs", line).unwrap();
    project.edit(&guards, "a.rs", "").await;
    let objections = project.objections(&guards).await;
    assert_one(&objections, &["900 passing tests", "9000\nerror: no\n1\n", "exit code 1"]);
    assert!(objections[0].len() < 4500);
}
