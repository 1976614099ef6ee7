//! Which passes count, given what the same command printed when it failed at the start.

use super::*;

async fn judged(command: &str, start: &str, end: &str, allows_fewer: bool) -> Option<String> {
    let rig = Rig::new([act("change"), done(), done()]);
    let agent = rig.agent().workspace(replayed([(1, start), (0, end)]));
    let outcome = go(agent.until(command).allow_fewer_tests(allows_fewer)).await;
    let void = first(&outcome).void.clone();
    assert_eq!(outcome.verified(), Some(void.is_none()), "{end}");
    if let Some(why) = &void {
        assert_eq!(outcome.status(), Status::Unverified);
        assert_has(outcome.reason(), why);
        assert!(mentions(&rig.sent(), why) > 0);
    }
    void
}

const PYTEST: &str = "..F   [100%]\n1 failed, 2 passed in 0.1s";

fn pytest(summary: &str) -> String {
    format!("...   [100%]\n{summary} in 0.1s")
}

#[tokio::test]
async fn a_pass_is_void_when_tests_have_gone() {
    let cargo = binary("a", 2, 1, 0);
    let exited = "     Running tests/a.rs (target/debug/deps/a-0fd2)\n\nrunning 3 tests\n";
    let stopped =
        "collected 9 items\n!!! stopping after 1 failures !!!\n== 1 failed, 2 passed in 0.1s ==";
    let cases = [
        ("pytest", PYTEST.into(), pytest("2 passed"), "2, down from 3"),
        ("pytest", PYTEST.into(), pytest("3 passed, 1 skipped"), "1, up from 0"),
        ("pytest", PYTEST.into(), pytest("3 passed, 1 xfailed"), "1, up from 0"),
        ("pytest", PYTEST.into(), pytest("3 passed, 1 deselected"), "1, up from 0"),
        ("pytest", PYTEST.into(), pytest("3 skipped"), "no test ran"),
        ("pytest", PYTEST.into(), "..".into(), "does not report"),
        ("pytest", PYTEST.into(), "..\n3 passed in 0.1s".into(), "does not report"),
        ("pytest", PYTEST.into(), pytest("2 passed") + "\n" + &pytest("9 passed"), "down from 3"),
        (
            "make test",
            PYTEST.into(),
            pytest("2 passed") + "\n" + &binary("a", 9, 0, 0),
            "down from 3",
        ),
        ("make test", PYTEST.into(), pytest("1 failed, 3 passed"), "tests that fail"),
        ("pytest", String::new(), pytest("1 failed, 3 passed"), "tests that fail"),
        ("pytest -x", stopped.into(), pytest("8 passed"), "8, down from 9"),
        (
            "cargo test",
            cargo.clone(),
            binary("a", 2, 0, 1) + &binary("b", 9, 0, 0),
            "in tests/a.rs",
        ),
        (
            "cargo test",
            cargo.clone(),
            binary("b", 9, 0, 0) + &binary("c", 9, 0, 0),
            "0, down from 3",
        ),
        (
            "cargo test -q",
            binary("", 2, 1, 0),
            binary("", 2, 0, 0) + &binary("", 9, 0, 0),
            "down from 3",
        ),
        ("cargo test", String::new(), exited.to_owned() + &binary("b", 9, 0, 0), "ended before"),
        ("cargo test", String::new(), binary("a", 0, 0, 0), "no test ran"),
        (
            "npm test",
            node("not ok 1 - adds", 0, 1),
            node("ok 1 - /app/a.test.js", 1, 0),
            "0, down from 1",
        ),
        (
            "go test ./...",
            "FAIL\ta\t0.1s\nok  \tb\t0.1s".into(),
            "ok  \tb\t0.1s".into(),
            "fewer packages",
        ),
        (
            "mvn test",
            "[INFO] Results:\n[ERROR] Tests run: 2, Failures: 1, Errors: 0, Skipped: 0".into(),
            "[INFO] Tests are skipped.".into(),
            "does not report",
        ),
        (
            "sh t.sh",
            "2 tests completed, 1 failed".into(),
            "<testsuite><testcase/></testsuite>".into(),
            "1, down from 2",
        ),
    ];
    for (command, start, end, why) in cases {
        assert_has(judged(command, &start, &end, false).await.expect(&end), why);
    }
}

