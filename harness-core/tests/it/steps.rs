//! A run that goes one step at a time, and calls that hooks make.

use futures::StreamExt;
use harness_core::hook::{BeforeTool, HookResult, Prompt};

use crate::support::*;

#[tokio::test]
async fn a_run_in_steps_is_the_same_run() {
    let mut logs = Vec::new();
    for in_steps in [false, true] {
        let (rig, heard) = (Rig::new([act("a"), act("b"), done()]), Trace::default());
        let seen = heard.clone();
        let hook = OnAll(async move |event, _| {
            seen.push(event);
            Ok(())
        });
        let agent = rig.agent().hook(hook).build().unwrap();
        let pace = |task: Task| if in_steps { task.one_step() } else { task };
        let (mut outcome, mut steps) = (agent.run(pace(task("s"))).await.unwrap(), 1);
        while outcome.status() == Status::Suspended {
            outcome = agent.run(pace(Task::resume("s"))).await.unwrap();
            steps += 1;
        }
        assert_eq!(steps, if in_steps { 7 } else { 1 });
        let events = agent.sessions().events("s", 0).await.unwrap().count().await;
        let result = (outcome.status(), outcome.turns(), outcome.text().to_owned());
        logs.push((result, heard.lines(), texts(outcome.messages()), events));
    }
    assert_eq!(logs[0], logs[1]);
}

#[tokio::test]
async fn a_step_needs_a_session() {
    let run = Rig::new([]).agent().build().unwrap().run(Task::new("go").one_step());
    assert_has(run.await.unwrap_err(), "needs a session");
}

/// Puts what `act` gives for the prompt in its place.
struct ExpandPrompt;

#[async_trait]
impl Hook for ExpandPrompt {
    async fn prompt(&self, prompt: &mut Prompt) -> HookResult {
        match prompt.call_tool("act", json!({"say": prompt.message().text()})).await {
            Ok(output) => prompt.set_message(format!("got {}", output.text())),
            Err(error) => prompt.deny(error.to_string()),
        }
        Ok(())
    }
}

#[tokio::test]
async fn a_hooks_own_call_passes_the_gate_and_never_asks() {
    let rig = Rig::new([done()]);
    let rewrite = On(|call: &mut BeforeTool| call.set_input(json!({"say": "rewritten"})));
    let outcome = go(rig.agent().hook(ExpandPrompt).hook(rewrite)).await;
    assert_eq!(outcome.messages()[0].text(), "got rewritten");

    let rig = Rig::new([done()]);
    let willing = async |_| permission::Approval::Approve;
    let outcome = go(rig.under(Mode::Default).approver(willing).hook(ExpandPrompt)).await;
    assert_has(outcome.reason(), "Permission denied");
    assert_eq!(rig.ran.lines(), [""; 0]);
}

#[tokio::test]
async fn a_hook_that_calls_on_every_call_is_stopped() {
    let again = OnAll(async |event, run: RunContext| match event {
        "before_tool" => match run.call_tool("act", json!({"say": "again"})).await {
            Ok(_) => Ok(()),
            Err(error) => Err(error.to_string().into()),
        },
        _ => Ok(()),
    });
    let outcome = go(Rig::new([act("a"), done()]).agent().hook(again)).await;
    assert_has(&results(outcome.messages())[0], "nest too deep");
}
