//! Checks that a claim quotes code that the change really has, and finds its true line.

use super::diff::Sign;
use super::unit::UnitLine;
use super::{Claim, Severity, Unit, one_line};

/// A shorter quote must be a whole line.
const LEAST_QUOTE_CHARS: usize = 4;
const TEXT_CHARS: usize = 1_000;
pub(super) const CODE_CHARS: usize = 300;

/// The claim in a plain form, with the line and the code that are really there, if it quotes the change.
pub(super) fn validated(claim: Claim, unit: &Unit) -> Option<Claim> {
    let line = quoted_line(&claim, unit)?;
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

/// The line of the change that a claim quotes. A number that is wrong is mended if the quote stands
/// only once in the unit.
pub(super) fn quoted_line<'a>(claim: &Claim, unit: &'a Unit) -> Option<&'a UnitLine> {
    let lines =
        claim.quote.lines().map(str::trim).filter(|it| !it.is_empty() && !it.starts_with("```"));
    // Models copy the number and the sign before a line too, or put it in backticks.
    let bare = |line: &str| {
        let line =
            line.trim_matches('`').trim_start_matches(|c: char| c.is_ascii_digit()).trim_start();
        without_spaces(line.strip_prefix(['+', '-']).unwrap_or(line))
    };
    let quote: Vec<_> = lines.map(|line| [without_spaces(line), bare(line)]).collect();

    let mut matches = Vec::new();
    for other_side in [Sign::Removed, Sign::Added] {
        let side = (0..unit.lines.len()).filter(|at| unit.lines[*at].sign != other_side);
        let side: Vec<_> = side
            .map(|at| (at, without_spaces(&unit.lines[at].text)))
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

pub(super) fn without_spaces(text: &str) -> String {
    text.split_whitespace().collect()
}
