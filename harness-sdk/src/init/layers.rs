//! Proposes layers from the imports that a project has: of all the folders whose parts import each
//! other, the one in which most imports run one way.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use harness_code::__private::{ImportGraph, Imports, ProjectFile};
use harness_code::Source;
use ignore::{WalkBuilder, WalkState};

const MAX_TIME: Duration = Duration::from_secs(30);
const MAX_FILE_BYTES: u64 = 4 << 20;
/// A folder with more parts than this is a collection, not a stack.
const MAX_PARTS: usize = 100;
/// Imports that go one way are strays if this many times as many go the other.
const OUTNUMBERED: usize = 5;
/// Folders that are no part of the product.
const NON_PRODUCT_FOLDERS: &str = "__tests__ bench benches benchmarks doc docs e2e example examples fixtures \
    node_modules scripts site-packages spec test testdata tests third_party vendor venv";

/// How many imports go from one part of a folder to another.
type Counts<'a> = BTreeMap<(&'a str, &'a str), usize>;

/// Globs, the top layer first. There are none unless the imports show at least two layers.
pub(super) fn propose(root: &Path) -> Vec<String> {
    let Some(graph) = read(root) else { return Vec::new() };
    let mut folders: BTreeMap<&str, Counts<'_>> = BTreeMap::new();
    for (importer, imported) in graph.direct() {
        let shared = importer.split('/').zip(imported.split('/')).take_while(|(a, b)| a == b);
        let length = shared.map(|it| it.0.len() + 1).sum();
        let [from, to] =
            [importer, imported].map(|path| Some(path.get(length..)?.split_once('/')?.0));
        if let Some(parts) = from.zip(to).filter(|_| ImportGraph::is_source(imported)) {
            *folders.entry(&importer[..length]).or_default().entry(parts).or_default() += 1;
        }
    }
    let stacks = folders.iter().map(|(folder, counts)| (folder, stack(counts)));
    let Some((folder, (_, layers))) =
        stacks.filter(|it| it.1.0 > 0).min_by_key(|it| std::cmp::Reverse(it.1.0))
    else {
        return Vec::new();
    };
    let glob = |parts: Vec<&str>| {
        // A Rust module's own file lies beside its folder.
        let files = parts.iter().map(|part| format!("{part}.rs"));
        let files: Vec<_> = files.filter(|file| root.join(folder).join(file).is_file()).collect();
        match (&parts[..], files.is_empty()) {
            ([part], true) => format!("{folder}{part}/**"),
            (_, true) => format!("{folder}{{{}}}/**", parts.join(",")),
            (_, false) => format!("{folder}{{{},{}}}", parts.join(","), files.join(",")),
        }
    };
    layers.into_iter().map(glob).collect()
}

/// How many imports go down, and the layers. Parts that depend on each other share one.
fn stack<'a>(counts: &Counts<'a>) -> (usize, Vec<Vec<&'a str>>) {
    let parts: BTreeSet<_> = counts.keys().flat_map(|it| [it.0, it.1]).collect();
    if parts.len() > MAX_PARTS {
        return (0, Vec::new());
    }
    let is_stray = |from, to, count: usize| {
        counts.get(&(to, from)).is_some_and(|&back| back >= count * OUTNUMBERED)
    };
    let mut reach: BTreeMap<_, _> =
        parts.iter().map(|&part| (part, BTreeSet::from([part]))).collect();
    for (&(from, to), _) in counts.iter().filter(|(it, count)| !is_stray(it.0, it.1, **count)) {
        let below = reach[to].clone();
        reach.values_mut().filter(|it| it.contains(from)).for_each(|it| it.extend(&below));
    }
    let down = counts
        .iter()
        .filter(|((from, to), _)| reach[from].contains(to) && !reach[to].contains(from));
    let mut layers: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (part, below) in &reach {
        layers.entry((std::cmp::Reverse(below.len()), below)).or_default().push(*part);
    }
    (down.map(|it| it.1).sum(), layers.into_values().collect())
}

/// `None` if the project is too large to read in time.
fn read(root: &Path) -> Option<ImportGraph> {
    let name =
        root.canonicalize().ok()?.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let (graph, started) = (Mutex::new(ImportGraph::new(&name)), Instant::now());
    let is_product = |entry: &ignore::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_test = [".test.", ".spec.", "_test."].iter().any(|it| name.contains(it));
        let is_plain = !name.contains(['*', '?', '[', ']', '{', '}', ',', '!', '\\']);
        // Below `src/main`, a Java package may well be named `example`.
        let is_package = || entry.path().ancestors().any(|it| it.ends_with("src/main"));
        !is_test
            && is_plain
            && (NON_PRODUCT_FOLDERS.split(' ').all(|it| it != name) || is_package())
    };
    let mut walk = WalkBuilder::new(root);
    walk.require_git(false).max_filesize(Some(MAX_FILE_BYTES)).filter_entry(is_product);
    walk.build_parallel().run(|| {
        Box::new(|entry| {
            let entry = entry.ok().filter(|it| it.file_type().is_some_and(|kind| kind.is_file()));
            if let Some(path) =
                entry.as_ref().and_then(|it| it.path().strip_prefix(root).ok()?.to_str())
            {
                let file = examine(root, path).unwrap_or(ProjectFile::Other);
                graph.lock().unwrap_or_else(PoisonError::into_inner).set(path, file);
            }
            if started.elapsed() > MAX_TIME { WalkState::Quit } else { WalkState::Continue }
        })
    });
    let mut graph = graph.into_inner().ok().filter(|_| started.elapsed() <= MAX_TIME)?;
    graph.resolve();
    Some(graph)
}

fn examine(root: &Path, path: &str) -> Option<ProjectFile> {
    let text =
        || Some(encoding_rs::UTF_8.decode(&std::fs::read(root.join(path)).ok()?).0.into_owned());
    match (ImportGraph::is_source(path), ImportGraph::is_manifest(path)) {
        (true, _) => Some(ProjectFile::Code(Imports::of(&Source::parse(path, &text()?).ok()?))),
        (_, true) => text().map(ProjectFile::Manifest),
        _ => None,
    }
}
