//! Reading and validating a suite's tasks.

use std::os::unix::fs::symlink;

use super::*;

#[tokio::test]
async fn each_starter_check_fails_at_the_start_and_passes_on_its_solution() {
    let suite = Suite::load(concat!(env!("CARGO_MANIFEST_DIR"), "/../evals")).unwrap();
    assert_eq!(suite.names().len(), 10);
    assert_eq!(Eval::new(suite, |agent, _| agent).validate().await.unwrap(), []);
}

#[tokio::test]
async fn a_check_that_proves_nothing_is_a_flaw() {
    let folder = Folder::with_tasks(&["cheat", "easy", "good", "unsolved", "wrong"]);
    folder.put("suite/cheat/solution/check.sh", "true");
    folder.put("suite/easy/files/answer", "42");
    fs::remove_dir_all(folder.path("suite/unsolved/solution")).unwrap();
    folder.put("suite/wrong/solution/answer", "41");
    let flaws = folder.eval(|_| script([])).validate().await.unwrap();
    let found: Vec<_> =
        flaws.iter().map(|flaw| format!("{}: {}", flaw.task, flaw.problem)).collect();
    let expected = [
        "cheat: on its reference solution, protected files were changed: check.sh",
        "easy: its check passes before anything is done",
        "unsolved: it has no reference solution",
        "wrong: on its reference solution, the check failed: exit code 1",
    ];
    assert_eq!(found, expected);
}

#[test]
fn a_broken_task_is_named_with_its_fault() {
    for (file, content, fault) in [
        ("task.json", r#"{"check": "true""#, "not JSON"),
        ("task.json", "{}", r#"no "check""#),
        ("task.json", r#"{"check": ["true"]}"#, r#""check" that is not a command"#),
        ("task.json", r#"{"check": "true", "max_turn": 3}"#, r#"field "max_turn""#),
        ("task.json", r#"{"check": "true", "max_turns": 0}"#, r#""max_turns""#),
        ("task.json", r#"{"check": "true", "max_time": 1e300}"#, r#""max_time""#),
        ("task.json", r#"{"check": "true", "max_budget_usd": -1}"#, r#""max_budget_usd""#),
        ("task.json", r#"{"check": "true", "protect": ["a["]}"#, "glob"),
        ("task.json", r#"{"check": "true", "format": 2}"#, "format 2"),
        ("prompt.md", " \n", "empty"),
        ("hidden", "", "must be a folder"),
        ("files/.harness/settings.json", "{", "not JSON"),
    ] {
        let folder = Folder::with_tasks(&["a", "b"]);
        folder.put(&format!("suite/b/{file}"), content);
        let error = Suite::load(folder.path("suite")).unwrap_err().to_string();
        assert!(error.contains(&format!("suite/b/{file}")) && error.contains(fault), "{error}");
    }

    let refusal = |spoil: fn(&Folder)| {
        let folder = Folder::with_tasks(&["a"]);
        spoil(&folder);
        Suite::load(folder.path("suite")).unwrap_err().to_string()
    };
    assert!(refusal(|at| at.put("suite/b/prompt.md", "Go")).contains("b/task.json is missing"));
    assert!(refusal(|at| at.put("suite/a/file/x", "")).contains("a/file is none of"));
    assert!(refusal(|at| fs::remove_dir_all(at.path("suite/a")).unwrap()).contains("must hold"));
    let leak = |at: &Folder| symlink("../solution", at.path("suite/a/files/leak")).unwrap();
    assert!(refusal(leak).contains("files/leak must be"));
}

#[tokio::test]
async fn a_task_saved_on_windows_with_comments_runs_alone() {
    let folder = Folder::with_tasks(&["a"]);
    folder
        .put("suite/a/task.json", "\u{feff}{\r\n  // Exact.\r\n  \"check\": \"sh link\",\r\n}\r\n");
    let wide: Vec<_> =
        "\u{feff}Écris\r\n42.\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    folder.put("suite/a/prompt.md", wide);
    symlink("check.sh", folder.path("suite/a/files/link")).unwrap();
    let model = answers(true);
    let (seen, suite) = (model.clone(), Suite::load(folder.path("suite/a")).unwrap());
    let eval = Eval::new(suite, move |agent, _| agent.custom_model(model.clone()));
    assert_eq!(verdicts(&eval.sandboxed(false).run().await.unwrap()), [Verdict::Passed]);
    assert!(seen.requests()[0].messages().iter().any(|message| message.text() == "Écris\n42."));
}
