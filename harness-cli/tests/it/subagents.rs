//! Subagents from files, under the parent's rules, hooks and undo.

use serde_json::{Value, json};

use crate::support::{Turn, World, bash, call, say, write};

fn delegate(subagent: &str) -> Turn {
    call("Agent", json!({"prompt": "Do it", "subagent_type": subagent}))
}

fn define(world: &World, front: &str) {
    let file =
        format!("---\nname: helper\ndescription: Helps out.\n{front}\n---\nYou are the helper.");
    world.put(".claude/agents/any-name.md", file);
}

fn tools(request: &Value) -> Vec<&str> {
    let tools = request["tools"].as_array().unwrap().iter();
    tools.map(|tool| tool["function"]["name"].as_str().unwrap()).collect()
}

#[test]
fn a_file_gives_a_subagent_its_prompt_tools_model_and_skills() {
    let world = World::new([delegate("helper"), say("Found it."), say("Done.")]);
    let front = "tools: read_file, search_content, Bash(git *), WebFetch\ndisallowedTools: Grep";
    define(&world, &format!("{front}\nmodel: small\nskills: [style, absent]"));
    world.put(".claude/skills/style/SKILL.md", "---\ndescription: Style\n---\nUse tabs.");
    world.put("AGENTS.md", "Prices are in cents.");
    let ran = world.run(&["-p", "A secret", "--trust"]);
    assert_eq!(ran.stderr.matches("the skill absent").count(), 1, "{}", ran.stderr);

    let requests = world.requests();
    assert!(requests[0]["tools"].to_string().contains("helper: Helps out."));
    assert_eq!(tools(&requests[1]), ["Read", "Bash", "WebFetch", "ReadResult"]);
    let child = requests[1].to_string();
    for text in ["You are the helper.", "Use tabs.", "Prices are in cents.", r#""model":"small""#] {
        assert!(child.contains(text), "{text} not in {child}");
    }
    assert!(!child.contains("A secret"));
    assert_eq!(world.last_sent().pop().unwrap(), "Found it.");
}

#[test]
fn a_file_takes_rights_away_and_never_adds_any() {
    let cases = [
        ("permissionMode: bypassPermissions", "plan", false),
        ("permissionMode: acceptEdits", "default", false),
        ("permissionMode: plan", "bypassPermissions", false),
        ("permissionMode: dontAsk", "bypassPermissions", false),
        ("disallowedTools: Bash(touch *)", "bypassPermissions", false),
        ("disallowedTools: Bash(rm *)", "bypassPermissions", true),
    ];
    for (front, mode, is_made) in cases {
        let world =
            World::new([delegate("helper"), bash("touch made"), say("Tried."), say("Done.")]);
        define(&world, front);
        world.result(&["-p", "Go", "--trust", "--permission-mode", mode]);
        assert_eq!(world.read("made").is_some(), is_made, "{front} under {mode}");
    }
}

#[test]
fn a_subagent_whose_denial_is_malformed_is_not_offered() {
    let world = World::new([say("Done.")]);
    define(&world, "disallowedTools: [\"bash(rm *)\"]");
    assert!(world.run(&["-p", "Go"]).stderr.contains("the subagent helper is not loaded"));
    assert!(!world.requests()[0].to_string().contains("helper:"));
}

#[test]
fn deny_rules_hide_one_subagent_or_the_tool() {
    let world = World::new([say("Done."), say("Done."), say("Done.")]);
    for rule in ["Agent(Explore)", "Agent(Explore) Task(general-*)", "Task"] {
        world.result(&["-p", "Go", "--disallowedTools", rule]);
    }
    let requests = world.requests();
    let offered = requests[0]["tools"].to_string();
    assert!(offered.contains("general-purpose:") && !offered.contains("Explore:"));
    assert!(requests[1..].iter().all(|request| !tools(request).contains(&"Agent")));
}

#[test]
fn one_that_runs_out_of_turns_tells_its_parent_why_and_what_it_did() {
    let world = World::new([delegate("helper"), bash("echo half"), say("Done.")]);
    define(&world, "maxTurns: 1");
    world.unchecked(&["-p", "Go"]);
    let report = world.last_sent().pop().unwrap();
    assert!(report.contains("did not finish") && report.contains("got: half"), "{report}");
}

#[test]
fn the_parents_undo_covers_its_edits_and_its_session_is_not_listed() {
    let world =
        World::new([delegate("general-purpose"), write("a", "x"), say("Made."), say("Done.")]);
    assert_eq!(world.unchecked(&["-p", "Go", "--session-id", "s"])["changed_files"], json!(["a"]));
    assert_eq!(world.run(&["sessions", "--json"]).json().as_array().unwrap().len(), 1);
    assert_eq!(world.run(&["undo", "s"]).status, 0);
    assert_eq!(world.read("a"), None);
}

#[test]
fn its_pending_call_is_approved_from_another_process() {
    let world = World::new([delegate("general-purpose"), bash("echo x >> log")]);
    let paused = world.result(&["-p", "Go", "--session-id", "s", "--on-ask", "pause"]);
    let call = &paused["pending"][0];
    assert_eq!(
        (&call["tool_name"], &call["subagent"]),
        (&json!("Bash"), &json!("general-purpose"))
    );
    assert_eq!(world.run(&["approve", "s"]).status, 0);
    world.then([say("Logged."), say("Done.")]);
    assert_eq!(world.result(&["--resume", "s"])["result"], "Done.");
    assert_eq!(world.read("log").unwrap(), "x\n");
}

#[test]
fn command_hooks_hear_of_its_start_its_calls_and_its_end() {
    let glob = call("Glob", json!({"pattern": "*"}));
    let world = World::new([delegate("Explore"), glob, say("None."), say("Done.")]);
    let events = ["SessionStart", "SubagentStart", "PreToolUse", "SubagentStop", "Stop"];
    let hook = |event: &str| {
        (event.into(), json!([{"hooks": [{"command": format!("echo {event} >> log")}]}]))
    };
    let settings = json!({"hooks": serde_json::Map::from_iter(events.map(hook))}).to_string();
    world.result(&["-p", "Go", "--settings", &settings]);
    let heard = "SessionStart PreToolUse SubagentStart PreToolUse SubagentStop Stop";
    assert_eq!(world.read("log").unwrap().trim().replace('\n', " "), heard);
}
