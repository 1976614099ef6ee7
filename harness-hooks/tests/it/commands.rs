//! Rules on command lines.

use harness_core::{Effects, Mode, PermissionPolicy};
use serde_json::json;

use crate::support::DecisionKind::{Allow, Ask, Deny};
use crate::support::{Project, kind_of, reason, rules};

#[tokio::test]
async fn every_command_in_a_line_needs_its_own_allow() {
    let (project, rules) = (Project::new(), rules(Mode::Default, &["Bash(git *)"], &[], &[]));
    let allowed = [
        "git",
        "git status && git push || git pull; git fetch &",
        "git log 2>&1 | head -5 >/dev/null",
        "git log $(git rev-parse HEAD) `git describe`",
        "git commit -m 'a; touch x' # touch x",
        "git commit -m \"$(cat <<'EOF'\nFix (a) `b` $(c)\nEOF\n)\"",
        "git commit -m {\u{10fffd}中\u{3000}文}",
        "git add \\\n  a.txt",
        "timeout 5 nice -n 3 git fetch",
        "RUST_LOG=debug git fetch",
        "for name in a b; do git push origin \"$name\"; done",
        "if git diff --quiet; then git pull; else git stash; fi",
        "(git fetch; { git pull; }) && ! git diff",
        "git log -$((1 + 2)) ${branch:-main} ${PIPESTATUS[0]}",
        "git apply <<EOF && git status\n$name\nEOF",
    ];
    project.expect(&rules, Allow, &allowed).await;
    let unlisted = [
        "git status && touch x",
        "git log $(touch x)",
        "git log \"`touch x`\"",
        "git log `git tag` `touch x`",
        "git log <(touch x)",
        "git status\n\\touch x",
        "git status \\ #; touch x",
        "git apply <<EOF\n`touch x`\nEOF",
        "git apply <<EOF\n  $(touch x)\nEOF",
        "git apply <<EOF | touch x\nEOF",
        "git log > x",
        "git log >& x",
        "gitk",
        "./git status",
        "GIT_SSH=x git fetch",
        "GIT_SSH=x timeout 5 git fetch",
        "PATH=.; git status",
        "for PATH in .; do git status; done",
        "sudo git status",
        "git log ${x:-$(touch x)}",
        "git log $((x))",
        "git() { touch x; }; git",
        "git status 'unclosed",
    ];
    project.expect(&rules, Ask, &unlisted).await;
}

#[tokio::test]
async fn patterns_are_exact_or_prefixes_or_wildcards() {
    let allow = ["Bash(make)", "Bash(just:*)", "Bash(py*)", "Bash(go * -v)", "Bash(cd src && tox)"];
    let (project, rules) = (Project::new(), rules(Mode::Default, &allow, &[], &[]));
    let matching = ["make", "'make'", "just", "just  a", "pytest", "go a b -v", "cd src && tox"];
    project.expect(&rules, Allow, &matching).await;
    project.expect(&rules, Ask, &["make a", "ls | xargs make", "justify", "go a", "tox"]).await;
}

#[tokio::test]
async fn a_wrapper_rule_approves_only_the_command_that_it_spells_out() {
    let allow = ["Bash(sudo apt *)", "Bash(timeout:*)", "Bash(find:*)", "Bash(watch *)"];
    let (project, rules) = (Project::new(), rules(Mode::Default, &allow, &[], &[]));
    project.expect(&rules, Allow, &["sudo apt update", "find .. -samefile a.txt"]).await;
    let others = ["timeout 5 make", "find . -exec make {} +", "find . -delete", "watch make"];
    project.expect(&rules, Ask, &others).await;
}

#[tokio::test]
async fn a_deny_sees_through_disguises_in_every_mode() {
    let lines = [
        "mark a",
        "true && mark a",
        "echo $(mark a)",
        "/usr/bin/mark a",
        "\\mark a",
        "m'ar'\"k\" a",
        "$'mark' a",
        "m{ark,} a",
        "X=1 mark a",
        "ma\\\nrk a",
        ">/dev/null mark a",
        "env -i X=1 mark a",
        "sudo -u root timeout -s KILL 5 nohup mark a",
        "command mark a",
        "exec mark a",
        "time ! mark a",
        "eval 'mark a'",
        "bash -lc \"sh -c 'mark a'\"",
        "bash -euo pipefail -c 'mark a'",
        "bash <<'EOF'\nmark a\nEOF",
        "echo a | xargs -n1 mark",
        "find . -exec mark {} \\;",
        "trap 'mark a' EXIT",
        "f() { mark a; }; f",
        "case a in a) mark a;; esac",
        "git -C src -c a=b push origin",
        "git >/dev/null push",
        "fetch a | run",
    ];
    let deny = ["Bash(mark *)", "Bash(git push *)", "Bash(fetch * | run)"];
    for mode in [Mode::Default, Mode::AcceptEdits, Mode::BypassPermissions] {
        Project::new().expect(&rules(mode, &["Bash"], &[], &deny), Deny, &lines).await;
    }
}

