//! Which hunks are worth a model. A kept hunk costs tokens and a dropped one may cost a bug, so in
//! doubt a hunk is kept. It is kept or dropped whole.

use std::collections::HashSet;
use std::ops::Range;

use harness_code::__private::identifiers;

use super::diff::{FileDiff, MARGIN, Version};
use super::lexer::Line;
use super::project::{Project, module_name};
use super::symbols::Definition;

const BLANK: &str = "only blank lines changed";
const COMMENTS: &str = "only comments changed";
const FORMATTING: &str = "only formatting changed";
const IMPORTS: &str = "only imports changed";
const DELETION: &str = "a pure deletion of nothing that is still in use";

/// Words of a definition that checks something.
const CHECKS: &[&str] =
    &["assert", "expect(", "t.error", "t.fatal", "require.", "should", "verify(", "#[test]"];
/// How a line above a definition starts if a framework calls it without naming it.
const FRAMEWORK_MARKS: &[&str] = &["@", "[", "#[no_mangle", "impl ", "override "];
const LOGGING: &[&str] = &[
    "print(",
    "printf(",
    "println",
    "eprintln!",
    "dbg!",
    "puts ",
    "console.",
    "log.",
    "logger.",
    "logging.",
    "system.out.",
    "fmt.print",
    "var_dump(",
];

/// Why a hunk changes nothing that the code does, if it does not.
pub(super) fn cosmetic_reason(diff: &FileDiff, hunk: &Range<usize>) -> Option<&'static str> {
    // The lines around it are compared too, since a change can turn them into a comment.
    let [old, new] = diff.sides(&diff.widened(hunk, MARGIN));
    let (old, new) = (&diff.old.lexed[old], &diff.new.lexed[new]);
    let is_open = |lines: &[Line]| lines.last().is_some_and(|line| line.is_open);
    if diff.is_deleted || is_open(old) != is_open(new) {
        return None;
    }
    if code(old.iter()) != code(new.iter()) {
        let others = |lines: &[Line]| code(lines.iter().filter(|line| !line.is_import));
        return (others(old) == others(new) && !loses_a_used_import(diff, hunk)).then_some(IMPORTS);
    }
    let changed = || diff.runs(hunk.clone(), 0).into_iter().flatten();
    let has_comment = |row| {
        let (version, at) = diff.source_of(row);
        version.lexed[at].has_comment
    };
    Some(match changed().all(|row| diff.text(row).trim().is_empty()) {
        true => BLANK,
        false if changed().any(has_comment) => COMMENTS,
        false => FORMATTING,
    })
}

fn code<'a>(lines: impl Iterator<Item = &'a Line>) -> String {
    // Whether a line starts a statement depends on the one before it, which may be outside.
    lines.map(|line| &*line.code).collect::<String>().trim_start_matches(['\n', '\u{1}']).into()
}

/// Whether a name is no longer imported, and the file still uses it.
fn loses_a_used_import(diff: &FileDiff, hunk: &Range<usize>) -> bool {
    let imported = |lines: &[Line]| -> HashSet<String> {
        let imports = lines.iter().filter(|line| line.is_import);
        imports.flat_map(|line| identifiers(&line.code)).map(str::to_lowercase).collect()
    };
    let before = imported(&diff.old.lexed[diff.sides(hunk)[0].clone()]);
    if before.is_empty() {
        return false;
    }
    let lost = &before - &imported(&diff.new.lexed);
    let keywords: Vec<_> = diff.language.imports.iter().flat_map(|it| identifiers(it)).collect();
    let is_lost = |token: &str| {
        lost.contains(&token.to_lowercase())
            && !keywords.contains(&token)
            && !["as", "from", "type", "static", "self", "const"].contains(&token)
    };
    let mut others = diff.new.lexed.iter().filter(|line| !line.is_import);
    !lost.is_empty() && others.any(|line| line.tokens().any(is_lost))
}

