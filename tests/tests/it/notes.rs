//! What a coding agent's model is told of commands, checks, protected files and jobs.

use harness_core::hook::{AfterTool, HookResult};
use harness_core::model::{Reply, Request};
use harness_core::testing::ScriptedModel;
use harness_core::{Hook, Message, async_trait};
use harness_sdk::{CodingAgent, Mode, Task, coding_agent};
use serde_json::json;

/// The requests of a run in a folder that has `files`.
async fn run(
    files: &[(&str, &str)],
    set_up: impl FnOnce(CodingAgent) -> CodingAgent,
    replies: impl IntoIterator<Item = Reply>,
) -> Vec<Request> {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    let model = ScriptedModel::new(replies).then(Reply::text("Done."));
    let agent =
        coding_agent(folder.path()).custom_model(model.clone()).mode(Mode::BypassPermissions);
    set_up(agent).build().await.unwrap().run("Go").await.unwrap();
    model.requests()
}

fn bash(command: &str) -> Reply {
    Reply::call("Bash", json!({"command": command}))
}

fn texts(request: &Request) -> Vec<String> {
    request.messages().iter().map(Message::text).collect()
}

fn last(request: &Request) -> String {
    texts(request).pop().unwrap()
}

fn mentions(request: &Request, part: &str) -> usize {
    texts(request).iter().filter(|text| text.contains(part)).count()
}

#[tokio::test]
async fn a_real_runner_is_folded_in_a_command_a_job_and_a_check() {
    let tests: String = (0..60)
        .map(|n| format!("    def test_{n}(self): self.assertNotEqual({n}, 33)\n"))
        .collect();
    let module = format!("import unittest\nclass T(unittest.TestCase):\n{tests}");
    let line = "python3 -B -m unittest -v";
    let replies = [
        bash(line),
        Reply::call(
            "Bash",
            json!({"command": format!("{line} 2>&1 | tail -n 99"), "run_in_background": true}),
        ),
        Reply::call("Bash", json!({"job_id": 1})),
        bash("sed -i 's/, 33)/, -1)/' test_a.py"),
    ];
    let requests = run(&[("test_a.py", &module)], |agent| agent.until(line), replies).await;
    for told in [0, 1, 3].map(|at| last(&requests[at])) {
        for part in ["59 passing tests", "FAIL: test_33", "test_a.py\", line 36", "33 == 33"] {
            assert!(told.contains(part) && !told.contains("test_32"), "{told}");
        }
    }
    assert_eq!(mentions(&requests[3], "not done"), 1);
}

#[tokio::test]
async fn an_error_survives_in_the_middle_of_more_than_is_captured() {
    for lines in [500, 4000] {
        let filler = format!("seq -f '%01000g' {lines}");
        let line = format!("{filler}; echo 'error: the disk is full'; {filler}; test -e fixed");
        let requests =
            run(&[], |agent| agent.until(&*line), [bash(&line), bash("touch fixed")]).await;
        assert_eq!(mentions(&requests[1], "\nerror: the disk is full\n"), 2);
    }
}

#[tokio::test]
async fn checks_and_protected_files_are_named_once_and_again_when_they_change() {
    let folder = tempfile::tempdir().unwrap();
    let model = ScriptedModel::new(vec![Reply::text("Done."); 3]);
    let agent = coding_agent(folder.path()).custom_model(model.clone()).protect("tests/**");
    let agent = agent.build().await.unwrap();
    let task = || Task::new("Go").session("s");
    for task in [task().verify("true all"), task().verify("true all"), task()] {
        agent.run(task).await.unwrap();
    }
    let [first, second, third] = &model.requests()[..] else { panic!("three requests") };
    for part in ["by itself when you stop, and must pass: `true all`", "such files: `tests/**`"] {
        assert_eq!((mentions(first, part), mentions(second, part)), (1, 1));
    }
    assert_eq!((mentions(third, "no longer apply"), third.system()), (1, first.system()));
}

/// Redacts results.
struct Redact;

#[async_trait]
impl Hook for Redact {
    async fn after_tool(&self, call: &mut AfterTool) -> HookResult {
        call.set_output(call.output().text().replace("SECRET", "***"));
        Ok(())
    }
}

#[tokio::test]
async fn the_end_of_a_job_is_told_once_and_its_output_can_still_be_polled() {
    let job =
        "echo $$ > pid; until test -e go; do sleep 0.05; done; seq 100; echo key=SECRET; exit 3";
    let replies = [
        Reply::call("Bash", json!({"command": job, "run_in_background": true})),
        bash(
            "touch go; until test -s pid; do sleep 0.05; done; while kill -0 $(< pid); do sleep 0.05; done 2>&-",
        ),
        bash("true"),
        Reply::call("Bash", json!({"job_id": 1})),
    ];
    let requests = run(&[], |agent| agent.hook(Redact), replies).await;
    let counts = [1, 2, 4].map(|at| mentions(&requests[at], "Background job 1 has ended"));
    assert_eq!(counts, [0, 1, 1]);
    let (note, polled) = (last(&requests[2]), last(&requests[4]));
    assert!(
        note.ends_with("100\nkey=***\n[job 1 ended: exit code 3]") && !note.contains("\n50\n"),
        "{note}"
    );
    assert!(polled.starts_with("1\n2\n") && polled.ends_with("exit code 3]"), "{polled}");
}

/// 45 turns, each with a result worth clearing, under a check that runs `failure`.
async fn long_run(failure: &str) -> Vec<Request> {
    let replies =
        (0..45).map(|n| bash(&format!("echo {n} > turn; seq -f 'result {n} line %g' 60")));
    let check = format!("turn=$(< turn); {failure}; test $turn = 44");
    run(&[("turn", "first")], |agent| agent.until(check), replies).await
}

#[tokio::test]
async fn old_failures_are_cleared_and_so_are_the_results_among_them() {
    let requests = long_run("seq -f \"cause $turn of %g\" 200").await;
    let parts = ["cause first of", "cause 2 of", "result 2 line", "cause 43 of"];
    assert_eq!(parts.map(|part| mentions(&requests[44], part)), [0, 0, 0, 1]);
    assert!(mentions(&requests[44], "A check failed: [ReadResult ") > 10);
}

#[tokio::test]
async fn a_failure_that_still_holds_is_in_every_request_once() {
    let requests = long_run("seq -f 'cause %g.' 200; echo failed in 0.${RANDOM}s").await;
    assert_eq!(mentions(&requests[44], "result 2 line"), 0);
    assert!(requests.iter().all(|request| mentions(request, "cause 100.") == 1));
}
