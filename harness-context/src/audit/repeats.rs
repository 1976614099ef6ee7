//! Finds the blocks that say what an earlier one said, in the same words or nearly.

use std::collections::{HashMap, HashSet};

use super::blocks::{Block, Shape};
use super::phrases::words;
use crate::knowledge::markdown::without_list_marker;

/// The share of a block's pairs of words that another must have. One word in seven may differ.
const SHARE_BETWEEN_FILES: f64 = 0.7;
/// Within one file, lines that follow a pattern are alike on purpose.
const SHARE_WITHIN_A_FILE: f64 = 0.95;
const LEAST_WORDS: usize = 5;
/// A pair that is in more blocks than this is not looked up in the later ones, to bound the work.
const MAX_BLOCKS_PER_PAIR: usize = 64;

/// The blocks so far, by their pairs of words.
#[derive(Default)]
pub(super) struct RepeatIndex {
    blocks_by_pair: HashMap<String, Vec<usize>>,
    /// The file of each block.
    files: Vec<usize>,
    /// The blocks that are too short to compare, by their words and their file.
    short: HashSet<(String, usize)>,
}

impl RepeatIndex {
    /// Takes in the blocks of `file`, and gives for each the file that had it already.
    pub(super) fn add(&mut self, file: usize, blocks: &[Block]) -> Vec<Option<usize>> {
        let texts: Vec<_> =
            blocks.iter().map(|block| words(without_list_marker(block.text.trim()))).collect();
        let is_short = |at: usize| match blocks[at].shape {
            Shape::Prose | Shape::Code => texts[at].len() < LEAST_WORDS,
            _ => true,
        };
        let mut origins: Vec<_> = (0..blocks.len())
            .map(|at| if is_short(at) { None } else { self.add_block(file, &texts[at]) })
            .collect();

        // A heading or a short line is a repeat when it comes along with one.
        let mut next = None;
        for at in (0..blocks.len()).rev() {
            let previous =
                origins[at.saturating_sub(1)].filter(|_| blocks[at].shape == Shape::Prose);
            if is_short(at) && blocks[at].shape != Shape::Placeholder {
                origins[at] = next
                    .or(previous)
                    .filter(|origin| self.short.contains(&(texts[at].join(" "), *origin)));
            }
            next = origins[at];
        }
        self.short.extend(
            (0..blocks.len()).filter(|at| is_short(*at)).map(|at| (texts[at].join(" "), file)),
        );
        origins
    }

    fn add_block(&mut self, file: usize, words: &[String]) -> Option<usize> {
        let pairs: HashSet<_> = words.windows(2).map(|pair| pair.join(" ")).collect();
        let mut shared = HashMap::<usize, usize>::new();
        for block in pairs.iter().filter_map(|pair| self.blocks_by_pair.get(pair)).flatten() {
            *shared.entry(*block).or_default() += 1;
        }
        let is_enough = |(block, count): &(usize, usize)| {
            let needed =
                if self.files[*block] == file { SHARE_WITHIN_A_FILE } else { SHARE_BETWEEN_FILES };
            *count as f64 >= pairs.len() as f64 * needed
        };
        if let Some((block, _)) = shared.into_iter().filter(is_enough).min() {
            return Some(self.files[block]);
        }
        for pair in pairs {
            let earlier = self.blocks_by_pair.entry(pair).or_default();
            earlier.extend((earlier.len() < MAX_BLOCKS_PER_PAIR).then_some(self.files.len()));
        }
        self.files.push(file);
        None
    }
}
