//! From what the model says to the findings that are shown.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use harness_core::embed::{EmbedRequest, Embeddings};
use harness_core::model::{ModelError, ModelErrorKind, Reply};
use harness_core::{BoxError, Budget, Embedder, Spend, Usage, async_trait};
use harness_review::review::{Claim, Examination, Finding, Hunk, Severity, Stages, Unit};

use super::{
    BAD_MEAN, BY_ZERO, MockModel, Repository, answer, claim, claims_in, claims_on, with_a_bug,
};

#[tokio::test]
async fn a_claim_must_quote_a_line_of_the_change() {
    let repository = with_a_bug();
    for (line, quote, shown_at) in [
        (3, "return total / len(values)", Some(3)),
        (3, "total/len(values)", Some(3)),
        (3, "   3 +    return total / len(values)", Some(3)),
        (2, "```python\ntotal = sum(values)\nreturn total / len(values)\n```", Some(3)),
        (3, "max(len(values), 1)", Some(3)),
        (40, "`return total / len(values)`", Some(3)),
        (3, "return total / count", None),
        (2, "total = sum(values)", None),
        (2, "total", None),
        (3, "/", None),
        (3, "", None),
    ] {
        let judge = MockModel::finding(move |_| vec![claim(line, quote, "bug", BY_ZERO)]);
        let review = repository.review(&judge.reviewer()).await;
        assert_eq!(review.findings.first().map(|it| it.line), shown_at, "{quote:?}");
        assert_eq!(review.rejected, usize::from(shown_at.is_none()));
    }
}

