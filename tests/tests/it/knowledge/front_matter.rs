//! The keys of front matter that run something, or change where and when a skill runs.

use harness_sdk::Project;

use super::*;

const NO_BASH: &str = "hooks:\n  PreToolUse:\n    - matcher: Bash\n      hooks:\n        - type: command\n          command: echo NO BASH >&2; exit 2";
const SKILL: &str = ".claude/skills/s/SKILL.md";
const AGENT: &str = ".claude/agents/helper.md";

fn agent_with(fields: &str) -> String {
    format!("---\nname: helper\ndescription: Helps.\n{fields}\n---\nYOU HELP.")
}

fn report() -> Reply {
    Reply::text("THE REPORT")
}

#[tokio::test]
async fn a_subagents_hooks_hold_for_it_and_below_it_and_need_trust() {
    let stop = "  Stop:\n    - hooks:\n        - command: grep -o SubagentStop >> stops";
    for text in as_saved(&agent_with(&format!("{NO_BASH}\n{stop}"))) {
        let folder = Folder::with([]);
        folder.put(AGENT, text);
        let below = [delegate("general-purpose"), bash("touch below"), report()];
        let replies = [delegate("helper"), bash("touch own")].into_iter().chain(below);
        run(folder.free_agent(), "Go", replies.chain([report(), bash("touch parent")])).await;
        assert_eq!(
            ["own", "below", "parent"].map(|it| folder.path(it).exists()),
            [false, false, true]
        );
        assert_eq!(folder.text("stops"), "SubagentStop\n");

        let ran = run(folder.agent(), "Go", [delegate("helper"), report()]).await;
        ran.warned(&["helper.md", "withheld", "its hooks"]);
        assert_eq!(folder.text("stops"), "SubagentStop\n");
    }
}

#[tokio::test]
async fn a_skills_hooks_hold_from_its_start_to_the_end_of_the_session() {
    let once = "    - hooks:\n        - command: echo ran >> once\n          once: true";
    let folder = Folder::with([(SKILL, &*format!("---\n{NO_BASH}\n{once}\n---\nCareful."))]);
    let agent = || folder.free_agent().home(folder.path("../state"));
    let task = || Task::new("Go").session("s");
    run(agent(), task(), [bash("touch before"), skill("s"), bash("touch during")]).await;
    run(agent(), task(), [bash("touch later")]).await;
    assert_eq!(
        ["before", "during", "later"].map(|it| folder.path(it).exists()),
        [true, false, false]
    );
    assert_eq!(folder.text("once"), "ran\n");
}

#[tokio::test]
async fn one_whose_hooks_are_malformed_is_not_loaded() {
    let folder = Folder::with([(AGENT, &*agent_with("hooks:\n  PreToolUse: ./guard.sh"))]);
    let ran = run(folder.free_agent(), "Go", [delegate("helper")]).await;
    assert!(ran.results()[0].contains("no subagent"));
    ran.warned(&["helper is not loaded", "hooks.PreToolUse"]);
}

#[tokio::test]
async fn a_forked_skill_runs_in_its_subagent_whoever_starts_it() {
    let by_model = Reply::call("Skill", json!({"skill": "s", "args": "cats"}));
    for (flag, prompt, first) in
        [("", "Go", Some(by_model)), ("disable-model-invocation: true", "/s cats", None)]
    {
        let text = format!(
            "---\ncontext: fork\nagent: helper\nallowed-tools: Bash(touch *)\n{flag}\n---\nSTUDY $0."
        );
        let folder = Folder::with([(SKILL, &*text), (AGENT, &*agent_with(""))]);
        let replies = first.into_iter().chain([bash("touch own"), report(), bash("touch parent")]);
        let ran = run(folder.agent().trust(true), prompt, replies).await;
        let of_subagent = text_of(&ran.requests[ran.requests.len() - 4]);
        assert_eq!(found(&of_subagent, &["YOU HELP", "STUDY cats"]), ["YOU HELP", "STUDY cats"]);
        assert_eq!(found(&ran.last(), &["STUDY cats", "THE REPORT"]), ["THE REPORT"]);
        assert_eq!(["own", "parent"].map(|it| folder.path(it).exists()), [true, false]);
    }
}

#[tokio::test]
async fn a_forked_skill_with_no_such_subagent_runs_in_the_conversation() {
    let folder = Folder::with([(SKILL, "---\ncontext: fork\nagent: nobody\n---\nSTUDY $0.")]);
    let ran = run(folder.agent(), "/s cats", []).await;
    assert!(ran.results()[0].contains("STUDY cats"));
    ran.warned(&["no subagent nobody"]);
}

