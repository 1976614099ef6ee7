//! Fallback and routing, around any model.

use std::time::Duration;

use harness_core::model::ModelErrorKind::{self, *};
use harness_core::model::{ModelError, ModelInfo, Reply};
use harness_core::testing::{ScriptedModel, TestRun};
use harness_core::{
    AllowAll, Budget, BuildError, Cost, Loop, Message, Model, Price, Spend, Status, Task, Usage,
};
use harness_providers::{Fallback, Retry, Router};
use serde_json::json;

use crate::server::{Answer, Server};
use crate::support::{agent, hello, listen};
use crate::vendor::{Turn, Wire};

fn error(kind: ModelErrorKind) -> ModelError {
    ModelError::new(kind, "it failed")
}

/// Says "ok" for a million output tokens, as often as it is asked.
fn priced(name: &str, usd: f64) -> ScriptedModel {
    let reply = Reply::text("ok").with_usage(Usage::new(0, 1_000_000));
    let info = ModelInfo::new(name).with_price(Price::usd_per_million(usd, usd));
    ScriptedModel::new(vec![reply; 9]).with_info(info)
}

#[tokio::test]
async fn a_fallback_prices_each_attempt_by_the_model_that_made_it() {
    let half_done = error(BrokenStream).with_spend(Spend::new(Usage::new(1_000_000, 0), None));
    let first = ScriptedModel::new([]).then_fail(half_done);
    let info = ModelInfo::new("dear").with_price(Price::usd_per_million(10.0, 0.5));
    let chain =
        Fallback::new(first.with_info(info.with_context_window(500_000))).or(priced("cheap", 1.0));
    let safest = ModelInfo::new("dear").with_price(Price::usd_per_million(10.0, 1.0));
    assert_eq!(chain.info(), safest);
    let outcome = agent(chain).0.build().unwrap().run("Go").await.unwrap();
    assert_eq!(outcome.cost(), Some(Cost::from_usd(11.0)));
}

#[tokio::test]
async fn only_an_outage_falls_back() {
    for kind in [
        Overloaded,
        Connection,
        RateLimit,
        Quota,
        BrokenStream,
        Authentication,
        BadRequest,
        ContextTooLong,
        Refusal,
    ] {
        let chain =
            Fallback::new(ScriptedModel::new([]).then_fail(error(kind))).or(priced("spare", 1.0));
        let answered =
            chain.respond(hello()).await.map(|reply| reply.model).map_err(|error| error.kind());
        let is_final = matches!(kind, Authentication | BadRequest | ContextTooLong | Refusal);
        assert_eq!(answered, if is_final { Err(kind) } else { Ok(Some("spare".into())) });
    }
    let down = |kind| ScriptedModel::new([]).then_fail(error(kind));
    let (request, heard) = listen(hello());
    let last = Fallback::new(down(Quota)).or(down(Overloaded)).respond(request).await.unwrap_err();
    assert_eq!((last.kind(), heard.lock().unwrap().retries), (Overloaded, 1));
}

#[tokio::test(start_paused = true)]
async fn a_model_that_was_down_rests_for_that_session_only() {
    let first = ScriptedModel::new([])
        .then_fail(error(Overloaded))
        .then(Reply::text(""))
        .then(Reply::text(""));
    let chain = Fallback::new(first).or(priced("spare", 1.0));
    let who = async |run: &TestRun| {
        chain.respond(run.request([Message::user("Go")])).await.unwrap().model.unwrap()
    };
    let (ours, theirs) = (TestRun::default(), TestRun::default());
    assert_eq!(
        [who(&ours).await, who(&ours).await, who(&theirs).await],
        ["spare", "spare", "scripted"]
    );
    tokio::time::advance(Duration::from_secs(301)).await;
    assert_eq!(who(&ours).await, "scripted");
}

#[tokio::test]
async fn another_vendor_takes_over_in_the_middle_of_a_turn() {
    let first = Server::script([Wire::Anthropic.answer(&Turn::busy()), Answer::new(529, "")]).await;
    let second = Wire::Gemini.serve([Turn::done()]).await;
    let chain = Fallback::new(Wire::Anthropic.model(&first).build().unwrap())
        .or(Wire::Gemini.model(&second).build().unwrap());
    let outcome = agent(chain).0.build().unwrap().run("Go").await.unwrap();
    let (sonnet, carbon) = (200 + 200 + 750 + 400, 400 + 400 + 800);
    assert_eq!(outcome.cost(), Some(Cost::from_nano_usd((sonnet + carbon) * 1000)));
}

