//! How a resolver asks about the project. Each question is noted, so that after a change only the
//! files whose answers may differ are resolved again.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::project::{Project, Question, Topic};
use super::{Declared, FileId, rust_modules};

/// The project, as one file's resolver asks about it.
pub(super) struct Lookup<'a> {
    pub(super) project: &'a Project,
    pub(super) rust_modules: &'a rust_modules::Tree,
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
