//! Times the graph of a project's imports: `cargo bench -p harness-code --bench imports -- FOLDER`.
//! With `--edges` it prints each importer and what it imports, to compare with other tools.

use std::path::Path;
use std::time::Instant;

use harness_code::__private::{ImportGraph, Imports, ProjectFile};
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
    Ok(())
}
