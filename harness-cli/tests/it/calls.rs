//! Near misses and patches, as rules, command hooks, guards and undo see them.

use serde_json::{Value, json};

use crate::mcp::servers;
use crate::support::{Turn, World, bash, call, say};

const BODY: &str = "*** Update File: a.txt\n-a\n+A\n*** Delete File: gone.txt\n\
                    *** Update File: old.txt\n*** Move to: new/new.txt";
const EDITS: [&str; 2] = ["--permission-mode", "acceptEdits"];

fn patch(body: &str) -> Turn {
    bash(&format!("apply_patch <<'EOF'\n*** Begin Patch\n{body}\n*** End Patch\nEOF"))
}

fn three_files() -> World {
    let world = World::new([]);
    ["a", "gone", "old"].iter().for_each(|it| world.put(&format!("{it}.txt"), format!("{it}\n")));
    world
}

fn is_untouched(world: &World) -> bool {
    let is_there = |it: &&str| world.read(&format!("{it}.txt")) == Some(format!("{it}\n"));
    ["a", "gone", "old"].iter().all(is_there) && !world.path("new").exists()
}

/// The run's result, and what the model was told of the call.
fn attempt(world: &World, turn: Turn, flags: &[&str]) -> (Value, String) {
    world.then([turn, say("Done.")]);
    let result = world.result(&[&["-p", "Go"], flags].concat());
    let request = world.requests().pop().unwrap();
    let told = request["messages"].as_array().unwrap().iter().rfind(|it| it["role"] == "tool");
    (result, told.unwrap()["content"].as_str().unwrap().into())
}

