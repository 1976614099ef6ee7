//! Reads the imports of JavaScript and TypeScript. `node` resolves them.

use tree_sitter::Node;

use super::{Imports, Kind, children, field};
use crate::Source;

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
