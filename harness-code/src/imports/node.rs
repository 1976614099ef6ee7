//! What `package.json` and `tsconfig.json` make of a name that is not a relative path.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::Value;

use super::javascript::file_or_folder;
use super::project::Lookup;
use super::{FileId, Target, file_name, folders_around, join, nearest, parent};
use crate::rules::globs::Globs;

/// The order in which conditions of `exports` are tried, before the others.
const CONDITIONS: [&str; 6] = ["source", "import", "require", "node", "default", "types"];
/// Folders of build output, whose sources are in `src`.
const BUILT: [&str; 8] = ["dist", "lib", "build", "out", "esm", "cjs", "es", "types"];

#[derive(Default)]
pub(super) struct Packages {
    /// Each `package.json`, by its folder.
    packages: HashMap<String, Value>,
    /// The folders of the workspaces' members, by their names.
    members: HashMap<String, Vec<String>>,
    /// By folder.
    configs: HashMap<String, Vec<Config>>,
}

#[derive(Default)]
struct Config {
    base_url: Option<String>,
    /// With the folder of the file that has them.
    paths: Option<(Value, String)>,
}

pub(super) struct Alias {
    pub(super) path: String,
    /// Whether the name can only be the project's own.
    pub(super) is_explicit: bool,
}

pub(super) fn is_manifest(path: &str) -> bool {
    let is_config = ["tsconfig", "jsconfig", "typescript-config", "config-typescript"]
        .iter()
        .any(|word| file_name(path).contains(word) || file_name(parent(path)).contains(word));
    matches!(file_name(path), "package.json" | "pnpm-workspace.yaml")
        || is_config && path.ends_with(".json")
}

impl Packages {
    pub(super) fn new(manifests: &BTreeMap<String, String>) -> Self {
        let json = |text: &str| {
            let text = text.trim_start_matches('\u{feff}');
            let parsed = jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default());
            Some(Value::from(parsed.ok()?.value?))
        };
        let (mut all, mut configs, mut workspaces) = (Self::default(), BTreeMap::new(), Vec::new());
        for (path, text) in manifests.iter().filter(|it| is_manifest(it.0)) {
            let folder = parent(path);
            if file_name(path) == "pnpm-workspace.yaml" {
                workspaces.extend(pnpm_members(text).map(|glob| join(folder, glob)));
            } else if file_name(path) != "package.json" {
                configs.extend(json(text).map(|config| (path.as_str(), config)));
            } else if let Some(package) = json(text) {
                let listed =
                    package["workspaces"].get("packages").unwrap_or(&package["workspaces"]);
                workspaces.extend(strings(listed).map(|glob| join(folder, glob)));
                all.packages.insert(folder.into(), package);
            }
        }
        let workspaces: Vec<_> = workspaces
            .iter()
            .filter_map(|glob| Globs::new([format!("./{glob}/package.json")]).ok())
            .collect();
        for path in manifests.keys().filter(|path| workspaces.iter().any(|it| it.matches(path))) {
            if let Some(name) = all.packages.get(parent(path)).and_then(|it| it["name"].as_str()) {
                all.members.entry(name.into()).or_default().push(parent(path).into());
            }
        }
        for (path, config) in &configs {
            if !matches!(file_name(path), "tsconfig.json" | "jsconfig.json" | "tsconfig.base.json")
            {
                continue;
            }
            // A `tsconfig.json` may only refer to the files beside it that have the options.
            let referred = config["references"].as_array().into_iter().flatten();
            let referred = referred.filter_map(|it| Some(join(parent(path), it["path"].as_str()?)));
            let files = [path.to_string()].into_iter().chain(referred);
            let read: Vec<_> = files.map(|file| all.config(&configs, file)).collect();
            all.configs.entry(parent(path).into()).or_default().splice(0..0, read);
        }
        all
    }

    /// A file's options, with those that it takes from the files that it extends.
    fn config(&self, configs: &BTreeMap<&str, Value>, path: String) -> Config {
        let own_folder = parent(&path).to_owned();
        let (mut config, mut files) = (Config::default(), vec![path]);
        let mut seen = HashSet::new();
        while let Some(path) = files.pop() {
            let spellings = [format!("{path}.json"), join(&path, "tsconfig.json"), path];
            let found = spellings.iter().find_map(|it| configs.get_key_value(it.as_str()));
            let Some((path, json)) = found.filter(|it| seen.insert(it.0)) else { continue };
            let (folder, options) = (parent(path), &json["compilerOptions"]);
            let base_url =
                options["baseUrl"].as_str().map(|url| match url.strip_prefix("${configDir}") {
                    Some(rest) => join(&own_folder, rest),
                    None => join(folder, url),
                });
            config.base_url = config.base_url.or(base_url);
            config.paths =
                config.paths.or(options.get("paths").map(|it| (it.clone(), folder.into())));
            files.extend(strings(&json["extends"]).filter_map(|name| {
                if name.starts_with('.') {
                    return Some(join(folder, name));
                }
                let (package, rest) = split_package(name);
                Some(join(self.members.get(package)?.first()?, rest))
            }));
        }
        config
    }

    /// Where the `tsconfig.json` files around an importer say that a name may be.
    pub(super) fn aliases(&self, importer: &str, name: &str) -> Vec<Alias> {
        let mut aliases = Vec::new();
        for own_folder in folders_around(importer) {
            for Config { base_url, paths } in self.configs.get(own_folder).into_iter().flatten() {
                if let Some((paths, folder)) = paths
                    && let Some((targets, star)) = best_match(paths, name)
                {
                    aliases.extend(strings(targets).map(|target| {
                        let target = target.replace('*', star);
                        let path = match target.strip_prefix("${configDir}") {
                            Some(rest) => join(own_folder, rest),
                            None => join(base_url.as_ref().unwrap_or(folder), &target),
                        };
                        Alias { path, is_explicit: star != name }
                    }));
                }
                let based = base_url.as_ref().map(|base| join(base, name));
                aliases.extend(based.map(|path| Alias { path, is_explicit: false }));
            }
        }
        aliases
    }

    /// The files that a folder's `package.json` names as its entry.
    pub(super) fn mains(&self, folder: &str) -> Vec<String> {
        let Some(package) = self.packages.get(folder) else { return Vec::new() };
        let fields = ["main", "module", "source", "types", "typings"].into_iter();
        fields.filter_map(|field| Some(join(folder, package[field].as_str()?))).collect()
    }

    /// The folder of a package that is in the project, for this importer.
    fn folder_of(&self, name: &str, importer: &str) -> Option<String> {
        for folder in folders_around(importer) {
            let Some(package) = self.packages.get(folder) else { continue };
            let version =
                ["dependencies", "devDependencies"].iter().find_map(|it| package[it].get(name));
            match version.and_then(Value::as_str).and_then(|it| it.split_once(':')) {
                Some(("file" | "link", path)) => return Some(join(folder, path)),
                _ if package["name"] == name && package.get("exports").is_some() => {
                    return Some(folder.into());
                }
                _ => {}
            }
        }
        nearest(self.members.get(name)?.iter().map(String::as_str), importer).map(String::from)
    }
}

