//! Answers that must fit a type.

use harness_core::model::Reply;
use harness_core::testing::ScriptedModel;
use harness_core::{AllowAll, Loop, Status};

#[derive(Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
struct Review {
    /// Out of five.
    #[schemars(range(max = 5))]
    stars: u8,
}

#[tokio::test]
async fn misfits_go_back_until_the_answer_is_the_type() {
    let answers =
        ["Four stars.", r#"{"stars": "four"}"#, r#"{"stars": 9}"#, "```json\n{\"stars\": 4}\n```"];
    let model = ScriptedModel::new(answers.map(Reply::text));
    let agent = Loop::builder(model.clone(), AllowAll).build().unwrap();
    let (review, outcome) = agent.run_as::<Review>("Rate it").await.unwrap();
    assert_eq!((review, outcome.status()), (Review { stars: 4 }, Status::Answered));

    let told: Vec<_> =
        model.requests().iter().map(|request| request.messages().last().unwrap().text()).collect();
    for (told, expected) in
        told.iter().zip(["Out of five.", "not JSON", "stars: invalid type", "at most 5"])
    {
        assert!(told.contains(expected), "{told}");
    }
}

#[tokio::test]
async fn an_answer_need_not_be_an_object() {
    let agent =
        Loop::builder(ScriptedModel::new([Reply::text("[2, 3]"), Reply::text("true")]), AllowAll)
            .build()
            .unwrap();
    assert_eq!(agent.run_as::<Vec<u8>>("Primes?").await.unwrap().0, [2, 3]);
    assert!(agent.run_as::<bool>("Sure?").await.unwrap().0);
}

#[tokio::test]
async fn misfits_are_bounded() {
    let agent = Loop::builder(ScriptedModel::new(vec![Reply::text("No."); 9]), AllowAll)
        .limits(|limits| limits.send_backs = 2);
    let error = agent.build().unwrap().run_as::<Review>("Rate it").await.unwrap_err();
    assert_eq!((error.status(), error.outcome().turns()), (Status::Unverified, 3));
}
