//! A start below the root of a repository.

use harness_core::Mode;
use harness_sdk::Project;

use super::*;

fn repository(settings: serde_json::Value) -> Folder {
    Folder::with([
        (".git/HEAD", ""),
        (".claude/settings.json", &*settings.to_string()),
        ("CLAUDE.md", "ROOT WORDS"),
        ("top.txt", "SECRET"),
        ("packages/api/a.txt", "SECRET"),
        ("guard.sh", "echo $CLAUDE_PROJECT_DIR > hooked"),
    ])
}

#[tokio::test]
async fn the_roots_denials_and_instructions_hold_without_trust() {
    for (rule, call) in [
        ("Bash(cat *)", bash("cat a.txt")),
        ("Read(packages/api/a.txt)", read("a.txt")),
        ("Read(./packages/api/*)", read("a.txt")),
        ("Read(/packages/api/**)", read("a.txt")),
        ("Read(./a.txt)", read("a.txt")),
        ("Read(./top.txt)", read("../../top.txt")),
    ] {
        let folder = repository(json!({"permissions": {"deny": [rule]}}));
        let agent = coding_agent(folder.path("packages/api")).mode(Mode::BypassPermissions);
        let ran = run(agent, "Go", [call]).await;
        assert_eq!(found(&ran.last(), &["ROOT WORDS", "SECRET", rule]), ["ROOT WORDS", rule]);
    }
}

#[tokio::test]
async fn the_roots_grants_need_trust_which_its_denials_do_not_end() {
    let folder = repository(json!({}));
    let project = Project::new(folder.path("packages/api"), folder.path("../state")).unwrap();
    project.trust().unwrap();
    folder.put(".claude/settings.json", r#"{"permissions": {"deny": ["Bash(rm *)"]}}"#);
    assert!(project.is_trusted().unwrap());

    let hooks = json!({"Stop": [{"hooks": [{"command": "sh guard.sh"}]}]});
    let settings =
        json!({"permissions": {"allow": ["Edit(packages/api/b)", "Edit(./c)"]}, "hooks": hooks});
    folder.put(".claude/settings.json", settings.to_string());
    let write = |name| Reply::call("Write", json!({"file_path": name, "content": ""}));
    let made = async || {
        let agent = coding_agent(project.folder()).home(folder.path("../state"));
        run(agent, "Go", [write("b"), write("c")]).await;
        ["packages/api/b", "packages/api/c", "hooked"].map(|name| folder.path(name).exists())
    };
    assert_eq!(made().await, [false; 3]);
    project.trust().unwrap();
    assert_eq!(made().await, [true, false, true]);
    assert_eq!(PathBuf::from(folder.text("hooked").trim()), folder.path(""));
    folder.put("guard.sh", "true");
    assert!(!project.is_trusted().unwrap());
}

#[tokio::test]
async fn nothing_above_the_root_is_read() {
    let folder = repository(json!({}));
    folder.put("../.claude/settings.json", r#"{"permissions": {"deny": ["Read"]}}"#);
    assert!(run(coding_agent(folder.path("packages/api")), "Go", []).await.offers("Read"));
}
