//! The instructions and rules that apply to a file, for a caller that needs them all at once, as a
//! reviewer does.

use std::path::{Path, PathBuf};

use super::document::{Document, render_all};
use super::instructions::InstructionFiles;
use super::reader::Reader;
use super::{Knowledge, Rule};

/// The instructions and rules that always apply.
pub fn text_everywhere(knowledge: &Knowledge) -> String {
    render_all(knowledge.always_loaded())
}

/// The others that apply to `path`, from the project's folder, and what could not be read. This blocks.
pub fn text_at(knowledge: &Knowledge, path: &Path) -> (String, Vec<String>) {
    let folders = path.ancestors().filter(|folder| !folder.as_os_str().is_empty());
    let folders: Vec<_> = folders.map(PathBuf::from).collect();
    let reader = knowledge.0.reader.confined();
    let (nested, warnings) = reader.map(|it| instructions_in(&folders, it)).unwrap_or_default();
    let rules = knowledge.rules().iter().filter(|rule| rule.matches(path));
    (render_all(nested.iter().chain(rules.flat_map(Rule::documents))), warnings)
}

/// The instruction files of `folders`, which are listed from the deepest, and the warnings. This blocks.
pub(super) fn instructions_in(
    folders: &[PathBuf],
    mut reader: Reader,
) -> (Vec<Document>, Vec<String>) {
    let (mut instructions, project) =
        (InstructionFiles::default(), reader.project.clone().unwrap_or_default());
    for folder in folders.iter().rev().map(|folder| project.join(folder)) {
        if reader.files().is_dir(&folder) {
            instructions.folder(&folder, &mut reader);
        }
    }
    (instructions.documents, reader.warnings)
}
