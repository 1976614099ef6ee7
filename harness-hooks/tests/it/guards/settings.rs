//! The `guards` key of a settings file.

use harness_hooks::{ConfigError, Dialect, Guard, Guards, Source};
use serde_json::{Value, json};

use super::{NOTHING, assert_one};
use crate::support::DecisionKind::{Allow, Deny};
use crate::support::Project;

fn read(guards: Value) -> Result<Guards, ConfigError> {
    Guards::from_json(&guards, &Source::new("settings.json", Dialect::ClaudeCode, "."))
}

#[tokio::test]
async fn the_documented_settings_tune_the_guards() {
    let page = include_str!("../../../../docs/safety/guards.md");
    let example = page.split("```json").nth(1).unwrap().split("```").next().unwrap();
    let guards = read(serde_json::from_str::<Value>(example).unwrap()["guards"].take()).unwrap();
    assert!(guards.is_enabled(Guard::FormatOnStop) && !guards.is_enabled(Guard::SearchFirst));
    let project = Project::new();
    project.guards_say(&guards, Deny, &["cat config/master.yml", "git reset --hard"]).await;
    project.guards_say(&guards, Allow, &["git clean -fd"]).await;
    assert_one(&project.edit(&guards, "a.rs", &"\n".repeat(601)).await, &["Past 600"]);
}

#[test]
fn a_bad_entry_is_an_error_that_names_it() {
    for (guards, entry) in [
        (json!([]), "guards"),
        (json!({"recommended": "yes"}), "guards.recommended"),
        (json!({"secretFile": true}), "guards.secretFile"),
        (json!({"secretFiles": "on"}), "guards.secretFiles"),
        (json!({"secretFiles": {"lines": 3}}), "guards.secretFiles.lines"),
        (json!({"secretFiles": {"include": ".env"}}), "guards.secretFiles.include"),
        (json!({"secretFiles": {"include": ["a", "["]}}), "guards.secretFiles.include[1]"),
        (json!({"debugMarks": {"include": [" "]}}), "guards.debugMarks.include[0]"),
        (json!({"longFiles": {"lines": 0}}), "guards.longFiles.lines"),
        (json!({"beforeCommit": true}), "guards.beforeCommit"),
        (json!({"beforeCommit": {"run": "a", "timeout": 601}}), "guards.beforeCommit.timeout"),
        (json!({"checkOnStop": ["a", {"files": "*.rs"}]}), "guards.checkOnStop[1]"),
    ] {
        let error = read(guards).unwrap_err();
        assert!(error.to_string().starts_with(&format!("settings.json: {entry}: ")), "{error}");
    }
    assert!(!read(Value::Null).unwrap().is_enabled(Guard::SecretFiles));
    assert!(Guards::new().include(Guard::SearchFirst, "*.rs").is_err());
}

#[tokio::test]
async fn layers_are_merged() {
    let check = "echo ran >> ../runs";
    let user = json!({"recommended": true, "secretFiles": {"include": ["a.txt"]},
        "longFiles": {"lines": 9}, "beforeCommit": check});
    let local = json!({"searchFirst": false, "secretFiles": {"include": ["b.txt"]},
        "longFiles": {"lines": 1}, "beforeCommit": [check, "echo too >> ../runs"]});
    let guards = read(user).unwrap().merge(read(local).unwrap());
    let project = Project::new();
    project.guards_say(&guards, Deny, &["cat a.txt", "cat b.txt", "git reset --hard"]).await;
    assert_one(&project.edit(&guards, "a.rs", "1\n2\n").await, &["Past 1 "]);
    project.guards_say(&guards, Allow, &["git commit"]).await;
    assert_eq!(project.text("../runs"), "ran\ntoo\n");
}

#[tokio::test]
async fn an_untrusted_file_runs_nothing_and_loosens_nothing() {
    let mut untrusted = read(json!({
        "destructiveCommands": false,
        "secretFiles": {"include": ["a.txt"], "exclude": [".env"]},
        "beforeCommit": "touch ran",
        "formatOnStop": {"run": "touch ran", "files": "*.rs"},
        "checkOnStop": ["touch ran"],
    }))
    .unwrap();
    let withheld = [
        "destructiveCommands switched off",
        "secretFiles exclusion \".env\"",
        "beforeCommit command \"touch ran\"",
        "formatOnStop command \"touch ran\"",
        "checkOnStop command \"touch ran\"",
    ];
    assert_eq!(untrusted.withhold_grants(), withheld);
    assert_eq!(Guards::recommended().withhold_grants(), NOTHING);

    let (project, guards) = (Project::new(), Guards::recommended().merge(untrusted));
    project.guards_say(&guards, Deny, &["git reset --hard", "cat .env", "cat a.txt"]).await;
    project.guards_say(&guards, Allow, &["git commit"]).await;
    project.edit(&guards, "a.rs", "").await;
    assert_eq!(project.objections(&guards).await, NOTHING);
    assert!(!project.root.join("ran").exists());
}
