//! Rust's `use` and `mod` items, and the paths in its code. Macros are not expanded, but the paths
//! that are written in them count.

use std::cell::Cell;
use std::collections::HashSet;

use tree_sitter::Node;

use super::lookup::Lookup;
use super::{FileId, Import, Imports, Kind, Target, children, field, without_spaces};
use crate::Source;

/// How many modules are searched for one path, since globs can lead in circles.
const MAX_STEPS: usize = 200;
const MAX_PATH_BYTES: usize = 1000;

/// What a file's modules have in them. Each name follows its scope, as in `inline::name`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Names {
    pub(super) modules: Vec<Declaration>,
    inline: Vec<String>,
    items: Vec<String>,
    /// Each name that a `use` brings in, or `*`, with its path.
    used: Vec<(String, String)>,
}

/// `mod name;`
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Declaration {
    pub(super) scope: String,
    pub(super) name: String,
    /// From `#[path]`.
    pub(super) path: Option<String>,
}

pub(super) fn read(source: &Source, imports: &mut Imports) {
    // The open inline modules: where each ends, and how long the scope was before it.
    let (mut scope, mut open) = (String::new(), Vec::<(usize, usize)>::new());
    let (mut seen, mut test_end, mut item_end) = (HashSet::new(), 0, 0);
    let mut attributes: Vec<&str> = Vec::new();
    source.walk(|node| {
        let (kind, start) = (node.kind(), node.start_byte());
        while let Some((_, length)) = open.pop_if(|module| module.0 <= start) {
            scope.truncate(length);
        }
        match kind {
            "attribute_item" => attributes.push(source.text_of(node)),
            "line_comment" | "block_comment" | "visibility_modifier" => {}
            _ => {
                let attributes: Vec<_> = attributes.drain(..).map(without_spaces).collect();
                if attributes.iter().any(|it| it == "#[cfg(test)]" || it == "#[test]") {
                    test_end = test_end.max(node.end_byte());
                }
                let names = &mut imports.declared.rust;
                let name = || field(source, node, "name").trim_start_matches("r#");
                let has_body = || node.child_by_field_name("body").is_some();
                let (mut paths, mut how) = (Vec::new(), Kind::Mention);
                match kind {
                    "mod_item" if has_body() && scope.len() < MAX_PATH_BYTES => {
                        names.inline.push([&scope, name()].concat());
                        open.push((node.end_byte(), scope.len()));
                        scope.extend([name(), "::"]);
                    }
                    "mod_item" if !has_body() => {
                        let path = attributes.iter().find_map(|it| it.strip_prefix("#[path=\""));
                        let path = path.map(|path| path.trim_end_matches("\"]").into());
                        names.modules.push(Declaration {
                            scope: scope.clone(),
                            name: name().into(),
                            path,
                        });
                        (paths, how) = (vec![(format!("self::{}", name()), node)], Kind::Module);
                    }
                    "use_declaration" | "extern_crate_declaration" => {
                        how = Kind::Statement;
                        for (alias, path) in used(source, node) {
                            names.used.push(([&*scope, &alias].concat(), path.clone()));
                            paths.push((path, node));
                        }
                    }
                    "scoped_identifier" | "scoped_type_identifier" => {
                        let text = source.text_of(node);
                        if text.len() < MAX_PATH_BYTES && !text.contains('<') {
                            paths.push((without_spaces(text).replace("r#", ""), node));
                        }
                    }
                    "token_tree" => paths = paths_in_macro(source, node),
                    _ if start >= item_end
                        && (kind.ends_with("_item") || kind == "macro_definition") =>
                    {
                        item_end = node.end_byte();
                        names.items.extend((!name().is_empty()).then(|| [&scope, name()].concat()));
                    }
                    _ => {}
                }
                let is_read = !paths.is_empty() && kind != "token_tree";
                for (path, at) in paths {
                    let is_new = || seen.insert((scope.clone(), path.clone()));
                    if how != Kind::Mention
                        || (!path.starts_with(char::is_uppercase)).then(is_new) == Some(true)
                    {
                        let import = imports.add(path, at, how);
                        (import.scope, import.is_erased) = (scope.clone(), start < test_end);
                    }
                }
                return !is_read;
            }
        }
        false
    });
}

/// Each name that a `use` or an `extern crate` brings in, with its path.
fn used(source: &Source, item: Node<'_>) -> Vec<(String, String)> {
    let mut found = Vec::new();
    let mut queue = vec![(String::new(), item.child_by_field_name("argument").unwrap_or(item))];
    while let Some((before, node)) = queue.pop().filter(|it| it.0.len() < MAX_PATH_BYTES) {
        let extend = |text: &str| match (without_spaces(text).replace("r#", ""), &*before) {
            (path, "") => path,
            (path, _) if path == "self" || path.is_empty() => before.clone(),
            (path, _) => format!("{before}::{path}"),
        };
        let (alias, path) = match node.kind() {
            "use_list" => {
                queue.extend(children(node).into_iter().rev().map(|it| (before.clone(), it)));
                continue;
            }
            "scoped_use_list" => {
                let list = node.child_by_field_name("list");
                queue.extend(list.map(|list| (extend(field(source, node, "path")), list)));
                continue;
            }
            "use_wildcard" => ("*", extend(source.text_of(node).trim_end_matches(['*', ':', ' ']))),
            "use_as_clause" => (field(source, node, "alias"), extend(field(source, node, "path"))),
            "extern_crate_declaration" => match field(source, node, "name") {
                "self" => (field(source, node, "alias"), "crate".into()),
                name => (field(source, node, "alias"), format!("::{name}")),
            },
            _ => ("", extend(source.text_of(node))),
        };
        let last = path.rsplit("::").next().unwrap_or_default();
        found.push((if alias.is_empty() { last } else { alias }.into(), path));
    }
    found
}

