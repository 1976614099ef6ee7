//! Skills: the menu, the tool, and what one in use changes.

use harness_context::knowledge::Skill;
use harness_core::model::{ModelError, ModelErrorKind};
use harness_core::{QuickEstimate, TokenCounter};

use super::*;

#[tokio::test]
async fn a_skill_is_a_line_until_it_is_asked_for() {
    let folder = Folder::with([
        (
            ".claude/skills/pdf/SKILL.md",
            "---\ndescription: >\n  Reads\n  PDFs.\nuser-invocable: false\n---\nBODY of $ARGUMENTS in ${CLAUDE_SKILL_DIR}",
        ),
        (
            ".claude/skills/ship/SKILL.md",
            "---\ndescription: Ships\ndisable-model-invocation: true\n---\nSHIPPING",
        ),
    ]);
    let replies =
        [Reply::call("Skill", json!({"skill": "pdf", "args": "a.pdf"})), skill("ship"), skill("?")];
    let ran = run(folder.agent(), "/pdf", replies).await;
    assert_eq!(ran.prompt(), "/pdf");
    assert_eq!(
        found(&ran.first(), &["- pdf: Reads PDFs.\n", "BODY", "Ships"]),
        ["- pdf: Reads PDFs.\n"]
    );
    let results = ran.results();
    assert!(
        results[0].ends_with(&format!(
            "BODY of a.pdf in {}",
            folder.path(".claude/skills/pdf").display()
        ))
    );
    assert!(
        results[1].contains("only the user") && results[2].ends_with("are: pdf"),
        "{results:?}"
    );
    assert!(run(folder.agent(), "/ship", []).await.prompt().ends_with("SHIPPING"));
}

#[tokio::test]
async fn the_tool_and_the_menu_come_together_or_not_at_all() {
    let folder =
        Folder::with([(".claude/commands/a.md", "---\ndisable-model-invocation: true\n---\nx")]);
    assert!(!run(folder.agent().only_tools(["Read", "Skill"]), "Go", []).await.offers("Skill"));
    folder.put(".claude/commands/b.md", "LISTED");
    for agent in [
        folder.agent().deny("Skill"),
        folder.agent().only_tools(["Read"]),
        folder.agent().without_tool("Skill"),
    ] {
        let ran = run(agent, "Go", []).await;
        assert!(!ran.offers("Skill") && !ran.first().contains("LISTED"));
    }
    assert!(
        run(folder.agent().deny("Skill(b)"), "Go", [skill("/b")]).await.results()[0]
            .contains("denied")
    );
}

#[tokio::test]
async fn the_menu_keeps_to_its_budget() {
    for (count, whole_line) in [(3, "- s2: Short"), (60, "- s58: Short"), (3000, "more: ask Skill")]
    {
        let description = |n| if n % 2 == 0 { "Short".into() } else { "Long words. ".repeat(80) };
        let skills = (0..count).map(|n| Skill::new(format!("s{n}"), description(n), "BODY"));
        let knowledge = skills.fold(Knowledge::new(), Knowledge::with_skill);
        let ran = run(
            Folder::with([]).agent().knowledge(knowledge),
            "Go",
            [skill(&format!("s{}", count - 1))],
        )
        .await;
        let menu = ran.requests[0].system().split_once("<skills>").unwrap().1;
        assert!(QuickEstimate.count(menu) <= 3_050 && menu.contains(whole_line), "{menu}");
        assert_eq!(ran.results(), ["BODY"]);
    }
}

#[tokio::test]
async fn allowed_tools_pre_approve_until_the_user_speaks_again() {
    let front = "allowed-tools: Bash(touch *), Bash(mkdir:*) Bash(oops\ndisallowed-tools: Grep";
    let folder = Folder::with([(".claude/skills/s/SKILL.md", &*format!("---\n{front}\n---\nGo"))]);
    let agent = || {
        folder
            .agent_with_state()
            .trust(true)
            .deny("Bash(touch denied)")
            .ask("Bash(touch asked)")
            .allow("Bash(mv *)")
    };
    let replies = [
        bash("touch early"),
        skill("s"),
        bash("mkdir d && touch d/a && mv d/a made"),
        bash("touch denied"),
        bash("touch asked"),
        bash("cp made other"),
        Reply::call("Grep", json!({"pattern": "x"})),
    ];
    let ran = run(agent(), Task::new("Go").session("s"), replies).await;
    ran.warned(&["the skill s", "Bash(oops"]);
    assert!(ran.results()[6].contains("denied"));
    run(agent(), Task::new("More").session("s"), [bash("touch late")]).await;
    let made = ["early", "made", "denied", "asked", "other", "late"]
        .map(|name| folder.path(name).exists());
    assert_eq!(made, [false, true, false, false, false, false]);
}

