//! How long a failing model is waited for.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use harness_core::model::ModelErrorKind::{self, *};
use harness_core::model::{ModelError, Reply, model_fn};
use harness_core::testing::ScriptedModel;
use harness_core::{AllowAll, Loop, Model, Outcome, Status, Task};
use harness_providers::{Fallback, Retry, RetryPolicy, model};
use serde_json::json;
use tokio::time::Instant;

use crate::server::{Answer, Server};
use crate::support::{hello, listen};

fn error(kind: ModelErrorKind) -> ModelError {
    ModelError::new(kind, "it failed")
}

/// The seconds between attempts, on a paused clock.
async fn waits(policy: RetryPolicy, fail: fn() -> ModelError) -> Vec<f64> {
    let times = Arc::new(Mutex::new(Vec::new()));
    let log = times.clone();
    let model = model_fn(async move |_| {
        log.lock().unwrap().push(Instant::now());
        Err(fail())
    });
    let (request, heard) = listen(hello());
    Retry::new(model).with_policy(policy).respond(request).await.unwrap_err();
    let times = times.lock().unwrap();
    assert_eq!(heard.lock().unwrap().retries, times.len() - 1);
    times.windows(2).map(|pair| (pair[1] - pair[0]).as_secs_f64()).collect()
}

#[tokio::test(start_paused = true)]
async fn waits_double_with_jitter_up_to_the_longest() {
    let policy = RetryPolicy::default().with_attempts(9);
    let found = waits(policy, || error(Overloaded)).await;
    let most = [0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 30.0, 30.0];
    assert_eq!(found.len(), most.len());
    assert!(
        found.iter().zip(most).all(|(wait, most)| (most / 2.0..=most + 0.01).contains(wait)),
        "{found:?}"
    );
    assert_ne!(found, waits(policy, || error(Overloaded)).await);
}