#[tokio::test]
async fn a_skill_or_a_codebuddy_rule_with_paths_waits_for_one() {
    let folder = Folder::with([
        (SKILL, "---\ndescription: FOR SQL\npaths: '*.sql'\n---\nTHE BODY"),
        (".codebuddy/rules/r.md", "---\npaths:\n  - '**/*.sql'\n---\nTHE RULE"),
        ("a.sql", "a"),
        ("b.txt", "b"),
    ]);
    let ran = run(folder.agent(), "Go", [read("b.txt"), read("a.sql"), skill("s")]).await;
    let words = ["THE RULE", "- s: FOR SQL", "THE BODY"];
    assert!(found(&text_of(&ran.requests[1]), &words).is_empty());
    assert_eq!(found(&ran.last(), &words), words);
}

#[tokio::test]
async fn a_subagents_memory_is_its_own_and_lasts() {
    let folder = Folder::with([
        (AGENT, &*agent_with("memory: project\ntools: Read")),
        (".claude/agent-memory/helper/MEMORY.md", "OLD NOTE"),
    ]);
    let save = Reply::call("Memory", json!({"note": "NEW NOTE"}));
    run(folder.agent_with_state(), "Go", [delegate("helper"), save, report()]).await;
    let ran = run(folder.agent_with_state(), "Go", [delegate("helper"), report()]).await;
    let notes = ["OLD NOTE", "NEW NOTE"];
    assert_eq!(found(&text_of(&ran.requests[1]), &notes), notes);
    assert!(found(&ran.last(), &notes).is_empty());

    folder.put(AGENT, agent_with("memory: user"));
    run(folder.agent(), "Go", []).await.warned(&["withheld", "memory shared with other projects"]);
}

#[tokio::test]
async fn a_subagents_servers_are_its_own_and_need_trust() {
    let server = concat!(env!("CARGO_MANIFEST_DIR"), "/../harness-tools/tests/it/mcp/server.py");
    let fields = format!(
        "tools: Read\nmcpServers:\n  - fake:\n      command: python3\n      args: [{server:?}]"
    );
    let folder = Folder::with([(AGENT, &*agent_with(&fields))]);
    run(folder.agent(), "Go", []).await.warned(&["withheld", "its MCP servers"]);
    assert!(!folder.path("pid").exists());
    let grants = Project::new(folder.path(""), folder.path("../state")).unwrap().grants().unwrap();
    assert!(grants.iter().any(|grant| grant.what.contains("fake `python3")), "{grants:?}");

    let echo = || Reply::call("mcp__fake__echo", json!({"a": 1}));
    let ran = run(folder.free_agent(), "Go", [delegate("helper"), echo(), report(), echo()]).await;
    assert!(
        text_of(&ran.requests[2]).contains(r#"echo {"a": 1}"#),
        "{}",
        text_of(&ran.requests[2])
    );
    assert!(ran.results()[1].contains("no tool"));
}

#[tokio::test]
async fn every_key_that_is_ignored_is_named_once() {
    let hook = json!({"hooks": [{"command": "true", "statusMessage": "Wait"}]});
    let settings = json!({"$schema": "", "statusLine": {}, "hooks": {"Stop": [hook, hook], "Notification": []}});
    let folder = Folder::with([
        (".claude/settings.json", &*settings.to_string()),
        (AGENT, &*agent_with("color: red")),
        (".claude/rules/r.md", "---\npriority: 1\n---\nx"),
    ]);
    for n in 0..5 {
        let text = "---\nname: s\nlicense: MIT\nshell: bash\neffort: max\ncontext: wide\n---\nx";
        folder.put(&format!(".claude/skills/s{n}/SKILL.md"), text);
    }
    let warnings = run(folder.free_agent(), "Go", []).await.warnings.join("\n");
    for key in
        ["statusLine", "statusMessage", "Notification", "color", "priority", "effort", "context"]
    {
        assert_eq!(warnings.matches(key).count(), 1, "{key} in {warnings}");
    }
    assert!(found(&warnings, &["schema", "license", "shell"]).is_empty(), "{warnings}");
}

#[tokio::test]
async fn prices_and_code_spans_stay_text() {
    let text =
        "$0.50, $1,200 or $1M for $0, $1. Say `go !` touch made `stop` or `` !`touch made` ``.";
    let folder = Folder::with([(".claude/commands/c.md", &*format!("{text} `a` !`echo real`"))]);
    let ran = run(folder.free_agent(), "/c x y", []).await;
    assert_eq!(ran.prompt(), format!("{} `a` real", text.replace("for $0, $1.", "for x, y.")));
    assert!(!folder.path("made").exists());
}
