//! Finds a project's garbage with no model, and has an agent mend it.
//!
//! Each file is parsed once, on all cores, and only a digest of it is kept. Names are matched by
//! their spelling, so wherever a use or a meaning cannot be ruled out the sweep says nothing.

// `files` lists the project, and `scan` makes the digests. `unused` and `stale` (with `docs`) search
// them here, while imports, clones and patterns are `harness-code`'s work. `baseline` sets known
// findings aside. `fix` gives the others to an agent, and `fix_check` judges what it did.

mod baseline;
mod docs;
mod error;
mod files;
mod finding;
mod fix;
mod fix_check;
mod mentions;
mod paths;
mod scan;
mod stale;
mod unused;

use std::collections::BTreeSet;
use std::path::PathBuf;

use harness_code::__private::{Cycle, Duplicate, ImportGraph, Violation, clones};
use harness_sdk::__private::compile;
use harness_sdk::Constraints;
use serde::Serialize;

pub use baseline::Baseline;
pub use error::SweepError;
use files::{Listing, Origin};
pub use finding::{Finding, Kind, Place, Report, Skipped};
pub use fix::{Fix, Fixer};
use scan::{FileDigest, ScanDepth};

/// One of a project's files importing another. The paths start from the project's folder.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Import {
    /// The file that has the import.
    pub importer: String,
    /// The file that it leads to.
    pub imported: String,
}

/// The direct imports between a project's files.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ImportList {
    /// Sorted, and each once.
    pub imports: Vec<Import>,
    /// What could not be read or resolved.
    pub skipped: Skipped,
}

/// A search of one folder for broken constraints, import cycles, duplicates, unused definitions
/// and stale docs.
///
/// Its methods block for seconds on a large project, so async code should call them on a blocking thread.
#[derive(Clone, Debug)]
pub struct Sweep {
    folder: PathBuf,
    constraints: Constraints,
    excluded: Vec<String>,
    baseline: Baseline,
}

impl Sweep {
    /// A sweep of `folder`, with no constraints and no baseline.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        let (constraints, excluded, baseline) = Default::default();
        Self { folder: folder.into(), constraints, excluded, baseline }
    }

    /// Sets the layers and patterns to check. [`read_constraints`](harness_sdk::CodingAgent::read_constraints)
    /// gives those in the settings.
    pub fn constraints(self, constraints: Constraints) -> Self {
        Self { constraints, ..self }
    }

    /// Treats the files that match a line in the syntax of `.gitignore` as vendored.
    pub fn exclude(mut self, glob: impl Into<String>) -> Self {
        self.excluded.push(glob.into());
        self
    }

    /// Sets the findings that are known, and so are not reported.
    pub fn baseline(self, baseline: Baseline) -> Self {
        Self { baseline, ..self }
    }

    /// Reads the project, and lists what is wrong with it.
    pub fn run(&self) -> Result<Report, SweepError> {
        let rules = compile(&self.constraints)?;
        let listing = Listing::of(&self.folder, &self.excluded)?;
        let mut files = scan::all(&listing, ScanDepth::Everything(&rules.patterns));
        let graph = graph(&listing, &mut files);
        let own: Vec<_> = files.iter().filter(|file| file.origin == Origin::Own).collect();
        let own_files: BTreeSet<_> = own.iter().map(|file| file.path.to_owned()).collect();
        let is_own = |path: &str| own_files.contains(path);

        let mut findings = duplicates(&own);
        let violations = rules.layers.violations(&graph);
        let violations = violations.iter().filter(|violation| is_own(&violation.path));
        findings.extend(violations.map(|violation| violation_finding(Kind::Layer, violation)));
        let matches = own.iter().flat_map(|file| &file.matches);
        findings.extend(matches.map(|violation| violation_finding(Kind::Pattern, violation)));
        let counts = |path: &str| is_own(path) && !rules.layers.excludes(path);
        findings.extend(graph.cycles().iter().filter_map(|cycle| cycle_finding(cycle, counts)));
        findings.extend(unused::find(&files));
        findings.extend(stale::find(&listing, &files));
        findings.sort_by(|a, b| (a.kind, &a.path, a.line).cmp(&(b.kind, &b.path, b.line)));

        let paths: Vec<_> = files.iter().map(|file| file.path).collect();
        let mut warnings = rules.layers.unmatched(&paths);
        warnings.extend(rules.patterns.unmatched(&paths));
        warnings.extend(listing.warnings.iter().cloned());
        let (findings, known) = self.baseline.split_new_and_known(findings);
        Ok(Report { findings, known, skipped: skipped(&files, &graph), warnings, own_files })
    }

    /// Lists the imports alone. Those of types count, and so do those of generated and vendored files.
    pub fn imports(&self) -> Result<ImportList, SweepError> {
        let listing = Listing::of(&self.folder, &self.excluded)?;
        let mut files = scan::all(&listing, ScanDepth::Imports);
        let graph = graph(&listing, &mut files);
        let imports = graph.direct().into_iter().map(|(importer, imported)| Import {
            importer: importer.into(),
            imported: imported.into(),
        });
        let skipped = Skipped { generated_or_vendored: 0, ..skipped(&files, &graph) };
        Ok(ImportList { imports: imports.collect(), skipped })
    }

    async fn run_on_blocking_thread(&self) -> Result<Report, SweepError> {
        let sweep = self.clone();
        let swept = tokio::task::spawn_blocking(move || sweep.run()).await;
        swept.map_err(|error| SweepError::file(&self.folder)(error.into()))?
    }
}

