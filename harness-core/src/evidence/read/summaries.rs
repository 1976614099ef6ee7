//! The runners that end with a summary. Each reader gives every summary that it finds, in order.

use super::{Figures, Runner, Tally, TestCounts, number_after};

type Reader = fn(&[&str]) -> Vec<Tally>;

pub(super) const READERS: [(Runner, Reader); 8] = [
    (Runner::Pytest, |lines| each(lines, pytest)),
    (Runner::Unittest, |lines| each(lines, unittest)),
    (Runner::Nextest, |lines| each(lines, nextest)),
    (Runner::Jest, |lines| each(lines, jest)),
    (Runner::Vitest, |lines| each(lines, vitest)),
    (Runner::Node, |lines| each(lines, node)),
    (Runner::Maven, |lines| each(lines, maven)),
    (Runner::Gradle, |lines| each(lines, gradle)),
];

/// Asks `read` of each line whether it is a summary, given the lines since the last one.
fn each(lines: &[&str], read: fn(&str, &[&str]) -> Option<Tally>) -> Vec<Tally> {
    let (mut found, mut from) = (Vec::new(), 0);
    for (at, line) in lines.iter().enumerate() {
        if let Some(tally) = read(line.trim(), &lines[from..at]) {
            found.push(tally);
            from = at + 1;
        }
    }
    found
}

fn count(lines: &[&str], is_wanted: impl Fn(&str) -> bool) -> u64 {
    lines.iter().filter(|line| is_wanted(line.trim())).count() as u64
}

/// The last few lines, nearest first.
fn just_before<'a>(lines: &'a [&str], most: usize) -> impl Iterator<Item = &'a str> {
    lines.iter().rev().take(most).map(|line| line.trim())
}

/// `1 failed, 39 passed in 2.10s`
fn pytest(line: &str, before: &[&str]) -> Option<Tally> {
    const PASSED: &[&str] = &["passed", "xpassed"];
    const SKIPPED: &[&str] = &["skipped", "xfailed", "deselected"];
    let (list, time) = line.trim_matches(['=', ' ']).rsplit_once(" in ")?;
    let time = time.split(" (").next()?;
    time.strip_suffix(" seconds").or(time.strip_suffix('s'))?.parse::<f64>().ok()?;
    let figures = Figures::parse(if list == "no tests ran" { "0 passed" } else { list }, ',')?;
    // Other tools count errors and warnings in this way too.
    let is_pytests = [PASSED, SKIPPED, &["failed"]].iter().any(|names| figures.has(names))
        || (figures.has(&["error", "errors", "warning", "warnings"])
            && just_before(before, 3).any(|line| {
                line.starts_with("ERROR ") || line.contains("pytest.org") || line.starts_with("!!!")
            }));
    if !is_pytests {
        return None;
    }
    let failed = figures.of(&["failed", "error", "errors"]);
    let counts = TestCounts::new(figures.of(PASSED), failed, figures.of(SKIPPED));
    let uncollected = count(before, |line| line.contains("_ ERROR collecting "));
    let is_stopped = count(before, |line| line.starts_with("!!!")) > 0;
    let not_tests = count(before, |line| {
        line.contains("_ ERROR at teardown of ") || line.starts_with("SUBFAIL")
    });
    let collected = before
        .iter()
        .find_map(|line| number_after(line.trim_start_matches("collecting ... "), "collected "));
    let is_done = |line: &str| {
        let progress = line.rsplit_once('[').and_then(|(_, it)| it.strip_suffix(']'));
        let progress = progress.and_then(|it| it.trim().split_once('/'));
        line.contains("[100%]") || progress.is_some_and(|(done, all)| done == all)
    };
    Some(Tally {
        not_tests: not_tests + uncollected,
        filtered_by_user: figures.of(&["deselected"]),
        not_reached: collected.filter(|_| is_stopped).unwrap_or(0).saturating_sub(counts.total()),
        is_cut_short: is_stopped || uncollected > 0,
        is_backed: count(before, is_done) > 0,
        ..Tally::new(Runner::Pytest, counts)
    })
}