#[tokio::test]
async fn a_skill_of_the_users_may_read_its_own_files() {
    let folder = Folder::with([
        ("../user/.claude/skills/s/SKILL.md", "See more.md"),
        ("../user/.claude/skills/s/more.md", "MORE"),
        ("../user/other", "OTHER"),
    ]);
    let [more, other] = ["../user/.claude/skills/s/more.md", "../user/other"]
        .map(|name| read(folder.path(name).to_str().unwrap()));
    let ran = run(folder.agent().user_settings(folder.path("../user")), "/s", [more, other]).await;
    assert_eq!(found(&ran.last(), &["MORE", "OTHER"]), ["MORE"]);
}

#[tokio::test]
async fn a_skills_model_answers_while_it_is_in_use() {
    let folder = Folder::with([
        (".claude/skills/s/SKILL.md", "---\nmodel: haiku\n---\nGo"),
        (".claude/skills/t/SKILL.md", "---\nmodel: opus\n---\nGo"),
    ]);
    let small = ScriptedModel::new([skill("t"), Reply::text("Done.")]);
    let agent = || folder.agent_with_state().model_alias("haiku", small.clone());
    let ran = run(agent(), Task::new("Go").session("s"), [skill("s")]).await;
    // A name that means nothing here leaves the work to the agent's own model.
    assert_eq!((ran.requests.len(), small.requests().len(), ran.failure), (2, 1, None));
    assert_eq!(run(agent(), Task::new("More").session("s"), []).await.requests.len(), 1);
    assert_eq!(small.requests().len(), 1);

    let broken =
        ScriptedModel::new([]).then_fail(ModelError::new(ModelErrorKind::Other, "no such model"));
    let ran = run(folder.agent().model_alias("haiku", broken.clone()), "/s", [bash("true")]).await;
    ran.warned(&["haiku", "no such model"]);
    assert_eq!((broken.requests().len(), ran.failure), (1, None));
}

#[tokio::test]
async fn skills_and_memory_do_not_wait_behind_the_tool_search() {
    let folder = Folder::with([(".claude/commands/a.md", "Text.")]);
    let large =
        harness_core::tool_fn("large", "Word. ".repeat(20_000), async |(), _| Ok("".into()));
    let unknown = Reply::call("CallTool", json!({"name": "larg", "input": {}}));
    let ran = run(folder.agent_with_state().tool(large), "Go", [unknown]).await;
    assert!(ran.offers("Skill") && ran.offers("Memory") && !ran.offers("large"));
    assert!(ran.results()[0].ends_with("Find others with ToolSearch."));
}

#[tokio::test]
async fn a_skill_is_not_cleared_while_it_is_in_use() {
    let text = format!("---\ndescription: Ships\n---\nSHIPPING{}", " step".repeat(300));
    let long = "some line\n".repeat(1000);
    let folder = Folder::with([(".claude/skills/ship/SKILL.md", &*text), ("a.txt", &*long)]);
    let page = |n: usize| {
        Reply::call("Read", json!({"file_path": "a.txt", "offset": n + 1, "limit": 200}))
    };
    for call in [
        skill("/ship"),
        Reply::call("skill<|channel|>", json!({"Skill": "ship"})),
        Reply::call("tools:Skill", json!({"arguments": {"skill": "ship"}})),
    ] {
        let ran = run(folder.agent(), "Ship it", [call].into_iter().chain((0..40).map(page))).await;
        let results = ran.results();
        assert!(
            results[0].contains("SHIPPING") && results[1].starts_with("[ReadResult "),
            "{:?}",
            &results[..2]
        );
    }
}
