//! The project's files and manifests, grouped in the ways that resolvers look them up.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

use super::{FileId, Imports, cargo, file_name, folders_around, npm, parent};

/// Folders whose Python packages are not meant for the rest of the project.
const NOT_PYTHON_ROOTS: [&str; 8] =
    ["docs", "examples", "fixtures", "site-packages", "test", "testdata", "tests", "vendor"];

#[derive(Default)]
pub(super) struct Project {
    /// The name of its folder.
    pub(super) name: String,
    pub(super) ids: HashMap<String, FileId>,
    /// By id. A removed file keeps its place.
    pub(super) files: Vec<File>,
    pub(super) groups: HashMap<Question, BTreeMap<String, usize>>,
    pub(super) packages: npm::Packages,
    pub(super) crates: cargo::Crates,
    /// Each Go module's path and folder.
    pub(super) go_modules: Vec<(String, String)>,
}

pub(super) struct File {
    pub(super) path: String,
    pub(super) exists: bool,
    pub(super) imports: Option<Imports>,
}

/// The hash of a topic and a name.
pub(super) type Question = u64;

#[derive(Clone, Copy, Hash)]
pub(super) enum Topic {
    Exists,
    Declares,
    /// The source files in a folder.
    Folder,
    /// The files of one name.
    Name,
    /// The files of a Java package.
    JavaPackage,
    /// The folders from which a Python name might be imported.
    PythonRoots,
}

impl Topic {
    pub(super) fn about(self, name: &str) -> Question {
        let mut hasher = DefaultHasher::new();
        (self, name).hash(&mut hasher);
        hasher.finish()
    }
}

impl File {
    /// The groups that it adds a member to.
    pub(super) fn memberships(&self) -> Vec<(Question, String)> {
        let path = self.path.as_str();
        let mut all = vec![(Topic::Name.about(file_name(path)), path)];
        if let Some(imports) = &self.imports {
            all.push((Topic::Folder.about(parent(path)), path));
            let package = imports.declared.java_package.as_deref();
            all.extend(package.map(|package| (Topic::JavaPackage.about(package), path)));
        }
        all.extend(python_roots(path).map(|(root, name)| (Topic::PythonRoots.about(name), root)));
        all.into_iter().filter(|_| self.exists).map(|(group, it)| (group, it.into())).collect()
    }
}

impl Project {
    pub(super) fn existing(&self, path: &str) -> Option<FileId> {
        self.ids.get(path).copied().filter(|&id| self.files[id].exists)
    }
}

/// The folders, near the project's top, from which a Python file could be imported, each with the first
/// name of such an import.
fn python_roots(path: &str) -> impl Iterator<Item = (&str, &str)> {
    let module = path.strip_suffix(".py").unwrap_or_default();
    let parts = [module].into_iter().chain(folders_around(module)).filter(|it| !it.is_empty());
    parts.map(|part| (parent(part), file_name(part))).filter(|(root, _)| {
        root.split('/').count() <= 5
            && !root.split('/').any(|name| NOT_PYTHON_ROOTS.contains(&name))
    })
}
