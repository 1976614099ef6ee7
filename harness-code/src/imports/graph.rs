//! The imports of a whole project, kept up to date as its files change.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::lookup::Lookup;
use super::project::{File, Project, Question, Topic};
use super::{
    Family, Import, Imports, Kind, ProjectFile, Target, c, cargo, file_name, go, java, node, npm,
    parent, python, rust, rust_modules,
};
use crate::language::Language;

pub(crate) type FileId = usize;

/// Which files import which. Paths start from the project's root, and have `/` between their parts.
#[derive(Default)]
pub struct ImportGraph {
    project: Project,
    rust_modules: rust_modules::Tree,
    manifests: BTreeMap<String, String>,
    /// By file. `None` until it is resolved.
    resolved: Vec<Option<Resolved>>,
    /// The questions whose answers have changed since the last resolving.
    outdated: BTreeSet<Question>,
    are_manifests_changed: bool,
    is_rust_changed: bool,
}

#[derive(Default)]
struct Resolved {
    edges: Vec<Edge>,
    /// Each computed import that may stay in the project, with the folder that it stays in.
    computed: Vec<(usize, Option<String>)>,
    unresolved: usize,
    /// Sorted.
    asked: Vec<Question>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Edge {
    pub(crate) to: FileId,
    /// Its place among the file's imports.
    pub(crate) import: usize,
    /// Whether another file stands between, which passes the name on.
    is_reexported: bool,
}

impl ImportGraph {
    /// Starts with no files. The name of the project's folder matters if that is a Python package.
    pub fn new(folder_name: &str) -> Self {
        Self {
            project: Project { name: folder_name.into(), ..Project::default() },
            ..Self::default()
        }
    }

    /// Whether a file is in a language that this build can parse.
    pub fn is_source(path: &str) -> bool {
        Language::of(Path::new(path)).is_some()
    }

    /// Whether a file's text says how imports resolve.
    pub fn is_manifest(path: &str) -> bool {
        matches!(file_name(path), "Cargo.toml" | "go.mod") || npm::is_manifest(path)
    }

    /// Adds a file, or replaces it.
    pub fn set(&mut self, path: &str, file: ProjectFile) {
        match file {
            ProjectFile::Code(imports) => self.change(path, true, Some(imports), None),
            ProjectFile::Manifest(text) => self.change(path, true, None, Some(text)),
            ProjectFile::Other => self.change(path, true, None, None),
        }
    }

    /// Removes a file, if it is there.
    pub fn remove(&mut self, path: &str) {
        self.change(path, false, None, None);
    }

    fn change(&mut self, path: &str, exists: bool, imports: Option<Imports>, text: Option<String>) {
        self.are_manifests_changed |= self.manifests.remove(path) != text;
        self.manifests.extend(text.map(|text| (path.into(), text)));

        let Project { ids, files, groups, .. } = &mut self.project;
        let id = *ids.entry(path.into()).or_insert(files.len());
        if id == files.len() {
            files.push(File { path: path.into(), exists: false, imports: None });
            self.resolved.push(None);
        }
        let old = std::mem::replace(&mut files[id], File { path: path.into(), exists, imports });
        let new = &files[id];
        self.resolved[id] = None;
        let [was, is] = [&old, new].map(|file| file.imports.as_ref().map(|it| &it.declared));
        if was == is && old.exists == exists {
            return;
        }
        self.outdated.extend((old.exists != exists).then(|| Topic::Exists.about(path)));
        self.outdated.insert(Topic::Declares.about(path));
        self.is_rust_changed |= path.ends_with(".rs");
        for (group, member) in new.memberships() {
            let count = groups.entry(group).or_default().entry(member).or_default();
            *count += 1;
            self.outdated.extend((*count == 1).then_some(group));
        }
        for (group, member) in old.memberships() {
            let members = groups.entry(group).or_default();
            match members.get_mut(&member) {
                Some(count) if *count > 1 => *count -= 1,
                _ => self.outdated.extend(members.remove(&member).map(|_| group)),
            }
        }
    }

    /// Resolves what the changes since the last call bear on. Call it before reading the graph.
    pub fn resolve(&mut self) {
        if std::mem::take(&mut self.are_manifests_changed) {
            let named = |name| self.manifests.iter().filter(move |it| file_name(it.0) == name);
            self.project.packages = npm::Packages::new(&self.manifests);
            self.project.crates = cargo::Crates::new(named("Cargo.toml"));
            self.project.go_modules = named("go.mod")
                .filter_map(|(path, text)| Some((go::module_path(text)?, parent(path).into())))
                .collect();
            self.resolved.fill_with(|| None);
            self.is_rust_changed = true;
        }
        if std::mem::take(&mut self.is_rust_changed) {
            let tree = rust_modules::Tree::new(&self.project);
            let moved = tree.differences(&self.rust_modules);
            self.outdated
                .extend(moved.map(|id| Topic::Declares.about(&self.project.files[id].path)));
            self.rust_modules = tree;
        }
        let outdated = std::mem::take(&mut self.outdated);
        for (file, resolved) in self.project.files.iter().zip(&mut self.resolved) {
            let is_outdated = |Resolved { asked, .. }: &Resolved| match asked.len() < outdated.len()
            {
                true => asked.iter().any(|question| outdated.contains(question)),
                false => outdated.iter().any(|question| asked.binary_search(question).is_ok()),
            };
            if resolved.as_ref().is_none_or(is_outdated) {
                *resolved = Some(Resolved::of(file, &self.project, &self.rust_modules));
            }
        }
    }

