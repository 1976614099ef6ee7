//! Reads and parses each file once, and keeps what the searches need.

use std::path::Path;

use harness_code::__private::{
    Declarations, ImportGraph, Imports, Patterns, ProjectFile, Tokens, Violation, is_broken,
};
use harness_code::Source;
use rayon::prelude::*;

use super::docs::{self, Claim};
use super::files::{Listing, Origin, is_marked_as_generated, is_minified, read};
use super::paths::extension;
use super::{baseline, mentions};

/// What these say of a name is no use of it.
const PROSE: &[&str] = &["adoc", "diff", "lock", "log", "map", "patch", "sarif", "svg"];

#[derive(Clone, Copy)]
pub(super) enum ScanDepth<'a> {
    Imports,
    Everything(&'a Patterns),
}

pub(super) struct FileDigest<'a> {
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

pub(super) fn all<'a>(listing: &'a Listing, depth: ScanDepth<'_>) -> Vec<FileDigest<'a>> {
    let files = listing.files.par_iter().with_max_len(8);
    files.map(|(path, origin)| FileDigest::of(&listing.root, path, *origin, depth)).collect()
}

impl<'a> FileDigest<'a> {
    fn of(root: &Path, path: &'a str, origin: Origin, depth: ScanDepth<'_>) -> Self {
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
        if matches!(depth, ScanDepth::Imports) && !is_code && !is_manifest {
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
        if let ScanDepth::Everything(_) = depth {
            file.read_words(&text);
        }
        if is_code && (file.origin == Origin::Own || matches!(depth, ScanDepth::Imports)) {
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
        } else if !PROSE.contains(&extension(self.path)) && !baseline::is_sweep_output(text) {
            self.mentions = mentions::of(text);
        }
    }

    fn parse(&mut self, text: &str, depth: ScanDepth<'_>) {
        let Some(source) = Source::parse(self.path, text).ok().filter(|it| !is_broken(it)) else {
            self.is_unparsed = true;
            return;
        };
        self.imports = ProjectFile::Code(Imports::of(&source));
        if let ScanDepth::Everything(patterns) = depth {
            self.tokens = Tokens::of(&source);
            self.declarations = Declarations::of(&source);
            self.matches = patterns.violations(self.path, &source);
        }
    }

    pub(super) fn take_imports(&mut self) -> ProjectFile {
        std::mem::replace(&mut self.imports, ProjectFile::Other)
    }
}
