//! Finds the files that import another, going by its name.

use std::io::Read;
use std::path::{Path, PathBuf};

use harness_core::workspace::{FileKind, Flow, Walk, WalkEntry};

use super::call::Call;
use super::file_kinds::{FOREIGN_FOLDERS, language};
use crate::text::{list_has, some_of};
use crate::workspace::collect;

/// How much of each file is searched.
const MAX_BYTES: u64 = 256 << 10;
/// The most changed files that one call looks up.
const MAX_FILES: usize = 10;

const IMPORTS: &str = "import from use #include #import using require require_relative \
    require_once include include_once source alias";

/// A line for each of `changed` that other files refer to.
pub(super) async fn notes(call: &Call<'_>, changed: &[&Path]) -> Vec<String> {
    let changed = &changed[..changed.len().min(MAX_FILES)];
    let Some(workspace) = call.workspace.filter(|_| !changed.is_empty()) else { return Vec::new() };
    let modules: Vec<_> = changed.iter().map(|path| Module::new(path)).collect();
    let root = call.root.to_owned();
    let inspect = move |entry: &dyn WalkEntry| {
        let name = entry.path().file_name().unwrap_or_default().to_string_lossy();
        if list_has(FOREIGN_FOLDERS, &name) && entry.path() != root {
            return (Flow::Skip, None);
        }
        let imported = imported_by(entry, &modules).filter(|indices| !indices.is_empty());
        (Flow::Continue, imported.map(|indices| (entry.path().to_owned(), indices)))
    };
    let walk = Walk::new(call.root).skip_ignored();
    let mut found = collect(workspace, walk, inspect).await.unwrap_or_default();
    found.sort();
    let note = |(index, path): (usize, &&Path)| {
        let users = found.iter().filter(|(_, imported)| imported.contains(&index));
        let users: Vec<_> = users.map(|(user, _)| call.display_path(user)).collect();
        let (path, list) = (call.display_path(path), some_of(&users, ", "));
        (!users.is_empty()).then(|| format!("{path} is shared. Check what refers to it: {list}."))
    };
    changed.iter().enumerate().filter_map(note).collect()
}

/// The indices of the modules that a file imports.
fn imported_by(entry: &dyn WalkEntry, modules: &[Module]) -> Option<Vec<usize>> {
    let written_in = language(entry.path()).filter(|_| entry.kind() == FileKind::File)?;
    let could_import = |module: &Module| {
        module.path != entry.path() && language(&module.path).is_none_or(|own| own == written_in)
    };
    modules.iter().find(|module| could_import(module))?;
    let mut bytes = Vec::new();
    entry.open().ok()?.take(MAX_BYTES).read_to_end(&mut bytes).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let imports =
        |module: &Module| could_import(module) && text.lines().any(|l| module.is_imported_in(l));
    Some((0..modules.len()).filter(|&index| imports(&modules[index])).collect())
}

struct Module {
    path: PathBuf,
    /// What others call it.
    name: String,
    is_go: bool,
}

impl Module {
    fn new(path: &Path) -> Self {
        let is_go = language(path) == Some("go");
        let stem =
            |path: &Path| path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let stands_for_folder = is_go || list_has("mod lib index __init__", &stem(path));
        let mut folders = path.ancestors().skip(1).map(stem).filter(|name| name != "src");
        let name = folders.next().filter(|_| stands_for_folder).unwrap_or_else(|| stem(path));
        let name = if language(path) == Some("rs") { name.replace('-', "_") } else { name };
        Self { path: path.into(), name, is_go }
    }

    fn is_imported_in(&self, line: &str) -> bool {
        let in_name = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
        line.match_indices(&self.name).any(|(at, _)| {
            let (before, after) = (line[..at].trim_start(), &line[at + self.name.len()..]);
            let keyword = before.split_whitespace().find(|word| !word.starts_with("pub"));
            let imports = keyword.is_some_and(|word| list_has(IMPORTS, word))
                || ["require(", "import(", "from '", "from \""]
                    .iter()
                    .any(|it| before.contains(it))
                || (after.starts_with("::") && !before.starts_with("//"))
                || (self.is_go && before.starts_with('"') && after.trim_end() == "\"");
            imports && !before.ends_with(in_name) && !after.starts_with(in_name)
        })
    }
}
