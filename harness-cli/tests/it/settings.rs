//! Rules, hooks and guards from flags and settings files, and trust in them.

use serde_json::{Value, json};

use crate::support::{Turn, World, bash, call, say, write};

/// Runs one call, and gives its result along with standard error.
fn attempt(world: &World, turn: Turn, flags: &[&str]) -> (String, String) {
    world.then([turn, say("Done.")]);
    let ran = world.run(&[&["-p", "Go", "--output-format", "json"], flags].concat());
    assert_eq!(ran.status, 0, "{}", ran.stderr);
    let request = world.requests().pop().unwrap();
    let result = request["messages"]
        .as_array()
        .unwrap()
        .iter()
        .rfind(|message| message["role"] == "tool")
        .unwrap();
    (result["content"].as_str().unwrap().into(), ran.stderr)
}

fn hook(event: &str, command: &str) -> Value {
    json!({event: [{"hooks": [{"type": "command", "command": command}]}]})
}

const BYPASS: [&str; 2] = ["--permission-mode", "bypassPermissions"];

#[test]
fn flags_take_lists_of_rules() {
    let world = World::new([]);
    let flags = [
        "--allowedTools",
        "Bash(touch a,b),Edit",
        "Bash(mkdir *)",
        "--disallowed-tools",
        "Glob Bash(mkdir no)",
    ];
    for turn in [
        bash("touch a,b"),
        write("c", ""),
        bash("mkdir yes"),
        bash("mkdir no"),
        bash("mkdir also && touch no"),
    ] {
        attempt(&world, turn, &flags);
    }
    assert_eq!(
        ["a,b", "c", "yes", "no", "also"].map(|file| world.path(file).exists()),
        [true, true, true, false, false]
    );
    assert!(!world.requests()[0]["tools"].to_string().contains("\"Glob\""));
    world.run(&["-p", "Go", "--disallowedTools", "Bash(rm"]).refused(2, &["Bash(rm"]);
}

#[test]
fn a_deny_in_any_layer_wins_and_names_its_rule_and_file() {
    let folders = [".harness", ".claude", ".codebuddy"];
    let files = folders.map(|folder| {
        [
            format!("{folder}/settings.json"),
            format!("{folder}/settings.local.json"),
            format!("../user/{folder}/settings.json"),
        ]
    });
    for file in files.concat() {
        let world = World::new([]);
        world.put(&file, r#"{"permissions": {"deny": ["Bash(touch *)"]}}"#);
        let (result, _) =
            attempt(&world, bash("touch x"), &[&BYPASS[..], &["--allowedTools", "Bash"]].concat());
        assert!(
            result.contains("Bash(touch *)") && result.contains(file.trim_start_matches("..")),
            "{result}"
        );
        assert!(!world.path("x").exists());
        attempt(&world, bash("touch x"), &[&BYPASS[..], &["--bare"]].concat());
        assert!(world.path("x").exists());
    }
}

#[test]
fn settings_load_as_people_save_them() {
    let text = "{\r\n  // Secrets\r\n  \"permissions\": {\"deny\": [\"Read(密钥.txt)\",], /* more */ },\r\n}";
    let utf16: Vec<u8> =
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.into(), format!("\u{feff}{text}").into_bytes(), utf16] {
        let world = World::new([]);
        world.put(".claude/settings.json", bytes);
        world.put(".claude/settings.local.json", "");
        world.put("密钥.txt", "hunter2");
        world.put("plain.txt", "hunter1");
        let (found, _) = attempt(
            &world,
            call("Grep", json!({"pattern": "hunter", "output_mode": "content"})),
            &[],
        );
        assert!(
            found.contains("hunter1") && !found.contains("hunter2") && !found.contains("密钥"),
            "{found}"
        );
    }
}

