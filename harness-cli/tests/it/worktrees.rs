//! Subagents that work in git worktrees.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::json;

use crate::support::{Turn, World, bash, call, calls, say, wait_until, write};

const AGENT: &str = "---\nname: fixer\ndescription: Fixes.\nisolation: worktree\n---\nFix it.";

fn delegate() -> Turn {
    call("Agent", json!({"prompt": "Fix.", "subagent_type": "fixer"}))
}

fn read(path: &str) -> Turn {
    call("Read", json!({"file_path": path}))
}

/// A repository in which a subagent takes these turns and reports.
fn repository(turns: impl IntoIterator<Item = Turn>) -> World {
    let world = World::new([]);
    world.put(".claude/agents/fixer.md", AGENT);
    world.put(".gitignore", "__pycache__\n*.log\n");
    world.put("src/a.txt", "old\n");
    world.put("tests/t.txt", "test\n");
    world.put("keys/k.txt", "KEY\n");
    world.git("init -q -b main");
    world.commit();
    world.delegates(turns);
    world
}

impl World {
    fn delegates(&self, turns: impl IntoIterator<Item = Turn>) {
        let turns: Vec<_> = turns.into_iter().collect();
        if !turns.is_empty() {
            self.then([delegate()].into_iter().chain(turns).chain([say("Report."), say("Done.")]));
        }
    }

    fn git(&self, line: &str) -> String {
        let mut git = Command::new("git");
        git.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).current_dir(self.path(""));
        let ran = git.args(["-c", "user.name=t", "-c", "user.email=t@t"]).args(line.split(' '));
        let ran = ran.output().unwrap();
        assert!(ran.status.success(), "{line}: {}", String::from_utf8_lossy(&ran.stderr));
        String::from_utf8(ran.stdout).unwrap().trim().into()
    }

    fn commit(&self) {
        self.git("add -A");
        self.git("commit -q -m start");
    }

    fn branches(&self) -> Vec<String> {
        self.git("branch --list harness/* --format=%(refname:short)")
            .lines()
            .map(Into::into)
            .collect()
    }

    fn worktrees(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.path(".harness/worktrees")).into_iter().flatten();
        let paths = entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir());
        paths.map(|path| path.canonicalize().unwrap()).collect()
    }

    /// The last message of each request.
    fn told(&self) -> Vec<String> {
        let last = |request: &serde_json::Value| {
            request["messages"].as_array().unwrap().last().unwrap()["content"].to_string()
        };
        self.requests().iter().map(last).collect()
    }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in {text}");
}

#[test]
fn work_is_on_a_branch_that_the_report_names_and_no_undo_takes_it() {
    let world = repository([
        call("Edit", json!({"file_path": "src/a.txt", "old_string": "old", "new_string": "new"})),
        bash("echo b > b.txt"),
        call("Grep", json!({"pattern": "^(old|new)$", "output_mode": "content"})),
    ]);
    world.put("draft.txt", "mine");
    let result = world.result(&["-p", "Go", "--permission-mode=acceptEdits"]);
    assert_eq!((&result["permission_denials"], &result["changed_files"]), (&json!([]), &json!([])));

    let (branch, told) = (&world.branches()[0], world.told());
    assert_has(&told[4], "src/a.txt");
    assert_has(&told[4], "new");
    for part in ["Report.", "2 files changed", &format!("`git merge {branch}`"), "uncommitted"] {
        assert_has(&told[5], part);
    }
    world.run(&["undo"]);
    assert!(world.worktrees()[0].join("b.txt").exists());
    assert_eq!(world.git("status --porcelain"), "?? draft.txt");
    world.git(&format!("merge -q {branch}"));
    assert_eq!(world.read("src/a.txt").unwrap(), "new\n");
}

