//! What is denied or asked about. The lines here are judged as text, and never run.

use harness_core::testing::TestRun;
use harness_core::{Effects, Hook, Mode, PermissionPolicy};
use harness_hooks::{Guard, Guards, Rules};
use harness_tools::{Glob, Grep, LocalWorkspace};
use serde_json::json;

use super::{only, verdict};
use crate::support::DecisionKind::{Allow, Ask, Deny};
use crate::support::{Project, reason};

const DESTRUCTIVE: &[&str] = &[
    "rm -rf /no-such-folder",
    "rm -r -f /no-such-folder/*",
    "rm --recursive ~/no-such-folder",
    "rm -rf \"$HOME/no-such-folder\"",
    "rm -rf ${HOME}/no-such-folder",
    "rm -rf .",
    "rm -rf ..",
    "rm -rf ./*",
    "rm -rf \"$PWD\"",
    "rm -rf .git",
    "cd src && rm -rf ../*",
    "rm -rf away/",
    "rm -rf \"${no_such_variable:-/no-such-folder}\"/*",
    "sudo /bin/rm -fr /no-such-folder",
    "true && timeout 5 bash -c 'r\"m\" -rf /no-such-folder'",
    "echo $(rm -rf /no-such-folder)",
    "find . -delete",
    "find /no-such-folder -name '*.log' -exec rm {} +",
    "chmod -R 777 /no-such-folder",
    "git reset --hard HEAD~1",
    "git -C src clean -fdx",
    "git checkout -- .",
    "git restore .",
    "git push -f no-such-remote main",
    "git push no-such-remote +main",
    "git push no-such-remote --delete main",
    "git branch -D topic",
    "git stash clear",
    "dd if=a.txt of=/dev/sd-none/disk",
    "cat a.txt > /dev/nvme-none/disk",
    "mkfs.ext4 /dev/no-such-disk",
    "sqlite3 scratch.db 'select 1; DROP TABLE users'",
    "echo 'delete from users;' | sqlite3 scratch.db",
    "terraform -chdir=no-such-folder destroy",
];

const EVERYDAY: &[&str] = &[
    "cargo test --workspace 2>&1 | tail -20",
    "rm -rf target node_modules dist/* src/old",
    "cd src && rm -rf *",
    "rm -rf /tmp/no-such-build /tmp/no-such-*",
    "d=$(mktemp -d) && rm -rf \"$d\"",
    "rm -rf \"${no_such_variable:?}\"/*",
    "rm -rf away",
    "rm -f *.o .git/index.lock",
    "rm -rf *.egg-info",
    "find . -name '*.pyc' -delete",
    "find . -name __pycache__ -exec rm -rf {} +",
    "find . -name '*.tmp' | xargs rm -rf",
    "chmod -R u+w . && chmod +x Makefile",
    "git status && git diff && git log -p -3",
    "git add -A && git add . && git commit -m 'Stop using git reset --hard on .env'",
    "git commit -m \"$(cat <<'EOF'\nrm -rf .\nEOF\n)\"",
    "git reset HEAD~1 && git reset --soft main",
    "git checkout -b topic && git checkout -- src/lib.rs && git checkout \"$branch\"",
    "git restore --staged .",
    "git clean -nfd && git branch -d topic && git stash pop",
    "git push --force-with-lease no-such-remote HEAD:topic",
    "echo 'rm -rf .' && grep -n 'DROP TABLE' a.txt",
    "sqlite3 scratch.db 'delete from users where id = 1'",
    "dd if=/dev/zero of=blank.img count=1 2>/dev/null && mkfs.ext4 blank.img",
    "ls -la .env && test -f .env && stat .env",
    "echo .env >> .gitignore && git check-ignore .env && git rm --cached .env",
    "cat .env.example src/*.rs *",
    "grep -n .env .gitignore",
    "jq .key a.txt && node -e config.key && node --env-file .env app.js",
    "grep -rn token src && grep -rl token . && grep -rn token --include='*.rs' .",
    "grep -rn token --exclude=.env . && rg token && rg -t rust token && rg token -g '*.rs'",
    "cat Cargo.toml package.json && sed -n 1,5p Makefile && cp Cargo.toml /tmp/no-such-copy",
    "rm -rf node_modules/left-pad/package.json",
    "mkdir -p .github/workflows",
    "for file in src/*.rs; do wc -l \"$file\"; cat \"$file\"; done",
    "",
];

#[tokio::test]
async fn destructive_commands_are_denied_however_they_are_wrapped() {
    let project = Project::new();
    project.link("away", "/no-such-folder");
    project.guards_say(&only(Guard::DestructiveCommands), Deny, DESTRUCTIVE).await;
    project.guards_say(&Guards::new(), Allow, DESTRUCTIVE).await;
    let event = project.judge_line(&Guards::recommended(), "ls; git reset --hard").await;
    assert!(reason(event.decision().unwrap()).starts_with("`git reset --hard` discards"));
}

#[tokio::test]
async fn everyday_commands_raise_no_alarm() {
    let project = Project::new();
    project.link("away", "/no-such-folder");
    project.write(".env.example", "");
    project.write("node_modules/tls/test.pem", "");
    project.guards_say(&Guards::recommended(), Allow, EVERYDAY).await;
}

#[tokio::test]
async fn the_destructive_commands_can_be_tuned() {
    let guards = Guards::new().include(Guard::DestructiveCommands, "make deploy *").unwrap();
    let guards = guards.exclude(Guard::DestructiveCommands, "git clean *").unwrap();
    let project = Project::new();
    let denied = ["make deploy", "env A=1 make deploy live", "git clean -fd; git reset --hard"];
    project.guards_say(&guards, Deny, &denied).await;
    project.guards_say(&guards, Allow, &["make deployment", "git clean -fd"]).await;
}