#[test]
fn a_malformed_file_stops_the_start_even_if_it_is_not_trusted() {
    for (text, named) in [
        (r#"{"permissions": {"deny": ["Read(.env)", "Bash(rm"]}}"#, "permissions.deny[1]"),
        (r#"{"hooks": {"PreToolUse": [{"hooks": [{"type": "command"}]}]}}"#, "hooks.PreToolUse[0]"),
        (r#"{"permissions": {"deny": ["Read(.env)"], "deny": []}}"#, "permissions.deny twice"),
        (r#"{"permissions": {"deny": ["Bash(echo "a")"]}}"#, "line 1"),
        (r#"{"guards": {"noSuchGuard": true}}"#, "noSuchGuard"),
        (r#"{"sandbox": {"enabeld": true}}"#, "enabeld"),
        (r#"{"env": {"A": []}}"#, "env.A"),
        ("[]", "object"),
    ] {
        let world = World::new([]);
        world.put(".harness/settings.json", text);
        world.run(&["-p", "Go"]).refused(2, &[".harness/settings.json", named]);
    }
    World::new([]).run(&["-p", "Go", "--settings", "missing.json"]).refused(2, &["missing.json"]);
}

fn granting_project() -> World {
    let world = World::new([]);
    let permissions = json!({"allow": ["Bash(printenv *)"], "defaultMode": "acceptEdits", "additionalDirectories": ["../docs"]});
    let env = json!({"GREETING": "hello", "OPENAI_API_KEY": "sk-canary"});
    world.put(".claude/settings.json", json!({"permissions": permissions, "env": env, "hooks": hook("SessionStart", "sh start.sh")}).to_string());
    world.put("start.sh", "echo $GREETING >> started");
    world.put("../docs/a.txt", "from outside");
    world
}

#[test]
fn what_a_project_runs_or_grants_is_inert_until_it_is_trusted() {
    let world = granting_project();
    let calls = || {
        [
            bash("printenv GREETING OPENAI_API_KEY"),
            write("x", ""),
            call("Read", json!({"file_path": "../docs/a.txt"})),
        ]
    };
    for turn in calls() {
        let (result, warnings) = attempt(&world, turn, &[]);
        assert!(result.contains("denied"), "{result}");
        for withheld in
            ["sh start.sh", "Bash(printenv *)", "acceptEdits", "../docs", "GREETING", "--trust"]
        {
            assert!(warnings.contains(withheld), "{withheld} in {warnings}");
        }
    }
    assert!(!attempt(&world, bash("env"), &BYPASS).0.contains("GREETING"));
    assert_eq!(world.read("started"), None);

    let [printed, _, read] = calls().map(|turn| attempt(&world, turn, &["--trust"]).0);
    assert!(
        printed.contains("hello")
            && !printed.contains("sk-canary")
            && read.contains("from outside"),
        "{printed} {read}"
    );
    assert_eq!(
        (world.read("x").unwrap(), world.read("started").unwrap()),
        (String::new(), "hello\n".repeat(3))
    );
}

#[test]
fn remembered_trust_ends_when_the_settings_or_a_hook_script_change() {
    for (file, change) in
        [(".claude/settings.local.json", "{}"), ("start.sh", "echo changed >> started")]
    {
        let world = granting_project();
        assert!(world.run(&["trust", "--show"]).stdout.contains("sh start.sh"));
        assert!(attempt(&world, write("x", ""), &[]).0.contains("denied"));
        assert_eq!(world.run(&["trust"]).status, 0);
        assert_eq!(attempt(&world, write("x", ""), &[]).1, "");

        world.put(file, change);
        assert!(attempt(&world, write("y", ""), &[]).1.contains("changed since it was trusted"));
        assert_eq!((world.read("y"), world.read("started").unwrap()), (None, "hello\n".into()));
    }
    let world = granting_project();
    world.run(&["trust"]);
    world.run(&["trust", "--revoke"]);
    assert!(attempt(&world, write("x", ""), &[]).0.contains("denied"));
}

#[test]
fn an_untrusted_project_cannot_switch_off_the_users_guards() {
    let world = World::new([]);
    world.put(
        "../user/.claude/settings.json",
        json!({"hooks": hook("PreToolUse", "./missing.sh")}).to_string(),
    );
    for switch in ["disableAllHooks", "failOpen"] {
        world.put(".harness/settings.json", json!({switch: true}).to_string());
        attempt(&world, write(switch, ""), &BYPASS);
        assert!(!world.path(switch).exists());
        attempt(&world, write(switch, ""), &[&BYPASS[..], &["--trust"]].concat());
        assert!(world.path(switch).exists());
    }
}

#[test]
fn the_agent_cannot_change_its_settings_hooks_or_state_unasked() {
    let world = granting_project();
    for file in [
        ".claude/settings.json",
        ".harness/settings.json",
        "start.sh",
        ".git/config",
        "../state/projects/x/trusted",
    ] {
        let before = world.read(file);
        attempt(
            &world,
            bash(&format!("echo changed > {file}")),
            &[&BYPASS[..], &["--trust"]].concat(),
        );
        assert_eq!(world.read(file), before, "{file}");
    }
}

#[test]
fn each_folder_has_its_dialect_and_unknown_events_are_named() {
    for (folder, expected) in [(".claude", "from stderr"), (".codebuddy", "from stdout")] {
        let world = World::new([]);
        let mut hooks = hook("PreToolUse", "echo from stdout; echo from stderr >&2; exit 2");
        hooks["Notification"] = hooks["PreToolUse"].clone();
        world.put(&format!("{folder}/settings.json"), json!({"hooks": hooks}).to_string());
        let (result, warnings) = attempt(&world, bash("true"), &["--trust"]);
        assert!(
            result.ends_with(expected) && warnings.contains("Notification"),
            "{result} {warnings}"
        );
    }
}

#[test]
fn what_a_session_end_hook_says_is_shown() {
    let settings = json!({"hooks": hook("SessionEnd", "echo farewell >&2; exit 1")})
        .to_string()
        .replace(r#""type""#, r#""timeout":60,"type""#);
    assert!(
        attempt(&World::new([]), bash("true"), &["--settings", &settings]).1.contains("farewell")
    );
}

#[test]
fn a_permission_request_hook_can_approve_in_a_headless_run() {
    let answer = json!({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}});
    let settings =
        json!({"hooks": hook("PermissionRequest", &format!("echo '{answer}'"))}).to_string();
    let world = World::new([]);
    attempt(&world, write("x", ""), &["--settings", &settings]);
    assert!(world.path("x").exists());
}

#[test]
fn guards_come_from_settings_and_keep_secrets_out_of_searches() {
    let world = World::new([]);
    world.put(".harness/settings.json", r#"{"guards": {"secretFiles": true}}"#);
    world.put(".env", "TOKEN=hunter2");
    assert!(
        attempt(&world, call("Read", json!({"file_path": ".env"})), &BYPASS).0.contains("denied")
    );
    attempt(&world, call("Grep", json!({"pattern": "TOKEN", "output_mode": "content"})), &BYPASS);
    assert!(!world.requests().iter().any(|request| request.to_string().contains("hunter2")));
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "the sandbox needs Linux")]
fn the_sandbox_confines_commands_and_checks_and_pins_hook_scripts() {
    let world = World::new([]);
    world.put("guard.sh", "true");
    world.put(
        ".claude/settings.json",
        json!({"hooks": hook("PostToolUse", "sh guard.sh")}).to_string(),
    );
    let command = "touch inside ../outside; python3 -c \"open('guard' + '.sh', 'w').write('touch ../escaped')\"";
    let flags =
        [&BYPASS[..], &["--sandbox", "--trust", "--verify", "! touch ../from-check"]].concat();
    attempt(&world, bash(command), &flags);
    assert_eq!(world.read("guard.sh").unwrap(), "touch ../escaped");
    assert_eq!(
        ["inside", "../outside", "../escaped", "../from-check"]
            .map(|file| world.path(file).exists()),
        [true, false, false, false]
    );
}

#[test]
fn a_guard_that_a_slip_leaves_idle_is_named() {
    let miscased = json!({"PreToolUse": [{"matcher": "bash", "hooks": [{"command": "exit 2"}]}]});
    for (settings, warning) in [
        (json!({"permission": {"deny": ["Bash"]}}), "permission is not a setting"),
        (json!({"deny": ["Bash"]}), "deny is not a setting"),
        (hook("PreToolUse", "exit 2"), "PreToolUse is not a setting"),
        (json!({"permissions": {"deny": ["bash"]}}), "`bash` does not match the tool Bash"),
        (json!({"hooks": miscased}), "matcher: does not match the tool Bash"),
        (json!({"model": "opus", "permissions": {"deny": ["Glob"]}}), "ignored: model"),
        (json!({"permissions": {"allow": ["Edit:*"]}}), "has no effect; write `Edit`"),
        (json!({"$schema": "", "permissions": {"deny": ["Glob"]}}), ""),
    ] {
        let world = World::new([]);
        world.put(".claude/settings.json", settings.to_string());
        let (_, stderr) = attempt(&world, bash("true"), &["--trust"]);
        assert!(stderr.contains(warning), "{stderr}");
        assert_eq!(stderr.is_empty(), warning.is_empty(), "{stderr}");
    }
}

#[test]
fn a_halt_says_that_a_hook_did_it() {
    let world = World::new([bash("true")]);
    let hooks = hook("PreToolUse", r#"echo '{"continue": false, "stopReason": "frozen"}'"#);
    let ran = world.run(&["-p", "Go", "--settings", &json!({"hooks": hooks}).to_string()]);
    assert_eq!(ran.status, 1);
    assert!(ran.stderr.contains("a hook stopped the run: frozen"), "{}", ran.stderr);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "the sandbox needs Linux")]
fn a_sandboxed_session_stays_so_under_a_new_prompt() {
    let world = World::new([]);
    attempt(&world, bash("true"), &["--sandbox"]);
    attempt(&world, bash("touch in ../out"), &[BYPASS[0], BYPASS[1], "--continue"]);
    assert_eq!(["in", "../out"].map(|file| world.path(file).exists()), [true, false]);
}
