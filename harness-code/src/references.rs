//! The names that a source uses. They are matched by spelling: no type or import is resolved.

use crate::source::{Source, first_line};

/// Nodes that call or construct what one of [`CALLEE_FIELDS`] holds.
const CALLS: &[&str] = &[
    "call",
    "call_expression",
    "composite_literal",
    "jsx_opening_element",
    "jsx_self_closing_element",
    "macro_invocation",
    "method_invocation",
    "new_expression",
    "object_creation_expression",
    "struct_expression",
];
const CALLEE_FIELDS: &[&str] = &["function", "constructor", "macro", "name", "type"];
/// The fields that lead to the last part of a callee such as `a.b::<T>`.
const LAST_PARTS: &[&str] = &["attribute", "field", "function", "name", "property", "type"];
/// How the kinds of nodes end whose `name` is new.
const DEFINING: &[&str] =
    &["_item", "_definition", "_declaration", "_declarator", "_signature", "_spec", "_def"];

/// One use of a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reference<'a> {
    name: &'a str,
    line: usize,
    is_call: bool,
}

impl<'a> Reference<'a> {
    /// The name alone: `a.b()` holds two references, to `a` and to `b`.
    pub fn name(&self) -> &'a str {
        self.name
    }

    /// The line that it is on.
    pub fn line(&self) -> usize {
        self.line
    }

    /// Whether what it names is called or constructed here.
    pub fn is_call(&self) -> bool {
        self.is_call
    }
}

/// What a node is to those around it.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Callee,
    Defined,
    Other,
}

impl Source {
    /// Each use of a name outside comments and strings, in the order of the text.
    /// The name that a definition introduces is not a use.
    pub fn references(&self) -> Vec<Reference<'_>> {
        let (mut references, mut cursor) = (Vec::new(), self.tree.walk());
        let mut around = vec![("", Role::Other)];
        loop {
            let node = cursor.node();
            if node.is_named() {
                let (kind, (parent, outer)) = (node.kind(), around[around.len() - 1]);
                let role = role(parent, outer, cursor.field_name(), kind);
                if cursor.goto_first_child() {
                    let is_bare =
                        kind.ends_with("_specifier") && node.child_by_field_name("body").is_none();
                    around.push((if is_bare { "" } else { kind }, role));
                    continue;
                }
                if kind.contains("identifier") && role != Role::Defined && !node.is_missing() {
                    // The arguments of a Rust macro are not parsed.
                    let after = self.text.get(node.end_byte()..).unwrap_or_default();
                    let is_call = role == Role::Callee
                        || parent == "token_tree"
                            && ["(", "!(", "![", "!{"].iter().any(|it| after.starts_with(it));
                    let (name, line) = (self.text_of(node), first_line(node));
                    references.push(Reference { name, line, is_call });
                }
            }
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    return references;
                }
                around.pop();
            }
        }
    }
}

fn role(parent: &str, outer: Role, field: Option<&str>, kind: &str) -> Role {
    let Some(field) = field else {
        // Java's `new a.List<>()` has no fields.
        let is_type = kind.ends_with("type_identifier") && parent.contains("type");
        return if is_type && parent != "type_arguments" { outer } else { Role::Other };
    };
    let is_defining = || {
        DEFINING.iter().any(|end| parent.ends_with(end))
            || parent.ends_with("_specifier") && !parent.contains("port")
    };
    match field {
        _ if CALLS.contains(&parent) && CALLEE_FIELDS.contains(&field) => Role::Callee,
        "name" if is_defining() => Role::Defined,
        "declarator" if matches!(parent, "function_declarator" | "type_definition") => {
            Role::Defined
        }
        _ if LAST_PARTS.contains(&field) => outer,
        _ => Role::Other,
    }
}
