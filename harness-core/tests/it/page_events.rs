//! What a page needs of a run: requests, arguments as they come, progress and payloads.

use futures::TryStreamExt;
use harness_core::hook::AfterTool;
use harness_core::message::ToolCall;

use crate::support::*;

fn giving(payload: Value) -> impl Tool {
    tool_fn("chart", "Draws.", async move |(), context: ToolContext| {
        context.progress_with("half", &json!({"done": 1, "of": 2}));
        Ok(ToolOutput::from("drawn").with_payload(payload))
    })
}

fn of_type(events: &[Event], name: &str) -> Vec<Value> {
    events.iter().map(|event| json!(event)).filter(|event| event["type"] == name).collect()
}

#[tokio::test]
async fn arguments_stream_under_the_id_that_the_call_keeps() {
    let call = |id: &str, say: &str| {
        Block::from(ToolCall::new(id, "act", json!({"say": say}).to_string()))
    };
    let first = Reply::new([call("a", "first"), call("a", "twin"), call("", "nameless")]);
    let rig = Rig::new([first, Reply::new([call("a", "taken"), call("b", "second")]), done()]);
    let agent = Loop::builder(streaming(&rig.model), AllowAll).tool(act_tool(&rig.ran));
    let (events, _) = stream(agent.build().unwrap().run("go")).await;
    let mut streamed = std::collections::BTreeMap::<_, String>::new();
    for delta in of_type(&events, "arguments_delta") {
        *streamed.entry(delta["call_id"].as_str().unwrap().to_owned()).or_default() +=
            delta["text"].as_str().unwrap();
    }
    assert_eq!(json!(streamed), json!({"a": r#"{"say":"first"}"#, "b": r#"{"say":"second"}"#}));
    let turns: Vec<_> =
        of_type(&events, "request_started").iter().map(|it| it["turn"].clone()).collect();
    assert_eq!(turns, [1, 2, 3]);
}

#[tokio::test]
async fn a_payload_comes_whole_and_never_reaches_the_model() {
    let rows = json!({"rows": vec!["a row of the chart"; 20_000]});
    let rig = Rig::new([Reply::call("chart", "{}"), done()]);
    let rewrites = On(|call: &mut AfterTool| call.set_output("checked"));
    let agent = rig.agent().tool(giving(rows.clone())).hook(rewrites).build().unwrap();
    let (events, outcome) = stream(agent.run(task("s"))).await;
    let logged: Vec<_> =
        agent.sessions().events("s", 0).await.unwrap().try_collect().await.unwrap();
    for events in [&events, &logged] {
        assert!(of_type(events, "call_finished")[0]["payload"] == rows);
    }
    assert!(outcome.payloads().map(|(_, payload)| payload).eq([&rows]));
    assert!(!format!("{:?}", rig.model.requests()).contains("a row"));
    assert_eq!(of_type(&events, "progress")[0]["data"], json!({"done": 1, "of": 2}));
}

#[tokio::test]
async fn a_payload_goes_with_a_withheld_output_and_one_past_the_limits_fails_the_call() {
    let deep = (0..120).fold(json!(1), |inner, _| json!([inner]));
    for payload in [deep, json!("x".repeat(17 << 20))] {
        let outcome =
            go(Rig::new([Reply::call("chart", "{}"), done()]).agent().tool(giving(payload))).await;
        assert_eq!((statuses(outcome.messages()), outcome.payloads().count()), (vec![Failed], 0));
        assert_has(&outcome.warnings()[0], "the payload of chart is over 16 MiB");
    }
    let removes: fn(&mut AfterTool) =
        |call| call.set_output(ToolOutput::from("no").with_payload(Value::Null));
    for hook in [removes, |_| panic!("broken")] {
        let agent = Rig::new([Reply::call("chart", "{}"), done()]).agent().tool(giving(json!(1)));
        assert_eq!(go(agent.hook(On(hook))).await.payloads().count(), 0);
    }
}