#[tokio::test]
async fn the_second_pass_refutes_unless_it_is_off_and_must_judge_every_claim() {
    let repository = with_a_bug();
    let judge = MockModel::against("/ len", "bug", "This is maybe slow.");
    let review = repository.review(&judge.reviewer()).await;
    assert!(review.is_clean() && review.rejected == 1 && judge.requests().len() == 2, "{review}");
    let review = repository.review(&judge.reviewer().refute(false)).await;
    assert!(review.findings.len() == 1 && judge.requests().len() == 1, "{review}");

    let idle = MockModel::new(|request| match claims_in(request).is_empty() {
        true => Ok(answer(request, |prompt| claims_on(prompt, "/ len", "bug", BY_ZERO))),
        false => Ok(Reply::text(r#"{"verdicts": []}"#)),
    });
    let review = repository.review(&idle.reviewer()).await;
    assert!(review.findings.is_empty() && !review.is_complete(), "{review}");
}

#[tokio::test]
async fn finders_can_be_required_to_agree() {
    let turn = AtomicUsize::new(0);
    let judge = MockModel::finding(move |prompt| match turn.fetch_add(1, Ordering::Relaxed) {
        0 => claims_on(prompt, "/ len", "bug", BY_ZERO),
        1 => claims_on(prompt, "/ len", "error-handling", "An empty list is divided by zero."),
        _ => claims_on(prompt, "/ len", "security", "Leaks a password."),
    });
    let review = with_a_bug().review(&judge.reviewer().finders(3, 2)).await;
    assert_eq!(review.findings.iter().map(|it| &*it.summary).collect::<Vec<_>>(), [BY_ZERO]);
    assert_eq!(review.rejected, 1);
}

fn many_files(count: usize) -> Repository {
    let repository = Repository::new(&[]);
    (0..count).for_each(|at| repository.put(format!("f{at:02}.py"), format!("fault{at}()\n")));
    repository
}

#[tokio::test]
async fn like_findings_merge_and_severity_and_number_are_capped() {
    let repository = many_files(12);
    let review = repository.review(&MockModel::against("fault", "bug", BY_ZERO).reviewer()).await;
    let [finding] = &review.findings[..] else { panic!("{review}") };
    assert_eq!((&*finding.path, finding.others.len()), ("f00.py", 11));

    let unlike = MockModel::finding(|prompt| {
        let name = prompt.split("+fault").nth(1).unwrap().split('(').next().unwrap();
        let mut claims = claims_on(prompt, "fault", "bug", &format!("z{name}z"));
        claims[0]["severity"] = if name == "11" { "high" } else { "medium" }.into();
        claims
    });
    let review = repository.review(&unlike.reviewer()).await;
    assert_eq!(
        (review.findings.len(), review.over_limit, &*review.findings[0].path),
        (10, 2, "f11.py")
    );

    let petty = MockModel::against("fault1(", "Style", "A poor name.");
    assert_eq!(repository.review(&petty.reviewer()).await.below_severity, 1);
    let review = repository.review(&petty.reviewer().min_severity(Severity::Low)).await;
    assert_eq!(
        (review.findings[0].severity, &*review.findings[0].category),
        (Severity::Low, "style")
    );
}

struct MockEmbedder(bool);

#[async_trait]
impl Embedder for MockEmbedder {
    async fn embed(&self, request: EmbedRequest) -> Result<Embeddings, ModelError> {
        let vectors = Embeddings::new(request.texts().iter().map(|_| vec![1.0, 0.0]).collect());
        let down = || ModelError::new(ModelErrorKind::Connection, "it is down");
        self.0.then(|| vectors.with_spend(Spend::new(Usage::new(7, 0), None))).ok_or_else(down)
    }
}

#[tokio::test]
async fn embeddings_merge_what_shares_no_word_and_words_stand_in_when_they_fail() {
    let judge = MockModel::finding(|prompt| {
        [
            claims_on(prompt, "fault0", "bug", BY_ZERO),
            claims_on(prompt, "fault1", "bug", "Crashes with no items."),
        ]
        .concat()
    });
    let repository = many_files(2);
    let review = repository.review(&judge.reviewer().embedder(MockEmbedder(true))).await;
    assert_eq!((review.findings.len(), review.spend.usage.input), (1, 4_007));
    assert_eq!(review.findings[0].others[0].summary, "Crashes with no items.");
    let review = repository.review(&judge.reviewer().embedder(MockEmbedder(false))).await;
    assert!(review.findings.len() == 2 && review.warnings[0].contains("it is down"), "{review:?}");
}

#[tokio::test]
async fn a_review_that_is_cut_short_names_what_it_left_and_goes_on_next_time() {
    let (repository, quiet) = (many_files(6), MockModel::finding(|_| Vec::new()));
    let review = repository.review(&quiet.reviewer().jobs(1).budget(Budget::tokens(6_000))).await;
    assert!((1..6).contains(&review.unreviewed.len()) && !review.is_clean(), "{review}");
    assert!(review.to_string().contains("f05.py:1-1: the budget is spent"), "{review}");
    assert!(review.spend.usage.total() <= 6_000);

    let down =
        MockModel::new(|_| Err(ModelError::new(ModelErrorKind::Overloaded, "the server failed")));
    let review = repository.review(&down.reviewer().jobs(2)).await;
    assert!(review.unreviewed.len() == 6 && down.requests().len() <= 2, "{review}");
    assert!(review.summary().starts_with("The review is incomplete"), "{review}");

    let rambler = MockModel::new(|_| Ok(Reply::text("Looks fine to me.")));
    assert_eq!(repository.review(&rambler.reviewer()).await.unreviewed.len(), 6);
    let no_time = quiet.reviewer().max_time(std::time::Duration::ZERO);
    assert!(repository.review(&no_time).await.unreviewed[0].reason.contains("time"));

    let progress = Arc::new(Mutex::new(Vec::new()));
    let noted = progress.clone();
    let reviewer = quiet
        .reviewer()
        .max_units(4)
        .on_progress(move |done, all| noted.lock().unwrap().push((done, all)));
    assert_eq!(repository.review(&reviewer).await.unreviewed.len(), 2);
    assert!(repository.review(&reviewer).await.is_clean());
    assert_eq!(progress.lock().unwrap()[4..], [(4, 4), (0, 2), (1, 2), (2, 2)]);
}

struct CustomStages;

#[async_trait]
impl Stages for CustomStages {
    fn filter(&self, hunk: &Hunk) -> Option<String> {
        (hunk.path == "stats.py").then(|| "not ours".into())
    }

    fn context(&self, unit: &Unit) -> String {
        format!("{}From the wiki.", unit.context)
    }

    async fn find(&self, examination: &Examination<'_>) -> Result<Vec<Claim>, BoxError> {
        assert!(examination.unit().context.ends_with("From the wiki."));
        Ok(vec![Claim::new(1, "pin = 2", "A pin moved."), Claim::new(1, "not there", "Made up.")])
    }

    async fn refute(&self, examination: &Examination<'_>) -> Result<Vec<Claim>, BoxError> {
        Ok(examination.claims().to_vec())
    }

    fn rank(&self, findings: &mut Vec<Finding>) {
        findings.iter_mut().for_each(|finding| finding.severity = Severity::High);
    }
}

#[tokio::test]
async fn each_stage_can_be_replaced() {
    let repository = Repository::new(&[("Cargo.lock", "pin = 1\n")]);
    repository.put("Cargo.lock", "pin = 2\n");
    repository.put("stats.py", BAD_MEAN);
    let judge = MockModel::finding(|_| Vec::new());
    let review = repository.review(&judge.reviewer().stages(CustomStages)).await;
    let [finding] = &review.findings[..] else { panic!("{review}") };
    assert_eq!((&*finding.path, finding.severity), ("Cargo.lock", Severity::High));
    assert!(review.dropped[0].reason == "not ours" && judge.requests().is_empty());
}
