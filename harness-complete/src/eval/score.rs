//! How near an answer is to what was cut out.

use std::collections::HashSet;

use harness_code::__private::same_tree;
use harness_code::Source;
use serde::Serialize;

use super::holes::Hole;

/// One answer's scores. Whitespace at either end of a line, and blank lines, count only in the tree.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Score {
    /// The texts are the same.
    pub exact: bool,
    /// The tokens that both have, over those that either has. A token is a word or one other sign.
    pub jaccard: f64,
    /// 1 less the Levenshtein distance over the longer text's characters. A substitution costs 1.
    pub edit_similarity: f64,
    /// With the answer in its place, the file has its own syntax tree, comments aside. It is `None`
    /// for a language that cannot be parsed.
    pub same_tree: Option<bool>,
}

impl Score {
    pub(super) fn of(answer: &str, hole: &Hole) -> Self {
        let (ours, theirs) = (bare(answer), bare(hole.text()));
        let (our_tokens, their_tokens) = (tokens(&ours), tokens(&theirs));
        let (before, after) = hole.sides();
        let parse = |text: &str| Source::parse(&hole.file.path, text).ok();
        let filled = || parse(&[before, answer, after].concat());
        Self {
            exact: ours == theirs,
            jaccard: our_tokens.intersection(&their_tokens).count() as f64
                / our_tokens.union(&their_tokens).count().max(1) as f64,
            edit_similarity: strsim::normalized_levenshtein(&ours, &theirs),
            same_tree: parse(&hole.file.text)
                .map(|original| filled().is_some_and(|it| same_tree(&original, &it))),
        }
    }
}

fn bare(text: &str) -> String {
    text.lines().map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}

fn tokens(text: &str) -> HashSet<&str> {
    let is_sign = |it: char| !it.is_alphanumeric() && it != '_';
    text.split(is_sign).chain(text.matches(is_sign)).filter(|it| !it.trim().is_empty()).collect()
}
