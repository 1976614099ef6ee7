//! What the model is shown of a command's output.

mod checks;
mod cuts;
mod runners;

use harness_core::hook::{AfterTool, Stop};
use harness_core::tool::READ_RESULT;

use crate::support::*;

/// A tool that says that `command` printed `output`.
fn printer(command: &str, output: &str) -> impl Tool {
    let (command, output) = (command.to_owned(), output.to_owned());
    tool_fn("print", "Prints.", async move |(): (), _| {
        Ok(ToolOutput::from(output).printed_by(command))
    })
}

fn print() -> Reply {
    Reply::call("print", "{}")
}

async fn shown_within(limit: usize, command: &str, output: &str) -> String {
    let rig = Rig::new([print(), done()]);
    go(rig.agent().tool(printer(command, output)).limits(|limits| limits.result_chars = limit))
        .await;
    results(&rig.sent()).remove(0)
}

async fn shown(output: &str) -> String {
    shown_within(30_000, "./run", output).await
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|n| line(n) + "\n").collect()
}

fn passes(count: usize) -> String {
    lines(count, |n| format!("tests/test_cart.py::test_total_{n} PASSED        [{:3}%]", n % 100))
}

/// The input of `ReadResult` that a note in `text` suggests.
fn suggested_call(text: &str) -> Value {
    let (_, rest) = text.split_once("ReadResult with ").expect("a way to read the rest");
    serde_json::from_str(rest.split_inclusive('}').next().unwrap()).unwrap()
}

/// Makes `first` reply, then the call that the last message suggests. Gives both messages.
async fn follow_note(first: Reply, set_up: impl FnOnce(LoopBuilder) -> LoopBuilder) -> [String; 2] {
    let seen = Trace::default();
    let noted = seen.clone();
    let model = model_fn(move |request: Request| {
        let last = request.messages().last().unwrap().text();
        noted.push(&last);
        std::future::ready(Ok(match noted.lines().len() {
            1 => first.clone(),
            2 => Reply::call(READ_RESULT, suggested_call(&last)),
            _ => done(),
        }))
    });
    go(set_up(Loop::builder(model, AllowAll).tool(act_tool(&Trace::default())))).await;
    [1, 2].map(|at| seen.lines()[at].clone())
}

#[tokio::test]
async fn escape_codes_go_and_leave_no_note() {
    for (printed, plain) in [
        ("\x1b[1;31merror\x1b[0m: \x1b[38;2;1;2;3mé\x1b[m\x1b[K", "error: é"),
        ("\x1b(Bok\x1b[?25l\x1b7!\x1b8", "ok!"),
        ("\x1b]0;title\x07a \x1b]8;;file:///a\x1b\\link\x1b]8;;\x1b\\", "a link"),
        ("\x1b]never ended\nnext\x1b", "]never ended\nnext"),
        ("one\r\ntwo\r\n", "one\r\ntwo\r\n"),
    ] {
        assert_eq!(shown(printed).await, plain);
    }
}

#[tokio::test]
async fn a_redrawn_line_keeps_its_last_state() {
    for (printed, last) in [
        ("downloading 10%\r50%\r100%\r\nnext", "100%\nnext"),
        ("1/2\r2/2\r   \r", "2/2"),
        ("wait |\x08/\x08-\x08done", "wait done"),
        ("1/2\x08\x08\x08\r2/2", "2/2"),
        ("1/2\x1b[2K\x1b[1G2/2", "2/2"),
        ("1/2\x1b[1000D2/2", "2/2"),
        ("top\na 1\nb 1\n\x1b[2Aa 2\nb 2\nend", "top\na 2\nb 2\nend"),
        ("1/3\rerror: disk full\r3/3\r3/3", "error: disk full\n3/3"),
    ] {
        let shown = shown(printed).await;
        let (note, rest) = shown.split_once('\n').unwrap();
        assert_has(note, "redrawn line");
        assert_eq!(rest, last);
    }
}

#[tokio::test]
async fn the_line_between_two_progress_bars_is_kept() {
    for end in ["\r", "\n"] {
        let state =
            |n: usize| format!("{:3}%|{:10}| {n}/1000 [00:01<00:02]", n / 10, "█".repeat(n / 100));
        let bar = (0..=1000).map(state).collect::<Vec<_>>().join(end);
        let shown = shown(&format!("{bar}\nloss NaN\n{bar}")).await;
        assert!(
            shown.ends_with(&format!("]\n{0}\nloss NaN\n{0}", state(1000))) && shown.len() < 300,
            "{shown}"
        );
    }
}

