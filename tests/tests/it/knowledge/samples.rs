//! Real files, in the folder that `HARNESS_CONFIG_SAMPLES` names. No command of theirs is run.

use harness_context::__private::{plugin_servers, shell_commands};
use harness_context::knowledge::Load;
use harness_sdk::Project;
use serde_json::Value;

use super::*;

const PLUGIN: &str = ".harness/plugins/p";

#[tokio::test]
#[ignore = "needs HARNESS_CONFIG_SAMPLES"]
async fn each_sample_loads_as_expected_however_it_was_saved() {
    let samples = PathBuf::from(
        std::env::var_os("HARNESS_CONFIG_SAMPLES").expect("set HARNESS_CONFIG_SAMPLES"),
    );
    let all: Value =
        serde_json::from_slice(&fs::read(samples.join("expected.json")).unwrap()).unwrap();
    let mut checked = 0;
    for (name, expected) in all.as_object().unwrap() {
        let kind = expected["kind"].as_str().unwrap();
        if ["settings", "mcp"].contains(&kind) {
            continue;
        }
        for bytes in as_saved(&fs::read_to_string(samples.join(name)).unwrap()) {
            let folder = Folder::with([]);
            folder
                .put(&expected["install_as"].as_str().unwrap().replace("<plugin>", PLUGIN), bytes);
            let loaded = match kind {
                "instructions" | "memory" => told(&folder, expected).await,
                "hooks" => hooks(&folder),
                "plugins" => plugin(&folder, expected),
                _ => listed(&folder.load(), kind, expected),
            };
            for (key, value) in loaded.as_object().unwrap() {
                // We take paths with no `alwaysApply` as meant, where CodeBuddy's command does not.
                let is_scoped = expected["dialect"] == "codebuddy"
                    && expected["always_apply_declared"].is_null()
                    && (key.as_str(), value.as_str()) == ("activation", Some("paths"));
                assert!(is_scoped || *value == expected[key], "{name}: {key} is {value}");
            }
        }
        checked += 1;
    }
    assert!(checked >= 36, "{checked}");
}

fn listed(knowledge: &Knowledge, kind: &str, expected: &Value) -> Value {
    let warnings = knowledge.warnings();
    assert!(warnings.iter().all(|warning| warning.starts_with("these keys")), "{warnings:?}");
    let some = |list: &[String]| Some(list.to_vec()).filter(|list| !list.is_empty());
    let first_line = |text: &str| text.lines().next().map(str::to_owned);
    if kind == "rules" {
        let rule = &knowledge.rules()[0];
        let activation = [(Load::Always, "always"), (Load::OnMatch, "paths")]
            .into_iter()
            .find(|(load, _)| *load == rule.load());
        return json!({"description": rule.description(), "globs": rule.globs(), "activation": activation.unwrap().1, "body_first_line": first_line(rule.text())});
    }
    if kind == "agents" {
        let agent = &knowledge.agents()[0];
        return json!({
            "name": agent.name, "description": agent.description, "tools": agent.tools, "model": agent.model,
            "disallowed_tools": some(&agent.disallowed_tools), "max_turns": agent.max_turns, "body_first_line": first_line(&agent.prompt),
        });
    }
    let skill = &knowledge.skills()[0];
    assert!(!skill.description().is_empty());
    json!({
        "name": skill.name(), "description": expected["description"].as_str().map(|_| skill.description()),
        "model_invocable": skill.is_model_invocable(), "user_invocable": skill.is_user_invocable(),
        "allowed_tools": some(skill.allowed_tools()), "argument_hint": skill.argument_hint(),
        "uses_arguments": skill.body().contains("$ARGUMENTS"), "inline_shell_commands": shell_commands(skill).len(),
        "body_first_line": first_line(skill.body()),
    })
}

async fn told(folder: &Folder, expected: &Value) -> Value {
    let imports = expected["imports"].as_array().unwrap().iter().map(|path| path.as_str().unwrap());
    imports.for_each(|path| folder.put(path, format!("IMPORT {path}")));
    let ran = run(folder.agent(), "Go", []).await;
    assert_eq!(ran.warnings, [""; 0]);
    let note = ran.requests[0].messages()[0].text();
    let imports: Vec<_> = note.lines().filter_map(|line| line.strip_prefix("IMPORT ")).collect();
    json!({"imports": imports, "body_first_line": note.lines().nth(1)})
}

fn hooks(folder: &Folder) -> Value {
    let mut events = json!({});
    for grant in Project::new(folder.path(""), "unused").unwrap().grants().unwrap() {
        if let Some((event, _)) =
            grant.what.strip_prefix("the ").and_then(|what| what.split_once(" hook `"))
        {
            events[event] = (events[event].as_u64().unwrap_or(0) + 1).into();
        }
    }
    json!({"hooks_per_event": events})
}

fn plugin(folder: &Folder, expected: &Value) -> Value {
    let paths =
        |key: &str| expected["component_paths"][key].as_array().cloned().unwrap_or_default();
    let named = ["commands", "agents", "mcpServers"].map(paths);
    for (n, path) in named.iter().flatten().enumerate() {
        folder.put(
            &format!("{PLUGIN}/{}", path.as_str().unwrap()),
            format!("---\nname: n{n}\ndescription: d\n---\nx"),
        );
    }
    let knowledge = folder.load();
    let plugin = &knowledge.plugins()[0];
    assert_eq!(
        [knowledge.skills().len(), knowledge.agents().len(), plugin_servers(plugin).len()],
        named.map(|paths| paths.len())
    );
    json!({"name": plugin.name, "version": plugin.version, "description": plugin.description})
}
