//! Where a command hook runs, with what variables, and which of its files are protected.

use harness_hooks::CommandHooks;

use super::*;

#[tokio::test]
async fn what_a_start_hook_exports_reaches_commands_also_of_subagents_and_after_a_resume() {
    let hook = json!({"command": r#"echo 'export TEAM="$TEAM"blue' >> "$CLAUDE_ENV_FILE""#});
    for matcher in ["startup", ""] {
        let settings = json!({"hooks": {"SessionStart": [{"matcher": matcher, "hooks": [hook]}]}});
        let folder = Folder::with([(".claude/settings.json", &*settings.to_string())]);
        let show = || bash("echo $TEAM >> seen");
        let replies = [show(), delegate("general-purpose"), show(), Reply::text("Report.")];
        run(folder.free_agent(), "Go", replies).await;
        for _ in 0..2 {
            let agent = folder.free_agent().home(folder.path("../state"));
            run(agent, Task::new("Go").session("s"), [show()]).await;
        }
        assert_eq!(folder.text("seen"), "blue\n".repeat(4));
    }
}

#[tokio::test]
async fn a_plugin_without_a_manifest_has_its_root_and_a_lasting_folder_for_data() {
    let command = r#"echo "$CODEBUDDY_PLUGIN_ROOT" >> "$CLAUDE_PLUGIN_DATA/log"; cat "$CODEBUDDY_PLUGIN_DATA/log""#;
    let hooks = json!({"hooks": {"SessionStart": [{"hooks": [{"command": command}]}]}}).to_string();
    let folder = Folder::with([(".codebuddy/plugins/kit/hooks/hooks.json", &*hooks)]);
    let root = folder.path(".codebuddy/plugins/kit").display().to_string();
    for times in [1, 2] {
        let ran = run(folder.agent_with_state().trust(true), "Go", []).await;
        assert_eq!(ran.first().matches(&root).count(), times);
    }
    assert_eq!(run(folder.free_agent(), "Go", []).await.first().matches(&root).count(), 1);
}

#[tokio::test]
async fn the_hooks_file_of_a_codebuddy_folder_runs_once_it_is_trusted() {
    let hook = json!({"command": "sh $CODEBUDDY_PLUGIN_ROOT/hooks/no.sh"});
    let hooks =
        json!({"hooks": {"PreToolUse": [{"matcher": "Read", "hooks": [hook]}]}}).to_string();
    let folder = Folder::with([
        (".codebuddy/hooks/hooks.json", &*hooks),
        (".codebuddy/hooks/no.sh", "echo NOT THAT; exit 2"),
        ("a", "CONTENT"),
    ]);
    assert!(run(folder.free_agent(), "Go", [read("a")]).await.results()[0].contains("NOT THAT"));
    let ran = run(folder.agent(), "Go", [read("a")]).await;
    assert!(ran.results()[0].contains("CONTENT"));
    ran.warned(&[".codebuddy/hooks/hooks.json", "withheld", "PreToolUse"]);
}

#[tokio::test]
async fn a_hook_follows_cd_only_to_a_worktree_and_never_to_another_script_of_the_same_name() {
    let script = r#"echo "$(pwd -P) $(grep -o '"cwd":"[^"]*')" > "$CLAUDE_PROJECT_DIR/seen""#;
    for (command, copy, goes_to, runs_in) in [
        (script, "", "sub", "."),
        (script, "", "fake", "."),
        (script, "", "tree/sub", "tree"),
        ("sh guard.sh", script, "tree", "tree"),
        ("sh guard.sh", "echo another", "tree", "."),
        (r#"sh "$CLAUDE_PROJECT_DIR"/guard.sh"#, "echo another", "tree", "tree"),
    ] {
        let folder = Folder::hooked("PreToolUse", json!({"command": command}));
        let commit =
            "-c user.name=a -c user.email=a@localhost commit --no-gpg-sign --allow-empty -m a";
        for line in ["init", commit, "worktree add tree"] {
            let mut git = std::process::Command::new("git");
            let git = git.args(line.split(' ')).current_dir(folder.path("")).output().unwrap();
            assert!(git.status.success(), "{git:?}");
        }
        folder.put("guard.sh", script);
        folder.put("tree/guard.sh", copy);
        folder.put("fake/.git", "gitdir: ../.git");
        folder.put("sub/a", "");
        folder.put("tree/sub/a", "");
        run(folder.free_agent(), "Go", [bash(&format!("cd {goes_to}")), bash("true")]).await;
        let [own, cwd] = [runs_in, goes_to].map(|name| folder.path(name).canonicalize().unwrap());
        assert_eq!(folder.text("seen"), format!("{} \"cwd\":\"{}\n", own.display(), cwd.display()));
    }
}

#[test]
fn only_what_a_hook_runs_is_a_script() {
    for (line, expected) in [
        ("sed -i s/a/b/ a.py", ""),
        ("ruff format a.py && wc -c a.sh && cp a.js b.js", ""),
        ("npx prettier --write a.js", ""),
        ("uv run ruff check a.py", ""),
        ("python3 -m black a.py", ""),
        ("perl -pi -e s/a/b/ a.py", ""),
        ("python3.12 -u lint.py src/a.py", "lint.py"),
        ("./check.sh a.py", "check.sh"),
        ("timeout 5 uv run --with rich hook.py", "hook.py"),
        ("npx -y tsx hook.ts a.ts", "hook.ts"),
        ("node -r ./a.js b.js", "a.js b.js"),
        ("node run.js hooks/guard.js", "hooks/guard.js run.js"),
        ("pytest .claude/hooks/test_guard.py", ".claude/hooks/test_guard.py"),
        ("uv run pytest hooks/test_guard.py", "hooks/test_guard.py"),
        ("cat hook.sh | bash", "hook.sh"),
        ("bash -c 'awk -f a.awk a.py'", "a.awk"),
        (".venv/bin/python hook.py", ".venv/bin/python hook.py"),
    ] {
        let mut scripts = CommandHooks::new("/app").on("Stop", "", line).unwrap().scripts();
        scripts.retain(|script| script.starts_with("/app"));
        let expected: Vec<_> =
            expected.split_whitespace().map(|name| format!("/app/{name}")).collect();
        assert_eq!(scripts, expected.iter().map(PathBuf::from).collect::<Vec<_>>(), "{line}");
    }
}
