//! What a project's `package.json`, `tsconfig.json` and `pnpm-workspace.yaml` files say.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::Value;

use super::{file_name, folders_around, join, nearest, parent};
use crate::rules::globs::Globs;

#[derive(Default)]
pub(super) struct Packages {
    /// Each `package.json`, by its folder.
    pub(super) packages: HashMap<String, Value>,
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
    pub(super) fn folder_of(&self, name: &str, importer: &str) -> Option<String> {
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

/// The value of the key that is the name, or else of the longest with a `*` that fits it, with
/// what the `*` stands for.
pub(super) fn best_match<'v, 'n>(map: &'v Value, name: &'n str) -> Option<(&'v Value, &'n str)> {
    let fitting = map.as_object()?.iter().filter_map(|(key, value)| {
        let (start, end) = key.split_once('*')?;
        Some((value, name.strip_prefix(start)?.strip_suffix(end)?))
    });
    map.get(name).map(|value| (value, "")).or_else(|| fitting.min_by_key(|it| it.1.len()))
}

/// A package's name, and the path in it.
pub(super) fn split_package(name: &str) -> (&str, &str) {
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
