//! The specifier of a `Read` or an `Edit` rule.

use std::path::{Path, PathBuf};

use globset::{Glob, GlobBuilder, GlobSet};
use harness_core::__private::worktree::original;
use icu_normalizer::{ComposingNormalizerBorrowed, DecomposingNormalizerBorrowed};

use crate::paths::spellings;

/// Linux has no longer path.
const MAX_PATH_BYTES: usize = 4096;

/// One pattern, or any of several. Searches ask about every file, so all the globs that start from
/// one folder are tried in one pass.
#[derive(Clone, Debug)]
pub(crate) struct PathPattern(Vec<Group>);

#[derive(Clone, Debug)]
struct Group {
    base: Base,
    globs: Vec<Glob>,
    compiled: GlobSet,
}

#[derive(Clone, Debug, PartialEq)]
enum Base {
    /// A folder, by each of its spellings.
    Fixed(Vec<PathBuf>),
    /// The workspace's root, or a folder this many levels above it.
    Workspace(usize),
    /// Any folder, in the workspace or not.
    Anywhere,
}

impl PathPattern {
    /// A pattern that `restricts` is read as widely as it could be meant.
    pub(crate) fn new(
        pattern: &str,
        anchor: Option<&Path>,
        restricts: bool,
    ) -> Result<Self, String> {
        Self::compile(Self::read(pattern, anchor, restricts)?)
    }

    /// The pattern as it is meant in a file `levels` above the workspace. One that `restricts` also
    /// holds from the workspace, as it does for whoever starts there.
    pub(super) fn moved_up(mut self, levels: usize, restricts: bool) -> Self {
        if levels == 0 {
            return self;
        }
        let raise = |group: &Group| match group.base {
            Base::Fixed(_) => None,
            Base::Workspace(up) => {
                Some(Group { base: Base::Workspace(up + levels), ..group.clone() })
            }
            Base::Anywhere => Some(Group { base: Base::Workspace(levels), ..group.clone() }),
        };
        let raised: Vec<_> = self.0.iter().filter_map(raise).collect();
        self.0.retain(|group| restricts || matches!(group.base, Base::Fixed(_)));
        self.0.extend(raised);
        self
    }

    /// Any of the project's own patterns, which restrict.
    pub(crate) fn built_in(patterns: &[&str]) -> Self {
        let read = |pattern: &&str| Self::read(pattern, None, true).expect("it is well formed");
        Self::compile(patterns.iter().flat_map(read)).expect("they are few")
    }

