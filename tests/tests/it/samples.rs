//! Real settings files, in the folder that `HARNESS_CONFIG_SAMPLES` names. No command of theirs is run.

use std::fs;
use std::path::PathBuf;

use harness_sdk::Project;
use serde_json::Value;

#[test]
#[ignore = "needs HARNESS_CONFIG_SAMPLES"]
fn each_settings_file_loads_where_it_is_installed_however_it_was_saved() {
    let samples = PathBuf::from(
        std::env::var_os("HARNESS_CONFIG_SAMPLES").expect("set HARNESS_CONFIG_SAMPLES"),
    );
    let expected: Value =
        serde_json::from_slice(&fs::read(samples.join("expected.json")).unwrap()).unwrap();
    let settings: Vec<_> = expected
        .as_object()
        .unwrap()
        .iter()
        .filter(|(_, expected)| expected["kind"] == "settings")
        .collect();
    assert!(!settings.is_empty());
    for (name, expected) in settings {
        let text = fs::read_to_string(samples.join(name)).unwrap();
        for text in [format!("\u{feff}{}", text.replace('\n', "\r\n")), text] {
            let (folder, install_as) =
                (tempfile::tempdir().unwrap(), expected["install_as"].as_str().unwrap());
            let file = folder.path().join(install_as);
            fs::create_dir(file.parent().unwrap()).unwrap();
            fs::write(file, text).unwrap();

            let grants = Project::new(folder.path(), "unused").unwrap().grants();
            if expected["must_report_error"] == true {
                assert!(grants.unwrap_err().to_string().contains(install_as), "{name}");
                continue;
            }
            let grants: Vec<_> = grants.unwrap().into_iter().map(|grant| grant.what).collect();
            let mut env: Vec<_> =
                grants.iter().filter_map(|grant| grant.strip_prefix("env ")).collect();
            env.sort_unstable();
            assert_eq!(Value::from(env), expected["env_keys"], "{name}");
            for event in ["PreToolUse", "PostToolUse", "SessionStart", "Stop"] {
                let found = grants
                    .iter()
                    .filter(|grant| grant.starts_with(&format!("the {event} hook")))
                    .count();
                assert_eq!(
                    found as u64,
                    expected["hooks_per_event"][event].as_u64().unwrap_or(0),
                    "{name}: {event}"
                );
            }
        }
    }
}
