//! Approvals and external results that come after the run has ended.

use harness_core::permission::Pause;
use harness_core::session::{Answer, Needs, SessionError};
use harness_core::tool::external_tool;

use crate::faulty_store::FaultyStore;
use crate::folder::Folder;
use crate::support::*;

fn pausing(rig: &Rig) -> Loop {
    rig.under(Mode::Default)
        .approver(Pause)
        .tool(external_tool::<()>("browser", "Asks the browser."))
        .build()
        .unwrap()
}

async fn answer(agent: &Loop, id: &str, answer: Answer) -> Result<(), SessionError> {
    agent.sessions().open("s").await?.answer(id, answer).await
}

#[tokio::test]
async fn another_loop_approves_edits_and_denies_and_then_resumes() {
    let store = FaultyStore::new(store::MemoryStore::new());
    let rig = Rig::new([acts(["a", "b", "c"].map(|say| json!({"say": say}))), done()]);
    let process = || rig.under(Mode::Default).store(store.clone());
    let paused = process().approver(Pause).build().unwrap().run(task("s")).await.unwrap();
    assert_eq!((paused.status(), rig.ran.lines().len()), (Status::Paused, 0));

    let agent = process().build().unwrap();
    let pending = agent.sessions().pending("s").await.unwrap();
    assert_eq!((&pending[..], &pending[0].input), (paused.pending(), &json!({"say": "a"})));
    for (call, given) in pending.iter().zip([
        Answer::Approve,
        Answer::Edit(json!({"say": "B"})),
        Answer::deny("not c"),
    ]) {
        assert!(matches!(
            answer(&agent, &call.id, Answer::output("x")).await,
            Err(SessionError::WrongAnswer { .. })
        ));
        answer(&agent, &call.id, given).await.unwrap();
        assert!(matches!(
            answer(&agent, &call.id, Answer::Approve).await,
            Err(SessionError::AlreadyAnswered { .. })
        ));
    }
    assert_eq!(agent.run(Task::resume("s")).await.unwrap().text(), "done");
    assert_eq!(rig.ran.lines(), ["a", "B"]);
    assert_eq!(
        (statuses(&rig.sent()), mentions(&rig.sent(), "not c")),
        (vec![Done, Done, Denied], 1)
    );
}

#[tokio::test]
async fn a_repeated_answer_cannot_approve_a_later_call_that_the_model_gave_the_same_id() {
    let call = |say| {
        Reply::new(
            [message::ToolCall::new("call_0", "act", json!({"say": say}).to_string()).into()],
        )
    };
    let agent = pausing(&Rig::new([call("small"), call("large")]));
    let first = agent.run(task("s")).await.unwrap().pending()[0].id.clone();
    answer(&agent, &first, Answer::Approve).await.unwrap();
    assert_eq!(agent.run(Task::resume("s")).await.unwrap().status(), Status::Paused);
    assert!(matches!(
        answer(&agent, &first, Answer::Approve).await,
        Err(SessionError::NotPending { .. })
    ));
}

#[tokio::test]
async fn an_approved_call_waits_for_an_earlier_one_that_it_conflicts_with() {
    let rig = Rig::new([
        acts(
            [("a", "x"), ("b", "x"), ("c", "y")]
                .map(|(say, path)| json!({"say": say, "writes": path})),
        ),
        done(),
    ]);
    let agent = pausing(&rig);
    let pending = agent.run(task("s")).await.unwrap().pending().to_vec();
    for (at, ran) in [(1, ""), (2, "c"), (0, "cab")] {
        answer(&agent, &pending[at].id, Answer::Approve).await.unwrap();
        agent.run(Task::resume("s")).await.unwrap();
        assert_eq!(rig.ran.lines().concat(), ran);
    }
    assert_eq!(results(&rig.sent()), ["a", "b", "c"]);
}

#[tokio::test]
async fn an_approval_covers_exactly_what_was_shown() {
    let folder = tempfile::tempdir().unwrap();
    let rig = Rig::new([acts([json!({"say": "a", "writes": "file"})]), done()]);
    let exclaim = On(|call: &mut hook::BeforeTool| {
        call.set_input(
            json!({"say": format!("{}!", call.input()["say"].as_str().unwrap()), "writes": "file"}),
        );
    });
    let agent = rig.under(Mode::Default).workspace(Folder::new(&folder));
    let agent = agent.hook(exclaim).approver(Pause).build().unwrap();
    let shown = agent.run(task("s")).await.unwrap().pending()[0].clone();
    answer(&agent, &shown.id, Answer::Approve).await.unwrap();

    std::os::unix::fs::symlink("elsewhere", folder.path().join("file")).unwrap();
    let again = agent.run(Task::resume("s")).await.unwrap().pending()[0].clone();
    assert_has(&again.reason, "elsewhere");
    answer(&agent, &again.id, Answer::Approve).await.unwrap();
    agent.run(Task::resume("s")).await.unwrap();
    assert_eq!((&shown.input["say"], rig.ran.lines()), (&json!("a!"), vec!["a!".into()]));
}

#[tokio::test]
async fn an_external_result_is_supplied_later_and_cut_like_any_other() {
    for (given, status, shown) in [
        (Answer::output("x".repeat(99_000)), Done, "characters cut"),
        (Answer::Error("tab closed".into()), Failed, "tab closed"),
        (Answer::deny("private"), Denied, "private"),
    ] {
        let rig = Rig::new([Reply::call("browser", "{}"), done()]);
        let agent = pausing(&rig);
        let call = agent.run(task("s")).await.unwrap().pending()[0].clone();
        assert_eq!(call.needs, Needs::Result);
        assert_eq!(agent.run(Task::resume("s")).await.unwrap().status(), Status::Paused);
        answer(&agent, &call.id, given).await.unwrap();
        agent.run(Task::resume("s")).await.unwrap();
        assert_eq!((statuses(&rig.sent()), mentions(&rig.sent(), shown)), (vec![status], 1));
    }
}

#[tokio::test]
async fn a_new_prompt_passes_over_what_was_not_answered() {
    let rig = Rig::new([act("a").and_call("browser", "{}"), done()]);
    let agent = pausing(&rig);
    agent.run(task("s")).await.unwrap();
    agent.run(Task::new("never mind").session("s")).await.unwrap();
    assert!(rig.ran.lines().is_empty() && !statuses(&rig.sent()).contains(&Done));
    assert_eq!(rig.sent().last().unwrap().text(), "never mind");
}

#[tokio::test]
async fn a_run_without_a_session_cannot_pause() {
    for reply in [act("a"), Reply::call("browser", "{}")] {
        let error = pausing(&Rig::new([reply])).run("go").await.unwrap_err();
        assert_has(&error, "Task::session");
        check_history(error.outcome().messages()).unwrap();
    }
}
