//! A change that breaks a file's syntax is made, and says so.

use harness_core::message::CallStatus::Done;
use serde_json::json;

use super::{patch, project_with};
use crate::support::{Project, utf16};

const ERROR_NOTE: &str = "syntax error";

#[tokio::test]
async fn each_tool_names_the_error_that_it_added() {
    for (name, first, good, bad) in [
        ("a.json", "{", "\"a\": 1}", "\"a\" 1}"),
        ("a.toml", "[a]", "b = 1", "b = "),
        ("a.yaml", "a:", "  b: [1]", "  b: [1"),
        ("a.py", "def f():", "    return (1)", "    return (1"),
        ("a.rs", "fn f() {", "g(); }", "g(; }"),
    ] {
        let one = json!({"old_string": good, "new_string": bad});
        for call in [
            ("Edit", json!({"file_path": name, "old_string": good, "new_string": bad})),
            ("Edit", json!({"file_path": name, "edits": [one]})),
            ("Write", json!({"file_path": name, "content": format!("{first}\n{bad}\n")})),
            ("apply_patch", patch(&format!("*** Update File: {name}\n-{good}\n+{bad}"))),
        ] {
            let project = project_with(&[(name, &format!("{first}\n{good}\n"))]);
            let (last, _) = project.make([("Read", json!({"file_path": name})), call]).await;
            last.is(Done, &[&format!("{ERROR_NOTE} in {name}:\nline ")]);
            assert_eq!(project.text(name), format!("{first}\n{bad}\n"));
        }
        let add = patch(&format!("*** Add File: {name}\n+{first}\n+{bad}"));
        for call in [
            ("apply_patch", add),
            ("Write", json!({"file_path": name, "content": format!("{first}\n{bad}\n")})),
        ] {
            Project::new().make([call]).await.0.is(Done, &[ERROR_NOTE]);
        }
    }
    let project = Project::new();
    project.put("a.json", utf16("{\r\n\"a\": 1,\r\n\"b\": 2}", u16::to_le_bytes));
    let edit = json!({"file_path": "a.json", "old_string": "1,", "new_string": "1"});
    project.make([("Edit", edit)]).await.0.is(Done, &[ERROR_NOTE]);
}

#[tokio::test]
async fn an_error_that_was_there_or_that_the_same_call_mends_is_not_named() {
    let broken = "x = 1\n\n\n\ndef f(:\n    pass\n";
    let open_and_close = json!([
        {"old_string": "1", "new_string": "[1"},
        {"old_string": "2", "new_string": "2]"},
    ]);
    for call in [
        ("Edit", json!({"file_path": "a.py", "old_string": "x = 1", "new_string": "y = 0\nx = 2"})),
        ("apply_patch", patch("*** Update File: a.py\n*** Move to: b.py")),
        ("Edit", json!({"file_path": "a.json", "edits": open_and_close})),
        ("Write", json!({"file_path": "notes.txt", "content": "{"})),
    ] {
        let (last, _) = project_with(&[("a.py", broken), ("a.json", "[1, 2]")]).make([call]).await;
        assert!(last.status == Done && !last.text.contains(ERROR_NOTE), "{last:?}");
    }
}
