//! Times the graph of a project's imports: `cargo bench -p harness-code --bench imports -- FOLDER`.
//! With `--edges` it prints each importer and what it imports, to compare with other tools. With
//! `--edits` it times what the guards compute after an edit.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Instant;

use harness_code::__private::{
    ImportGraph, Imports, LayerRules, Layers, PatternRule, Patterns, ProjectFile,
};
use harness_code::Source;

fn main() -> std::io::Result<()> {
    let folder = std::env::args().skip(1).find(|it| !it.starts_with('-')).unwrap_or("..".into());
    let root = Path::new(&folder).canonicalize()?;
    let mut graph = ImportGraph::new(&root.file_name().unwrap_or_default().to_string_lossy());
    let (started, mut queue, mut lines) = (Instant::now(), vec![root.clone()], 0);
    while let Some(folder) = queue.pop() {
        for entry in folder.read_dir()? {
            let entry = entry?;
            let full = entry.path();
            if entry.file_type()?.is_dir() {
                let is_ours =
                    ![".git", "node_modules", "target"].iter().any(|it| full.ends_with(it));
                queue.extend(is_ours.then_some(full));
                continue;
            }
            let path = full.strip_prefix(&root).unwrap_or(&full).to_string_lossy();
            let text = || std::fs::read_to_string(&full).unwrap_or_default();
            let file = if ImportGraph::is_manifest(&path) {
                ProjectFile::Manifest(text())
            } else if ImportGraph::is_source(&path) {
                let text = text();
                lines += text.lines().count();
                let source = Source::parse(&*path, &text);
                source.map_or(ProjectFile::Other, |source| ProjectFile::Code(Imports::of(&source)))
            } else {
                ProjectFile::Other
            };
            graph.set(&path, file);
        }
    }
    let parsed = started.elapsed();
    graph.resolve();
    let resolved = started.elapsed() - parsed;
    let (edges, unresolved, cycles) = (graph.direct(), graph.unresolved(), graph.cycles().len());
    eprintln!("{lines} lines read in {parsed:.2?} and resolved in {resolved:.2?}");
    eprintln!("{} edges, {unresolved} unresolved, {cycles} cycles", edges.len());
    if std::env::args().any(|it| it == "--edges") {
        edges.iter().for_each(|(importer, imported)| println!("{importer}\t{imported}"));
    }
    if std::env::args().any(|it| it == "--edits") {
        time_edits(&root, &mut graph)?;
    }
    Ok(())
}

/// Times what the guards do after an edit, for 200 files. Each folder two levels down is a layer.
fn time_edits(root: &Path, graph: &mut ImportGraph) -> std::io::Result<()> {
    let importers: BTreeSet<String> = graph.direct().iter().map(|it| it.0.into()).collect();
    let folders = importers.iter().filter_map(|it| Some(&it[..it.match_indices('/').nth(1)?.0]));
    let order = BTreeSet::from_iter(folders).into_iter().map(|it| vec![it.into()]).collect();
    let layers = Layers::new(&[LayerRules { order, ..LayerRules::default() }]);
    let matcher = serde_json::json!({"rule": {"pattern": "print($$$)"}});
    let rule = PatternRule { matcher, message: "No.".into(), ..PatternRule::default() };
    let (layers, patterns) =
        (layers.expect("the names are plain"), Patterns::new(&[rule]).expect("it is whole"));
    let (mut times, mut found) = (Vec::new(), 0);
    for path in importers.iter().step_by(importers.len().div_ceil(200).max(1)) {
        let text = std::fs::read_to_string(root.join(path))?;
        graph.remove(path);
        let started = Instant::now();
        let source = Source::parse(path, &text).map_err(std::io::Error::other)?;
        graph.set(path, ProjectFile::Code(Imports::of(&source)));
        graph.resolve();
        found = patterns.violations(path, &source).len()
            + layers.violations_and_detours(graph, &Default::default()).len()
            + graph.new_cycles(|_, _| true, |_| 0).len();
        times.push(started.elapsed());
    }
    times.sort();
    let at = |percent: usize| times.get(times.len() * percent / 100).copied().unwrap_or_default();
    eprintln!("an edit: median {:.1?}, 90% within {:.1?}, with {found} violations", at(50), at(90));
    Ok(())
}
