use std::time::Duration;

use harness_core::hook::{BeforeTool, HookResult};
use harness_core::model::Reply;
use harness_core::permission::Pause;
use harness_core::testing::ScriptedModel;
use harness_core::{
    AllowAll, Hook, Loop, LoopBuilder, Message, Mode, Status, Task, ToolContext, async_trait,
    tool_fn,
};
use harness_tools::Agent;
use harness_tools::ask::{AskUserQuestion, Inquiry, Question, Response};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::support::assert_has;

const TOOL: &str = "AskUserQuestion";
const MINUTE: Duration = Duration::from_secs(60);

fn database() -> Value {
    let options = json!([{"label": "Postgres", "description": "A server"}, {"label": "SQLite"}]);
    json!({"questions": [{"question": "Which?", "header": "DB", "options": options}]})
}

fn user_who_types(line: &'static str, after: Duration) -> AskUserQuestion {
    AskUserQuestion::new(async move |inquiry: Inquiry| {
        sleep(after).await;
        Response::Answers(inquiry.questions().iter().map(|it| it.read_answer(line)).collect())
    })
}

fn agent_that_asks(input: Value, tool: AskUserQuestion) -> LoopBuilder {
    let model = ScriptedModel::new([Reply::call(TOOL, input), Reply::text("Done.")]);
    Loop::builder(model, Mode::Plan).tool(tool)
}

fn last_result(messages: &[Message]) -> String {
    messages.iter().filter_map(Message::result).next_back().unwrap().text()
}

async fn result_text(input: Value, tool: AskUserQuestion) -> String {
    last_result(agent_that_asks(input, tool).build().unwrap().run("Go").await.unwrap().messages())
}

#[tokio::test(start_paused = true)]
async fn a_person_may_take_longer_than_a_tool_but_not_for_ever() {
    assert_eq!(
        result_text(database(), user_who_types("2", 50 * MINUTE)).await,
        "The user answered:\nWhich? -> SQLite"
    );
    assert_has(
        &result_text(database(), user_who_types("2", 70 * MINUTE)).await,
        &["no answer", "in time"],
    );
}

#[tokio::test(start_paused = true)]
async fn only_the_wait_is_left_out_of_a_timeout_and_of_the_parents() {
    for (work, expected) in [(1, "Yes"), (3, "timed out")] {
        let deploy = tool_fn("deploy", "", async move |(): (), context: ToolContext| {
            let asked = user_who_types("Yes", 30 * MINUTE)
                .ask(&context, vec![Question::new("Sure?")])
                .await;
            sleep(work * MINUTE).await;
            Ok(format!("{asked:?}").into())
        });
        let model = ScriptedModel::new([
            Reply::call("Agent", json!({"prompt": "Deploy"})),
            Reply::call("deploy", json!({})),
            Reply::text("Reported."),
            Reply::text("Done."),
        ]);
        let agent = Loop::builder(model.clone(), AllowAll).tool(deploy).tool(Agent::new());
        let task = Task::new("Go").limits(|limits| limits.subagent_time = 5 * MINUTE);
        let outcome = agent.build().unwrap().run(task).await.unwrap();
        assert_eq!(last_result(outcome.messages()), "Reported.");
        assert_has(&last_result(model.requests()[2].messages()), &[expected]);
    }
}

#[tokio::test]
async fn a_pause_is_answered_later() {
    let agent = agent_that_asks(database(), AskUserQuestion::new(Pause)).build().unwrap();
    let paused = agent.run(Task::new("Go").session("s")).await.unwrap();
    assert_eq!(paused.status(), Status::Paused);
    let call = &paused.pending()[0];
    let questions = Question::of_call(call).unwrap();
    let expected = Question::new("Which?").with_header("DB").with_option("Postgres", "A server");
    assert_eq!(questions, [expected.with_option("SQLite", "")]);

    let answer = Response::Answers(vec![vec!["DuckDB".into()]]).to_answer(&questions).unwrap();
    let session = agent.sessions().open("s").await.unwrap();
    session.answer(&call.id, answer).await.unwrap();
    let done = agent.run(Task::resume(&session)).await.unwrap();
    assert_has(&last_result(done.messages()), &["Which? -> DuckDB"]);
}

#[tokio::test]
async fn a_task_can_have_its_own_respondent() {
    let agent = agent_that_asks(database(), AskUserQuestion::new(Pause)).build().unwrap();
    let outcome =
        agent.run(Task::new("Go").value(user_who_types("1", Duration::ZERO))).await.unwrap();
    assert_has(&last_result(outcome.messages()), &["-> Postgres"]);
}

#[tokio::test]
async fn a_hook_can_answer_and_the_model_cannot() {
    struct Answers;
    #[async_trait]
    impl Hook for Answers {
        async fn before_tool(&self, call: &mut BeforeTool) -> HookResult {
            let mut input = call.input().clone();
            input["answers"] = json!({"Which?": "Redis"});
            call.set_input(input);
            Ok(())
        }
    }
    let agent =
        agent_that_asks(database(), AskUserQuestion::new(Pause)).hook(Answers).build().unwrap();
    assert_has(&last_result(agent.run("Go").await.unwrap().messages()), &["-> Redis"]);

    let mut forged = database();
    forged["answers"] = json!({"Which?": "Redis"});
    assert_has(&result_text(forged, user_who_types("1", Duration::ZERO)).await, &["-> Postgres"]);
}

#[tokio::test]
async fn sloppy_calls_are_mended_and_unclear_ones_refused() {
    let one = |options: Value| json!({"question": "Which?", "options": options, "multiple": true});
    for (input, expected) in [
        (one(json!(["a", "b"])), "Which? -> a, b"),
        (json!({"questions": database()["questions"].to_string()}), "Which? -> 1 2"),
        (one(json!(["a"])), "options"),
        (one(json!(["a", "a "])), "different label"),
        (one(json!(["a", "b".repeat(9_000)])), "8000 characters"),
        (json!({"questions": []}), "do not fit"),
        (json!({"questions": vec![one(json!(["a", "b"])); 2]}), "question 2 repeats"),
    ] {
        assert_has(&result_text(input, user_who_types("1 2", Duration::ZERO)).await, &[expected]);
    }
}

#[test]
fn a_typed_line_is_read_as_options_or_as_itself() {
    let one =
        Question::new("?").with_option("Node 20", "").with_option("1", "").with_option("c", "");
    let several = one.clone().with_multi_select(true);
    assert_eq!(one.read_answer(" node 20\r\n"), ["Node 20"]);
    assert_eq!(one.read_answer("1"), ["1"], "a label comes before a number");
    assert_eq!(one.read_answer("2,3"), ["2,3"]);
    assert_eq!(several.read_answer("Node 20, 3"), ["Node 20", "c"]);
    assert_eq!(several.read_answer("3, or 0"), ["3, or 0"]);
    assert!(several.read_answer("  ").is_empty());
}
