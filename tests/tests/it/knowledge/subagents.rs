//! Skills and tools as a subagent's file names them.

use super::*;

const CAREFUL: &str = "---\nallowed-tools: Bash(touch made)\ndisallowed-tools: Read(a.txt)\n---\nLook in ${CLAUDE_SKILL_DIR}.";

fn with_agent(fields: &str) -> Folder {
    let agent = format!("---\nname: helper\ndescription: Helps.\n{fields}\n---\nHelp.");
    Folder::with([
        (".claude/agents/helper.md", &*agent),
        (".claude/skills/careful/SKILL.md", CAREFUL),
        ("a.txt", "CONTENT"),
    ])
}

#[tokio::test]
async fn a_skills_rules_hold_for_the_subagent_that_starts_it_and_not_for_its_parent() {
    for (fields, first) in [("", Some(skill("careful"))), ("skills: careful", None)] {
        let folder = with_agent(fields);
        let rest = [read("a.txt"), bash("touch made"), Reply::text("Report."), read("a.txt")];
        let replies = [delegate("helper")].into_iter().chain(first).chain(rest);
        let ran = run(folder.agent().trust(true), "Go", replies).await;

        let messages = ran.requests[ran.requests.len() - 3].messages();
        let of_subagent: String = messages.iter().map(Message::text).collect();
        let place = format!("Look in {}.", folder.path(".claude/skills/careful").display());
        assert_eq!(found(&of_subagent, &[&place, "denied", "CONTENT"]), [&place, "denied"]);
        assert!(folder.path("made").exists());
        assert!(ran.results()[1].contains("CONTENT"));
    }
}

#[tokio::test]
async fn tools_are_named_in_any_case_and_a_list_with_none_of_ours_is_a_warning() {
    let folder = with_agent("tools: read, WRITE, WebFetch\ndisallowedTools: write");
    let ran = run(folder.agent(), "Go", [delegate("helper"), Reply::text("Report.")]).await;
    let offered: Vec<_> = ran.requests[1].tools().iter().map(|tool| &*tool.name).collect();
    assert_eq!(offered, ["Read", "ReadResult"]);
    assert!(ran.warnings.iter().all(|warning| !warning.contains("helper")));

    run(with_agent("tools: Reed").agent(), "Go", []).await.warned(&["helper has no tools", "Reed"]);
}

#[tokio::test]
async fn a_plugins_subagent_is_told_where_the_plugin_is() {
    let agent = "---\nname: helper\ndescription: Helps.\n---\nSee ${CLAUDE_PLUGIN_ROOT}/notes.";
    let folder = Folder::with([("kit/agents/helper.md", agent)]);
    let replies = [delegate("kit:helper"), Reply::text("Report.")];
    let ran = run(folder.agent().plugin("kit"), "Go", replies).await;
    assert!(ran.requests[1].system().contains(&*folder.path("kit/notes").to_string_lossy()));
}
