//! The tools' definitions, and the todo list.

use harness_core::Tool;
use harness_tools::{Bash, Edit, Glob, Grep, Read, TodoStatus, TodoWrite, Write};
use serde_json::{Value, json};

use crate::support::{Project, assert_has};

fn definition(tool: impl Tool) -> Value {
    assert!(tool.description().len() <= 250);
    json!({"name": tool.name(), "description": tool.description(), "parameters": tool.schema()})
}

#[test]
fn the_definitions_stay_small_and_plain() {
    let all = json!([
        definition(Read::new()),
        definition(Write::new()),
        definition(Edit::new()),
        definition(Glob::new()),
        definition(Grep::new()),
        definition(Bash::new()),
        definition(TodoWrite::new()),
    ]);
    let text = all.to_string();
    // JSON like this takes about four characters a token.
    assert!(text.len() <= 4_000, "{} characters: {text}", text.len());
    for costly in ["oneOf", "anyOf", "$ref", "null", r#""description":"""#] {
        assert!(!text.contains(costly), "{costly} in {text}");
    }
    assert_eq!(
        all[4]["parameters"]["properties"]["output_mode"]["enum"],
        json!(["content", "files_with_matches", "count"])
    );
}

#[tokio::test]
async fn the_todo_list_belongs_to_the_session() {
    let project = Project::new();
    let todos = json!({"todos": [
        {"content": "Find it", "status": "completed", "activeForm": "Finding it"},
        {"content": "Fix it", "status": "in_progress"},
    ]});
    assert_eq!(project.ok(TodoWrite::new(), todos).await, "Saved: 1 of 2 completed.");
    let blank = json!({"todos": [{"content": " ", "status": "pending"}]});
    assert_has(&project.err(TodoWrite::new(), blank).await, &["todo 1"]);
    assert_eq!(TodoWrite::list(project.run.context().session())[1].status, TodoStatus::InProgress);
    assert!(TodoWrite::list(project.another_session().run.context().session()).is_empty());
}