#[test]
fn apply_patch_is_offered_to_gpt_models_that_have_edit() {
    for (flags, is_offered) in [
        (&["--model", "openai-chat/gpt-5.2-codex"][..], true),
        (&["--model", "openai-chat/openai/GPT-oss-20b"], true),
        (&["--model", "openai-chat/qwen3-gptq"], false),
        (&["--model", "openai-chat/gpt-5", "--disallowedTools", "Edit"], false),
        (&["--model", "openai-chat/gpt-5", "--disallowedTools", "apply_patch"], false),
    ] {
        let world = World::new([say("Done.")]);
        world.result(&[&["-p", "Go"], flags].concat());
        let tools = world.requests()[0]["tools"].to_string();
        assert_eq!(tools.contains(r#""apply_patch""#), is_offered, "{flags:?}");
    }
}

#[test]
fn a_patch_is_counted_and_undone() {
    let changed = json!(["a.txt", "gone.txt", "new/new.txt", "old.txt"]);
    let flags = [&EDITS[..], &["--no-undo"]].concat();
    assert_eq!(attempt(&three_files(), patch(BODY), &flags).0["changed_files"], changed);

    let world = three_files();
    let flags = [&EDITS[..], &["--session-id", "s"]].concat();
    assert_eq!(attempt(&world, patch(BODY), &flags).0["changed_files"], changed);
    assert_eq!(world.run(&["undo", "s"]).status, 0);
    assert!(is_untouched(&world));
}

#[test]
fn rules_and_guards_stop_a_whole_patch_for_one_of_its_changes() {
    let secrets = json!({"guards": {"secretFiles": true}}).to_string();
    let with_secret = format!("{BODY}\n*** Add File: .env\n+A=1");
    let with_settings = format!("{BODY}\n*** Add File: .claude/settings.json\n+{{}}");
    let outside = format!("{BODY}\n*** Add File: ../outside.txt\n+x");
    for (body, flags) in [
        (BODY, &["--disallowedTools", "Edit(gone.txt)"][..]),
        (BODY, &["--disallowedTools", "Edit(new/**)"]),
        (BODY, &["--disallowedTools", "Read(old.txt)"]),
        (BODY, &["--disallowedTools", "Write"]),
        (&with_secret, &["--settings", &secrets]),
        (&with_settings, &[]),
        (&outside, &[]),
    ] {
        let world = three_files();
        let (_, told) = attempt(&world, patch(body), &[&EDITS, flags].concat());
        assert!(told.contains("Permission denied") && is_untouched(&world), "{flags:?}: {told}");
    }
    let world = three_files();
    attempt(&world, patch(BODY), &["--allowedTools", "Bash"]);
    assert!(is_untouched(&world));
    attempt(&world, patch(BODY), &["--allowedTools", "Edit(**/*.txt)"]);
    assert_eq!(world.read("new/new.txt").unwrap(), "old\n");
}

#[test]
fn a_patch_to_a_protected_file_keeps_the_run_from_ending() {
    let world = three_files();
    let back = patch("*** Add File: gone.txt\n+gone");
    world.then([patch(BODY), say("Done."), back, say("Done.")]);
    let result = world.unchecked(&["-p", "Go", "--protect", "gone.txt"]);
    assert_eq!((&result["subtype"], world.requests().len()), (&json!("success"), 4));
}

#[test]
fn a_command_hook_for_write_and_edit_reads_each_change() {
    let hook = |command| json!([{"matcher": "Write|Edit", "hooks": [{"type": "command", "command": command}]}]);
    let hooks = json!({
        "PreToolUse": hook("tee -a ../before | grep -q FORBIDDEN && exit 2; echo >> ../before"),
        "PostToolUse": hook("cat >> ../after; echo >> ../after"),
    });
    let settings = json!({"hooks": hooks}).to_string();
    let flags = [&EDITS[..], &["--settings", &settings]].concat();
    let world = three_files();
    attempt(&world, patch(BODY), &flags);
    for file in ["../before", "../after"] {
        let seen = world.read(file).unwrap();
        let seen = serde_json::Deserializer::from_str(&seen).into_iter::<Value>();
        let change = |event: Value| {
            let input = &event["tool_input"];
            let name = input["file_path"].as_str().unwrap().rsplit('/').next();
            json!([event["tool_name"], name, input.get("new_string").unwrap_or(&input["content"])])
        };
        let expected = json!([
            ["Edit", "a.txt", "A\n"],
            ["Write", "gone.txt", ""],
            ["Write", "new.txt", "old\n"],
            ["Write", "old.txt", ""],
        ]);
        assert_eq!(seen.map(Result::unwrap).map(change).collect::<Value>(), expected);
    }

    let edits = json!([{"old_string": "a", "new_string": "b"}, {"old_string": "b", "new_string": "FORBIDDEN"}]);
    let world = three_files();
    let (_, told) =
        attempt(&world, call("Edit", json!({"file_path": "a.txt", "edits": edits})), &flags);
    assert!(told.contains("Permission denied") && is_untouched(&world), "{told}");
}

#[test]
fn rules_judge_a_command_in_the_folder_that_it_names() {
    let world = World::new([]);
    world.put("sub dir/key", "hidden");
    world.put("key", "open");
    let run = |line: &str, folder: &str, flags: &[&str]| {
        attempt(&world, call("bash", json!({"cmd": line, "cwd": folder})), flags).1
    };
    let denied = ["--disallowedTools", "Read(/sub*/key)"];
    for line in ["cat key", "true; cat key", "cat key # why"] {
        assert!(run(line, "sub dir", &[]).contains("hidden"), "{line}");
        assert!(run(line, "sub dir", &denied).contains("Permission denied"), "{line}");
        assert!(run(line, "..", &[]).contains("Permission denied"), "{line}");
    }
    run("touch made; touch more", "sub dir", &["--allowedTools", "Bash(touch *)"]);
    assert!(world.path("sub dir/more").exists());
}

#[test]
fn a_servers_tool_takes_near_misses_and_is_checked_against_its_whole_schema() {
    let schema = json!({
        "type": "object",
        "properties": {
            "currency": {"type": "string", "pattern": "^[A-Z]{3}$"},
            "amount": {"$ref": "#/$defs/Amount"},
            "to": {"oneOf": [{"type": "integer"}, {"const": "me"}]},
            "mail": {"type": "string", "format": "email"},
        },
        "$defs": {"Amount": {"type": "integer", "exclusiveMinimum": 0}},
    });
    let remote = json!({"type": "object", "properties": {"a": {"$ref": "other.json"}}});
    let tools =
        json!([{"name": "pay", "inputSchema": schema}, {"name": "far", "inputSchema": remote}]);
    let config = servers(json!({"tools": tools}));
    let flags = ["--mcp-config", &config, "--allowedTools", "mcp__fake"];
    let world = World::new([]);
    let pay = |input| attempt(&world, call("pay", input), &flags).1;
    let sent = json!({"currency": "EUR", "amount": "5", "to": "7", "mail": null});
    assert_eq!(pay(sent), r#"pay {"amount": 5, "currency": "EUR", "to": 7}"#);
    assert_eq!(pay(json!({"mail": "me"})), r#"pay {"mail": "me"}"#);
    for (name, value) in [("currency", json!("euros")), ("amount", json!(0)), ("to", json!("you"))]
    {
        let told = pay(json!({name: value}));
        assert!(told.contains("The arguments do not fit") && told.contains(name), "{told}");
    }

    world.then([call("far", json!({"a": 1})), say("Done.")]);
    let ran = world.run(&[&["-p", "Go"], &flags[..]].concat());
    assert!(ran.stderr.contains("mcp__fake__far are not checked in full"), "{}", ran.stderr);
    assert_eq!(world.last_sent().pop().unwrap(), r#"far {"a": 1}"#);
}