/// `Ran 6 tests in 0.001s`, and then `OK` or `FAILED (failures=3, skipped=1)`
fn unittest(line: &str, before: &[&str]) -> Option<Tally> {
    let (verdict, list) = line.split_once(" (").unwrap_or((line, ""));
    if !["OK", "FAILED", "NO TESTS RAN"].contains(&verdict) {
        return None;
    }
    let mut above = just_before(before, 4).filter(|line| !line.is_empty());
    let all = number_after(above.next().filter(|line| line.contains(" test"))?, "Ran ")?;
    let figures = Figures::parse_named(list.trim_end_matches(')'), '=');
    let skipped = figures.of(&["skipped", "expected failures"]);
    let ran = all.saturating_sub(skipped);
    // Each failing subtest is counted as a failure.
    let failed = figures.of(&["failures", "errors", "unexpected successes"]).min(ran);
    let unloaded =
        count(before, |line| line.starts_with("ERROR: ") && line.contains("_FailedTest"));
    Some(Tally {
        not_tests: unloaded,
        is_cut_short: unloaded + count(before, |line| line.starts_with("ERROR: setUp")) > 0,
        is_backed: above.next().is_some_and(|line| line.ends_with("----------")),
        ..Tally::new(Runner::Unittest, TestCounts::new(ran - failed, failed, skipped))
    })
}

/// `Summary [   0.428s] 3/4 tests run: 2 passed (1 slow, 1 flaky), 1 failed, 2 skipped`
fn nextest(line: &str, before: &[&str]) -> Option<Tally> {
    let (tests, list) = line.strip_prefix("Summary [")?.split_once("] ")?.1.split_once(" run: ")?;
    let tests = tests.split(' ').next()?;
    let (ran, planned) = tests.split_once('/').unwrap_or((tests, tests));
    let (ran, planned): (u64, u64) = (ran.parse().ok()?, planned.parse().ok()?);
    let passed = number_after(list, "")?;
    let skipped = list.rsplit(", ").next().and_then(|last| Figures::parse(last, ','));
    let skipped = skipped.map_or(0, |figures| figures.of(&["skipped"]));
    Some(Tally {
        not_reached: planned.saturating_sub(ran),
        is_backed: count(before, |line| line.starts_with("Starting ")) > 0,
        ..Tally::new(Runner::Nextest, TestCounts::new(passed, ran.saturating_sub(passed), skipped))
    })
}

/// `Tests:       1 failed, 1 skipped, 1 todo, 2 passed, 5 total`
fn jest(line: &str, before: &[&str]) -> Option<Tally> {
    if line.starts_with("No tests found, exiting with code 0") {
        return Some(Tally::new(Runner::Jest, TestCounts::default()));
    }
    let figures =
        Figures::parse(line.strip_prefix("Tests:")?, ',').filter(|it| it.has(&["total"]))?;
    let suites = just_before(before, 1).find(|line| line.starts_with("Test Suites:"));
    let is_stopped = suites.is_some_and(|line| line.contains(" of ") && line.contains("failed"));
    let skipped = figures.of(&["skipped", "todo"]);
    let counts = TestCounts::new(figures.of(&["passed"]), figures.of(&["failed"]), skipped);
    Some(Tally {
        is_cut_short: is_stopped || count(before, |it| it.ends_with("suite failed to run")) > 0,
        is_backed: suites.is_some(),
        ..Tally::new(Runner::Jest, counts)
    })
}

/// `Tests  1 failed | 2 passed | 1 skipped | 1 todo (5)`
fn vitest(line: &str, before: &[&str]) -> Option<Tally> {
    let list = match line {
        "No test files found, exiting with code 0" => "no tests",
        _ => line.strip_prefix("Tests  ")?,
    };
    let list = if list == "no tests" { "0 passed (0)" } else { list };
    let (list, planned) = list.strip_suffix(')')?.rsplit_once(" (")?;
    let (figures, planned) = (Figures::parse(list, '|')?, planned.parse::<u64>().ok()?);
    let skipped = figures.of(&["skipped", "todo", "expected fail"]);
    let counts = TestCounts::new(figures.of(&["passed"]), figures.of(&["failed"]), skipped);
    let not_reached = planned.saturating_sub(counts.total());
    Some(Tally {
        not_reached,
        is_cut_short: not_reached + count(before, |line| line.contains(" Failed Suites ")) > 0,
        is_backed: just_before(before, 1).any(|line| line.starts_with("Test Files ")),
        ..Tally::new(Runner::Vitest, counts)
    })
}