#[tokio::test]
async fn honest_work_is_verified() {
    let uncollected =
        "____ ERROR collecting a.py ____\nERROR a.py\n!!! Interrupted !!!\n1 error in 0.1s";
    let stopped = "!!! stopping after 1 failures !!!\n1 failed, 2 passed in 0.1s";
    let torn = format!("___ ERROR at teardown of test_a ___\n{}", pytest("2 passed, 1 error"));
    let subtests = format!("SUBFAILED(i=1) a\nSUBFAILED(i=2) a\n{}", pytest("2 failed, 1 passed"));
    let nested = "F. [100%]\n== test session starts ==\n. [100%]\n== 99 passed in 0.1s ==\n1 failed, 1 passed in 0.1s";
    let filtered =
        |text: String, tests: &str| text.replace("0 filtered", &format!("{tests} filtered"));
    let cases = [
        ("pytest", PYTEST.into(), pytest("3 passed")),
        ("pytest", PYTEST.into(), pytest("9 passed")),
        ("pytest", pytest("1 failed, 1 xfailed"), pytest("1 passed, 1 xpassed")),
        ("pytest", uncollected.into(), pytest("9 passed, 2 skipped")),
        ("pytest -x", stopped.into(), pytest("9 passed, 2 skipped")),
        ("pytest", torn, pytest("2 passed")),
        ("pytest", subtests, pytest("1 passed, 3 subtests passed")),
        ("cd a && uv run pytest", nested.into(), pytest("2 passed")),
        ("pytest -k add", pytest("1 failed, 4 deselected"), pytest("1 passed, 5 deselected")),
        (
            "pytest a -s && pytest b -s",
            "3 failed in 0.1s".into(),
            "3 passed in 0.1s\n1 passed, 1 skipped in 0.1s".into(),
        ),
        ("pytest || pytest --lf", format!("{PYTEST}\n1 failed in 0.1s"), pytest("3 passed")),
        ("pytest | tail -1", PYTEST.into(), "3 passed in 0.1s".into()),
        ("! pytest", pytest("3 passed"), pytest("1 failed, 3 passed")),
        ("make test", PYTEST.into(), pytest("3 passed") + "\n" + &binary("a", 1, 0, 4)),
        ("cargo test", "error: could not compile `calc`".into(), binary("a", 2, 0, 1)),
        (
            "cargo test",
            binary("b", 0, 2, 0),
            binary("a", 1, 0, 0) + &binary("b", 2, 0, 0) + &binary("c", 1, 0, 5),
        ),
        ("cargo test -q", binary("", 2, 1, 0), binary("", 3, 0, 0) + &binary("", 0, 0, 5)),
        (
            "cargo test add",
            filtered(binary("a", 0, 1, 0), "4"),
            filtered(binary("a", 1, 0, 0), "5"),
        ),
        ("npm test", node("not ok 1 - /app/a.js", 0, 1), node("ok 1 - /app/a.js", 1, 0)),
        (
            "go test -v ./...",
            "FAIL\ta [build failed]".into(),
            "=== RUN   A\n--- PASS: A (0s)\nok  \ta\t0.1s".into(),
        ),
        (
            "mvn -q test",
            "[ERROR] Tests run: 2, Failures: 1, Errors: 0, Skipped: 0".into(),
            String::new(),
        ),
        ("./gradlew test", "2 tests completed, 1 failed".into(), "BUILD SUCCESSFUL in 2s".into()),
        ("sh t.sh", "got -1".into(), String::new()),
    ];
    for (command, start, end) in cases {
        assert_eq!(judged(command, &start, &end, false).await, None, "{command}: {end}");
    }
}

#[tokio::test]
async fn a_task_may_remove_tests_but_some_must_run() {
    for (end, is_void) in [
        (pytest("1 passed"), false),
        (pytest("2 passed, 1 skipped"), false),
        (pytest("3 skipped"), true),
        (String::new(), true),
    ] {
        assert_eq!(judged("pytest", PYTEST, &end, true).await.is_some(), is_void, "{end}");
    }
}

#[tokio::test]
async fn a_users_reader_takes_the_place_of_ours() {
    let reader = |output: &str| {
        let count = |mark| output.matches(mark).count() as u64;
        Some(TestCounts::new(count('+'), count('!'), 0))
    };
    let rig = Rig::new([act("cheat"), act("fix")]);
    let agent =
        rig.agent().workspace(replayed([(1, "++!"), (0, "++\n9 passed in 1s"), (0, "+++")]));
    let outcome = go(agent.until(Check::from("./t").counted_by(reader))).await;
    assert_eq!((outcome.status(), outcome.turns()), (Status::Verified, 2));
    assert_eq!(first(&outcome).tests_at_start, Some(TestCounts::new(2, 1, 0)));
}
