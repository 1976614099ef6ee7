//! Imports that go up through the layers, or that are forbidden.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use super::globs::Globs;
use super::{Forbidden, LayerRules, Violation};
use crate::imports::{Family, FileId, Import, ImportGraph, Kind, file_name, parent};

/// Rules for imports, ready to judge.
pub struct Layers(Vec<RuleSet>);

/// One set of rules.
struct RuleSet {
    layers: Vec<Layer>,
    /// The order, as messages give it.
    order: String,
    bans: Vec<Ban>,
    exclude: Globs,
}

struct Layer {
    name: String,
    row: usize,
    globs: Globs,
}

struct Ban {
    rule: Forbidden,
    from: Globs,
    files: Globs,
}

/// Checks one project's imports against one set of rules.
struct Checker<'a> {
    rule_set: &'a RuleSet,
    graph: &'a ImportGraph,
    moved: &'a BTreeMap<String, String>,
    /// By file.
    layers: Vec<Option<&'a Layer>>,
    found: Vec<Violation>,
}

impl Layers {
    /// The error says which glob or rule is malformed.
    pub fn new(rules: &[LayerRules]) -> Result<Self, String> {
        rules.iter().map(RuleSet::new).collect::<Result<_, _>>().map(Self)
    }

    /// Whether there is no rule.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A warning for each layer or rule that no source file falls under.
    pub fn unmatched(&self, paths: &[&str]) -> Vec<String> {
        let sources = || paths.iter().filter(|path| ImportGraph::is_source(path));
        let mut warnings = Vec::new();
        for rule_set in &self.0 {
            let used: HashSet<_> =
                sources().filter_map(|it| Some(&rule_set.layer_of(it)?.name)).collect();
            let unused = rule_set.layers.iter().filter(|layer| !used.contains(&layer.name));
            warnings.extend(
                unused.map(|layer| format!("the layer {} matches no source file", layer.name)),
            );
            for Ban { rule, .. } in
                rule_set.bans.iter().filter(|ban| !sources().any(|it| ban.from.matches(it)))
            {
                let (from, import) = (rule.from.join(", "), rule.import.join(", "));
                warnings
                    .push(format!("{from}, which may not import {import}, matches no source file"));
            }
        }
        warnings
    }

    /// Whether some rules leave a file alone.
    pub fn excludes(&self, path: &str) -> bool {
        !self.is_empty() && self.0.iter().all(|rule_set| rule_set.exclude.matches(path))
    }

    /// The imports that break a rule, sorted.
    pub fn violations(&self, graph: &ImportGraph) -> Vec<Violation> {
        self.run_checks(graph, &BTreeMap::new(), |checker| checker.direct())
    }

    /// Those, and the ways around the rules: names that are made at run time, and imports by way of
    /// files in no layer. `moved` has files' former paths, whose rules stay with a file that has
    /// left every layer.
    pub fn violations_and_detours(
        &self,
        graph: &ImportGraph,
        moved: &BTreeMap<String, String>,
    ) -> Vec<Violation> {
        self.run_checks(graph, moved, |checker| {
            checker.direct();
            checker.computed();
            checker.rule_set.layers.iter().for_each(|layer| checker.detours_from(layer));
        })
    }

    fn run_checks(
        &self,
        graph: &ImportGraph,
        moved: &BTreeMap<String, String>,
        check: impl Fn(&mut Checker<'_>),
    ) -> Vec<Violation> {
        let mut found = Vec::new();
        for rule_set in &self.0 {
            let of = |path| rule_set.layer_of(path).or_else(|| rule_set.layer_of(moved.get(path)?));
            let layers = graph.ids().map(|file| of(graph.path(file))).collect();
            let mut checker = Checker { rule_set, graph, moved, layers, found };
            check(&mut checker);
            found = checker.found;
        }
        found.sort();
        found.dedup_by(|a, b| {
            (&a.path, a.line, &a.rule, &a.subject) == (&b.path, b.line, &b.rule, &b.subject)
        });
        found
    }
}

impl RuleSet {
    fn new(rules: &LayerRules) -> Result<Self, String> {
        let mut layers: Vec<Layer> = Vec::new();
        for (row, names) in rules.order.iter().enumerate() {
            for name in names {
                if layers.iter().any(|layer| layer.name == *name) {
                    return Err(format!("the layer {name} is listed twice"));
                }
                layers.push(Layer { name: name.clone(), row, globs: Globs::new([name])? });
            }
        }
        // Where two match a file, the one that spells out more of its path has it.
        layers
            .sort_by_key(|it| std::cmp::Reverse(it.name.find(['*', '?']).unwrap_or(it.name.len())));
        let ban = |rule: &Forbidden| {
            if rule.import.is_empty() {
                return Err("a forbidden import names nothing to forbid".to_owned());
            }
            let (from, files) = (Globs::or_all(&rule.from)?, Globs::new(&rule.import)?);
            Ok(Ban { rule: rule.clone(), from, files })
        };
        let rows: Vec<_> = rules.order.iter().map(|row| row.join(" | ")).collect();
        Ok(Self {
            layers,
            order: rows.join(" > "),
            bans: rules.forbid.iter().map(ban).collect::<Result<_, _>>()?,
            exclude: Globs::new(&rules.exclude)?,
        })
    }

