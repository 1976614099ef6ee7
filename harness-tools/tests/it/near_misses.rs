//! The built-in tools, called as models call other products' tools.

use harness_core::message::CallStatus::{Done, Failed, Invalid};
use harness_core::permission::{Decision, PathRequest, PermissionRequest};
use harness_core::{AnyTool, PermissionPolicy, Tool, async_trait};
use harness_tools::{Bash, Edit, Glob, Grep, Read};
use serde_json::json;

use crate::support::{Project, assert_has};

#[tokio::test]
async fn hooks_and_the_policy_see_the_call_that_was_meant() {
    let project = Project::new();
    project.put("a.txt", "one\ntwo\nthree\nfour\n");
    let todo = json!({"content": "x", "status": "in_progress"});
    for (sent, meant) in [
        (("read", json!({"path": "a.txt"})), json!(["Read", {"file_path": "a.txt"}])),
        (
            ("functions.Read", json!({"file_path": "a.txt", "offset": "2", "limit": 1.0})),
            json!(["Read", {"file_path": "a.txt", "offset": 2, "limit": 1}]),
        ),
        (
            ("read_file", json!({"target_file": "a.txt", "start_line": 2, "end_line": "3"})),
            json!(["Read", {"file_path": "a.txt", "offset": 2, "limit": 2}]),
        ),
        (
            (
                "grep",
                json!({"query": "o", "include": "*.txt", "output_mode": "Count", "i": "true"}),
            ),
            json!(["Grep", {"pattern": "o", "glob": "*.txt", "output_mode": "count", "-i": true}]),
        ),
        (
            ("glob", json!({"glob": "*", "directory": "."})),
            json!(["Glob", {"pattern": "*", "path": "."}]),
        ),
        (
            (
                "edit",
                json!({"filePath": "a.txt", "old_str": "o", "newString": "", "replaceAll": "true"}),
            ),
            json!(["Edit", {"file_path": "a.txt", "old_string": "o", "new_string": "", "replace_all": true}]),
        ),
        (
            ("write_file", json!({"path": "p.json", "content": {"b": 1, "a": []}})),
            json!(["Write", {"file_path": "p.json", "content": "{\n  \"b\": 1,\n  \"a\": []\n}\n"}]),
        ),
        (
            ("bash", json!({"cmd": "true", "timeout_ms": "5000"})),
            json!(["Bash", {"command": "true", "timeout": 5000}]),
        ),
        (
            ("shell", json!({"command": ["bash", "-lc", "true"]})),
            json!(["Bash", {"command": "true"}]),
        ),
        (
            ("todo_write", json!({"todos": json!([todo]).to_string()})),
            json!(["TodoWrite", {"todos": [todo]}]),
        ),
    ] {
        let (last, log) = project.make([sent]).await;
        assert!(last.status == Done && !last.text.contains("gnored"), "{last:?}");
        for whom in ["before", "policy", "after"] {
            assert_eq!(log.by(whom), json!([meant]));
        }
    }
    let task = json!({"prompt": "x", "description": "y", "subagent_type": "nobody"});
    let (last, log) = project.make([("Task", task.clone())]).await;
    assert!(!last.text.contains("gnored"), "{last:?}");
    assert_eq!(log.by("policy"), json!([["Agent", task]]));
}

#[tokio::test]
async fn an_unknown_parameter_is_refused_by_a_tool_that_changes_things_and_named_by_others() {
    let project = Project::new();
    project.put("a.txt", "a");
    let edit = json!({"old_string": "a", "new_string": "b"});
    for (tool, input, name) in [
        ("Write", json!({"file_path": "b.txt", "content": "b", "append": true}), "append"),
        ("Write", json!({"file_path": "b.txt", "path": "c.txt", "content": "b"}), "path"),
        (
            "Edit",
            json!({"file_path": "a.txt", "old_string": "a", "new_string": "b", "dry_run": true}),
            "dry_run",
        ),
        ("Edit", json!({"file_path": "a.txt", "edits": [edit], "dry_run": true}), "dry_run"),
        (
            "Edit",
            json!({"file_path": "a.txt", "edits": [edit], "rewritten": {"0": 1}}),
            "rewritten",
        ),
        (
            "Edit",
            json!({"file_path": "a.txt", "edits": [{"old_string": "a", "new_string": "b", "line": 2}]}),
            "line",
        ),
        ("Bash", json!({"command": "touch b.txt", "env": {"A": "1"}}), "env"),
        ("Bash", json!({"command": "touch b.txt", "workdir": ".", "cwd": "sub"}), "workdir"),
        ("Bash", json!({"command": ["touch", "b.txt"]}), "command"),
    ] {
        project.make([(tool, input)]).await.0.is(Invalid, &[name]);
        assert!(project.text("a.txt") == "a" && !project.path("b.txt").exists());
    }
    let idle = json!({"command": "echo hi", "description": "x", "justification": "y", "env": {}});
    assert_eq!(project.make([("Bash", idle)]).await.0.text.trim(), "hi");

    let read = json!({"file_path": "a.txt", "pages": "1-2"});
    project.make([("Read", read)]).await.0.is(Done, &["1\ta", "Ignored: `pages`"]);
    let grep = json!({"pattern": "a", "-n": true, "-c": 1, "exclude": "*.txt"});
    project.make([("Grep", grep)]).await.0.is(Done, &["a.txt", "Ignored: `-c`, `exclude`."]);
}