#[tokio::test]
async fn what_could_hide_a_denied_command_asks_even_when_bypassing() {
    let project = Project::new();
    let (deep, many) = (format!("{}true", "eval ".repeat(50)), "true && ".repeat(9000) + "true");
    let nested = format!("{}true{}", "echo $(".repeat(5000), ")".repeat(5000));
    let unclear = [
        "$x a",
        "ma?k a",
        "$'\\x6dark' a",
        "$(echo mark) a",
        "eval \"$x\"",
        "echo 'mark a' | sh",
        "source <(echo mark a)",
        "env -S 'ma\\_rk'",
        "alias m=mark",
        "x='a[$(mark)]'; echo $((x))",
        "git $x",
        "git pus? origin",
        "echo push | xargs git",
        "echo a\0b",
        &deep,
        &many,
        &nested,
        &"a".repeat(200_000),
    ];
    let guarded = rules(Mode::BypassPermissions, &[], &[], &["Bash(mark *)", "Bash(git push *)"]);
    project.expect(&guarded, Ask, &unclear).await;
    project.expect(&guarded, Allow, &["echo mark a", "git add $x *.rs", "command -v mark"]).await;
    project.expect(&rules(Mode::BypassPermissions, &[], &[], &[]), Allow, &unclear).await;
}

#[tokio::test]
async fn reading_inside_the_workspace_needs_no_rule() {
    let (project, rules) = (Project::new(), rules(Mode::Default, &[], &[], &[]));
    project.link("out", "../outside");
    project.write("flags/-o", "");
    let reading = [
        "ls -la",
        "grep -n a a.txt | head -5",
        "cd src && cat lib.rs ../a.txt",
        "wc -l src/*.rs",
        "find . -name '*.rs' -type f",
        "grep -rn text --include=*.rs .",
        "sed -n 1,5p a.txt",
        "sort -u < a.txt | uniq -c",
        "git status --short && git log --oneline -5 && git diff",
        "[ -f a.txt ] && echo \"yes $name\"",
        "diff <(sort a.txt) src/lib.rs",
        "",
    ];
    project.expect(&rules, Allow, &reading).await;
    let more = [
        "cat ../outside/note.txt",
        "cat out/note.txt",
        "cat o*/note.txt",
        "cat out/../outside/note.txt",
        "cat ~/note.txt",
        "cat < out/note.txt",
        "cat $file",
        "cd .. && ls",
        "cd; ls",
        "cd missing; cat ../outside/note.txt",
        "(cd src) && cat ../outside/note.txt",
        "true || cd src && cat ../outside/note.txt",
        "grep -R text .",
        "grep -f out/note.txt a.txt",
        "sort -o b.txt a.txt",
        "cd flags && sort * a",
        "uniq a.txt b.txt",
        "sed -i 1p a.txt",
        "sed -n 'w b.txt' a.txt",
        "rg --pre make a",
        "find . -fprint b.txt",
        "git diff --output=b.txt",
        "git -c core.pager=make log",
        "git branch new",
        "cd src && git status",
        "printf -v PATH .",
        "printf %n PATH",
        "git blame -n --output=b.txt a.txt",
        "LD_PRELOAD=x ls",
        "./ls",
        "mkdir new",
    ];
    project.expect(&rules, Ask, &more).await;
}

#[tokio::test]
async fn accepting_edits_covers_file_commands_inside_the_workspace() {
    let (project, accept) = (Project::new(), rules(Mode::AcceptEdits, &[], &[], &[]));
    project.link("out", "../outside");
    let edits =
        ["mkdir -p a/{b,c}", "touch b", "mv a.txt src", "cp -r src b", "cp a.txt .", "ls >b"];
    project.expect(&accept, Allow, &edits).await;
    let others = ["rm a.txt", "touch out/b", "mv a.txt ..", "cp out/note.txt b", "ls > out/b"];
    project.expect(&accept, Ask, &others).await;
    let plan = rules(Mode::Plan, &["Bash", "Edit"], &[], &[]);
    project.expect(&plan, Deny, &edits).await;
    project.expect(&rules(Mode::DontAsk, &[], &[], &[]), Deny, &edits).await;
}

#[tokio::test]
async fn remembered_rules_match_the_command_that_prompted_them() {
    let project = Project::new();
    for line in [
        "cargo test -p a",
        "make  'a b' \"c\" | tox -e py",
        "X=1 timeout 5 make",
        "rm src/*.rs",
        "find . \\( -name \\*.o \\) -exec make {} \\;",
        "make $(tox) > 'out [1].txt'",
        "bash -c 'make; tox'",
        "ls | xargs make",
        "make a:*",
    ] {
        let (rules, call) = (rules(Mode::Default, &[], &[], &[]), project.bash(line).await);
        let verdict = rules.judge(&call).await;
        assert_eq!(kind_of(verdict.decision()), Ask, "{line}");
        verdict.rules_to_remember().iter().for_each(|rule| rules.remember(rule).unwrap());
        project.expect(&rules, Allow, &[line]).await;
        project.expect(&rules, Ask, &["rm src/other/a.rs", "cargo publish", "make a:b"]).await;
    }
}

