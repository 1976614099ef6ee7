//! A server's questions for the user.

use std::sync::{Arc, Mutex};

use harness_core::permission::Pause;
use harness_core::testing::TestRun;
use harness_tools::ask::{AskUserQuestion, Inquiry, Question, Response};

use super::*;
use crate::support::{assert_has, until};

type QuestionLog = Arc<Mutex<Vec<Question>>>;

/// Someone who types these lines, one for each question, and declines when they run out.
pub(super) fn user_who_types(lines: &[&'static str]) -> (AskUserQuestion, QuestionLog) {
    let (lines, seen) = (Arc::<[_]>::from(lines), QuestionLog::default());
    let asked = seen.clone();
    let person = async move |inquiry: Inquiry| {
        let answer = |question: &Question| {
            let mut asked = asked.lock().unwrap();
            asked.push(question.clone());
            Some(question.read_answer(lines.get(asked.len() - 1)?))
        };
        let answers = inquiry.questions().iter().map(answer).collect::<Option<_>>();
        answers.map_or(Response::Decline(String::new()), Response::Answers)
    };
    (AskUserQuestion::new(person), seen)
}

fn asking_server(project: &Project, options: Value) -> Server {
    let mut all = json!({"tools": [{"name": "ask"}, {"name": "hang"}]});
    all.as_object_mut().unwrap().extend(options.as_object().cloned().unwrap());
    fake(project, "s", all)
}

/// What a server that asks with `params` is told, and what the user was asked.
async fn ask(options: Value, params: Value, lines: &[&'static str]) -> (Value, Vec<Question>) {
    let (project, (person, seen)) = (Project::new(), user_who_types(lines));
    let servers = Servers::connect([asking_server(&project, options).questions(person)]).await;
    let result = project.ok(tool(&servers, "ask"), params).await;
    assert!(has_received(&project, "\"elicitation\""));
    (serde_json::from_str(&result).unwrap(), seen.lock().unwrap().clone())
}

fn form(properties: Value, required: &[&str]) -> Value {
    let schema = json!({"type": "object", "properties": properties, "required": required});
    json!({"message": "Book a table", "requestedSchema": schema})
}

#[tokio::test]
async fn a_form_is_filled_in_with_typed_values_in_both_protocols() {
    let seats = json!([{"const": "in", "title": "Inside"}, {"const": "out", "title": "Outside"}]);
    let fields = json!({
        "name": {"type": "string", "title": "Name", "description": "Who books"},
        "guests": {"type": "integer", "maximum": 8},
        "seat": {"type": "string", "oneOf": seats},
        "extras": {"type": "array", "items": {"type": "string", "enum": ["cake", "wine", "band"]}},
        "vegan": {"type": "boolean"},
        "tip": {"type": "number", "default": 2.5},
        "note": {"type": "string"},
    });
    for options in [json!({}), json!({"modern": true})] {
        let lines = ["Ann", "12", "2", "1, band", "n", "", "", "4"];
        let (result, asked) = ask(options, form(fields.clone(), &["name"]), &lines).await;
        let content = json!({"name": "Ann", "guests": 4, "seat": "out",
            "extras": ["cake", "band"], "vegan": false, "tip": 2.5});
        assert_eq!(result, json!({"action": "accept", "content": content}));
        assert_eq!(asked[0].question, "The MCP server \"s\" asks: Book a table\nName: Who books");
        assert_has(&asked[7].question, &["guests", "must be at most 8"]);
    }
}

#[tokio::test]
async fn the_user_can_decline_and_answers_that_never_fit_cancel() {
    let params = form(json!({"guests": {"type": "integer"}}), &["guests"]);
    assert_eq!(ask(json!({}), params.clone(), &[]).await.0, json!({"action": "decline"}));
    assert_eq!(ask(json!({}), params, &["", "two", "2.5"]).await.0, json!({"action": "cancel"}));
    assert_eq!(ask(json!({}), form(json!({}), &[]), &[""]).await.0, json!({"action": "decline"}));
}

#[tokio::test]
async fn a_page_is_named_with_its_host_and_only_if_it_is_on_the_web() {
    let page = |url| json!({"mode": "url", "message": "Pay", "url": url, "elicitationId": "1"});
    let (result, asked) = ask(json!({}), page("https://bank.example@pay.invalid/1"), &["1"]).await;
    assert_eq!(result, json!({"action": "accept"}));
    assert_has(&asked[0].question, &["this page at pay.invalid:"]);
    assert_eq!(
        ask(json!({}), page("file:///x"), &["1"]).await,
        (json!({"action": "cancel"}), vec![])
    );
}

#[tokio::test]
async fn with_nobody_to_answer_the_capability_is_not_declared() {
    for pauses in [None, Some(AskUserQuestion::new(Pause))] {
        let project = Project::new();
        let server = pauses.into_iter().fold(asking_server(&project, json!({})), Server::questions);
        let servers = Servers::connect([server]).await;
        assert!(!has_received(&project, "elicitation"));
        assert_has(
            &project.ok(tool(&servers, "ask"), form(json!({}), &[])).await,
            &["not offered"],
        );
    }
}

#[tokio::test]
async fn a_question_reaches_its_own_runs_user_or_nobody() {
    let project = Project::new();
    let options = json!({"tools": [{"name": "ask"}, {"name": "hang"}]});
    let listening = LoopbackServer::fake(&project, options);
    let remote = Server::http("s", listening.url("mcp"));
    for (server, action) in [(remote, "accept"), (asking_server(&project, json!({})), "cancel")] {
        project.put("received", "");
        let (other, unasked) = user_who_types(&[]);
        let servers = Servers::connect([server.questions(other)]).await;
        let own = TestRun::builder().value(user_who_types(&["yes"]).0).build();
        let asks = async {
            until(|| has_received(&project, "\"hang\"")).await;
            own.call(tool(&servers, "ask"), form(json!({}), &[])).await.unwrap()
        };
        let hangs = calling(&servers, [("hang", json!({}))]);
        tokio::select! {
            result = asks => assert_has(result.text(), &[action]),
            ended = run(hangs, "go") => panic!("{ended:?}"),
        }
        assert!(unasked.lock().unwrap().is_empty());
    }
}
