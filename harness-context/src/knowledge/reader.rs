//! Reads files within bounds, and within what their project may reach.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::declared::{Declared, folder_name};
use super::files::Files;
use super::ignored_keys::IgnoredKeys;
use super::markdown::one_line;

const MAX_FILE_BYTES: usize = 128 << 10;
/// Of all the instructions and rules that every request carries.
const MAX_INSTRUCTION_BYTES: usize = 256 << 10;
const MAX_DEPTH: usize = 8;
const MAX_ENTRIES: usize = 5_000;
const MAX_WARNINGS: usize = 100;
const MAX_WARNING_CHARS: usize = 1_000;

pub(super) type Filter = Arc<dyn Fn(&Path) -> bool + Send + Sync>;

/// Whose files are being read.
#[derive(Clone, Default)]
pub(super) enum Scope {
    /// The user's, which may lead anywhere.
    #[default]
    Own,
    /// A project's, which lead out of the folder only if it is trusted.
    Project { folder: PathBuf, is_trusted: bool },
    /// Files that nobody was asked to trust, which never lead out of the folder.
    Confined(PathBuf),
}

#[derive(Clone, Default)]
pub(super) struct Reader {
    pub(super) project: Option<PathBuf>,
    /// Where the project is, if it is read through a workspace.
    pub(super) workspace: Option<Files>,
    pub(super) user_home: Option<PathBuf>,
    pub(super) readable: Option<Filter>,
    pub(super) scope: Scope,
    pub(super) warnings: Vec<String>,
    pub(super) grants: Vec<(PathBuf, String)>,
    pub(super) broken_imports: Vec<(PathBuf, String)>,
    pub(super) declared: Vec<Declared>,
    pub(super) ignored_keys: IgnoredKeys,
    /// The folder in which each plugin has one for its data.
    pub(super) plugin_data: Option<PathBuf>,
    pub(super) counts_quoted_shell: bool,
    /// The size of the instructions so far.
    pub(super) instruction_bytes: usize,
}

impl Reader {
    /// A reader for the project's deeper folders.
    pub(super) fn confined(&self) -> Option<Self> {
        let (project, readable) = (self.project.clone(), self.readable.clone());
        Some(Self {
            scope: Scope::Confined(project.clone()?),
            project,
            workspace: self.workspace.as_ref().map(Files::without_cache),
            readable,
            ..Self::default()
        })
    }

    /// Where the files that are being read are.
    pub(super) fn files(&self) -> &Files {
        self.files_of(&self.scope)
    }

    pub(super) fn files_of(&self, scope: &Scope) -> &Files {
        self.workspace.as_ref().filter(|_| !matches!(scope, Scope::Own)).unwrap_or(&Files::Host)
    }

    /// The user's home folder, if it is where the project is.
    pub(super) fn home_beside_project(&self) -> Option<&Path> {
        self.user_home.as_deref().filter(|_| self.workspace.is_none())
    }

    pub(super) fn merge(&mut self, other: Self) {
        if self.project.is_none() {
            (self.project, self.workspace) = (other.project, other.workspace);
        }
        self.readable = self.readable.take().or(other.readable);
        self.warnings.extend(other.warnings);
        self.grants.extend(other.grants);
        self.broken_imports.extend(other.broken_imports);
        self.declared.extend(other.declared);
    }

    pub(super) fn data_of(&self, plugin: &str) -> Option<PathBuf> {
        Some(self.plugin_data.as_ref()?.join(folder_name(plugin)))
    }

    pub(super) fn display_path(&self, path: &Path) -> PathBuf {
        let inside = self.project.as_ref().and_then(|project| path.strip_prefix(project).ok());
        inside.unwrap_or(path).components().collect()
    }

    /// The relative path to the project from the folder being read, which may be above it.
    pub(super) fn project_offset(&self) -> PathBuf {
        let (Scope::Project { folder, .. }, Some(project)) = (&self.scope, &self.project) else {
            return PathBuf::new();
        };
        project.strip_prefix(folder).map(Into::into).unwrap_or_default()
    }

