//! `Task::output`: streamed, kept across a pause, and gone afterwards.

use crate::support::*;

#[derive(Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
struct Ticket {
    title: String,
    rank: u32,
}

const TICKET: &str = r#"{"title": "Down", "rank": 12}"#;

async fn partials(replies: impl IntoIterator<Item = Reply>) -> Vec<Value> {
    let agent = Loop::builder(streaming(&ScriptedModel::new(replies)), AllowAll).build().unwrap();
    let (events, _) = stream(agent.run(Task::new("go").output::<Value>())).await;
    let partial = |event: Event| match event.kind {
        EventKind::PartialOutput { value, .. } => Some(value),
        _ => None,
    };
    events.into_iter().filter_map(partial).collect()
}

/// Whether more of `part` could make it `whole`.
fn leads_to(part: &Value, whole: &Value) -> bool {
    match (part, whole) {
        (Value::String(part), Value::String(whole)) => whole.starts_with(part),
        (Value::Array(part), Value::Array(whole)) => {
            part.len() <= whole.len() && part.iter().zip(whole).all(|(a, b)| leads_to(a, b))
        }
        (Value::Object(part), _) => part.iter().all(|(name, field)| leads_to(field, &whole[name])),
        _ => part == whole,
    }
}

#[tokio::test]
async fn partial_values_grow_into_the_answer() {
    let expected = [
        json!({}),
        json!({"title": "D"}),
        json!({"title": "Down"}),
        json!({"title": "Down", "rank": 12}),
    ];
    assert_eq!(partials([Reply::text(TICKET)]).await, expected);

    let json =
        r#"{"a\"}": [1.5e3, -20, true, null, [], {"b": "\\\n\u00e9\ud83d\ude00 é]"}], "c": {}}"#;
    let whole: Value = serde_json::from_str(json).unwrap();
    for opening in ["", " ", "\n\n", "See [this] {one}:\n```json\n"] {
        let closing = if opening.contains('`') { "\n```" } else { "" };
        let values = partials([Reply::text(format!("{opening}{json}{closing}"))]).await;
        assert!(values.len() > 8 && values.iter().all(|part| leads_to(part, &whole)), "{values:?}");
        assert_eq!(values.last(), Some(&whole));
    }
}

#[tokio::test]
async fn a_long_answer_is_not_parsed_for_every_piece() {
    let whole = json!(["word ".repeat(40_000)]);
    let values = partials([Reply::text(whole.to_string())]).await;
    assert!(values.len() < 1_500, "{}", values.len());
    assert_eq!(values.last(), Some(&whole));
}

#[tokio::test]
async fn the_type_holds_across_a_pause_without_being_given_again() {
    let rig = Rig::new([act("a"), done(), Reply::text(r#"{"title": 1}"#), Reply::text(TICKET)]);
    let agent =
        Loop::builder(rig.model.clone(), AllowAll).tool(act_tool(&rig.ran).needs_approval());
    let agent = agent.build().unwrap();
    let paused = agent.run(task("s").output::<Ticket>()).await.unwrap();
    let resumed = Task::resume("s").approve(&paused.pending()[0].id);
    let mut outcome = agent.run(resumed.one_step()).await.unwrap();
    while outcome.status() == Status::Suspended {
        assert_eq!(outcome.warnings(), [""; 0]);
        outcome = agent.run(Task::resume("s").one_step()).await.unwrap();
    }
    assert_eq!(outcome.parse::<Ticket>().unwrap(), Ticket { title: "Down".into(), rank: 12 });
}

#[tokio::test]
async fn the_next_run_is_not_told_to_answer_in_json() {
    let rig =
        Rig::new([done(), Reply::text(TICKET), Reply::text(TICKET), Reply::text("[1]"), done()]);
    let agent = rig.agent().build().unwrap();
    agent.run_as::<Ticket>(task("s")).await.unwrap();
    let before = rig.sent();
    agent.run(task("s").output::<Ticket>()).await.unwrap();
    assert!(rig.sent().starts_with(&before), "the same type keeps the cache");
    agent.run(task("s").output::<Vec<u8>>()).await.unwrap();
    assert_eq!(mentions(&rig.sent(), "must be only JSON"), 1);
    assert_eq!(agent.run(task("s")).await.unwrap().text(), "done");
    assert_eq!(mentions(&rig.sent(), "must be only JSON"), 0);
    assert_eq!(mentions(&rig.sent(), TICKET), 2);
}
