//! Lexical search: BM25 over identifiers and their parts, in an index that follows edits.
//!
//! A search reads a bounded number of postings, rarest terms first. In a large index the commonest
//! terms therefore go unread, which costs little, since they weigh least.

use std::collections::HashMap;

use crate::text::identifiers;

const SATURATION: f32 = 1.2;
const LENGTH_WEIGHT: f32 = 0.75;
const MAX_POSTINGS_READ: usize = 150_000;

/// The parts of `parseHTTPHeader` or `parse_http_header`.
fn parts(word: &str) -> impl Iterator<Item = &str> {
    word.split('_').flat_map(|mut rest| {
        std::iter::from_fn(move || {
            let bytes = rest.as_bytes();
            let starts_a_part = |&at: &usize| {
                bytes[at].is_ascii_uppercase()
                    && (!bytes[at - 1].is_ascii_uppercase()
                        || bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase))
            };
            let end = (1..bytes.len()).find(starts_a_part).unwrap_or(bytes.len());
            let part;
            (part, rest) = rest.split_at(end);
            Some(part).filter(|part| !part.is_empty())
        })
    })
}

/// FNV-1a, blind to case and underscores, so that `userId` finds `user_id`.
fn term(word: &str) -> u64 {
    word.bytes().filter(|&byte| byte != b'_').fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte.to_ascii_lowercase())).wrapping_mul(0x0100_0000_01b3)
    })
}

/// A weighted bag of terms: each identifier of a text, and its parts.
#[derive(Clone, Debug, Default)]
pub struct Terms(Vec<(u64, f32)>);

impl Terms {
    /// The terms of a text, each weighing as much as it occurs.
    pub fn of(text: &str) -> Self {
        let mut terms = Self::default();
        terms.add(text, 1.0);
        terms
    }

    /// Adds a text, of which each occurrence of a term weighs `weight`.
    pub fn add(&mut self, text: &str, weight: f32) {
        for word in identifiers(text) {
            let smaller = parts(word).filter(|part| part.len() < word.trim_matches('_').len());
            let all = smaller.chain([word]).filter(|part| part.len() > 1);
            self.0.extend(all.map(|part| (term(part), weight)));
        }
        self.0.sort_by_key(|&(term, _)| term);
        self.0.dedup_by(|next, kept| {
            kept.1 += if next.0 == kept.0 { next.1 } else { 0.0 };
            next.0 == kept.0
        });
    }

    /// How many of its terms `other` has too, from 0 to 1.
    pub fn share_in(&self, other: &Self) -> f32 {
        let is_shared = |(term, _): &&_| other.0.binary_search_by_key(term, |it| it.0).is_ok();
        self.0.iter().filter(is_shared).count() as f32 / self.0.len().max(1) as f32
    }
}

/// A document's place in its index. It is given out again once the document is removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct DocumentId(u32);

/// Documents that can be searched, each with a value of the caller's.
#[derive(Debug)]
pub struct Bm25<T> {
    /// For each term, the documents that have it, in order, and its weight there.
    postings: HashMap<u64, Vec<(u32, f32)>>,
    documents: Vec<Option<(T, Box<[u64]>)>>,
    lengths: Vec<f32>,
    total_length: f64,
    free: Vec<u32>,
}

impl<T> Default for Bm25<T> {
    fn default() -> Self {
        Self {
            postings: HashMap::new(),
            documents: Vec::new(),
            lengths: Vec::new(),
            total_length: 0.0,
            free: Vec::new(),
        }
    }
}

impl<T> Bm25<T> {
    /// Adds a document.
    pub fn insert(&mut self, terms: &Terms, value: T) -> DocumentId {
        let id = self.free.pop().unwrap_or_else(|| {
            self.documents.push(None);
            self.lengths.push(0.0);
            self.documents.len() as u32 - 1
        });
        for &(term, weight) in &terms.0 {
            let postings = self.postings.entry(term).or_default();
            postings.insert(postings.partition_point(|it| it.0 < id), (id, weight));
        }
        let length = terms.0.iter().map(|it| it.1).sum();
        self.documents[id as usize] = Some((value, terms.0.iter().map(|it| it.0).collect()));
        self.lengths[id as usize] = length;
        self.total_length += f64::from(length);
        DocumentId(id)
    }

