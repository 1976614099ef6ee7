//! Reads and parses each file once, and keeps what the searches need.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use harness_code::__private::{
    Declarations, ImportGraph, Imports, Patterns, ProjectFile, Tokens, Violation, is_broken,
};
use harness_code::Source;
use rayon::prelude::*;

use super::docs::{self, Claim};
use super::files::{Listing, Origin, extension, is_marked_as_generated, is_minified};
use super::{baseline, mentions};

const MAX_BYTES: u64 = 4 << 20;
/// What these say of a name is no use of it.
const PROSE: &[&str] = &["adoc", "diff", "lock", "log", "map", "patch", "sarif", "svg"];

#[derive(Clone, Copy)]
pub(super) enum Depth<'a> {
    Imports,
    Everything(&'a Patterns),
}

pub(super) struct Scanned<'a> {
    pub(super) path: &'a str,
    pub(super) origin: Origin,
    pub(super) is_code: bool,
    pub(super) is_unparsed: bool,
    imports: ProjectFile,
    pub(super) tokens: Tokens,
    pub(super) declarations: Declarations,
    pub(super) matches: Vec<Violation>,
    /// The words of any file but a document.
    pub(super) mentions: Vec<u64>,
    pub(super) claims: Vec<Claim>,
}

pub(super) fn all<'a>(listing: &'a Listing, depth: Depth<'_>) -> Vec<Scanned<'a>> {
    let files = listing.files.par_iter().with_max_len(8);
    files.map(|(path, origin)| Scanned::of(&listing.root, path, *origin, depth)).collect()
}

/// `None` for a file that cannot be read, is too large, or is not text.
pub(super) fn read(path: &Path) -> Option<String> {
    let file = File::open(path).ok()?;
    let size = file.metadata().ok().map(|it| it.len()).filter(|size| *size <= MAX_BYTES)?;
    let mut bytes = Vec::with_capacity(size as usize + 1);
    file.take(MAX_BYTES).read_to_end(&mut bytes).ok()?;
    Some(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
        .filter(|text| !text.bytes().take(1024).any(|byte| byte == 0))
}

impl<'a> Scanned<'a> {
    fn of(root: &Path, path: &'a str, origin: Origin, depth: Depth<'_>) -> Self {
        let is_code = ImportGraph::is_source(path);
        let (tokens, declarations, matches, mentions, claims) = Default::default();
        let (is_unparsed, imports) = (false, ProjectFile::Other);
        let mut file = Self {
            path,
            origin,
            is_code,
            is_unparsed,
            imports,
            tokens,
            declarations,
            matches,
            mentions,
            claims,
        };
        let is_manifest = ImportGraph::is_manifest(path);
        if matches!(depth, Depth::Imports) && !is_code && !is_manifest {
            return file;
        }
        let Some(text) = read(&root.join(path)) else {
            file.is_unparsed = is_code && origin == Origin::Own;
            return file;
        };
        if origin == Origin::Own && (is_marked_as_generated(&text) || is_code && is_minified(&text))
        {
            file.origin = Origin::Generated;
        }
        if let Depth::Everything(_) = depth {
            file.read_words(&text);
        }
        if is_code && (file.origin == Origin::Own || matches!(depth, Depth::Imports)) {
            file.parse(&text, depth);
        } else if is_manifest {
            file.imports = ProjectFile::Manifest(text);
        }
        file
    }

    fn read_words(&mut self, text: &str) {
        if docs::is_document(self.path) {
            if self.origin == Origin::Own {
                self.claims = docs::claims(self.path, text);
            }
        } else if !PROSE.contains(&extension(self.path)) && !baseline::is_sweeps_own(text) {
            self.mentions = mentions::of(text);
        }
    }

    fn parse(&mut self, text: &str, depth: Depth<'_>) {
        let Some(source) = Source::parse(self.path, text).ok().filter(|it| !is_broken(it)) else {
            self.is_unparsed = true;
            return;
        };
        self.imports = ProjectFile::Code(Imports::of(&source));
        if let Depth::Everything(patterns) = depth {
            self.tokens = Tokens::of(&source);
            self.declarations = Declarations::of(&source);
            self.matches = patterns.violations(self.path, &source);
        }
    }

    pub(super) fn take_imports(&mut self) -> ProjectFile {
        std::mem::replace(&mut self.imports, ProjectFile::Other)
    }
}
