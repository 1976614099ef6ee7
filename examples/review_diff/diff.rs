//! The hunks of a diff, each with its enclosing function. Git finds both.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;

use harness_core::BoxError;

/// Of a long function, how many lines are shown on each side of a change.
const AROUND: usize = 80;
const LINE_CHARS: usize = 500;

/// Which of git's built-in patterns finds functions in which files. A project's own come first.
const LANGUAGES: &str = "*.rs diff=rust\n*.py diff=python\n*.go diff=golang\n*.java diff=java\n\
    *.kt diff=kotlin\n*.rb diff=ruby\n*.php diff=php\n*.cs diff=csharp\n*.sh diff=bash\n\
    *.[ch] diff=cpp\n*.[ch]pp diff=cpp\n*.cc diff=cpp\n";

#[derive(Debug)]
pub struct Hunk {
    pub file: String,
    /// Its lines in the new file.
    pub lines: Range<usize>,
    pub added: Vec<String>,
    pub removed: Vec<String>,
    /// The function around it, as a diff with the new file's line numbers.
    pub function: String,
}

/// A hunk as git gives it: each line with its sign and its number in the new file.
struct Raw {
    file: String,
    /// The start of the line that opens the function above it.
    heading: String,
    lines: Vec<Line>,
}

type Line = (usize, char, String);

pub fn repository_root(folder: &Path) -> Result<PathBuf, BoxError> {
    Ok(git(folder, &["rev-parse", "--show-toplevel"])?.trim_end_matches('\n').into())
}

pub fn hunks(root: &Path, revision: &str) -> Result<Vec<Hunk>, BoxError> {
    let attributes = tempfile::NamedTempFile::new()?;
    std::fs::write(&attributes, LANGUAGES)?;
    let attributes = format!("core.attributesFile={}", attributes.path().display());
    let diff = |context: &str| {
        let settings = ["-c", &attributes, "-c", "core.quotePath=false"];
        let plain = ["diff", "--no-color", "--no-ext-diff", "--no-textconv", "--no-prefix"];
        let what = ["--inter-hunk-context=0", context, "--end-of-options", revision, "--"];
        git(root, &[&settings[..], &plain, &what].concat()).map(|text| parse(&text))
    };
    let functions = diff("--function-context")?;
    Ok(diff("--unified=0")?.into_iter().map(|raw| with_function(raw, &functions)).collect())
}

pub fn git(folder: &Path, args: &[&str]) -> Result<String, BoxError> {
    let output = Command::new("git").current_dir(folder).args(args).output()?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into()),
        false => Err(format!("git: {}", String::from_utf8_lossy(&output.stderr).trim()).into()),
    }
}

fn parse(diff: &str) -> Vec<Raw> {
    let (mut hunks, mut file, mut number, mut in_header) = (Vec::<Raw>::new(), "", 0, false);
    for line in diff.lines() {
        in_header |= line.starts_with("diff ");
        if let Some(name) = line.strip_prefix("+++ ").filter(|_| in_header) {
            file = name.trim_end_matches('\t');
        } else if let Some(ranges) = line.strip_prefix("@@ ") {
            let start = ranges.split('+').nth(1).and_then(|new| new.split([',', ' ']).next());
            (number, in_header) = (start.and_then(|start| start.parse().ok()).unwrap_or(0), false);
            let heading = ranges.split_once("@@").map_or("", |(_, heading)| heading.trim()).into();
            hunks.push(Raw { file: file.into(), heading, lines: Vec::new() });
        } else if let (Some(sign @ (' ' | '+' | '-')), Some(hunk), false) =
            (line.chars().next(), hunks.last_mut(), in_header)
        {
            hunk.lines.push((number, sign, line[1..].chars().take(LINE_CHARS).collect()));
            number += usize::from(sign != '-');
        }
    }
    hunks
}

fn with_function(raw: Raw, functions: &[Raw]) -> Hunk {
    let signed = |wanted| raw.lines.iter().filter(move |(_, sign, _)| *sign == wanted);
    let texts = |sign| signed(sign).map(|(.., text)| text.clone()).collect::<Vec<_>>();
    let start = signed('+').next().map_or(0, |(number, ..)| *number);
    let lines = start..start + signed('+').count();
    let encloses = |function: &&Raw| {
        function.file == raw.file && function.lines.iter().any(|(number, ..)| *number == start)
    };
    let near = start.saturating_sub(AROUND)..lines.end + AROUND;
    let function =
        only_own(&functions.iter().find(encloses).unwrap_or(&raw).lines, &raw.heading, &lines);
    let function = (function.iter())
        .filter(|(number, ..)| near.contains(number))
        .map(|(number, sign, text)| format!("{number:>5} {sign}{text}\n"))
        .collect();
    Hunk { added: texts('+'), removed: texts('-'), lines, function, file: raw.file }
}

/// Git joins neighbouring functions that both changed. This leaves the one with the `change`.
fn only_own<'a>(joined: &'a [Line], heading: &str, change: &Range<usize>) -> &'a [Line] {
    let indent = |(.., text): &Line| text.len() - text.trim_start().len();
    let is_blank = |(.., text): &Line| text.trim().is_empty();
    let opens = |(number, _, text): &Line| {
        *number < change.start && !heading.is_empty() && text.trim_start().starts_with(heading)
    };
    let Some(start) = joined.iter().rposition(opens) else { return joined };
    let own = &joined[start..];
    let end = own.array_windows().position(|[gap, next]| {
        gap.0 >= change.end && is_blank(gap) && !is_blank(next) && indent(next) <= indent(&own[0])
    });
    &own[..end.unwrap_or(own.len())]
}
