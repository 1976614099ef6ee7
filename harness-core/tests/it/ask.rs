//! A model without a loop, and the way in from blocking code.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use harness_core::model::{
    Delta, ModelError, ModelErrorKind, Reply, Request, StopReason, model_fn,
};
use harness_core::testing::ScriptedModel;
use harness_core::{AllowAll, Ask, Failure, Loop, Status, Task, block_on};

use crate::support::assert_has;

#[tokio::test]
async fn a_task_gives_instructions_and_a_refusal_is_no_answer() {
    let model =
        ScriptedModel::new([Reply::text("Hi."), Reply::text("No.").with_stop(StopReason::Refusal)]);
    assert_eq!(model.ask(Task::new("Hello").instructions("Be brief.")).await.unwrap(), "Hi.");
    let sent = &model.requests()[0];
    assert_eq!((sent.system(), sent.messages().len(), sent.tools().len()), ("Be brief.", 1, 0));
    assert_eq!(model.ask("Hello").await.unwrap_err().status(), Status::Refused);
}

#[tokio::test]
async fn a_misfit_is_sent_back_until_it_fits() {
    let model = ScriptedModel::new(["Two.", r#"["2"]"#, "```json\n[2]\n```"].map(Reply::text));
    assert_eq!(model.extract::<Vec<u8>>("A prime?").await.unwrap(), [2]);
    let stubborn = model_fn(async |_| Ok(Reply::text("Two.")));
    assert!(stubborn.extract::<Vec<u8>>("A prime?").await.is_err());
}

#[tokio::test]
async fn a_stream_has_the_text_once_whether_the_model_streams_or_not() {
    let streaming = model_fn(async |request: Request| {
        request.emit(Delta::Retry(&ModelError::new(ModelErrorKind::Overloaded, "busy")));
        for piece in ["One ", "two."] {
            request.emit(Delta::Text(piece));
            tokio::task::yield_now().await;
        }
        Ok(Reply::text("One two."))
    });
    let pieces: Vec<_> = streaming.stream("Count").try_collect().await.unwrap();
    assert_eq!((pieces.len(), pieces.concat()), (2, "One two.".into()));

    let silent = ScriptedModel::new([Reply::text("One two.")]);
    assert_eq!(silent.stream("Count").try_collect::<Vec<_>>().await.unwrap(), ["One two."]);
    let spent: Vec<_> = silent.stream("Count").collect().await;
    assert!(matches!(spent[..], [Err(_)]));
}

#[tokio::test]
async fn a_stream_whose_text_turns_out_void_ends_in_an_error() {
    let model = model_fn(async |request: Request| {
        request.emit(Delta::Text("Wrong "));
        tokio::task::yield_now().await;
        request.emit(Delta::Retry(&ModelError::new(ModelErrorKind::BrokenStream, "it broke")));
        request.emit(Delta::Text("Right."));
        Ok(Reply::text("Right."))
    });
    let items: Vec<_> = model.stream("Say").collect().await;
    let [Ok(text), Err(error)] = &items[..] else { panic!("{items:?}") };
    assert_eq!((&**text, error.status()), ("Wrong ", Status::Failed));
    assert!(matches!(error.failure(), Some(Failure::Model(_))));
    assert_has(error, "it broke");
}

fn slow_hello() -> String {
    let model = model_fn(async |_| {
        tokio::spawn(tokio::time::sleep(Duration::from_millis(1))).await.unwrap();
        Ok(Reply::text("Hello."))
    });
    let agent = Loop::builder(model.clone(), AllowAll).build().unwrap();
    block_on(model.ask("Hi")).unwrap() + block_on(agent.run("Hi")).unwrap().text()
}

#[test]
fn blocking_code_needs_no_runtime_and_may_have_many_threads() {
    for thread in [(); 4].map(|()| std::thread::spawn(slow_hello)) {
        assert_eq!(thread.join().unwrap(), "Hello.Hello.");
    }
}

#[tokio::test]
async fn blocking_below_async_code_does_not_panic() {
    assert_eq!(slow_hello(), "Hello.Hello.");
}