#[tokio::test]
async fn a_command_runs_in_the_folder_that_it_names_and_the_next_does_not() {
    for name in ["workdir", "cwd", "working_directory", "directory"] {
        let project = Project::new();
        project.put("keep.txt", "");
        project.put("build/old.txt", "");
        let remove = json!({"command": "rm *.txt", name: "build"});
        let (last, log) =
            project.make([("Bash", remove), ("Bash", json!({"command": "ls"}))]).await;
        last.is(Done, &["keep.txt"]);
        assert!(!project.path("build/old.txt").exists());
        for whom in ["before", "policy", "after"] {
            assert_eq!(log.by(whom)[0], json!(["Bash", {"command": "(cd build && rm *.txt)"}]));
        }
    }
}

#[tokio::test]
async fn all_of_a_command_runs_in_its_folder_or_none_of_it_does() {
    let lines = [
        "touch made",
        "true; touch made",
        "false || touch made",
        "true\ntouch made",
        "true & touch made; wait",
        "touch made # why",
        "cat > made <<EOF\nx\nEOF",
        "echo x 2>&1 | cat > made",
    ];
    for (line, folder) in
        lines.into_iter().zip(["a b", "it's", "$(touch made)", "-P", "*", "é", "~x", "a/b"])
    {
        let project = Project::new();
        let call = || [("Bash", json!({"command": line, "workdir": folder}))];
        assert_eq!(project.make(call()).await.0.status, Failed, "{line}");
        project.put(&format!("{folder}/x"), "");
        project.make(call()).await.0.is(Done, &[]);
        assert!(
            project.path(folder).join("made").exists() && !project.path("made").exists(),
            "{line}"
        );
    }
}

#[tokio::test]
async fn a_wrapper_that_passes_the_input_on_gets_the_folder_too() {
    let project = Project::new();
    project.put("build/old.txt", "");
    for name in ["workdir", "cwd"] {
        let (input, context) =
            (json!({"command": "ls", name: "build"}), project.run.tool_context());
        assert_has(AnyTool::new(Bash::new()).call(input, &context).await.unwrap().text(), &["old"]);
    }
}

#[tokio::test]
async fn a_name_in_brackets_or_braces_matches_itself_too() {
    let project = Project::new();
    let files = [
        "app/[lang]/(shop)/page.tsx",
        "app/[[...slug]]/page.tsx",
        "app/[user-id]/[post].jsx",
        "app/l/(shop)/page.tsx",
        "{{cookiecutter.name}}/a.py",
    ];
    files.iter().for_each(|file| project.put(file, "x"));
    for (pattern, found) in [
        ("app/[lang]/(shop)/*.tsx", &[0, 3][..]),
        (r"app/\[lang\]/**", &[0]),
        ("**/[[...slug]]/*", &[1]),
        ("app/[user-id]/*.[jt]sx", &[2]),
        ("[post].*", &[2]),
        ("app/{[user-id],l}/**", &[2, 3]),
        ("app/[!x]/**", &[3]),
        ("{{cookiecutter.name}}/*.{py,md}", &[4]),
    ] {
        let found = found.iter().map(|&at| files[at]).collect::<Vec<_>>().join("\n");
        assert_eq!(project.ok(Glob::new(), json!({"pattern": pattern})).await, found, "{pattern}");
        let grep = json!({"pattern": "x", "glob": pattern});
        assert_eq!(project.ok(Grep::new(), grep).await, found, "{pattern}");
    }
}

struct HidesSecrets;

#[async_trait]
impl PermissionPolicy for HidesSecrets {
    async fn decide(&self, _: &PermissionRequest) -> Decision {
        Decision::Allow
    }

    fn may_read(&self, file: &PathRequest<'_>) -> bool {
        file.path().iter().all(|part| part != "secret")
    }
}

#[tokio::test]
async fn a_missing_path_suggests_near_ones() {
    let project = Project::new().with_policy(HidesSecrets);
    project.put(".gitignore", "out\n");
    for file in [
        "Shot 9.41\u{202f}AM.png",
        "src/app/config.py",
        "README.md",
        "out/cafe\u{301}-menu.txt",
        "a.tsx",
        "secret/key.pem",
    ] {
        project.put(file, "x");
    }
    for (asked, suggested) in [
        ("Shot 9.41 AM.png", r#""Shot 9.41\u202fAM.png""#),
        ("config.py", "src/app/config.py?"),
        ("lib/config.py", "src/app/config.py?"),
        ("src/app/confg.py", "src/app/config.py?"),
        ("readme.md", "README.md?"),
        ("out/caf\u{e9}-menu.txt", r"cafe\u0301-menu.txt"),
        ("a.js", "a.tsx?"),
    ] {
        assert_has(&project.err(Read::new(), json!({"file_path": asked})).await, &[suggested]);
    }
    for asked in ["key.pem", "nothing-like-it.rs"] {
        let error = project.err(Read::new(), json!({"file_path": asked})).await;
        assert!(!error.contains("Did you mean"), "{error}");
    }
    let edit = json!({"file_path": "config.py", "old_string": "x", "new_string": "y"});
    assert_has(&project.err(Edit::new(), edit).await, &["src/app/config.py"]);
    let search = json!({"pattern": "x", "path": "app"});
    assert_has(&project.err(Grep::new(), search.clone()).await, &["src/app?"]);
    assert_has(&project.err(Glob::new(), search).await, &["src/app?"]);
    assert_has(
        &project.ok(Glob::new(), json!({"pattern": "app/*.py"})).await,
        &["No matches", "src/app?"],
    );
}
