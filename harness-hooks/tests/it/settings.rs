//! The `permissions` key of a settings file, and its errors.

use harness_core::{Effects, Mode};
use harness_hooks::{CommandHooks, Dialect, Permissions, Rules, Source};
use serde_json::json;

use crate::support::DecisionKind::{Allow, Ask, Deny};
use crate::support::{Project, reason};

fn source() -> Source {
    Source::new("/app/.claude/settings.json", Dialect::ClaudeCode, "/app")
}

#[test]
fn a_malformed_rule_is_an_error_that_names_file_and_entry() {
    for bad in [
        json!("Bash(rm *"),
        json!("Bash()"),
        json!("rm -rf"),
        json!("bash(rm *)"),
        json!("Bash(rm\u{a0}*)"),
        json!("Bash(\u{200b}rm *)"),
        json!("Read([a)"),
        json!("Read(!a)"),
        json!("WebFetch(example.com)"),
        json!(""),
        json!(7),
    ] {
        let error = Permissions::from_json(&json!({"deny": ["Read(.env)", bad]}), &source());
        let message = error.unwrap_err().to_string();
        assert!(
            message.starts_with("/app/.claude/settings.json: permissions.deny[1]: "),
            "{message}"
        );
    }
    for (bad, entry) in [
        (json!([]), "permissions"),
        (json!({"deny": "Bash"}), "permissions.deny"),
        (json!({"defaultMode": "yolo"}), "permissions.defaultMode"),
    ] {
        assert_eq!(Permissions::from_json(&bad, &source()).unwrap_err().entry(), entry);
    }
    assert!(Rules::new(Mode::Default).allow("mcp__*").is_err());
}

#[tokio::test]
async fn rules_that_are_read_differently_come_with_a_warning() {
    let json =
        json!({"allow": ["Write(src/**)", "mcp__*"], "deny": ["Write(a.txt)"], "denied": []});
    let permissions = Permissions::from_json(&json, &source()).unwrap();
    assert_eq!(permissions.warnings().len(), 4, "{:?}", permissions.warnings());
    let (project, rules) = (Project::new(), Rules::new(Mode::Default).with(permissions));
    assert_eq!(project.decide(&rules, "Write", Effects::none().writes("a.txt")).await, Deny);
    assert_eq!(project.decide(&rules, "Write", Effects::none().writes("src/a")).await, Ask);
    assert_eq!(project.decide(&rules, "mcp__a__b", Effects::unknown()).await, Ask);
}

#[tokio::test]
async fn decisions_name_their_rule_and_file_and_grants_can_be_withheld() {
    let project = Project::new();
    let source =
        Source::new(project.root.join("team.json"), Dialect::CodeBuddy, project.root.join("src"));
    let json = json!({
        "allow": ["Bash(make *)"],
        "deny": ["Read(/lib.rs)"],
        "defaultMode": "acceptEdits",
        "additionalDirectories": ["../../outside"],
    });
    let mut permissions = Permissions::from_json(&json, &source).unwrap();
    let rules = Rules::new(permissions.default_mode().unwrap()).with(permissions.clone());
    let file = project.root.join("team.json").display().to_string();
    let allowed = rules.judge(&project.bash("make").await).await;
    assert_eq!(allowed.allowed_by(), [format!("the allow rule `Bash(make *)` in {file}")]);
    let denied = rules.judge(&project.bash("cat src/lib.rs").await).await;
    assert!(reason(denied.decision()).ends_with(&format!("deny rule `Read(/lib.rs)` in {file}")));
    project.expect(&rules, Allow, &["touch ../outside/a"]).await;
    project.expect(&rules, Ask, &["touch team.json"]).await;

    assert_eq!(permissions.withhold_grants().len(), 3);
    assert_eq!(permissions.default_mode(), None);
    let rules = Rules::new(Mode::Default).with(permissions);
    project.expect(&rules, Ask, &["make", "ls ../outside"]).await;
    project.expect(&rules, Deny, &["cat src/lib.rs"]).await;
}

#[test]
fn a_matcher_or_a_rule_that_is_too_large_is_refused_in_few_words() {
    let nested = |depth| format!("{}a{}", "(?:".repeat(depth), ")*".repeat(depth));
    let choices = |count| vec!["a."; count].join("|");
    let hooks = |matcher: String| CommandHooks::new("/app").on("PreToolUse", &matcher, "true");
    for matcher in [nested(32), choices(256), "a?".repeat(2048)] {
        hooks(matcher).unwrap();
    }
    for matcher in [nested(33), nested(100_000), choices(257), "a".repeat(4097)] {
        let error = hooks(matcher).unwrap_err().to_string();
        assert!(error.contains("split it") && error.len() < 400, "{error}");
    }
    let rule = format!("Bash({})", "a".repeat(200_000));
    let error = Rules::new(Mode::Default).deny(&rule).unwrap_err().to_string();
    assert!(error.contains("131072 bytes") && error.len() < 400, "{error}");
}

#[tokio::test]
async fn an_entry_that_restricts_means_every_rule_in_it() {
    let project = Project::new();
    for entry in [
        "Bash(rm *), Bash(touch *)",
        "Bash(rm *) Bash(touch:*)",
        "Bash(rm *)|Bash(touch *)",
        "Bash(rm *)Bash(touch *)",
        "Bash(rm *) or Bash(touch *)",
        "WebSearch,Bash(rm *); Read([user-id]/**),\nBash(touch *), mcp__db",
        "Bash(rm *, touch *)",
        "Bash(command: rm:*,'touch *')",
    ] {
        let from_file = Permissions::from_json(&json!({"deny": [entry]}), &source()).unwrap();
        let bypass = || Rules::new(Mode::BypassPermissions);
        for rules in [bypass().with(from_file), bypass().deny(entry).unwrap()] {
            project.expect(&rules, Deny, &["rm a", "touch b"]).await;
            project.expect(&rules, Allow, &["make"]).await;
        }
    }
    let rules = Rules::new(Mode::BypassPermissions).deny("Bash(echo ':)' a)").unwrap();
    project.expect(&rules, Deny, &["echo ':)' a"]).await;
    assert!(Rules::new(Mode::Default).deny("Bash(rm *), bash(touch *)").is_err());
}

#[test]
fn a_rule_that_cannot_do_what_it_seems_to_is_named() {
    let warnings = |list: &str, rule: &str| {
        Permissions::from_json(&json!({list: [rule]}), &source()).unwrap().warnings().len()
    };
    assert_eq!(warnings("allow", "Bash(make *), Bash(tox *)"), 1);
    for rule in ["Bash(^rm)", "Bash(rm\\s+-rf)", "Bash(git push.*)", "Bash(rm|mv)"] {
        assert_eq!(warnings("deny", rule), 1, "{rule}");
    }
    for rule in ["Bash(curl * | sh)", "Bash(curl *|sh)", "Bash(cat .env.*)", "Bash(rm -rf .*)"] {
        assert_eq!(warnings("deny", rule), 0, "{rule}");
    }
}
