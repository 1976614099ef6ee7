//! Going back to before a message of the user's.

use harness_core::model::Reply;
use harness_core::testing::ScriptedModel;
use harness_core::{AllowAll, Loop, RunHandle, Task, tool_fn};
use harness_tools::{Bash, UndoError};
use serde_json::{Value, json};

use super::{Fixture, bash, names, write};
use crate::support::assert_has;

impl Fixture {
    async fn say(&self, text: &str, turns: impl IntoIterator<Item = Reply>) {
        let task = Task::new(text).session(&self.session);
        self.agent(turns).build().unwrap().run(task).await.unwrap();
    }

    async fn talk(&self) -> Vec<String> {
        self.session.messages().await.unwrap().iter().map(|message| message.text()).collect()
    }
}

#[tokio::test]
async fn a_message_goes_with_all_its_turns_and_those_that_leave_are_named() {
    let fixture = Fixture::new("").await;
    fixture.say("Start", [write("a", "1")]).await;
    let (files, talk) = (fixture.files(), fixture.talk().await);
    fixture.say("Refactor", [write("b", "1"), write("c", "1"), bash("echo 2 > a")]).await;
    fixture.say("Why?", []).await;
    let (fixture, all) = (fixture.reopened().await, ["Refactor", "Why?"]);

    assert_eq!(fixture.undo().await.unwrap().messages, ["Why?"]);
    fixture.redo(false).await.unwrap();
    for undo in [fixture.undo().to_message(), fixture.undo().messages(2)] {
        let report = undo.await.unwrap();
        assert_eq!((fixture.files(), fixture.talk().await), (files.clone(), talk.clone()));
        assert_eq!((&report.messages, &report.uncovered), (&all.map(String::from).into(), &vec![]));
        assert_has(&format!("{report:#}"), &["removed c", "left the conversation", "\"Why?\""]);
        fixture.redo(false).await.unwrap();
        assert_eq!(fixture.project.text("a"), "2\n");
    }
    let report = fixture.undo().messages(1).await.unwrap();
    assert_eq!((report.to_string(), report.kept_in), ("no file had to change".into(), None));
}

#[tokio::test]
async fn messages_that_were_undone_are_not_counted_and_the_first_can_go_too() {
    let fixture = Fixture::new("").await;
    fixture.say("One", [write("a", "1")]).await;
    fixture.say("Two", [write("b", "1")]).await;
    fixture.undo().messages(1).await.unwrap();
    fixture.say("Three", [write("c", "1")]).await;
    let refused = fixture.undo().messages(3).await;
    assert!(matches!(refused, Err(UndoError::TooFewMessages { available: 2, .. })));
    assert_eq!(fixture.undo().messages(2).await.unwrap().messages, ["One", "Three"]);
    assert!(fixture.files().is_empty());
    fixture.say("Four", []).await;
    assert_eq!(fixture.talk().await, ["Four", "Done."]);
}

#[tokio::test]
async fn a_steering_message_divides_a_run() {
    let fixture = Fixture::new("").await;
    let handle = std::sync::Arc::new(std::sync::OnceLock::<RunHandle>::new());
    let user = handle.clone();
    let interrupt = tool_fn("interrupt", "The user types.", async move |_: Value, _| {
        user.get().unwrap().steer("Do b too").unwrap();
        Ok("".into())
    });
    let turns = [bash("touch a").and_call("interrupt", json!({})), bash("touch b")];
    let run = fixture.agent(turns).tool(interrupt).build().unwrap().run(fixture.task());
    handle.set(run.handle()).unwrap();
    run.await.unwrap();
    for removed in ["b", "a"] {
        assert_eq!(names(&fixture.undo().messages(1).await.unwrap().removed), [removed]);
    }
}

#[tokio::test]
async fn a_message_is_not_undone_in_part_without_a_word() {
    let fixture = Fixture::new("").await.with(|snapshots| snapshots.keep_turns(1));
    fixture.say("Two files", [write("a", "1"), write("b", "1")]).await;
    assert!(matches!(fixture.undo().messages(1).await, Err(UndoError::Lost)));

    let model = ScriptedModel::new([bash("touch c"), Reply::text("Done.")]);
    let agent = Loop::builder(model, AllowAll).workspace(fixture.project.workspace.clone());
    agent.tool(Bash::default()).build().unwrap().run(fixture.task()).await.unwrap();
    let report = fixture.undo().messages(1).await.unwrap();
    assert_eq!(report.to_string(), "not covered: . (a run had no snapshots)");
}
