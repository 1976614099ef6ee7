//! Where the rest of the project defines and uses the names that a change touches.
//!
//! One pass over the text finds the names, nearest files first. Only the few files that are then
//! quoted are parsed. Names are matched, not types, so a name with several meanings is followed only
//! along an import or within a folder.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use harness_code::__private::{ImportGraph, ProjectFile, identifiers};

use super::diff::{FileDiff, lines_of};
use super::files::{decode, read_regular};
use super::language::Language;
use super::rules::MayRead;
use super::symbols::{Definition, Symbols, defined_by};

const MAX_PATHS: usize = 200_000;
const MAX_SCANNED_BYTES: usize = 96 << 20;
const MAX_PARSED_FILES: usize = 300;
/// For each name, and for its definitions and its uses apart.
const MAX_OCCURRENCES: usize = 200;
const CANDIDATES: usize = 5;

pub(super) struct File {
    pub path: String,
    language: &'static Language,
    text: String,
    pub lines: Vec<String>,
    pub symbols: Option<Symbols>,
}

/// The indexes of the files in which a name was seen.
#[derive(Default)]
struct Occurrences {
    defined: Vec<usize>,
    used: Vec<usize>,
    is_imported: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Lookup {
    Definition,
    Callers,
}

#[derive(Default)]
pub(super) struct Project {
    paths: Vec<String>,
    files: Vec<File>,
    names: HashMap<String, Occurrences>,
    imports: HashSet<(String, String)>,
    /// Whether a limit left some of its code unread.
    pub is_partial: bool,
}

fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

impl Project {
    pub(super) fn scan(
        root: &Path,
        diffs: &[&FileDiff],
        names: HashSet<String>,
        may_read: &MayRead,
    ) -> Self {
        let names = names.into_iter().map(|name| (name, Occurrences::default())).collect();
        let mut project = Self { names, ..Self::default() };
        if project.names.is_empty() {
            return project;
        }
        project.list(root, diffs);
        let changed: HashMap<_, _> = diffs.iter().map(|diff| (diff.path(), diff)).collect();
        let families: HashSet<_> = diffs.iter().map(|diff| diff.language.family).collect();
        let mut scanned = 0;
        for path in project.paths.clone() {
            let language = Language::of(&path);
            if !language.is_code()
                || !families.contains(language.family)
                || !may_read(path.as_ref())
            {
                continue;
            }
            if scanned > MAX_SCANNED_BYTES {
                project.is_partial = true;
                break;
            }
            let text = match changed.get(&*path) {
                Some(diff) => diff.new.lines.join("\n"),
                None => read_regular(&root.join(&path)).map(|it| decode(&it)).unwrap_or_default(),
            };
            scanned += text.len();
            project.add(File { path, language, text, lines: Vec::new(), symbols: None });
        }
        project
    }

    /// Lists the files, with those nearest to the change first.
    fn list(&mut self, root: &Path, diffs: &[&FileDiff]) {
        let walk = ignore::WalkBuilder::new(root).require_git(false).build().flatten();
        let files = walk.filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
        let name = |entry: ignore::DirEntry| {
            Some(entry.path().strip_prefix(root).ok()?.to_str()?.to_owned())
        };
        let mut paths: HashSet<String> = files.filter_map(name).take(MAX_PATHS).collect();
        self.is_partial = paths.len() == MAX_PATHS;
        paths.extend(diffs.iter().filter(|diff| !diff.is_deleted).map(|diff| diff.path().into()));
        let near: HashSet<_> =
            diffs.iter().flat_map(|diff| Path::new(diff.path()).ancestors()).collect();
        self.paths = paths.into_iter().collect();
        self.paths.sort_by_cached_key(|path| {
            let shared = Path::new(path).ancestors().filter(|it| near.contains(it)).count();
            (std::cmp::Reverse(shared), path.clone())
        });
    }

    fn add(&mut self, file: File) {
        let (index, mut is_seen) = (self.files.len(), false);
        for line in file.text.lines().map(str::trim_start) {
            let comments = file.language.comments.iter().chain(&["* ", "/*"]);
            if comments.into_iter().any(|mark| line.starts_with(mark)) {
                continue;
            }
            let mut defined = None;
            for word in identifiers(line) {
                let Some(occurrences) = self.names.get_mut(word) else { continue };
                let defines = *defined.get_or_insert_with(|| defined_by(line)) == Some(word);
                let brings_in = ["import", "from", "use", "mod", "require", "include", "source"];
                occurrences.is_imported =
                    occurrences.is_imported || identifiers(line).any(|it| brings_in.contains(&it));
                let files = if defines { &mut occurrences.defined } else { &mut occurrences.used };
                if files.len() < MAX_OCCURRENCES && files.last() != Some(&index) {
                    files.push(index);
                    is_seen = true;
                }
            }
        }
        if is_seen {
            self.files.push(file);
        }
    }

    /// Whether any code may still use a name.
    pub(super) fn is_used(&self, name: &str, language: &Language) -> bool {
        let is_same_family = |file: &usize| self.files[*file].language.family == language.family;
        self.is_partial || self.names.get(name).is_none_or(|it| it.used.iter().any(is_same_family))
    }

    pub(super) fn is_imported(&self, module: &str) -> bool {
        self.is_partial || self.names.get(module).is_none_or(|it| it.is_imported)
    }

