//! The lines that test runners and installers print when nothing is wrong.
//!
//! A skipped test, a warning and whatever a test printed are not among them.

use std::collections::HashSet;

use super::errors::{Severity, severity};
use super::{Line, indent, is_number, shape};

/// Whoever runs fewer tests than this wants to see which ran.
const LEAST_TESTS: usize = 10;
/// Less of any other noise does not pay for its note.
const LEAST_BYTES: usize = 400;
const LEAST_BARS: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Noise {
    Test,
    /// Says no more than the line of a passing test does: its start, its time or its group.
    AboutTest,
    File,
    Progress,
    Frame,
}

/// Whether a test runner's heading or summary is there. Only then is a tick a passing test.
pub(super) fn is_test_run(lines: &[Line]) -> bool {
    const STARTS: [&str; 14] = [
        "test result: ",
        "TAP version ",
        "# Subtest: ",
        "# pass ",
        "ℹ pass ",
        "Tests: ",
        "PASS ",
        "FAIL ",
        "FAIL\t",
        "--- FAIL: ",
        "Test Files ",
        "RUN  v",
        "FAILED ",
        "Test Suites: ",
    ];
    lines.iter().filter(|line| !line.is_verbatim).map(|line| line.text.trim()).any(|line| {
        STARTS.iter().any(|start| line.starts_with(start))
            || (line.starts_with("Ran ") && line.contains(" test"))
            || (line.starts_with("==") && (line.contains(" test ") || line.contains(" FAILURES ")))
    })
}

/// Takes the noise out, and says how much of each kind there was.
pub(super) fn fold(lines: &mut Vec<Line>, is_test_run: bool) -> Vec<(usize, &'static str)> {
    let texts: Vec<_> =
        lines.iter().map(|line| if line.is_verbatim { "" } else { line.text.trim_end() }).collect();
    let mut marks = vec![None; texts.len()];
    mark_tests(&texts, &mut marks, is_test_run);
    mark_progress(&texts, &mut marks, is_test_run);
    mark_frames(&texts, &mut marks);

    let (mut folded, mut kinds) = (Vec::new(), Vec::new());
    for (kind, name) in [
        (Noise::Test, "passing tests"),
        (Noise::File, "passing test files"),
        (Noise::Progress, "progress lines"),
        (Noise::Frame, "runtime stack lines"),
    ] {
        let of_kind = || texts.iter().zip(&marks).filter(|(_, mark)| **mark == Some(kind));
        let is_worth_it = match kind {
            Noise::Test | Noise::File => of_kind().count() >= LEAST_TESTS,
            _ => of_kind().map(|(text, _)| text.len()).sum::<usize>() >= LEAST_BYTES,
        };
        if is_worth_it {
            folded.push((of_kind().count(), name));
            kinds.push(kind);
        }
    }
    if kinds.contains(&Noise::Test) {
        kinds.push(Noise::AboutTest);
    }
    let mut marks = marks.into_iter();
    lines.retain(|_| marks.next().flatten().is_none_or(|kind| !kinds.contains(&kind)));
    folded
}

fn mark_tests(texts: &[&str], marks: &mut [Option<Noise>], is_test_run: bool) {
    let (mut passed, mut groups) = (HashSet::new(), HashSet::new());
    for (at, text) in texts.iter().enumerate() {
        let line = text.trim_start();
        groups.extend(line.strip_prefix("▶ "));
        if is_passing_file(line) {
            marks[at] = Some(Noise::File);
        } else if let Some(name) = passing_test(line, is_test_run) {
            let details = tap_details(&texts[at + 1..]);
            let is_group =
                groups.contains(name) || details.iter().any(|line| line.ends_with("'suite'"));
            marks[at..=at + details.len()].fill(Some(Noise::AboutTest));
            marks[at] = Some(if is_group { Noise::AboutTest } else { Noise::Test });
            passed.insert(name);
        } else if line.ends_with(" ... ok") && at > 0 && is_unittest_name(texts[at - 1]) {
            // The first line of its docstring follows the name.
            (marks[at - 1], marks[at]) = (Some(Noise::AboutTest), Some(Noise::Test));
        }
    }
    if passed.is_empty() {
        return;
    }
    // From the end, so that a group is judged after all that is in it.
    let mut next_shown: Option<&str> = None;
    for (at, text) in texts.iter().enumerate().rev() {
        let (line, next) = (text.trim_start(), texts.get(at + 1).copied().unwrap_or_default());
        let next_passed = matches!(marks.get(at + 1), Some(Some(Noise::Test | Noise::AboutTest)));
        let heads_only_passes = next_passed
            && indent(next) > indent(text)
            && next_shown.is_none_or(|shown| indent(shown) <= indent(text));
        let is_about_a_pass = if let Some(name) = go_start(line) {
            // The line stays if it says whose output follows, or which test never ended.
            passed.contains(name)
                && (go_start(next).is_some() || next.trim_start().starts_with("--- "))
        } else if let Some(name) = line.strip_prefix("# Subtest: ") {
            passed.contains(name)
                && next_passed
                && (indent(next) == indent(text) || heads_only_passes)
        } else if line.strip_prefix("1..").is_some_and(is_number) {
            next_passed && indent(text) > 0
        } else if line.starts_with("▶ ") {
            heads_only_passes
        } else if indent(text) > 0 {
            // The title of a `describe`, which only ticks follow.
            let first = texts[at + 1..]
                .iter()
                .take(8)
                .find(|line| indent(line) <= indent(text) || is_ticked(line));
            heads_only_passes
                && first.is_some_and(|line| is_ticked(line))
                && severity(line) < Severity::Error
                && !line.starts_with('❯')
        } else {
            // pytest-xdist names a test when it starts.
            line.contains("::") && passed.contains(line)
        };
        if marks[at].is_none() && is_about_a_pass {
            marks[at] = Some(Noise::AboutTest);
        } else if marks[at].is_none() {
            next_shown = Some(text);
        }
    }
}

