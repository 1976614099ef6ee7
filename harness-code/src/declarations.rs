//! What a file declares that a sweep asks about: its types, and what it hides and never mentions.
//!
//! Any mention counts as a use, in a string or a comment too. Whatever a framework, a macro or
//! reflection may reach without naming it is left out. The walk enters no function, and so is quick.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use tree_sitter::Node;

use crate::outline::{start_of_prelude, with_wrappers};
use crate::privacy::Privacy;
use crate::source::{Source, last_line};
use crate::text::words;

/// Nodes whose children may be declarations.
const CONTAINERS: &[&str] = &[
    "block",
    "class_body",
    "const_declaration",
    "declaration_list",
    "decorated_definition",
    "export_statement",
    "impl_item",
    "mod_item",
    "module",
    "namespace_definition",
    "program",
    "source_file",
    "translation_unit",
    "type_declaration",
    "var_declaration",
];
/// Names that a runtime calls.
const ENTRY_POINTS: &[&str] = &[
    "constructor",
    "init",
    "main",
    "readObject",
    "readObjectNoData",
    "readResolve",
    "serialPersistentFields",
    "serialVersionUID",
    "writeObject",
    "writeReplace",
];
/// In or above a definition, these say that it is meant to stay, or is reached from outside.
const KEEP_MARKS: &[&str] = &[
    "//export ",
    "//go:",
    "@ts-",
    "NOLINT",
    "__attribute__",
    "extern ",
    "lint:ignore",
    "maybe_unused",
    "no-unused",
    "nolint",
    "noqa",
    "pylint:",
];
/// Decorators, annotations and attributes that hand a definition to nothing.
const PLAIN_MARKS: &[&str] = &[
    "cache",
    "cached_property",
    "classmethod",
    "cold",
    "contextmanager",
    "dataclass",
    "derive",
    "inline",
    "lru_cache",
    "must_use",
    "property",
    "staticmethod",
];

/// A file's types, and its private definitions that it does not use itself.
#[derive(Debug, Default)]
pub struct Declarations {
    /// The names of its classes, structs and the like.
    pub types: Vec<String>,
    /// These are unused, unless another file within their reach mentions them.
    pub unmentioned: Vec<Unmentioned>,
}

/// A private definition that its file mentions nowhere else.
#[derive(Debug)]
pub struct Unmentioned {
    /// Its name, as one word.
    pub name: String,
    /// Such as "function".
    pub what: &'static str,
    /// Its lines, with the comments above it.
    pub lines: RangeInclusive<usize>,
    /// Which other files could use it.
    pub reach: Reach,
}

/// Which files can use a private definition.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    /// Only its own.
    File,
    /// Those in and below its folder.
    Folder,
    /// Any, as privacy is only a custom, or templates and reflection get round it.
    Project,
}

impl Declarations {
    /// Those of a source.
    pub fn of(source: &Source) -> Self {
        let (mut types, mut declared) = (Vec::new(), Vec::new());
        source.walk(|node| {
            let kind = if node.is_named() { node.kind() } else { return false };
            if let Some((name, what)) = declares(source, node, kind) {
                types.extend((what == "type").then(|| name.to_owned()));
                declared.push((node, name, what));
            }
            CONTAINERS.contains(&kind) || kind.starts_with("class_d")
        });
        // Where each name is first and last mentioned.
        let mut spans: HashMap<_, _> =
            declared.iter().map(|(_, name, _)| (bare(name), (usize::MAX, 0))).collect();
        for (line, number) in source.text.lines().zip(1..) {
            for word in words(line) {
                if let Some(span) = spans.get_mut(word) {
                    *span = (span.0.min(number), number);
                }
            }
        }
        let (privacy, dynamic_access) = (Privacy::of(source), DynamicAccess::of(source));
        let lines: Vec<_> = source.text.lines().collect();
        let unmentioned = declared.into_iter().filter_map(|(node, name, what)| {
            let (first, last) = spans[bare(name)];
            if first == usize::MAX || last > last_line(node) || !privacy.hides(node, name) {
                return None;
            }
            let whole = with_wrappers(source, node);
            let own = start_of_prelude(source, whole)..=last_line(whole);
            let head = lines.get(own.start() - 1..=node.start_position().row)?;
            let shares_a_line = [whole.prev_named_sibling(), whole.next_named_sibling()]
                .into_iter()
                .flatten()
                .any(|near| !near.is_extra() && is_beside(near, whole));
            let is_kept = first < *own.start()
                || node.has_error()
                || shares_a_line
                || ENTRY_POINTS.contains(&name)
                || head.iter().any(|line| is_marked(line));
            let reach = dynamic_access.reach(source, node, name, what).filter(|_| !is_kept)?;
            Some(Unmentioned { name: bare(name).into(), what, lines: own, reach })
        });
        Self { types, unmentioned: unmentioned.collect() }
    }
}

fn bare(name: &str) -> &str {
    name.trim_start_matches('#')
}

fn is_beside(a: Node<'_>, b: Node<'_>) -> bool {
    last_line(a) == b.start_position().row + 1 || last_line(b) == a.start_position().row + 1
}

