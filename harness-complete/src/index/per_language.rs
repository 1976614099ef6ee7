//! The indexed files of one language, searchable by window, by signature and by name.

use std::collections::BTreeMap;
use std::sync::Arc;

use harness_code::__private::{Bm25, DocumentId, Terms};
use rustc_hash::FxHashMap;

use super::file::{File, Name, Signature};

/// A file's window or signature, by its number.
#[derive(Clone)]
pub(crate) struct Part {
    pub(crate) file: Arc<File>,
    pub(crate) number: usize,
}

impl Part {
    pub(crate) fn window(&self) -> &str {
        &self.file.text[self.file.windows[self.number].clone()]
    }

    pub(crate) fn signature(&self) -> &Signature {
        &self.file.signatures[self.number]
    }

    /// Tells it from the other parts of its kind.
    pub(crate) fn key(&self) -> (usize, usize) {
        (Arc::as_ptr(&self.file).addr(), self.number)
    }
}

pub(crate) struct IndexedFile {
    pub(crate) file: Arc<File>,
    pub(crate) windows: Vec<DocumentId>,
    pub(crate) signatures: Vec<DocumentId>,
}

/// What the project does with a name.
#[derive(Default)]
pub(crate) struct NameUsage {
    pub(crate) definitions: Vec<DocumentId>,
    pub(crate) members: Vec<DocumentId>,
    pub(crate) files_naming: u32,
    pub(crate) files_calling: u32,
}

#[derive(Default)]
pub(crate) struct LanguageIndex {
    pub(crate) files: BTreeMap<String, IndexedFile>,
    pub(crate) windows: Bm25<Part>,
    pub(crate) signatures: Bm25<Part>,
    pub(crate) names: FxHashMap<Name, NameUsage>,
}

impl LanguageIndex {
    pub(super) fn insert(&mut self, file: File, window_terms: &[Terms], signature_terms: &[Terms]) {
        self.remove(&file.path);
        let file = Arc::new(file);
        let part = |number| Part { file: file.clone(), number };
        let windows =
            window_terms.iter().zip(0..).map(|(terms, at)| self.windows.insert(terms, part(at)));
        let windows = windows.collect();
        let signatures = signature_terms
            .iter()
            .zip(0..)
            .map(|(terms, at)| self.signatures.insert(terms, part(at)));
        let signatures: Vec<_> = signatures.collect();
        for (signature, &id) in file.signatures.iter().zip(&signatures) {
            self.names.entry(signature.name).or_default().definitions.push(id);
            if let Some(owner) = signature.owner {
                self.names.entry(owner).or_default().members.push(id);
            }
        }
        for &(name, is_called) in &file.names {
            let usage = self.names.entry(name).or_default();
            usage.files_naming += 1;
            usage.files_calling += u32::from(is_called);
        }
        self.files.insert(file.path.clone(), IndexedFile { file, windows, signatures });
    }

    pub(super) fn remove(&mut self, path: &str) {
        let Some(IndexedFile { file, windows, signatures }) = self.files.remove(path) else {
            return;
        };
        windows.into_iter().for_each(|id| drop(self.windows.remove(id)));
        for (signature, id) in file.signatures.iter().zip(signatures) {
            self.signatures.remove(id);
            self.change(signature.name, |usage| usage.definitions.retain(|it| *it != id));
            if let Some(owner) = signature.owner {
                self.change(owner, |usage| usage.members.retain(|it| *it != id));
            }
        }
        for &(name, is_called) in &file.names {
            self.change(name, |usage| {
                usage.files_naming -= 1;
                usage.files_calling -= u32::from(is_called);
            });
        }
    }

    fn change(&mut self, name: Name, change: impl FnOnce(&mut NameUsage)) {
        let Some(usage) = self.names.get_mut(&name) else { return };
        change(usage);
        if usage.files_naming == 0 && usage.definitions.is_empty() && usage.members.is_empty() {
            self.names.remove(&name);
        }
    }
}
