//! The imports of JavaScript and TypeScript, and the file that a path means.

use tree_sitter::Node;

use super::project::Lookup;
use super::{FileId, Import, Imports, Kind, Target, children, field, join, node, parent};
use crate::Source;

const SCRIPTS: [&str; 4] = [".js", ".cjs", ".mjs", ".jsx"];
const TYPED: [&str; 5] = [".ts", ".tsx", ".d.ts", ".mts", ".cts"];
/// What an extension may stand for, since TypeScript names a file as it will be once compiled.
const COMPILED: [(&str, &[&str]); 4] = [
    (".js", &[".ts", ".tsx", ".d.ts", ".jsx"]),
    (".jsx", &[".tsx", ".ts"]),
    (".mjs", &[".mts", ".d.mts"]),
    (".cjs", &[".cts", ".d.cts"]),
];

pub(super) fn read(source: &Source, imports: &mut Imports) {
    let mut loaders = vec!["import", "require", "module.require"];
    let mut type_end = 0;
    source.walk(|node| {
        match node.kind() {
            "import_statement" | "export_statement" | "import_require_clause" => {
                if let Some(name) = node.child_by_field_name("source") {
                    let name = constant(source, name).0;
                    imports.add(name, node, Kind::Statement).is_erased = is_for_types(node);
                }
            }
            "type_annotation"
            | "type_alias_declaration"
            | "interface_declaration"
            | "type_query" => {
                type_end = type_end.max(node.end_byte());
            }
            "variable_declarator" => {
                let value = field(source, node, "value");
                let made = ["createRequire(", "module.createRequire("];
                if loaders.contains(&value) || made.iter().any(|it| value.starts_with(it)) {
                    loaders.push(field(source, node, "name"));
                }
            }
            "call_expression" => {
                let function = field(source, node, "function");
                let is_loader = loaders.contains(&function)
                    || function.starts_with("createRequire(") && function.ends_with(')');
                if !is_loader && !matches!(function, "define" | "eval") {
                    return true;
                }
                let all = node.child_by_field_name("arguments").map(children).unwrap_or_default();
                if let Some(list) = all.iter().take(2).find(|it| it.kind() == "array") {
                    for name in children(*list).into_iter().filter(|it| it.kind() == "string") {
                        imports.add(constant(source, name).0, name, Kind::Statement);
                    }
                } else if let Some(&name) = all.first().filter(|_| is_loader) {
                    let (name, is_whole) = constant(source, name);
                    let kind = if is_whole { Kind::Statement } else { Kind::Computed };
                    imports.add(name, node, kind).is_erased = node.start_byte() < type_end;
                } else if function == "eval"
                    && ["require", "import"].iter().any(|it| source.text_of(node).contains(it))
                {
                    imports.add("", node, Kind::Computed);
                }
            }
            "comment" => {
                let rest = source.text_of(node).strip_prefix("///").map(str::trim_start);
                let rest = rest.and_then(|rest| rest.strip_prefix("<reference path="));
                if let Some(path) = rest.and_then(|rest| rest.split(['"', '\'']).nth(1)) {
                    imports.add(format!("./{path}"), node, Kind::Statement).is_erased = true;
                }
            }
            _ => {}
        }
        true
    });
}

/// Whether it is `import type`, or each of its names has `type` before it.
fn is_for_types(statement: Node<'_>) -> bool {
    let is_marked = |node: Node<'_>| node.children(&mut node.walk()).any(|it| it.kind() == "type");
    let clause = children(statement).into_iter().find(|it| it.kind().ends_with("port_clause"));
    let mut names = clause.map(children).unwrap_or_default();
    if let [list] = names[..]
        && list.kind() == "named_imports"
    {
        names = children(list);
    }
    is_marked(statement) || !names.is_empty() && names.into_iter().all(is_marked)
}

/// The constant start of a string, and whether that is all of it.
fn constant(source: &Source, mut node: Node<'_>) -> (String, bool) {
    let mut is_whole = true;
    while let Some(left) = node.child_by_field_name("left") {
        if field(source, node, "operator") != "+" || field(source, node, "right").contains("..") {
            return (String::new(), false);
        }
        (node, is_whole) = (left, false);
    }
    if !matches!(node.kind(), "string" | "template_string") {
        return (String::new(), false);
    }
    let text = source.text_of(node);
    let text = text.get(1..text.len().saturating_sub(1)).unwrap_or_default();
    match text.split_once("${").filter(|_| node.kind() == "template_string") {
        Some((_, rest)) if rest.contains("..") => (String::new(), false),
        Some((start, _)) => (start.into(), false),
        None => (text.into(), is_whole && !text.contains('\\')),
    }
}

pub(super) fn resolve(lookup: &Lookup<'_>, import: &Import) -> Target {
    // Bundlers take loaders before a name, and options after it.
    let name = import.name.rsplit('!').next().unwrap_or_default();
    let name = name.split('?').next().unwrap_or_default();
    let is_relative = matches!(name.split('/').next(), Some("." | ".."));
    if import.kind == Kind::Computed {
        let Some((folder, _)) = name.rsplit_once('/') else { return Target::Unknown };
        let mut aliases = lookup.project.packages.aliases(lookup.path, name).into_iter();
        return match (is_relative, aliases.find(|it| it.is_explicit)) {
            (true, _) => Target::Within(join(parent(lookup.path), folder)),
            (_, Some(alias)) if name.ends_with('/') => Target::Within(alias.path),
            (_, Some(alias)) => Target::Within(parent(&alias.path).into()),
            (_, None) if folder.is_empty() => Target::Unknown,
            (_, None) => Target::Outside,
        };
    }
    if !is_relative {
        return node::resolve(lookup, name);
    }
    let path = join(parent(lookup.path), name);
    let found = match name.ends_with(['/', '.']) {
        true => folder(lookup, &path),
        false => file_or_folder(lookup, &path),
    };
    found.map_or(Target::Unknown, Target::file)
}

pub(super) fn file_or_folder(lookup: &Lookup<'_>, path: &str) -> Option<FileId> {
    file(lookup, path).or_else(|| folder(lookup, path))
}

fn folder(lookup: &Lookup<'_>, path: &str) -> Option<FileId> {
    let index = |path: &str| file(lookup, &join(path, "index"));
    let mut mains = lookup.project.packages.mains(path).into_iter();
    mains.find_map(|main| file(lookup, &main).or_else(|| index(&main))).or_else(|| index(path))
}

fn file(lookup: &Lookup<'_>, path: &str) -> Option<FileId> {
    let with = |stem: &str, extensions: &[&str]| {
        extensions.iter().find_map(|extension| lookup.file(&[stem, extension].concat()))
    };
    let is_typed = TYPED.iter().any(|extension| lookup.path.ends_with(extension));
    let order: [&[&str]; 3] = match is_typed {
        true => [&TYPED[..2], &SCRIPTS, &TYPED[2..]],
        false => [&SCRIPTS, &TYPED, &[]],
    };
    lookup
        .file(path)
        .or_else(|| {
            COMPILED.iter().find_map(|(end, sources)| with(path.strip_suffix(end)?, sources))
        })
        .or_else(|| order.into_iter().find_map(|extensions| with(path, extensions)))
        .or_else(|| with(path, &[".json", ".vue", ".svelte"]))
}
