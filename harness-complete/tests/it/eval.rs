//! Scoring a model on holes.

use harness_complete::eval::{Eval, HoleKind, Setup};
use harness_complete::{Completer, Filler};
use harness_core::model::{ModelError, ModelErrorKind, model_fn};

use crate::support::{Project, chat};

const FILES: [(&str, &str); 2] = [
    ("tax.py", "def add_tax(n): ...\n"),
    ("cart.py", "def total(n):\n    n += 1\n    return add_tax(n, 777)\n"),
];

#[tokio::test]
async fn each_setup_is_scored_and_no_prompt_holds_its_hole() {
    let (filler, shown) = chat(|shown| match shown.split_once("<|HOLE|>").unwrap() {
        (before, _) if before.contains("def add_tax") => "add_tax(n, 777)".into(),
        (_, after) if after.starts_with('\n') => "add_tax( n,777 )".into(),
        _ => "add_tax(m, 777)".into(),
    });
    let project = Project::new(&FILES);
    let completer = project.completer(filler);
    let report = Eval::new(completer.clone()).run().await.unwrap();
    let holes: Vec<_> = report.holes.iter().map(|it| (it.kind, &*it.expected)).collect();
    assert!(holes.contains(&(HoleKind::Line, "return add_tax(n, 777)")));
    assert!(holes.contains(&(HoleKind::Block, "n += 1\n    return add_tax(n, 777)")));
    for (hole, prompts) in report.holes.iter().zip(shown.lock().unwrap().chunks(3)) {
        assert!(prompts.iter().all(|it| !it.contains(&hole.expected)), "{prompts:?}");
    }

    let call = report.holes.last().unwrap();
    assert_eq!(
        (call.kind, call.line, call.column, call.name_retrieved),
        (HoleKind::Call, 3, 12, Some(true))
    );
    let scores = call.attempts.iter().map(|it| {
        let score = &it.score;
        (
            it.setup,
            score.exact,
            score.jaccard,
            (score.edit_similarity * 100.0).round(),
            score.same_tree,
        )
    });
    let expected = [
        (Setup::PrefixOnly, false, 5.0 / 7.0, 93.0, Some(false)),
        (Setup::FillInTheMiddle, false, 1.0, 81.0, Some(true)),
        (Setup::WithRetrieval, true, 1.0, 100.0, Some(true)),
    ];
    assert_eq!(scores.collect::<Vec<_>>(), expected);
    assert!(
        report.to_string().contains("call   with retrieval        1   100%     1.00   1.00   100%"),
        "{report}"
    );

    let after = completer.prompt(&crate::support::cursor("new.py", "total(n)\n‸")).await.unwrap();
    assert!(after.snippets[0].text.contains("777"), "the index is whole again");
}

#[tokio::test]
async fn the_seed_chooses_the_holes() {
    let text: String = (0..50).map(|number| format!("print(value_{number})\n")).collect();
    let project = Project::new(&[("a.py", &text)]);
    let lines = async |seed| {
        let report = Eval::new(Completer::new(project.index())).holes(5).seed(seed).run().await;
        report.unwrap().holes.iter().map(|it| it.line).collect::<Vec<_>>()
    };
    assert_eq!(lines(1).await.len(), 5);
    assert_eq!(lines(1).await, lines(1).await);
    assert_ne!(lines(1).await, lines(2).await);
}

#[tokio::test]
async fn a_model_that_never_answers_or_an_empty_project_is_an_error_and_no_score() {
    let down = model_fn(async |_| Err(ModelError::new(ModelErrorKind::Overloaded, "it is down")));
    let project = Project::new(&FILES);
    let error = Eval::new(project.completer(Filler::chat(down))).run().await.unwrap_err();
    assert!(error.to_string().contains("it is down"));
    let project = Project::new(&[]);
    let error = Eval::new(Completer::new(project.index())).run().await.unwrap_err();
    assert!(error.to_string().contains("no source code"));
}
