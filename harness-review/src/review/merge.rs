//! From claims to findings, with no model. Each claim gets an id that outlasts edits, and is held
//! against the team's feedback. Then similar claims are merged, and the findings are ranked.

use std::cmp::Reverse;

use xxhash_rust::xxh3::xxh3_64;

use super::feedback::Verdicts;
use super::quote::{CODE_CHARS, quoted_line, validated, without_spaces};
use super::similarity::{Similarity, clusters};
use super::state::{ID_CHARS, Record, Site};
use super::{Claim, Finding, Place, Unit, one_line};

/// Two claims this near each other are about the same code.
pub(super) const NEAR_LINES: usize = 5;
/// Merging compares every pair.
pub(super) const MAX_MERGED: usize = 500;

/// A claim, and where it is in terms that outlast a shift of lines.
pub(super) struct LocatedClaim<'a> {
    pub claim: Claim,
    unit: &'a Unit,
    site: Site,
}

impl<'a> LocatedClaim<'a> {
    pub(super) fn new(claim: Claim, unit: &'a Unit) -> Option<Self> {
        let claim = validated(claim, unit)?;
        let definition =
            quoted_line(&claim, unit).map(|line| line.definition.clone()).unwrap_or_default();
        let site =
            Site { path: unit.path.clone(), definition, code: one_line(&claim.quote, CODE_CHARS) };
        Some(Self { claim, unit, site })
    }

    /// Its file's path, and the one that the file had.
    pub(super) fn paths(&self) -> [&str; 2] {
        [&self.unit.path, &self.unit.old_path]
    }

    /// It holds neither a line's number nor the model's sentences.
    fn id(&self) -> String {
        let Site { path, definition, code } = &self.site;
        let identity = [path, definition, &without_spaces(code), &self.claim.category]
            .map(String::as_str)
            .join("\0");
        format!("{:016x}", xxh3_64(identity.as_bytes()))[..ID_CHARS].into()
    }

    /// Whether `record` is this finding, though a new wording, name or edit has changed its id.
    fn is_same_as(&self, record: &Record, similarity: &Similarity) -> bool {
        let (thresholds, like) =
            (similarity.thresholds(), || similarity.of(&self.claim.summary, &record.summary));
        let in_this_file = |site: &&Site| self.paths().contains(&&*site.path);
        record.sites.iter().filter(in_this_file).any(|site| {
            match (
                site.definition == self.site.definition,
                without_spaces(&site.code) == without_spaces(&self.site.code),
            ) {
                (true, true) => {
                    record.category == self.claim.category || like() >= thresholds.same_place
                }
                (false, true) => like() >= thresholds.other_place,
                (true, false) => !site.definition.is_empty() && like() >= thresholds.other_place,
                (false, false) => false,
            }
        })
    }

    fn is_near(&self, other: &Self) -> bool {
        self.unit.path == other.unit.path
            && self.claim.line.abs_diff(other.claim.line) <= NEAR_LINES
    }
}

/// A finding, with what is kept of it and whether an earlier review has said all of it.
pub(super) struct RankedFinding {
    pub finding: Finding,
    pub record: Record,
    pub is_repeat: bool,
    score: f32,
}

/// The findings, best first, and how many feedback hid.
pub(super) fn merge_and_rank(
    claims: Vec<LocatedClaim<'_>>,
    reported: &[Record],
    verdicts: &Verdicts,
    similarity: &Similarity,
) -> (Vec<RankedFinding>, usize) {
    let count = claims.len();
    let mut identified = Vec::new();
    for located in claims {
        let own = located.id();
        let is_it = |record: &&Record| record.id == own || located.is_same_as(record, similarity);
        if verdicts.dismissed().any(|record| is_it(&record))
            || verdicts.mutes(&located.claim, similarity)
        {
            continue;
        }
        let earlier = reported.iter().rev().find(is_it);
        let known = earlier.or_else(|| verdicts.accepted().find(is_it));
        identified.push((
            known.map_or(own.clone(), |it| it.id.clone()),
            known.is_some(),
            earlier.is_some(),
            located,
        ));
    }
    let mut hidden = count - identified.len();
    identified.sort_by_key(|(.., located)| Reverse(located.claim.severity));

    let thresholds = similarity.thresholds();
    let closeness = |a: usize, b: usize| {
        let ((one_id, .., one), (other_id, .., other)) = (&identified[a], &identified[b]);
        let threshold =
            if one.is_near(other) { thresholds.same_place } else { thresholds.other_place };
        // An id must name one finding, whatever else is in the two groups.
        if one_id == other_id {
            1e9
        } else {
            similarity.of(&one.claim.summary, &other.claim.summary) / threshold
        }
    };
    let mut ranked = Vec::new();
    for group in clusters(identified.len(), closeness) {
        let members: Vec<_> = group.iter().map(|at| &identified[*at]).collect();
        let id = &members.iter().find(|(_, is_known, ..)| *is_known).unwrap_or(&members[0]).0;
        let is_repeat = members.iter().all(|(_, _, was_reported, _)| *was_reported);
        let members: Vec<_> = members.iter().map(|(.., located)| located).collect();
        let (finding, record) = merged(id, &members);
        let score = f32::from(finding.severity as u8)
            + 2.0 * verdicts.feedback_score(&finding.summary, similarity);
        ranked.push(RankedFinding { finding, record, is_repeat, score });
    }
    ranked.retain(|it| {
        let is_dismissed = verdicts.dismissed().any(|record| record.id == it.finding.id);
        hidden += usize::from(is_dismissed);
        !is_dismissed
    });
    ranked.sort_by(|a, b| b.score.total_cmp(&a.score));
    (ranked, hidden)
}

/// The finding has the first member's words, and lists the others as further places.
fn merged(id: &str, members: &[&LocatedClaim<'_>]) -> (Finding, Record) {
    let Claim { line, quote, evidence, summary, category, severity } = members[0].claim.clone();
    let path = members[0].unit.path.clone();
    let mut others: Vec<Place> = Vec::new();
    for LocatedClaim { claim, unit, .. } in members {
        let place = (&unit.path, claim.line);
        if place != (&path, line) && others.iter().all(|other| (&other.path, other.line) != place) {
            others.push(Place {
                path: unit.path.clone(),
                line: claim.line,
                summary: claim.summary.clone(),
            });
        }
    }
    let sites = members.iter().map(|member| member.site.clone()).collect();
    let record =
        Record { id: id.into(), category: category.clone(), summary: summary.clone(), sites };
    (
        Finding { id: id.into(), path, line, severity, category, summary, evidence, quote, others },
        record,
    )
}
