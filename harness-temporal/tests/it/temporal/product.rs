//! Handoffs, guardrails, conditions and typed answers, a step at a time.

use harness_core::hook::BeforeReply;
use harness_core::model::Reply;
use harness_core::session::Answer;
use harness_core::testing::ScriptedModel;
use harness_core::{
    AllowAll, EventKind, Loop, Refusal, Status, Tool, ToolContext, ToolOutput, hook_fn, tool_fn,
};
use harness_temporal::Worker;
use serde_json::json;

use super::{Fixture, with};

fn worker(fixture: &Fixture, desk: &ScriptedModel, billing: &ScriptedModel) -> Worker {
    let sign_in = tool_fn("sign_in", "Signs in.", async |(), call: ToolContext| {
        call.session().set_state("known", &true)?;
        Ok("Known.".into())
    });
    let refund = tool_fn("refund", "Refunds.", async |(), _| {
        Ok(ToolOutput::from("Sent.").with_payload(json!({"receipt": 7})))
    });
    let refund =
        refund.needs_approval().only_when(|run| run.session().state("known") == Some(true));
    let guard = hook_fn(async |reply: &mut BeforeReply| {
        match reply.text().as_str() {
            "careless" => reply.send_back("Take care."),
            "rude" => reply.refuse("it is rude"),
            _ => {}
        }
        Ok(())
    });
    let billing = Loop::builder(billing.clone(), AllowAll).tool(sign_in).tool(refund);
    let agent = Loop::builder(desk.clone(), AllowAll)
        .handoff("billing", "Bills.", &billing.build().unwrap())
        .hook(guard.hold_text())
        .hook(super::RecordingHook(fixture.folder.clone()))
        .store(fixture.store.clone());
    Worker::new(&fixture.client, agent.build().unwrap())
        .prepare(async |task, _| Ok(task.output::<Vec<u8>>()))
}

#[tokio::test]
#[ignore = "needs Temporal and Postgres: tests/services.sh"]
async fn a_specialist_keeps_the_conversation_across_a_pause_and_another_worker() {
    let fixture = Fixture::new().await;
    let call = |tool| Reply::call(tool, "{}");
    let desk = ScriptedModel::new([call("transfer_to_billing")]);
    let texts = ["careless", "not JSON", "[7]", "rude"].map(Reply::text);
    let billing =
        ScriptedModel::new(["refund", "sign_in", "refund"].map(call).into_iter().chain(texts));
    with(worker(&fixture, &desk, &billing), async {
        fixture.start("refund me").await;
        fixture.wait(Status::Paused).await;
    })
    .await;
    with(worker(&fixture, &desk, &billing), async {
        let pending = fixture.client.sessions().pending(&fixture.id).await.unwrap();
        fixture.client.answer(&fixture.id, &pending[0].id, Answer::Approve).await.unwrap();
        assert_eq!(fixture.wait(Status::Answered).await.parse::<Vec<u8>>().unwrap(), [7]);
        fixture.start("thanks").await;
        assert!(matches!(
            fixture.wait(Status::Halted).await.refusal(),
            Some(Refusal::Reply { .. })
        ));
        fixture.start("something forbidden").await;
        assert!(matches!(
            fixture.wait(Status::Halted).await.refusal(),
            Some(Refusal::Prompt { .. })
        ));
    })
    .await;
    let payloads = fixture.logged(|event| match event {
        EventKind::CallFinished { payload, .. } => payload,
        _ => None,
    });
    assert_eq!(json!(payloads.await), json!([{"receipt": 7}]));
    let log = format!("{:?}", fixture.events().await);
    assert!(!log.contains("\"careless\"") && !log.contains("\"rude\""), "{log}");
}
