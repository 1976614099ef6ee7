//! How alike two findings are, by their words or by their embeddings.
//!
//! Words are not weighed by their rarity, since one review has too few findings to tell it from.

use std::collections::{BTreeMap, HashMap};

use harness_core::embed::{EmbedRequest, cosine};
use harness_core::model::ModelError;
use harness_core::{Embedder, RunContext, Spend};

const STOP_WORDS: &str = "a an the is are was were be been being to of in on at by for from with without as and or but if then than that this these those it its not no can could may might will would should must when which while where so such into has have had do does did use used uses using also only any all each other instead because cause causes causing consider ensure lead leads leading potential potentially code method function line call called calls now new e g";

/// The cosines from which two findings count as one.
#[derive(Clone, Copy)]
pub(super) struct Thresholds {
    /// Below this, a verdict on one says nothing of the other.
    pub unrelated: f32,
    /// For two that are about the same code.
    pub same_place: f32,
    /// For two that are not.
    pub other_place: f32,
}

pub(super) const WORDS: Thresholds =
    Thresholds { unrelated: 0.0, same_place: 0.25, other_place: 0.5 };
const EMBEDDINGS: Thresholds = Thresholds { unrelated: 0.5, same_place: 0.8, other_place: 0.88 };

/// A text's stems, as a vector of length 1.
pub(super) struct Words(BTreeMap<String, f32>);

impl Words {
    pub(super) fn of(text: &str) -> Self {
        let mut counts = BTreeMap::<String, f32>::new();
        let mut add = |word: &str, weight| {
            let word = word.to_lowercase();
            if !STOP_WORDS.split(' ').any(|common| common == word) {
                *counts.entry(stem(&word).into()).or_default() += weight;
            }
        };
        for word in text.split(|c| !super::lexer::is_word(c)).filter(|word| !word.is_empty()) {
            add(word, 1.0);
            let parts = parts(word);
            parts.iter().filter(|_| parts.len() > 1).for_each(|part| add(part, 0.5));
        }
        let length = counts.values().sum::<f32>();
        Self(counts.into_iter().map(|(stem, count)| (stem, (count / length).sqrt())).collect())
    }

    pub(super) fn cosine(&self, other: &Self) -> f32 {
        self.0.iter().filter_map(|(stem, weight)| Some(weight * other.0.get(stem)?)).sum()
    }
}

fn stem(word: &str) -> &str {
    let mut stems = ["ing", "ed", "es", "s", "e"].iter().filter_map(|end| word.strip_suffix(end));
    stems.find(|stem| stem.len() >= 3).unwrap_or(word)
}

/// The parts of an identifier. In a script that has no spaces, they are pairs of characters.
fn parts(word: &str) -> Vec<String> {
    let chars: Vec<_> = word.chars().collect();
    if chars.iter().any(|c| *c >= '\u{2e80}') {
        return chars.windows(2).map(String::from_iter).collect();
    }
    let goes_on = |a: &char, b: &char| !(a.is_lowercase() && b.is_uppercase());
    chars.split(|c| *c == '_').flat_map(|it| it.chunk_by(goes_on)).map(String::from_iter).collect()
}

/// A set of texts, any two of which can be compared.
pub(super) struct Similarity {
    words: HashMap<String, Words>,
    vectors: Option<HashMap<String, Vec<f32>>>,
}