#[test]
fn subagents_side_by_side_do_not_collide() {
    let world = repository([]);
    let task = ("Agent", json!({"prompt": "Fix.", "isolation": "worktree"}));
    // Each waits until the other has had its turn.
    let meet = format!(
        "echo $PWD >> src/a.txt; touch {0}/$$; until [ $(ls {0} | wc -l) = 2 ]; do sleep .1; done",
        world.path("../met").display()
    );
    fs::create_dir(world.path("../met")).unwrap();
    world.then([
        calls([task.clone(), task]),
        bash(&meet),
        bash(&meet),
        say("A"),
        say("B"),
        say("Done."),
    ]);
    world.unchecked(&["-p", "Go"]);
    assert_eq!(world.branches().len(), 2);
    for worktree in world.worktrees() {
        let text = fs::read_to_string(worktree.join("src/a.txt")).unwrap();
        assert_eq!(text, format!("old\n{}\n", worktree.display()));
    }
}

#[test]
fn only_a_worktree_with_no_work_in_it_is_removed() {
    let commit = "git -c user.name=t -c user.email=t@t commit -qam x";
    for (command, note, is_kept) in [
        ("mkdir src/__pycache__ && touch src/__pycache__/a.pyc", "changed nothing", false),
        ("echo result > run.log", "only what git ignores", true),
        (&format!("echo x > src/a.txt && {commit}"), "1 file changed", true),
        (&format!("echo x > src/a.txt && {commit} && git reset -q --hard HEAD~"), "no net", true),
        ("git switch -qc mine && touch b.txt", "the branch mine", true),
        ("rm .git && touch b.txt", "the branch main", true),
    ] {
        let world = repository([bash(command)]);
        world.put("draft.txt", "mine");
        world.unchecked(&["-p", "Go", "--on-ask=pause", "--session-id=s"]);
        // A change to `.git` always asks.
        if world.run(&["approve", "s"]).status == 0 {
            world.unchecked(&["--resume", "s"]);
        }
        assert_has(world.told().last().unwrap(), note);
        let kept = usize::from(is_kept);
        assert_eq!((world.worktrees().len(), world.branches().len()), (kept, kept), "{command}");
        assert_eq!(world.git("status --porcelain"), "?? draft.txt");
    }
}

#[test]
fn work_outlasts_a_failure_a_cancellation_and_a_crash() {
    let world = repository([]);
    world.then([delegate(), write("b.txt", "b"), Turn::Error(401, json!({})), say("Done.")]);
    world.unchecked(&["-p", "Go"]);
    assert_has(world.told().last().unwrap(), &world.branches()[0]);
    assert_eq!(world.git(&format!("show {}:b.txt", world.branches()[0])), "b");

    for signal in ["-INT", "-KILL"] {
        let world = repository([]);
        world.then([delegate(), write("b.txt", "b"), Turn::Hang]);
        let run = ["-p", "Go", "--session-id=s", "--permission-mode=acceptEdits"];
        let child = world.command(&run).spawn().unwrap();
        wait_until("the subagent's second request", || world.requests().len() == 3);
        Command::new("kill").args([signal, &child.id().to_string()]).status().unwrap();
        let stderr = String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap();
        assert!(world.worktrees()[0].join("b.txt").exists());
        if signal == "-INT" {
            assert_has(&stderr, &world.branches()[0]);
            continue;
        }
        world.then([say("Report."), say("Done.")]);
        world.unchecked(&["--resume", "s"]);
        assert_eq!(world.branches().len(), 1);
        assert_eq!(world.git(&format!("show {}:b.txt", world.branches()[0])), "b");
    }
}

#[test]
fn rules_hold_in_the_worktree_and_keep_the_subagent_there() {
    let world = repository([]);
    let main = world.path("").canonicalize().unwrap().display().to_string();
    world.delegates([
        write("src/b.txt", "b"),
        read("keys/k.txt"),
        write("c.txt", "c"),
        write(&format!("{main}/src/b.txt"), "b"),
        bash(&format!("touch {main}/src/b.txt")),
        bash(&format!("cd {main} && sh -c ./build")),
        bash("git status"),
    ]);
    let rules = json!({"allow": ["Edit(/src/**)", "Bash(touch *)", "Bash(sh *)"], "deny": ["Read(/keys/**)"]});
    world.put(".harness/settings.json", json!({"permissions": rules}).to_string());
    world.put(".claude/rules/src.md", "---\npaths: src/**\n---\nKeep it short.");
    world.result(&["-p", "Go", "--trust"]);
    let told = world.told();
    assert_has(&world.requests()[2].to_string(), "Keep it short.");
    assert_has(&told[3], "the deny rule");
    assert_has(&told[4], "needs approval");
    told[5..8].iter().for_each(|text| assert_has(text, "outside your worktree"));
    assert_has(&told[8], "On branch harness/fixer-");
    assert!(world.worktrees()[0].join("src/b.txt").exists() && world.read("src/b.txt").is_none());

    // Nor is the copy a way round a rule for the parent.
    world.then([read(&world.worktrees()[0].join("keys/k.txt").to_string_lossy()), say("Done.")]);
    world.result(&["-p", "Go"]);
    assert_has(world.told().last().unwrap(), "the deny rule");
}

