//! Other people's settings files.

use std::fs;
use std::path::PathBuf;

use harness_core::{Effects, Hook, Mode, PermissionPolicy};
use harness_hooks::__private::hook_commands;
use harness_hooks::{CommandHooks, Dialect, HookSettings, Permissions, Rules, Source};
use serde_json::{Value, json};

use crate::support::{DecisionKind, Project, kind_of};

/// How many rules of a list give `verdict` on a call that fits them. Calls are judged, never run.
async fn rules_in_force(permissions: &Permissions, list: &Value, verdict: DecisionKind) -> u64 {
    let project = Project::new();
    let rules = Rules::new(Mode::BypassPermissions).with(permissions.clone());
    let mut count = 0;
    for rule in list.as_array().into_iter().flatten() {
        let example = rule.as_str().unwrap().replace(":*", " *").replace('*', "x");
        let found = match example.strip_suffix(')').and_then(|rule| rule.split_once('(')) {
            Some(("Bash", line)) => kind_of(&rules.decide(&project.bash(line).await).await),
            Some(("Read", path)) => {
                project.decide(&rules, "Read", Effects::none().reads(path)).await
            }
            Some((tool, path)) => project.decide(&rules, tool, Effects::none().writes(path)).await,
            None => project.decide(&rules, &example, Effects::unknown()).await,
        };
        count += u64::from(found == verdict);
    }
    count
}

const TOOLS: [&str; 5] = ["Bash", "Read", "Write", "Edit", "Grep"];

/// The tools that an event's matchers select, found with a hook of ours in place of the file's.
async fn tools_matched(groups: &Value, source: &Source) -> Vec<&'static str> {
    let mut groups = groups.clone();
    for group in groups.as_array_mut().unwrap() {
        group["hooks"] = json!([{"command": "exit 2"}]);
    }
    let project = Project::new();
    let settings = HookSettings::from_json(&json!({"PreToolUse": groups}), source).unwrap();
    let hooks = CommandHooks::new(&project.root).with(settings);
    let mut matched = Vec::new();
    for tool in TOOLS {
        let mut call = project.run.before_tool(tool, json!({}), Effects::none()).await;
        hooks.before_tool(&mut call).await.unwrap();
        matched.extend(call.decision().map(|_| tool));
    }
    matched
}

fn tools_named(matchers: &Value) -> Vec<&'static str> {
    let names = |matcher: &Value, tool| match matcher.as_str().unwrap_or_default() {
        "" | "*" => true,
        list => list.split('|').any(|name| name == tool),
    };
    let matchers = matchers.as_array().unwrap();
    TOOLS.into_iter().filter(|&tool| matchers.iter().any(|matcher| names(matcher, tool))).collect()
}

#[tokio::test]
#[ignore = "needs HARNESS_CONFIG_SAMPLES, a folder of real settings files with their expected.json"]
async fn real_settings_files_load() {
    let folder = PathBuf::from(std::env::var_os("HARNESS_CONFIG_SAMPLES").unwrap());
    let read = |name: &str| fs::read_to_string(folder.join(name)).unwrap();
    let expected: Value = read("expected.json").parse().unwrap();
    let mut loaded = 0;
    for (name, expected) in expected.as_object().unwrap() {
        if expected["kind"] != "settings" && expected["kind"] != "hooks" {
            continue;
        }
        let json = jsonc_parser::parse_to_serde_value(&read(name), &Default::default());
        assert_eq!(json.is_err(), expected["must_report_error"] == true, "{name}");
        let Ok(Some(json)) = json else { continue };
        let codebuddy = expected["dialect"] == "codebuddy";
        let dialect = if codebuddy { Dialect::CodeBuddy } else { Dialect::ClaudeCode };
        let source = Source::new(name, dialect, "/app");

        let mut permissions = Permissions::from_json(&json["permissions"], &source).unwrap();
        let mode = permissions.default_mode().map(|mode| mode.to_string());
        assert_eq!(mode.as_deref(), expected["default_mode"].as_str(), "{name}");
        assert_eq!(permissions.warnings(), [], "{name}");
        for (list, verdict) in [("ask", DecisionKind::Ask), ("deny", DecisionKind::Deny)] {
            let found = rules_in_force(&permissions, &json["permissions"][list], verdict).await;
            assert_eq!(found, expected[list].as_u64().unwrap_or(0), "{name} {list}");
        }
        let allow = permissions.withhold_grants().len() - usize::from(mode.is_some());
        assert_eq!(allow as u64, expected["allow"].as_u64().unwrap_or(0), "{name}");

        let hooks = HookSettings::from_json(&json["hooks"], &source).unwrap();
        for (event, count) in expected["hooks_per_event"].as_object().unwrap() {
            let found = hook_commands(&hooks).iter().filter(|(name, _)| name == event).count();
            let named = |warning: &String| {
                [':', ','].iter().any(|end| warning.contains(&format!("hooks.{event}{end}")))
            };
            let warned = hooks.warnings().iter().map(ToString::to_string).any(|w| named(&w));
            assert_eq!(
                found as u64,
                if warned { 0 } else { count.as_u64().unwrap() },
                "{name} {event}"
            );
        }
        for (event, matchers) in expected["matchers"].as_object().into_iter().flatten() {
            if event.contains("ToolUse") || event == "PermissionRequest" {
                let matched = tools_matched(&json["hooks"][event], &source).await;
                assert_eq!(matched, tools_named(matchers), "{name} {event}");
            }
        }
        loaded += 1;
    }
    assert!(loaded > 0);
}
