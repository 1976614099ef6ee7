//! The snippets while they are chosen, with an exact count of their characters.

use std::collections::{BTreeSet, HashSet};

use crate::Snippet;
use crate::index::file::{File, Name};
use crate::index::per_language::Part;

const INDENT: &str = "  ";

#[derive(Default)]
pub(super) struct Selection<'a> {
    /// In the order in which they were first chosen from.
    files: Vec<FileSelection<'a>>,
    chars: usize,
    windows: HashSet<&'a str>,
    names: HashSet<Name>,
}

struct FileSelection<'a> {
    file: &'a File,
    windows: BTreeSet<usize>,
    signatures: BTreeSet<usize>,
}

impl<'a> Selection<'a> {
    /// Adds a window, unless its text is there already or the selection would pass `limit`.
    pub(super) fn add_window(&mut self, part: &'a Part, limit: usize) {
        let chars = self.chars + part.window().chars().count() + "\n\n".len();
        if chars <= limit && self.windows.insert(part.window()) {
            self.chars = chars;
            self.of(&part.file).windows.insert(part.number);
        }
    }

    /// Adds a signature under that of its type, unless its name has one already.
    pub(super) fn add_signature(&mut self, part: &'a Part, limit: usize) {
        if self.names.contains(&part.signature().name) {
            return;
        }
        let all = &part.file.signatures;
        let chosen = self.files.iter().find(|it| std::ptr::eq(it.file, &*part.file));
        let is_new = |number: &usize| chosen.is_none_or(|it| !it.signatures.contains(number));
        let new: Vec<_> =
            std::iter::successors(Some(part.number), |&at| all[at].parent).filter(is_new).collect();
        let chars =
            self.chars + new.iter().map(|&at| line(&part.file, at).chars().count()).sum::<usize>();
        if chars <= limit {
            self.chars = chars;
            self.names.extend(new.iter().map(|&at| all[at].name));
            self.of(&part.file).signatures.extend(new);
        }
    }

    pub(super) fn into_snippets(self) -> Vec<Snippet> {
        let snippet = |FileSelection { file, windows, signatures }| {
            let signatures: String = signatures.into_iter().map(|at| line(file, at)).collect();
            let windows =
                windows.into_iter().map(|at| format!("{}\n", &file.text[file.windows[at].clone()]));
            let parts = Some(signatures).filter(|it| !it.is_empty()).into_iter().chain(windows);
            Snippet { path: file.path.clone(), text: parts.collect::<Vec<_>>().join("\n") }
        };
        self.files.into_iter().map(snippet).collect()
    }

    fn of(&mut self, file: &'a File) -> &mut FileSelection<'a> {
        let at =
            self.files.iter().position(|it| std::ptr::eq(it.file, file)).unwrap_or_else(|| {
                self.files.push(FileSelection {
                    file,
                    windows: BTreeSet::new(),
                    signatures: BTreeSet::new(),
                });
                self.files.len() - 1
            });
        &mut self.files[at]
    }
}

fn line(file: &File, number: usize) -> String {
    let signature = &file.signatures[number];
    let depth = std::iter::successors(signature.parent, |&at| file.signatures[at].parent).count();
    format!("{}{}\n", INDENT.repeat(depth), signature.text)
}
