//! Verdicts on findings, and what is remembered between reviews.

use std::fs;

use harness_review::review::{Change, Reviewer};

use super::{BAD_MEAN, BY_ZERO, MEAN, MockModel, Repository, claims_on, prompt, with_a_bug};

const FILE: &str = ".harness/review/feedback.jsonl";
const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/review-1");

fn with_lines_moved() -> String {
    format!("{}{BAD_MEAN}", "# A line.\n".repeat(20))
}

#[tokio::test]
async fn an_id_survives_moved_lines_and_rewording_with_nothing_remembered() {
    let repository = with_a_bug();
    let first = repository.review(&MockModel::against("/ len", "bug", BY_ZERO).reviewer()).await;
    repository.put("stats.py", with_lines_moved());
    let second = repository
        .review(&MockModel::against("/ len", "bug", "Crashes with no items.").reviewer())
        .await;
    assert_eq!((&first.findings[0].id, second.findings[0].line), (&second.findings[0].id, 23));
}

#[tokio::test]
async fn after_a_push_only_changed_units_are_sent_and_nothing_is_repeated() {
    let padded =
        |code: &str, above: usize| format!("{}{}{code}", "a = 1\n".repeat(above), "\n".repeat(9));
    let repository = Repository::new(&[("stats.py", &padded(MEAN, 1))]);
    repository.put("stats.py", padded(BAD_MEAN, 1));
    let judge = MockModel::against("/ len", "bug", BY_ZERO);
    let reviewer = || judge.reviewer().state_file(repository.outside("state/review.json"));
    let first = repository.review(&reviewer()).await;
    judge.requests();

    repository.put("stats.py", padded(BAD_MEAN, 3));
    let second = repository.review(&reviewer()).await;
    let [request] = &judge.requests()[..] else { panic!("{second}") };
    assert!(prompt(request).contains("+a = 1"));
    assert!(
        second.findings.is_empty() && !second.is_clean() && second.unchanged_units == 1,
        "{second}"
    );
    assert_eq!(
        (&second.reported_before[0].id, second.reported_before[0].line),
        (&first.findings[0].id, 15)
    );

    repository.put("stats.py", padded(&BAD_MEAN.replace("total /", "1.0 * total /"), 3));
    let edited = repository.review(&reviewer().repeat(true)).await;
    assert_eq!(edited.findings[0].id, first.findings[0].id);
    repository.put("stats.py", padded(MEAN, 3));
    assert!(repository.review(&reviewer()).await.is_clean());
}

#[tokio::test]
async fn a_dismissal_holds_here_at_once_and_elsewhere_once_it_is_merged() {
    let repository = with_a_bug();
    let judge = MockModel::against("total / len", "bug", BY_ZERO);
    let here = judge.reviewer();
    let id = repository.review(&here).await.findings[0].id.clone();
    assert_eq!(here.feedback(repository.root()).dismiss(&id[..6], "never empty").unwrap(), BY_ZERO);
    let review = repository.review(&here).await;
    assert!(review.is_clean() && review.dismissed == 1, "{review}");
    assert_eq!(
        repository.review(&judge.reviewer()).await.findings.len(),
        1,
        "a change cannot dismiss for itself"
    );

    repository.git(&["add", ".harness"]);
    repository.git(&["commit", "-qm", "Dismiss"]);
    repository.put("stats.py", with_lines_moved());
    let reworded =
        MockModel::against("/ len", "error-handling", "An empty list makes this divide by zero.");
    assert!(repository.review(&reworded.reviewer()).await.is_clean());
    assert!(
        prompt(&reworded.requests()[0]).contains(&format!("Dismissed: {BY_ZERO} Why: never empty"))
    );
    let other = MockModel::against("/ len", "security", "Leaks a password.");
    assert_eq!(repository.review(&other.reviewer()).await.findings.len(), 1);

    here.feedback(repository.root()).accept(&id).unwrap();
    assert_eq!(repository.review(&here.repeat(true)).await.findings[0].id, id);
}

