//! The file that an import of JavaScript or TypeScript means, by the rules of Node and of `tsc`.

use serde_json::Value;

use super::lookup::Lookup;
use super::npm::{best_match, split_package};
use super::{FileId, Import, Kind, Target, folders_around, join, parent};

const SCRIPTS: [&str; 4] = [".js", ".cjs", ".mjs", ".jsx"];
const TYPED: [&str; 5] = [".ts", ".tsx", ".d.ts", ".mts", ".cts"];
/// What an extension may stand for, since TypeScript names a file as it will be once compiled.
const COMPILED: [(&str, &[&str]); 4] = [
    (".js", &[".ts", ".tsx", ".d.ts", ".jsx"]),
    (".jsx", &[".tsx", ".ts"]),
    (".mjs", &[".mts", ".d.mts"]),
    (".cjs", &[".cts", ".d.cts"]),
];
/// The order in which conditions of `exports` are tried, before the others.
const CONDITIONS: [&str; 6] = ["source", "import", "require", "node", "default", "types"];
/// Folders of build output, whose sources are in `src`.
const BUILD_FOLDERS: [&str; 8] = ["dist", "lib", "build", "out", "esm", "cjs", "es", "types"];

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
        return resolve_bare(lookup, name);
    }
    let path = join(parent(lookup.path), name);
    let found = match name.ends_with(['/', '.']) {
        true => folder(lookup, &path),
        false => file_or_folder(lookup, &path),
    };
    found.map_or(Target::Unknown, Target::file)
}

/// A name that is not a relative path.
fn resolve_bare(lookup: &Lookup<'_>, name: &str) -> Target {
    let packages = &lookup.project.packages;
    let aliases = packages.aliases(lookup.path, name);
    if let Some(file) = aliases.iter().find_map(|alias| file_or_folder(lookup, &alias.path)) {
        return Target::file(file);
    }
    let (package, rest) = split_package(name);
    let found = if name.starts_with('#') {
        let own = folders_around(lookup.path).find_map(|it| packages.packages.get_key_value(it));
        own.and_then(|(folder, package)| mapped(lookup, folder, &package["imports"], name))
    } else if let Some(folder) = packages.folder_of(package, lookup.path) {
        let exports = packages.packages.get(&folder).map_or(&Value::Null, |it| &it["exports"]);
        let exported = match best_match(exports, format!("./{rest}").trim_end_matches('/')) {
            Some((targets, star)) => first_of(lookup, &folder, targets, star),
            None if rest.is_empty() => first_of(lookup, &folder, exports, ""),
            None => None,
        };
        exported.or_else(|| entry(lookup, &folder, rest))
    } else if aliases.iter().any(|alias| alias.is_explicit) {
        None
    } else {
        return Target::Outside;
    };
    found.map_or(Target::Unknown, Target::file)
}

fn mapped(lookup: &Lookup<'_>, folder: &str, map: &Value, name: &str) -> Option<FileId> {
    let (targets, star) = best_match(map, name)?;
    first_of(lookup, folder, targets, star)
}

/// The first of a name's targets, under any condition, that is there.
fn first_of(lookup: &Lookup<'_>, folder: &str, targets: &Value, star: &str) -> Option<FileId> {
    let first = |targets| first_of(lookup, folder, targets, star);
    match targets {
        Value::String(target) => entry(lookup, folder, &target.replace('*', star)),
        Value::Array(targets) => targets.iter().find_map(first),
        Value::Object(conditions) => {
            let usual = CONDITIONS.iter().filter_map(|condition| conditions.get(*condition));
            let others = conditions.iter().filter(|(condition, _)| {
                !condition.starts_with('.') && !CONDITIONS.contains(&condition.as_str())
            });
            usual.chain(others.map(|it| it.1)).find_map(first)
        }
        _ => None,
    }
}

/// A package's file or, since build output is not among the project's files, its source.
fn entry(lookup: &Lookup<'_>, folder: &str, path: &str) -> Option<FileId> {
    file_or_folder(lookup, &join(folder, path)).or_else(|| {
        let parts = path.split('/').skip_while(|part| *part == "." || BUILD_FOLDERS.contains(part));
        let path = parts.collect::<Vec<_>>().join("/");
        let ends = [".d.ts", ".d.mts", ".d.cts", ".js", ".mjs", ".cjs"];
        let stem = ends.iter().find_map(|end| path.strip_suffix(end)).unwrap_or(&path);
        file_or_folder(lookup, &join(&join(folder, "src"), stem))
    })
}

fn file_or_folder(lookup: &Lookup<'_>, path: &str) -> Option<FileId> {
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
