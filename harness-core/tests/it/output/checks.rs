//! A failing check is told once, and after that as what has changed.

use std::sync::{Arc, Mutex};

use super::runners::pytest_failure;
use super::*;

/// Fails with each of `outputs` in turn, and then passes.
fn failing(outputs: impl IntoIterator<Item = String>) -> Check {
    let outputs = Arc::new(Mutex::new(Vec::from_iter(outputs).into_iter()));
    Check::from(async move |_: RunContext| {
        outputs.lock().unwrap().next().map_or(Ok(()), |output| Err(output.into()))
    })
}

fn notes(messages: &[Message]) -> Vec<String> {
    messages.iter().filter(|message| message.is_note()).map(Message::text).collect()
}

fn busy() -> Rig {
    Rig::new((0..100).map(act))
}

/// How the run ended, and all that the model was told of the check.
pub(super) async fn told(outputs: impl IntoIterator<Item = String>) -> (Status, Vec<String>) {
    let rig = busy();
    (go(rig.agent().until(failing(outputs))).await.status(), notes(&rig.sent()))
}

fn report(failing: &[usize], last_line: &str) -> String {
    let failures: String =
        failing.iter().map(|n| pytest_failure(*n, &format!("assert {n} == 0"))).collect();
    format!("===== FAILURES =====\n{failures}{last_line}")
}

#[tokio::test]
async fn what_differs_on_every_run_is_no_news() {
    let varying: [fn(usize) -> String; 11] = [
        |n| format!("{} 1 failed in {}.{n}s ====", "=".repeat(n % 3 + 1), n * 7),
        |n| format!("1 failed in 6{n}.10s (0:01:0{n})"),
        |n| format!("FAIL\tcalc\t0.00{n}s\n--- FAIL: TestX (0.0{n}s)"),
        |n| format!("Time:        {n}.5 s, estimated 1 s"),
        |n| if n == 0 { "  ✕ adds".into() } else { format!("  ✕ adds ({n} ms)") },
        |n| format!("  duration_ms: 1.{n}\n   Start at  10:49:2{n}"),
        |n| format!("thread 'x' (2752{n}) panicked at src/a.rs:70:5:"),
        |n| format!("E   assert <Cart object at 0x7f3a2c1b{n}d90> is None"),
        |n| format!("path = '/tmp/pytest-of-me/pytest-{n}/a' or /tmp/tmpab{n}cdef/b"),
        |n| format!("2026-01-02T10:00:0{n}Z started"),
        |n| ["first\nsecond", "second\nfirst"][n % 2].into(),
    ];
    for line in varying {
        for failing in [&[][..], &[1]] {
            let (_, told) = told((0..9).map(|n| report(failing, &line(n)))).await;
            assert_eq!(told.len(), 1, "{told:#?}");
        }
    }
}

#[tokio::test]
async fn a_value_that_changes_is_news_even_if_it_is_a_time() {
    for line in
        ["expected 5s, got #s", "E   assert '10:00:0#' == 'noon'", "  left: #ms", "# failed"]
    {
        let (_, told) = told(["1", "2"].map(|n| report(&[1], &line.replace('#', n)))).await;
        assert_has(&told[1], &format!("+ {}", line.replace('#', "2")));
    }
}

#[tokio::test]
async fn later_failures_are_told_as_what_changed() {
    let all = report(&[1, 2, 3, 4], "4 failed, 1 passed");
    let (_, told) = told([
        all.clone(),
        all.replace("assert 2 == 0", "assert 22 == 0"),
        report(&[1, 3, 4], "3 failed, 2 passed"),
        "SyntaxError: invalid syntax".into(),
        all,
    ])
    .await;
    let [first, changed, mended, broken, again] = &told[..] else { panic!("{told:#?}") };
    assert!(first.contains("assert 4 == 0") && again.contains("assert 4 == 0"));
    for part in ["Gone:\nE       assert 2 == 0", " test_2 ", "+ E       assert 22 == 0"] {
        assert_has(changed, part);
    }
    let (gone, new) = mended.split_once("New").unwrap();
    assert!(gone.contains(" test_2 ") && new.contains("+ 3 failed, 2 passed"), "{mended}");
    assert!(!changed.contains("assert 1 ==") && !mended.contains("assert 1 =="));
    assert!(broken.ends_with("not done:\nSyntaxError: invalid syntax"));
}

#[tokio::test]
async fn a_model_that_stops_is_sent_back_without_a_second_copy() {
    let rig = Rig::new([done(), act("a"), done(), act("b"), done(), done()]);
    go(rig.agent().verify(failing((0..3).map(|n| report(&[1], &format!("1 failed in {n}s"))))))
        .await;
    assert_eq!((mentions(&rig.sent(), "assert 1 == 0"), mentions(&rig.sent(), "not done")), (1, 3));
}

#[tokio::test]
async fn a_long_failure_keeps_its_assertion_and_can_be_paged() {
    let dots = lines(300, |n| format!("tests/test_{n}.py ......s.....................   [ 12%]"));
    let output = format!("{dots}{}{dots}", report(&[1], ""));
    let [told, page] = follow_note(done(), |agent| agent.verify(failing([output.clone()]))).await;
    assert!(told.contains("E       assert 1 == 0") && told.len() < 8300, "{told}");
    assert!(page.starts_with("tests/test_") && output.contains(&page[..5000]));
}

#[tokio::test]
async fn it_is_told_once_across_steps_and_again_in_a_new_run() {
    let (rig, check) = (busy(), failing((0..20).map(|n| report(&[1], &format!("in {n}s")))));
    let agent = rig.agent().until(check).build().unwrap();
    end(agent.run(task("s").one_step())).await;
    for _ in 0..12 {
        end(agent.run(Task::resume("s").one_step())).await;
    }
    assert_eq!((rig.asked(), mentions(&rig.sent(), "assert 1 == 0")), (4, 1));
    end(agent.run(task("s").max_turns(3))).await;
    assert_eq!(mentions(&rig.sent(), "assert 1 == 0"), 2);
}

#[tokio::test]
async fn a_stop_hook_that_prints_its_duration_is_told_once() {
    let rig = Rig::new((0..5).map(act));
    let lint = On(|stop: &mut Stop| {
        stop.send_back(format!("lint failed in {}ms", stop.session().position()))
    });
    go(rig.agent().until(failing([])).hook(lint).max_turns(5)).await;
    assert_eq!((rig.asked(), mentions(&rig.sent(), "lint failed")), (5, 1));
}

#[tokio::test]
async fn a_failure_that_was_dropped_is_told_again() {
    let rig = Rig::new((0..30).map(|n| act(format!("{n}{}", " long".repeat(500)))))
        .with_info(ModelInfo::new("small").with_context_window(12_000));
    let outputs = (0..30).map(|n| report(&[if n < 2 { 9 } else { 1 }], ""));
    go(rig.agent().until(failing(outputs))).await;
    let lacks_it = |request: &Request| mentions(request.messages(), "assert 1 == 0") == 0;
    let requests = rig.model.requests();
    assert!(requests[2..].windows(2).all(|pair| !pair.iter().all(lacks_it)));
    assert!(rig.sent().len() < 30);
}