#[tokio::test]
async fn verdicts_from_two_branches_merge_and_an_unseen_id_can_be_dismissed() {
    let repository = with_a_bug();
    let judge = MockModel::against("/ len", "bug", BY_ZERO);
    let id = repository.review(&judge.reviewer()).await.findings[0].id.clone();
    repository.put("stats.py", MEAN);
    let feedback = Reviewer::new().feedback(repository.root());
    assert!(feedback.dismiss(&id, "").unwrap_err().to_string().contains("no one finding"));
    assert!(feedback.dismiss_unseen("nope", "").is_err());

    for (branch, id) in [("main", "000000000000"), ("one", "111111111111"), ("two", &id)] {
        repository.git(&["checkout", "-qB", branch, "main"]);
        feedback.dismiss_unseen(id, "").unwrap();
        repository.commit("Dismiss");
    }
    repository.git(&["merge", "-q", "--no-edit", "one"]);
    assert_eq!(feedback.stats().unwrap().dismissed, 3);
    repository.put("stats.py", BAD_MEAN);
    assert!(repository.review(&judge.reviewer()).await.is_clean());
}

/// The fixture has five dismissed findings on performance, one accepted, and one accepted bug.
#[tokio::test]
async fn feedback_of_format_1_ranks_mutes_and_adds_up() {
    let feedback = fs::read_to_string(format!("{FIXTURES}/feedback.jsonl")).unwrap();
    let as_saved = format!("\u{feff}{}", feedback.trim_end().replace('\n', "\r\n"));
    let repository = Repository::new(&[(FILE, &as_saved)]);
    ["a", "b", "c", "d"]
        .iter()
        .for_each(|name| repository.put(format!("{name}.py"), format!("{name}_call()\n")));
    let judge = MockModel::finding(|prompt| {
        let claims = [
            ("a_call", "performance", "The regex could be compiled once."),
            ("b_call", "bug", "The loop copies the list needlessly."),
            ("c_call", "performance", "Runs one database query for each row."),
            ("d_call", "bug", "The lock is never released after an error."),
        ];
        claims
            .iter()
            .flat_map(|(code, category, summary)| claims_on(prompt, code, category, summary))
            .collect()
    });
    let review = repository.review(&judge.reviewer()).await;
    let paths: Vec<_> = review.findings.iter().map(|it| &*it.path).collect();
    assert!(review.dismissed == 1 && paths.len() == 3 && paths[2] == "b.py", "{review}");

    let feedback = Reviewer::new().feedback(repository.root());
    let stats = feedback.stats().unwrap();
    assert_eq!(
        (stats.accepted, stats.dismissed, &stats.noisiest[..]),
        (2, 5, &["performance".to_owned()][..])
    );
    assert!(stats.to_string().contains("17%  muted"), "{stats}");
    feedback.accept("a00000000001").unwrap();
    assert_eq!(feedback.stats().unwrap().accepted, 3);
}

#[tokio::test]
async fn a_state_of_format_1_opens_and_later_formats_are_refused_by_name() {
    let repository = with_a_bug();
    let state = repository.outside("review.json");
    fs::write(&state, fs::read(format!("{FIXTURES}/review.json")).unwrap()).unwrap();
    let reviewer = MockModel::against("/ len", "bug", BY_ZERO).reviewer().state_file(&state);
    assert_eq!(repository.review(&reviewer).await.reported_before.len(), 1);

    fs::write(&state, r#"{"format": 2}"#).unwrap();
    let error = reviewer.review(&repository.change().await).await.unwrap_err().to_string();
    assert!(error.contains("review.json has format 2"), "{error}");
    repository.put(FILE, "\n{\"format\": 2}\n");
    repository.commit("From the future");
    let change = Change::working_tree(repository.root(), "HEAD").await.unwrap();
    let error = Reviewer::new().plan(&change).await.unwrap_err().to_string();
    assert!(error.contains("line 2 of .harness/review/feedback.jsonl has format 2"), "{error}");
}
