//! What the second release added to the stored formats, as that release wrote it.
//!
//! The fixtures are never written again. State that can no longer be read gives a warning, so a
//! resume here must give none.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use futures::{StreamExt, TryStreamExt};
use harness_context::FileStore;
use harness_core::hook::BeforeReply;
use harness_core::message::{Block, Document, Role};
use harness_core::model::{Reply, Request, Settings};
use harness_core::testing::ScriptedModel;
use harness_core::{
    AllowAll, EventKind, Loop, Message, Mode, Model, Refusal, Status, Task, TestCounts, Tool,
    ToolOutput, hook_fn, tool_fn,
};
use harness_protocols::web::Chats;
use harness_providers::Replay;
use harness_sdk::eval::Report;
use harness_sdk::{Constraints, coding_agent};
use harness_tools::Snapshots;
use harness_tools::ask::{Inquiry, Question, Response};
use serde_json::{Value, json};
use tempfile::TempDir;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/release-2");

fn copy_of(name: &str, to: TempDir) -> TempDir {
    let copy = r#"umask 022; cp -R "$0"/. . && chmod -R u=rwX,go=rX ."#;
    let mut shell = Command::new("sh");
    shell.args(["-c", copy]).arg(Path::new(FIXTURES).join(name)).current_dir(&to);
    assert!(shell.status().unwrap().success());
    to
}

/// A front desk that hands over to billing, under a guardrail.
fn desk(model: &ScriptedModel, sessions: &Path) -> Loop {
    let invoice = tool_fn("invoice", "Fetches the invoice.", async |_: Value, _| {
        let pdf =
            Document::from_pdf("7.pdf", b"%PDF-1.4\n%%EOF")?.with_text("Total: 12").with_pages(1);
        Ok(ToolOutput::from("Fetched.").with_document(pdf).with_payload(json!({"invoice": 7})))
    });
    let refund = tool_fn("refund", "Refunds.", async |_: Value, _| Ok("Refunded.".into()));
    let billing =
        Loop::builder(model.clone(), AllowAll).tool(invoice).tool(refund.needs_approval());
    let guardrail = hook_fn(async |reply: &mut BeforeReply| {
        if reply.text().contains("guarantee") {
            reply.send_back("Promise nothing.");
        } else if reply.text().contains("password") {
            reply.refuse("It is secret.");
        }
        Ok(())
    });
    Loop::builder(model.clone(), AllowAll)
        .store(FileStore::new(sessions))
        .hook(guardrail.named("manners").hold_text())
        .handoff("billing", "Invoices and refunds.", &billing.build().unwrap())
        .build()
        .unwrap()
}

async fn logged(agent: &Loop, session: &str) -> Vec<EventKind> {
    let events = agent.sessions().events(session, 0).await.unwrap();
    events.map_ok(|event| event.kind).try_collect().await.unwrap()
}