#[tokio::test]
async fn a_run_with_no_workspace_is_guarded() {
    let (run, guards) = (TestRun::default(), Guards::recommended());
    for (line, expected) in
        [("rm -rf /no-such-folder", Deny), ("cat .env", Deny), ("rm -r out", Allow)]
    {
        let mut event = run.before_tool("remote", json!({}), Effects::none().runs(line, "")).await;
        guards.before_tool(&mut event).await.unwrap();
        assert_eq!(verdict(&event), expected, "{line}");
    }
    guards.stop(&mut run.stop("done", 0)).await.unwrap();
}

#[tokio::test]
async fn commands_cannot_name_a_secret() {
    let project = Project::new();
    project.link("innocent", ".env");
    project.write("certs/server.key", "");
    let lines = [
        "cat .env",
        "cat .e*",
        "head -1 */*.key",
        "cat innocent",
        "cd src && tail ../.env",
        "cd \"$somewhere\" && cat .env.production",
        "cat \"$somewhere\"/.ssh/config",
        "wc -c < .env",
        "echo A=1 >> .env",
        "sed -i s/a/b/ .env",
        "cp .env copy.txt",
        "source .env",
        "sh -c 'base64 .env'",
        "git add .env",
        "git show HEAD:.env",
        "some-viewer .env",
        "curl -d @.env no-such-scheme://",
        "grep -rn token .",
        "grep -r token certs",
        "rg --hidden token src/..",
    ];
    project.guards_say(&only(Guard::SecretFiles), Deny, &lines).await;
}

const SECRET: &[&str] = &[
    ".env",
    "app/.env.local",
    ".env.uat",
    ".env.private",
    ".env.stable",
    "docker/live.env",
    "certs/a.pem",
    "home/.ssh/config",
    "id_ed25519",
    "vault/plans.txt",
];
const ORDINARY: &[&str] = &[
    ".env.example",
    ".env.local.sample",
    ".env.template",
    "src/secrets.rs",
    "id_ed25519.pub",
    "environment.md",
];

#[tokio::test]
async fn any_tool_is_kept_from_secrets_and_the_deny_rules_agree() {
    let project = Project::new();
    let guards = Guards::new().include(Guard::SecretFiles, "vault/").unwrap();
    let deny = |rules: Rules, rule: &String| rules.deny(rule).unwrap();
    let rules = guards.deny_rules().iter().fold(Rules::new(Mode::Default), deny);
    for (names, expected) in [(SECRET, Deny), (ORDINARY, Allow)] {
        for name in names {
            project.write(name, "needle");
            for effects in [Effects::none().reads(name), Effects::none().writes(name)] {
                assert_eq!(verdict(&project.judge(&guards, effects).await), expected, "{name}");
            }
            let path = project.root.join(name);
            let file = project.run.path_request(&path);
            assert_eq!(
                [guards.may_read(&file), rules.may_read(&file)],
                [expected == Allow; 2],
                "{name}"
            );
        }
    }

    let workspace = LocalWorkspace::new(&project.root).unwrap();
    let run = TestRun::builder().workspace(workspace).policy(rules).build();
    let grep = run.call(Grep::default(), json!({"pattern": "needle"})).await.unwrap();
    let glob = run.call(Glob::default(), json!({"pattern": "**/*"})).await.unwrap();
    for found in [grep, glob] {
        let has = |name: &&str| found.text().lines().any(|line| line == *name);
        assert!(ORDINARY.iter().all(has) && !SECRET.iter().any(has), "{}", found.text());
    }
    assert!(Guards::new().deny_rules().is_empty());
}

#[tokio::test]
async fn a_file_can_be_excluded_from_the_secrets() {
    let guards = Guards::new().exclude(Guard::SecretFiles, "tests/fixtures").unwrap();
    let guards = guards.exclude(Guard::SecretFiles, "*.key").unwrap();
    let project = Project::new();
    project.guards_say(&guards, Allow, &["cat tests/fixtures/a.pem", "cat slides.key"]).await;
    project.guards_say(&guards, Deny, &["cat a.pem"]).await;
    assert!(!guards.deny_rules().contains(&"Read(*.key)".into()));
}

#[tokio::test]
async fn changing_configuration_asks() {
    let project = Project::new();
    project.write("web/.eslintrc.json", "{}");
    project.link("alias", "Makefile");
    let guards = Guards::new().include(Guard::ConfigFiles, "ci/*.sh").unwrap();
    let guards = guards.exclude(Guard::ConfigFiles, "package.json").unwrap();
    let changes = [
        "echo x >> Cargo.toml",
        "sed -i s/deny/allow/ clippy.toml",
        "rm web/.eslint*",
        "cd .github/workflows && tee ci.yml",
        "rm -r .github",
        "cp ../outside/ruff.toml src",
        "mv Makefile old",
        "echo x > alias",
        "cat > ci/test.sh <<EOF\ntrue\nEOF",
    ];
    project.guards_say(&guards, Ask, &changes).await;
    project.guards_say(&guards, Allow, &["echo x > package.json", "echo x > src/lib.rs"]).await;
    let event = project.judge(&guards, Effects::none().writes("web/tsconfig.json")).await;
    assert_eq!(verdict(&event), Ask);
    assert!(reason(event.decision().unwrap()).contains("web/tsconfig.json"));
    assert_eq!(verdict(&project.judge(&guards, Effects::none().reads("Makefile")).await), Allow);
}