fn graph(listing: &Listing, files: &mut [FileDigest<'_>]) -> ImportGraph {
    let mut graph =
        ImportGraph::new(&listing.root.file_name().unwrap_or_default().to_string_lossy());
    for file in files {
        graph.set(file.path, file.take_imports());
    }
    graph.resolve();
    graph
}

fn skipped(files: &[FileDigest<'_>], graph: &ImportGraph) -> Skipped {
    let unparsed = files.iter().filter(|file| file.is_unparsed).map(|file| file.path.to_owned());
    let foreign = files.iter().filter(|file| file.origin != Origin::Own && file.is_code);
    Skipped {
        unparsed: unparsed.collect(),
        unresolved_imports: graph.unresolved(),
        generated_or_vendored: foreign.count(),
    }
}

fn violation_finding(kind: Kind, violation: &Violation) -> Finding {
    let Violation { path, line, end_line, message, rule, subject, .. } = violation;
    // Matched code may be long, and is no business of a baseline.
    let subject = match kind {
        Kind::Pattern => format!("{:016x}", mentions::hash(&format!("{rule}\n{subject}"))),
        _ => subject.clone(),
    };
    Finding::new(kind, Place::new(path, *line..=*end_line), message.clone(), vec![subject])
}

fn cycle_finding(cycle: &Cycle, counts: impl Fn(&str) -> bool) -> Option<Finding> {
    let mut steps = cycle.steps.iter().map(|(path, line)| Place::new(path, *line..=*line));
    let first = steps.next().filter(|first| counts(&first.path))?;
    let finding = Finding::new(Kind::Cycle, first, cycle.message(), cycle.files.clone());
    Some(Finding { others: steps.collect(), ..finding })
}

fn duplicates(files: &[&FileDigest<'_>]) -> Vec<Finding> {
    let found = clones(&files.iter().map(|file| &file.tokens).collect::<Vec<_>>());
    let findings = found.into_iter().map(|Duplicate { file, lines, copies }| {
        let message = format!(
            "this code stands again in {}{}; keep one, and use it everywhere",
            if copies.len() == 1 { "one place".into() } else { format!("{} places", copies.len()) },
            if copies.iter().any(|copy| copy.is_renamed) { ", with other names" } else { "" },
        );
        let marks = copies.iter().map(|copy| {
            copy.marks.iter().map(|mark| format!("{mark:08x}")).collect::<Vec<_>>().join(" ")
        });
        let first = Place::new(files[file].path, lines);
        let finding = Finding::new(Kind::Duplicate, first, message, marks.collect());
        let others = copies.into_iter().map(|copy| Place::new(files[copy.file].path, copy.lines));
        Finding { others: others.collect(), ..finding }
    });
    findings.collect()
}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/command/sweep.md")]
struct Manual;
