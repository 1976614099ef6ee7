//! Rust's tree of modules: which file each `mod` item loads.

use std::collections::HashMap;

use super::project::Project;
use super::{FileId, file_name, join, parent};

#[derive(Default)]
pub(super) struct Tree(HashMap<FileId, Place>);

#[derive(PartialEq)]
pub(super) struct Place {
    /// The crate's root file.
    pub(super) root: FileId,
    /// The file that declares it, and the inline modules around the declaration.
    pub(super) parent: Option<(FileId, String)>,
    /// The files that it loads, by their paths from it, as in `inline::name`.
    pub(super) children: Vec<(String, FileId)>,
}

impl Tree {
    pub(super) fn new(project: &Project) -> Self {
        let mut tree = Self::default();
        let is_rust =
            |id: &FileId| project.files[*id].exists && project.files[*id].path.ends_with(".rs");
        let mut files: Vec<_> = (0..project.files.len()).filter(is_rust).collect();
        files.sort_by_cached_key(|&id| {
            let path = &project.files[id].path;
            let rank = ["mod.rs", "main.rs", "lib.rs"].iter().position(|it| *it == file_name(path));
            (path.matches('/').count(), std::cmp::Reverse(rank), path)
        });
        let libraries = project.crates.libraries().filter_map(|it| project.existing(&it.1));
        libraries.for_each(|root| tree.add_subtree(project, root, None));
        for file in files {
            if !tree.0.contains_key(&file) {
                // A file that nothing declares yet is taken to be where its path puts it.
                let parent = usual_parent(project, &project.files[file].path);
                tree.add_subtree(
                    project,
                    file,
                    parent.filter(|parent| tree.0.contains_key(parent)),
                );
            }
        }
        tree
    }

    /// Places a file, and all that it declares.
    fn add_subtree(&mut self, project: &Project, start: FileId, above: Option<FileId>) {
        let root = above.map_or(start, |above| self.0[&above].root);
        let mut queue = vec![(start, above.map(|above| (above, String::new())), above.is_none())];
        while let Some((id, declarer, owns_folder)) = queue.pop() {
            if self.0.contains_key(&id) {
                continue;
            }
            let file = &project.files[id];
            let folder = match owns_folder || file_name(&file.path) == "mod.rs" {
                true => parent(&file.path),
                false => file.path.trim_end_matches(".rs"),
            };
            let mut children = Vec::new();
            for module in file.imports.iter().flat_map(|it| &it.declared.rust.modules) {
                let inner = join(folder, &module.scope.replace("::", "/"));
                let paths = match &module.path {
                    Some(path) if module.scope.is_empty() => vec![join(parent(&file.path), path)],
                    Some(path) => vec![join(&inner, path)],
                    None => [".rs", "/mod.rs"].map(|end| join(&inner, &module.name) + end).into(),
                };
                if let Some(child) = paths.iter().find_map(|path| project.existing(path)) {
                    children.push((format!("{}{}", module.scope, module.name), child));
                    queue.push((child, Some((id, module.scope.clone())), module.path.is_some()));
                }
            }
            self.0.insert(id, Place { root, parent: declarer, children });
        }
    }

    pub(super) fn place(&self, file: FileId) -> Option<&Place> {
        self.0.get(&file)
    }

    /// Whether `inner` is a module inside `outer`.
    pub(super) fn is_ancestor(&self, outer: FileId, inner: FileId) -> bool {
        let above = |file: &FileId| Some(self.0.get(file)?.parent.as_ref()?.0);
        std::iter::successors(above(&inner), above).any(|file| file == outer)
    }

    /// The files whose place is not what it was.
    pub(super) fn differences(&self, old: &Self) -> impl Iterator<Item = FileId> {
        self.0.iter().filter(|(file, place)| old.0.get(file) != Some(place)).map(|it| *it.0)
    }
}

fn usual_parent(project: &Project, path: &str) -> Option<FileId> {
    let folder = parent(path.strip_suffix("/mod.rs").unwrap_or(path));
    let is_root =
        matches!(file_name(path), "lib.rs" | "main.rs" | "build.rs") || file_name(folder) == "bin";
    let paths = [
        join(folder, "mod.rs"),
        format!("{folder}.rs"),
        join(folder, "lib.rs"),
        join(folder, "main.rs"),
    ];
    paths.iter().filter(|_| !is_root).find_map(|path| project.existing(path))
}
