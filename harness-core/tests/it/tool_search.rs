//! Tools that are too many to send, and so are found by a search.

use harness_core::permission::Pause;
use harness_core::session::Answer;
use harness_core::tool::{CALL_TOOL, TOOL_SEARCH};

use crate::support::*;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Record {
    /// Its number.
    id: u64,
}

/// Two hundred tools, of which one refunds.
fn many(family: &str) -> Vec<AnyTool> {
    let tool = |name: String, description: String| {
        let said = name.clone();
        let call = move |Record { id }, _| async move { Ok(format!("{said} {id}").into()) };
        AnyTool::new(tool_fn(name, description, call))
    };
    let filler = |n| tool(format!("{family}get_table_{n}"), format!("Gets a record of table {n}."));
    let refund = tool(format!("{family}refundOrder"), "Pays a record's money back.".into());
    (1..200).map(filler).chain([refund]).collect()
}

fn dispatch(name: &str, input: Value) -> Reply {
    Reply::new([]).and_call(CALL_TOOL, json!({"name": name, "input": input}))
}

fn search(query: &str) -> Reply {
    Reply::new([]).and_call(TOOL_SEARCH, json!({"query": query}))
}

#[tokio::test]
async fn two_hundred_tools_wait_and_one_is_found_and_called_with_the_prefix_intact() {
    for family in ["", "mcp__shop__"] {
        let name = format!("{family}refundOrder");
        let rig = Rig::new([search("refund a record"), dispatch(&name, json!({"id": 7})), done()]);
        let outcome = go(rig.agent().tools(many(family))).await;
        let results = results(outcome.messages());
        let best: Value = serde_json::from_str(results[0].lines().next().unwrap()).unwrap();
        assert_eq!(best["name"], name);
        assert_eq!(best["schema"]["properties"]["id"]["description"], "Its number.");
        assert_eq!(results[1], format!("{name} 7"));
        assert_eq!(outcome.messages()[4].result().unwrap().name, CALL_TOOL);

        let requests = rig.model.requests();
        assert!(requests.iter().all(|request| request.tools() == requests[0].tools()));
        let tokens = QuickEstimate.count(&json!(requests[0].tools()).to_string());
        assert!(tokens <= 1_000, "{tokens}");
    }
}

#[tokio::test]
async fn the_gate_sees_the_real_name_and_input() {
    let rig = Rig::new([dispatch("refundOrder", json!(r#"{"id": 7}"#)), done()]);
    let agent = rig.under(Mode::Default).tools(many("")).approver(Pause).build().unwrap();
    let call = agent.run(task("s")).await.unwrap().pending()[0].clone();
    assert_eq!((&*call.tool, &call.input), ("refundOrder", &json!({"id": 7})));

    let session = agent.sessions().open("s").await.unwrap();
    session.answer(&call.id, Answer::Edit(json!({"id": 8}))).await.unwrap();
    let outcome = agent.run(Task::resume(&session)).await.unwrap();
    assert_eq!(results(outcome.messages()), ["refundOrder 8"]);
}

#[tokio::test]
async fn a_misfit_dispatch_goes_back_to_the_model() {
    let rig = Rig::new([
        dispatch("nothing", json!({})),
        dispatch("refundOrder", json!({"id": "seven"})),
        dispatch(CALL_TOOL, json!({"name": "refundOrder", "input": {"id": 7}})),
        Reply::new([]).and_call(CALL_TOOL, json!({"name": "refundOrder", "id": 7})),
        search("zebra"),
        search("get_table_3, get_table_30"),
        done(),
    ]);
    let outcome = go(rig.agent().tools(many(""))).await;
    assert_eq!(statuses(outcome.messages()), [Invalid, Invalid, Invalid, Invalid, Done, Done]);
    let results = results(outcome.messages());
    assert_has(&results[4], "No tool matches");
    assert_eq!(results[5].lines().count(), 2);
}

#[test]
fn only_tools_past_the_threshold_wait() {
    let names = |agent: LoopBuilder| -> Vec<_> {
        agent.build().unwrap().tools().iter().map(|tool| tool.name.clone()).collect()
    };
    let rig = Rig::new([]);
    assert_eq!(names(rig.agent()), ["act", "ReadResult"]);
    let pinned = tool_fn("pinned", "Stays.", async |(), _| Ok("".into())).with_always_offered(true);
    let crowded = rig.agent().tools(many("")).tool(pinned);
    assert_eq!(names(crowded), ["pinned", "ReadResult", TOOL_SEARCH, CALL_TOOL]);
    let unlimited = rig.agent().tools(many("")).limits(|limits| limits.tool_tokens = u64::MAX);
    assert_eq!(names(unlimited).len(), 202);
}
