//! Instruction files, and the files that they import.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::dialect::Dialect;
use super::document::{Document, Tag};
use super::files::Files;
use super::markdown::{Mention, mentions};
use super::reader::Reader;

/// In the order in which they load: the shared ones, then a person's own.
pub(super) const FILES: [&str; 10] = [
    ".cursorrules",
    "AGENTS.md",
    "CODEBUDDY.md",
    ".codebuddy/CODEBUDDY.md",
    "CLAUDE.md",
    ".claude/CLAUDE.md",
    ".harness/AGENTS.md",
    ".harness/CLAUDE.md",
    "CODEBUDDY.local.md",
    "CLAUDE.local.md",
];

/// Gathers files and their imports, each once.
#[derive(Default)]
pub(super) struct InstructionFiles {
    pub(super) documents: Vec<Document>,
    seen: HashSet<PathBuf>,
}

impl InstructionFiles {
    /// Adds the instruction files of one folder.
    pub(super) fn folder(&mut self, folder: &Path, reader: &mut Reader) {
        FILES.iter().for_each(|name| self.file(&folder.join(name), reader));
    }

    /// Adds those such as `claude.md`, which load on the machine of whoever named them so.
    pub(super) fn miscased(&mut self, folder: &Path, reader: &mut Reader) {
        for name in ["agents.md", "Agents.md", "AGENTS.MD", "claude.md", "Claude.md", "CLAUDE.MD"] {
            self.file(&folder.join(name), reader);
        }
    }

    pub(super) fn file(&mut self, path: &Path, reader: &mut Reader) {
        let is_codebuddy =
            path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("CODEBUDDY"));
        let dialect = if is_codebuddy { Dialect::CodeBuddy } else { Dialect::Claude };
        if let Some(real) = reader.locate(path) {
            self.add(path, real, dialect.import_depth(), reader);
        }
    }

    fn add(&mut self, path: &Path, real: PathBuf, depth: usize, reader: &mut Reader) {
        if self.seen.contains(&real) {
            return;
        }
        let Some(text) = reader.text_of(path).filter(|text| reader.has_room(path, text)) else {
            return;
        };
        self.documents.push(Document::of_file(Tag::Instructions, reader.display_path(path), &text));
        self.imports(path, real, &text, depth, reader);
    }

    /// Adds what `text` imports, which is that of the file at `path`, really at `real`.
    pub(super) fn imports(
        &mut self,
        path: &Path,
        real: PathBuf,
        text: &str,
        depth: usize,
        reader: &mut Reader,
    ) {
        let folder = real.parent().unwrap_or(&real).to_owned();
        self.seen.insert(real);
        let mut mentioned = HashSet::new();
        for import in mentions(text).into_iter().filter(|import| mentioned.insert(import.clone())) {
            let from_home = import.strip_prefix("~/");
            if from_home.is_some()
                && !reader.permits(path, format!("{import} (outside the project)"))
            {
                continue;
            }
            let files = reader.files().clone();
            let home = reader.user_home.as_ref().filter(|_| matches!(files, Files::Host));
            let target = match (from_home, home) {
                (Some(rest), Some(home)) => home.join(rest),
                (Some(_), None) => {
                    reader.warn(
                        path,
                        format_args!(
                            "@{import} is not loaded, as the user's home folder is not read"
                        ),
                    );
                    continue;
                }
                (None, _) => folder.join(import.replace('\\', "/")),
            };
            match files.real(&target).ok().filter(|real| !files.is_dir(real)) {
                Some(real) if self.seen.contains(&real) || !reader.may_reach(path, &real) => {}
                Some(_) if depth == 0 => {
                    reader.warn(
                        path,
                        format_args!("@{import} is not loaded, as imports nest too deep"),
                    );
                }
                Some(real) => self.add(&real.clone(), real, depth - 1, reader),
                None if is_broken(&import, &folder, &files) && !files.is_dir(&target) => {
                    reader.warn(path, format_args!("imports @{import}, which does not exist"));
                    reader.broken_imports.push((reader.display_path(path), import));
                }
                None => {}
            }
        }
    }
}

fn is_broken(import: &str, folder: &Path, files: &Files) -> bool {
    let is_in_folder =
        import.split_once('/').is_some_and(|(top, _)| files.is_dir(&folder.join(top)));
    match Mention::of(import) {
        Mention::File => true,
        Mention::Code => is_in_folder,
        Mention::Other => false,
    }
}
