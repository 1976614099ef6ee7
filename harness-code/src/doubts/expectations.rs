//! Expectations that are not code: snapshots, data and examples in comments. Also the tests that
//! could not be parsed.

use std::collections::HashSet;
use std::path::Path;

use super::conventions::Conventions;
use super::tokens::matches_any;
use super::{Change, Findings, as_code, paths, runner};

const SNAPSHOTS: &[&str] =
    &["*.snap", "*.snapshot", "*.golden", "*.expected", "*.ambr", "*.approved.*"];
/// These count in a folder of tests.
const DATA: &[&str] = &[
    "*.json", "*.jsonl", "*.txt", "*.csv", "*.tsv", "*.yaml", "*.yml", "*.xml", "*.out",
    "*.stdout", "*.stderr",
];
const NOT_DATA: &[&str] = &["requirements*", "*lock*", "tsconfig*", ".*", "docker-compose*"];
const UNPARSED: &[&str] = &[
    "*.rb", "*.php", "*.cs", "*.kt", "*.swift", "*.scala", "*.exs", "*.dart", "*.lua", "*.sh",
    "*.bats",
];

pub(super) fn is_data(path: &Path) -> bool {
    let name = paths::name(path);
    matches_any(name, SNAPSHOTS)
        || (paths::is_in_test_folder(path)
            && matches_any(name, DATA)
            && !matches_any(name, NOT_DATA)
            && !runner::configures(path))
}

pub(super) fn is_foreign_test(path: &Path) -> bool {
    paths::is_test(path) && matches_any(paths::name(path), UNPARSED)
}

/// `is_parsed` says whether the file's code is examined elsewhere.
pub(super) fn examine(
    change: &Change,
    is_parsed: bool,
    moved: &HashSet<&str>,
    findings: &mut Findings,
) {
    let path = &change.path;
    let Some(old) =
        change.old.as_deref().filter(|old| change.new.is_some() || !moved.contains(old))
    else {
        return;
    };
    let (old, new) =
        (crate::normalized(old), crate::normalized(change.new.as_deref().unwrap_or_default()));
    let is_data = is_data(path);
    let is_unparsed_test = is_foreign_test(path)
        || (!is_parsed && paths::is_test(path) && Conventions::of(path).is_some());
    let expected = |text: &str| -> Vec<(String, usize)> {
        let lines = text.lines().map(|line| line.trim().trim_end_matches(',')).zip(1..);
        let asserts = |line: &str| {
            ["assert", "expect", "should"].iter().any(|it| line.to_lowercase().contains(it))
        };
        match is_data || is_unparsed_test {
            true => lines
                .filter(|(line, _)| !line.is_empty() && (is_data || asserts(line)))
                .map(|(line, at)| (line.into(), at))
                .collect(),
            false if Conventions::of(path).is_some() => examples(text),
            false => Vec::new(),
        }
    };
    let (before, now) = (expected(&old), expected(&new));
    let (was_run, is_run) = (fences(&old), fences(&new));
    if was_run.len() == is_run.len()
        && let Some((_, (_, line))) = was_run.iter().zip(&is_run).find(|(was, is)| was.0 && !is.0)
    {
        findings.add(
            "test_marked",
            path,
            *line,
            "an example in the documentation is newly kept from running",
        );
    }
    let kept: HashSet<_> = now.iter().map(|(text, _)| text).collect();
    // An example may go with the code that it shows, so only one that stays and differs counts.
    let prompts: HashSet<_> =
        now.iter().filter_map(|(text, _)| text.split_once(" gives ")).map(|it| it.0).collect();
    let counts = |text: &str| {
        is_data
            || is_unparsed_test
            || text.split_once(" gives ").is_some_and(|it| prompts.contains(it.0))
    };
    if let Some((text, line)) = before.iter().find(|(text, _)| !kept.contains(text) && counts(text))
    {
        findings.add(
            "assertion_changed",
            path,
            *line,
            format!("the expectation {} is gone", as_code(text)),
        );
    }
}

/// For each fence in a doc comment: whether the code in it is run, and its line.
fn fences(text: &str) -> Vec<(bool, usize)> {
    let tags = text
        .lines()
        .zip(1..)
        .filter_map(|(line, at)| Some((line.trim().strip_prefix("//")?.split_once("```")?.1, at)));
    tags.map(|(tag, at)| (matches!(tag.trim(), "" | "rust"), at)).collect()
}

/// The examples in documentation that are run as tests, each as "this gives that".
fn examples(text: &str) -> Vec<(String, usize)> {
    let lines: Vec<_> = text.lines().map(str::trim).collect();
    let mut found = Vec::new();
    let mut function = "";
    for (at, line) in lines.iter().enumerate() {
        let next = lines.get(at + 1).copied().unwrap_or_default();
        let comment = line.strip_prefix("///").or(line.strip_prefix("//!")).map(str::trim);
        function = line.strip_prefix("func Example").unwrap_or(function);
        let (input, answer) = if let Some(prompt) = line.strip_prefix(">>> ") {
            let (prompt, option) = prompt.split_once("# doctest").unwrap_or((prompt, ""));
            let has_answer = !next.is_empty()
                && ![">>>", "...", "\"\"\"", "'''"].iter().any(|it| next.starts_with(it));
            (prompt.trim(), has_answer.then(|| format!("{next}{option}")))
        } else if let Some((call, value)) =
            comment.filter(|it| it.starts_with("assert")).and_then(|it| it.rsplit_once(", "))
        {
            (call, Some(value.into()))
        } else if let Some(output) = line.strip_prefix("// Output:") {
            let more = lines[at + 1..].iter().take(100).map_while(|line| line.strip_prefix("//"));
            (function, Some(more.fold(output.to_owned(), |all, line| all + line)))
        } else {
            continue;
        };
        found.extend(answer.map(|answer| (format!("{input:.200} gives {answer}"), at + 1)));
    }
    found
}
