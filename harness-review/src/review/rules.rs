//! What governs a review: the project's rules, prompt, feedback and limits on reading.
//!
//! All are taken as they were before the change, so that it cannot loosen its own review. They are
//! copied to a scratch folder, where the usual loaders read them. Nothing that they name is run.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use harness_core::__private::may_show;
use harness_core::RunContext;
use harness_sdk::context::__private::{text_at, text_everywhere};
use harness_sdk::context::knowledge::{Knowledge, Rule};
use tempfile::TempDir;

use super::files::decode;
use super::language::Language;
use super::{Change, ReviewError};

pub(super) const TEMPLATE_FILE: &str = ".harness/review/prompt.md";
const REVIEW_FILE: &str = "REVIEW.md";
const MAX_REVIEW_FILE_BYTES: usize = 128 << 10;
const MAX_COPIES: usize = 5_000;
const FOLDERS: [&str; 5] = [".harness", ".claude", ".codebuddy", ".cursor", ".agents"];
const INSTRUCTIONS: [&str; 5] = ["agents.", "claude.", "codebuddy.", ".cursorrules", "review.md"];

/// Whether the model may see the file at a path from the project's root.
pub(super) type MayRead = Arc<dyn Fn(&Path) -> bool + Send + Sync>;

pub(super) struct Rules {
    knowledge: Knowledge,
    /// The sections of each `REVIEW.md`, by its folder.
    sections: BTreeMap<PathBuf, Vec<Section>>,
    pub may_read: MayRead,
    pub warnings: Vec<String>,
    /// Instructions in deeper folders are read from here when they are asked for.
    _copy: TempDir,
}

struct Section {
    text: String,
    scope: Scope,
}

enum Scope {
    All,
    Languages(Vec<&'static str>),
    Paths(Box<Rule>),
}

impl Rules {
    pub(super) fn before(
        change: &Change,
        user_home: Option<&Path>,
        run: Option<RunContext>,
    ) -> Result<Self, ReviewError> {
        let copy = tempfile::tempdir().map_err(ReviewError::file(&std::env::temp_dir()))?;
        let folder = copy.path().canonicalize().map_err(ReviewError::file(copy.path()))?;
        let mut warnings = Vec::new();
        let copied =
            copy_before(change, &folder, &mut warnings).map_err(ReviewError::file(&folder))?;

        let agent = user_home
            .into_iter()
            .fold(harness_sdk::coding_agent(&folder), |it, home| it.user_settings(home));
        let readable = harness_sdk::__private::readable(agent).map_err(|error| {
            let problem = error.to_string().replace(&format!("{}/", folder.display()), "");
            ReviewError::invalid("the settings before the change cannot be used:", problem)
        })?;
        let root = change.root.clone();
        // A rule may name a path from the project's folder, or from the top of the disk.
        let may_read: MayRead = Arc::new(move |path| {
            [readable.root(), &root].iter().all(|top| readable.objection(&top.join(path)).is_none())
                && !path.components().any(|part| part.as_os_str() == ".git")
                && run.as_ref().is_none_or(|run| may_show(run, path))
        });
        let (allows, top) = (may_read.clone(), folder.clone());
        let loader = Knowledge::loader().project(&folder);
        let knowledge =
            loader.readable(move |path| path.strip_prefix(&top).is_ok_and(&*allows)).load();
        warnings.extend_from_slice(knowledge.warnings());

        let mut sections = BTreeMap::new();
        for (path, text) in
            copied.iter().filter(|(path, _)| path.ends_with(REVIEW_FILE) && may_read(path))
        {
            if text.len() > MAX_REVIEW_FILE_BYTES {
                return Err(ReviewError::invalid(path.display(), "is over 128 KiB; shorten it"));
            }
            sections.insert(path.parent().unwrap_or(path).to_owned(), sections_of(text));
        }
        Ok(Self { knowledge, sections, may_read, warnings, _copy: copy })
    }

    /// What holds for every file.
    pub(super) fn shared(&self) -> String {
        let sections = self.sections.get(Path::new("")).into_iter().flatten();
        let own = sections.filter(|it| matches!(it.scope, Scope::All)).map(|it| it.text.clone());
        join([text_everywhere(&self.knowledge)].into_iter().chain(own))
    }

