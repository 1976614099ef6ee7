//! Files that import each other in a cycle.
//!
//! A tangle is a set of files that all reach each other. It may hold countless cycles, so one stands
//! for it. Imports that the built program lacks, such as those of types, make no cycle.

use std::collections::{BTreeMap, HashMap, VecDeque};

use super::{FileId, ImportGraph};

/// The most files of a cycle that a message names.
const MAX_NAMED: usize = 12;

/// A cycle of imports.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cycle {
    /// Each file, with the line on which it imports the next. The last imports the first.
    pub steps: Vec<(String, usize)>,
    /// All the files of its tangle, sorted.
    pub files: Vec<String>,
}

impl Cycle {
    /// The cycle and its cure.
    pub fn message(&self) -> String {
        let mut ring: Vec<_> = self.steps.iter().take(MAX_NAMED).map(|step| &*step.0).collect();
        ring.extend((self.steps.len() > MAX_NAMED).then_some("..."));
        ring.extend(self.steps.first().map(|step| &*step.0));
        format!(
            "import cycle: {}. Move what these files share into a file that imports none of them, or pass it in as an argument",
            ring.join(" -> ")
        )
    }
}

/// For each file, the files that it imports, each with the line.
type Links = Vec<Vec<(FileId, usize)>>;

impl ImportGraph {
    /// One cycle for each tangle, from its first file.
    pub fn cycles(&self) -> Vec<Cycle> {
        self.new_cycles(|_, _| false, |_| 0)
    }

    /// The imports that are part of a cycle.
    pub fn tangled(&self) -> Vec<(&str, &str)> {
        let links = self.tangled_links().0.into_iter().enumerate();
        let pairs = links.flat_map(|(from, links)| links.into_iter().map(move |it| (from, it.0)));
        pairs.map(|(from, to)| (self.path(from), self.path(to))).collect()
    }

    /// One cycle for each tangle that joins files which the old imports alone do not. It starts with
    /// a new import if it can, in the file with the highest `recency`.
    pub fn new_cycles(
        &self,
        is_old: impl Fn(&str, &str) -> bool,
        recency: impl Fn(&str) -> u64,
    ) -> Vec<Cycle> {
        let (links, tangle) = self.tangled_links();
        let mut old = links.clone();
        for (from, links) in old.iter_mut().enumerate() {
            links.retain(|&(to, _)| is_old(self.path(from), self.path(to)));
        }
        let old_tangle = tangles(&old);
        let mut members: BTreeMap<usize, Vec<FileId>> = BTreeMap::new();
        for file in self.ids().filter(|&file| !links[file].is_empty()) {
            members.entry(tangle[file]).or_default().push(file);
        }
        let cycle = |members: Vec<FileId>| {
            let all =
                members.iter().flat_map(|&from| links[from].iter().map(move |it| (from, *it)));
            let (from, (to, line)) = all
                .filter(|(from, (to, _))| old_tangle[*from] != old_tangle[*to])
                .min_by_key(|(from, link)| {
                    let (path, is_old) = (self.path(*from), old[*from].contains(link));
                    (is_old, std::cmp::Reverse(recency(path)), path, link.1)
                })?;
            let steps = [(from, line)].into_iter().chain(shortest_path(&links, to, from));
            let mut files: Vec<String> = members.iter().map(|&it| self.path(it).into()).collect();
            files.sort();
            Some(Cycle {
                steps: steps.map(|(it, line)| (self.path(it).into(), line)).collect(),
                files,
            })
        };
        let mut cycles: Vec<_> = members.into_values().filter_map(cycle).collect();
        cycles.sort_by(|a, b| a.steps.cmp(&b.steps));
        cycles
    }

    /// The links inside tangles, and each file's tangle.
    fn tangled_links(&self) -> (Links, Vec<usize>) {
        let of = |from| {
            let edges = self.edges(from).iter().filter(|edge| self.can_form_cycle(from, edge));
            edges.map(|edge| (edge.to, self.import(from, edge.import).line)).collect()
        };
        let mut links: Links = self.ids().map(of).collect();
        let tangle = tangles(&links);
        for (from, links) in links.iter_mut().enumerate() {
            links.retain(|&(to, _)| tangle[to] == tangle[from]);
            links.sort_by_key(|&(to, line)| (self.path(to), line));
            links.dedup_by_key(|link| link.0);
        }
        (links, tangle)
    }
}

/// The steps from `start` to `goal`, without the goal.
fn shortest_path(links: &Links, start: FileId, goal: FileId) -> Vec<(FileId, usize)> {
    let (mut came_by, mut queue) = (HashMap::new(), VecDeque::from([start]));
    while let Some(from) = queue.pop_front().filter(|&file| file != goal) {
        for &(to, line) in links[from].iter().filter(|link| link.0 != start) {
            came_by.entry(to).or_insert_with(|| {
                queue.push_back(to);
                (from, line)
            });
        }
    }
    let back = std::iter::successors(came_by.get(&goal), |step| came_by.get(&step.0));
    let mut trail: Vec<_> = back.copied().collect();
    trail.reverse();
    trail
}

/// Numbers the strongly connected components, by Tarjan's method with a stack of its own.
fn tangles(links: &Links) -> Vec<usize> {
    const NONE: usize = usize::MAX;
    let [mut order, mut lowest, mut tangle] = [(); 3].map(|()| vec![NONE; links.len()]);
    let (mut open, mut trail, mut count) = (Vec::new(), Vec::new(), 0);
    for start in 0..links.len() {
        trail.extend((order[start] == NONE).then_some((start, 0)));
        while let Some((file, next)) = trail.pop() {
            if order[file] == NONE {
                (order[file], lowest[file]) = (count, count);
                count += 1;
                open.push(file);
            }
            match links[file].get(next) {
                Some(&(to, _)) if order[to] == NONE => trail.extend([(file, next), (to, 0)]),
                Some(&(to, _)) => {
                    if tangle[to] == NONE {
                        lowest[file] = lowest[file].min(lowest[to]);
                    }
                    trail.push((file, next + 1));
                }
                None if lowest[file] == order[file] => {
                    while let Some(member) = open.pop_if(|member| order[*member] >= order[file]) {
                        tangle[member] = file;
                    }
                }
                None => {}
            }
        }
    }
    tangle
}