#[tokio::test]
async fn repeats_fold_to_a_count_and_data_does_not() {
    let warning = "warning: the cache is stale\n".repeat(500);
    assert_has(
        shown(&format!("{warning}end")).await,
        "stale\n[the line above, 500 times in all]\nend",
    );
    let frames = "  File \"a.py\", line 2, in f\n    g()\n  File \"a.py\", line 5, in g\n    f()\n";
    assert_has(
        shown(&frames.repeat(200)).await,
        &format!("{frames}[the 4 lines above, 200 times in all]"),
    );

    let record = |n| {
        format!(
            "{{\n  \"id\": {n},\n{}}}",
            lines(8, |k| format!("  \"a_long_field_name_{k}\": null,"))
        )
    };
    for data in [
        lines(500, |n| n.to_string()),
        lines(50, |n| format!("epoch {n} accuracy {n}% loss 0.{n}")),
        lines(50, |n| format!("✓ step {n} of the deployment")),
        lines(50, |n| format!("ok {n} - host is up")),
        lines(20, record),
        passes(9),
    ] {
        assert_eq!(shown(&data).await, data);
    }
}

#[tokio::test]
async fn a_file_or_a_diff_is_never_folded() {
    let file = format!("{}{}50%\r100%\n\x1b[31mred", passes(40), "same line\n".repeat(50));
    for command in [
        "cat log.txt",
        "cd src && /usr/bin/head -n 200 log.txt | nl",
        "LC_ALL=C sed -n '1,200p' log.txt 2>/dev/null",
        "ls; sudo tail -n 200 log.txt 2>&1",
        "find . -name '*.txt' -exec cat {} +",
        "ls | xargs cat",
        "bash -c 'cat log.txt'",
        "echo \"$(cat log.txt)\"",
        "python3 -c \"print(open('log.txt').read())\"",
        "while read l; do echo $l; done < log.txt",
        "pytest -v | grep PASSED",
    ] {
        assert_eq!(shown_within(30_000, command, &file).await, file, "{command}");
    }
    for command in [
        "pytest -v 2>&1 | tail -n 200",
        "cat > test_a.py <<'END'\ncat = 1\nEND\npytest -v",
        "sed -i s/a/b/ a.py && pytest -v",
        "pytest -v $(cat tests.txt)",
        "pytest -v | tee log; grep -q passed log",
    ] {
        assert_has(shown_within(30_000, command, &file).await, "40 passing tests");
    }

    let diff = format!(
        "--- a\n+++ b\n@@ -1,50 +1,70 @@\n{}{}",
        "     same line\n".repeat(50),
        "+ ✓ it (1ms)\n".repeat(20)
    );
    assert_eq!(shown(&diff).await, diff);
    let coloured = diff.replace("@@ -", "\x1b[36m@@ -");
    assert_eq!(shown_within(30_000, "git -C app diff --color", &coloured).await, diff);
}

#[tokio::test]
async fn the_whole_can_be_read_as_hooks_left_it() {
    let printed = format!("{}token=SECRET", passes(50));
    let redact = On(|call: &mut AfterTool| {
        assert_has(call.output().text(), "test_total_49 PASSED");
        call.set_output(call.output().text().replace("SECRET", "***"));
    });
    let [folded, whole] =
        follow_note(print(), |agent| agent.tool(printer("pytest -v", &printed)).hook(redact)).await;
    assert!(folded.starts_with("[Folded 50 passing tests.") && folded.ends_with("]\ntoken=***"));
    assert_eq!(whole, printed.replace("SECRET", "***"));
}

#[tokio::test]
async fn only_a_tool_that_asks_is_cleaned_and_only_unless_that_is_off() {
    let printed = format!("\x1b[1m{}", passes(50));
    let rig = Rig::new([act(&printed), done()]);
    go(rig.agent()).await;
    assert_eq!(results(&rig.sent()), [&*printed]);

    let rig = Rig::new([print(), done(), print(), done(), print(), done()]);
    let agent = || rig.agent().tool(printer("pytest", &printed));
    go(agent().clean_output(false)).await;
    assert_eq!(results(&rig.sent()), [&*printed]);
    end(agent().build().unwrap().run(Task::new("go").clean_output(false))).await;
    assert_eq!(results(&rig.sent()), [&*printed]);

    go(agent().without_tool(READ_RESULT)).await;
    assert_eq!(results(&rig.sent()), ["[Folded 50 passing tests]\n"]);
}