#[tokio::test]
async fn a_router_keeps_its_choice_through_a_task_and_a_resume() {
    let call = |n| Reply::call("lookup", json!({"n": n}));
    let first = ScriptedModel::new([call(1), call(2), Reply::text("first")]);
    let second = ScriptedModel::new([Reply::text("second")]);
    let router = |choice: &'static str| {
        Router::new(move |_| choice).route("a", first.clone()).route("b", second.clone())
    };
    let agent = agent(router("a")).0.build().unwrap();
    agent.run(Task::new("Go").session("s").max_turns(1)).await.unwrap_err();
    assert_eq!(agent.run(Task::resume("s").model(router("b"))).await.unwrap().text(), "first");
    assert_eq!(
        agent.run(Task::new("Next").session("s").model(router("b"))).await.unwrap().text(),
        "second"
    );

    let error = router("c").respond(hello()).await.unwrap_err().to_string();
    assert!(error.contains(r#"chose "c"; it must choose one of ["a", "b"]"#), "{error}");
}

fn by_size() -> Router {
    Router::by_size(priced("large", 9.0), priced("everyday", 3.0), priced("light", 1.0))
}

#[tokio::test]
async fn tasks_are_routed_by_size_and_priced_by_their_model() {
    for (prompt, usd) in [
        ("What does the design say?", 1.0),
        ("What is wrong here? Fix it.", 3.0),
        ("Make the failing test pass", 3.0),
        ("修复这个测试", 3.0),
        ("Refactor the parser", 9.0),
        (&"word ".repeat(500), 9.0),
    ] {
        let outcome = agent(by_size()).0.build().unwrap().run(prompt).await.unwrap();
        assert_eq!(outcome.cost(), Some(Cost::from_usd(usd)), "{prompt}");
    }
}

#[tokio::test]
async fn neither_a_follow_up_nor_a_side_request_moves_a_session() {
    let (router, run) = (by_size(), TestRun::default());
    let who = async |system: &str, prompt: &str| {
        router
            .respond(run.request([Message::user(prompt)]).with_system(system))
            .await
            .unwrap()
            .model
            .unwrap()
    };
    assert_eq!(who("Work.", "Fix the test").await, "everyday");
    assert_eq!(who("Summarise.", &"history ".repeat(500)).await, "large");
    assert_eq!(who("Work.", "What changed?").await, "everyday");
}

#[tokio::test(start_paused = true)]
async fn each_attempt_draws_on_the_budget_at_its_own_models_price() {
    let hi = Reply::text("hi").with_usage(Usage::new(5, 5));
    let cheap = || priced("cheap", 1.0).info();
    let run = async |model: Fallback, usd| {
        let budget = Budget::usd(usd);
        let agent = Loop::builder(model, AllowAll).budget(budget.clone()).build().unwrap();
        let outcome = agent.run("Go").await.unwrap_or_else(|error| error.into_outcome());
        (outcome.status(), budget.balance().await.unwrap().spent.cost)
    };
    // The dear model could not be asked at all for this much.
    let first = Retry::new(ScriptedModel::new([hi]).with_info(cheap()));
    let chain = Fallback::new(first).or(priced("dear", 1_000.0));
    assert_eq!(run(chain, 0.01).await, (Status::Answered, Cost::from_usd(0.000_01)));

    let failing = |kind| ScriptedModel::new([]).with_info(cheap()).then_fail(error(kind));
    let chain = Fallback::new(failing(Overloaded)).or(priced("dear", 1_000.0));
    assert_eq!(run(chain, 0.01).await, (Status::MaxCost, Cost::default()));
    let chain = Fallback::new(Retry::new(failing(BrokenStream).then_fail(error(BrokenStream))));
    assert_eq!(run(chain, 0.001).await, (Status::MaxCost, Cost::from_usd(0.001)));
}

#[test]
fn a_budget_of_money_needs_a_price_for_every_fallback_and_route() {
    let unpriced = || ScriptedModel::new([]);
    let chain = Fallback::new(priced("a", 1.0)).or(unpriced());
    let router = Router::new(|_| "a").route("a", priced("a", 1.0)).route("b", unpriced());
    for agent in [Loop::builder(chain, AllowAll), Loop::builder(router, AllowAll)] {
        assert!(matches!(agent.budget(Budget::usd(1.0)).build(), Err(BuildError::UnknownPrice(_))));
    }
}
