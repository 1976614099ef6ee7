//! Slash commands at the terminal.

use super::{BYPASS, assert_shows, last_prompt, talk, was_sent};
use crate::mcp::servers;
use crate::support::{World, bash, say, write};
use serde_json::json;

#[test]
fn help_completion_and_unknown_commands_cost_nothing() {
    let world = World::new([say("It is there.")]);
    let mut terminal = talk(&world, &[]);
    assert_shows(&terminal.say("/he\t"), &["/compact", "/cost", "/undo", "/model", "Alt-Enter"]);
    assert_shows(&terminal.say("/nope"), &["there is no command /nope"]);
    assert_shows(&terminal.say("/undo two"), &["the form is /undo [TURNS]"]);
    assert_shows(&terminal.say("/cost"), &["nothing has been said yet"]);
    terminal.say("  ");
    assert_eq!(world.run(&["sessions", "--json"]).stdout, "[]\n");
    terminal.say("/usr/bin/env is missing");
    assert_eq!(
        (world.requests().len(), last_prompt(&world).as_str()),
        (1, "/usr/bin/env is missing")
    );
    terminal.press("/exit\r");
    assert_eq!(terminal.ended(), 0);
}

#[test]
fn cost_gives_the_sessions_figures() {
    let world = World::new([say("1"), say("2")]);
    let mut terminal = talk(&world, &["--price", "100,100,10,100"]);
    terminal.say("One");
    terminal.say("Two");
    let figures = ["$0.0940", "2000 tokens: 800 fresh, 1200 read", "20 tokens", "1010 of 128000"];
    assert_shows(&terminal.say("/cost"), &figures);
}

#[test]
fn model_switches_and_keeps_the_conversation() {
    let world = World::new([say("From mock."), say("Still mock."), say("From other.")]);
    let mut terminal = talk(&world, &[]);
    terminal.say("One");
    assert_shows(&terminal.say("/model nobody/x"), &["nobody"]);
    assert_shows(&terminal.say("/model"), &["mock · 128000 tokens of context · no known price"]);
    terminal.say("Two");
    assert_shows(&terminal.say("/model openai-chat/other"), &["other · "]);
    terminal.say("Three");
    let models: Vec<_> = world.requests().iter().map(|request| request["model"].clone()).collect();
    assert_eq!(models, ["mock", "mock", "other"]);
    assert!(was_sent(&world, "From mock."));
    assert_shows(&talk(&world, &["--record", "tape"]).say("/model openai-chat/other"), &["a tape"]);
}

#[test]
fn undo_and_redo_move_files_and_conversation() {
    let world = World::new([write("a.txt", "new"), say("Written."), say("Hello.")]);
    let mut terminal = talk(&world, &BYPASS);
    terminal.say("Write it");
    assert_shows(&terminal.say("/undo"), &["removed a.txt"]);
    assert_shows(&terminal.say("/redo"), &["restored a.txt"]);
    world.put("a.txt", "mine");
    assert_shows(&terminal.say("/undo"), &["--force"]);
    assert_shows(&terminal.say("/undo 2"), &["only 1 turn"]);
    terminal.say("/undo 1 --force");
    assert_eq!(world.read("a.txt"), None);
    terminal.say("Hi");
    assert!(!was_sent(&world, "Written."));
}

#[test]
fn undo_goes_back_to_before_a_message_and_names_those_that_leave() {
    let world = World::new([write("a", "1"), write("b", "1"), say("Moved."), say("Because.")]);
    let mut terminal = talk(&world, &BYPASS);
    terminal.say("Refactor");
    terminal.say("Why?");
    let all = ["removed a", "removed b", "\"Refactor\"", "\"Why?\"", "kept for 30 days"];
    assert_shows(&terminal.say("/undo"), &all);
    terminal.say("/redo");
    assert_shows(&terminal.say("/undo --messages 1"), &["no file had to change", "\"Why?\""]);
    assert_shows(&terminal.say("/undo 1"), &["removed b"]);
    assert!(world.read("a").is_some());
    assert_shows(&terminal.say("/undo 1 --messages 1"), &["the form is /undo"]);
}

#[test]
fn compact_passes_its_instructions_on() {
    let world =
        World::new(["1", "2", "3", "4", "5", "6"].map(|n| bash(&format!("seq {n}000 {n}999"))));
    world.then([say("Counted."), say("Numbers were printed."), say("Yes.")]);
    let mut terminal = talk(&world, &BYPASS);
    terminal.say("Count");
    assert_shows(&terminal.say("/compact keep the totals"), &["Compacted the history"]);
    assert!(was_sent(&world, "keep the totals"));
    terminal.say("Remember?");
    assert!(was_sent(&world, "Numbers were printed.") && !was_sent(&world, "1500\n1501"));
}

#[test]
fn clear_starts_a_new_session() {
    let world = World::new([say("Old."), say("New.")]);
    let mut terminal = talk(&world, &["--session-id", "first"]);
    terminal.say("One");
    assert_shows(&terminal.say("/clear"), &["harness --resume first"]);
    assert_shows(&terminal.say("Two"), &["New."]);
    assert!(!was_sent(&world, "Old."));
}

#[test]
fn a_projects_commands_and_its_servers_prompts_are_listed_and_trust_in_them_lasts() {
    let world = World::new([say("One."), say("Two.")]);
    let command =
        "---\ndescription: Ships it\nargument-hint: WHERE\nallowed-tools: Bash\n---\nShip to $0.";
    world.put(".claude/commands/ship.md", command);
    world.put(".mcp.json", servers(json!({"offers": ["prompts"]})));
    let mut terminal = super::Terminal::open(&world, &[]);
    assert_shows(&terminal.until("or [n]o: "), &["the MCP server fake `python3 "]);
    terminal.press("y\r");
    terminal.ready();
    assert_shows(&terminal.say("/help"), &["/ship WHERE", "Ships it", "/mcp__fake__fix_it <file>"]);
    terminal.say("/ship prod");
    assert_eq!(super::last_prompt(&world), "Ship to prod.");
    terminal.say("/mcp__fake__fix_it a.rs");
    assert_eq!(super::last_prompt(&world), r#"{"file": "a.rs"}"#);
    terminal.leave();
    assert!(!super::Terminal::open(&world, &[]).ready().contains("Trust them?"));
}
