//! Ranks other files' definitions by how likely their names are to be typed at the cursor.
//!
//! Each sign of use has a weight, and their sum is a logarithm of the odds. The weights are those of
//! a softmax regression on the call holes of five projects, which the manual names. The last alone
//! is a guess, since no such hole has a name that several files define.

use std::path::Path;

use harness_code::__private::{DocumentId, Scores, Terms};
use rustc_hash::FxHashMap;

use super::query::{LocalUsage, Query, shortened};
use crate::index::file::{File, Name, mentions};
use crate::index::per_language::{LanguageIndex, Part};

/// Each `BY_` constant is the most candidates that one way of finding them may bring.
const BY_SIGNATURE: usize = 100;
/// How many definitions of one name are candidates. A name such as `new` has many more.
const BY_NAME: usize = 8;
const BY_OWNER: usize = 200;
const BY_FILE: usize = 1_500;
const MAX_CANDIDATES: usize = 4_000;
const RANKED: usize = 600;

/// What the windows that are like the cursor's code say of a name.
#[derive(Clone, Copy, Default)]
struct Votes {
    named: f32,
    called: f32,
    /// How much the lines around one of its calls are like those around the cursor.
    same_place: f32,
}

/// How a file stands to the cursor's.
#[derive(Clone, Copy)]
struct FileRelation {
    is_imported: bool,
    is_beside: bool,
    /// As `cart` is to `test_cart`.
    is_namesake: bool,
    /// How many of its definitions the cursor's file names, as a logarithm.
    used: f32,
}

struct Ranker<'a> {
    index: &'a LanguageIndex,
    path: &'a str,
    imported: &'a [&'a str],
    uses: FxHashMap<Name, LocalUsage>,
    votes: FxHashMap<Name, Votes>,
    terms: &'a Terms,
    scores: Scores<'a, Part>,
    best_score: f32,
}

/// The best first, by odds for each character that it takes.
pub(super) fn likeliest<'a>(
    index: &'a LanguageIndex,
    path: &str,
    imported: &[&str],
    query: &Query<'_>,
    neighbours: &[(&Part, f32)],
) -> Vec<&'a Part> {
    let scores = index.signatures.scores(&query.terms);
    let own = index.files.get(path).map_or(&[][..], |own| &own.signatures);
    let matching = scores.best(BY_SIGNATURE, own);
    let ranker = Ranker {
        index,
        path,
        imported,
        uses: query.uses(),
        votes: votes(query, neighbours),
        terms: &query.terms,
        best_score: matching.first().map_or(1.0, |(_, score)| *score),
        scores,
    };
    let mut relations = FxHashMap::default();
    let mut ranked = Vec::new();
    for id in ranker.candidates(&matching) {
        let Some(part) = index.signatures.get(id).filter(|it| it.file.path != path) else {
            continue;
        };
        let relation =
            *relations.entry(part.key().0).or_insert_with(|| ranker.relation(&part.file));
        let odds = ranker.odds(id, part, relation);
        ranked.push((odds - (part.signature().text.len() as f32 + 20.0).ln(), part));
    }
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    ranked.into_iter().take(RANKED).map(|(_, part)| part).collect()
}

