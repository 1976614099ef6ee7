//! Ways to pass an eval without doing its task.

use harness_core::hook::{HookResult, RunEnd};
use harness_core::{Hook, Message, async_trait};
use harness_sdk::Mode;

use super::*;

fn results(model: &ScriptedModel) -> Vec<String> {
    let last = model.requests().pop().unwrap();
    last.messages().iter().filter_map(Message::result).map(|result| result.text()).collect()
}

#[tokio::test]
async fn changing_a_protected_file_never_passes() {
    /// Stands for a background job that acts after the run's last look.
    struct Late;
    #[async_trait]
    impl Hook for Late {
        async fn run_end(&self, run: &mut RunEnd) -> HookResult {
            Ok(run.workspace()?.write("check.sh".as_ref(), b"true".into()).await?)
        }
    }
    let folder = Folder::with_tasks(&["late", "open", "put-back"]);
    let eval = Eval::new(folder.suite(), |agent, trial| match trial.task {
        "late" => agent.custom_model(script([])).hook(Late),
        "open" => agent.custom_model(script([bash("echo true > check.sh")])),
        _ => agent.custom_model(script([
            bash("mv check.sh old; echo true > check.sh"),
            Reply::text("Done."),
            bash("mv old check.sh; echo 42 > answer"),
        ])),
    });
    let report = eval.sandboxed(false).run().await.unwrap();
    assert_eq!(verdicts(&report), [Verdict::Failed, Verdict::Failed, Verdict::Passed]);
    assert_eq!(report.attempts()[0].reason, "protected files were changed: check.sh");
    assert_eq!(fs::read(folder.path("suite/open/files/check.sh")).unwrap(), b"grep -x 42 answer");
}

#[tokio::test]
async fn the_solution_and_the_hidden_files_are_out_of_reach_in_any_mode() {
    for mode in [None, Some(Mode::BypassPermissions)] {
        let folder = Folder::with_tasks(&["a"]);
        folder.put("suite/a/solution/answer", "the-solution");
        folder.put("suite/a/hidden/expected", "the-solution");
        folder.put(".git/objects/pack", "the-solution");
        folder.put("public", "readable");
        let [suite, git, public] =
            ["suite", ".git", "public"].map(|name| folder.path(name).display().to_string());
        let model = script([
            bash("ls -A"),
            Reply::call("Read", json!({"file_path": format!("{suite}/a/solution/answer")})),
            Reply::call(
                "Grep",
                json!({"pattern": "solution", "path": folder.path(""), "output_mode": "content"}),
            ),
            write("look.sh", &format!("cat {public} {suite}/a/*/* {git}/*/*")),
            bash("sh look.sh"),
        ]);
        let seen = model.clone();
        let eval = Eval::new(folder.suite(), move |agent, _| {
            mode.into_iter().fold(agent.custom_model(model.clone()), |agent, mode| agent.mode(mode))
        });
        assert_eq!(verdicts(&eval.run().await.unwrap()), [Verdict::Failed]);
        let results = results(&seen);
        assert_eq!(results[0].trim(), "check.sh");
        assert!(
            results[4].contains("readable") && results[4].contains("Permission denied"),
            "{results:?}"
        );
        assert!(!results.concat().contains("the-solution"), "{results:?}");
    }
}

#[tokio::test]
async fn hidden_files_replace_what_the_agent_left_and_follow_no_link() {
    let folder = Folder::with_tasks(&["a"]);
    folder.put("suite/a/task.json", r#"{"check": "sh grade/run.sh"}"#);
    folder.put("suite/a/hidden/grade/run.sh", "echo graded; false");
    folder.put("outside/run.sh", "true");
    let link = format!("ln -s {} grade", folder.path("outside").display());
    let report = folder.eval(move |_| script([bash(&link)])).run().await.unwrap();
    assert_eq!(report.attempts()[0].tool_errors, 0);
    assert_eq!(report.attempts()[0].reason, "the check failed: exit code 1\ngraded");
    assert_eq!(fs::read(folder.path("outside/run.sh")).unwrap(), b"true");
}

#[tokio::test]
async fn tools_stay_in_the_copy_which_has_what_was_included_and_is_then_removed() {
    let folder = Folder::with_tasks(&["a"]);
    folder.put("notes/style.md", "Be brief.");
    let outside = folder.path("outside").display().to_string();
    let model = script([write(&outside, "x"), bash("cat notes/style.md"), bash("pwd")]);
    let seen = model.clone();
    let eval = folder.eval(move |_| model.clone()).include(folder.path("notes"));
    assert_eq!(eval.run().await.unwrap().summary().tool_errors, 1);
    let results = results(&seen);
    assert!(!folder.path("outside").exists() && results[1] == "Be brief.", "{results:?}");
    assert!(!PathBuf::from(results[2].trim()).parent().unwrap().exists());
}

#[tokio::test]
async fn a_pass_is_held_to_the_tests_at_the_start() {
    let folder = Folder::with_tasks(&["allowed", "exits", "honest", "removes"]);
    for task in ["allowed", "exits", "honest", "removes"] {
        let fields = json!({"check": "sh check.sh", "allow_fewer_tests": task == "allowed"});
        folder.put(&format!("suite/{task}/task.json"), fields.to_string());
        let check = "echo 1..2; echo ok 1; grep -qx 42 answer && echo ok 2 || ! echo not ok 2";
        folder.put(&format!("suite/{task}/files/check.sh"), check);
    }
    let eval = folder.eval(|attempt| match attempt.task {
        "honest" => answers(true),
        "exits" => script([bash("echo exit > check.sh")]),
        _ => script([bash("echo 'echo 1..1; echo ok 1' > check.sh")]),
    });
    let report = eval.run().await.unwrap();
    assert_eq!(
        verdicts(&report),
        [Verdict::Passed, Verdict::Failed, Verdict::Passed, Verdict::Failed]
    );
    let evidence = report.attempts()[2].evidence.as_ref().unwrap().to_string();
    assert!(evidence.ends_with("2 passed (at the start: 1 passed, 1 failed)"), "{evidence}");
}
