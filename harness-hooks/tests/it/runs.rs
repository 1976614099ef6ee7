//! Rules and hooks in a whole run.

use harness_core::model::Reply;
use harness_core::permission::{Approval, PermissionRequest};
use harness_core::testing::ScriptedModel;
use harness_core::{Loop, Mode, Status};
use harness_hooks::Dialect::ClaudeCode;
use harness_tools::{Bash, LocalWorkspace};
use serde_json::json;

use crate::hooks::printing;
use crate::support::{Project, rules};

#[tokio::test]
async fn rules_and_the_approver_see_a_rewrite_in_any_order() {
    let rewrite =
        printing(json!({"hookSpecificOutput": {"updatedInput": {"command": "touch new"}}}));
    let ask = printing(json!({"hookSpecificOutput": {"permissionDecision": "ask"}}));
    let silent = json!({"command": "true"});
    for handlers in [json!([rewrite, ask, silent]), json!([silent, ask, rewrite])] {
        for deny in [&[][..], &["Bash(touch new)"]] {
            let project = Project::new();
            let call = Reply::call("Bash", json!({"command": "touch old"}));
            let model = ScriptedModel::new([call, Reply::text("done")]);
            let agent = Loop::builder(model, rules(Mode::Default, &[], &[], deny))
                .workspace(LocalWorkspace::new(&project.root).unwrap())
                .tool(Bash::default())
                .hook(project.hooks(ClaudeCode, "PreToolUse", handlers.clone()))
                .approver(async |call: PermissionRequest| match call.input()["command"].as_str() {
                    Some("touch new") => Approval::Approve,
                    _ => Approval::deny("not the rewrite"),
                });
            agent.build().unwrap().run("go").await.unwrap();
            let made = ["old", "new"].map(|name| project.root.join(name).exists());
            assert_eq!(made, [false, deny.is_empty()]);
        }
    }
}

#[tokio::test]
async fn a_stop_hook_that_always_blocks_ends_the_run_as_not_done() {
    let project = Project::new();
    let command = "grep -o '\"stop_hook_active\":[a-z]*' >> stops; echo tests fail >&2; exit 2";
    let model = std::sync::Arc::new(ScriptedModel::new((0..20).map(|_| Reply::text("done"))));
    let agent = Loop::builder(model.clone(), Mode::Default)
        .hook(project.hooks(ClaudeCode, "Stop", json!([{"command": command}])))
        .limits(|limits| limits.send_backs = 2);
    let error = agent.build().unwrap().run("go").await.unwrap_err();
    assert_eq!(error.outcome().status(), Status::Unverified);
    let stops = std::fs::read_to_string(project.root.join("stops")).unwrap();
    let active: Vec<_> = stops.lines().map(|line| line.ends_with("true")).collect();
    assert_eq!(active, [false, true, true]);
    let requests = model.requests();
    assert!(requests[2].messages().last().unwrap().text().contains("tests fail"));
}
