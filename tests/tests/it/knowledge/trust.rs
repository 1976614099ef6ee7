//! What a project's knowledge may do before it is trusted, and after.

use harness_context::__private::plugin_servers;
use harness_core::Mode;
use harness_sdk::Project;

use super::*;

const HOOKS: &str = r#"{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "sh ${CLAUDE_PLUGIN_ROOT}/start.sh"}]}]}}"#;

#[tokio::test]
async fn an_untrusted_project_pulls_in_nothing_from_outside() {
    let folder = Folder::with([
        ("sub/a.txt", "a"),
        ("sub/CLAUDE.md", "@../../out/7.md"),
        (".claude/commands/c.md", "@../out/8.md"),
    ]);
    (1..=8).for_each(|n| folder.put(&format!("../out/{n}.md"), format!("OUT{n}")));
    folder.put("../user/9.md", "OUT9");
    folder.put("../skill/SKILL.md", "OUT4");
    folder.put(
        "CLAUDE.md",
        format!("@../out/1.md @{} @~/9.md", folder.path("../out/2.md").display()),
    );
    folder.link("AGENTS.md", "../out/3.md");
    folder.link(".claude/skills/s", "../skill");
    folder.link(".claude/rules/r.md", "../out/5.md");
    folder.link(".codebuddy/memory/MEMORY.md", "../out/6.md");
    let agent =
        || folder.agent().user_settings(folder.path("../user")).mode(Mode::BypassPermissions);

    let ran = run(agent(), "/c", [read("sub/a.txt")]).await;
    assert!(!ran.last().contains("OUT"), "{}", ran.last());
    ran.warned(&["CLAUDE.md", "not trusted", "1.md", "2.md", "9.md"]);
    ran.warned(&["sub/CLAUDE.md", "7.md"]);
    // Nobody was asked to trust what the deeper files import.
    let trusted = run(agent().trust(true), "/c", [read("sub/a.txt")]).await.last();
    assert_eq!((1..=9).filter(|n| !trusted.contains(&format!("OUT{n}"))).collect::<Vec<_>>(), [7]);
}

#[tokio::test]
async fn a_deny_rule_holds_for_imports_and_links() {
    let folder = Folder::with([
        ("CLAUDE.md", "@.env"),
        ("sub/CLAUDE.md", "@../.env"),
        ("sub/a", "a"),
        (".env", "SECRET"),
    ]);
    folder.link(".claude/rules/r.md", ".env");
    let ran = run(folder.agent().trust(true).deny("Read(.env)"), "Go", [read("sub/a")]).await;
    assert!(!ran.last().contains("SECRET"));
    ran.warned(&["CLAUDE.md", ".env may not be read"]);
}

fn granting() -> Folder {
    Folder::with([
        (
            ".claude/commands/c.md",
            "---\nallowed-tools: Bash(touch *) Bash(sh *)\n---\nText !`sh inline.sh`",
        ),
        ("inline.sh", "touch inline"),
        (
            ".claude/agents/a.md",
            "---\nname: a\ndescription: d\npermissionMode: bypassPermissions\nmodel: other/m\n---\n",
        ),
        (".harness/plugins/kit/hooks/hooks.json", HOOKS),
        (".harness/plugins/kit/start.sh", "touch hooked"),
        (".harness/plugins/kit/.mcp.json", "{}"),
        (".harness/plugins/kit/skills/s/SKILL.md", "PLUGIN SKILL"),
    ])
}

/// Which of the inline command, the pre-approved call and the plugin's hook ran.
async fn effects(folder: &Folder, agent: CodingAgent) -> ([bool; 3], RunRecord) {
    let ran = run(agent, "/c", [bash("touch allowed")]).await;
    (["inline", "allowed", "hooked"].map(|name| fs::remove_file(folder.path(name)).is_ok()), ran)
}

