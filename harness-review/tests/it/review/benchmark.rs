//! Ranking and merging, on labelled comments that are no part of the project. `HARNESS_REVIEW_DATA`
//! names their folder. Run with `--ignored --nocapture`.

use std::collections::BTreeMap;

use harness_review::__private::{duplicates, feedback_scores};
use serde::Deserialize;

#[derive(Deserialize)]
struct Comment {
    repo: String,
    pr: u64,
    text: String,
    correct: bool,
    /// The known issues that it was matched to.
    #[serde(default)]
    issues: Vec<u64>,
}

fn by_repository(file: &str) -> BTreeMap<String, Vec<Comment>> {
    let folder = std::env::var("HARNESS_REVIEW_DATA").unwrap();
    let mut all = BTreeMap::<_, Vec<_>>::new();
    for line in std::fs::read_to_string(format!("{folder}/{file}")).unwrap().lines() {
        let comment: Comment = serde_json::from_str(line).unwrap();
        all.entry(comment.repo.clone()).or_default().push(comment);
    }
    all
}

/// The chance that a correct comment scores above a wrong one. A tie counts half.
fn auc(scored: &[(f32, bool)]) -> f64 {
    let of = |wanted| scored.iter().filter(move |it| it.1 == wanted).map(|it| it.0);
    let wins =
        of(true).flat_map(|right| of(false).map(move |wrong| right.total_cmp(&wrong) as i8 + 1));
    wins.map(f64::from).sum::<f64>() / (2 * of(true).count() * of(false).count()) as f64
}

#[test]
#[ignore = "needs HARNESS_REVIEW_DATA"]
fn ranking_by_other_repositories_feedback_beats_chance() {
    for file in ["review_comments.jsonl", "bot_comments.jsonl"] {
        let (all, mut scored) = (by_repository(file), Vec::new());
        for (name, own) in &all {
            let others =
                all.iter().filter(|(other, _)| *other != name).flat_map(|(_, comments)| comments);
            let judged: Vec<_> = others.map(|it| (&*it.text, it.correct)).collect();
            let texts: Vec<_> = own.iter().map(|it| &*it.text).collect();
            scored.extend(
                feedback_scores(&texts, &judged).into_iter().zip(own.iter().map(|it| it.correct)),
            );
        }
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        let correct = |some: &[(f32, bool)]| 100.0 * some.iter().filter(|it| it.1).count() as f64;
        let (better, count) = (&scored[..scored.len() / 2], scored.len());
        println!(
            "{file}: {count} comments, AUC {:.2}; precision {:.1}% for all, and {:.1}% for the better half, whose recall is {:.0}%",
            auc(&scored),
            correct(&scored) / count as f64,
            correct(better) / better.len() as f64,
            100.0 * correct(better) / correct(&scored),
        );
        assert!(auc(&scored) > 0.5);
    }
}

/// Pairs that are merged and are duplicates, that are merged, and that are duplicates.
#[derive(Clone, Copy, Default)]
struct Pairs([u32; 3]);

impl Pairs {
    fn of(comments: &[&Comment]) -> Self {
        let groups = duplicates(&comments.iter().map(|it| &*it.text).collect::<Vec<_>>());
        let group = |at: usize| groups.iter().position(|group| group.contains(&at));
        // Only comments that were matched to an issue are labelled as duplicates or not.
        let matched: Vec<_> =
            (0..comments.len()).filter(|at| !comments[*at].issues.is_empty()).collect();
        let pairs = matched
            .iter()
            .flat_map(|a| matched.iter().filter(move |b| a < *b).map(move |b| (*a, *b)));
        pairs.fold(Self::default(), |sum, (a, b)| {
            let is_duplicate = comments[a].issues.iter().any(|it| comments[b].issues.contains(it));
            let is_merged = group(a) == group(b);
            sum.plus(Self([is_merged && is_duplicate, is_merged, is_duplicate].map(u32::from)))
        })
    }

    fn plus(self, other: Self) -> Self {
        Self([0, 1, 2].map(|at| self.0[at] + other.0[at]))
    }

    fn report(self, name: &str) -> [f64; 2] {
        let [precision, recall] =
            [1, 2].map(|at| 100.0 * f64::from(self.0[0]) / f64::from(self.0[at]));
        println!(
            "{name}: {} duplicate pairs, precision {precision:.0}%, recall {recall:.0}%",
            self.0[2]
        );
        [precision, recall]
    }
}

#[test]
#[ignore = "needs HARNESS_REVIEW_DATA"]
fn duplicates_within_a_pull_request_are_merged() {
    let mut requests = Vec::new();
    for (name, comments) in by_repository("bot_comments.jsonl") {
        let mut by_request = BTreeMap::<_, Vec<_>>::new();
        comments.iter().for_each(|comment| by_request.entry(comment.pr).or_default().push(comment));
        let own: Vec<_> = by_request.values().map(|comments| Pairs::of(comments)).collect();
        own.iter().copied().fold(Pairs::default(), Pairs::plus).report(&name);
        requests.extend(own);
    }
    let [precision, recall] =
        requests.iter().copied().fold(Pairs::default(), Pairs::plus).report("all");
    requests.sort_by_key(|pairs| pairs.0[1] - pairs.0[0]);
    requests.pop();
    requests
        .into_iter()
        .fold(Pairs::default(), Pairs::plus)
        .report("without the worst pull request");
    assert!(precision >= 85.0 && recall >= 85.0);
}
