//! The crates of a project, from its `Cargo.toml` files.

use std::collections::{BTreeMap, HashMap};

use toml::de::{DeTable, DeValue};

use super::{folders_around, join, nearest, parent};

/// Each manifest, by its folder.
#[derive(Default)]
pub(super) struct Crates(BTreeMap<String, Manifest>);

#[derive(Default)]
struct Manifest {
    /// The library's name in code, and its root file.
    library: Option<(String, String)>,
    /// By their names in code, each with its folder unless it comes from elsewhere. Those that a
    /// member takes from its workspace are in the workspace's manifest only.
    dependencies: HashMap<String, Option<String>>,
}

impl Crates {
    pub(super) fn new<'a>(files: impl Iterator<Item = (&'a String, &'a String)>) -> Self {
        let read = |(path, text): (&String, &String)| {
            Some((parent(path).to_owned(), Manifest::new(parent(path), text)?))
        };
        Self(files.filter_map(read).collect())
    }

    pub(super) fn libraries(&self) -> impl Iterator<Item = &(String, String)> {
        self.0.values().filter_map(|manifest| manifest.library.as_ref())
    }

    /// The root file of the crate that `importer` knows by this name, if it is in the project.
    pub(super) fn root_of(&self, name: &str, importer: &str) -> Option<&str> {
        let mut around = folders_around(importer).filter_map(|folder| self.0.get(folder));
        match around.find_map(|manifest| manifest.dependencies.get(name)) {
            Some(folder) => Some(&self.0.get(folder.as_ref()?)?.library.as_ref()?.1),
            None => nearest(self.libraries().filter(|it| it.0 == name).map(|it| &*it.1), importer),
        }
    }
}

impl Manifest {
    fn new(folder: &str, text: &str) -> Option<Self> {
        let all =
            DeValue::Table(DeTable::parse(text.trim_start_matches('\u{feff}')).ok()?.into_inner());
        let text = |value, keys| at(value, keys).and_then(DeValue::as_str);
        let name = text(&all, "lib name").or(text(&all, "package name"));
        let root = join(folder, text(&all, "lib path").unwrap_or("src/lib.rs"));
        let mut manifest =
            Self { library: name.map(|name| (name.replace('-', "_"), root)), ..Self::default() };
        let targets = entries(at(&all, "target")).map(|target| target.1);
        for part in [&all].into_iter().chain(at(&all, "workspace")).chain(targets) {
            let lists = ["dependencies", "dev-dependencies", "build-dependencies"].into_iter();
            for (name, dependency) in lists.flat_map(|list| entries(at(part, list))) {
                if at(dependency, "workspace").is_none() {
                    let folder = text(dependency, "path").map(|path| join(folder, path));
                    manifest.dependencies.insert(name.replace('-', "_"), folder);
                }
            }
        }
        Some(manifest)
    }
}

/// The value under some keys, which have spaces between them.
fn at<'a, 'i>(value: &'a DeValue<'i>, keys: &str) -> Option<&'a DeValue<'i>> {
    keys.split(' ').try_fold(value, |value, key| Some(value.get(key)?.get_ref()))
}

fn entries<'a, 'i>(
    table: Option<&'a DeValue<'i>>,
) -> impl Iterator<Item = (&'a str, &'a DeValue<'i>)> {
    let entries = table.and_then(DeValue::as_table).into_iter().flatten();
    entries.map(|(key, value)| (&**key.get_ref(), value.get_ref()))
}