/// Why a hunk that changes code need not be reviewed all the same, if it need not.
pub(super) fn harmless_deletion_reason(
    diff: &FileDiff,
    hunk: &Range<usize>,
    project: &Project,
) -> Option<&'static str> {
    let [old, new] = diff.sides(hunk);
    let is_open = |version: &Version, end: usize| end > 0 && version.lexed[end - 1].is_open;
    if is_open(&diff.old, old.end) != is_open(&diff.new, new.end) || loses_a_used_import(diff, hunk)
    {
        return None;
    }
    let is_harmless = |edit: Range<usize>| {
        let [old, new] = diff.sides(&edit);
        // Code that gives way to a comment has been switched off, which is no deletion.
        diff.new.lines[new].iter().all(|line| line.trim().is_empty())
            && (diff.language.is_prose() || is_safe_to_delete(diff, old, project))
    };
    diff.runs(hunk.clone(), 0).into_iter().all(is_harmless).then_some(DELETION)
}

/// The outermost definitions whose code is all within `old`.
pub(super) fn definitions_in<'a>(version: &'a Version, old: &Range<usize>) -> Vec<&'a Definition> {
    let mut whole: Vec<&Definition> = Vec::new();
    for definition in &version.symbols().definitions {
        let is_inner = whole.last().is_some_and(|outer| outer.lines.contains(&definition.heading));
        if !is_inner
            && old.contains(&(definition.heading - 1))
            && *definition.lines.end() <= old.end
        {
            whole.push(definition);
        }
    }
    whole
}

/// Whether nothing needs the lines `old`. A statement inside code that stays may be a check, so it
/// counts as needed unless it only logs, or sets a variable that nothing reads.
fn is_safe_to_delete(diff: &FileDiff, old: Range<usize>, project: &Project) -> bool {
    let definitions = definitions_in(&diff.old, &old);
    if definitions.iter().any(|definition| is_still_needed(diff, definition, project)) {
        return false;
    }
    if diff.is_deleted {
        let is_imported = module_name(diff.path()).is_some_and(|name| project.is_imported(name));
        return !definitions.is_empty() && !is_imported;
    }
    old.into_iter().all(|at| {
        let (line, text) = (&diff.old.lexed[at], &diff.old.lines[at]);
        line.code.is_empty()
            || line.is_import
            || definitions.iter().any(|definition| definition.lines.contains(&(at + 1)))
            || diff.language.is_code() && (only_logs(text) || sets_an_unused_name(diff, at))
    })
}

fn is_still_needed(diff: &FileDiff, definition: &Definition, project: &Project) -> bool {
    let lines = |range: Range<usize>| diff.old.lines.get(range).unwrap_or_default();
    let (start, end) = (definition.lines.start() - 1, *definition.lines.end());
    let is_called_by_framework = lines(start..definition.heading).iter().any(|line| {
        line.contains(" override ")
            || FRAMEWORK_MARKS.iter().any(|it| line.trim_start().starts_with(it))
    });
    let code = diff.old.lexed.get(start..end).unwrap_or_default().iter().flat_map(Line::tokens);
    let code = code.filter(|token| !token.starts_with('"')).collect::<String>().to_lowercase();
    is_called_by_framework
        || definition.name.starts_with("__")
        || ["main", "init"].contains(&&*definition.name)
        || CHECKS.iter().any(|check| code.contains(check))
        || project.is_used(&definition.name, diff.language)
}

fn only_logs(text: &str) -> bool {
    let text = text.trim().to_lowercase();
    let stops = ["fatal", "panic", "assert"].iter().any(|it| text.contains(it));
    LOGGING.iter().any(|start| text.starts_with(start))
        && !stops
        && text.matches('(').count() == text.matches(')').count()
}

/// A field or a global may be read elsewhere, so this is only for a function's own variables.
fn sets_an_unused_name(diff: &FileDiff, at: usize) -> bool {
    let line = &diff.old.lexed[at];
    let mut tokens = line.tokens().skip_while(|it| ["let", "const", "var", "val"].contains(it));
    let (Some(name), Some("=" | ":=")) = (tokens.next(), tokens.next()) else { return false };
    let is_in_function = |it: &Definition| {
        diff.old.lines[it.heading - 1].contains(['('])
            && !diff.old.lines[it.heading - 1].contains("class ")
    };
    let is_local = diff.old.symbols().around(at + 1).next_back().is_some_and(is_in_function);
    // An argument by name looks the same, but for its comma.
    let is_plain = is_local && !diff.old.lines[at].contains(['(', '[', '{', ',', ')']);
    is_plain && !diff.new.lexed.iter().any(|line| identifiers(&line.code).any(|word| word == name))
}