    /// Each importer with each file that it imports, sorted. Imports of types count, and names that
    /// are given to Python's or Java's reflection do not.
    pub fn direct(&self) -> Vec<(&str, &str)> {
        let edges =
            self.ids().flat_map(|from| self.edges(from).iter().map(move |edge| (from, edge)));
        let mut pairs: Vec<_> = edges
            .filter(|(from, edge)| {
                !edge.is_reexported && self.import(*from, edge.import).kind != Kind::Reflective
            })
            .map(|(from, edge)| (self.path(from), self.path(edge.to)))
            .collect();
        pairs.sort_unstable();
        pairs.dedup();
        pairs
    }

    /// The files that one imports, sorted, with those that its imports pass names on from.
    pub fn imported_by(&self, path: &str) -> Vec<&str> {
        let edges = self.project.ids.get(path).and_then(|&file| self.resolved[file].as_ref());
        let edges = edges.into_iter().flat_map(|resolved| &resolved.edges);
        let paths: BTreeSet<_> = edges.map(|edge| self.path(edge.to)).collect();
        paths.into_iter().collect()
    }

    /// How many imports look like the project's own, and lead to no file.
    pub fn unresolved(&self) -> usize {
        self.resolved.iter().flatten().map(|resolved| resolved.unresolved).sum()
    }

    pub(crate) fn ids(&self) -> std::ops::Range<FileId> {
        0..self.project.files.len()
    }

    pub(crate) fn path(&self, file: FileId) -> &str {
        &self.project.files[file].path
    }

    pub(crate) fn imports(&self, file: FileId) -> Option<&Imports> {
        self.project.files[file].imports.as_ref()
    }

    pub(crate) fn import(&self, file: FileId, index: usize) -> &Import {
        &self.imports(file).expect("only code has imports").list[index]
    }

    pub(crate) fn edges(&self, file: FileId) -> &[Edge] {
        self.resolved[file].as_ref().map_or(&[], |resolved| &resolved.edges)
    }

    pub(crate) fn computed(&self, file: FileId) -> &[(usize, Option<String>)] {
        self.resolved[file].as_ref().map_or(&[], |resolved| &resolved.computed)
    }

    /// Whether an edge can be part of a cycle. In Rust a module and those inside it are one piece.
    pub(super) fn can_form_cycle(&self, from: FileId, edge: &Edge) -> bool {
        let tree = &self.rust_modules;
        !self.import(from, edge.import).is_erased
            && !edge.is_reexported
            && !tree.is_ancestor(from, edge.to)
            && !tree.is_ancestor(edge.to, from)
    }
}

impl Resolved {
    fn of(file: &File, project: &Project, rust_modules: &rust_modules::Tree) -> Self {
        let mut resolved = Self::default();
        let Some(imports) = &file.imports else { return resolved };
        let lookup = Lookup { project, rust_modules, path: &file.path, asked: Default::default() };
        let resolve: Box<dyn Fn(&Import) -> Target> = match imports.family {
            Family::C => Box::new(|import| c::resolve(&lookup, import)),
            Family::Go => Box::new(|import| go::resolve(&lookup, import)),
            Family::Java => Box::new(|import| java::resolve(&lookup, import, imports)),
            Family::JavaScript => Box::new(|import| node::resolve(&lookup, import)),
            Family::Python => Box::new(python::resolver(&lookup)),
            Family::Rust => Box::new(|import| rust::resolve(&lookup, import)),
        };
        for (index, import) in imports.list.iter().enumerate() {
            let edge = |to, is_reexported| Edge { to, import: index, is_reexported };
            match resolve(import) {
                Target::Files(files) => {
                    resolved.edges.extend(files.into_iter().map(|to| edge(to, false)))
                }
                Target::Reexport(to, origin) => {
                    resolved.edges.extend([edge(to, false), edge(origin, true)])
                }
                Target::Within(folder) => resolved.computed.push((index, Some(folder))),
                Target::Unknown if import.kind == Kind::Computed => {
                    resolved.computed.push((index, None))
                }
                Target::Unknown => resolved.unresolved += usize::from(import.kind != Kind::Mention),
                Target::Outside => {}
            }
        }
        resolved.edges.retain(|edge| project.files[edge.to].path != file.path);
        resolved.asked = lookup.asked.take();
        resolved.asked.sort_unstable();
        resolved.asked.dedup();
        resolved.asked.shrink_to_fit();
        resolved
    }
}