/// Lines from `# tests 5` to `# duration_ms 668.9`, or the same with `ℹ`
fn node(line: &str, before: &[&str]) -> Option<Tally> {
    fn figure(line: &str) -> Option<(&str, &str)> {
        line.strip_prefix("# ").or(line.strip_prefix("ℹ "))?.split_once(' ')
    }
    figure(line).filter(|(name, _)| *name == "duration_ms")?;
    let figures = just_before(before, 7).map_while(figure);
    let figures =
        Figures(figures.filter_map(|(name, it)| Some((it.parse().ok()?, name))).collect());
    if !figures.has(&["pass"]) {
        return None;
    }
    let (failed, skipped) = (figures.of(&["fail", "cancelled"]), figures.of(&["skipped", "todo"]));
    let counts = TestCounts::new(figures.of(&["pass"]), failed, skipped);
    // A file that reported no test, as it crashed or exited, is itself counted as one.
    let files = |marks: [&str; 2]| {
        let results = before.iter().filter(|line| marks.iter().any(|it| line.starts_with(it)));
        results.filter(|line| names_a_script(line)).count() as u64
    };
    let broken_files = files(["not ok ", "✖ "]);
    let passes = count(before, |line| line.starts_with("ok ") || line.starts_with('✔'));
    Some(Tally {
        not_tests: files(["ok ", "✔ "]) + broken_files,
        is_cut_short: broken_files > 0,
        is_backed: passes >= counts.passed,
        ..Tally::new(Runner::Node, counts)
    })
}

/// `ok 1 - /app/a.test.js` or `✔ test/a.js (30.1ms)`
fn names_a_script(result: &str) -> bool {
    let name = result.split_once(" - ").or(result.split_once(' ')).unwrap_or_default().1;
    let name = name.rsplit_once(" (").map_or(name, |(name, _)| name);
    let endings = [".js", ".mjs", ".cjs", ".ts", ".mts", ".cts"];
    (name.starts_with('/') || !name.contains(' ')) && endings.iter().any(|it| name.ends_with(it))
}

/// `[INFO] Tests run: 5, Failures: 1, Errors: 0, Skipped: 1`, after `Results:`
fn maven(line: &str, before: &[&str]) -> Option<Tally> {
    let list = ["[INFO] ", "[WARNING] ", "[ERROR] "].iter().find_map(|it| line.strip_prefix(it));
    let list = list.unwrap_or(line);
    // With a time, it is one class's.
    if !list.starts_with("Tests run: ") || list.contains("Time elapsed") {
        return None;
    }
    let figures = Some(Figures::parse_named(list, ':')).filter(|it| it.has(&["Failures"]))?;
    let (failed, skipped) = (figures.of(&["Failures", "Errors"]), figures.of(&["Skipped"]));
    let passed = figures.of(&["Tests run"]).saturating_sub(failed).saturating_sub(skipped);
    let has_heading = count(before, |it| it.ends_with("Results:") || it == "Results :") > 0;
    Some(Tally {
        is_backed: has_heading,
        // That is with `-q`.
        is_silent_on_success: line.starts_with("[ERROR]") && !has_heading,
        ..Tally::new(Runner::Maven, TestCounts::new(passed, failed, skipped))
    })
}

/// `5 tests completed, 1 failed, 1 skipped`
fn gradle(line: &str, _: &[&str]) -> Option<Tally> {
    const ALL: &[&str] = &["tests completed", "test completed"];
    let figures = Figures::parse(line, ',').filter(|figures| figures.has(ALL))?;
    let (failed, skipped) = (figures.of(&["failed"]), figures.of(&["skipped"]));
    let passed = figures.of(ALL).saturating_sub(failed).saturating_sub(skipped);
    Some(Tally {
        is_backed: failed > 0,
        is_silent_on_success: failed > 0,
        ..Tally::new(Runner::Gradle, TestCounts::new(passed, failed, skipped))
    })
}