#[tokio::test]
async fn a_session_with_a_handoff_a_guardrail_and_documents_goes_on_to_its_typed_answer() {
    let sessions = copy_of("sessions", TempDir::new().unwrap());
    let model = ScriptedModel::new(["It is done.", r#"{"refunded": 12}"#].map(Reply::text));
    let agent = desk(&model, sessions.path());

    let events = logged(&agent, "desk").await;
    let has = |wanted: fn(&EventKind) -> bool| events.iter().any(wanted);
    assert!(has(
        |it| matches!(it, EventKind::Ended { refusal: Some(Refusal::Reply { hook, .. }), .. }
        if hook == "manners")
    ));
    assert!(has(|it| matches!(it, EventKind::Reply { reply, .. }
        if reply.searches == ["refund law"] && reply.citations[0].title == "Refunds")));
    assert!(has(|it| matches!(it, EventKind::Handoff { to: Some(to), .. } if to == "billing")));
    assert!(has(|it| matches!(it, EventKind::CallFinished { payload: Some(payload), .. }
        if payload["invoice"] == 7)));
    assert!(!has(|it| matches!(it, EventKind::Warning { .. })), "{events:#?}");

    let waiting = agent.sessions().pending("desk").await.unwrap();
    let outcome = agent.run(Task::resume("desk").approve(&waiting[0].id)).await.unwrap();
    assert_eq!(outcome.warnings(), [""; 0]);
    assert_eq!(outcome.agent(), Some("billing"));
    assert_eq!(outcome.parse::<Value>().unwrap(), json!({"refunded": 12}), "prose is sent back");
    let sent = json!(model.requests()[0].messages()).to_string();
    for kept in ["Charged twice on 3 May", "Total: 12", "Refunded."] {
        assert!(sent.contains(kept), "{kept} is not in {sent}");
    }
    assert!(!sent.contains("guarantee") && !sent.contains("<tool_call>"), "{sent}");
}

#[tokio::test]
async fn such_a_session_is_refused_by_name_if_a_later_release_wrote_it() {
    for (old, new, named) in [
        (r#""format":1"#, r#""format":2"#, "format 2"),
        (r#""of":"reply""#, r#""of":"picture""#, "picture"),
        (r#""type":"withheld""#, r#""type":"vetoed""#, "vetoed"),
    ] {
        let sessions = copy_of("sessions", TempDir::new().unwrap());
        let file = sessions.path().join("desk.jsonl");
        let later = fs::read_to_string(&file).unwrap().replace(old, new);
        fs::write(&file, &later).unwrap();
        let agent = desk(&ScriptedModel::new([]), sessions.path());
        let read = async {
            let events = agent.sessions().events("desk", 0).await?;
            events.try_collect::<Vec<_>>().await
        };
        let error = read.await.unwrap_err().to_string();
        assert!(error.contains(named), "{error}");
        assert_eq!(fs::read_to_string(file).unwrap(), later);
    }
}

#[tokio::test]
async fn a_chat_page_can_regenerate_a_stored_answer() {
    let sessions = copy_of("sessions", TempDir::new().unwrap());
    let model = ScriptedModel::new([Reply::text("Good day.")]);
    let user = Chats::new(desk(&model, sessions.path())).user("acme");
    let message = json!({"id": "m1", "role": "user", "parts": [{"type": "text", "text": "Hi"}]});
    let again = json!({"id": "c", "trigger": "regenerate-message", "messages": [message]});
    let shown = async || {
        let body = user.vercel_messages("c").await.into_body();
        String::from_utf8(body.try_collect::<Vec<_>>().await.unwrap().concat()).unwrap()
    };
    assert!(shown().await.contains("Hello."));
    user.vercel(again.to_string().as_bytes()).await.into_body().count().await;
    let shown = shown().await;
    assert!(shown.contains("Good day.") && !shown.contains("Hello."), "{shown}");
}

/// A folder at the path for which the snapshots were taken.
fn fixed_place() -> TempDir {
    let _ = fs::remove_dir_all("/tmp/harness-release-2");
    tempfile::Builder::new().prefix("harness-release-2").rand_bytes(0).tempdir_in("/tmp").unwrap()
}

async fn coder(model: &ScriptedModel, place: &Path) -> Loop {
    coding_agent(place.join("project"))
        .home(place.join("state"))
        .undo(true)
        .custom_model(model.clone())
        .mode(Mode::BypassPermissions)
        .verify("sh check.sh")
        .strict(true)
        .protect("check.sh")
        .constraints(Constraints::new().layers(["web.py", "store.py"]))
        .respondent(async |_: Inquiry| Response::Pause)
        .build()
        .await
        .unwrap()
}

fn edit(path: &str, old: &str, new: &str) -> Reply {
    Reply::call("Edit", json!({"file_path": path, "old_string": old, "new_string": new}))
}

/// The run began with 2 passing tests and 1 failing. It has since dropped a test, broken a layer
/// and changed the protected script, and now waits for the answer to a question.
#[tokio::test]
async fn a_paused_coding_run_is_still_held_to_its_start_and_can_be_undone() {
    let lock = File::open("/tmp").unwrap();
    lock.lock().unwrap();
    let place = copy_of("coding", fixed_place());
    let done = || Reply::text("Done.");
    let model = ScriptedModel::new([
        edit("result.txt", "1 failed, 1 passed", "2 passed"),
        done(),
        edit("result.txt", "2 passed", "3 passed"),
        done(),
        Reply::call("RestoreProtected", json!({"file_path": "check.sh"})),
        edit("store.py", "import web\n", ""),
        done(),
    ]);
    let agent = coder(&model, place.path()).await;
    let session = agent.sessions().open("s").await.unwrap();
    let call = session.pending().await.unwrap().remove(0);
    let questions = Question::of_call(&call).unwrap();
    let answer = Response::Answers(vec![questions[0].read_answer("1")]).to_answer(&questions);

    let outcome = agent.run(Task::resume(&session).answer(call.id, answer.unwrap())).await.unwrap();
    assert_eq!(outcome.warnings(), [""; 0]);
    assert_eq!((outcome.status(), model.requests().len()), (Status::Verified, 7));
    let check = &outcome.evidence().unwrap().checks[0];
    assert_eq!(check.tests_at_start, Some(TestCounts::new(2, 1, 0)));
    let read = |name| fs::read_to_string(place.path().join("project").join(name)).unwrap();
    assert!(!read("check.sh").contains("changed"), "it is restored from the copy in the log");

    let snapshots = Snapshots::new(place.path().join("state"));
    snapshots.undo(&session, &**agent.workspace().unwrap()).messages(1).await.unwrap();
    assert_eq!(read("result.txt"), "1 failed, 2 passed in 0.01s\n");
    assert_eq!(read("store.py"), "rows = []\n");
}

fn question_with_a_document() -> Request {
    let notes = Document::from_text("notes.txt", "Charged twice on 3 May");
    let message = Message::new(Role::User, [notes.into(), Block::text("What does the law say?")]);
    Request::new([message]).with_settings(Settings::default().with_web_search(2))
}

#[tokio::test]
async fn a_tape_with_a_document_and_a_search_replays() {
    let tape = Replay::open(Path::new(FIXTURES).join("tape.json")).unwrap();
    let reply = tape.respond(question_with_a_document()).await.unwrap();
    assert_eq!((&*reply.searches[0], &*reply.citations[0].title), ("refund law", "Refunds"));
}

#[test]
fn an_eval_report_with_evidence_is_read_whole() {
    let file = Path::new(FIXTURES).join("eval-report.json");
    let stored: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    assert_eq!(stored["attempts"][0]["evidence"]["checks"][0]["holdout"], true);
    assert_eq!(json!(Report::read(file).unwrap()), stored);
}