    pub(super) fn warn(&mut self, path: &Path, problem: impl Display) {
        self.add_warning(format!("{}: {problem}", self.display_path(path).display()));
    }

    pub(super) fn add_warning(&mut self, warning: String) {
        let warning = match self.warnings.len() {
            ..MAX_WARNINGS => one_line(&warning, MAX_WARNING_CHARS),
            _ => "more files have problems than are listed".into(),
        };
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// Notes keys of the file at `path` that have no effect. `kind` is such as "rules".
    pub(super) fn note_ignored<'a>(
        &mut self,
        kind: &'static str,
        path: &Path,
        keys: impl Iterator<Item = &'a str>,
    ) {
        let file = self.display_path(path);
        keys.for_each(|key| self.ignored_keys.add(kind, key, &file));
    }

    pub(super) fn warn_of_ignored_keys(&mut self) {
        for warning in std::mem::take(&mut self.ignored_keys).into_warnings() {
            self.add_warning(warning);
        }
    }

    pub(super) fn is_trusted(&self) -> bool {
        matches!(self.scope, Scope::Own | Scope::Project { is_trusted: true, .. })
    }

    /// Whether `file` may run or grant `what`.
    pub(super) fn permits(&mut self, file: &Path, what: impl Display) -> bool {
        match self.scope {
            Scope::Own => {}
            Scope::Project { .. } => {
                let grant = (self.display_path(file), what.to_string());
                if self.grants.last() != Some(&grant) {
                    self.grants.push(grant);
                }
            }
            Scope::Confined(_) => self.warn(file, format_args!("{what} is not loaded")),
        }
        self.is_trusted()
    }

    /// Whether `file` may have `what`, which is hooks or servers. These run on this machine, so a
    /// workspace's count only if this machine has the same file.
    pub(super) fn may_run(&mut self, file: &Path, what: &str) -> bool {
        if !self.permits(file, what) {
            return false;
        }
        let text = |files: &Files| files.head(file, MAX_FILE_BYTES as u64).ok();
        let is_here = text(self.files()) == text(&Files::Host);
        if !is_here {
            self.warn(file, format_args!("{what} are not loaded, as they are not on this machine"));
        }
        is_here
    }

    /// A name with a provider could send the conversation to another vendor.
    pub(super) fn permits_model(&mut self, file: &Path, model: &str) -> bool {
        !model.contains('/') || self.permits(file, format_args!("the model {model}"))
    }

    /// Counts a text that every request would carry, unless there is too much of that already.
    pub(super) fn has_room(&mut self, path: &Path, text: &str) -> bool {
        let has_room = self.instruction_bytes + text.len() <= MAX_INSTRUCTION_BYTES;
        if has_room {
            self.instruction_bytes += text.len();
        } else {
            self.warn(path, "is not loaded, as instructions and rules would pass 256 KiB");
        }
        has_room
    }

    /// Whether `file` may bring in the one at the real path `target`.
    pub(super) fn may_reach(&mut self, file: &Path, target: &Path) -> bool {
        let is_inside = match &self.scope {
            Scope::Own => true,
            Scope::Project { folder, .. } | Scope::Confined(folder) => target.starts_with(folder),
        };
        if !is_inside && !self.permits(file, format!("{} (outside the project)", target.display()))
        {
            return false;
        }
        let is_readable = file == target || self.readable.as_ref().is_none_or(|may| may(target));
        if !is_readable {
            self.warn(
                file,
                format_args!("{} may not be read", self.display_path(target).display()),
            );
        }
        is_readable
    }

    /// The real path of what is at `path`, if something is and it may be read.
    pub(super) fn locate(&mut self, path: &Path) -> Option<PathBuf> {
        if self.files().lacks(path) {
            return None;
        }
        let real = self.files().real(path).map_err(|error| self.unreadable(path, &error)).ok()?;
        self.may_reach(path, &real).then_some(real)
    }

