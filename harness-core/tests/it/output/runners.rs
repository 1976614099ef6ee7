//! Test runners and installers. The forms of the lines are those that the real ones print.

use super::*;

/// `passing` is printed for 20 tests before `kept` and 20 after it, with `#N` for a number.
async fn folds(passing: &str, kept: &str, note: &str) {
    let run = |from: usize| lines(20, |n| passing.replace("#N", &(from + n).to_string()));
    let shown = shown(&format!("{}{kept}\n{}end", run(0), run(20))).await;
    let (first, rest) = shown.split_once('\n').unwrap();
    assert_has(first, &format!("Folded {note}."));
    assert_eq!(rest, format!("{kept}\nend"));
}

#[tokio::test]
async fn passing_tests_fold_to_a_count_and_all_else_stays() {
    let pytest = "a.py::test_x FAILED      [ 11%]\na.py::test_s SKIPPED (later)   [ 66%]\n\
        a.py::test_u XPASS\na.py::test_p printed PASSED\nE   assert 'PASSED' == 'a::b'";
    let unittest = "test_x (m.T.test_x) ... FAIL\ntest_s (m.T.test_s) ... skipped 'later'\n\
        test_p (m.T.test_p) ... printed\nok\nconnecting ... ok";
    let go = "=== RUN   TestX\n    a_test.go:85: got 1, want 2\n--- FAIL: TestX (0.00s)\n\
        === RUN   TestS\n--- SKIP: TestS (0.00s)\n=== RUN   TestThatHangs";
    let jest =
        "FAIL test/a.test.js\n  Cart\n    ✕ adds (3 ms)\n    ○ skipped later\n    ✎ todo more";
    let vitest = " × a.test.js > adds 12ms\n   → expected 1 to be 2\n ↓ a.test.js > later\n Test Files  1 failed";
    let tap = "# Subtest: x\nnot ok 2 - x\n  ---\n  duration_ms: 1.5\n  error: 'no'\n  ...\n\
        # Subtest: s\nok 3 - s # SKIP\n  ---\n  duration_ms: 0.1\n  ...";
    let spec = "✖ x (9.9ms)\n  Error: no\n﹣ s (0.1ms) # SKIP\n✔ t (0.1ms) # TODO";
    for (passing, kept) in [
        ("tests/a.py::T::test_#N[a b] PASSED          [ 12%]", pytest),
        ("a.py::test_#N \x1b[32mPASSED\x1b[0m\x1b[32m   [  3/40]\x1b[0m\r", pytest),
        ("a.py::test_#N \n[gw0] [ 44%] PASSED a.py::test_#N ", pytest),
        ("PASSED a.py::test_#N", pytest),
        ("test_#N (m.T.test_#N) ... ok", unittest),
        ("test_#N (m.T.test_#N)\nRejects an error. ... ok", unittest),
        ("test a::t#N ... \x1b[32mok\x1b(B\x1b[m", "test a::x ... FAILED\ntest a::s ... ignored"),
        ("test src/lib.rs - f (line #N) ... ok", "test src/lib.rs - g (line 3) ... FAILED"),
        ("        PASS [   0.004s] calc a::t#N", "        FAIL [   0.004s] calc a::x"),
        ("=== RUN   Test#N\n--- PASS: Test#N (0.00s)", go),
        ("=== RUN   T/#N\n=== PAUSE T/#N\n=== CONT  T/#N\n    --- PASS: T/#N (0.00s)", go),
        ("  ✓ handles an error #N (5 ms)", jest),
        ("  Group #N\n    inner\n      ✓ adds", jest),
        (" ✓ a.test.js > adds #N 3ms", vitest),
        ("# Subtest: t#N\nok #N - t#N\n  ---\n  duration_ms: 1.3\n  type: 'test'\n  ...", tap),
        (
            "# Subtest: g#N\n    # Subtest: t\n    ok 1 - t\n      ---\n      duration_ms: 1\n      ...\n    \
             1..1\nok #N - g#N\n  ---\n  duration_ms: 3.5\n  type: 'suite'\n  ...",
            tap,
        ),
        ("✔ adds #N (1.434038ms)", spec),
        ("▶ g#N\n  ✔ adds (1.2ms)\n✔ g#N (3.8ms)", spec),
    ] {
        folds(passing, kept, "40 passing tests").await;
    }
    for (passing, kept) in [
        ("PASS test/a#N.test.js", "FAIL test/x.test.js"),
        (" ✓ test/a#N.test.js (25 tests) 10ms", " ❯ test/x.test.js (25 tests | 1 failed) 25ms"),
        (
            "ok  \tcalc/p#N\t0.007s",
            "FAIL\tcalc/x\t0.007s\nok  \tcalc/c\t0.1s\tcoverage: 80.0% of statements",
        ),
    ] {
        folds(passing, kept, "40 passing test files").await;
    }
}

