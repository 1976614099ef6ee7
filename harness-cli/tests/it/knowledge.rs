//! Skills, memory and `harness audit`, through the command.

use harness_sdk::context::Tiktoken;
use harness_sdk::core::TokenCounter;
use serde_json::json;

use crate::mcp::servers;
use crate::support::{World, bash, call, say};

#[test]
fn a_slash_command_works_headless_and_memory_outlives_the_run() {
    let world = World::new([call("Memory", json!({"note": "Likes tea"})), say("ok"), say("ok")]);
    world.put(".claude/commands/git/hello.md", "Greet $0 from !`echo here`, with @a.txt");
    world.put("a.txt", "ATTACHED");
    world.put("../kit/commands/wave.md", "Wave.");
    world.result(&["-p", "/git:hello Ada", "--trust"]);
    let sent = world.last_sent().join("\n");
    assert!(sent.contains("Greet Ada from here") && sent.contains("ATTACHED"), "{sent}");

    world.result(&["-p", "/kit:wave", "--plugin-dir", "../kit"]);
    assert!(world.last_sent().join("\n").contains("- Likes tea"));
    assert_eq!(world.last_sent().pop().unwrap(), "Wave.");
    world.run(&["-p", "x", "--plugin-dir", "missing"]).refused(2, &["missing"]);
}

#[test]
fn a_skill_names_its_model_as_its_own_product_would() {
    for (named, asked) in [
        ("sonnet", "mock"),
        ("inherit", "mock"),
        ("claude-opus-5-5", "mock"),
        ("small", "small"),
        ("openai-chat/other", "other"),
        ("nobody/x", "mock"),
    ] {
        let world = World::new([bash("true"), say("ok")]);
        world.put(".claude/commands/c.md", format!("---\nmodel: {named}\n---\nGo"));
        assert_eq!(world.result(&["-p", "/c", "--trust"])["subtype"], "success");
        assert!(world.requests().iter().all(|request| request["model"] == asked), "{named}");
    }
}

/// The audit's total, and the tokens in a first request: its tools as JSON, and its messages.
fn audited_and_sent(world: &World, flags: &[&str]) -> (u64, u64) {
    let mut audit = world.command(&[&["audit", "--json"], flags].concat());
    let audit =
        crate::support::CommandOutput::from(audit.env_remove("HARNESS_MODEL").output().unwrap())
            .json();
    let sources = audit["sources"].as_array().unwrap().iter();
    assert_eq!(
        audit["total_tokens"],
        sources.map(|source| source["tokens"].as_u64().unwrap()).sum::<u64>()
    );

    world.then([say("ok")]);
    world.result(&[&["-p", "Hi"], flags].concat());
    let tools = world.requests().pop().unwrap()["tools"].to_string();
    let sent = world.last_sent().iter().chain([&tools]).map(|text| Tiktoken.count(text)).sum();
    (audit["total_tokens"].as_u64().unwrap(), sent)
}

#[test]
fn the_audit_is_within_a_twentieth_of_a_first_request() {
    let world = World::new([]);
    let empty = audited_and_sent(&world, &[]);
    assert!(empty.0 <= 2_000, "{empty:?}");

    let text = |name: &str| {
        (0..60).map(|n| format!("- Keep {name} {n} \"short\"，并写测试。\n")).collect::<String>()
    };
    world.put("CLAUDE.md", text("function") + "@more.md");
    world.put("more.md", text("module"));
    world.put("../user/.claude/rules/own.md", text("commit"));
    world.put(".claude/rules/late.md", format!("---\npaths: *.ts\n---\n{}", text("type")));
    world.put(".codebuddy/memory/MEMORY.md", text("note"));
    (0..50).for_each(|n| world.put(&format!(".claude/skills/s{n}/SKILL.md"), text("step")));
    let all =
        [empty, audited_and_sent(&world, &[]), audited_and_sent(&world, &["--tools", "Read"])];
    println!("{all:?}");
    assert!(all.iter().all(|(audited, sent)| audited.abs_diff(*sent) * 20 <= *sent));
}

#[test]
fn the_audit_counts_many_small_tools_as_each_api_is_sent_them() {
    let schema = json!({"type": "object", "properties": {"id": {"type": "string"}}});
    let tool = |n| json!({"name": format!("t{n}"), "description": "Finds.", "inputSchema": schema});
    let config = servers(json!({"tools": Vec::from_iter((0..40).map(tool))}));
    for model in ["anthropic/mock", "gemini/mock", "openai/mock", "openai-chat/mock"] {
        let (world, flags) = (World::new([]), ["--model", model, "--mcp-config", &config]);
        let audit = world.run(&[&["audit", "--json"][..], &flags].concat()).json();
        let tools = audit["sources"].as_array().unwrap().iter().filter(|it| it["kind"] == "tool");
        let tools = Vec::from_iter(tools.map(|tool| tool["tokens"].as_u64().unwrap()));
        assert!(tools.len() > 40, "{audit}");

        // The server has no reply, and only the request matters.
        world.run(&[&["-p", "Hi"][..], &flags].concat());
        let sent = Tiktoken.count(&world.requests()[0]["tools"].to_string());
        let audited: u64 = tools.iter().sum();
        assert!(audited.abs_diff(sent) * 50 <= sent, "{model}: {audited} of {sent}");
    }
}

#[test]
fn the_audit_fails_past_its_limit_and_writes_nothing() {
    let world = World::new([]);
    world.put("CLAUDE.md", "Be brief.\n\n@gone.md");
    let ran = world.run(&["audit", "--max-tokens", "100", "--price", "2,10,0.2,2.5"]);
    assert_eq!(ran.status, 1);
    assert!(ran.stderr.contains("more than --max-tokens 100") && ran.stderr.contains("@gone.md"));
    assert!(
        ["CLAUDE.md", "1 finding", "Correct the path", "$"]
            .iter()
            .all(|word| ran.stdout.contains(word)),
        "{}",
        ran.stdout
    );
    assert_eq!(world.run(&["audit", "--max-tokens", "5000"]).status, 0);
    assert!(world.requests().is_empty() && !world.path("../state").exists());
}
