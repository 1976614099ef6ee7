//! Go's imports. One names a package, and so leads to each of its files but the tests.

use super::lookup::Lookup;
use super::project::Topic;
use super::{Import, Imports, Kind, Target, field, join, nearest};
use crate::Source;

pub(super) fn read(source: &Source, imports: &mut Imports) {
    source.walk(|node| {
        if node.kind() == "import_spec" {
            imports.add(
                field(source, node, "path").trim_matches(['"', '`']),
                node,
                Kind::Statement,
            );
        }
        matches!(node.kind(), "source_file" | "import_declaration" | "import_spec_list" | "ERROR")
    });
}

/// The module that a `go.mod` names.
pub(super) fn module_path(text: &str) -> Option<String> {
    let lines = text.trim_start_matches('\u{feff}').lines();
    let words = lines.flat_map(|line| line.split("//").next().unwrap_or(line).split_whitespace());
    let name = words.skip_while(|word| *word != "module").skip(1).find(|word| *word != "(")?;
    Some(name.trim_matches(['"', '`']).into())
}

pub(super) fn resolve(lookup: &Lookup<'_>, import: &Import) -> Target {
    let folders = lookup.project.go_modules.iter().filter_map(|(module, folder)| {
        let rest = import.name.strip_prefix(module)?;
        (rest.is_empty() || rest.starts_with('/')).then(|| join(folder, rest))
    });
    let folders: Vec<_> = folders.collect();
    let files = |folder: &str| {
        let all = lookup.group(Topic::Folder, folder);
        all.filter(|path| path.ends_with(".go") && !path.ends_with("_test.go"))
    };
    let packages = folders.iter().map(String::as_str).filter(|it| files(it).next().is_some());
    match nearest(packages, lookup.path) {
        Some(folder) => Target::Files(files(folder).filter_map(|it| lookup.file(it)).collect()),
        None if folders.is_empty() => Target::Outside,
        None => Target::Unknown,
    }
}