    /// Takes a document out, if it is in.
    pub fn remove(&mut self, DocumentId(id): DocumentId) -> Option<T> {
        let (value, terms) = self.documents.get_mut(id as usize)?.take()?;
        for term in terms {
            let Some(postings) = self.postings.get_mut(&term) else { continue };
            if let Ok(at) = postings.binary_search_by_key(&id, |it| it.0) {
                postings.remove(at);
            }
            if postings.is_empty() {
                self.postings.remove(&term);
            }
        }
        self.total_length -= f64::from(self.lengths[id as usize]);
        self.free.push(id);
        Some(value)
    }

    /// A document's value.
    pub fn get(&self, DocumentId(id): DocumentId) -> Option<&T> {
        Some(&self.documents.get(id as usize)?.as_ref()?.0)
    }

    /// The best documents that share a term with the query, best first, with their scores.
    pub fn search(&self, query: &Terms, limit: usize) -> Vec<(&T, f32)> {
        self.scores(query).best(limit, &[])
    }

    /// Scores every document, for more than one choice among them.
    pub fn scores(&self, query: &Terms) -> Scores<'_, T> {
        let count = (self.documents.len() - self.free.len()) as f32;
        let per_length = SATURATION * LENGTH_WEIGHT * count / self.total_length as f32;
        let postings = |&(term, weight): &(u64, f32)| Some((self.postings.get(&term)?, weight));
        let mut lists: Vec<_> = query.0.iter().filter_map(postings).collect();
        lists.sort_by_key(|(postings, _)| postings.len());
        let (mut scores, mut read) = (vec![0.0; self.documents.len()], 0);
        for (postings, weight) in lists {
            if read > MAX_POSTINGS_READ {
                break;
            }
            read += postings.len();
            let holders = postings.len() as f32;
            let rarity = ((count - holders + 0.5) / (holders + 0.5)).ln_1p();
            // A word that the query repeats must not drown the others.
            let worth = rarity * weight.min(weight.sqrt());
            for &(id, times) in postings {
                let damping =
                    SATURATION * (1.0 - LENGTH_WEIGHT) + per_length * self.lengths[id as usize];
                scores[id as usize] += worth * times / (times + damping);
            }
        }
        Scores { index: self, scores }
    }
}

/// How well each document fits one query.
#[derive(Debug)]
pub struct Scores<'a, T> {
    index: &'a Bm25<T>,
    scores: Vec<f32>,
}

impl<'a, T> Scores<'a, T> {
    /// One document's score, which is 0 if it shares no term with the query.
    pub fn of(&self, DocumentId(id): DocumentId) -> f32 {
        self.scores.get(id as usize).copied().unwrap_or(0.0)
    }

    /// The best documents, best first, leaving out `except`.
    pub fn best(&self, limit: usize, except: &[DocumentId]) -> Vec<(&'a T, f32)> {
        let scored = self.scores.iter().copied().zip(0..).filter(|(score, _)| *score > 0.0);
        let mut found: Vec<(f32, u32)> = scored.collect();
        let order = |a: &(f32, u32), b: &(f32, u32)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
        let enough = limit.saturating_add(except.len());
        if found.len() > enough {
            found.select_nth_unstable_by(enough, order);
            found.truncate(enough);
        }
        found.sort_unstable_by(order);
        let kept = found.into_iter().filter(|(_, id)| !except.contains(&DocumentId(*id)));
        let values = kept.filter_map(|(score, id)| Some((self.index.get(DocumentId(id))?, score)));
        values.take(limit).collect()
    }
}
