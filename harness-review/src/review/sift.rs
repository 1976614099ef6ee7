//! From claims to findings, with no model: each must quote the change, and then they are named,
//! held against the team's feedback, merged and ranked.

use std::cmp::Reverse;

use xxhash_rust::xxh3::xxh3_64;

use super::diff::Sign;
use super::feedback::Verdicts;
use super::likeness::{Likeness, clusters};
use super::plan::UnitLine;
use super::state::{Record, Site};
use super::{Claim, Finding, Place, Severity, Unit, one_line};

/// Two claims this near each other are about the same code.
pub(super) const NEAR_LINES: usize = 5;
pub(super) const ID_CHARS: usize = 12;
/// Merging compares every pair.
pub(super) const MAX_MERGED: usize = 500;
/// A shorter quote must be a whole line.
const LEAST_QUOTE_CHARS: usize = 4;
const TEXT_CHARS: usize = 1_000;
const CODE_CHARS: usize = 300;

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect()
}

/// The line of the change that a claim quotes. A number that is wrong is mended if the quote stands
/// only once in the unit.
fn quoted<'a>(claim: &Claim, unit: &'a Unit) -> Option<&'a UnitLine> {
    let lines =
        claim.quote.lines().map(str::trim).filter(|it| !it.is_empty() && !it.starts_with("```"));
    // Models copy the number and the sign before a line too, or put it in backticks.
    let bare = |line: &str| {
        let line =
            line.trim_matches('`').trim_start_matches(|c: char| c.is_ascii_digit()).trim_start();
        squeezed(line.strip_prefix(['+', '-']).unwrap_or(line))
    };
    let quote: Vec<_> = lines.map(|line| [squeezed(line), bare(line)]).collect();

    let mut matches = Vec::new();
    for other_side in [Sign::Removed, Sign::Added] {
        let side = (0..unit.lines.len()).filter(|at| unit.lines[*at].sign != other_side);
        let side: Vec<_> = side
            .map(|at| (at, squeezed(&unit.lines[at].text)))
            .filter(|it| !it.1.is_empty())
            .collect();
        for window in side.windows(quote.len().max(1)) {
            let holds = |((_, text), forms): (&(usize, String), &[String; 2])| {
                forms.iter().any(|form| {
                    form == text || form.len() >= LEAST_QUOTE_CHARS && text.contains(form)
                })
            };
            if quote.is_empty() || !window.iter().zip(&quote).all(holds) {
                continue;
            }
            let rows = || window.iter().map(|(at, _)| *at);
            let changed = || rows().filter(|at| unit.lines[*at].sign != Sign::Same);
            let at = changed()
                .find(|at| unit.lines[*at].number == claim.line)
                .or_else(|| changed().next());
            let is_named = rows().any(|at| unit.lines[at].number == claim.line);
            matches.push((
                is_named,
                at.or_else(|| rows().find(|at| is_beside_a_deletion(&unit.lines, *at))),
            ));
        }
        // What is there now is meant, if it fits at all.
        if matches.iter().any(|(_, at)| at.is_some()) {
            break;
        }
    }
    matches.dedup();
    let chosen = matches
        .iter()
        .find(|(is_named, _)| *is_named)
        .or(matches.first().filter(|_| matches.len() == 1));
    Some(&unit.lines[chosen?.1?])
}

/// Where lines are only removed, the fault shows in those that stay next to them.
fn is_beside_a_deletion(lines: &[UnitLine], at: usize) -> bool {
    let only_removes = |side: &mut dyn Iterator<Item = &UnitLine>| {
        let signs: Vec<_> =
            side.map(|line| line.sign).take_while(|sign| *sign != Sign::Same).collect();
        !signs.is_empty() && !signs.contains(&Sign::Added)
    };
    only_removes(&mut lines[..at].iter().rev()) || only_removes(&mut lines[at + 1..].iter())
}

/// The claim in a plain form, with the line and the code that are really there, if it quotes the change.
pub(super) fn checked(claim: Claim, unit: &Unit) -> Option<Claim> {
    let line = quoted(&claim, unit)?;
    let words = claim.category.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty());
    let category = words.take(3).collect::<Vec<_>>().join("-").to_lowercase();
    let category: String =
        if category.is_empty() { "other".into() } else { category.chars().take(40).collect() };
    // A model's own sense of gravity is poor, so what cannot break a program is never grave.
    let ceiling = match &*category {
        "style" | "docs" | "naming" | "typo" | "nit" | "formatting" => Severity::Low,
        "tests" | "maintainability" | "readability" => Severity::Medium,
        _ => Severity::High,
    };
    let summary = Some(one_line(&claim.summary, TEXT_CHARS)).filter(|it| !it.is_empty())?;
    Some(Claim {
        line: line.number,
        quote: line.text.trim().chars().take(CODE_CHARS).collect(),
        evidence: one_line(&claim.evidence, TEXT_CHARS),
        summary,
        category,
        severity: claim.severity.min(ceiling),
    })
}

