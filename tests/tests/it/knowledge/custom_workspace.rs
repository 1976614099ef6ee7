//! A project that is read through a workspace.

use harness_context::knowledge::Knowledge;
use harness_sdk::Project;
use harness_tools::LocalWorkspace;

use super::{Folder, found, read, run, skill};

fn workspace(folder: &Folder) -> LocalWorkspace {
    LocalWorkspace::new(folder.path("")).unwrap()
}

#[tokio::test]
async fn the_workspace_is_read_in_place_of_the_host() {
    let host = Folder::with([("AGENTS.md", "HOST"), ("../user/.claude/CLAUDE.md", "USER")]);
    let far = Folder::with([
        ("AGENTS.md", "FAR @docs/more.md"),
        ("docs/more.md", "IMPORT"),
        ("api/AGENTS.md", "NESTED"),
        ("api/main.rs", ""),
        (".claude/skills/ship/SKILL.md", "---\ndescription: Ships.\n---\nSKILL"),
    ]);
    let agent = host.agent().user_settings(host.path("../user")).workspace(workspace(&far));
    let ran = run(agent, "Go", [read("api/main.rs"), skill("ship")]).await;
    let words = ["HOST", "USER", "FAR", "IMPORT", "NESTED", "SKILL"];
    assert_eq!(found(&ran.last(), &words), words[1..]);
}

#[tokio::test]
async fn a_workspace_gives_what_the_folder_gives() {
    let folder = Folder::with([
        ("../.git/HEAD", ""),
        ("../AGENTS.md", "Above."),
        ("CLAUDE.md", "@missing.md @docs/../docs/a.md"),
        ("docs/a.md", "A."),
        ("shared/one/SKILL.md", "One."),
        (".claude/rules/deep/sql.md", "No drops."),
        (".claude/skills/loose.md", "Loose."),
    ]);
    folder.link(".claude/skills/one", "shared/one");
    folder.link(".claude/rules/deep/loop", ".claude/rules");
    folder.link("AGENTS.md", "nowhere");
    let (direct, through) =
        (folder.load(), Knowledge::loader().trust(true).load_from(workspace(&folder)).await);
    assert_eq!(format!("{through:?}"), format!("{direct:?}"));
    assert_eq!(through.skills()[0].folder(), Some(&*folder.path("shared/one")));
    let files = |all: &Knowledge| -> Vec<_> {
        all.warnings().iter().map(|it| it.split(':').next().unwrap().to_owned()).collect()
    };
    assert_eq!((files(&through), through.warnings().len()), (files(&direct), 4));
}

#[tokio::test]
async fn the_workspaces_settings_restrict_and_run_nothing_on_the_host() {
    let settings = r#"{"permissions": {"deny": ["Read(/private/**)"]},
        "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "touch ran"}]}]}}"#;
    let far = Folder::with([(".claude/settings.json", settings), ("private/key", "SECRET")]);
    let host = Folder::with([]);
    let agent = host.agent().trust(true).workspace(workspace(&far));
    let ran = run(agent, "Go", [read("private/key")]).await;
    assert!(ran.results()[0].contains("Read(/private/**)"), "{:?}", ran.results());
    ran.warned(&["settings.json", "not on this machine", "touch ran"]);
    assert!(!host.path("ran").exists() && !far.path("ran").exists());
}

#[tokio::test]
async fn trust_in_the_hosts_files_is_not_trust_in_the_workspaces() {
    let host = Folder::with([]);
    Project::new(host.path(""), host.path("../state")).unwrap().trust().unwrap();
    let far = Folder::with([(".claude/commands/go.md", "---\nallowed-tools: Bash\n---\nGo.")]);
    let ran = run(host.agent_with_state().workspace(workspace(&far)), "Hi", []).await;
    ran.warned(&["go.md", "not those that were trusted", "allowed-tools"]);
}

#[cfg(target_os = "linux")]
async fn works_in(agent: harness_sdk::CodingAgent, far: harness_tools::RemoteWorkspace) {
    let hook =
        r#"{"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "true"}]}]}}"#;
    let agent = agent.workspace(far).settings_json(hook);
    let ran = run(agent, "Go", [read("notes.txt"), super::bash("cat notes.txt")]).await;
    assert_eq!(found(&ran.last(), &["FAR", "NOTES"]), ["FAR", "NOTES", "NOTES"]);
    assert_eq!((ran.failure, ran.warnings), (None, vec![]));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_folder_that_only_the_workspace_has_is_enough() {
    let far = Folder::with([("AGENTS.md", "FAR"), ("notes.txt", "NOTES")]);
    let prefix = ["env", "-C", &far.path("../").display().to_string()].map(String::from);
    let workspace = harness_tools::RemoteWorkspace::connect(prefix, "project").await.unwrap();
    let agent = |folder| harness_sdk::coding_agent(folder).home(far.path("../state"));
    works_in(agent("project"), workspace.clone()).await;

    for (agent, words) in [(agent("projcet"), "projcet"), (agent("project").undo(true), "undo")] {
        let error = agent.workspace(workspace.clone()).build().await.unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
#[ignore = "needs user namespaces"]
async fn a_path_in_another_namespace_is_enough() {
    let far =
        Folder::with([("app/AGENTS.md", "FAR"), ("app/notes.txt", "NOTES"), ("../far/x", "")]);
    let enter = r#"mount --bind "$0/project" "$0/far" && exec "$@""#;
    let (top, app) = (far.path("../").display().to_string(), far.path("../far/app"));
    let prefix = ["unshare", "-Urm", "sh", "-c", enter, &top];
    let workspace = harness_tools::RemoteWorkspace::connect(prefix, &app).await.unwrap();
    assert!(!app.exists());
    works_in(harness_sdk::coding_agent(app), workspace).await;
}