#[tokio::test]
async fn progress_folds_but_for_how_far_it_came() {
    for step in [
        "tests/test_#N.py .........................      [ 12%]",
        "........................................ #N/200",
        "   Compiling part#N v1.0.3",
        "go: downloading example.com/part#N v1.0.0",
        "Collecting part#N (from app)\n  Using cached part#N-1.0-py3-none-any.whl (9 kB)",
        "Requirement already satisfied: part#N in ./lib (from app) (1.0)",
    ] {
        let steps = lines(40, |n| step.replace("#N", &n.to_string()));
        let kept = format!(
            "{}\ntests/test_x.py ..F.s   [ 50%]\nERROR: it broke",
            steps.lines().last().unwrap()
        );
        let shown = shown(&format!("{steps}{}", kept.split_once('\n').unwrap().1)).await;
        assert!(
            shown.contains("progress lines") && shown.ends_with(&format!("}}]\n{kept}")),
            "{shown}"
        );
    }
}

#[tokio::test]
async fn only_the_runtimes_own_frames_are_folded() {
    let node = lines(20, |n| format!("    at Test.run (node:internal/test_runner/test:{n}:25)"));
    let rust = lines(9, |n| {
        format!("   {n}: core::f\n             at /rustc/5980/library/core/src/a.rs:80:14")
    });
    let own = "    at add (/app/a.js:58:10)\n  10: calc::add\n             at ./src/a.rs:70:5";
    let shown = shown(&format!("{node}{own}\n{rust}")).await;
    assert!(
        shown.starts_with("[Folded 38 runtime stack lines")
            && shown.ends_with(&format!("]\n{own}\n")),
        "{shown}"
    );
}

pub(super) fn pytest_failure(n: usize, error: &str) -> String {
    let source = lines(12, |k| format!("        value_{k} = settings.lookup('key {k}')"));
    format!(
        "______________ test_{n} ______________\n\n    def test_{n}():\n>       load({n})\n\n\
         tests/test_a.py:{n}: \n_ _ _ _ _ _ _ _\n\n    def load(n):\n{source}>       check(n)\n\
         E       {error}\n\nsrc/a.py:40: KeyError\n"
    )
}

#[tokio::test]
async fn failures_with_one_cause_keep_their_names_places_and_messages() {
    let error =
        |n: usize| if n < 30 { "KeyError: 'name'".into() } else { format!("KeyError: {n}") };
    let failures: String = (0..38).map(|n| pytest_failure(n, &error(n))).collect();
    let printed = format!(
        "===== FAILURES =====\n{failures}--- Captured stdout call ---\nhello\n=== 38 failed ==="
    );
    let shown = shown(&printed).await;
    assert!(shown.len() < printed.len() / 4, "{shown}");
    assert_has(&shown, &pytest_failure(0, &error(0)));
    assert_has(&shown, "[test_7 FAILED like test_0, at tests/test_a.py:7]\n>       load(7)");
    for n in 0..38 {
        [format!("test_{n} "), format!("tests/test_a.py:{n}"), error(n)]
            .iter()
            .for_each(|part| assert_has(&shown, part));
    }
    assert_has(&shown, "hello");

    let in_turn: String = (0..6).map(|n| pytest_failure(n, &error(30 + n % 2))).collect();
    let in_turn = super::shown(&format!("===== FAILURES =====\n{in_turn}")).await;
    assert_has(in_turn, "[test_5 FAILED like test_1, at tests/test_a.py:5: KeyError: 31]");
}