fn is_marked(line: &str) -> bool {
    let line = line.trim_start();
    let mark = line.strip_prefix('@').or(line.strip_prefix("#["));
    let name = mark.and_then(|mark| words(mark.split('(').next()?).last());
    name.is_some_and(|name| !PLAIN_MARKS.contains(&name))
        || KEEP_MARKS.iter().any(|it| line.contains(it))
}

/// The name that a node declares, and what that is.
fn declares<'a>(source: &'a Source, node: Node<'a>, kind: &str) -> Option<(&'a str, &'static str)> {
    let field = |node: Node<'a>, name| node.child_by_field_name(name);
    // A value whose initializer may have side effects is never reported.
    let value = |name: Node<'a>, value: Option<Node<'a>>| {
        let is_function = value?.kind().contains("function");
        let (text, value) = (source.text_of(name), source.text_of(value?));
        let is_inert = !value.contains('(') && !value.contains("new ") && !value.contains("await ")
            || value.starts_with("re.compile(");
        (is_function || is_inert).then_some((text, if is_function { "function" } else { "value" }))
    };
    let what = match kind {
        "function_definition" if field(node, "name").is_none() => {
            let inner = |node: &Node<'a>| field(*node, "declarator");
            return Some((
                source.text_of(std::iter::successors(Some(node), inner).last()?),
                "function",
            ));
        }
        "function_declaration" | "function_definition" | "function_item" => "function",
        "method_declaration" | "method_definition" => "method",
        "class_declaration"
        | "class_definition"
        | "enum_declaration"
        | "enum_item"
        | "interface_declaration"
        | "struct_item"
        | "trait_item"
        | "type_alias_declaration"
        | "type_item"
        | "type_spec" => "type",
        "const_item" | "static_item" => "value",
        "const_spec" | "var_spec" => return value(field(node, "name")?, field(node, "value")),
        "lexical_declaration" if node.named_child_count() == 1 => {
            let only = node.named_child(0)?;
            return value(field(only, "name")?, field(only, "value"));
        }
        "field_declaration" if source.text_of(node).starts_with("private static final ") => {
            let first = field(node, "declarator")?;
            return value(field(first, "name")?, field(first, "value"));
        }
        "expression_statement" if source.language.extension() == "py" => {
            let assignment = node.named_child(0).filter(|it| it.kind() == "assignment")?;
            return value(field(assignment, "left")?, field(assignment, "right"));
        }
        _ => return None,
    };
    Some((source.text_of(field(node, "name")?), what))
}

/// The ways in which a file may reach a name without spelling it.
struct DynamicAccess {
    for_all: bool,
    for_methods: bool,
}

impl DynamicAccess {
    fn of(source: &Source) -> Self {
        let has = |signs: &[&str]| signs.iter().any(|sign| source.text.contains(sign));
        let (for_all, for_methods) = match source.language.extension() {
            "py" => (
                has(&["globals()", "locals()", "sys.modules[__name__]"]),
                has(&["getattr(self, f", "getattr(self, \"_\"", "getattr(self, '_'", "dir(self"]),
            ),
            "rs" => (has(&["dead_code", "allow(unused", "paste!"]), false),
            "c" | "cc" => (has(&["##"]), false),
            "java" => (has(&["SuppressWarnings(\"unused\")", "getDeclared"]), false),
            _ => (has(&["eval("]), has(&["this["])),
        };
        Self { for_all, for_methods }
    }

    /// `None` if it may be used with no mention.
    fn reach(&self, source: &Source, node: Node<'_>, name: &str, what: &str) -> Option<Reach> {
        let language = source.language.extension();
        // Outside Python, an underscore says that a name is known to be unused.
        let is_excused = name.starts_with('_') && matches!(language, "rs" | "go");
        if self.for_all || is_excused || name.trim_matches('_').is_empty() {
            return None;
        }
        match language {
            "py" => self.in_python(source, node, name, what).then_some(Reach::Project),
            // A constant in a group may hold a place in a sequence.
            "go" if what == "value" && with_wrappers(source, node).start_position().column > 0 => {
                None
            }
            "go" if source.text_of(node).contains("iota") => None,
            "go" | "rs" => Some(Reach::Folder),
            "java" | "c" | "cc" => Some(Reach::Project),
            _ if what == "method" => (!self.for_methods).then_some(Reach::Project),
            _ if name.starts_with('_') && what != "function" => None,
            _ => Some(Reach::File),
        }
    }

    /// A base class may call a method that it does not show here, and may register its subclasses.
    fn in_python(&self, source: &Source, node: Node<'_>, name: &str, what: &str) -> bool {
        let has_base = |class: Node<'_>| {
            let text = |field| class.child_by_field_name(field).map_or("", |it| source.text_of(it));
            words(text("superclasses")).any(|base| base != "object")
                || text("name").contains("Mixin")
        };
        let class = std::iter::successors(node.parent(), Node::parent)
            .find(|outer| outer.kind() == "class_definition");
        !name.ends_with('_')
            && match (what, class) {
                ("type", _) => !has_base(node),
                (_, None) => true,
                ("value", _) => false,
                (_, Some(class)) => {
                    !self.for_methods && (name.starts_with("__") || !has_base(class))
                }
            }
    }
}
