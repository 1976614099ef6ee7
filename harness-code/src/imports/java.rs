//! Java's imports, and classes that the code names in full. Those of a file's own package need no
//! import, and are not followed.

use std::collections::BTreeSet;

use super::lookup::Lookup;
use super::project::Topic;
use super::{Import, Imports, Kind, Target, children, field, file_name, nearest, without_spaces};
use crate::Source;

pub(super) fn read(source: &Source, imports: &mut Imports) {
    let (mut mentioned, mut full_names) = (BTreeSet::new(), BTreeSet::new());
    source.walk(|node| {
        let text = source.text_of(node);
        match node.kind() {
            kind @ ("package_declaration" | "import_declaration") => {
                let parts =
                    children(node).into_iter().filter(|it| !it.kind().contains("annotation"));
                let parts: Vec<_> = parts.map(|it| without_spaces(source.text_of(it))).collect();
                match kind {
                    "package_declaration" => imports.declared.java_package = Some(parts.join(".")),
                    _ => _ = imports.add(parts.join("."), node, Kind::Statement),
                }
                return false;
            }
            "scoped_type_identifier" | "scoped_identifier" | "field_access" if text.len() < 300 => {
                let name = without_spaces(text);
                let is_plain = name.chars().all(|c| c.is_alphanumeric() || "._".contains(c));
                let class = name.split('.').position(|part| part.starts_with(char::is_uppercase));
                if is_plain && class > Some(0) && !name.starts_with("this.") {
                    if full_names.insert(name.clone()) {
                        imports.add(name, node, Kind::Mention);
                    }
                    return false;
                }
            }
            "method_invocation"
                if matches!(field(source, node, "name"), "forName" | "loadClass") =>
            {
                let name = field(source, node, "arguments").strip_prefix("(\"");
                if let Some((name, _)) = name.and_then(|rest| rest.split_once('"')) {
                    imports.add(name, node, Kind::Reflective);
                }
            }
            "identifier" | "type_identifier" if text.starts_with(char::is_uppercase) => {
                mentioned.insert(text);
            }
            _ => {}
        }
        true
    });
    if imports.list.iter().any(|import| import.name.ends_with('*')) {
        imports.mentioned = mentioned.into_iter().map(String::from).collect();
    }
}

pub(super) fn resolve(lookup: &Lookup<'_>, import: &Import, imports: &Imports) -> Target {
    let class = |package: &str, name: &str| {
        let files = lookup.group(Topic::JavaPackage, package);
        let files = files.filter(|path| file_name(path).strip_suffix(".java") == Some(name));
        lookup.file(nearest(files, lookup.path)?)
    };
    let mut is_ours = false;
    // What follows the class is a member of it, or a class inside it.
    for (dot, _) in import.name.rmatch_indices('.') {
        let (package, rest) = (&import.name[..dot], &import.name[dot + 1..]);
        if lookup.group(Topic::JavaPackage, package).next().is_none() {
            continue;
        }
        is_ours = true;
        if rest == "*" {
            return Target::Files(
                imports.mentioned.iter().filter_map(|it| class(package, it)).collect(),
            );
        }
        if let Some(file) = class(package, rest.split(['.', '$']).next().unwrap_or(rest)) {
            return Target::file(file);
        }
    }
    if is_ours { Target::Unknown } else { Target::Outside }
}