impl Similarity {
    pub(super) fn by_words<'a>(texts: impl IntoIterator<Item = &'a str>) -> Self {
        Self {
            words: texts.into_iter().map(|text| (text.into(), Words::of(text))).collect(),
            vectors: None,
        }
    }

    /// Goes by embeddings from now on, and says what they cost.
    pub(super) async fn embed(
        &mut self,
        embedder: &dyn Embedder,
        run: Option<&RunContext>,
    ) -> Result<Spend, ModelError> {
        let mut texts: Vec<_> = self.words.keys().cloned().collect();
        texts.sort();
        let request = run.into_iter().fold(EmbedRequest::new(&texts), EmbedRequest::with_run);
        let embeddings = embedder.embed(request).await?;
        if embeddings.vectors.len() != texts.len() {
            let problem = format!(
                "{} gave {} vectors for {} texts",
                embedder.name(),
                embeddings.vectors.len(),
                texts.len()
            );
            return Err(ModelError::new(harness_core::model::ModelErrorKind::Other, problem)
                .with_spend(embeddings.spend));
        }
        self.vectors = Some(texts.into_iter().zip(embeddings.vectors).collect());
        Ok(embeddings.spend)
    }

    pub(super) fn thresholds(&self) -> Thresholds {
        if self.vectors.is_some() { EMBEDDINGS } else { WORDS }
    }

    /// It is 0 for a text that is not in the set.
    pub(super) fn of(&self, a: &str, b: &str) -> f32 {
        match &self.vectors {
            Some(vectors) => vectors.get(a).zip(vectors.get(b)).map(|(a, b)| cosine(a, b)),
            None => self.words.get(a).zip(self.words.get(b)).map(|(a, b)| a.cosine(b)),
        }
        .unwrap_or(0.0)
    }

    /// What the verdicts on `judged` say of `text`, from -1 to 1. The most similar weigh most, and
    /// a few faint similarities say little.
    pub(super) fn feedback_score<'a>(
        &self,
        text: &str,
        judged: impl Iterator<Item = (&'a str, bool)>,
    ) -> f32 {
        let floor = self.thresholds().unrelated;
        let (mut sum, mut weights) = (0.0, 0.05);
        for (other, is_accepted) in judged {
            let weight = ((self.of(text, other) - floor) / (1.0 - floor)).max(0.0).powi(3);
            sum += if is_accepted { weight } else { -weight };
            weights += weight;
        }
        sum / weights
    }
}

/// Groups the items from 0 to `count`: the two closest groups join while the mean `closeness` of
/// their members is at least 1. So a chain of slight similarities does not make one group of all.
pub(super) fn clusters(count: usize, closeness: impl Fn(usize, usize) -> f32) -> Vec<Vec<usize>> {
    let mut groups: Vec<Vec<usize>> = (0..count).map(|item| vec![item]).collect();
    let mut sums: Vec<Vec<f32>> =
        (0..count).map(|b| (0..b).map(|a| closeness(a, b)).collect()).collect();
    loop {
        let live: Vec<_> = (0..count).filter(|at| !groups[*at].is_empty()).collect();
        let pairs =
            live.iter().enumerate().flat_map(|(at, b)| live[..at].iter().map(move |a| (*a, *b)));
        let means =
            pairs.map(|(a, b)| (sums[b][a] / (groups[a].len() * groups[b].len()) as f32, a, b));
        let Some((_, a, b)) = means.filter(|it| it.0 >= 1.0).max_by(|x, y| x.0.total_cmp(&y.0))
        else {
            break;
        };
        for other in live.into_iter().filter(|other| *other != a && *other != b) {
            sums[a.max(other)][a.min(other)] += sums[b.max(other)][b.min(other)];
        }
        let joining = std::mem::take(&mut groups[b]);
        groups[a].extend(joining);
        groups[a].sort_unstable();
    }
    groups.retain(|group| !group.is_empty());
    groups
}

/// Groups texts as a review groups findings about the same code.
pub fn duplicates(texts: &[&str]) -> Vec<Vec<usize>> {
    let words: Vec<_> = texts.iter().map(|text| Words::of(text)).collect();
    clusters(texts.len(), |a, b| words[a].cosine(&words[b]) / WORDS.same_place)
}

/// Scores texts as a review's ranking does, from texts that were accepted or dismissed.
pub fn feedback_scores(texts: &[&str], judged: &[(&str, bool)]) -> Vec<f32> {
    let similarity =
        Similarity::by_words(texts.iter().copied().chain(judged.iter().map(|it| it.0)));
    texts.iter().map(|text| similarity.feedback_score(text, judged.iter().copied())).collect()
}
