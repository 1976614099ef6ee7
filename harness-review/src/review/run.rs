//! A review from its plan to its report.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::PoisonError;

use futures::{FutureExt, StreamExt, stream};
use harness_core::RunContext;
use xxhash_rust::xxh3::xxh3_128;

use super::examine::{Examiner, UnitResult};
use super::feedback::Verdicts;
use super::merge::{self, LocatedClaim, MAX_MERGED};
use super::plan::ReviewInputs;
use super::prompt::Prompt;
use super::similarity::Similarity;
use super::state::{Record, State};
use super::{Change, Claim, Omission, Review, ReviewError, Reviewer, Unit, blocking, one_line};

impl Reviewer {
    /// `parent` is the run that pays, when the review is its check.
    pub(super) async fn run(
        &self,
        change: &Change,
        parent: Option<&RunContext>,
    ) -> Result<Review, ReviewError> {
        let ReviewInputs { plan, prompt, verdicts, state, may_read } =
            self.prepare(change, parent).await?;
        let examiner = Examiner::new(self, &prompt, &change.root, may_read, parent)?;
        let (unfit, dropped): (Vec<_>, Vec<_>) =
            plan.dropped.into_iter().partition(|it| it.needs_review);
        let mut review = Review {
            units: plan.units.len(),
            dropped,
            warnings: plan.warnings,
            ..Review::default()
        };

        let claims = self.examine_all(&plan.units, &examiner, &prompt, &state, &mut review).await;
        review.units += unfit.len();
        review.unreviewed.extend(unfit);
        let (spend, warnings) = examiner.spent.into_inner().unwrap_or_else(PoisonError::into_inner);
        review.spend = spend;
        review.warnings.extend(warnings);
        let records = self.report(claims, &state.reported, &verdicts, parent, &mut review).await;
        // An agent's findings have not been shown to a person.
        if parent.is_none() && !records.is_empty() {
            let remember = move |state: &mut State| {
                state.reported.retain(|old| records.iter().all(|new| new.id != old.id));
                state.reported.extend(records);
            };
            review.warnings.extend(self.remember(remember).await);
        }
        let mut seen = HashSet::new();
        review.warnings.retain(|warning| seen.insert(warning.clone()));
        Ok(review)
    }

    /// It changes with all that would change the model's answer, but for the text around the unit.
    fn key(&self, unit: &Unit, prompt: &Prompt) -> String {
        let model = self.model.as_ref().map(|model| model.info().name);
        let passes =
            (self.finders, self.quorum, self.refutes, self.min_severity, self.settings.effort);
        let all = serde_json::json!([
            unit.path,
            unit.hash,
            unit.rules,
            prompt.shared,
            prompt.rest,
            model,
            passes
        ]);
        format!("{:032x}", xxh3_128(all.to_string().as_bytes()))
    }