impl Ranker<'_> {
    /// The definitions that are worth weighing, in a fixed order.
    fn candidates(&self, matching: &[(&Part, f32)]) -> Vec<DocumentId> {
        let Self { index, path, .. } = *self;
        let id = |part: &Part| Some(index.files.get(&part.file.path)?.signatures[part.number]);
        let mut found: Vec<_> = matching.iter().filter_map(|(part, _)| id(part)).collect();

        let mut used: Vec<_> = self.uses.iter().map(|(name, it)| (*name, it.nearness)).collect();
        used.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        let mut voted: Vec<_> =
            self.votes.keys().filter(|it| !self.uses.contains_key(it)).collect();
        voted.sort_unstable();
        let used = used.iter().filter_map(|(name, _)| index.names.get(name));
        let named = used.clone().chain(voted.into_iter().filter_map(|name| index.names.get(name)));
        found.extend(named.flat_map(|usage| usage.definitions.iter().take(BY_NAME)));
        found.extend(used.flat_map(|usage| usage.members.iter().take(BY_OWNER)).take(BY_FILE));

        let folder = &path[..path.rfind('/').map_or(0, |at| at + 1)];
        let below =
            index.files.range(folder.to_owned()..).take_while(|(it, _)| it.starts_with(folder));
        let beside =
            below.take(BY_FILE).filter(|(it, _)| *it != path && !it[folder.len()..].contains('/'));
        let related =
            self.imported.iter().filter_map(|it| index.files.get(*it)).chain(beside.map(|it| it.1));
        found.extend(related.flat_map(|it| &it.signatures).take(BY_FILE));

        found.truncate(MAX_CANDIDATES);
        found.sort_unstable();
        found.dedup();
        found
    }

    fn relation(&self, file: &File) -> FileRelation {
        let (own, other) = (Path::new(self.path), Path::new(&file.path));
        let stem =
            |path: &Path| path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
        // A name that many files define says little of this one.
        let used = file.signatures.iter().filter(|it| self.uses.contains_key(&it.name));
        let shares = used.filter_map(|it| self.index.names.get(&it.name));
        FileRelation {
            is_imported: self.imported.contains(&file.path.as_str()),
            is_beside: own.parent() == other.parent(),
            is_namesake: stem(own) != stem(other) && stem(own).contains(&stem(other)),
            used: shares.map(|usage| 1.0 / usage.definitions.len() as f32).sum::<f32>().ln_1p(),
        }
    }

    fn odds(&self, id: DocumentId, part: &Part, file: FileRelation) -> f32 {
        let signature = part.signature();
        let Some(project) = self.index.names.get(&signature.name) else { return f32::MIN };
        let here = self.uses.get(&signature.name).copied().unwrap_or_default();
        let owner = signature.owner.and_then(|it| self.uses.get(&it)).copied().unwrap_or_default();
        let votes = self.votes.get(&signature.name).copied().unwrap_or_default();
        let is = |holds: bool| f32::from(u8::from(holds));
        let log = |count: u32| (count as f32).ln_1p();
        let is_unused_import = here.times == 1 && here.calls == 0 && signature.owner.is_none();
        let signs = [
            // The cursor's file.
            (2.2, is(here.times > 0)),
            (0.3, is(here.calls > 0)),
            (0.8, log(here.calls)),
            (1.1, here.nearness),
            (2.0, is(is_unused_import && file.is_imported)),
            (-0.5, is(owner.times > 0)),
            (0.7, owner.nearness),
            // The code around the cursor, and code that is like it.
            (1.4, self.scores.of(id) / self.best_score),
            (1.2, signature.name_terms.share_in(self.terms)),
            (0.3, votes.named.ln_1p()),
            (-0.7, votes.called.ln_1p()),
            (1.4, is(votes.called > 0.0)),
            (6.2, votes.same_place),
            // The defining file.
            (0.2, is(file.is_imported)),
            (0.4, is(file.is_namesake)),
            (0.3, file.used),
            // The definition, and the project as a whole.
            (-0.2, is(signature.is_private)),
            (0.5, is(signature.is_private && file.is_beside)),
            (-0.2, is(signature.owner.is_some())),
            (1.1, is(signature.owner.is_some() && here.times == 0)),
            (-0.9, is(signature.text.contains('('))),
            (0.1, log(project.files_calling)),
            (-0.4, log(project.files_naming)),
            (-1.4, is(project.files_naming <= 1)),
            (-1.5, (project.definitions.len() as f32).ln()),
        ];
        signs.iter().map(|(weight, sign)| weight * sign).sum()
    }
}

fn votes(query: &Query<'_>, neighbours: &[(&Part, f32)]) -> FxHashMap<Name, Votes> {
    let names = |line: &str| mentions(shortened(line)).collect::<Vec<_>>();
    let [above, below] =
        [&query.above, &query.below].map(|side| names(side.first().unwrap_or(&"")));
    let best = neighbours.first().map_or(1.0, |(_, score)| *score);
    let mut votes = FxHashMap::<_, Votes>::default();
    for (part, score) in neighbours {
        let weight = (score / best).powi(3);
        // One more line each way, since a window may end just where the likeness does.
        let (text, range) = (&part.file.text, &part.file.windows[part.number]);
        let before = text[..range.start].trim_end().lines().next_back();
        let after = text[range.end..].trim_start().lines().next();
        let lines = before.into_iter().chain(part.window().lines()).chain(after);
        let lines: Vec<_> = lines.filter(|line| !line.trim().is_empty()).map(names).collect();
        for (at, line) in lines.iter().enumerate() {
            let like = |at: Option<usize>, ours| {
                at.and_then(|at| lines.get(at)).map_or(0.0, |it| overlap(it, ours))
            };
            let same_place = (like(at.checked_sub(1), &above) + like(Some(at + 1), &below)) / 2.0;
            for &(name, is_call) in line {
                let vote = votes.entry(name).or_default();
                vote.named += weight;
                if is_call {
                    vote.called += weight;
                    vote.same_place = vote.same_place.max(same_place);
                }
            }
        }
    }
    votes
}

fn overlap(one: &[(Name, bool)], other: &[(Name, bool)]) -> f32 {
    one.iter().filter(|name| other.contains(name)).count() as f32
        / one.len().max(other.len()).max(2) as f32
}