    fn layer_of(&self, path: &str) -> Option<&Layer> {
        self.layers.iter().find(|layer| layer.globs.matches(path))
    }

    /// The rule that an import from one layer of another breaks, and the cure.
    fn objection(&self, from: &Layer, to: &Layer) -> String {
        let (own, other, order) = (&from.name, &to.name, &self.order);
        let side = if from.row == to.row { "beside" } else { "above" };
        format!(
            "the layer {own} may not import {other}, which is {side} it (layers: {order}). Move the code that it needs down to a layer that it may import, or have the caller pass it in"
        )
    }
}

impl Layer {
    fn may_import(&self, other: &Self) -> bool {
        other.row > self.row || std::ptr::eq(self, other)
    }
}

impl Ban {
    /// The forbidden module that an import names, or names a part of.
    fn module_in(&self, import: &Import) -> Option<&str> {
        let name = import.name.trim_start_matches(['<', ':']).trim_start_matches("node:");
        let name = if name.contains("::") { name.into() } else { name.replace(':', ".") };
        let is_dotted = !import.name.contains('/');
        self.rule.import.iter().map(String::as_str).find(|module| {
            let rest = name.strip_prefix(module.trim_start_matches("node:"));
            rest.is_some_and(|it| {
                it.is_empty() || it.starts_with([':', '/']) || is_dotted && it.starts_with('.')
            })
        })
    }

    fn objection(&self, what: &str) -> String {
        let from = if self.rule.from.is_empty() {
            "this project".into()
        } else {
            self.rule.from.join(", ")
        };
        let cure = match self.rule.message.trim() {
            "" => "Remove the import, and reach what it gave through code that may import it",
            message => message,
        };
        format!("imports {what}, but {from} may not import {}. {cure}", self.rule.import.join(", "))
    }
}

impl<'a> Checker<'a> {
    /// The source files that the rules apply to.
    fn importers(&self) -> Vec<FileId> {
        let is_code = |file: &FileId| self.graph.imports(*file).is_some();
        self.graph.ids().filter(is_code).filter(|&file| !self.is_excluded(file)).collect()
    }

    fn is_excluded(&self, file: FileId) -> bool {
        let (path, exclude) = (self.graph.path(file), &self.rule_set.exclude);
        exclude.matches(path) && self.moved.get(path).is_none_or(|former| exclude.matches(former))
    }

    fn bans_on(&self, file: FileId) -> Vec<&'a Ban> {
        let path = self.graph.path(file);
        let former = self.moved.get(path).filter(|_| self.rule_set.layer_of(path).is_none());
        let holds =
            |ban: &&Ban| ban.from.matches(path) || former.is_some_and(|it| ban.from.matches(it));
        self.rule_set.bans.iter().filter(holds).collect()
    }

    fn add(&mut self, file: FileId, import: &Import, rule: String, subject: &str, message: String) {
        self.found.push(Violation {
            path: self.graph.path(file).into(),
            line: import.line,
            end_line: import.line,
            message,
            rule,
            subject: subject.into(),
            context: import.name.clone(),
        });
    }