    /// The other files most likely to have what `diff` wants: first those that name each other.
    fn candidates(&self, diff: &FileDiff, name: &str, lookup: Lookup) -> Vec<usize> {
        let Some(occurrences) = self.names.get(name) else { return Vec::new() };
        let all =
            if lookup == Lookup::Definition { &occurrences.defined } else { &occurrences.used };
        let is_other = |at: &usize| {
            let file = &self.files[*at];
            file.path != diff.path() && file.language.family == diff.language.family
        };
        let mut files: Vec<_> = all.iter().copied().filter(is_other).collect();
        if files.len() > CANDIDATES {
            files.sort_by_cached_key(|at| !self.seems_linked(diff, &self.files[*at], lookup));
        }
        files.truncate(CANDIDATES);
        files
    }

    fn seems_linked(&self, diff: &FileDiff, file: &File, lookup: Lookup) -> bool {
        let has = |text: &str, module: &str| {
            text.contains(module) && identifiers(text).any(|word| word == module)
        };
        folder(&file.path) == folder(diff.path())
            || match lookup {
                Lookup::Callers => module_name(diff.path()).is_some_and(|it| has(&file.text, it)),
                Lookup::Definition => module_name(&file.path)
                    .is_some_and(|it| diff.new.lines.iter().any(|line| has(line, it))),
            }
    }

    /// Parses the files that may answer the lookups, and resolves the imports among them.
    pub(super) fn parse_for(&mut self, root: &Path, lookups: &[(&FileDiff, String, Lookup)]) {
        let mut seen = HashSet::new();
        let wanted =
            lookups.iter().flat_map(|(diff, name, lookup)| self.candidates(diff, name, *lookup));
        let wanted: Vec<_> = wanted.filter(|at| seen.insert(*at)).take(MAX_PARSED_FILES).collect();
        if wanted.is_empty() {
            return;
        }
        let mut graph = ImportGraph::new(&root.file_name().unwrap_or_default().to_string_lossy());
        for path in &self.paths {
            let manifest =
                ImportGraph::is_manifest(path).then(|| read_regular(&root.join(path)).ok());
            graph.set(
                path,
                manifest
                    .flatten()
                    .map_or(ProjectFile::Other, |it| ProjectFile::Manifest(decode(&it))),
            );
        }
        for at in wanted {
            let file = &mut self.files[at];
            file.lines = lines_of(&file.text);
            file.symbols = Some(Symbols::of(&file.path, &file.lines));
        }
        let changed = lookups.iter().map(|(diff, ..)| (diff.path(), diff.new.symbols()));
        let others = self.files.iter().filter_map(|it| Some((&*it.path, it.symbols.as_ref()?)));
        for (path, symbols) in others.chain(changed).collect::<HashMap<_, _>>() {
            symbols.imports.iter().for_each(|it| graph.set(path, ProjectFile::Code(it.clone())));
        }
        graph.resolve();
        self.imports =
            graph.direct().into_iter().map(|(from, to)| (from.into(), to.into())).collect();
    }

    /// The candidates that surely mean the same thing by the name, those linked by an import first.
    fn linked(&self, diff: &FileDiff, name: &str, lookup: Lookup) -> Vec<(&File, &Symbols)> {
        let is_unique = self.names.get(name).is_some_and(|it| it.defined.len() <= 1);
        let is_imported = |file: &File| {
            let (own, other) = (diff.path().to_owned(), file.path.clone());
            self.imports.contains(&if lookup == Lookup::Definition {
                (own, other)
            } else {
                (other, own)
            })
        };
        let mut files: Vec<_> = (self.candidates(diff, name, lookup).into_iter())
            .filter_map(|at| Some((&self.files[at], self.files[at].symbols.as_ref()?)))
            .filter(|(file, _)| {
                is_imported(file) || is_unique || self.seems_linked(diff, file, lookup)
            })
            .collect();
        files.sort_by_key(|(file, _)| !is_imported(file));
        files
    }

    pub(super) fn definition(&self, diff: &FileDiff, name: &str) -> Option<(&File, &Definition)> {
        self.linked(diff, name, Lookup::Definition).into_iter().find_map(|(file, symbols)| {
            Some((file, symbols.definitions.iter().find(|it| it.name == name)?))
        })
    }

    /// One use from each of a few other files: a call, if there is one.
    pub(super) fn callers(&self, diff: &FileDiff, name: &str) -> Vec<(&File, usize)> {
        let first_use = |(file, symbols): (_, &Symbols)| {
            let uses = || symbols.mentions.iter().filter(|it| it.name == name);
            let has_its_own = symbols.definitions.iter().any(|it| it.name == name);
            let line = uses().find(|it| it.is_call).or_else(|| uses().next_back())?.line;
            (!has_its_own).then_some((file, line))
        };
        self.linked(diff, name, Lookup::Callers).into_iter().filter_map(first_use).collect()
    }
}

/// The name by which other files import this one.
pub(super) fn module_name(path: &str) -> Option<&str> {
    let stems = path.rsplit('/').map(|part| part.split('.').next().unwrap_or_default());
    stems
        .filter(|stem| !["mod", "index", "__init__"].contains(stem))
        .find_map(|stem| identifiers(stem).last())
}