/// The runs of `name::name` among a macro's tokens.
fn paths_in_macro<'a>(source: &Source, tokens: Node<'a>) -> Vec<(String, Node<'a>)> {
    let mut paths: Vec<(String, Node<'a>)> = Vec::new();
    let mut last = "";
    for token in tokens.children(&mut tokens.walk()) {
        let (text, kind) = (source.text_of(token), token.kind());
        let is_name = matches!(kind, "identifier" | "crate" | "super" | "self") || text == "$crate";
        match paths.last_mut() {
            Some((path, _)) if is_name && last == "::" => path.extend(["::", text]),
            _ if is_name => paths.push((text.trim_start_matches('$').into(), token)),
            _ => {}
        }
        last = match (is_name, last, text) {
            (true, ..) => "name",
            (_, "name", "::") => "::",
            _ => "",
        };
    }
    paths.retain(|(path, _)| path.contains("::"));
    paths
}

/// A module: its file, and its scope there.
type Module = (FileId, String);

enum Found {
    Module(Module),
    Item(FileId),
}

struct Search<'a> {
    lookup: &'a Lookup<'a>,
    steps: Cell<usize>,
}

pub(super) fn resolve(lookup: &Lookup<'_>, import: &Import) -> Target {
    let Some(file) = lookup.project.existing(lookup.path) else { return Target::Outside };
    let search = Search { lookup, steps: Cell::new(0) };
    match search.follow(&(file, import.scope.clone()), &import.name) {
        Some((named, _)) if named == file && import.kind == Kind::Module => Target::Unknown,
        Some((named, Found::Module((origin, _)) | Found::Item(origin))) if origin != named => {
            if named == file {
                Target::file(origin)
            } else {
                Target::Reexport(named, origin)
            }
        }
        Some((named, _)) => Target::file(named),
        None => Target::Outside,
    }
}

impl Search<'_> {
    /// The last file that a path names, and what it means once each `use` on its way is followed.
    fn follow(&self, from: &Module, path: &str) -> Option<(FileId, Found)> {
        let project = self.lookup.project;
        let place = |file| self.lookup.declared(file).and(self.lookup.rust_modules.place(file));
        let other_crate = |name| {
            let root = project.crates.root_of(name, &project.files[from.0].path)?;
            Some(Found::Module((self.lookup.file(root)?, String::new())))
        };
        let mut parts = path.trim_start_matches("::").split("::").peekable();
        let root = (place(from.0)?.root, String::new());
        let mut found = match parts.next_if(|first| *first != "super") {
            None | Some("self") => Found::Module(from.clone()),
            Some("crate") => Found::Module(root),
            Some("std" | "alloc") => return None,
            Some(name) if path.starts_with("::") => {
                other_crate(name).or_else(|| self.declared_in(&root, name))?
            }
            Some(name) => (self.declared_in(from, name))
                .or_else(|| self.imported_in(from, name, path))
                .or_else(|| other_crate(name))
                .or_else(|| self.glob_imported_in(from, name, path))?,
        };
        let (Found::Module((mut named, _)) | Found::Item(mut named)) = found;
        for part in parts {
            let Found::Module(module) = &found else { break };
            named = module.0;
            let next = match (part, module.1.strip_suffix("::")) {
                ("super", Some(scope)) => {
                    let outer = scope.rfind("::").map_or("", |at| &scope[..at + 2]);
                    Some(Found::Module((module.0, outer.into())))
                }
                ("super", None) => Some(Found::Module(place(module.0)?.parent.clone()?)),
                _ => self.declared_in(module, part),
            };
            if let Some(Found::Module((file, _))) = next {
                named = file;
            }
            found = next.or_else(|| self.reexported_by(module, part)).unwrap_or(Found::Item(named));
        }
        Some((named, found))
    }

    fn names(&self, module: &Module) -> Option<&Names> {
        self.steps.set(self.steps.get() + 1);
        Some(&self.lookup.declared(module.0).filter(|_| self.steps.get() < MAX_STEPS)?.rust)
    }

    /// What a module itself declares.
    fn declared_in(&self, module: &Module, name: &str) -> Option<Found> {
        let (names, full) = (self.names(module)?, [&module.1, name].concat());
        let children = &self.lookup.rust_modules.place(module.0)?.children;
        match children.iter().find(|child| child.0 == full) {
            Some(child) => Some(Found::Module((child.1, String::new()))),
            None if names.inline.contains(&full) => Some(Found::Module((module.0, full + "::"))),
            None => names.items.contains(&full).then_some(Found::Item(module.0)),
        }
    }

    fn reexported_by(&self, module: &Module, name: &str) -> Option<Found> {
        self.imported_in(module, name, "").or_else(|| self.glob_imported_in(module, name, ""))
    }

    /// What a module's `use` items bring in under a name, but for the one with the path `asking`.
    fn imports_named(
        &self,
        module: &Module,
        name: &str,
        asking: &str,
    ) -> impl Iterator<Item = Found> {
        let used = self.names(module).into_iter().flat_map(|names| &names.used);
        used.filter(move |(full, path)| {
            full.strip_prefix(&module.1) == Some(name) && path != asking
        })
        .filter_map(|(_, path)| Some(self.follow(module, path)?.1))
    }

    fn imported_in(&self, module: &Module, name: &str, asking: &str) -> Option<Found> {
        self.imports_named(module, name, asking).next()
    }

    fn glob_imported_in(&self, module: &Module, name: &str, asking: &str) -> Option<Found> {
        self.imports_named(module, "*", asking).find_map(|found| match found {
            Found::Module(module) => {
                self.declared_in(&module, name).or_else(|| self.reexported_by(&module, name))
            }
            Found::Item(_) => None,
        })
    }
}