pub(super) fn resolve(lookup: &Lookup<'_>, name: &str) -> Target {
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
        let parts = path.split('/').skip_while(|part| *part == "." || BUILT.contains(part));
        let path = parts.collect::<Vec<_>>().join("/");
        let ends = [".d.ts", ".d.mts", ".d.cts", ".js", ".mjs", ".cjs"];
        let stem = ends.iter().find_map(|end| path.strip_suffix(end)).unwrap_or(&path);
        file_or_folder(lookup, &join(&join(folder, "src"), stem))
    })
}

/// The value of the key that is the name, or else of the longest with a `*` that fits it, with
/// what the `*` stands for.
fn best_match<'v, 'n>(map: &'v Value, name: &'n str) -> Option<(&'v Value, &'n str)> {
    let fitting = map.as_object()?.iter().filter_map(|(key, value)| {
        let (start, end) = key.split_once('*')?;
        Some((value, name.strip_prefix(start)?.strip_suffix(end)?))
    });
    map.get(name).map(|value| (value, "")).or_else(|| fitting.min_by_key(|it| it.1.len()))
}

/// A package's name, and the path in it.
fn split_package(name: &str) -> (&str, &str) {
    let slash = name.match_indices('/').nth(usize::from(name.starts_with('@')));
    slash.map_or((name, ""), |(at, _)| (&name[..at], &name[at + 1..]))
}

fn strings(value: &Value) -> impl Iterator<Item = &str> {
    value.as_array().map_or(std::slice::from_ref(value), |it| it).iter().filter_map(Value::as_str)
}

/// The globs under `packages`.
fn pnpm_members(text: &str) -> impl Iterator<Item = &str> {
    let mut lines = text.trim_start_matches('\u{feff}').lines();
    let first = lines.find_map(|line| line.strip_prefix("packages:"));
    let list = first.into_iter().chain(lines.take_while(|it| !it.starts_with(char::is_alphabetic)));
    let items = list.flat_map(|line| line.split('#').next().unwrap_or_default().split(','));
    items.map(|item| item.trim_matches([' ', '-', '"', '\'', '[', ']'])).filter(|it| !it.is_empty())
}