fn is_ticked(line: &str) -> bool {
    line.trim_start().starts_with(['✓', '✔', '√'])
}

/// The name of the test, if the line says only that it passed.
fn passing_test(line: &str, is_test_run: bool) -> Option<&str> {
    if let Some(rest) = line.strip_prefix("--- PASS: ") {
        return rest.split(' ').next();
    }
    if let Some(name) = line.strip_suffix(" ... ok") {
        return (name.starts_with("test ") || is_unittest_name(name)).then_some(name);
    }
    if line.starts_with("PASS [") {
        return line.split_once("s] ").map(|(_, nextest_name)| nextest_name);
    }
    if line.contains("PASSED") {
        return passing_pytest(line);
    }
    let name = match line.strip_prefix("ok ") {
        Some(rest) if is_test_run => {
            let (_, name) = rest.split_once(' ').filter(|(number, _)| is_number(number))?;
            name.trim_start_matches("- ")
        }
        _ if is_ticked(line) && (is_test_run || line.ends_with("ms)")) => {
            let name = line.split_once(' ')?.1;
            name.rsplit_once(" (").filter(|_| name.ends_with("s)")).map_or(name, |(name, _)| name)
        }
        _ => return None,
    };
    let directive = line.rsplit_once(" # ").map(|(_, rest)| rest.to_ascii_uppercase());
    let did_not_run =
        directive.is_some_and(|rest| rest.starts_with("SKIP") || rest.starts_with("TODO"));
    // Node gives the reason for a skip in place of the word.
    (!did_not_run && !line.contains("ms) # ")).then_some(name)
}

/// `a.py::t PASSED [ 5%]`, `PASSED a.py::t` or `[gw0] [ 5%] PASSED a.py::t`.
fn passing_pytest(line: &str) -> Option<&str> {
    let (before, after) = line.rsplit_once("PASSED")?;
    let name = if before.is_empty() || (before.starts_with("[gw") && before.ends_with("] ")) {
        after.strip_prefix(' ')?
    } else if without_progress(after).is_empty() {
        before.strip_suffix(' ')?
    } else {
        return None;
    };
    let path = if name.ends_with(']') { name.split('[').next()? } else { name };
    (path.contains("::") && !path.contains(' ')).then_some(name)
}

/// Without the `[ 12%]`, `[ 3/40]` or `87/200` at its end.
fn without_progress(line: &str) -> &str {
    let (before, share) = match line.strip_suffix(']') {
        Some(rest) => rest.rsplit_once('[').unwrap_or_default(),
        None => line.rsplit_once(' ').unwrap_or_default(),
    };
    let is_share = share
        .split_once(['%', '/'])
        .is_some_and(|(done, all)| is_number(done.trim()) && (all.is_empty() || is_number(all)));
    if is_share { before.trim_end() } else { line }
}

/// `test_name (module.Class.test_name)`.
fn is_unittest_name(text: &str) -> bool {
    let parts = text.strip_suffix(')').and_then(|text| text.split_once(" ("));
    parts.is_some_and(|(name, class)| {
        class.contains('.') && !name.contains(' ') && !class.contains(' ')
    })
}

