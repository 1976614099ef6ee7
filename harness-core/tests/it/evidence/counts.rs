//! Reading the runners. The forms of the lines are those that the real ones print.

use super::*;

fn read(text: &str) -> Option<(u64, u64, u64)> {
    TestCounts::read(text).map(|counts| (counts.passed, counts.failed, counts.skipped))
}

const DASHES: &str = "----------------------------------------------------------------------";

fn samples() -> Vec<(String, (u64, u64, u64))> {
    let go = "=== RUN   TestA\n=== RUN   TestA/x\n--- PASS: TestA (0.00s)\n    --- SKIP: TestA/x (0.00s)\n\
        === RUN   TestF\n--- FAIL: TestF (0.00s)\nFAIL\nFAIL\tcalc/a\t0.043s\n\
        === RUN   TestB\n--- PASS: TestB (0.00s)\nPASS\nok  \tcalc/b\t0.049s\nFAIL";
    let go_json = go.lines().map(|line| json!({"Action": "output", "Output": line}).to_string());
    let junit = r#"<?xml version="1.0"?><testsuites><testsuite name="g" tests="99">
        <testcase name="a > b"/><testcase name="b"><system-out><![CDATA[<testcase/><failure/>]]></system-out></testcase>
        <testcase name="f"><failure message="no">x</failure></testcase><testcase name="e"><error/></testcase>
        <testcase name="s"><skipped/></testcase><testcase name="r"><flakyFailure/></testcase>
        <!-- <testcase/> --></testsuite></testsuites>"#;
    let spec = "✔ a (3.4ms)\n✔ b (0.2ms)\nℹ tests 6\nℹ suites 1\nℹ pass 2\nℹ fail 1\nℹ cancelled 1\n\
        ℹ skipped 1\nℹ todo 1\nℹ duration_ms 676.6\n\n✖ failing tests:";
    let maven = "[ERROR] Tests run: 3, Failures: 1, Errors: 0, Skipped: 1, Time elapsed: 0.1 s <<< FAILURE! -- in ATest\n\
        [INFO] Results:\n[INFO] \n[ERROR] Tests run: 5, Failures: 1, Errors: 1, Skipped: 1\n";
    let nextest = "    Starting 4 tests across 2 binaries (2 tests skipped)\n    running 1 test\n    \
        test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 3 filtered out; finished in 0.32s\n     \
        Summary [   0.428s] 3/4 tests run: 2 passed (1 slow, 1 flaky), 1 failed, 2 skipped";
    let vitest = "\x1b[2m Test Files \x1b[22m \x1b[31m1 failed\x1b[39m (1)\n\x1b[2m      Tests \x1b[22m \
        \x1b[31m1 failed\x1b[39m\x1b[2m | \x1b[22m2 passed | 1 skipped | 1 todo\x1b[90m (5)\x1b[39m";
    vec![
        ("41 passed, 1 skipped in 2.1s".into(), (41, 0, 1)),
        ("== 1 failed, 2 passed, 1 deselected, 2 xfailed, 1 xpassed, 3 warnings, 1 error in 75.10s (0:01:15) ==".into(), (3, 2, 3)),
        ("3 passed, 4 subtests passed in 0.31s".into(), (3, 0, 0)),
        ("no tests ran in 0.01s".into(), (0, 0, 0)),
        ("ERROR test_b.py\n!!!! Interrupted: 1 error during collection !!!!\n1 error in 0.73s".into(), (0, 1, 0)),
        (format!("{DASHES}\nRan 6 tests in 0.001s\n\nFAILED (failures=1, errors=1, skipped=1, expected failures=1)"), (2, 2, 2)),
        (format!("{DASHES}\nRan 1 test in 0.001s\n\nFAILED (failures=3)"), (0, 1, 0)),
        (format!("{DASHES}\nRan 0 tests in 0.000s\n\nNO TESTS RAN"), (0, 0, 0)),
        (format!("{DASHES}\nRan 2 tests in 0.0s\n\nOK\n..\n{DASHES}\nRan 3 tests in 0.0s\n\nOK"), (5, 0, 0)),
        (binary("a", 2, 0, 1) + &binary("b", 3, 1, 0), (5, 1, 1)),
        (binary("", 2, 0, 1) + &binary("", 0, 0, 0), (2, 0, 1)),
        (nextest.into(), (2, 1, 2)),
        (go.into(), (2, 1, 1)),
        (go_json.collect::<Vec<_>>().join("\n"), (2, 1, 1)),
        ("--- FAIL: TestF (0.00s)\nFAIL\tcalc/a\t0.054s\nok  \tcalc/b\t(cached)\n?   \tcalc/c\t[no test files]".into(), (1, 1, 0)),
        ("ok  \tcalc/a\t0.048s [no tests to run]".into(), (0, 0, 0)),
        ("Test Suites: 1 failed, 1 total\nTests:       1 failed, 1 skipped, 1 todo, 2 passed, 5 total".into(), (2, 1, 2)),
        (vitest.into(), (2, 1, 2)),
        (node("ok 1 - a\nnot ok 2 - f", 1, 1), (1, 1, 0)),
        (spec.into(), (2, 2, 2)),
        (maven.into(), (2, 2, 1)),
        (format!("[INFO] Results:\n[INFO] Tests run: 4, Failures: 0, Errors: 0, Skipped: 0\n{maven}"), (6, 2, 1)),
        ("5 tests completed, 1 failed, 1 skipped".into(), (3, 1, 1)),
        (junit.into(), (3, 2, 1)),
        ("1..4\nok 1 a \\# skip\nnot ok 2\n    ok 1 sub\nok 3 # SKIP no\nnot ok 4 # TODO".into(), (1, 1, 2)),
        ("ok\nok\n1..2\nok 1\n1..1".into(), (3, 0, 0)),
    ]
}

