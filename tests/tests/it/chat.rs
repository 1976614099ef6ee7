//! A conversation through the library alone, as an editor would hold one.

use harness_core::model::Reply;
use harness_core::permission::{Approval, Pause, PermissionRequest};
use harness_core::session::Answer;
use harness_core::testing::ScriptedModel;
use harness_core::{AllowAll, Mode, Status, tool_fn};
use harness_sdk::chat::Chat;
use harness_sdk::{CodingAgent, coding_agent};
use serde_json::json;
use tempfile::TempDir;

fn agent(folder: &TempDir, replies: impl IntoIterator<Item = Reply>) -> CodingAgent {
    let project = folder.path().join("project");
    std::fs::create_dir_all(&project).unwrap();
    let model = ScriptedModel::new(replies).then(Reply::text("Done."));
    coding_agent(project).home(folder.path().join("home")).custom_model(model).interactive(true)
}

async fn chat_in(agent: &harness_core::Loop, session: &str) -> Chat {
    let chat = Chat::new(agent.clone()).unwrap();
    chat.enter(agent.sessions().open_or_create(session).await.unwrap());
    chat
}

fn write(path: &str) -> Reply {
    Reply::call("Write", json!({"file_path": path, "content": ""}))
}

fn exists(folder: &TempDir, path: &str) -> bool {
    folder.path().join("project").join(path).exists()
}

#[tokio::test]
async fn a_mode_is_one_sessions_and_reaches_its_subagents_and_hooks() {
    let (folder, done) = (TempDir::new().unwrap(), || Reply::text("Done."));
    let delegate = Reply::call("Agent", json!({"prompt": "Write it"}));
    let hook = json!({"hooks": {"PreToolUse": [{"matcher": "Write", "hooks": [{"type": "command", "command": "cat >> told"}]}]}});
    let agent = agent(&folder, [delegate, write("a"), done(), done(), write("b")]);
    let agent = agent.settings_json(hook.to_string()).build().await.unwrap();
    let (one, other) = (chat_in(&agent, "one").await, chat_in(&agent, "other").await);
    one.set_mode(Mode::AcceptEdits).unwrap();
    for chat in [one, other] {
        agent.run(chat.task("Go")).await.unwrap();
    }
    assert_eq!((exists(&folder, "a"), exists(&folder, "b")), (true, false));
    let told = std::fs::read_to_string(folder.path().join("project/told")).unwrap();
    assert_eq!(told.matches(r#""permission_mode":"acceptEdits""#).count(), 1, "{told}");
}

#[tokio::test]
async fn a_plan_can_wait_for_its_approval_in_another_process() {
    let folder = TempDir::new().unwrap();
    let plan = Reply::call("ExitPlanMode", json!({"plan": "Write a", "allowedPrompts": []}));
    let first = agent(&folder, [plan]).approver(Pause).build().await.unwrap();
    let chat = chat_in(&first, "s").await;
    chat.set_mode(Mode::Plan).unwrap();
    let call = first.run(chat.task("Go")).await.unwrap().pending()[0].clone();
    assert_eq!(Chat::plan_in(&call.tool, &call.input), Some("Write a"));
    first.close(chat.leave().unwrap()).await.unwrap();

    let second = agent(&folder, [write("a")]).allow("Edit").approver(Pause).build().await.unwrap();
    let chat = chat_in(&second, "s").await;
    assert_eq!(chat.mode(), Mode::Plan);
    chat.session().unwrap().answer(&call.id, Answer::Approve).await.unwrap();
    assert_eq!(second.run(chat.resume().unwrap()).await.unwrap().status(), Status::Answered);
    assert_eq!((chat.mode(), exists(&folder, "a")), (Mode::Default, true));
}

#[tokio::test]
async fn no_allow_rule_and_no_subagent_ends_plan_mode() {
    let (folder, done) = (TempDir::new().unwrap(), Reply::text("Done."));
    let plan = || Reply::call("ExitPlanMode", json!({"plan": "Write a"}));
    let delegate = Reply::call("Agent", json!({"prompt": "Plan it"}));
    let agent = agent(&folder, [delegate, plan(), write("a"), done, plan(), write("a")])
        .mode(Mode::Plan)
        .allow("ExitPlanMode")
        .allow("Edit")
        .approver(async |call: PermissionRequest| match call.subagent() {
            Some(_) => Approval::Approve,
            None => Approval::deny("no"),
        });
    let chat = chat_in(&agent.build().await.unwrap(), "s").await;
    chat.agent().run(chat.task("Go")).await.unwrap();
    assert_eq!((chat.mode(), exists(&folder, "a")), (Mode::Plan, false));
}

#[tokio::test]
async fn what_the_caller_gave_outranks_what_a_chat_brings() {
    let folder = TempDir::new().unwrap();
    let own = tool_fn("ExitPlanMode", "Mine.", async |(): (), _| Ok("Mine ran.".into()));
    let built = agent(&folder, [Reply::call("ExitPlanMode", json!({}))]).tool(own).policy(AllowAll);
    let chat = chat_in(&built.approver(Pause).build().await.unwrap(), "s").await;
    let outcome = chat.agent().run(chat.task("Go")).await.unwrap();
    assert!(outcome.messages().iter().any(|message| message.text() == "Mine ran."));
    assert!(chat.modes().is_empty() && chat.set_mode(Mode::Plan).is_err());

    let plain = agent(&folder, []).interactive(false).approver(Pause).build().await.unwrap();
    assert!(plain.tools().iter().all(|tool| tool.name != "ExitPlanMode"));
    assert!(Chat::new(plain).is_err());
}
