//! One file, cut into what can be retrieved. This is the slow part of indexing, and needs no lock.

use std::ops::Range;

use harness_code::__private::{ImportGraph, Imports, ProjectFile, Terms, identifiers};
use harness_code::{Definition, Source};
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::text::offset_of;

const WINDOW_LINES: usize = 10;
const WINDOW_BYTES: usize = 600;
const SIGNATURE_BYTES: usize = 110;
/// Lines that are this long on average were not written by a person.
const MINIFIED_LINE_BYTES: usize = 300;

/// An identifier, by its hash.
pub(crate) type Name = u64;

pub(crate) fn name(word: &str) -> Name {
    xxh3_64(word.as_bytes())
}

/// Each identifier of a text, and whether a call's bracket follows it.
pub(crate) fn mentions(text: &str) -> impl Iterator<Item = (Name, bool)> {
    identifiers(text).map(|word| {
        let rest = &text[offset_of(word, text) + word.len()..];
        (name(word), rest.starts_with('(') || rest.starts_with("!("))
    })
}

pub(crate) struct File {
    pub(crate) path: String,
    pub(crate) text: String,
    pub(crate) windows: Vec<Range<usize>>,
    pub(crate) signatures: Vec<Signature>,
    /// Each identifier once, and whether it is ever called.
    pub(crate) names: Vec<(Name, bool)>,
}

pub(crate) struct Signature {
    pub(crate) name: Name,
    pub(crate) name_terms: Terms,
    /// The type that it is a member of.
    pub(crate) owner: Option<Name>,
    /// The signature that it is written under.
    pub(crate) parent: Option<usize>,
    pub(crate) text: String,
    pub(crate) is_private: bool,
}

/// A file, with the terms of each window and of each signature.
pub(crate) struct Analysis {
    pub(super) file: File,
    pub(super) window_terms: Vec<Terms>,
    pub(super) signature_terms: Vec<Terms>,
    pub(super) imports: ProjectFile,
}

impl Analysis {
    /// Nothing can be retrieved from a file that is minified or holds a private key.
    pub(super) fn of(path: String, text: String) -> Self {
        let is_minified = text.len() > MINIFIED_LINE_BYTES * (text.lines().count() + 10);
        let useful = if is_minified || text.contains("PRIVATE KEY-----") { "" } else { &text };
        let source = Source::parse(&path, useful).ok();
        let outline = source.as_ref().map(Source::outline).unwrap_or_default();
        let windows = windows(useful);
        let mut names = FxHashMap::default();
        mentions(useful).for_each(|(name, is_call)| *names.entry(name).or_default() |= is_call);
        let (signatures, signature_terms) = signatures(outline);
        let window_terms = windows.iter().map(|range| Terms::of(&text[range.clone()])).collect();
        let names = names.into_iter().collect();
        let imports = match &source {
            Some(source) => ProjectFile::Code(Imports::of(source)),
            None if ImportGraph::is_manifest(&path) => ProjectFile::Manifest(text.clone()),
            None => ProjectFile::Other,
        };
        let file = File { path, text, windows, signatures, names };
        Self { file, window_terms, signature_terms, imports }
    }
}

/// Runs of whole lines that do not overlap. A line that is too long for one is in none.
fn windows(text: &str) -> Vec<Range<usize>> {
    let (mut windows, mut lines) = (Vec::<Range<usize>>::new(), WINDOW_LINES);
    for line in text.lines().filter(|line| !line.trim().is_empty() && line.len() <= WINDOW_BYTES) {
        let start = offset_of(line, text);
        let end = start + line.len();
        match windows.last_mut() {
            Some(last) if lines < WINDOW_LINES && end - last.start <= WINDOW_BYTES => {
                (last.end, lines) = (end, lines + 1);
            }
            _ => {
                windows.push(start..end);
                lines = 1;
            }
        }
    }
    windows
}

fn signatures(outline: &[Definition]) -> (Vec<Signature>, Vec<Terms>) {
    let (mut signatures, mut terms) = (Vec::<Signature>::new(), Vec::new());
    // For each depth around a definition, the signature there, unless its inside is out of reach.
    let mut around: Vec<Option<usize>> = Vec::new();
    for definition in outline {
        around.truncate(definition.depth());
        let (own, whole) = (definition.name(), definition.signature());
        // A test's title is no name, and a function's inside cannot be used from elsewhere.
        if identifiers(own).next() != Some(own) || around.last() == Some(&None) {
            around.push(None);
            continue;
        }
        let is_type = |word| matches!(word, "class" | "impl" | "trait" | "record" | "interface");
        let has_members =
            !whole.contains('(') || identifiers(whole).take_while(|it| *it != own).any(is_type);
        let past_name = whole.find(own).map_or(0, |at| at + own.len());
        let mut text =
            whole[..whole.floor_char_boundary(SIGNATURE_BYTES.max(past_name))].to_owned();
        if text.len() < whole.len() {
            text.push('…');
        }
        let mut searched = Terms::of(whole);
        searched.add(definition.full_name(), 1.0);
        terms.push(searched);
        signatures.push(Signature {
            name: name(own),
            name_terms: Terms::of(own),
            owner: definition.full_name().rsplit('.').nth(1).map(name),
            parent: around.last().copied().flatten(),
            text,
            is_private: definition.is_private(),
        });
        around.push(has_members.then_some(signatures.len() - 1));
    }
    (signatures, terms)
}