    /// The claims that hold, in the order of the units.
    async fn examine_all<'a>(
        &self,
        units: &'a [Unit],
        examiner: &Examiner<'_>,
        prompt: &Prompt,
        state: &State,
        review: &mut Review,
    ) -> Vec<LocatedClaim<'a>> {
        let earlier: HashMap<_, _> = state
            .units
            .iter()
            .filter(|_| !self.is_fresh)
            .map(|(key, claims)| (key, claims))
            .collect();
        let (mut found, mut failed, mut waiting) = (Vec::new(), Vec::new(), Vec::new());
        for (at, unit) in units.iter().enumerate() {
            match earlier.get(&self.key(unit, prompt)) {
                Some(claims) => {
                    found.push((at, shifted(claims, |line| line.saturating_add(unit.line))))
                }
                None if waiting.len() < self.max_units => waiting.push(at),
                None => failed.push((
                    at,
                    format!("one review takes {} units; review again to go on", self.max_units),
                )),
            }
        }
        review.unchanged_units = found.len();

        let (mut done, total) = (0, waiting.len());
        (self.on_progress)(done, total);
        let examine =
            |at: usize| examiner.examine(&units[at]).map(move |result| (at, result)).boxed();
        let mut results = stream::iter(waiting).map(examine).buffer_unordered(self.jobs);
        while let Some((at, result)) = results.next().await {
            match result {
                Ok(UnitResult { claims, rejected }) => {
                    let unit = &units[at];
                    let entry = (
                        self.key(unit, prompt),
                        shifted(&claims, |line| line.saturating_sub(unit.line)),
                    );
                    let remember = move |state: &mut State| {
                        state.units.retain(|(key, _)| *key != entry.0);
                        state.units.push(entry);
                    };
                    review.warnings.extend(self.remember(remember).await);
                    review.rejected += rejected;
                    found.push((at, claims));
                }
                Err(error) => failed.push((at, one_line(&error.to_string(), 1_000))),
            }
            done += 1;
            (self.on_progress)(done, total);
        }

        failed.sort();
        review.unreviewed =
            failed.into_iter().map(|(at, reason)| Omission::of_unit(&units[at], reason)).collect();
        found.sort_by_key(|(at, _)| *at);
        let located = |(at, claims): (usize, Vec<Claim>)| {
            claims.into_iter().filter_map(move |it| LocatedClaim::new(it, &units[at]))
        };
        found.into_iter().flat_map(located).collect()
    }

    /// Puts the findings in `review`, and gives what is to be remembered of them.
    async fn report(
        &self,
        mut claims: Vec<LocatedClaim<'_>>,
        reported: &[Record],
        verdicts: &Verdicts,
        parent: Option<&RunContext>,
        review: &mut Review,
    ) -> Vec<Record> {
        let count = claims.len();
        claims.retain(|located| located.claim.severity >= self.min_severity);
        review.below_severity = count - claims.len();
        claims.sort_by_key(|located| Reverse(located.claim.severity));
        review.over_limit = claims.drain(claims.len().min(MAX_MERGED)..).count();
        if claims.is_empty() {
            return Vec::new();
        }

        let paths: HashSet<_> = claims.iter().flat_map(LocatedClaim::paths).collect();
        let is_here =
            |record: &&Record| record.sites.iter().any(|site| paths.contains(&*site.path));
        let known =
            reported.iter().chain(verdicts.dismissed()).filter(is_here).map(|it| &*it.summary);
        let texts = claims
            .iter()
            .map(|it| &*it.claim.summary)
            .chain(known)
            .chain(verdicts.judged().map(|it| it.0));
        let mut similarity = Similarity::by_words(texts.collect::<Vec<_>>());
        if let Some(embedder) = &self.embedder {
            let spend = similarity.embed(&**embedder, parent).await.unwrap_or_else(|error| {
                review.warnings.push(format!(
                    "findings are compared by their words, as there are no embeddings: {error}"
                ));
                error.spend().unwrap_or_default()
            });
            parent.into_iter().for_each(|run| run.charge(spend));
            review.spend += spend;
        }

        let (ranked, hidden) = merge::merge_and_rank(claims, reported, verdicts, &similarity);
        review.dismissed = hidden;
        let mut findings: Vec<_> = ranked.iter().map(|it| it.finding.clone()).collect();
        self.stages.rank(&mut findings);
        let mut records = Vec::new();
        for finding in findings {
            let known = ranked.iter().find(|it| it.finding.id == finding.id);
            match known.is_some_and(|it| it.is_repeat) && !self.repeats {
                true => review.reported_before.push(finding),
                false if review.findings.len() < self.max_findings => review.findings.push(finding),
                false => {
                    review.over_limit += 1;
                    continue;
                }
            }
            records.extend(known.map(|it| it.record.clone()));
        }
        records
    }

    /// A review that was paid for is worth more than its memory, so a failure is only a warning.
    async fn remember(&self, change: impl FnOnce(&mut State) + Send + 'static) -> Option<String> {
        let store = self.store.clone();
        let stored = blocking(move || store.update(change)).await.and_then(|result| result);
        stored.err().map(|error| format!("this review is not remembered: {error}"))
    }
}

fn shifted(claims: &[Claim], shift: impl Fn(usize) -> usize) -> Vec<Claim> {
    claims.iter().map(|claim| Claim { line: shift(claim.line), ..claim.clone() }).collect()
}
