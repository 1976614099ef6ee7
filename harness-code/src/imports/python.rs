//! Python's imports. `from a import b` is kept as `a:b`, since `b` may be a module or a name in `a`.

use tree_sitter::Node;

use super::lookup::Lookup;
use super::project::Topic;
use super::{
    FileId, Import, Imports, Kind, Target, children, field, file_name, folders_around, join,
    without_spaces,
};
use crate::Source;

/// Modules of the standard library whose names projects also give to files of their own.
const STANDARD: &str = "abc argparse array ast asyncio base64 builtins calendar cmd code codecs \
    collections concurrent configparser contextlib copy csv dataclasses datetime decimal email enum \
    fractions functools gettext glob gzip hashlib hmac html http importlib inspect io itertools json \
    keyword locale logging math mimetypes multiprocessing numbers operator os pathlib pickle platform \
    pprint profile queue random re resource sched secrets select shutil signal site socket sqlite3 ssl \
    stat statistics string struct subprocess sys tempfile textwrap threading time token tokenize trace \
    traceback types typing unittest urllib uuid warnings xml zipfile";

pub(super) fn read(source: &Source, imports: &mut Imports) {
    let mut loaders = vec!["import_module", "__import__"];
    let mut types_only = 0..0;
    let bytes = source.text.as_bytes();
    let marks = ["import", "exec(", "eval(", "run_path", "run_module", "modules[", "from_file_loc"];
    let mut marks: Vec<_> =
        marks.iter().flat_map(|mark| source.text.match_indices(mark).map(|it| it.0)).collect();
    let mut has_alias = false;
    marks.sort_unstable();
    source.walk(|node| {
        let next = marks.get(marks.partition_point(|&at| at < node.start_byte()));
        if !has_alias && next.is_none_or(|&at| at >= node.end_byte()) {
            return false;
        }
        let first = imports.list.len();
        match node.kind() {
            "import_statement" | "import_from_statement" => {
                let from = without_spaces(field(source, node, "module_name"));
                let names: Vec<_> = node.children_by_field_name("name", &mut node.walk()).collect();
                if names.is_empty() && !from.is_empty() {
                    imports.add(&from, node, Kind::Statement);
                }
                for name in names {
                    let text = source.text_of(name.child_by_field_name("name").unwrap_or(name));
                    if loaders.contains(&text) && name.kind() == "aliased_import" {
                        loaders.push(field(source, name, "alias"));
                        has_alias = true;
                    }
                    let colon = if from.is_empty() { "" } else { ":" };
                    imports.add(
                        [&from, colon, &without_spaces(text)].concat(),
                        node,
                        Kind::Statement,
                    );
                }
            }
            "if_statement" if !types_only.contains(&node.start_byte()) => {
                if last_name(field(source, node, "condition")) == "TYPE_CHECKING"
                    && let Some(body) = node.child_by_field_name("consequence")
                {
                    types_only = body.byte_range();
                }
            }
            "assignment" if loaders.contains(&last_name(field(source, node, "right"))) => {
                loaders.push(last_name(field(source, node, "left")));
                has_alias = true;
            }
            "call" => read_call(source, node, &loaders, imports),
            "subscript" if bytes[node.start_byte()..].starts_with(b"sys.modules[") => {
                let name = node.child_by_field_name("subscript").map(|it| constant(source, it));
                if let Some((name, true)) = name {
                    imports.add(name, node, Kind::Reflective);
                }
            }
            _ => {}
        }
        for import in &mut imports.list[first..] {
            import.is_erased = types_only.contains(&node.start_byte());
        }
        true
    });
}

fn last_name(dotted: &str) -> &str {
    dotted.rsplit('.').next().unwrap_or(dotted)
}

fn read_call(source: &Source, call: Node<'_>, loaders: &[&str], imports: &mut Imports) {
    let Some(list) = call.child_by_field_name("arguments") else { return };
    let function = field(source, call, "function");
    let argument = |place: usize, keyword: &str| {
        let all = children(list);
        let named = all.iter().find(|it| field(source, **it, "name") == keyword);
        let placed = all.get(place).filter(|it| it.kind() != "keyword_argument");
        named.and_then(|it| it.child_by_field_name("value")).or(placed.copied())
    };
    match last_name(function) {
        name if loaders.contains(&name) || name == "run_module" => {
            let (mut name, is_whole) =
                argument(0, "name").map(|it| constant(source, it)).unwrap_or_default();
            if name.starts_with('.')
                && let Some((package, true)) = argument(1, "package").map(|it| constant(source, it))
            {
                let rest = name.trim_start_matches('.');
                let base = package.rsplitn(name.len() - rest.len(), '.').last().unwrap_or_default();
                name = format!("{base}.{rest}");
            }
            imports.add(name, call, if is_whole { Kind::Reflective } else { Kind::Computed });
        }
        "run_path" | "spec_from_file_location" => _ = imports.add("", call, Kind::Computed),
        "exec" | "eval" if !function.contains('.') && source.text_of(list).contains("import") => {
            imports.add("", call, Kind::Computed);
        }
        _ => {}
    }
}