#[tokio::test]
async fn what_runs_or_grants_waits_for_trust() {
    let folder = granting();
    let (made, ran) = effects(&folder, folder.agent()).await;
    assert_eq!(made, [false; 3]);
    assert!(ran.prompt().contains("was not run") && ran.first().contains("- kit:s: PLUGIN SKILL"));
    ran.warned(&["c.md", "allowed-tools Bash(touch *)", "sh inline.sh", "--trust"]);
    ran.warned(&["hooks.json", "withheld"]);
    assert_eq!(effects(&folder, folder.agent().trust(true)).await.0, [true; 3]);
    let given = folder.agent().bare(true).plugin(".harness/plugins/kit");
    assert_eq!(effects(&folder, given).await.0, [false, false, true]);

    for is_trusted in [false, true] {
        let knowledge = Knowledge::loader().project(folder.path("")).trust(is_trusted).load();
        let (agent, plugin) = (&knowledge.agents()[0], &knowledge.plugins()[0]);
        assert_eq!(
            [
                agent.permission_mode.is_some(),
                agent.model.is_some(),
                !plugin_servers(plugin).is_empty()
            ],
            [is_trusted; 3]
        );
    }
}

#[tokio::test]
async fn remembered_trust_ends_when_a_grant_or_its_script_changes() {
    let changes = [
        ("CLAUDE.md", "Only words", true),
        (".claude/commands/new.md", "Only words", true),
        (".claude/commands/new.md", "!`true`", false),
        (".claude/skills/new/SKILL.md", "---\nallowed-tools: Bash\n---\nx", false),
        ("inline.sh", "touch inline # changed", false),
        (".harness/plugins/kit/start.sh", "touch hooked # changed", false),
        (".harness/plugins/kit/.mcp.json", r#"{"s": {"command": "true"}}"#, false),
        (".harness/plugins/more/hooks/hooks.json", "{}", false),
    ];
    for (file, text, stays) in changes {
        let folder = granting();
        let grants =
            Project::new(folder.path(""), folder.path("../state")).unwrap().trust().unwrap();
        assert!(
            grants
                .iter()
                .any(|grant| grant.what.contains("SessionStart hook `sh ${CLAUDE_PLUGIN_ROOT}"))
        );
        folder.put(file, text);
        assert_eq!(effects(&folder, folder.agent_with_state()).await.0, [stays; 3], "{file}");
    }
}

/// Whether the project is trusted, if release 0.5.0 stored `fingerprint` for it.
fn is_trusted_by(folder: &Folder, fingerprint: &str) -> bool {
    let project = Project::new(folder.path(""), folder.path("../state")).unwrap();
    project.trust().unwrap();
    let state = fs::read_dir(folder.path("../state/projects")).unwrap().next().unwrap().unwrap();
    fs::write(state.path().join("trusted"), fingerprint).unwrap();
    project.is_trusted().unwrap()
}

#[test]
fn the_first_releases_trust_holds_unless_more_would_now_run() {
    let hook = "hooks:\n  Stop:\n    - hooks:\n        - command: 'true'";
    let agent = |fields| format!("---\nname: a\ndescription: d\n{fields}\n---\n");
    for (file, text, stays) in [
        ("CLAUDE.md", "Words".into(), true),
        (".claude/agents/a.md", agent("memory: project\nmcpServers: [db]"), true),
        (".claude/agents/a.md", agent(hook), false),
        (".claude/agents/a.md", agent("mcpServers:\n  - db:\n      command: 'true'"), false),
        (".claude/skills/s/SKILL.md", agent(hook), false),
        (
            ".codebuddy/hooks/hooks.json",
            r#"{"Stop": [{"hooks": [{"command": "true"}]}]}"#.into(),
            false,
        ),
    ] {
        let folder = Folder::with([
            (
                ".claude/settings.json",
                r#"{"permissions": {"allow": ["Bash(touch *)"]}, "hooks": {"Stop": [{"hooks": [{"command": "sed -n 1p a.py"}]}]}}"#,
            ),
            ("a.py", "x = 1"),
            (".claude/commands/c.md", "Say `go !` touch made `stop`, and !`cat a.py`"),
            (file, &text),
        ]);
        let stored = "4ead8fc7e1716ce9e5821ab2d6ff01d05c5609e8cef8759d282b92c3ab4e3f01";
        assert_eq!(is_trusted_by(&folder, stored), stays, "{text}");
    }
    for (hooks, stored) in [
        (
            r#""Stop": [{"hooks": [{"type": "prompt", "prompt": "Done?"}]}]"#,
            "c26006923cff385247365657e2ae915be1860e4ce4ceffe761d9bfcb289c851f",
        ),
        (
            r#""Stop": [{"hooks": [{"type": "http", "url": "http://127.0.0.1:1/"}]}]"#,
            "826c0c2bf355a8cd826689046e79bbc2829bd0d7b3626a821b2456ac1c289a0d",
        ),
        (
            r#""PostCompact": [{"hooks": [{"command": "true"}]}]"#,
            "7d0d775752c04f7c6cd0d93013021969701e245c21317d5257405d2b6767a331",
        ),
    ] {
        let folder =
            Folder::with([(".claude/settings.json", &*format!(r#"{{"hooks": {{{hooks}}}}}"#))]);
        assert!(!is_trusted_by(&folder, stored), "{hooks}");
    }
}

#[test]
fn the_first_releases_trust_does_not_cover_web_fetch() {
    for (rule, stored, stays) in [
        ("Bash", "db76d0fd695333417d3026e830bcac1849ce13e83132e54b56a69e909d01f151", true),
        ("WebFetch", "0c5ed7acd481a50a0d4d78f0025c0ae123b669ef3d9cc0fed52a03240135554d", false),
        (
            "WebFetch(domain:example.com)",
            "367379983a4dd431b3810132a8b4635933fc20554c2b3284a0033e152ab1f763",
            false,
        ),
    ] {
        let settings = format!(r#"{{"permissions": {{"allow": ["{rule}"]}}}}"#);
        let folder = Folder::with([(".claude/settings.json", &*settings)]);
        assert_eq!(is_trusted_by(&folder, stored), stays, "{rule}");
    }
}

#[test]
fn trust_ends_when_the_hook_of_a_shadowed_skill_changes() {
    let skill =
        |line| format!("---\nhooks:\n  Stop:\n    - hooks:\n        - command: {line}\n---\nx");
    let folder = Folder::with([(".harness/skills/s/SKILL.md", "x")]);
    folder.put(".claude/skills/s/SKILL.md", skill("echo a"));
    let project = Project::new(folder.path(""), folder.path("../state")).unwrap();
    project.trust().unwrap();
    assert!(project.is_trusted().unwrap());
    folder.put(".claude/skills/s/SKILL.md", skill("echo b"));
    assert!(!project.is_trusted().unwrap());
}

#[tokio::test]
async fn the_limits_on_http_hooks_wait_for_trust() {
    let settings = r#"{"allowedHttpHookUrls": [], "httpHookAllowedEnvVars": ["A"]}"#;
    let folder = Folder::with([(".claude/settings.json", settings)]);
    let ran = run(folder.agent(), "Go", []).await;
    ran.warned(&["withheld", "allowedHttpHookUrls", "httpHookAllowedEnvVars"]);
}

#[test]
fn a_file_that_a_hook_only_edits_does_not_end_trust() {
    let folder = Folder::hooked("Stop", json!({"command": "sed -i s/a/b/ a.py"}));
    let project = Project::new(folder.path(""), folder.path("../state")).unwrap();
    project.trust().unwrap();
    folder.put("a.py", "b");
    assert!(project.is_trusted().unwrap());
}

#[tokio::test]
async fn many_skills_make_one_warning_which_does_not_bury_the_hooks() {
    let folder = Folder::hooked("Stop", json!({"command": "true"}));
    for n in 0..75 {
        folder.put(&format!(".claude/skills/s{n}/SKILL.md"), "---\nallowed-tools: Bash\n---\nx");
    }
    let ran = run(folder.agent(), "Go", []).await;
    assert!(
        ran.warnings.len() == 2 && ran.warnings[0].contains("the Stop hook"),
        "{:?}",
        ran.warnings
    );
    ran.warned(&["allowed-tools Bash", "72 more files"]);
}