#[tokio::test]
async fn the_same_folded_result_again_and_again_is_a_stall() {
    let rig = Rig::new(vec![print(); 30]);
    let printed = passes(50) + &lines(9000, |n| format!("line {n}"));
    assert_eq!(go(rig.agent().tool(printer("pytest", &printed))).await.status(), Status::Stalled);
}

/// Every line is shown, or counted in the note of what was folded, or inside a gap that has a note.
#[tokio::test]
async fn no_line_is_lost_without_a_note() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..setting("HARNESS_TEST_OUTPUTS", 200) {
        // `own` are the lines that no fold may take.
        let (mut printed, mut own, mut tests) = (String::from("TAP version 13\n"), Vec::new(), 0);
        for n in 0..random.usize(..60) {
            let times = random.usize(1..12);
            let line = match random.u8(..10) {
                0 => format!("said {n} é{}.", "é word".repeat(random.usize(..200))),
                1 => format!("error: number {n}."),
                2 => format!("a.py::test_{n} SKIPPED (later)"),
                3 => format!("  ✕ test {n}."),
                4 => format!("test t{n} ... FAILED"),
                kind => {
                    tests += if kind < 8 { times } else { 0 };
                    printed += &lines(times, |k| match kind {
                        5 => format!("a.py::test_{n}_{k} \x1b[32mPASSED\x1b[0m"),
                        6 => format!("=== RUN   T{n}_{k}\n--- PASS: T{n}_{k} (0.00s)"),
                        7 => format!("ok {k} - test {n}"),
                        8 => format!("{k}%\r{n}%"),
                        _ => format!("the very same words as on the line before, {n}"),
                    });
                    continue;
                }
            };
            printed += &format!("{line}\n");
            own.push(line);
        }
        let limit = [400, 2000, 100_000][random.usize(..3)];
        let shown = shown_within(limit, "./run", &printed).await;
        assert!(shown.chars().count() < limit + 300);
        let gaps = cuts::gaps(&shown);
        for line in &own {
            // A gap's lines are counted as cleaned, so it reaches at most to the next one.
            let end = printed[..printed.find(line).unwrap() + line.len()].chars().count();
            let is_in_a_gap = gaps.first().is_some_and(|(offset, _)| *offset <= end);
            assert!(shown.contains(line) || is_in_a_gap, "{line:?} is not in {shown}");
        }
        if tests >= 10 {
            assert_has(&shown, &format!(" {tests} passing tests"));
        }
        let plain = printed.replace("\x1b[32m", "").replace("\x1b[0m", "");
        assert!(shown == plain || suggested_call(&shown)["id"].is_string());
    }
}

#[tokio::test]
async fn no_output_is_too_odd() {
    let parts = [
        "\x1b",
        "[",
        "]",
        "\r",
        "\n",
        "\n",
        "\x08",
        "\x07",
        "A",
        "B",
        "D",
        "K",
        "2",
        "99999999999999999999",
        " ",
        "é",
        "✓ ",
        "___ a ___\n",
        "E   x\n",
        "a.py:1: ",
        "ok 1 - ",
        "# Subtest: ",
        "  ---\n",
        "  ...\n",
        "1..2",
        "%",
        "█",
        "=== RUN ",
        "PASSED",
        "::",
        " ... ok",
        "@@ -",
        "FAIL ",
        "(",
        ")",
        "▶ ",
        "at /rustc/",
        "error",
        "1.5s",
    ];
    let mut random = fastrand::Rng::with_seed(2);
    let mut odd = move || {
        (0..random.usize(..600)).map(|_| parts[random.usize(..parts.len())]).collect::<String>()
    };
    for case in 0..setting("HARNESS_TEST_OUTPUTS", 200) {
        let limit = [0, 1, 50, 1000][case as usize % 4];
        assert!(shown_within(limit, "./run", &odd()).await.chars().count() < limit + 400);
        assert_eq!(checks::told([odd(), odd()]).await.0, Status::Verified);
    }
}