/// A claim, and where it is in terms that outlast a shift of lines.
pub(super) struct Placed<'a> {
    pub claim: Claim,
    unit: &'a Unit,
    site: Site,
}

impl<'a> Placed<'a> {
    pub(super) fn new(claim: Claim, unit: &'a Unit) -> Option<Self> {
        let claim = checked(claim, unit)?;
        let definition =
            quoted(&claim, unit).map(|line| line.definition.clone()).unwrap_or_default();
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
        let identity = [path, definition, &squeezed(code), &self.claim.category]
            .map(String::as_str)
            .join("\0");
        format!("{:016x}", xxh3_64(identity.as_bytes()))[..ID_CHARS].into()
    }

    /// Whether `record` is this finding, though a new wording, name or edit has changed its id.
    fn is(&self, record: &Record, likeness: &Likeness) -> bool {
        let (bars, like) =
            (likeness.thresholds(), || likeness.of(&self.claim.summary, &record.summary));
        let in_this_file = |site: &&Site| self.paths().contains(&&*site.path);
        record.sites.iter().filter(in_this_file).any(|site| {
            match (
                site.definition == self.site.definition,
                squeezed(&site.code) == squeezed(&self.site.code),
            ) {
                (true, true) => record.category == self.claim.category || like() >= bars.same_place,
                (false, true) => like() >= bars.elsewhere,
                (true, false) => !site.definition.is_empty() && like() >= bars.elsewhere,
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
pub(super) struct Sifted {
    pub finding: Finding,
    pub record: Record,
    pub is_repeat: bool,
    score: f32,
}

/// The findings, best first, and how many feedback hid.
pub(super) fn sift(
    claims: Vec<Placed<'_>>,
    reported: &[Record],
    verdicts: &Verdicts,
    likeness: &Likeness,
) -> (Vec<Sifted>, usize) {
    let count = claims.len();
    let mut named = Vec::new();
    for placed in claims {
        let own = placed.id();
        let is_it = |record: &&Record| record.id == own || placed.is(record, likeness);
        if verdicts.dismissed().any(|record| is_it(&record))
            || verdicts.mutes(&placed.claim, likeness)
        {
            continue;
        }
        let earlier = reported.iter().rev().find(is_it);
        let known = earlier.or_else(|| verdicts.accepted().find(is_it));
        named.push((
            known.map_or(own.clone(), |it| it.id.clone()),
            known.is_some(),
            earlier.is_some(),
            placed,
        ));
    }
    let mut hidden = count - named.len();
    named.sort_by_key(|(.., placed)| Reverse(placed.claim.severity));

    let bars = likeness.thresholds();
    let closeness = |a: usize, b: usize| {
        let ((one_id, .., one), (other_id, .., other)) = (&named[a], &named[b]);
        let bar = if one.is_near(other) { bars.same_place } else { bars.elsewhere };
        // An id must name one finding, whatever else is in the two groups.
        if one_id == other_id {
            1e9
        } else {
            likeness.of(&one.claim.summary, &other.claim.summary) / bar
        }
    };
    let mut sifted = Vec::new();
    for group in clusters(named.len(), closeness) {
        let members: Vec<_> = group.iter().map(|at| &named[*at]).collect();
        let id = &members.iter().find(|(_, is_known, ..)| *is_known).unwrap_or(&members[0]).0;
        let is_repeat = members.iter().all(|(_, _, was_reported, _)| *was_reported);
        let members: Vec<_> = members.iter().map(|(.., placed)| placed).collect();
        let (finding, record) = merged(id, &members);
        let score =
            f32::from(finding.severity as u8) + 2.0 * verdicts.taste(&finding.summary, likeness);
        sifted.push(Sifted { finding, record, is_repeat, score });
    }
    sifted.retain(|it| {
        let is_dismissed = verdicts.dismissed().any(|record| record.id == it.finding.id);
        hidden += usize::from(is_dismissed);
        !is_dismissed
    });
    sifted.sort_by(|a, b| b.score.total_cmp(&a.score));
    (sifted, hidden)
}

/// The first member speaks for all.
fn merged(id: &str, members: &[&Placed<'_>]) -> (Finding, Record) {
    let Claim { line, quote, evidence, summary, category, severity } = members[0].claim.clone();
    let path = members[0].unit.path.clone();
    let mut others: Vec<Place> = Vec::new();
    for Placed { claim, unit, .. } in members {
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
