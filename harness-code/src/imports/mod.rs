//! Which of a project's files import which.
//!
//! A file's imports are read from its text alone, so files can be parsed in parallel and their trees
//! dropped. The graph then resolves them as each language's tools do by default. It runs no build,
//! so a search path that only a script or a bundler sets is not known.
//!
//! Each language has a file that reads its imports and resolves them, except that `node` resolves
//! JavaScript's. `cargo` and `npm` read manifests. `graph` holds the result and keeps it up to date,
//! and `cycles` searches it.

mod c;
mod cargo;
mod cycles;
mod go;
mod graph;
mod java;
mod javascript;
mod lookup;
mod node;
mod npm;
mod project;
mod python;
mod rust;
mod rust_modules;

use tree_sitter::Node;

use crate::Source;
use crate::source::first_line;
pub use cycles::Cycle;
pub(crate) use graph::FileId;
pub use graph::ImportGraph;

/// What one file imports, as it is written there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Imports {
    pub(crate) family: Family,
    pub(crate) list: Vec<Import>,
    declared: Declared,
    /// In Java, the names in the file that could be classes of a package that it imports whole.
    mentioned: Vec<String>,
}

/// What the graph needs of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ProjectFile {
    /// Source code.
    Code(Imports),
    /// The text of a file for which [`ImportGraph::is_manifest`] holds.
    Manifest(String),
    /// Any other file. It can be imported, as a style sheet is.
    Other,
}

/// Languages that resolve imports alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    C,
    Go,
    Java,
    JavaScript,
    Python,
    Rust,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Import {
    pub(crate) name: String,
    pub(crate) line: usize,
    pub(crate) kind: Kind,
    /// Whether the built program lacks it: it is for types, or in Rust for tests.
    is_erased: bool,
    /// In Rust, the inline modules around it, each followed by `::`.
    scope: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Statement,
    /// Rust's `mod name;`.
    Module,
    /// A full name in the code, with no statement for it.
    Mention,
    /// A name in a string, given to Python's or Java's machinery.
    Reflective,
    /// A name that is made at run time. The import's name is its constant start.
    Computed,
}

/// What resolving another file's imports may need to know of this one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Declared {
    java_package: Option<String>,
    rust: rust::Names,
}

/// Where an import leads.
#[derive(Debug, PartialEq)]
enum Target {
    Files(Vec<FileId>),
    /// The first file only passes on what the second defines.
    Reexport(FileId, FileId),
    /// Somewhere in this folder. For computed names.
    Within(String),
    Outside,
    /// It looks like the project's own, or is computed, and no file is known for it.
    Unknown,
}

impl Imports {
    /// Reads a file's imports.
    pub fn of(source: &Source) -> Self {
        let (family, read): (_, fn(&Source, &mut Self)) = match source.language.extension() {
            "py" => (Family::Python, python::read),
            "rs" => (Family::Rust, rust::read),
            "go" => (Family::Go, go::read),
            "java" => (Family::Java, java::read),
            "c" | "cc" => (Family::C, c::read),
            _ => (Family::JavaScript, javascript::read),
        };
        let mut imports =
            Self { family, list: Vec::new(), declared: Declared::default(), mentioned: Vec::new() };
        read(source, &mut imports);
        imports
    }

    fn add(&mut self, name: impl Into<String>, at: Node<'_>, kind: Kind) -> &mut Import {
        let (name, line) = (name.into(), first_line(at));
        self.list.push_mut(Import { name, line, kind, is_erased: false, scope: String::new() })
    }
}

impl Target {
    fn file(file: FileId) -> Self {
        Self::Files(vec![file])
    }
}

fn children<'a>(node: Node<'a>) -> Vec<Node<'a>> {
    node.named_children(&mut node.walk()).filter(|child| !child.is_extra()).collect()
}

fn field<'a>(source: &'a Source, node: Node<'_>, name: &str) -> &'a str {
    node.child_by_field_name(name).map_or("", |child| source.text_of(child))
}

fn without_spaces(text: &str) -> String {
    text.chars().filter(|c| !c.is_whitespace() && *c != '\\').collect()
}

/// The folder that holds a path. The project's own is empty.
pub(crate) fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// The folders around a path, from the nearest to the project's own.
fn folders_around(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(parent(path)), |it| (!it.is_empty()).then(|| parent(it)))
}

/// A relative path, followed from a folder. One that leaves the project starts with `..`.
fn join(folder: &str, relative: &str) -> String {
    let mut path = String::with_capacity(folder.len() + relative.len() + 16);
    path.push_str(folder);
    for part in relative.split('/') {
        match part {
            "" | "." => {}
            ".." if !matches!(file_name(&path), "" | "..") => path.truncate(parent(&path).len()),
            _ if path.is_empty() => path.push_str(part),
            _ => path.extend(["/", part]),
        }
    }
    path
}

/// Of several paths, the first of those that share the most folders with `to`.
fn nearest<'a>(paths: impl IntoIterator<Item = &'a str>, to: &str) -> Option<&'a str> {
    let shared =
        |path: &str| path.split('/').zip(to.split('/')).take_while(|(a, b)| a == b).count();
    paths.into_iter().min_by_key(|path| (std::cmp::Reverse(shared(path)), path.len()))
}
