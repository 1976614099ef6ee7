//! What the rest of the loop is told of a run's changes.

use std::sync::{Arc, Mutex};

use harness_core::__private::run_changes;
use harness_core::hook::{AfterTool, HookResult, RunEnd};
use harness_core::model::Reply;
use harness_core::testing::ScriptedModel;
use harness_core::{AllowAll, Hook, Loop, RunContext, Status, Task, async_trait};
use harness_tools::{Agent, Bash};

use super::{Fixture, bash, delegate, read, write};

/// Asks after each call, and at the end of each run.
#[derive(Clone, Default)]
struct ChangesProbe(Arc<Mutex<Vec<String>>>);

impl ChangesProbe {
    async fn ask(&self, run: &RunContext) -> HookResult {
        let answer = run_changes(run).await.map_or("unknown".into(), |changes| {
            let files = changes.files.iter().map(|file| {
                let old = file.old_content().unwrap().map(|old| String::from_utf8(old).unwrap());
                let sign = if file.is_removed { "-" } else { "" };
                format!("{sign}{}={}", file.path.display(), old.as_deref().unwrap_or("new").trim())
            });
            let others = changes.others.iter().map(|path| format!("{}?", path.display()));
            files.chain(others).collect::<Vec<_>>().join(" ")
        });
        self.0.lock().unwrap().push(answer);
        Ok(())
    }

    fn last(&self) -> String {
        self.0.lock().unwrap().last().unwrap().clone()
    }
}

#[async_trait]
impl Hook for ChangesProbe {
    async fn after_tool(&self, call: &mut AfterTool) -> HookResult {
        self.ask(call).await
    }

    async fn run_end(&self, run: &mut RunEnd) -> HookResult {
        self.ask(run).await
    }
}

#[tokio::test]
async fn each_call_sees_the_net_changes_since_the_prompt_with_their_old_content() {
    let fixture = Fixture::new("echo '*.log' > .gitignore; echo 0 | tee a b").await;
    fixture.run([bash("echo 1 > a")]).await;
    let (asks, edit) =
        (ChangesProbe::default(), bash("echo 2 > a; rm b; touch x.log; ln -s a link"));
    let turns = [read("a"), write("c", "new"), edit, bash("echo 1 > a; rm c link")];
    fixture.agent(turns).hook(asks.clone()).build().unwrap().run(fixture.task()).await.unwrap();
    assert_eq!(
        *asks.0.lock().unwrap(),
        ["", "c=new", "a=1 -b=0 c=new link? x.log?", "-b=0 x.log?", "-b=0 x.log?"]
    );
}

#[tokio::test]
async fn they_outlast_a_resume_and_the_turns_that_are_kept_but_leave_out_the_users() {
    let fixture =
        Fixture::new("echo 0 | tee a b mine").await.with(|snapshots| snapshots.keep_turns(1));
    let turns = [bash("echo 1 > a"), bash("echo 2 > a"), bash("echo 3 > a")];
    fixture.agent(turns).max_turns(3).build().unwrap().run(fixture.task()).await.unwrap_err();
    fixture.user("echo 1 > mine");

    let (fixture, asks) = (fixture.reopened().await, ChangesProbe::default());
    let agent = fixture.agent([bash("echo 1 > b")]).hook(asks.clone()).build().unwrap();
    let run = agent.run(Task::resume(&fixture.session));
    run.handle().steer("And b").unwrap();
    run.await.unwrap();
    assert_eq!(asks.last(), "a=0 b=0");
}

#[tokio::test]
async fn a_stepped_run_and_a_subagent_know_them_too() {
    let (mut fixture, asks) = (Fixture::new("echo 0 | tee a b").await, ChangesProbe::default());
    let turns =
        [bash("echo 1 > a"), delegate("general-purpose"), bash("echo 1 > b"), Reply::text("Made.")];
    let agent = fixture.agent(turns).tool(Agent::default()).hook(asks.clone()).build().unwrap();
    let mut task = fixture.task();
    while agent.run(task.one_step()).await.unwrap().status() == Status::Suspended {
        fixture = fixture.reopened().await;
        task = Task::resume(&fixture.session);
    }
    assert_eq!(*asks.0.lock().unwrap(), ["a=0", "a=0 b=0", "a=0 b=0", "a=0 b=0", "a=0 b=0"]);
}

#[tokio::test]
async fn what_was_not_recorded_is_unknown_and_not_nothing() {
    let (fixture, asks) = (Fixture::new("seq 1000 > bulk").await, ChangesProbe::default());
    let recorded = |turns: Vec<Reply>| fixture.agent(turns).hook(asks.clone()).build().unwrap();
    recorded(vec![bash("touch a")]).run("With no session").await.unwrap();
    assert_eq!(asks.last(), "unknown");
    recorded(vec![]).run(fixture.task()).await.unwrap();
    assert_eq!(asks.last(), "");

    let unrecorded = Loop::builder(ScriptedModel::new([bash("touch b")]), AllowAll)
        .workspace(fixture.project.workspace.clone())
        .tool(Bash::default())
        .hook(asks.clone());
    unrecorded.max_turns(1).build().unwrap().run(fixture.task()).await.unwrap_err();
    assert_eq!(asks.last(), "unknown");
    recorded(vec![bash("touch c")]).run(Task::resume(&fixture.session)).await.unwrap();
    assert_eq!(asks.last(), "unknown");
    recorded(vec![bash("touch d")]).run(fixture.task()).await.unwrap();
    assert_eq!(asks.last(), "d=new");

    let fixture = fixture.with(|snapshots| snapshots.max_total_bytes(100));
    let agent = fixture.agent([bash("touch e")]).hook(asks.clone()).build().unwrap();
    agent.run(fixture.task()).await.unwrap();
    assert_eq!(asks.last(), "unknown");
}
