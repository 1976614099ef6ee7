//! Whether a definition is hidden from other modules, by each language's own rule.

use std::cell::OnceCell;
use std::collections::HashSet;

use tree_sitter::Node;

use crate::source::Source;
use crate::text::words;

/// Judges the definitions of one source.
pub(crate) struct Privacy<'a> {
    source: &'a Source,
    /// The words in a JavaScript module's lists of exports. A script, which hides nothing, has `None`.
    exported: OnceCell<Option<HashSet<&'a str>>>,
}

impl<'a> Privacy<'a> {
    pub(crate) fn of(source: &'a Source) -> Self {
        Self { source, exported: OnceCell::new() }
    }

    pub(crate) fn hides(&self, node: Node<'a>, name: &str) -> bool {
        match self.source.language.extension() {
            "py" => name.starts_with('_') && !name.ends_with("__"),
            "go" => !name.starts_with(char::is_uppercase),
            "rs" => self.in_rust(node),
            "java" => self.has(node, "modifiers", "private"),
            "c" | "cc" => self.in_c(node),
            _ => self.in_ecmascript(node, name),
        }
    }

    fn has(&self, node: Node<'a>, kind: &str, word: &str) -> bool {
        let says = |child| words(self.source.text_of(child)).any(|it| it == word);
        node.children(&mut node.walk()).any(|child| child.kind() == kind && says(child))
    }

    fn in_rust(&self, node: Node<'a>) -> bool {
        match node.kind() {
            "impl_item" => false,
            "macro_definition" => {
                !std::iter::successors(node.prev_named_sibling(), Node::prev_named_sibling)
                    .take_while(|above| above.is_extra() || above.kind() == "attribute_item")
                    .any(|above| self.source.text_of(above).contains("macro_export"))
            }
            _ if self.has(node, "visibility_modifier", "pub") => false,
            _ => node.parent().and_then(|list| list.parent()).is_none_or(|owner| {
                owner.kind() != "trait_item" && owner.child_by_field_name("trait").is_none()
            }),
        }
    }

    fn in_c(&self, node: Node<'a>) -> bool {
        let Some(list) = node.parent() else { return false };
        let owner = list.parent();
        if list.kind() == "field_declaration_list" {
            let before = |child: &Node<'_>| child.start_byte() < node.start_byte();
            let mut cursor = list.walk();
            let labels = list.children(&mut cursor).take_while(before);
            return match labels.filter(|child| child.kind() == "access_specifier").last() {
                Some(label) => self.source.text_of(label) == "private",
                None => owner.is_some_and(|owner| owner.kind() == "class_specifier"),
            };
        }
        self.has(node, "storage_class_specifier", "static")
            || owner.is_some_and(|owner| {
                owner.kind() == "namespace_definition"
                    && owner.child_by_field_name("name").is_none()
            })
    }

    fn in_ecmascript(&self, node: Node<'a>, name: &str) -> bool {
        if name.starts_with('#') || self.has(node, "accessibility_modifier", "private") {
            return true;
        }
        let exported = || self.exported.get_or_init(|| self.exports()).as_ref();
        node.kind().ends_with("_declaration")
            && node.parent().is_some_and(|parent| parent.kind() == "program")
            && exported().is_some_and(|exported| !exported.contains(name))
    }

    fn exports(&self) -> Option<HashSet<&'a str>> {
        let root = self.source.tree.root_node();
        let (mut exported, mut is_module) = (HashSet::new(), false);
        for statement in root.children(&mut root.walk()) {
            let (kind, text) = (statement.kind(), self.source.text_of(statement));
            let is_export = kind == "export_statement"
                || text.starts_with("module.exports")
                || text.starts_with("exports.");
            is_module |= is_export
                || kind == "import_statement"
                || matches!(kind, "lexical_declaration" | "variable_declaration")
                    && text.lines().next().is_some_and(|line| line.contains("= require("));
            if is_export && statement.child_by_field_name("declaration").is_none() {
                exported.extend(words(text));
            }
        }
        is_module.then_some(exported)
    }
}