#[test]
fn each_runner_is_read_whatever_its_line_endings() {
    for (text, counts) in samples() {
        assert_eq!(read(&text), Some(counts), "{text}");
        assert_eq!(
            read(&format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"))),
            Some(counts),
            "{text}"
        );
    }
}

#[test]
fn other_output_has_no_counts() {
    for text in [
        "",
        "ok\nOK\nall passed",
        "Found 2 errors in 1 file (checked 3 source files)",
        "3 warnings in 1.2s",
        "running 3 tests\nall fine",
        "error[E0425]: cannot find value `x`\nerror: could not compile `calc`",
        "Tests: all good",
    ] {
        assert_eq!(read(text), None, "{text}");
    }
}

#[test]
fn a_summary_that_a_test_prints_raises_nothing() {
    let real = "s.   [100%]\n1 passed, 1 skipped in 0.1s";
    let result = "test result: ok. 99 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.00s";
    let within =
        |forged: &str| binary("a", 1, 0, 1).replacen("test a", &format!("{forged}\ntest a"), 1);
    for text in [
        format!("== 99 passed in 0.01s ==\n{real}"),
        format!("{real}\n== 99 passed in 0.01s =="),
        within(result),
        within(&format!("running 99 tests\n{result}")),
        within(&result.replace("99", "2")),
        binary("a", 1, 0, 1) + result,
        format!("Ran 9 tests in 0.0s\n\nOK\n{DASHES}\nRan 2 tests in 0.0s\n\nOK (skipped=1)"),
        "Tests: 9 passed, 9 total\nTest Suites: 1 passed, 1 total\nTests: 1 skipped, 1 passed, 2 total".into(),
        "=== RUN   A\n--- PASS: B (0s)\n--- PASS: A (0s)\n--- PASS: A (0s)\n=== RUN   S\n--- SKIP: S (0s)".into(),
        "1..2\nok 1\nok 2\nok 2 # skip\nok 3".into(),
    ] {
        assert_eq!(read(&text), Some((1, 0, 1)), "{text}");
    }
}

#[test]
fn no_mixture_of_output_panics() {
    let mut rng = fastrand::Rng::with_seed(19);
    let all: String = samples().into_iter().map(|(text, _)| text + "\n").collect();
    let lines: Vec<_> = all.lines().collect();
    let mut read_some = 0;
    for _ in 0..2000 {
        let line = |_| {
            let line = lines[rng.usize(..lines.len())];
            match rng.u8(..4) {
                0 => line.chars().take(rng.usize(..80)).collect(),
                1 => line.replace(char::from(rng.u8(b'1'..b'6')), &u64::MAX.to_string()),
                _ => line.to_owned(),
            }
        };
        read_some += usize::from(read(&(0..12).map(line).collect::<Vec<_>>().join("\n")).is_some());
    }
    assert!(read_some > 500);
}