    /// Matches what any of `patterns` does, unless they are too many to compile as one.
    pub(super) fn any_of<'a>(patterns: impl IntoIterator<Item = &'a Self>) -> Option<Self> {
        let groups = patterns.into_iter().flat_map(|pattern| &pattern.0);
        Self::compile(groups.map(|group| (group.base.clone(), group.globs.clone()))).ok()
    }

    fn compile(parts: impl IntoIterator<Item = (Base, Vec<Glob>)>) -> Result<Self, String> {
        let mut merged: Vec<(Base, Vec<Glob>)> = Vec::new();
        for (base, globs) in parts {
            match merged.iter_mut().find(|(known, _)| *known == base) {
                Some((_, known)) => known.extend(globs),
                None => merged.push((base, globs)),
            }
        }
        let group = |(base, globs)| Ok(Group { compiled: GlobSet::new(&globs)?, base, globs });
        merged.into_iter().map(group).collect::<Result<_, _>>().map(Self).map_err(malformed)
    }

    fn read(
        pattern: &str,
        anchor: Option<&Path>,
        restricts: bool,
    ) -> Result<Vec<(Base, Vec<Glob>)>, String> {
        let as_written = Self::as_written(pattern, anchor, restricts);
        if !restricts {
            return Ok(vec![as_written?]);
        }
        let mut forms = match pattern.len() > MAX_PATH_BYTES {
            true => vec![pattern.into()],
            false => with_literal_brackets(pattern),
        };
        let in_home = ["$HOME/", "${HOME}/"].iter().find_map(|home| pattern.strip_prefix(home));
        forms.extend(in_home.map(|rest| format!("~/{rest}")));
        // The same with its accents composed or decomposed looks no different.
        for form in forms.clone() {
            forms.push(ComposingNormalizerBorrowed::new_nfc().normalize(&form).into());
            forms.push(DecomposingNormalizerBorrowed::new_nfd().normalize(&form).into());
        }
        forms.sort();
        forms.dedup();
        let others = forms.iter().filter(|form| *form != pattern);
        let mut read: Vec<_> =
            others.flat_map(|form| Self::as_written(form, anchor, true)).collect();
        match as_written {
            Err(problem) if read.is_empty() => return Err(problem),
            as_written => read.extend(as_written),
        }
        Ok(read)
    }

    fn as_written(
        pattern: &str,
        anchor: Option<&Path>,
        restricts: bool,
    ) -> Result<(Base, Vec<Glob>), String> {
        if pattern.starts_with('!') {
            return Err("starts with `!`, and rules cannot be negated".into());
        }
        let (folder, rest) = if let Some(rest) = pattern.strip_prefix("//") {
            (Some(PathBuf::from("/")), rest)
        } else if pattern == "~" || pattern.starts_with("~/") {
            let home =
                std::env::home_dir().ok_or("starts with `~`, but there is no home folder")?;
            (Some(home), &pattern[1..])
        } else {
            (anchor.filter(|_| pattern.starts_with('/')).map(Path::to_owned), pattern)
        };
        let mut parts: Vec<_> = rest.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        let base = if let Some(mut folder) = folder {
            let plain = parts.iter().take_while(|part| !part.contains(['*', '?', '[', '{', '\\']));
            let plain = plain.count();
            folder.extend(parts.drain(..plain));
            Base::Fixed(spellings(&folder))
        } else {
            let up = parts.iter().take_while(|part| **part == "..").count();
            parts.drain(..up);
            let anchored = up > 0 || parts.is_empty() || pattern.starts_with('/');
            let explicit = pattern.starts_with("./");
            if !anchored && (restricts || (parts.len() == 1 && !explicit)) {
                parts.insert(0, "**");
            }
            let everywhere = restricts && !anchored && !explicit && rest != "**";
            if everywhere { Base::Anywhere } else { Base::Workspace(up) }
        };
        if parts.contains(&"..") {
            return Err("has `..` in the middle; write the path without it".into());
        }
        // What matches a folder matches all that is in it.
        let below = parts.iter().copied().chain(["**"]).collect::<Vec<_>>().join("/");
        let glob = |glob: &str| {
            let mut builder = GlobBuilder::new(glob);
            builder
                .literal_separator(true)
                .case_insensitive(restricts && cfg!(target_os = "macos"));
            builder.build().map_err(malformed)
        };
        Ok((base, vec![glob(&parts.join("/"))?, glob(&below)?]))
    }

    /// `path` is absolute, with no `..`. What matches a file matches its copy in a worktree.
    pub(crate) fn matches(&self, root: &Path, path: &Path) -> bool {
        let in_main =
            |path: PathBuf| self.matches_here(original(root).as_deref().unwrap_or(root), &path);
        self.matches_here(root, path) || original(path).is_some_and(in_main)
    }

    fn matches_here(&self, root: &Path, path: &Path) -> bool {
        self.0.iter().any(|Group { base, compiled, .. }| {
            let under = |base: &Path| below(base, path).is_some_and(|rest| compiled.is_match(rest));
            match base {
                Base::Fixed(folders) => folders.iter().any(|folder| under(folder)),
                Base::Workspace(up) => under(root.ancestors().nth(*up).unwrap_or(Path::new("/"))),
                Base::Anywhere => compiled.is_match(below(root, path).unwrap_or(path)),
            }
        })
    }
}

/// The pattern with each choice of its brackets taken as they stand, since folders have such names
/// as `[lang]`, `[[...slug]]` and `{{name}}`.
fn with_literal_brackets(pattern: &str) -> Vec<String> {
    const MAX_FORMS: usize = 16;
    let (mut forms, mut rest) = (vec![String::new()], pattern);
    while let Some(open) = rest.find(['[', '{']) {
        let close = if rest[open..].starts_with('[') { ']' } else { '}' };
        let Some(length) = rest[open..].find(close) else { break };
        let end = rest.len() - rest[open + length..].trim_start_matches(close).len();
        let (before, group) = (&rest[..open], &rest[open..end]);
        let mut choices = vec![group.to_owned()];
        if !before.ends_with('\\') && !group.contains(',') {
            choices.insert(0, escaped(group));
        }
        // The most literal come first, and so are kept.
        let longer =
            forms.iter().flat_map(|form| choices.iter().map(|c| [form, before, c].concat()));
        forms = longer.take(MAX_FORMS).collect();
        rest = &rest[end..];
    }
    forms.into_iter().map(|form| form + rest).collect()
}

fn malformed(error: globset::Error) -> String {
    format!("is not a path pattern: {}", error.kind())
}

/// `strip_prefix`, with a quick refusal: searches ask once for every file and rule.
fn below<'a>(base: &Path, path: &'a Path) -> Option<&'a Path> {
    let (folder, whole) =
        (base.as_os_str().as_encoded_bytes(), path.as_os_str().as_encoded_bytes());
    whole.starts_with(folder).then(|| path.strip_prefix(base).ok())?
}

/// A pattern for exactly this absolute path.
pub(super) fn exact_pattern(path: &Path) -> String {
    format!("/{}", escaped(&path.to_string_lossy()))
}

fn escaped(text: &str) -> String {
    let mut pattern = String::new();
    for character in text.chars() {
        match character {
            '*' | '?' | '[' | ']' | '{' | '}' | '\\' => pattern.extend(['\\', character]),
            other => pattern.push(other),
        }
    }
    pattern
}
