//! The runners and reports whose counts are found by following their tests one by one.

use std::collections::{BTreeMap, HashMap};

use super::{Figures, Runner, Tally, TestCounts, number_after};

const PASSED: TestCounts = TestCounts { passed: 1, failed: 0, skipped: 0 };
const FAILED: TestCounts = TestCounts { passed: 0, failed: 1, skipped: 0 };
const SKIPPED: TestCounts = TestCounts { passed: 0, failed: 0, skipped: 1 };
/// How deep test binaries are followed that start other test binaries.
const MOST_NESTED: usize = 16;

/// A tally for each test binary. Its result counts only if it adds up to its `running 4 tests`.
pub(super) fn cargo(lines: &[&str]) -> Vec<Tally> {
    let mut parts: Vec<Tally> = Vec::new();
    // How many tests the running binary announced, and then those that its tests started.
    let mut announced: Vec<u64> = Vec::new();
    let (mut name, mut has_openings, mut has_results, mut listed) = (None, false, false, 0);
    let unfinished =
        |name| Tally { name, is_unfinished: true, ..Tally::new(Runner::Cargo, <_>::default()) };
    for line in lines.iter().map(|line| line.trim()) {
        if let Some(next) = binary_name(line) {
            let last = name.replace(next);
            parts.extend((!std::mem::take(&mut announced).is_empty()).then(|| unfinished(last)));
        } else if let Some(tests) = announcement(line).filter(|_| announced.len() < MOST_NESTED) {
            listed = if announced.is_empty() { 0 } else { listed };
            announced.push(tests);
            has_openings = true;
        } else if let Some((tests, mut tally)) = cargo_result(line) {
            has_results = true;
            match (announced.iter().rposition(|open| *open == tests), parts.last_mut()) {
                (Some(depth), _) => {
                    announced.truncate(depth);
                    (tally.is_backed, tally.name) = (listed >= tally.counts.passed, name.clone());
                    parts.extend((depth == 0).then_some(tally));
                }
                (None, _) if !announced.is_empty() => {}
                (None, Some(last)) if has_openings => last.merge_competing(tally),
                (None, _) => parts.push(tally),
            }
        } else if line.contains("test ") && line.contains(" ...") {
            listed += 1;
        } else {
            // With `-q`, a pass is a dot.
            listed += line.matches('.').count() as u64;
        }
    }
    parts.extend((!announced.is_empty()).then(|| unfinished(name)));
    // Any program may say that it is running tests.
    if !has_results && parts.iter().all(|part| part.name.is_none()) {
        parts.clear();
    }
    parts.iter_mut().for_each(|part| part.is_cut_short = part.is_unfinished);
    parts
}

/// From `Running unittests src/lib.rs (target/debug/deps/calc-c6626fb6)` or `Doc-tests calc`.
fn binary_name(line: &str) -> Option<String> {
    if let Some(package) = line.strip_prefix("Doc-tests ") {
        return Some(format!("the doctests of {package}"));
    }
    let (source, binary) = line.strip_prefix("Running ")?.strip_suffix(')')?.rsplit_once(" (")?;
    let target = binary.rsplit(['/', '\\']).next()?.rsplit_once('-')?.0;
    let source = source.trim_start_matches("unittests ");
    source.ends_with(".rs").then(|| format!("{source} ({target})"))
}

fn announcement(line: &str) -> Option<u64> {
    number_after(line, "running ").filter(|_| line.ends_with(" tests") || line.ends_with(" test"))
}

/// Also gives how many tests the binary must have announced.
fn cargo_result(line: &str) -> Option<(u64, Tally)> {
    let list = line.strip_prefix("test result: ")?.split_once(". ")?.1;
    let figures = Figures::parse(list.split("; finished in").next()?, ';')?;
    let (passed, failed) = (figures.of(&["passed", "measured"]), figures.of(&["failed"]));
    let counts = TestCounts::new(passed, failed, figures.of(&["ignored", "filtered out"]));
    let filtered_by_user = figures.of(&["filtered out"]);
    let tally = Tally { filtered_by_user, ..Tally::new(Runner::Cargo, counts) };
    Some((figures.of(&["passed", "measured", "failed", "ignored"]), tally))
}

