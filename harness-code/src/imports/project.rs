//! The project's files, as resolvers see them. Each question is noted, so that after a change only
//! the files whose answers may differ are resolved again.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

use super::{Declared, FileId, Imports, cargo, file_name, node, parent, python, rust_modules};

#[derive(Default)]
pub(super) struct Project {
    /// The name of its folder.
    pub(super) name: String,
    pub(super) ids: HashMap<String, FileId>,
    /// By id. A removed file keeps its place.
    pub(super) files: Vec<File>,
    pub(super) groups: HashMap<Question, BTreeMap<String, usize>>,
    pub(super) packages: node::Packages,
    pub(super) crates: cargo::Crates,
    /// Each Go module's path and folder.
    pub(super) go_modules: Vec<(String, String)>,
    pub(super) rust_modules: rust_modules::Tree,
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
        all.extend(
            python::roots_of(path).map(|(root, name)| (Topic::PythonRoots.about(name), root)),
        );
        all.into_iter().filter(|_| self.exists).map(|(group, it)| (group, it.into())).collect()
    }
}

/// The project, as one file's resolver asks about it.
pub(super) struct Lookup<'a> {
    pub(super) project: &'a Project,
    /// The importing file.
    pub(super) path: &'a str,
    pub(super) asked: RefCell<Vec<Question>>,
}

impl<'a> Lookup<'a> {
    fn ask(&self, topic: Topic, name: &str) -> Question {
        let question = topic.about(name);
        self.asked.borrow_mut().push(question);
        question
    }

    pub(super) fn file(&self, path: &str) -> Option<FileId> {
        self.ask(Topic::Exists, path);
        self.project.existing(path)
    }

    pub(super) fn declared(&self, file: FileId) -> Option<&'a Declared> {
        let file = &self.project.files[file];
        self.ask(Topic::Declares, &file.path);
        Some(&file.imports.as_ref()?.declared)
    }

    pub(super) fn group(
        &self,
        topic: Topic,
        name: &str,
    ) -> impl Iterator<Item = &'a str> + use<'a> {
        let members = self.project.groups.get(&self.ask(topic, name));
        members.into_iter().flat_map(BTreeMap::keys).map(String::as_str)
    }
}

impl Project {
    pub(super) fn existing(&self, path: &str) -> Option<FileId> {
        self.ids.get(path).copied().filter(|&id| self.files[id].exists)
    }
}