    fn direct(&mut self) {
        let graph = self.graph;
        let mut is_banned = HashMap::new();
        for file in self.importers() {
            let Some(imports) = graph.imports(file) else { continue };
            let bans = self.bans_on(file);
            let ban_name = |ban: &Ban| format!("forbid {}", ban.rule.import.join(" "));
            for edge in graph.edges(file) {
                let (import, path) = (&imports.list[edge.import], graph.path(edge.to));
                let what = if imports.family == Family::Go { parent(path) } else { path };
                if let (Some(from), Some(to)) = (self.layers[file], self.layers[edge.to])
                    && !from.may_import(to)
                    && !holds_as_module(graph.path(file), import, path)
                {
                    let message =
                        format!("imports {what}, but {}", self.rule_set.objection(from, to));
                    self.add(file, import, format!("layer {}", to.name), what, message);
                }
                for &ban in bans.iter().filter(|ban| ban.module_in(import).is_none()) {
                    let known = is_banned.entry((std::ptr::from_ref(ban), edge.to));
                    // Files that may not be imported can still import each other.
                    if *known.or_insert_with(|| ban.files.matches(path))
                        && import.kind != Kind::Module
                        && !ban.files.matches(graph.path(file))
                    {
                        self.add(file, import, ban_name(ban), what, ban.objection(what));
                    }
                }
            }
            for (ban, import) in
                bans.iter().flat_map(|ban| imports.list.iter().map(move |it| (ban, it)))
            {
                if let Some(module) = ban.module_in(import) {
                    self.add(file, import, ban_name(ban), module, ban.objection(module));
                }
            }
        }
    }

    fn computed(&mut self) {
        let (graph, rule_set) = (self.graph, self.rule_set);
        for file in graph.ids().filter(|&file| !graph.computed(file).is_empty()) {
            let is_limited = |from: &&Layer| !rule_set.layers.iter().all(|to| from.may_import(to));
            let (layer, bans) = (self.layers[file].filter(is_limited), self.bans_on(file));
            for (index, folder) in graph.computed(file) {
                let inside = folder.as_ref().map(|folder| format!("{folder}/_"));
                let to = inside.as_ref().and_then(|path| rule_set.layer_of(path));
                let may_go_up = layer.is_some_and(|from| to.is_none_or(|to| !from.may_import(to)));
                let may_be_banned =
                    bans.iter().any(|ban| inside.as_ref().is_none_or(|it| ban.files.matches(it)));
                if (may_go_up || may_be_banned) && !self.is_excluded(file) {
                    let message = "imports a name that is made at run time, which the rules for this file's imports cannot be checked against. Write the module's name out, or have the caller pass in what is needed";
                    let subject = folder.as_deref().unwrap_or_default();
                    self.add(
                        file,
                        graph.import(file, *index),
                        "computed".into(),
                        subject,
                        message.into(),
                    );
                }
            }
        }
    }

    /// Each file in no layer through which `from` reaches a layer that it may not import.
    fn detours_from(&mut self, from: &Layer) {
        let graph = self.graph;
        let is_inside = |file: &FileId| self.layers[*file].is_some_and(|it| std::ptr::eq(it, from));
        let mut queue: VecDeque<_> =
            graph.ids().filter(is_inside).filter(|&it| !self.is_excluded(it)).collect();
        let (mut came_from, mut reported) = (HashMap::new(), HashSet::new());
        while let Some(file) = queue.pop_front() {
            for edge in graph.edges(file) {
                let import = graph.import(file, edge.import);
                // What such a file passes on is followed name by name.
                let is_rust_hub =
                    matches!(file_name(graph.path(edge.to)), "lib.rs" | "main.rs" | "mod.rs");
                match self.layers[edge.to] {
                    None if is_rust_hub || import.kind == Kind::Module => {}
                    None => {
                        came_from.entry(edge.to).or_insert_with(|| {
                            queue.push_back(edge.to);
                            file
                        });
                    }
                    Some(to) if self.layers[file].is_some() || from.may_import(to) => {}
                    Some(to) if reported.insert((file, &to.name)) => {
                        let back =
                            std::iter::successors(Some(file), |it| came_from.get(it).copied());
                        let mut chain: Vec<_> =
                            [edge.to].into_iter().chain(back).map(|it| graph.path(it)).collect();
                        chain.reverse();
                        let message = format!(
                            "is in no layer, and makes the chain of imports {}, but {}",
                            chain.join(" -> "),
                            self.rule_set.objection(from, to)
                        );
                        self.add(
                            file,
                            import,
                            format!("detour {} {}", from.name, to.name),
                            "",
                            message,
                        );
                    }
                    Some(_) => {}
                }
            }
        }
    }
}

/// Whether an import is the `mod` item that Rust needs for a file in the importer's own folders.
fn holds_as_module(importer: &str, import: &Import, imported: &str) -> bool {
    import.kind == Kind::Module && imported.starts_with(parent(importer))
}
