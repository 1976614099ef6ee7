//! Which of the documents' claims are false.
//!
//! A document also names other people's files and functions. So a path must start in one of the
//! project's folders, and a name must belong to one of its types or modules, or be a function's.

use std::collections::HashSet;
use std::path::Path;

use harness_code::__private::words;
use ignore::gitignore::Gitignore;
use percent_encoding::percent_decode_str;

use super::docs::{Claim, Form, is_instructions};
use super::files::{Listing, Origin};
use super::paths::{extension, split};
use super::scan::FileDigest;
use super::{Finding, Kind, Place, mentions};

/// Words that stand for whatever the reader has.
const PLACEHOLDERS: &[&str] = &[
    "bar",
    "baz",
    "example",
    "file",
    "filename",
    "foo",
    "my",
    "name",
    "new",
    "path",
    "some",
    "something",
    "x",
    "xx",
    "xxx",
    "xyz",
    "your",
];
/// Folders whose files a project may choose to have, or that only a tool fills.
const BUILD_FOLDERS: &[&str] =
    &["build", "coverage", "dist", "node_modules", "out", "target", "tmp"];

struct Project<'a> {
    root: &'a Path,
    /// Each file and folder, and each end of one that starts after a `/`.
    endings: HashSet<&'a str>,
    extensions: HashSet<&'a str>,
    ignores: Vec<(&'a str, Gitignore)>,
    /// The names of its types and modules.
    owners: HashSet<&'a str>,
    /// Those of the documents' words that no other file has, in its text or its name.
    absent: HashSet<u64>,
}

