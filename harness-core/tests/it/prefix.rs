//! What one request shares with the next.

use harness_core::message::{ProviderData, ToolCall};

use crate::faulty_store::FaultyStore;
use crate::support::*;

pub(crate) fn signed(say: &str) -> Reply {
    let data = |part| ProviderData::new("vendor", json!({"z": say, "a": part, "n": 0.1}));
    Reply::new([
        Block::thinking("first").with_data(data(1)),
        Block::from(ToolCall::new("", "act", format!(r#"{{ "say":"{say}" }}"#))).with_data(data(2)),
        Block::Opaque(data(3)),
        Block::thinking("").with_data(data(4)),
        ToolCall::new("", "act", r#"{"say": "again"}"#).into(),
    ])
}

#[tokio::test]
async fn each_request_extends_the_last_byte_for_byte_across_resumes() {
    let store = FaultyStore::new(store::MemoryStore::new());
    let rig = Rig::new([signed("a"), signed("b"), done(), signed("c"), done()]);
    for task in [task("s").max_turns(1), Task::resume("s"), task("s")] {
        let agent = rig.agent().instructions("Be brief.").store(store.clone());
        let hook =
            On(|ask: &mut hook::BeforeModel| ask.add_context(format!("turn {}", ask.turn())));
        end(agent.hook(hook).build().unwrap().run(task)).await;
    }
    let encode = |request: &Request| {
        json!([request.system(), request.tools(), request.messages()]).to_string()
    };
    let requests: Vec<_> = rig.model.requests().iter().map(encode).collect();
    assert_eq!(requests.len(), 5);
    assert!(requests.windows(2).all(|pair| pair[1].starts_with(pair[0].trim_end_matches(']'))));
    assert_eq!(json!(rig.sent()).to_string().matches("vendor").count(), 12);
    assert_eq!(rig.sent()[2].content()[2..4], signed("a").message.content()[2..4]);
}

#[tokio::test]
async fn another_prompt_or_other_tools_are_reported_by_name() {
    let agent = Rig::new(vec![done(); 4]).agent().build().unwrap();
    let mut changes = Vec::new();
    let bare = || task("s").retain_tools(|name| name != "act");
    for task in [task("s"), task("s"), bare(), bare().instructions("New.")] {
        changes.extend(stream(agent.run(task)).await.0.into_iter().filter_map(|event| {
            match event.kind {
                EventKind::PrefixChanged { first_difference, .. } => Some(first_difference),
                _ => None,
            }
        }));
    }
    assert_eq!(changes, ["tool act", "section instructions"]);
}

#[tokio::test]
async fn a_memo_sees_each_message_once_until_the_history_changes() {
    let seen = Trace::default();
    let trace = seen.clone();
    let model = model_fn(async move |request| {
        request.memo("copy", |copy: &mut Vec<Message>, new| {
            trace.push(new.len());
            copy.extend_from_slice(new);
            assert_eq!(copy, request.messages());
        });
        Ok(if request.messages().len() % 6 == 5 { done() } else { act(request.messages().len()) })
    });
    let agent = Loop::builder(model, AllowAll).tool(act_tool(&Trace::default())).build().unwrap();
    let session = agent.sessions().create("s").await.unwrap();
    agent.run(task(&session)).await.unwrap();
    let after_first = session.context().position();
    agent.run(task(&session)).await.unwrap();
    session.rewind(after_first).await.unwrap();
    agent.run(task(&session)).await.unwrap();
    agent.run(task(&session).instructions("New.")).await.unwrap();
    assert_eq!(seen.lines().join(" "), "1 2 2 2 2 2 7 2 2 13 2 2");
}
