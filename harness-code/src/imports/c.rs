//! The includes of C and C++. Only the build knows the search path, so the likeliest file is taken.

use super::lookup::Lookup;
use super::project::Topic;
use super::{Import, Imports, Kind, Target, field, file_name, join, nearest, parent};
use crate::Source;

/// A name keeps its opening `<`.
pub(super) fn read(source: &Source, imports: &mut Imports) {
    source.walk(|node| {
        if node.kind() == "preproc_include" {
            let name = field(source, node, "path");
            if name.starts_with(['"', '<']) {
                imports.add(name.trim_matches(['"', '>']), node, Kind::Statement);
            }
        }
        node.start_position().row != node.end_position().row
    });
}

pub(super) fn resolve(lookup: &Lookup<'_>, import: &Import) -> Target {
    let name = import.name.trim_start_matches('<');
    let is_quoted = name.len() == import.name.len();
    let beside = is_quoted.then(|| lookup.file(&join(parent(lookup.path), name))).flatten();
    let on_search_path = || {
        let fits = |path: &&str| {
            let Some(folder) = path.strip_suffix(name) else { return false };
            // A project's own `time.h` is not the `<time.h>` that its files include.
            let is_searched = is_quoted || name.contains('/') || folder.ends_with("include/");
            is_searched && (folder.is_empty() || folder.ends_with('/'))
        };
        lookup.file(nearest(lookup.group(Topic::Name, file_name(name)).filter(fits), lookup.path)?)
    };
    match beside.or_else(on_search_path) {
        Some(file) => Target::file(file),
        None if is_quoted => Target::Unknown,
        None => Target::Outside,
    }
}