#[test]
fn protected_files_are_checked_there_and_their_copies_are_not_taken_for_new_ones() {
    let restore = call("RestoreProtected", json!({"file_path": "tests/t.txt"}));
    let world = repository([bash("echo > tests/t.txt; touch b.txt"), say("All pass."), restore]);
    let result = world.unchecked(&["-p", "Go", "--protect", "tests"]);
    assert_eq!(result["result"], "Done.");
    assert_has(&world.told()[3], "changed: tests/t.txt");
    assert_eq!(world.git(&format!("diff --name-only main {}", world.branches()[0])), "b.txt");
}

#[test]
fn hooks_run_in_the_worktree_and_their_scripts_come_from_the_project() {
    let world = repository([write("b.txt", "b")]);
    world.put("note.sh", "cat > ../input.json");
    let hooks =
        ["touch formatted", "sh note.sh"].map(|it| json!({"type": "command", "command": it}));
    let settings = json!({"hooks": {"PostToolUse": [{"matcher": "Write", "hooks": hooks}]}});
    world.unchecked(&["-p", "Go", "--settings", &settings.to_string()]);
    let worktree = &world.worktrees()[0];
    assert!(worktree.join("formatted").exists() && world.read("formatted").is_none());
    let input: serde_json::Value =
        serde_json::from_str(&world.read("../input.json").unwrap()).unwrap();
    assert_eq!(input["cwd"], json!(worktree));
    assert_eq!(input["tool_input"]["file_path"], json!(worktree.join("b.txt")));
}

#[test]
#[cfg(target_os = "linux")]
fn the_sandbox_narrows_to_the_worktree() {
    let world =
        repository([write("go.sh", "touch b.txt ../../../b.txt; git add b.txt"), bash("sh go.sh")]);
    world.unchecked(&["-p", "Go", "--sandbox"]);
    assert_has(&world.told()[3], "Permission denied");
    assert!(world.read("b.txt").is_none());
    assert_eq!(
        world.git(&format!("diff --name-only main {}", world.branches()[0])),
        "b.txt\ngo.sh"
    );
}

#[test]
fn a_project_may_be_a_part_of_its_repository_and_worktrees_nest() {
    let world = repository([]);
    let isolated = || call("Agent", json!({"prompt": "Fix.", "isolation": "worktree"}));
    world.then([isolated(), isolated(), write("b.txt", "b"), say("A"), say("B"), say("Done.")]);
    let mut command = world.command(&["-p", "Go", "--permission-mode=acceptEdits"]);
    assert!(command.current_dir(world.path("src")).output().unwrap().status.success());
    let changed = |branch: &String| world.git(&format!("diff --name-only main {branch}"));
    assert_eq!(world.branches().iter().map(changed).collect::<String>(), "src/b.txt");
    assert_has(world.told().last().unwrap(), "only what git ignores");
}

#[test]
fn without_a_commit_the_subagent_is_not_started() {
    let world = World::new([delegate(), say("Done."), delegate(), say("Done.")]);
    world.put(".claude/agents/fixer.md", AGENT);
    world.unchecked(&["-p", "Go"]);
    assert_has(world.told().last().unwrap(), "not a git repository");
    world.git("init -q");
    world.unchecked(&["-p", "Go"]);
    assert_has(world.told().last().unwrap(), "no commit yet");
}