#[tokio::test(start_paused = true)]
async fn a_wait_that_is_asked_for_is_kept_unless_it_passes_the_deadline() {
    let policy = RetryPolicy::default();
    let found = waits(policy, || error(RateLimit).with_retry_after(Duration::from_secs(250))).await;
    assert!(
        found.len() == 2 && found.iter().all(|wait| (250.0..251.0).contains(wait)),
        "{found:?}"
    );
    assert!(waits(policy, || error(RateLimit).with_retry_after(Duration::MAX)).await.is_empty());
    assert!(waits(policy, || error(BadRequest)).await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn only_a_server_that_was_once_reached_is_waited_for() {
    assert!(waits(RetryPolicy::default(), || error(Connection)).await.iter().sum::<f64>() <= 2.01);
    let model = (0..5).fold(ScriptedModel::new([Reply::text("up")]), |model, _| {
        model.then_fail(error(Connection))
    });
    let model = Retry::new(model.then(Reply::text("back")));
    model.respond(hello()).await.unwrap();
    assert_eq!(model.respond(hello()).await.unwrap().message.text(), "back");
}

/// Fails for so many seconds, and then answers.
fn down_for(seconds: u64, fail: fn() -> ModelError) -> Retry<impl Model> {
    let back = Instant::now() + Duration::from_secs(seconds);
    Retry::new(model_fn(async move |_| match Instant::now() < back {
        true => Err(fail()),
        false => Ok(Reply::text("back")),
    }))
}

/// How a run ended, and after how many seconds.
async fn run(model: impl Model, task: impl Into<Task>) -> (Outcome, u64) {
    let started = Instant::now();
    let outcome = Loop::builder(model, AllowAll).build().unwrap().run(task).await;
    (outcome.unwrap_or_else(|error| error.into_outcome()), started.elapsed().as_secs())
}

#[tokio::test(start_paused = true)]
async fn minutes_of_overload_are_waited_out_with_one_notice() {
    let failures: [fn() -> ModelError; 3] = [
        || error(Overloaded),
        || error(RateLimit),
        || error(RateLimit).with_retry_after(Duration::ZERO),
    ];
    for fail in failures {
        let (outcome, _) = run(down_for(540, fail), "Go").await;
        assert_eq!(outcome.text(), "back");
        let [notice] = outcome.warnings() else { panic!("{:?}", outcome.warnings()) };
        assert!(notice.starts_with("waiting ") && notice.ends_with("it failed"), "{notice}");

        let (outcome, seconds) = run(down_for(9_999, fail), "Go").await;
        assert!(outcome.status() == Status::Failed && (570..=600).contains(&seconds), "{seconds}");
    }
    let (blip, _) = run(
        Retry::new(ScriptedModel::new([]).then_fail(error(Overloaded)).then(Reply::text("ok"))),
        "Go",
    )
    .await;
    assert!(blip.warnings().is_empty());
}

#[tokio::test(start_paused = true)]
async fn waiting_ends_with_the_runs_time() {
    let task = Task::new("Go").max_time(Duration::from_secs(90));
    let (outcome, seconds) = run(down_for(300, || error(Overloaded)), task).await;
    assert_eq!((outcome.status(), seconds), (Status::MaxTime, 90));
}

#[tokio::test(start_paused = true)]
async fn a_count_that_was_set_is_kept_and_a_fault_gets_six_attempts() {
    for attempts in [1, 3, 6, 12] {
        let policy = RetryPolicy::default().with_attempts(attempts);
        assert_eq!(waits(policy, || error(Overloaded)).await.len() as u32, attempts - 1);
        assert_eq!(waits(policy, || error(BrokenStream)).await.len() as u32, attempts - 1);
    }
    assert_eq!(waits(RetryPolicy::default(), || error(BrokenStream)).await.len(), 5);
}

#[tokio::test]
async fn a_bare_500_is_a_fault_and_other_statuses_are_outages() {
    let quick = RetryPolicy::default().with_backoff(Duration::ZERO, Duration::ZERO);
    for (status, body, attempts) in [
        (500, "cannot process that", 6),
        (500, "Overloaded", 9),
        (429, "", 9),
        (502, "", 9),
        (503, "", 9),
        (529, "", 9),
    ] {
        let answers = (0..8).map(|_| Answer::new(status, body)).chain([Answer::new(401, "")]);
        let server = Server::script(answers.collect::<Vec<_>>()).await;
        let model = model("vllm/m").base_url(&server.url).retry(quick).build().unwrap();
        let (request, heard) = listen(hello());
        model.respond(request).await.unwrap_err();
        assert_eq!(heard.lock().unwrap().retries + 1, attempts, "{status} {body}");
    }
}

const NAMED_WAITS: &[(&str, Option<f64>)] = &[
    ("Limit 30000, Used 28000. Please try again in 21.6s. Visit the site.", Some(21.6)),
    ("Please try again in 20ms.", Some(0.02)),
    ("Please try again in 1m26.4s. Need more tokens?", Some(86.4)),
    ("Please try again in 7h12m0s", Some(25_920.0)),
    ("You exceeded your current quota.\nPlease retry in 48.25s.", Some(48.25)),
    ("Please retry after 6 seconds. 3 deployments are busy", Some(6.0)),
    ("Try again in about 2 minutes and 5 seconds", Some(125.0)),
    ("Please wait 30 seconds before retrying", Some(30.0)),
    ("Your limit resets in ~5s", Some(5.0)),
    ("slow down {\"retry_after\": 12}", Some(12.0)),
    ("Please try again in a little while; 20s of audio were sent", None),
    ("Try again in 3 other regions", None),
    ("retry_after: 2026-12-27T10:00:00Z", None),
    ("等待 wait ... try again in", None),
];

#[tokio::test]
async fn a_wait_that_is_named_in_words_is_read_in_a_body_in_a_stream_and_from_any_model() {
    for &(words, seconds) in NAMED_WAITS {
        let body =
            json!({"type": "error", "error": {"code": "rate_limit_exceeded", "message": words}});
        let own = ScriptedModel::new([]).then_fail(ModelError::new(RateLimit, words));
        let own = Retry::new(own).with_policy(RetryPolicy::never());
        let mut errors = vec![own.respond(hello()).await.unwrap_err()];
        for provider in ["anthropic", "openai", "openai-chat", "gemini"] {
            let in_stream = Answer::new(200, format!("data: {body}\n\n"));
            let server = Server::script([Answer::new(429, body.to_string()), in_stream]).await;
            let model = model(format!("{provider}/m")).base_url(&server.url).no_api_key();
            let model = model.retry(RetryPolicy::never()).build().unwrap();
            for _ in 0..2 {
                errors.push(model.respond(hello()).await.unwrap_err());
            }
        }
        for error in errors {
            let millis = |seconds: f64| (seconds * 1000.0).round() as u64;
            let read = error.retry_after().map(|wait| millis(wait.as_secs_f64()));
            assert_eq!((error.kind(), read), (RateLimit, seconds.map(millis)), "{error}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_named_wait_is_kept() {
    let fail = || ModelError::new(RateLimit, "Please try again in 21.6s");
    let found = waits(RetryPolicy::default().with_attempts(2), fail).await;
    assert!((21.6..22.0).contains(&found[0]), "{found:?}");
}

#[tokio::test(start_paused = true)]
async fn a_chain_moves_on_in_seconds_and_waits_for_whichever_model_comes_back() {
    let busy = |seconds| down_for(seconds, || error(Overloaded));
    let (outcome, seconds) = run(Fallback::new(busy(9_999)).or(busy(0)), "Go").await;
    assert!(outcome.text() == "back" && seconds <= 16, "{seconds}");

    let spent = || down_for(9_999, || error(Quota));
    let chains: [&dyn Fn() -> Fallback; 4] = [
        &|| Fallback::new(busy(300)).or(busy(9_999)),
        &|| Fallback::new(busy(9_999)).or(busy(300)),
        &|| Fallback::new(busy(300)).or(spent()),
        &|| Fallback::new(Fallback::new(busy(9_999)).or(spent())).or(busy(300)),
    ];
    for chain in chains {
        let (outcome, seconds) = run(chain(), "Go").await;
        assert!(outcome.text() == "back" && seconds < 370, "{seconds}");
        assert!(outcome.warnings().len() <= 3, "{:?}", outcome.warnings());
    }
    let (outcome, seconds) = run(Fallback::new(busy(9_999)).or(busy(9_999)), "Go").await;
    assert!(outcome.status() == Status::Failed && (540..640).contains(&seconds), "{seconds}");

    let counted = || busy(9_999).with_policy(RetryPolicy::default().with_attempts(2));
    assert!(run(Fallback::new(counted()).or(counted()), "Go").await.1 <= 1);
}
