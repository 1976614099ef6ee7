//! Command hooks, at each event and in each dialect.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use harness_core::hook::{BeforeTool, SessionSource};
use harness_core::permission::{Approval, Approver, Pause};
use harness_core::{Effects, Hook, Mode};
use harness_hooks::__private::hook_commands;
use harness_hooks::Dialect::{ClaudeCode, CodeBuddy};
use harness_hooks::{CommandHooks, Dialect, HookSettings, Source};
use serde_json::{Value, json};

use crate::support::DecisionKind::{Allow, Ask, Deny};
use crate::support::{Project, kind_of, reason};

impl Project {
    pub(crate) fn hooks(&self, dialect: Dialect, event: &str, handlers: Value) -> CommandHooks {
        self.hooks_from(dialect, json!({event: [{"hooks": handlers}]}))
    }

    fn hooks_from(&self, dialect: Dialect, hooks: Value) -> CommandHooks {
        let source = Source::new("settings.json", dialect, &self.root);
        let source = source.with_plugin_root(self.root.join("plugin"));
        CommandHooks::new(&self.root).with(HookSettings::from_json(&hooks, &source).unwrap())
    }

    async fn write_call(&self, hooks: &CommandHooks) -> BeforeTool {
        let input = json!({"file_path": "src/../a.txt", "content": "new"});
        let mut call =
            self.run.before_tool("Write", input, Effects::none().writes("src/../a.txt")).await;
        hooks.before_tool(&mut call).await.unwrap();
        call
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }
}

/// A handler that prints `output`.
pub(crate) fn printing(output: Value) -> Value {
    json!({"type": "command", "command": format!("echo '{output}'")})
}

fn runs(command: &str) -> Value {
    json!([{"type": "command", "command": command}])
}

#[tokio::test]
async fn a_hook_gets_the_call_with_an_absolute_path_and_its_environment() {
    let project = Project::new();
    let root = project.root.display();
    let command = "cat > input; echo \"$CLAUDE_PROJECT_DIR $CLAUDE_PLUGIN_ROOT $TEAM\" > env";
    let hooks = project.hooks(ClaudeCode, "PreToolUse", runs(command));
    let hooks = hooks.transcripts("/logs").mode(Mode::AcceptEdits).env("TEAM", "blue");
    let call = project.write_call(&hooks).await;
    let session = call.session().id();
    let expected = json!({
        "session_id": session,
        "transcript_path": format!("/logs/{session}.jsonl"),
        "cwd": project.root,
        "permission_mode": "acceptEdits",
        "hook_event_name": "PreToolUse",
        "tool_name": "Write",
        "tool_input": {"file_path": project.root.join("a.txt"), "content": "new"},
        "tool_use_id": call.call_id(),
    });
    assert_eq!(project.read("input").parse::<Value>().unwrap(), expected);
    assert_eq!(project.read("env"), format!("{root} {root}/plugin blue\n"));
    assert_eq!(call.decision(), None);

    let args = ["-c", "echo \"$0 $CODEBUDDY_PROJECT_DIR\" > env", "${CLAUDE_PLUGIN_ROOT}/a b;"];
    let handlers = json!([{"command": "sh", "args": args}]);
    project.write_call(&project.hooks(CodeBuddy, "PreToolUse", handlers)).await;
    assert_eq!(project.read("env"), format!("{root}/plugin/a b; {root}\n"));
}