    pub(super) fn read(&mut self, path: &Path) -> Option<String> {
        self.locate(path)?;
        self.text_of(path)
    }

    /// The text of a file that has been located, with `\n` for its line ends.
    pub(super) fn text_of(&mut self, path: &Path) -> Option<String> {
        // One byte more than is loaded tells whether there is more.
        let head = self.files().head(path, MAX_FILE_BYTES as u64 + 1);
        let mut bytes = head.map_err(|error| self.unreadable(path, &error)).ok()?;
        let is_cut = bytes.len() > MAX_FILE_BYTES;
        bytes.truncate(MAX_FILE_BYTES);
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        if text.contains('\0') {
            self.warn(path, "is not loaded, as it is not text; save it as UTF-8");
            return None;
        }
        let mut text = text.replace("\r\n", "\n").replace('\r', "\n");
        if is_cut {
            self.warn(path, "only its first 128 KiB are loaded; split it");
            text.push_str("\n[The rest of this file was not loaded.]");
        } else if is_malformed {
            self.warn(path, "is not UTF-8, so some of its characters are lost; save it as that");
        }
        Some(text)
    }

    fn unreadable(&mut self, path: &Path, error: &dyn Display) {
        self.warn(path, format_args!("cannot be read: {error}"));
    }

    /// The Markdown files at or below `start`, in order of their names.
    pub(super) fn markdown_below(&mut self, start: &Path) -> Vec<PathBuf> {
        let is_markdown = |path: &PathBuf| {
            let is = |known| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(known));
            is("md") || is("mdc")
        };
        self.below(start, MAX_DEPTH).into_iter().filter(is_markdown).collect()
    }

    /// What is in `folder`, in order of the names.
    pub(super) fn list(&mut self, folder: &Path) -> Vec<PathBuf> {
        self.below(folder, 1).into_iter().skip(1).collect()
    }

    fn below(&mut self, start: &Path, depth: usize) -> Vec<PathBuf> {
        let mut found = Vec::new();
        if let Some(real) = self.locate(start) {
            found.push(start.into());
            self.descend(start, &[real], depth, &mut found);
        }
        if found.len() > MAX_ENTRIES {
            found.truncate(MAX_ENTRIES);
            self.warn(start, format_args!("only its first {MAX_ENTRIES} entries are loaded"));
        }
        found
    }

    /// `ancestors` has the real paths of the folders that led to `folder`, and last its own.
    fn descend(
        &mut self,
        folder: &Path,
        ancestors: &[PathBuf],
        depth: usize,
        found: &mut Vec<PathBuf>,
    ) {
        if depth == 0 || !self.files().is_dir(folder) {
            return;
        }
        let listed = self.files().list(folder).map_err(|error| self.unreadable(folder, &error));
        for (path, is_link) in listed.unwrap_or_default() {
            let name = path.file_name().unwrap_or_default();
            if found.len() > MAX_ENTRIES || name.as_encoded_bytes().starts_with(b".") {
                continue;
            }
            let real =
                if is_link { self.locate(&path) } else { ancestors.last().map(|it| it.join(name)) };
            match real {
                Some(real) if ancestors.contains(&real) => {
                    self.unreadable(&path, &"it links to a folder above it");
                }
                Some(real) => {
                    found.push(path.clone());
                    self.descend(&path, &[ancestors, &[real]].concat(), depth - 1, found);
                }
                None => {}
            }
        }
    }
}

/// The parts of `path` below `folder`, without the extension, joined by `separator`.
pub(super) fn name_below(folder: &Path, path: &Path, separator: &str) -> String {
    let below = path.strip_prefix(folder).ok().filter(|below| !below.as_os_str().is_empty());
    let below = below.or(path.file_name().map(Path::new)).unwrap_or(path).with_extension("");
    below.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join(separator)
}