pub(super) fn find(listing: &Listing, files: &[FileDigest<'_>]) -> Vec<Finding> {
    let project = Project::of(listing, files);
    let mut findings = Vec::new();
    for file in files {
        let mut reported = HashSet::new();
        for Claim { form, text, line } in &file.claims {
            let message = match form {
                Form::Link => project.broken_link(file.path, text).map(|target| {
                    format!("it links to `{target}`, which does not exist; correct or remove the link")
                }),
                Form::Code if project.lacks_path(file.path, text) => {
                    Some(format!("`{text}` does not exist; correct the path, or remove what is said of it"))
                }
                Form::Code => project.lacks_name(file.path, text).then(|| {
                    format!("`{text}` is nowhere in the code; correct the name, or remove what is said of it")
                }),
            };
            if let Some(message) = message.filter(|_| reported.insert((text, line))) {
                let place = Place::new(file.path, *line..=*line);
                findings.push(Finding::new(Kind::StaleDoc, place, message, vec![text.clone()]));
            }
        }
    }
    findings
}

impl<'a> Project<'a> {
    fn of(listing: &'a Listing, files: &'a [FileDigest<'a>]) -> Self {
        let claims = files.iter().flat_map(|file| &file.claims);
        let mut project = Self {
            root: &listing.root,
            endings: HashSet::new(),
            extensions: files.iter().map(|file| extension(file.path)).collect(),
            ignores: Vec::new(),
            owners: HashSet::new(),
            absent: claims.flat_map(|claim| words(&claim.text)).map(mentions::hash).collect(),
        };
        for file in files {
            let (path, (folder, name)) = (file.path, split(file.path));
            for whole in std::iter::successors(Some(path), |it| Some(it.rsplit_once('/')?.0)) {
                if project.endings.contains(whole) && whole != path {
                    break;
                }
                project
                    .endings
                    .extend(std::iter::successors(Some(whole), |it| Some(it.split_once('/')?.1)));
            }
            for word in file.mentions.iter().copied().chain(words(path).map(mentions::hash)) {
                project.absent.remove(&word);
            }
            if file.is_code && file.origin == Origin::Own {
                project.owners.extend(file.declarations.types.iter().map(String::as_str));
                project.owners.extend(name.split('.').take(1).chain(folder.rsplit('/').take(2)));
            }
            if name == ".gitignore" {
                project.ignores.push((folder, Gitignore::new(listing.root.join(path)).0));
            }
        }
        project
    }

    fn exists(&self, path: &str) -> bool {
        self.root.join(path).symlink_metadata().is_ok()
    }

    /// Whether a build or a user may make it.
    fn is_made_later(&self, path: &str) -> bool {
        path.split('/').any(|part| BUILD_FOLDERS.contains(&part))
            || self.ignores.iter().any(|(folder, globs)| {
                let inside = path.strip_prefix(folder);
                inside.is_some_and(|it| globs.matched_path_or_any_parents(it, true).is_ignore())
            })
    }

    fn broken_link(&self, document: &str, link: &str) -> Option<String> {
        let target = percent_decode_str(link.split(['#', '?']).next()?).decode_utf8().ok()?;
        let is_address = target.contains([':', '{', '$', '<', '@', '*']) || target.starts_with('/');
        // A site's pages have other names than their files.
        let is_file = match extension(&target) {
            "html" | "htm" => false,
            "" => target.split('/').all(|part| part == part.to_uppercase()) && !target.is_empty(),
            other => self.extensions.contains(other),
        };
        let path = joined(split(document).0, &target).filter(|_| is_file && !is_address)?;
        let is_broken = !self.exists(&path)
            && !self.is_made_later(&path)
            && !has_placeholder(&target)
            && !self.endings.contains(target.trim_start_matches(['.', '/']));
        is_broken.then(|| target.into_owned())
    }

    fn lacks_path(&self, document: &str, text: &str) -> bool {
        // A line or a test may follow the file.
        let text = text.split([':', '#']).next().unwrap_or_default();
        let is_plain = |c: char| c.is_alphanumeric() || "._-/".contains(c);
        if !text.chars().all(is_plain)
            || text.starts_with('/')
            || text.contains("...")
            || has_placeholder(text)
        {
            return false;
        }
        let written = text.trim_start_matches("./").trim_end_matches('/');
        let kind = extension(written);
        let is_file = !kind.is_empty() && self.extensions.contains(kind);
        let Some((first, _)) = written.split_once('/') else {
            let is_source =
                matches!(kind, "c" | "cpp" | "go" | "java" | "py" | "rs" | "ts" | "tsx");
            return is_instructions(document)
                && is_file
                && is_source
                && !written.starts_with(['.', '_'])
                && !self.endings.contains(written)
                && !self.is_made_later(written)
                && !self.exists(written);
        };
        let bases = [split(document).0, ""];
        let paths = bases.map(|base| joined(base, written));
        let is_ours = bases.iter().any(|base| self.root.join(base).join(first).is_dir());
        // Without an extension it may be a branch, a package or a module.
        (is_file || text.ends_with('/'))
            && is_ours
            && !first.starts_with('.')
            && !self.endings.contains(written)
            && paths.iter().flatten().all(|path| !self.exists(path) && !self.is_made_later(path))
    }

    fn lacks_name(&self, document: &str, text: &str) -> bool {
        let (name, is_call) = match text.split_once('(') {
            Some((name, rest)) if rest.ends_with(')') => (name, true),
            _ => (text, false),
        };
        let name = name.replace("::", ".");
        let parts: Vec<_> = name.split(['.', '#']).collect();
        let is_word = |part: &&str| words(part).eq([*part]) && !part.starts_with(char::is_numeric);
        let (Some((last, owners)), true) = (parts.split_last(), parts.iter().all(is_word)) else {
            return false;
        };
        if !self.absent.contains(&mentions::hash(last))
            || has_placeholder(last)
            || last.ends_with("__")
        {
            return false;
        }
        let is_compound = pieces(last).count() > 1;
        match owners {
            [] => {
                is_compound && is_call
                    || is_instructions(document)
                        && is_compound
                        && last.contains('_')
                        && *last == last.to_lowercase()
            }
            _ => (is_call || is_compound) && owners.iter().all(|owner| self.owners.contains(owner)),
        }
    }
}

/// `None` if it leaves the project.
fn joined(folder: &str, path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            _ => parts.push(part),
        }
    }
    Some(parts.join("/"))
}

/// The words that a name is made of, in any style.
fn pieces(name: &str) -> impl Iterator<Item = &str> {
    name.split(|c: char| !c.is_alphanumeric()).flat_map(|mut rest| {
        std::iter::from_fn(move || {
            let mut pairs = rest.chars().zip(rest.char_indices().skip(1));
            let hump =
                pairs.find(|(before, (_, next))| before.is_lowercase() && next.is_uppercase());
            let piece;
            (piece, rest) = rest.split_at(hump.map_or(rest.len(), |(_, (at, _))| at));
            Some(piece).filter(|piece| !piece.is_empty())
        })
    })
}

fn has_placeholder(text: &str) -> bool {
    let is_one = |word: &str| PLACEHOLDERS.iter().any(|it| it.eq_ignore_ascii_case(word));
    // These are also common words, and so must stand alone.
    let is_common =
        |word: &str| ["file", "filename", "name", "new", "path"].contains(&&*word.to_lowercase());
    text.split(['/', '.']).any(is_one)
        || pieces(text).any(|piece| is_one(piece) && !is_common(piece))
}
