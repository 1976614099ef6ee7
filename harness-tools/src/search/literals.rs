//! Plain texts without which a pattern cannot match, so that a remote workspace can leave out files
//! that lack them.

use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, Hir, HirKind};

const MAX_TEXTS: usize = 256;

/// Texts of which every match has one, in upper or lower case. None, if there are no such texts.
///
/// They are printable ASCII, which is the same in most encodings and with any line ending.
pub(super) fn required(pattern: &str) -> Vec<String> {
    let parsed = ParserBuilder::new().utf8(false).build().parse(pattern);
    parsed.ok().and_then(|pattern| one_of(&pattern)).unwrap_or_default()
}

fn one_of(pattern: &Hir) -> Option<Vec<String>> {
    match pattern.kind() {
        HirKind::Capture(group) => one_of(&group.sub),
        HirKind::Repetition(repeated) if repeated.min > 0 => one_of(&repeated.sub),
        HirKind::Alternation(choices) => {
            let texts = choices.iter().map(one_of).collect::<Option<Vec<_>>>()?.concat();
            (texts.len() <= MAX_TEXTS).then_some(texts)
        }
        HirKind::Concat(parts) => longest(parts, parts.iter().filter_map(one_of)),
        _ => longest(std::slice::from_ref(pattern), None),
    }
}

/// The longest of `others`, and of the runs of plain text in `parts`.
fn longest(parts: &[Hir], others: impl IntoIterator<Item = Vec<String>>) -> Option<Vec<String>> {
    let spelled: String = parts.iter().map(spelling).collect();
    let runs = spelled.split(|c| !matches!(c, ' '..='~')).filter(|run| !run.is_empty());
    let all = runs.map(|run| vec![run.to_owned()]).chain(others);
    all.max_by_key(|texts| texts.iter().map(String::len).min())
}

/// What a part always matches but for case, or else a line break, which ends a run.
fn spelling(part: &Hir) -> String {
    match part.kind() {
        HirKind::Literal(text) => String::from_utf8_lossy(&text.0).into(),
        HirKind::Class(Class::Unicode(class)) => match class.ranges() {
            [upper, lower]
                if upper.len() + lower.len() == 2
                    && upper.start().eq_ignore_ascii_case(&lower.start()) =>
            {
                lower.start().into()
            }
            _ => "\n".into(),
        },
        _ => "\n".into(),
    }
}