    /// What else holds for this one.
    pub(super) fn at(&mut self, path: &str) -> String {
        let (known, warnings) = text_at(&self.knowledge, path.as_ref());
        self.warnings.extend(warnings);
        let mut texts = vec![known];
        for (folder, sections) in &self.sections {
            let Ok(inside) = Path::new(path).strip_prefix(folder) else { continue };
            let applies = |section: &&Section| match &section.scope {
                Scope::All => !folder.as_os_str().is_empty(),
                Scope::Languages(names) => names.contains(&Language::of(path).name),
                Scope::Paths(rule) => rule.matches(inside),
            };
            texts.extend(sections.iter().filter(applies).map(|section| section.text.clone()));
        }
        join(texts)
    }
}

fn join(texts: impl IntoIterator<Item = String>) -> String {
    let texts: Vec<_> = texts.into_iter().filter(|text| !text.trim().is_empty()).collect();
    texts.iter().map(|text| text.trim()).collect::<Vec<_>>().join("\n\n")
}

/// Parts a `REVIEW.md` at each heading that names languages or globs. Such a section lasts until the
/// next heading of its level or above.
fn sections_of(text: &str) -> Vec<Section> {
    let mut sections = vec![Section { text: String::new(), scope: Scope::All }];
    let (mut scoped_level, mut is_fenced) = (None, false);
    for line in text.lines() {
        is_fenced ^= line.starts_with("```") || line.starts_with("~~~");
        let title = line.trim_start_matches('#');
        let level = line.len() - title.len();
        let is_heading = level > 0 && title.starts_with(' ') && !is_fenced;
        if is_heading && scoped_level.is_none_or(|scoped| level <= scoped) {
            let scope = scope_of(title.trim());
            scoped_level = (!matches!(scope, Scope::All)).then_some(level);
            sections.push(Section { text: String::new(), scope });
        }
        sections.last_mut().into_iter().for_each(|section| section.text.extend([line, "\n"]));
    }
    sections
}

fn scope_of(title: &str) -> Scope {
    let names = title.split(", ").flat_map(|it| it.split(" and ")).map(str::trim);
    let names: Vec<_> = names.map(|name| name.trim_matches('`')).collect();
    if let Some(languages) = names.iter().map(|name| Some(Language::named(name)?.name)).collect() {
        return Scope::Languages(languages);
    }
    let is_glob = |name: &&str| !name.contains(' ') && (name.contains('*') || name.ends_with('/'));
    match names.iter().all(is_glob) && !title.starts_with("**") || title.starts_with("**/") {
        true => Scope::Paths(Box::new(Rule::new(title, "").on_paths(names))),
        false => Scope::All,
    }
}

/// Whether a path, from one of the folders that hold a changed file, is of those that govern.
fn governs(path: &Path) -> bool {
    let parts: Vec<_> = path.iter().map(|part| part.to_string_lossy().to_lowercase()).collect();
    let is_instructions = |name: &str| INSTRUCTIONS.iter().any(|start| name.starts_with(start));
    match &parts[..] {
        [name] => is_instructions(name),
        [folder, name] => {
            FOLDERS.contains(&&**folder) && (is_instructions(name) || name.starts_with("settings."))
        }
        [folder, rules, ..] => FOLDERS.contains(&&**folder) && rules == "rules",
        [] => false,
    }
}

/// Copies the governing files and what they import, and gives their texts.
fn copy_before(
    change: &Change,
    to: &Path,
    warnings: &mut Vec<String>,
) -> std::io::Result<BTreeMap<PathBuf, String>> {
    let changed = || {
        change
            .files
            .iter()
            .flat_map(|file| [&file.path, &file.old_path])
            .filter(|it| it.is_relative())
    };
    let folders: BTreeSet<_> =
        changed().flat_map(|path| path.ancestors().skip(1)).chain([Path::new("")]).collect();
    let is_governing = |path: &PathBuf| {
        path.ancestors().skip(1).take(10).any(|folder| path.strip_prefix(folder).is_ok_and(governs))
    };
    let mut wanted: Vec<_> = changed().filter(|&path| is_governing(path)).cloned().collect();
    for folder in folders.into_iter().map(|folder| change.root.join(folder)) {
        let top = folder.clone();
        let may_lead_to_rules = move |entry: &ignore::DirEntry| {
            let path = entry.path().strip_prefix(&top).unwrap_or(entry.path());
            governs(path) || governs(&path.join("rules/any")) || governs(&path.join("any"))
        };
        let mut walk = ignore::WalkBuilder::new(&folder);
        walk.standard_filters(false)
            .follow_links(true)
            .max_depth(Some(10))
            .filter_entry(may_lead_to_rules);
        let found = walk.build().flatten().take(MAX_COPIES);
        wanted.extend(
            found.filter_map(|it| Some(it.path().strip_prefix(&change.root).ok()?.to_owned())),
        );
    }

    // This keeps the loaders from looking above the copy.
    fs::create_dir(to.join(".git"))?;
    let (mut copied, mut tried) = (BTreeMap::new(), BTreeSet::new());
    while let Some(path) = wanted.pop() {
        if copied.len() == MAX_COPIES {
            warnings.push(format!("only {MAX_COPIES} files of instructions and rules are read"));
            break;
        }
        let Some(bytes) = tried.insert(path.clone()).then(|| change.before(&path)).flatten() else {
            continue;
        };
        let (text, folder) = (decode(&bytes), path.parent().unwrap_or(&path));
        let imports = text
            .split_whitespace()
            .filter_map(|word| word.trim_start_matches('(').strip_prefix('@'));
        wanted.extend(imports.filter_map(|it| {
            normalized_inside(&folder.join(it.trim_end_matches(['.', ',', ';', ':', ')'])))
        }));
        fs::create_dir_all(to.join(folder))?;
        fs::write(to.join(&path), bytes)?;
        copied.insert(path, text);
    }
    Ok(copied)
}

/// A path with no `.` or `..`, unless it leaves the project.
fn normalized_inside(path: &Path) -> Option<PathBuf> {
    path.components().try_fold(PathBuf::new(), |mut plain, part| {
        match part {
            Component::Normal(name) => plain.push(name),
            Component::CurDir => {}
            Component::ParentDir if plain.pop() => {}
            _ => return None,
        }
        Some(plain)
    })
}
