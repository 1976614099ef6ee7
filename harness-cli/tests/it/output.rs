//! What is printed, and where.

use serde_json::{Value, json};

use crate::support::{Turn, World, bash, calls, say};

#[test]
fn the_result_has_every_field_that_scripts_read() {
    let world = World::new([say("Hello.")]);
    let mut result = world.result(&["-p", "Hi", "--session-id", "s", "--price", "2,10,0.1,2.5"]);
    assert!(result["duration_ms"].take().is_u64() && result["uuid"].take().is_string());
    let usage = json!({"input_tokens": 400, "cache_read_input_tokens": 600, "cache_creation_input_tokens": 0, "output_tokens": 10});
    let expected = json!({
        "type": "result", "subtype": "success", "is_error": false, "result": "Hello.", "session_id": "s",
        "num_turns": 1, "duration_ms": null, "uuid": null, "verified": null, "evidence": null,
        "total_cost_usd": 0.00096, "usage": usage, "session_cost_usd": 0.00096, "session_usage": usage,
        "changed_files": [], "pending": [], "permission_denials": [], "errors": [],
    });
    assert_eq!(result, expected);
}

#[test]
fn a_failed_run_still_prints_its_result() {
    let result =
        World::new([Turn::Error(401, json!({"message": "Bad key"}))]).result(&["-p", "Hi"]);
    assert_eq!(
        (&result["subtype"], &result["total_cost_usd"]),
        (&json!("error_during_execution"), &Value::Null)
    );
    assert!(result["errors"][0].as_str().unwrap().contains("Bad key"));
}

#[test]
fn stream_json_has_a_line_for_each_reply_and_each_batch() {
    let world = World::new([
        calls([("Read", json!({"file_path": "a.txt"})), ("Nope", json!({}))]),
        say("Done."),
    ]);
    world.put("a.txt", "alpha");
    let ran = world.run(&["-p", "Go", "--output-format", "stream-json", "--session-id", "s"]);
    let lines: Vec<Value> =
        ran.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(
        lines.iter().map(|line| &line["type"]).collect::<Vec<_>>(),
        ["system", "assistant", "user", "assistant", "result"]
    );
    assert!(lines.iter().all(|line| line["session_id"] == "s" && line["uuid"].is_string()));
    assert_eq!(
        lines[1]["message"]["content"][0],
        json!({"type": "tool_use", "id": "c0", "name": "Read", "input": {"file_path": "a.txt"}})
    );
    let results = lines[2]["message"]["content"].as_array().unwrap();
    let summary: Vec<_> =
        results.iter().map(|result| json!([result["tool_use_id"], result["is_error"]])).collect();
    assert_eq!(summary, [json!(["c0", false]), json!(["c1", true])]);
}

#[test]
fn text_output_is_only_the_answer_and_progress_is_inert() {
    let world = World::new([bash("true '\u{1b}]0;title\u{7}'"), say("Done.")]);
    let ran = world.run(&["-p", "Go", "--verbose", "--permission-mode", "bypassPermissions"]);
    assert_eq!(ran.stdout, "Done.\n");
    assert!(ran.stderr.contains(r"Bash true '\u001b]0;title\u0007'"), "{}", ran.stderr);
}

#[test]
fn nothing_is_written_into_the_project() {
    let world = World::new([bash("true"), say("Done.")]);
    world.unchecked(&["-p", "Go"]);
    assert_eq!(std::fs::read_dir(world.path("")).unwrap().count(), 0);
}

#[test]
fn a_subagents_lines_name_its_call_and_its_denials_and_files_are_in_the_result() {
    for undo in [&[][..], &["--no-undo"]] {
        let inner = [
            ("Write", json!({"file_path": "a", "content": ""})),
            ("Bash", json!({"command": "./x"})),
        ];
        let outer = [("Glob", json!({"pattern": "*"})), ("Agent", json!({"prompt": "Do it"}))];
        let world = World::new([calls(outer), calls(inner), say("Half."), say("Done.")]);
        let flags =
            ["-p", "Go", "--output-format", "stream-json", "--permission-mode", "acceptEdits"];
        let ran = world.run(&[&flags[..], undo].concat());
        let mut lines: Vec<Value> =
            ran.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let result = lines.pop().unwrap();
        let outline = |line: &Value| {
            json!([
                line["type"],
                line["parent_tool_use_id"],
                line["message"]["content"].as_array().map(Vec::len)
            ])
        };
        let expected = json!([
            ["assistant", null, 2],
            ["assistant", "c1", 2],
            ["user", "c1", 2],
            ["assistant", "c1", 1],
            ["user", null, 2],
            ["assistant", null, 1],
        ]);
        assert_eq!(lines[1..].iter().map(outline).collect::<Value>(), expected);
        let denial =
            json!({"tool_name": "Bash", "tool_use_id": "c1", "tool_input": {"command": "./x"}});
        assert_eq!(result["permission_denials"], json!([denial]));
        assert_eq!(result["changed_files"], json!(["a"]));
    }
}