#[tokio::test]
async fn only_a_routine_command_is_offered_with_any_arguments() {
    let (project, rules) = (Project::new(), rules(Mode::Default, &[], &[], &[]));
    let offered = async |line: &str| rules.judge(&project.bash(line).await).await;
    for prefix in [
        "npx tsc",
        "npm run test:unit",
        "pnpm lint",
        "pytest",
        "uv run python -m pytest",
        "./node_modules/.bin/eslint",
        "poetry run ruff check",
        "cargo nextest run",
        "bundle exec rspec",
    ] {
        let verdict = offered(&format!("CI=1 {prefix} --quiet src")).await;
        assert_eq!(verdict.rules_to_remember(), [format!("Bash({prefix} *)")]);
    }
    for line in [
        "bash check.sh",
        "sh -e check.sh",
        "npx cowsay hi",
        "npx --package other tsc",
        "npx tsc@1 -v",
        "npm exec tsc",
        "npm run deploy",
        "npm install left-pad",
        "python3 -c pass",
        "python3 -m pip install x",
        "uv run --with other pytest",
        "node a.js",
        "make test",
        "git push origin",
        "git -c core.pager=other log",
        "cargo run",
        "other/pytest -q",
        "PYTHONPATH=other pytest",
        "sudo make",
        "docker run image pytest",
    ] {
        let verdict = offered(line).await;
        let offers = verdict.rules_to_remember();
        assert!(!offers.is_empty() && !offers.concat().contains('*'), "{line}: {offers:?}");
    }
    let verdict = offered("sudo pytest -q").await;
    assert_eq!(verdict.rules_to_remember(), ["Bash(pytest *)", "Bash(sudo pytest -q)"]);
}

#[tokio::test]
async fn no_rule_is_offered_that_would_not_allow_just_that_command() {
    let (project, rules) = (Project::new(), rules(Mode::Default, &[], &[], &[]));
    let long = format!("make {}", "*".repeat(70_000));
    for line in ["make >.git/a", "\u{a0}", "\u{a0}make", "make\u{3000}", "make >'out '", &long] {
        let verdict = rules.judge(&project.bash(line).await).await;
        assert_eq!(kind_of(verdict.decision()), Ask, "{line}");
        assert_eq!(verdict.rules_to_remember(), [""; 0], "{line}");
    }
}

#[tokio::test]
async fn a_hooks_allow_skips_only_the_modes_asking() {
    let project = Project::new();
    let rules = rules(Mode::Default, &[], &["Bash(tox *)"], &["Bash(mark *)"]);
    for (line, expected) in
        [("make", Allow), ("tox", Ask), ("mark", Deny), ("make > .git/a", Ask), ("$x", Ask)]
    {
        let mut call =
            project.run.before_tool("Bash", json!({}), Effects::none().runs(line, "")).await;
        call.allow();
        let decision = rules.decide(&project.run.permission_request_after(call)).await;
        assert_eq!(kind_of(&decision), expected, "{line}");
    }
}

#[tokio::test]
async fn a_command_that_only_lacks_a_rule_is_told_of_the_nearest() {
    let project = Project::new();
    let allow =
        ["Bash(pytest *)", "Bash(cargo build)", "Bash(cargo test:*)", "Bash(python3 -m mypy *)"];
    let rules = rules(Mode::DontAsk, &allow, &["Bash(cargo publish *)"], &["Bash(cargo yank *)"]);
    for (line, named) in [
        ("python -m pytest -q", Some("pytest *")),
        (".venv/bin/pytest", Some("pytest *")),
        ("cargo +nightly test", Some("cargo test:*")),
        ("RUSTFLAGS=-g cargo test", Some("cargo test:*")),
        ("cargo build --release", Some("cargo build")),
        ("python -m mypy src", Some("python3 -m mypy *")),
        ("cargo test | ./summarize", Some("cargo test:*")),
        ("make test", None),
        ("cargo yank x", None),
        ("cargo publish", None),
        ("cargo +nightly test; cargo yank x", None),
    ] {
        let decision = rules.decide(&project.bash(line).await).await;
        let rule =
            reason(&decision).split_once("allow rule").and_then(|(_, rest)| rest.split('`').nth(1));
        assert_eq!(rule, named.map(|named| format!("Bash({named})")).as_deref(), "{line}");
        assert_eq!(kind_of(&decision), Deny, "{line}");
    }
}