/// A tally of the packages and, with `-v` or `-json`, one of the tests.
pub(super) fn go(lines: &[&str]) -> Vec<Tally> {
    let mut tests = Tally::new(Runner::Go, TestCounts::default());
    let (mut running, mut packages) = (HashMap::<String, u64>::new(), BTreeMap::new());
    let mut unbuilt = 0;
    for line in lines {
        let event = line.starts_with("{\"").then(|| serde_json::from_str(line).ok()).flatten();
        let event: serde_json::Value = event.unwrap_or_default();
        let line = event["Output"].as_str().unwrap_or(line).trim();
        let is_time = |word: &str| {
            word == "(cached)" || word.strip_suffix('s').is_some_and(|it| it.parse::<f64>().is_ok())
        };
        let mut package = |name: &str, counts: TestCounts| {
            let known: &mut TestCounts = packages.entry(name.to_owned()).or_default();
            *known = if known.failed > 0 { *known } else { counts };
        };
        let mut result = None;
        match line.split_whitespace().take(4).collect::<Vec<_>>()[..] {
            ["===", "RUN", name] => *running.entry(name.into()).or_default() += 1,
            ["---", "PASS:", name, _] => {
                if let Some(open) = running.get_mut(name).filter(|open| **open > 0) {
                    (*open, result) = (*open - 1, Some(PASSED));
                }
            }
            ["---", "FAIL:", ..] => result = Some(FAILED),
            ["---", "SKIP:", ..] => result = Some(SKIPPED),
            ["panic:", ..] => tests.is_cut_short = true,
            ["?", name, "[no", "test"] => package(name, TestCounts::default()),
            ["ok", name, time, ..] if is_time(time) && name.parse::<u64>().is_err() => {
                let has_tests = !line.ends_with("[no tests to run]");
                package(name, if has_tests { PASSED } else { TestCounts::default() });
            }
            ["FAIL", name, time] if is_time(time) => package(name, FAILED),
            ["FAIL", name, "[build" | "[setup", "failed]"] => {
                package(name, FAILED);
                (unbuilt, tests.is_cut_short) = (unbuilt + 1, true);
            }
            _ => {}
        }
        tests.counts = [tests.counts].into_iter().chain(result).sum();
    }
    // A test that fails hides the subtests after that point, skipped ones too.
    tests.is_cut_short |= running.keys().any(|name| name.contains('/')) && tests.counts.failed > 0;
    let all = Tally::new(Runner::GoPackages, packages.values().copied().sum());
    let all = (!packages.is_empty()).then_some(Tally { not_tests: unbuilt, ..all });
    (!running.is_empty()).then_some(tests).into_iter().chain(all).collect()
}

/// Counts the `testcase` elements of any number of reports, and not what their attributes claim.
pub(super) fn junit_xml(mut text: &str) -> Option<Tally> {
    let (mut cases, mut has_suite, mut is_in_case) = (Vec::new(), false, false);
    while let Some((_, rest)) = text.split_once('<') {
        let quoted = [("![CDATA[", "]]>"), ("!--", "-->")];
        if let Some((_, end)) = quoted.iter().find(|(start, _)| rest.starts_with(start)) {
            text = rest.split_once(end).unwrap_or_default().1;
            continue;
        }
        let is_end = |next: char| next.is_whitespace() || "/><".contains(next);
        let name = rest.trim_start_matches('/').split(is_end).next().unwrap_or_default();
        match (rest.starts_with('/'), name, cases.last_mut()) {
            (false, "testsuite" | "testsuites", _) => has_suite = true,
            (false, "testcase", _) if has_suite => {
                cases.push(PASSED);
                is_in_case = !rest.split('<').next().unwrap_or_default().trim_end().ends_with("/>");
            }
            (true, "testcase", _) => is_in_case = false,
            (false, "failure" | "error", Some(case)) if is_in_case && *case != SKIPPED => {
                *case = FAILED;
            }
            (false, "skipped", Some(case)) if is_in_case => *case = SKIPPED,
            _ => {}
        }
        text = rest;
    }
    has_suite.then(|| Tally::new(Runner::JunitXml, cases.into_iter().sum()))
}

/// A tally for each stream that has a plan. Subtests are left to their parent.
pub(super) fn tap(lines: &[&str]) -> Vec<Tally> {
    let (mut parts, mut stream) = (Vec::new(), TapStream::default());
    for line in lines {
        let plan = number_after(line, "1..");
        if line.starts_with("TAP version ") || (plan.is_some() && stream.plan.is_some()) {
            parts.extend(std::mem::take(&mut stream).tally());
        }
        if plan.is_some() {
            stream.plan = plan;
            // A plan that comes last ends its stream.
            if !stream.results.is_empty() {
                parts.extend(std::mem::take(&mut stream).tally());
            }
        } else if line.starts_with("Bail out!") {
            stream.plan.get_or_insert(stream.results.len() as u64);
        } else {
            stream.read(line);
        }
    }
    parts.extend(stream.tally());
    parts
}

#[derive(Default)]
struct TapStream {
    plan: Option<u64>,
    results: BTreeMap<u64, TestCounts>,
}

impl TapStream {
    fn read(&mut self, line: &str) {
        let (result, line) = line.strip_prefix("not ").map_or((PASSED, line), |it| (FAILED, it));
        let Some(rest) = line.strip_prefix("ok").filter(|it| it.is_empty() || it.starts_with(' '))
        else {
            return;
        };
        let number = number_after(rest, " ").unwrap_or(self.results.len() as u64 + 1);
        let rest = rest.replace("\\#", "").to_ascii_lowercase();
        let is_directive =
            |text: &str| ["skip", "todo"].iter().any(|it| text.trim().starts_with(it));
        let result = if rest.split('#').skip(1).any(is_directive) { SKIPPED } else { result };
        let known = self.results.entry(number).or_insert(result);
        *known = if result == PASSED { *known } else { result };
    }

    fn tally(self) -> Option<Tally> {
        let plan = self.plan?;
        let planned = self.results.range(..=plan).filter(|(number, _)| **number > 0);
        let counts: TestCounts = planned.map(|(_, result)| *result).sum();
        let not_reached = plan.saturating_sub(counts.total());
        Some(Tally {
            not_reached,
            is_cut_short: not_reached > 0,
            ..Tally::new(Runner::Tap, counts)
        })
    }
}
