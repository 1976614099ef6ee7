use std::fs;
use std::path::PathBuf;

use harness_hooks::{Dialect, HookSettings, Permissions, Source};
use serde_json::Value;

#[test]
#[ignore = "needs HARNESS_CONFIG_SAMPLES, a folder of real settings files with their expected.json"]
fn real_settings_files_load() {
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
        let allow = permissions.withhold_grants().len() - usize::from(mode.is_some());
        assert_eq!(allow as u64, expected["allow"].as_u64().unwrap_or(0), "{name}");

        let hooks = HookSettings::from_json(&json["hooks"], &source).unwrap();
        for (event, count) in expected["hooks_per_event"].as_object().unwrap() {
            let found = hooks.commands().iter().filter(|(name, _)| name == event).count();
            let named = |warning: &String| warning.contains(&format!("hooks.{event}:"));
            let warned = hooks.warnings().iter().map(ToString::to_string).any(|w| named(&w));
            assert_eq!(
                found as u64,
                if warned { 0 } else { count.as_u64().unwrap() },
                "{name} {event}"
            );
        }
        loaded += 1;
    }
    assert!(loaded > 0);
}
