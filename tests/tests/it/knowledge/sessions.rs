//! When each thing reaches the model, and that it stays.

use harness_context::knowledge::{Memory, Rule, Skill};
use harness_core::compact::DropMiddle;
use harness_core::model::ModelInfo;
use harness_core::{AllowAll, Effects, Loop, Mode, tool_fn};
use serde_json::Value;

use super::*;

const LATE: [&str; 5] = ["TYPED", "MIDDLE", "DEEPEST", "ASKED", "BY HAND"];

fn project() -> Folder {
    Folder::with([
        ("CLAUDE.md", "STANDING"),
        (".cursor/rules/ts.mdc", "---\nglobs: *.ts, !*.d.ts\n---\nTYPED"),
        (".cursor/rules/api.mdc", "---\ndescription: For the API\n---\nASKED"),
        (".cursor/rules/review.mdc", "BY HAND"),
        ("a/AGENTS.md", "MIDDLE"),
        ("a/CLAUDE.md", "STANDING"),
        ("a/b/CLAUDE.md", "DEEPEST"),
        ("a/b/x.ts", "x"),
        ("a/b/y.ts", "y"),
        ("z.d.ts", "z"),
    ])
}

#[tokio::test]
async fn what_work_reaches_is_appended_once_and_the_prefix_holds() {
    let folder = project();
    let both = read("a/b/x.ts").and_call("Read", json!({"file_path": "a/b/y.ts"}));
    let replies = [read("z.d.ts"), read("a/missing.ts"), both, read("a/b/x.ts"), skill("api")];
    let ran = run(folder.agent_with_state(), Task::new("Go").session("s"), replies).await;
    assert!(ran.first().contains("- api: For the API") && !ran.first().contains("review"));
    assert_eq!(found(&text_of(&ran.requests[2]), &LATE), [""; 0]);
    let mut told = found(&ran.last(), &LATE);
    told.sort_unstable();
    assert_eq!(told, ["ASKED", "DEEPEST", "MIDDLE", "TYPED"]);
    ran.requests.windows(2).for_each(|pair| assert_extends(&pair[0], &pair[1]));

    let again = Task::new("Do as @review.mdc says").session("s");
    let resumed = run(folder.agent_with_state(), again, [read("a/b/y.ts")]).await;
    assert_extends(ran.requests.last().unwrap(), &resumed.requests[0]);
    assert!(resumed.first().contains("BY HAND"));
    assert_eq!(found(&resumed.last(), &LATE).len(), 5);
    assert_eq!(found(&resumed.last(), &["STANDING"]).len(), 1);
}

#[tokio::test]
async fn globs_match_as_a_gitignore_would() {
    let cases = [
        ("Dockerfile", "a/b/Dockerfile", true),
        ("src/*.rs", "src/a.rs", true),
        ("src/*.rs", "src/x/a.rs", false),
        ("src/*.rs", "x/src/a.rs", false),
        ("./src/", "src/x/a.rs", true),
        ("/a.rs", "x/a.rs", false),
        ("**/*.{ts,tsx}", "a.tsx", true),
        ("*.ts", "../outside.ts", false),
    ];
    for (glob, path, matches) in cases {
        let folder = Folder::with([]);
        let knowledge = Knowledge::new().with_rule(Rule::new("r", "MATCHED").on_paths([glob]));
        let write = Reply::call("Write", json!({"file_path": path, "content": "x"}));
        let ran =
            run(folder.agent().knowledge(knowledge).mode(Mode::BypassPermissions), "Go", [write])
                .await;
        assert_eq!(ran.last().contains("MATCHED"), matches, "{glob} {path}");
    }
}

#[tokio::test]
async fn a_file_that_changed_between_runs_is_appended() {
    let folder = project();
    folder.put(".claude/rules/gone.md", "DOOMED");
    folder.put(".codebuddy/memory/MEMORY.md", "OLD MEMORY");
    let note = Reply::call("Memory", json!({"note": "NEW MEMORY"}));
    let ran = run(folder.agent_with_state(), Task::new("Go").session("s"), [note]).await;

    folder.put("CLAUDE.md", "REVISED");
    folder.put(".claude/skills/new/SKILL.md", "ADDED");
    fs::remove_file(folder.path(".claude/rules/gone.md")).unwrap();
    let resumed = run(folder.agent_with_state(), Task::new("Go on").session("s"), []).await;
    assert_extends(ran.requests.last().unwrap(), &resumed.requests[0]);
    let words = [
        "STANDING",
        "OLD MEMORY",
        "no longer applies: .claude/rules/gone.md, CLAUDE.md",
        "REVISED",
        "ADDED",
    ];
    assert_eq!(found(&resumed.first(), &words), words);
}

#[tokio::test]
async fn late_rules_survive_compaction_whole_and_once() {
    let folder = project();
    folder.put(
        ".claude/rules/long.md",
        format!("---\npaths: x.ts\n---\n{}CENTRE{}", "head ".repeat(1000), " tail".repeat(1000)),
    );
    (0..30).for_each(|n| folder.put(&format!("{n}.txt"), format!("line {n}\n").repeat(300)));
    let replies = [read("a/b/x.ts")].into_iter().chain((0..30).map(|n| read(&format!("{n}.txt"))));
    let info = ModelInfo::new("small").with_context_window(24_000);
    let model = ScriptedModel::new(replies).then(Reply::text("Done.")).with_info(info);
    let agent =
        folder.agent().custom_model(model.clone()).compactor(DropMiddle).build().await.unwrap();
    agent.run("Go, by @review").await.unwrap();

    let requests = model.requests();
    assert!(text_of(requests.last().unwrap()).contains("turns were dropped"));
    for request in &requests[1..] {
        let mut told =
            found(&text_of(request), &["STANDING", "BY HAND", "CENTRE", "DEEPEST", "TYPED"]);
        told.sort_unstable();
        assert_eq!(told, ["BY HAND", "CENTRE", "DEEPEST", "STANDING", "TYPED"]);
    }
}

#[tokio::test]
async fn all_of_it_can_be_given_from_code_to_a_loop_with_no_files() {
    let knowledge = Knowledge::new()
        .with_instructions("STANDING")
        .with_rule(Rule::new("sql", "MATCHED").on_paths(["*.sql"]))
        .with_rule(Rule::new("refund", "ASKED").on_request("When money goes back"))
        .with_skill(Skill::new("refund", "Refunds", "Refund order $0.").user_only())
        .with_memory(Memory::from_text("EVERYONE'S"));
    let open = tool_fn("open", "Opens.", async |_: Value, _| Ok("opened".into()))
        .with_effects(|_| Effects::none().reads("db/a.sql"));
    let calls = Reply::call("open", "{}").and_call("Skill", json!({"skill": "rule:refund"}));
    let model = ScriptedModel::new([
        calls.and_call("Memory", json!({"note": "Likes tea"})),
        Reply::text("Done."),
    ]);
    let agent =
        knowledge.attach(Loop::builder(model.clone(), AllowAll).tool(open)).build().unwrap();

    let own = Memory::from_text("THIS USER'S");
    agent.run(Task::new("/refund 7").value(own.clone())).await.unwrap();
    assert_eq!(found(agent.system_prompt(), &["STANDING", "- rule:refund: When"]).len(), 2);
    let words = ["THIS USER'S", "Refund order 7.", "ASKED", "MATCHED", "EVERYONE'S"];
    assert_eq!(found(&text_of(&model.requests()[1]), &words), words[..4]);
    assert!(own.files().unwrap().values().any(|text| text == "- Likes tea\n"));
    assert_eq!(agent.value::<Knowledge>().unwrap().commands().count(), 1);
}