/// The block after an `ok`, if it holds nothing but a time and a type.
fn tap_details<'a>(after: &'a [&'a str]) -> &'a [&'a str] {
    let is_plain = |line: &&&str| {
        ["---", "duration_ms: ", "type: "].iter().any(|start| line.trim_start().starts_with(start))
    };
    let plain = after.iter().take(3).take_while(is_plain).count();
    let is_block = plain > 0 && after.get(plain).is_some_and(|line| line.trim_start() == "...");
    if is_block { &after[..=plain] } else { &[] }
}

fn go_start(line: &str) -> Option<&str> {
    let (word, name) = line.strip_prefix("=== ")?.split_once(' ')?;
    matches!(word, "RUN" | "PAUSE" | "CONT" | "NAME").then_some(name.trim())
}

fn is_passing_file(line: &str) -> bool {
    let is_jest = line.strip_prefix("PASS ").is_some_and(|rest| {
        [".js", ".ts", ".mjs", ".cjs", ".mts"].iter().any(|extension| rest.contains(extension))
    });
    let is_vitest =
        line.starts_with("✓ ") && (line.contains(" tests)") || line.contains("(1 test)"));
    let is_go = line.starts_with("ok  \t") && !line.contains("coverage") && !line.ends_with(']');
    is_jest || is_vitest || is_go
}

/// The last line of each stretch stays: it says how far the command had come.
fn mark_progress(texts: &[&str], marks: &mut [Option<Noise>], is_test_run: bool) {
    let is_progress: Vec<_> =
        texts.iter().map(|text| is_step(text) || is_dots(text, is_test_run)).collect();
    for (at, text) in texts.iter().enumerate().filter(|(at, _)| is_progress[*at]) {
        if is_progress.get(at + 1) == Some(&true)
            || (text.len() > LEAST_BYTES && text.starts_with('.'))
        {
            marks[at] = Some(Noise::Progress);
        }
    }
    // A bar that is printed anew on each line.
    let goes_on = |a: &&str, b: &&str| {
        bar_share(a).is_some_and(|share| bar_share(b) >= Some(share)) && shape(a) == shape(b)
    };
    let mut start = 0;
    for stretch in texts.chunk_by(goes_on) {
        if stretch.len() >= LEAST_BARS {
            marks[start..start + stretch.len() - 1].fill(Some(Noise::Progress));
        }
        start += stretch.len();
    }
}

/// One package that cargo, go or pip fetched or built.
fn is_step(text: &str) -> bool {
    let line = text.trim_start();
    let Some((word, rest)) = line.split_once(' ') else { return false };
    let is_crate =
        || indent(text) > 0 && rest.split(' ').nth(1).is_some_and(|word| word.starts_with('v'));
    let is_archive = || rest.contains(".whl") || rest.contains(".tar.gz");
    match word {
        "Compiling" | "Checking" | "Downloaded" | "Fresh" => is_crate(),
        "Downloading" | "Processing" | "Using" => is_archive(),
        "Collecting" => rest.contains(" (from "),
        "Requirement" => rest.starts_with("already satisfied: ") && rest.contains(" (from "),
        "go:" => rest.starts_with("downloading "),
        _ => word.starts_with('━') && rest.contains("B/s"),
    }
}

/// A dot for each passing test, after the name of the file if pytest gives that.
fn is_dots(text: &str, is_test_run: bool) -> bool {
    let line = without_progress(text);
    let dots = line
        .split_once(".py ")
        .filter(|(file, _)| !file.contains(' '))
        .map_or(line, |(_, dots)| dots);
    let is_from_runner = line.len() < text.len() || (is_test_run && dots.len() > 3);
    is_from_runner && !dots.is_empty() && dots.bytes().all(|byte| byte == b'.')
}

fn bar_share(line: &str) -> Option<u32> {
    let (before, _) = line.split_once('%')?;
    let has_bar =
        ["%|", "█", "━", "##", "=>", "[=", ".........."].iter().any(|bar| line.contains(bar));
    let number = before.rsplit(|digit: char| !digit.is_ascii_digit() && digit != '.').next()?;
    number.split('.').next()?.parse().ok().filter(|_| has_bar)
}

/// Frames inside Node itself or Rust's standard library.
fn mark_frames(texts: &[&str], marks: &mut [Option<Noise>]) {
    for (at, text) in texts.iter().enumerate().filter(|(_, text)| text.starts_with(' ')) {
        let line = text.trim_start();
        let in_node = line.rsplit(['(', ' ']).next().is_some_and(|place| {
            place.starts_with("node:")
                && place.trim_end_matches(')').rsplit(':').take(2).all(is_number)
        });
        let numbered =
            |line: &str| line.trim_start().split_once(": ").is_some_and(|(n, _)| is_number(n));
        if in_node {
            marks[at] = Some(Noise::Frame);
        } else if line.starts_with("at /rustc/") && at > 0 && numbered(texts[at - 1]) {
            marks[at - 1..=at].fill(Some(Noise::Frame));
        }
    }
}
