//! The allow rule that a command nearly matched, so that the model can ask in a way that is allowed.

use super::rule::{Rule, Target};
use crate::shell::SimpleCommand;

/// The rule of whose words `command` lacks fewest, among those for a program that it names.
pub(super) fn rule<'a>(
    allow: impl Iterator<Item = &'a Rule>,
    command: &SimpleCommand,
) -> Option<&'a Rule> {
    let words: Vec<_> = command.words.iter().map(|word| &*word.text).collect();
    let nearness = |rule: &'a Rule| {
        let Target::Command(Some(pattern)) = &rule.target else { return None };
        let mut wanted = pattern.leading_words();
        let wanted_program = program(wanted.next()?);
        // It may follow another, as in `python -m pytest` or `uv run pytest`.
        let at = words.iter().take(4).position(|word| program(word) == wanted_program)?;
        let (shared, lacking): (Vec<&str>, Vec<_>) =
            wanted.partition(|word| words[at..].contains(word));
        Some(((lacking.len(), std::cmp::Reverse(shared.len()), at), rule))
    };
    allow.filter_map(nearness).min_by_key(|(distance, _)| *distance).map(|(_, rule)| rule)
}

/// Without its folder or its version: `.venv/bin/python3.12` is `python`.
fn program(word: &str) -> &str {
    let name = word.rsplit('/').next().unwrap_or(word);
    Some(name.trim_end_matches(|last: char| last.is_ascii_digit() || last == '.'))
        .filter(|name| !name.is_empty())
        .unwrap_or(name)
}