/// The constant start of a string, and whether that is all of it.
fn constant(source: &Source, node: Node<'_>) -> (String, bool) {
    if node.kind() == "binary_operator" && field(source, node, "operator") == "+" {
        let left = node.child_by_field_name("left").filter(|left| left.kind() == "string");
        return (left.map(|left| constant(source, left).0).unwrap_or_default(), false);
    }
    let mut text = String::new();
    for part in children(node).into_iter().filter(|_| node.kind() == "string") {
        match (part.kind(), source.text_of(part)) {
            ("string_start", _) | ("interpolation", "{__name__}" | "{__package__}") => {}
            ("string_content", content) if !content.contains('\\') => text.push_str(content),
            ("string_end", _) => return (text, true),
            _ => break,
        }
    }
    (text, false)
}

pub(super) fn resolver<'a>(lookup: &'a Lookup<'a>) -> impl Fn(&Import) -> Target + 'a {
    // Python runs from a folder that is in no package: a script's own, or one around it.
    let around: Vec<_> = folders_around(lookup.path).collect();
    let outermost = around.iter().rposition(|it| !it.is_empty() && is_package(lookup, it));
    let is_root = |(at, folder): &(usize, &&str)| {
        outermost.is_none_or(|outermost| *at > outermost)
            || (!is_package(lookup, folder) && is_project(lookup, folder))
    };
    let mut roots: Vec<&str> = around.iter().enumerate().filter(is_root).map(|it| *it.1).collect();
    if is_package(lookup, "") && outermost.is_some() {
        roots.retain(|root| root.is_empty());
    }
    move |import| resolve(lookup, &roots, import)
}

fn is_package(lookup: &Lookup<'_>, folder: &str) -> bool {
    lookup.file(&join(folder, "__init__.py")).is_some()
}

fn is_project(lookup: &Lookup<'_>, folder: &str) -> bool {
    let has = |name: &str| lookup.file(&join(folder, name)).is_some();
    file_name(folder) == "src" || ["pyproject.toml", "setup.py", "setup.cfg"].into_iter().any(has)
}

fn resolve(lookup: &Lookup<'_>, roots: &[&str], import: &Import) -> Target {
    let dotted = import.name.trim_start_matches('.');
    let dots = import.name.len() - dotted.len();
    let mut parts: Vec<_> = dotted.split(['.', ':']).collect();
    if import.kind == Kind::Computed {
        parts.pop();
    }
    parts.retain(|part| !part.is_empty());
    let find = |root: &str, parts: &[&str], least: usize| {
        let path = |length: usize| join(root, &parts[..length].join("/"));
        if import.kind == Kind::Computed {
            let folder = path(parts.len());
            return lookup.group(Topic::Folder, &folder).next().map(|_| Target::Within(folder));
        }
        let lengths = (least.max(parts.len().saturating_sub(1))..=parts.len()).rev();
        lengths.into_iter().find_map(|length| module(lookup, &path(length))).map(Target::file)
    };
    if dots > 0 {
        let base = folders_around(lookup.path).nth(dots - 1);
        let least = usize::from(!dotted.starts_with(':')).min(parts.len());
        return base.and_then(|base| find(base, &parts, least)).unwrap_or(Target::Unknown);
    }
    let Some(&first) = parts.first() else { return Target::Unknown };
    let is_standard = STANDARD.split(' ').any(|name| name == first);
    let near = roots.iter().copied().filter(|root| !is_standard || matches!(*root, "" | "src"));
    let mut others: Vec<_> = lookup.group(Topic::PythonRoots, first).collect();
    others.retain(|root| {
        let is_top = !folders_around(&join(root, first))
            .any(|it| !it.is_empty() && is_package(lookup, it) && file_name(it) != "src");
        let fits = is_project(lookup, root) || is_package(lookup, &join(root, first));
        is_top && fits && (!is_standard || *root == "src")
    });
    let closest = super::nearest(others.iter().copied(), lookup.path);
    let is_root_package = first == lookup.project.name && is_package(lookup, "");
    let found = is_root_package.then(|| find("", &parts[1..], 0)).flatten();
    let found = found.or_else(|| {
        // In a package, a plain name is never a file beside the importer.
        let near = near.filter(|root| parts.len() > 1 && !is_standard || !is_package(lookup, root));
        near.chain(closest).chain(others.iter().copied()).find_map(|root| find(root, &parts, 1))
    });
    let is_ours = || !others.is_empty() || import.kind == Kind::Computed && is_near(lookup, first);
    found.unwrap_or_else(|| if is_ours() { Target::Unknown } else { Target::Outside })
}

/// Whether the project has a folder of this name, with Python in it.
fn is_near(lookup: &Lookup<'_>, name: &str) -> bool {
    lookup.group(Topic::PythonRoots, name).next().is_some()
}

fn module(lookup: &Lookup<'_>, path: &str) -> Option<FileId> {
    let with = |extension: &str| {
        let package = lookup.file(&join(path, &format!("__init__.{extension}")));
        package.or_else(|| lookup.file(&format!("{path}.{extension}")))
    };
    lookup.path.ends_with(".pyi").then(|| with("pyi")).flatten().or_else(|| with("py"))
}
