//! Reading flags, and refusing bad ones in one line.

use std::io::Write;
use std::process::Stdio;

use serde_json::json;

use crate::support::{CommandOutput, Turn, World, bash, call, say, write};

#[test]
fn a_bad_flag_is_one_line_and_status_2() {
    let world = World::new([]);
    for (flags, words) in [
        (&["--max-turn", "3"][..], &["--max-turn", "--max-turns"][..]),
        (&["--max-turns", "0"], &["--max-turns"]),
        (&["--max-turns", "-1"], &["--max-turns"]),
        (&["--max-time", "NaN"], &["--max-time"]),
        (&["--max-time", "1e400"], &["--max-time"]),
        (&["--price", "1,2"], &["four prices"]),
        (&["--max-budget-usd", "1"], &["--price"]),
        (&["--permission-mode", "yolo"], &["yolo", "acceptEdits"]),
        (&["--output-format", "xml"], &["stream-json"]),
        (&["--tools", "Read,Reed"], &["Reed", "Grep"]),
        (&["--add-dir", "nowhere"], &["nowhere"]),
        (&["--protect", "a["], &["a["]),
        (&["--until", " "], &["empty"]),
        (&["--model", "acme/x"], &["acme", "openai-chat"]),
        (&["--base-url", "localhost:1"], &["http://"]),
        (&["--json-schema", "{"], &["not JSON"]),
        (&["--json-schema", r#"{"type": 7}"#], &["JSON Schema"]),
        (&["--resume", "../escape"], &["not a session id"]),
        (&["--resume", "missing"], &["missing", "harness sessions"]),
        (&["--continue"], &["no session"]),
        (&["--fork-session"], &["--resume"]),
        (&["extra"], &["quotes"]),
    ] {
        world.run(&[&["-p", "Go"], flags].concat()).refused(2, words);
    }
    world.run(&["-p", " "]).refused(2, &["empty"]);
    assert!(world.requests().is_empty());
    assert_eq!(world.run(&["sessions", "--json"]).json(), json!([]));
}

#[test]
fn a_missing_model_or_key_names_the_variable() {
    let world = World::new([]);
    let run = |flags: &[&str], unset| {
        CommandOutput::from(world.command(flags).env_remove(unset).output().unwrap())
    };
    run(&["-p", "Go"], "HARNESS_MODEL").refused(2, &["--model", "HARNESS_MODEL"]);
    run(&["-p", "Go", "--model", "anthropic/claude-sonnet-5-5"], "HARNESS_BASE_URL")
        .refused(2, &["ANTHROPIC_API_KEY"]);
}

#[test]
fn a_dead_server_is_one_line() {
    let closed =
        std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    World::new([])
        .run(&["-p", "Go", "--base-url", &format!("http://{closed}/v1")])
        .refused(1, &[&closed]);
}

#[test]
fn the_prompt_arrives_as_it_was_typed() {
    for (flags, prompt) in [
        (&["-p", "- first\n- second"][..], "- first\n- second"),
        (&["-p", "sessions"], "sessions"),
        (&["-p", "--max-turns", "2", "after the flags"], "after the flags"),
    ] {
        let world = World::new([say("Hi")]);
        assert_eq!(world.run(flags).stdout, "Hi\n");
        assert_eq!(world.last_sent().last().unwrap(), prompt);
    }
}

#[test]
fn the_prompt_can_come_from_standard_input() {
    let pipe = |world: &World, bytes: &[u8]| {
        let mut child = world.command(&["-p", "-"]).stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(bytes).unwrap();
        CommandOutput::from(child.wait_with_output().unwrap())
    };
    for bytes in [&b"caf\xc3\xa9"[..], b"\xef\xbb\xbfcaf\xc3\xa9", b"\xff\xfec\0a\0f\0\xe9\0"] {
        let world = World::new([say("Hi")]);
        assert_eq!(pipe(&world, bytes).status, 0);
        assert_eq!(world.last_sent().last().unwrap(), "café");
    }
    pipe(&World::new([]), b"caf\xe9").refused(2, &["UTF-8"]);
}

#[test]
fn tools_and_instructions_shape_the_request() {
    let world = World::new([say("Hi")]);
    world.result(&["-p", "Go", "--tools", "Read, Grep", "--append-system-prompt", "Be brief."]);
    let offered: Vec<_> = world.requests()[0]["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| tool["function"]["name"].clone())
        .collect();
    assert_eq!(offered, ["Read", "Grep"]);
    assert!(world.last_sent()[0].ends_with("\n\nBe brief."));
}

#[test]
fn each_mode_lets_the_right_calls_run() {
    for (mode, ran) in [
        ("default", [false, false, false]),
        ("plan", [false, false, false]),
        ("dontAsk", [false, false, false]),
        ("acceptEdits", [true, false, false]),
        ("bypassPermissions", [true, true, true]),
    ] {
        let world = World::new([
            write("in.txt", ""),
            write("link/out.txt", ""),
            bash("mkfifo ran"),
            say("Done."),
        ]);
        std::os::unix::fs::symlink("..", world.path("link")).unwrap();
        let result = world.result(&["-p", "Go", "--permission-mode", mode]);
        assert_eq!(
            ["in.txt", "../out.txt", "ran"].map(|file| world.path(file).exists()),
            ran,
            "{mode}"
        );
        assert_eq!(
            result["permission_denials"].as_array().unwrap().len(),
            ran.iter().filter(|ran| !**ran).count()
        );
    }
}

#[test]
fn an_added_folder_counts_as_the_workspace() {
    let read = || [call("Read", json!({"file_path": "../docs/a.txt"})), say("Done.")];
    let world = World::new([read(), read()].concat());
    world.put("../docs/a.txt", "from outside");
    let denial = &world.result(&["-p", "Go"])["permission_denials"][0];
    assert_eq!(
        denial,
        &json!({"tool_name": "Read", "tool_use_id": "c0", "tool_input": {"file_path": "../docs/a.txt"}})
    );
    world.result(&["-p", "Go", "--add-dir", "../docs"]);
    assert!(world.last_sent().last().unwrap().contains("from outside"));
}

#[test]
fn commands_and_the_log_never_see_the_key() {
    let world = World::new([bash("env"), say("Done.")]);
    let flags = [
        "-p",
        "Go",
        "--session-id",
        "s",
        "--permission-mode",
        "bypassPermissions",
        "--verify",
        "test -z \"$OPENAI_API_KEY\"",
    ];
    assert!(
        world.command(&flags).env("OPENAI_API_KEY", "sk-canary").output().unwrap().status.success()
    );
    let log = std::fs::read_to_string(world.log_of("s")).unwrap();
    assert!(log.contains("PATH=") && !log.contains("sk-canary"));
}

#[test]
fn a_clouds_credentials_reach_commands_unless_it_serves_a_model() {
    let on_bedrock = ["--fallback-model", "bedrock/amazon.nova-pro-v1:0"];
    let passed = [&on_bedrock[..], &["--pass-env", "AWS_SECRET_ACCESS_KEY"]].concat();
    for (flags, is_inherited) in [(&[][..], true), (&on_bedrock[..], false), (&passed[..], true)] {
        let world = World::new([bash("echo \"[$AWS_SECRET_ACCESS_KEY]\""), say("Done.")]);
        let flags = [&["-p", "Go", "--permission-mode", "bypassPermissions"][..], flags].concat();
        let variables = [
            ("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", &*world.url),
            ("AWS_ACCESS_KEY_ID", "AKIDMADEUP"),
            ("AWS_SECRET_ACCESS_KEY", "canary"),
        ];
        assert!(world.command(&flags).envs(variables).output().unwrap().status.success());
        let seen = if is_inherited { "[canary]" } else { "[]" };
        assert!(world.last_sent().last().unwrap().contains(seen), "{flags:?}");
    }
}

#[test]
fn the_fallback_answers_when_the_first_model_is_down() {
    let world = World::new([
        Turn::Error(429, json!({"code": "insufficient_quota"})),
        say("From the second."),
    ]);
    assert_eq!(
        world.result(&["-p", "Go", "--fallback-model", "openai-chat/spare"])["result"],
        "From the second."
    );
    assert_eq!(
        world.requests().iter().map(|request| request["model"].clone()).collect::<Vec<_>>(),
        ["mock", "spare"]
    );
}

#[test]
fn the_longest_reply_can_be_set() {
    let world = World::new([say("Done.")]);
    world.result(&["-p", "Go", "--max-output-tokens", "777"]);
    assert!(world.requests()[0].to_string().contains("_tokens\":777"));
}

#[test]
fn a_guessed_window_is_warned_of_once() {
    for (flags, warnings) in [
        (&[][..], 1),
        (&["--context-window", "128000"], 0),
        (&["--model", "openai-chat/glm-5.4"], 0),
        (&["--model", "openai-chat/glm-5.4", "--fallback-model", "openai-chat/mock"], 1),
    ] {
        let world = World::new([call("TodoWrite", json!({"todos": []})), say("Done.")]);
        let mut command = world.command(&[&["-p", "Go"], flags].concat());
        let ran =
            CommandOutput::from(command.env_remove("HARNESS_CONTEXT_WINDOW").output().unwrap());
        let found = ran.stderr.matches("window of openai-chat/mock is not known").count();
        assert_eq!((ran.status, found), (0, warnings), "{flags:?}: {}", ran.stderr);
    }
}

#[test]
fn leaked_markup_is_no_result() {
    let world = World::new([say("<think>Easy.</think>\n\nFour.")]);
    assert_eq!(world.result(&["-p", "Go"])["result"], "Four.");
    let leak = "<tool_call><function=Bash><parameter=command>ls</parameter></function></tool_call>";
    world.then(vec![say(leak); 3]);
    let result = world.result(&["-p", "Go"]);
    assert!(result["is_error"] == true && result.to_string().contains("calls as text"), "{result}");
}

#[test]
fn the_effort_can_be_set_and_claudes_notes_are_shown() {
    let call = json!({"id": "c", "function": {"name": "Glob", "arguments": r#"{"pattern": "*"}"#}});
    let delta = json!({"reasoning": "I will list the files.", "tool_calls": [call]});
    let world = World::new([Turn::Reply { delta, finish: "tool_calls" }, say("Done.")]);
    let flags = "-p Go --verbose --model openai-chat/claude-opus-5-5 --max-output-tokens 777";
    let ran = world.run(&flags.split(' ').chain(["--effort", "high"]).collect::<Vec<_>>());
    assert!(ran.status == 0 && ran.stderr.contains("I will list the files."), "{}", ran.stderr);
    let sent = &world.requests()[0];
    assert_eq!((&sent["reasoning_effort"], &sent["max_tokens"]), (&json!("high"), &json!(777)));
    let wrong = world.run(&["-p", "Go", "--effort", "lots"]);
    assert!(wrong.status == 2 && wrong.stderr.contains("medium"), "{}", wrong.stderr);
}