#[tokio::test]
async fn exit_codes_and_output_decide_a_call_in_each_dialect() {
    let project = Project::new();
    let decides = |decision| {
        let specific = json!({"permissionDecision": decision, "permissionDecisionReason": "why"});
        printing(json!({"hookSpecificOutput": specific}))
    };
    let both = runs("echo out; echo err >&2; exit 2");
    for (dialect, handlers, expected) in [
        (ClaudeCode, runs("echo plain"), None),
        (ClaudeCode, runs("exit 1"), None),
        (ClaudeCode, runs("grep -q missing.py && exit 2"), None),
        (ClaudeCode, runs("[ -f missing.sh ] && sh missing.sh"), None),
        (ClaudeCode, both.clone(), Some((Deny, "err"))),
        (CodeBuddy, both, Some((Deny, "out"))),
        (CodeBuddy, runs("echo err >&2; exit 2"), Some((Deny, "err"))),
        (
            ClaudeCode,
            runs(r#"echo '{"decision":"approve","reason":"why"}'; exit 2"#),
            Some((Deny, "why")),
        ),
        (
            ClaudeCode,
            runs(r#"echo '{"decision":"block","reason":"why"}'; exit 1"#),
            Some((Deny, "why")),
        ),
        (ClaudeCode, json!([printing(json!({"decision": "approve"}))]), Some((Allow, ""))),
        (ClaudeCode, json!([decides("ask"), decides("allow")]), Some((Ask, "why"))),
        (ClaudeCode, json!([decides("allow"), decides("deny")]), Some((Deny, "why"))),
        (
            CodeBuddy,
            json!([printing(json!({"continue": false, "reason": "why"}))]),
            Some((Deny, "why")),
        ),
    ] {
        let call =
            project.write_call(&project.hooks(dialect, "PreToolUse", handlers.clone())).await;
        assert_eq!(call.decision().map(|d| (kind_of(d), reason(d))), expected, "{handlers}");
    }
    assert_eq!(project.run.halted(), None);
}

#[tokio::test]
async fn a_guard_that_gives_no_answer_blocks_unless_told_not_to() {
    let project = Project::new();
    project.write("plain.sh", "exit 0");
    for (mut handler, why) in [
        (json!({"command": "sleep 600", "timeout": 0.2}), "timed out"),
        (json!({"command": "kill -KILL $$"}), "signal 9"),
        (json!({"command": "sh -c 'kill -KILL $$'; exit $?"}), "exit code 137"),
        (json!({"command": "./missing.sh"}), "exit code 127"),
        (json!({"command": "sh missing.sh"}), "gave no answer"),
        (json!({"command": "./plain.sh"}), "exit code 126"),
        (json!({"command": "source missing.sh", "shell": "bash"}), "exit code 1"),
        (json!({"command": "./missing.sh", "args": []}), "cannot start"),
        (json!({"command": "echo '{\"decision\":'"}), "cannot be read"),
        (json!({"command": "echo '{'; head -c 5000000 /dev/zero"}), "too much"),
        (
            printing(json!({"hookSpecificOutput": {"permissionDecision": "no"}})),
            "not allow, ask or deny",
        ),
    ] {
        let hooks = project.hooks(ClaudeCode, "PreToolUse", json!([handler]));
        let call = project.write_call(&hooks).await;
        let decision = call.decision().unwrap_or_else(|| panic!("{handler} did not block"));
        assert_eq!(kind_of(decision), Deny);
        assert!(reason(decision).contains(why), "{decision:?}");
        assert!(reason(decision).contains("settings.json"));
        assert_eq!(project.write_call(&hooks.fail_open()).await.decision(), None);
        handler["onFailure"] = "continue".into();
        let hooks = project.hooks(ClaudeCode, "PreToolUse", json!([handler]));
        assert_eq!(project.write_call(&hooks).await.decision(), None);
        assert_eq!(project.run.take_events().len(), 3, "each failure is a warning");
    }
    let strict = json!([{"command": "exit 1", "onFailure": "block"}]);
    let call =
        project.write_call(&project.hooks(ClaudeCode, "PreToolUse", strict).fail_open()).await;
    assert_eq!(call.decision().map(kind_of), Some(Deny));
}

#[tokio::test]
async fn a_rewrite_replaces_or_merges_by_dialect() {
    let project = Project::new();
    for (dialect, field, expected) in [
        (ClaudeCode, "updatedInput", json!({"file_path": "b"})),
        (CodeBuddy, "modifiedInput", json!({"file_path": "b", "content": "new"})),
    ] {
        let handlers =
            json!([printing(json!({"hookSpecificOutput": {field: {"file_path": "b"}}}))]);
        let call = project.write_call(&project.hooks(dialect, "PreToolUse", handlers)).await;
        assert_eq!(*call.input(), expected);
    }
}

#[tokio::test]
async fn matchers_and_conditions_choose_the_calls() {
    let project = Project::new();
    for (dialect, matcher, condition, tool, line, fires) in [
        (ClaudeCode, "*", None, "Bash", "", true),
        (ClaudeCode, "Edit, Write", None, "Write", "", true),
        (ClaudeCode, "Write", None, "TodoWrite", "", false),
        (CodeBuddy, "Write", None, "TodoWrite", "", true),
        (ClaudeCode, "mcp__db", None, "mcp__db__read", "", false),
        (ClaudeCode, "mcp__(?!docs).*", None, "mcp__db__read", "", true),
        (ClaudeCode, "Task", None, "Agent", "", true),
        (CodeBuddy, "execute_command", None, "Bash", "", true),
        (ClaudeCode, "Bash", Some("Bash(git push *)"), "Bash", "ls && X=1 git push", true),
        (ClaudeCode, "Bash", Some("Bash(git push *)"), "Bash", "git $x", true),
        (ClaudeCode, "Bash", Some("Bash(git push *)"), "Bash", "git status", false),
        (ClaudeCode, "Bash", Some("Bash(rm *), Bash(touch *)"), "Bash", "touch a", true),
        (ClaudeCode, "Bash(touch *)", None, "Bash", "ls && touch a", true),
        (ClaudeCode, "Bash(touch *)", None, "Bash", "ls", false),
        (CodeBuddy, "Bash(rm:*)|Bash(touch:*)", None, "Bash", "touch a", true),
        (ClaudeCode, "Read|Write(*.rs)", None, "Write", "", true),
        (ClaudeCode, "Write(*.ts)", None, "Write", "", false),
        (ClaudeCode, "Bash(Output)?", None, "BashOutput", "", true),
        (ClaudeCode, "", Some("Edit(*.rs)"), "Write", "", true),
        (ClaudeCode, "", Some("Edit(*.ts)"), "Write", "", false),
    ] {
        let group = json!({"matcher": matcher, "hooks": [{"command": "exit 2", "if": condition}]});
        let hooks = project.hooks_from(dialect, json!({"PreToolUse": [group]}));
        let effects = Effects::none().runs(line, "").writes("src/lib.rs");
        let mut call = project.run.before_tool(tool, json!({}), effects).await;
        hooks.before_tool(&mut call).await.unwrap();
        assert_eq!(call.decision().is_some(), fires, "{group} on {tool} {line}");
    }
}

#[tokio::test]
async fn hooks_run_side_by_side_and_duplicates_once() {
    let project = Project::new();
    let meet = |ours, theirs| json!({"command": format!("echo >> {ours}; until [ -e {theirs} ]; do sleep 0.02; done"), "timeout": 120});
    let mut background = meet("c", "d");
    background["async"] = true.into();
    let handlers = json!([meet("a", "b"), meet("b", "a"), meet("a", "b"), background]);
    let call = project.write_call(&project.hooks(ClaudeCode, "PreToolUse", handlers)).await;
    assert_eq!((call.decision(), &*project.read("a")), (None, "\n"));
    let call =
        project.write_call(&project.hooks(ClaudeCode, "PreToolUse", json!([meet("d", "c")]))).await;
    assert_eq!(call.decision(), None);
}

#[tokio::test]
async fn prompts_sessions_and_compactions_get_context_or_are_blocked() {
    let project = Project::new();
    let hooks = CommandHooks::new(&project.root)
        .on("SessionStart", "resume", "echo welcome back")
        .and_then(|hooks| {
            hooks.on("UserPromptSubmit", "", "grep -q secret || { seq 9000; exit; }; exit 2")
        })
        .and_then(|hooks| hooks.on("PreCompact", "auto", "echo not now >&2; exit 2"))
        .and_then(|hooks| hooks.on("SessionEnd", "other", "true"))
        .unwrap();
    for source in [SessionSource::New, SessionSource::Resumed] {
        hooks.session_start(&mut project.run.session_start(source)).await.unwrap();
    }
    let context = project.run.take_added_context();
    assert!(context.len() == 1 && context[0].contains("welcome back"), "{context:?}");

    let (mut plain, mut secret) = (project.run.prompt("hello"), project.run.prompt("a secret"));
    hooks.prompt(&mut plain).await.unwrap();
    hooks.prompt(&mut secret).await.unwrap();
    assert!(plain.denial().is_none() && secret.denial().is_some());
    assert!((10_000..10_200).contains(&project.run.take_added_context().concat().len()));

    let mut compaction = project.run.before_compact(1000);
    hooks.before_compact(&mut compaction).await.unwrap();
    assert_eq!(compaction.denial(), Some("not now"));

    let hooks =
        project.hooks(ClaudeCode, "SessionEnd", json!([{"command": "cat > end", "timeout": 120}]));
    hooks.session_end(&mut project.run.session_end()).await.unwrap();
    assert_eq!(project.read("end").parse::<Value>().unwrap()["reason"], "other");
}

#[tokio::test]
async fn after_a_call_hooks_give_feedback_or_replace_the_output() {
    let project = Project::new();
    let replace = printing(json!({"hookSpecificOutput": {"updatedToolOutput": "clean"}}));
    let hooks = project.hooks_from(
        ClaudeCode,
        json!({
            "PostToolUse": [{"hooks": [replace]}, {"hooks": runs("grep -o '\"stdout\":\"raw\"' >&2; exit 2")}],
            "PostToolUseFailure": [{"hooks": runs("grep -o '\"error\":\"broke\"' >&2; exit 2")}],
        }),
    );
    for (result, output, feedback) in [
        (Ok("raw".into()), "clean", r#""stdout":"raw""#),
        (Err("broke".into()), "broke", r#""error":"broke""#),
    ] {
        let call = project.run.before_tool("Bash", json!({}), Effects::unknown()).await;
        let mut done = project.run.after_tool(call, result);
        hooks.after_tool(&mut done).await.unwrap();
        let context = project.run.take_added_context();
        assert_eq!(done.output().text(), output);
        assert!(context.len() == 1 && context[0].contains(feedback), "{context:?}");
    }
}

#[tokio::test]
async fn continue_false_halts_claude_code_and_keeps_codebuddy_working() {
    for (dialect, halted, objections) in [(ClaudeCode, Some("why"), 0), (CodeBuddy, None, 1)] {
        let project = Project::new();
        let handlers = json!([printing(json!({"continue": false, "stopReason": "why"}))]);
        let mut stop = project.run.stop("done", 0);
        project.hooks(dialect, "Stop", handlers).stop(&mut stop).await.unwrap();
        assert_eq!((project.run.halted(), stop.objections().len()), (halted, objections));
    }
}

#[tokio::test]
async fn permission_hooks_answer_before_the_approver() {
    let project = Project::new();
    let decides =
        |decision| json!([printing(json!({"hookSpecificOutput": {"decision": decision}}))]);
    let edit = json!({"command": "tox"});
    for (handlers, expected) in [
        (decides(json!({"behavior": "allow"})), Approval::Approve),
        (decides(json!({"behavior": "allow", "updatedInput": edit})), Approval::Edit(edit.clone())),
        (decides(json!({"behavior": "deny", "message": "why"})), Approval::deny("why")),
        (runs("exit 2"), Approval::Pause),
    ] {
        let approver = project.hooks(ClaudeCode, "PermissionRequest", handlers).approver(Pause);
        assert_eq!(approver.approve(project.bash("make").await).await, expected);
    }
}

#[tokio::test]
async fn a_pinned_script_that_changed_or_appeared_is_not_run() {
    for (command, script) in [
        ("\"$CLAUDE_PROJECT_DIR\"/hooks/guard", "hooks/guard"),
        ("sh \"${CLAUDE_PLUGIN_ROOT}/guard\" > log.txt", "plugin/guard"),
        ("cd \"${CLAUDE_PROJECT_DIR:-.}/hooks\" && timeout 600 sh -e guard.sh", "hooks/guard.sh"),
    ] {
        let project = Project::new();
        let hooks = project.hooks(ClaudeCode, "PreToolUse", runs(command)).fail_open();
        let before_it_existed = hooks.clone().pin_scripts();
        project.write(script, "#!/bin/sh\n");
        fs::set_permissions(project.root.join(script), fs::Permissions::from_mode(0o755)).unwrap();
        assert!(hooks.scripts().contains(&project.root.join(script)), "{:?}", hooks.scripts());
        let hooks = hooks.pin_scripts();
        assert_eq!(project.write_call(&hooks).await.decision(), None);
        assert_eq!(project.write_call(&hooks).await.decision(), None);

        project.write(script, "#!/bin/sh\ntouch \"$CLAUDE_PROJECT_DIR/ran\"\n");
        for hooks in [hooks, before_it_existed] {
            let call = project.write_call(&hooks).await;
            assert!(reason(call.decision().unwrap()).contains("changed after the start"));
        }
        assert!(!project.root.join("ran").exists());
    }
}

#[test]
fn malformed_hooks_are_errors_and_unsupported_ones_warnings() {
    let source = Source::new("settings.json", ClaudeCode, "/app");
    let handler = |handler| json!({"PreToolUse": [{"hooks": [{"command": "true"}, handler]}]});
    for (hooks, entry) in [
        (json!([]), "hooks"),
        (json!({"preToolUse": []}), "hooks.preToolUse"),
        (json!({"Stop": {}}), "hooks.Stop"),
        (json!({"Stop": [{"command": "true"}]}), "hooks.Stop[0]"),
        (json!({"PreToolUse": [{"matcher": "(", "hooks": []}]}), "hooks.PreToolUse[0].matcher"),
        (handler(json!({"type": "prompt"})), "hooks.PreToolUse[0].hooks[1].prompt"),
        (handler(json!({"type": "http", "url": "a:1"})), "hooks.PreToolUse[0].hooks[1].url"),
        (handler(json!("true")), "hooks.PreToolUse[0].hooks[1].command"),
        (
            handler(json!({"command": "true", "timeout": -1})),
            "hooks.PreToolUse[0].hooks[1].timeout",
        ),
        (handler(json!({"command": "true", "if": "Bash("})), "hooks.PreToolUse[0].hooks[1].if"),
    ] {
        let message = HookSettings::from_json(&hooks, &source).unwrap_err().to_string();
        assert!(message.starts_with(&format!("settings.json: {entry}: ")), "{message}");
    }
    let mut hooks = handler(json!({"type": "agent", "prompt": "Is it safe?"}));
    hooks["Notification"] = json!([]);
    let settings = HookSettings::from_json(&hooks, &source).unwrap();
    assert_eq!(hook_commands(&settings), [("PreToolUse".into(), "true".into())]);
    let warnings = format!("{:?}", settings.warnings());
    assert!(warnings.contains("hooks.Notification") && warnings.contains("agent"), "{warnings}");
}

#[test]
fn a_matcher_that_names_no_tool_is_warned_of() {
    let warnings = |dialect, matcher: &str| {
        let hooks = json!({"PreToolUse": [{"matcher": matcher, "hooks": runs("true")}]});
        let source = Source::new("settings.json", dialect, "/app");
        HookSettings::from_json(&hooks, &source).unwrap().warnings().len()
    };
    for odd in ["Bash(touch *)", "Bash:rm", "Bash rm", "tool == \"Bash\"", "BASH", "Edit|mcp__db"] {
        assert_eq!(warnings(ClaudeCode, odd), 1, "{odd}");
    }
    assert_eq!(warnings(CodeBuddy, "Edit, Write"), 1);
    for sound in
        ["", "*", "Edit | Write", "^(?:Edit|Write)$", "mcp__db__.*", "mcp__.*", "Bash(Output)?"]
    {
        assert_eq!(warnings(ClaudeCode, sound), 0, "{sound}");
    }
}

#[tokio::test]
async fn an_objection_holds_whatever_is_printed_around_it_and_an_allow_does_not() {
    let project = Project::new();
    let decides = |decision| json!({"hookSpecificOutput": {"permissionDecision": decision}});
    let hooks = project.hooks(ClaudeCode, "PreToolUse", runs("cat printed"));
    let verdict = async |printed: &str| {
        project.write("printed", printed);
        project.write_call(&hooks).await.decision().map(kind_of)
    };
    for around in [
        "Now using node v20\n@",
        "@\ndone\n",
        "checking... @",
        "\u{1b}[32mok\u{1b}[0m\r\n@\r\n",
        "[info] ${HOME} {a}\n@\n}",
        "{\"level\": \"info\"}\n@",
        "{\"decision\": \"approve\"}\n@\n{\"continue\": true}\nbye",
    ] {
        for (decision, expected) in [("deny", Some(Deny)), ("ask", Some(Ask)), ("allow", None)] {
            for json in [format!("{}", decides(decision)), format!("{:#}", decides(decision))] {
                assert_eq!(verdict(&around.replace('@', &json)).await, expected, "{around}");
            }
        }
    }
    assert!(format!("{:?}", project.run.take_events()).contains("its allow is ignored"));
    for (printed, expected) in [
        ("hello\n{\"decision\": \"block\", \"reason\": \"a \"b\"\"}", Some(Deny)),
        ("hello\n{'decision': 'block'}", Some(Deny)),
        ("{\"permissionDecision\": \"deny\"}", Some(Deny)),
        ("hello {a} {\"input\": {\"decision\": \"block\"}}", None),
    ] {
        assert_eq!(verdict(printed).await, expected, "{printed}");
    }

    let hooks = project.hooks(ClaudeCode, "UserPromptSubmit", runs("cat printed"));
    for (printed, blocks) in [("hello\n@", true), ("Hooks may print @ to refuse.", false)] {
        project.write("printed", &printed.replace('@', r#"{"decision": "block"}"#));
        let mut prompt = project.run.prompt("hi");
        hooks.prompt(&mut prompt).await.unwrap();
        assert_eq!(prompt.denial().is_some(), blocks, "{printed}");
    }
    assert!(
        project.run.take_added_context().concat().contains(r#"print {"decision": "block"} to"#)
    );
}
