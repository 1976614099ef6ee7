//! Rules on paths, for tools and for commands.

use harness_core::testing::TestRun;
use harness_core::{Effects, Mode, PermissionPolicy};
use harness_tools::{Glob, Grep, LocalWorkspace};
use serde_json::json;

use crate::support::DecisionKind::{Allow, Ask, Deny};
use crate::support::{Project, rules};

#[tokio::test]
async fn patterns_follow_gitignore_and_denies_reach_deeper() {
    let project = Project::new();
    let absolute = format!("/{}/src/*.rs", project.root.display());
    for (pattern, path, allows, denies) in [
        (".env", ".env", true, true),
        (".env", "a/b/.env", true, true),
        (".env", "../outside/.env", false, true),
        (".env", ".env.local", false, false),
        ("**/.env", ".env", true, true),
        ("./a.txt", "src/a.txt", false, true),
        ("src/**", "src/a/b.rs", true, true),
        ("src/**", "a/src/b.rs", false, true),
        ("/src/**", "a/src/b.rs", false, false),
        ("src/*.rs", "src/a/b.rs", false, false),
        ("src/", "src/a/b.rs", true, true),
        ("*.{pem,key}", "a/b.key", true, true),
        ("caf\u{e9}.txt", "cafe\u{301}.txt", false, true),
        ("cafe\u{301}/*", "caf\u{e9}/a", false, true),
        ("app/[lang]/**", "app/[lang]/a.ts", false, true),
        ("app/[lang]/**", "app/l/a.ts", true, true),
        ("app/[lang]/**", "app/lang/a.ts", false, false),
        ("/[[...slug]]/*.[jt]s", "[[...slug]]/a.ts", false, true),
        ("{{name}}/a", "{{name}}/a", false, true),
        ("a.txt, b.txt", "b.txt", false, true),
        ("\"a b.txt\"", "a b.txt", false, true),
        ("project", "a.txt", false, false),
        ("../outside/**", "../outside/note.txt", true, true),
        ("**", "../outside/note.txt", false, false),
        (&absolute, "a/../src/b.rs", true, true),
    ] {
        let (rule, write) = (format!("Edit({pattern})"), || Effects::none().writes(path));
        let allowing = rules(Mode::Default, &[&rule], &[], &[]);
        let denying = rules(Mode::BypassPermissions, &[], &[], &[&rule]);
        let allowed = project.decide(&allowing, "save", write()).await == Allow;
        let denied = project.decide(&denying, "save", write()).await == Deny;
        assert_eq!((allowed, denied), (allows, denies), "{pattern} on {path}");
    }
}

#[tokio::test]
async fn a_symlink_is_denied_by_either_end_and_allowed_by_both() {
    let project = Project::new();
    project.link("plain", ".env");
    project.link("b.key", "a.txt");
    project.link("src/up", "../a.txt");
    let rules = rules(Mode::Default, &["Edit(src/**)"], &[], &["Read(.env)", "Read(*.key)"]);
    for path in ["plain", "b.key"] {
        assert_eq!(project.decide(&rules, "Read", Effects::none().reads(path)).await, Deny);
        assert_eq!(project.decide(&rules, "Write", Effects::none().writes(path)).await, Deny);
    }
    assert_eq!(project.decide(&rules, "Write", Effects::none().writes("src/up")).await, Ask);
}

#[tokio::test]
async fn searches_show_no_line_or_name_of_a_denied_file() {
    let project = Project::new();
    project.write("src/.env", "text");
    project.write("src/private/a.txt", "text");
    project.write("b.key", "text");
    project.link("alias", "src");
    let rules =
        rules(Mode::Default, &[], &["Read(*.key)"], &["Read(**/.env)", "Read(/src/private)"]);
    assert!(rules.may_read(&project.run.path_request(&project.root.join("a.txt"))));
    let workspace = LocalWorkspace::new(&project.root).unwrap();
    let run = TestRun::builder().workspace(workspace).policy(rules).build();
    for path in [".", "alias", "src/../src"] {
        let grep = run.call(Grep::default(), json!({"pattern": "text", "path": path})).await;
        let glob = run.call(Glob::default(), json!({"pattern": "**/*", "path": path})).await;
        for found in [grep.unwrap(), glob.unwrap()] {
            let found = found.text();
            assert!(found.contains("lib.rs"), "{found}");
            assert!(
                ![".env", ".key", "private"].iter().any(|n| found.contains(n)),
                "{path}: {found}"
            );
        }
    }
}

#[tokio::test]
async fn commands_cannot_read_a_denied_file() {
    let project = Project::new();
    project.link("src/plain", "../.env");
    let bypass = rules(Mode::BypassPermissions, &[], &[], &["Read(.env)"]);
    let reading = [
        "cat .env",
        "head -n 1 src/../.e'n'v",
        "/bin/cat src/plain",
        "cat .en*",
        "cat src/p*",
        "cd src && sed p ../.env",
        "make < .env",
        "grep -r text",
        "grep -R text src",
        "rg --hidden text",
        "cp .env b",
        "mv .env b",
        "ln -s .env b",
        "tar cf b.tar .",
        "dd if=.env",
        "git show HEAD:.env",
        "echo a > .env",
    ];
    project.expect(&bypass, Deny, &reading).await;
    let unclear = ["cat $x", "grep $x", "cat .[e]nv", "cd $x; cat a", "ls -A | xargs cat"];
    project.expect(&bypass, Ask, &unclear).await;
    let default = rules(Mode::Default, &[], &[], &["Read(.env)"]);
    let others = [
        "cat *.txt",
        "grep a .",
        "grep -r text src",
        "grep -r a --include='*.rs'",
        "rg a",
        "git diff --stat",
    ];
    project.expect(&default, Allow, &others).await;
    project.expect(&default, Ask, &["git log -p src", "git diff a.txt"]).await;
    // Git cannot list this repository, so its folder is walked.
    project.expect(&default, Deny, &["git log -p", "git diff", "git grep a"]).await;
}

#[tokio::test]
async fn what_packs_or_converts_a_file_reads_it_and_what_shows_no_content_runs() {
    let project = Project::new();
    project.write("keys/a", "");
    let rules = rules(Mode::BypassPermissions, &[], &[], &["Read(.env)", "Read(keys)"]);
    let programs = "gzip,gzip -c,bzip2 -k,xz,zstd,zgrep a,iconv -f utf8,column,split,shuf,mawk 1,\
        7z a b.7z,openssl base64 -in,curl -T,du --files0-from,git annotate";
    for program in programs.split(',') {
        project.expect(&rules, Deny, &[&format!("{program} .env")]).await;
        project.expect(&rules, Allow, &[&format!("{program} a.txt")]).await;
    }
    let others = [
        "gzip -rc .",
        "ag text",
        "tar -C keys -cf - a",
        "curl -d @.env localhost",
        "curl -Fa=@.env localhost",
        "ls keys",
        "[[ -n $(cat .env) ]]",
        "[[ a < <(cat .env) ]]",
        "[[ -f a ]] && cat .env",
        "[[ -f a ]] < .env",
    ];
    project.expect(&rules, Deny, &others).await;
    let harmless = [
        "ls $HOME",
        "ls -l .env \"$x\"",
        "stat .env; du -sh $x; realpath $x",
        "find . -name .env",
        "cd $x && ls",
        "[[ -f a ]]",
        "if [[ ! -d $x && ( $a == b* || a < b ) ]]; then ls; fi",
        "[[ $? -ne 0 ]] || [[ -s .env ]]",
        "git log --oneline -- .env",
    ];
    project.expect(&rules, Allow, &harmless).await;
    let unclear = ["[[ $x -eq 1 ]]", "[[ -v $x ]]", "find $x -exec cat {} +", "gzip -c $x"];
    project.expect(&rules, Ask, &unclear).await;
}

#[tokio::test]
async fn git_is_denied_just_what_would_show_a_denied_file() {
    let project = Project::new();
    std::fs::remove_dir_all(project.root.join(".git")).unwrap();
    let bash = |line: &str| {
        let mut bash = std::process::Command::new("bash");
        bash.args(["-c", line]).current_dir(&project.root).env("GIT_CONFIG_GLOBAL", "/dev/null");
        String::from_utf8_lossy(&bash.output().unwrap().stdout).into_owned()
    };
    bash(
        "git init -q; git config user.name a; git config user.email a@example.com
        echo .env > .gitignore; echo hidden | tee .env old.key private.txt
        git add .; git commit -qm one; git rm -q old.key; git commit -qm two
        echo more >> a.txt; git commit -qam 'Keep a.key'; echo hidden too >> private.txt; echo b >> a.txt",
    );
    let deny = ["Read(private.txt)", "Read(.env)", "Read(*.key)"];
    let showing = [
        "git grep hidden",
        "git grep -e hidden HEAD -- '*.txt'",
        "git grep --no-index hidden -- .env",
        "git diff",
        "git --no-pager diff -U1 HEAD -- .",
        "git diff --color-words",
        "git diff-files -p",
        "git log -p",
        "git log -p --graph",
        "git show HEAD~1",
        "git show $(git rev-parse HEAD:private.txt)",
        "git cat-file -p HEAD:private.txt",
        "git status -vv",
        "git archive HEAD",
        "git format-patch --root --stdout HEAD",
        "cd src && git diff",
        "git -C src diff",
        "git add -u && git diff --cached && git reset -q",
    ];
    let others = [
        "git grep text src",
        "git grep private.txt -- a.txt",
        "cd src && git grep text",
        "git grep text -- ':!private.txt'",
        "git diff a.txt",
        "git status && git diff -- ':!private.txt'",
        "git diff --stat",
        "git diff --quiet",
        "git diff --cached",
        "git log -p -1",
        "git log --stat",
        "git show",
        "git show --stat HEAD~2",
        "git show HEAD:a.txt",
    ];
    for rules in [
        rules(Mode::BypassPermissions, &[], &[], &deny),
        rules(Mode::Default, &["Bash(git *)"], &[], &deny),
    ] {
        project.expect(&rules, Deny, &showing).await;
        project.expect(&rules, Allow, &others).await;
    }
    showing.iter().for_each(|line| assert!(bash(line).contains("hidden"), "{line}"));
    others.iter().for_each(|line| assert!(!bash(line).contains("hidden"), "{line}"));

    let ignored_only = rules(Mode::BypassPermissions, &[], &[], &["Read(.env)"]);
    let usual = ["git diff", "git log -p", "git grep a", "git add -A && git diff --cached"];
    project.expect(&ignored_only, Allow, &usual).await;
    project.expect(&ignored_only, Deny, &["git add -f .env; git diff --cached"]).await;

    // A script is not known to only read, whatever it is called.
    let private = rules(Mode::BypassPermissions, &[], &[], &deny);
    project.expect(&private, Allow, &["ls && git diff --cached"]).await;
    project.expect(&private, Deny, &["./ls && git diff --cached"]).await;
}

#[tokio::test]
async fn changing_settings_hooks_or_the_repository_always_asks() {
    let project = Project::new();
    project.write("scripts/guard.sh", "");
    project.write("../outside/guard.sh", "");
    project.write("template/.claude/settings.json", "");
    project.link("plain", ".git/config");
    for mode in [Mode::Default, Mode::AcceptEdits, Mode::BypassPermissions] {
        let rules = rules(mode, &["Bash", "Edit", "Write"], &[], &[]);
        let rules = rules.protect(project.root.join("scripts/guard.sh"));
        for path in [
            ".claude/settings.json",
            ".codebuddy/hooks/a.sh",
            ".harness/settings.local.json",
            "sub/.git/hooks/pre-commit",
            ".mcp.json",
            "../outside/.zshrc",
            "scripts/guard.sh",
            "plain",
        ] {
            assert_eq!(project.decide(&rules, "Write", Effects::none().writes(path)).await, Ask);
            let lines = ["echo a >> @", "tee @", "sed -i s/a/b/ @", "cp a.txt @", "mv @ b", "rm @"];
            for line in lines {
                project.expect(&rules, Ask, &[&line.replace('@', path)]).await;
            }
        }
        let indirect = [
            "cd .git && echo a > config",
            "rm -r scripts",
            "mv scripts b",
            "rm .g*/config",
            "cp ../outside/guard.sh scripts",
            "cp -r template/.claude .",
            "cp -t .git a.txt",
            "cp -rT ../outside scripts",
            "ln .git/config b",
            "echo a >> ~/.bashrc",
            "echo a >> \"$HOME/.bashrc\"",
            "git config core.hooksPath b",
            "dd of=.git/config",
            "sh -c 'echo a > .mcp.json'",
            "echo a <.git/config >/dev/stdin",
        ];
        project.expect(&rules, Ask, &indirect).await;
        let ordinary = ["cat .git/config", "rm -r src", "echo a > .gitignore", "git commit -m a"];
        project.expect(&rules, Allow, &ordinary).await;
    }
}

#[tokio::test]
async fn each_of_many_rules_denies_what_it_would_alone_even_if_it_is_added_late() {
    let project = Project::new();
    let absolute = format!("Read(/{}/fixed/*.rs)", project.root.display());
    let mut denying = rules(Mode::Default, &[], &[], &["Edit(free/**)"]);
    let cases = [
        ("Read(*.pem)", "a/b.pem"),
        ("Read(/top.txt)", "top.txt"),
        ("Read(../outside/**)", "../outside/note.txt"),
        ("Read(caf\u{e9})", "a/cafe\u{301}"),
        (&absolute, "fixed/a.rs"),
        ("Read", "a/top.txt"),
    ];
    for (added, (rule, _)) in cases.iter().enumerate() {
        denying = denying.deny(rule).unwrap();
        for (at, (_, path)) in cases.iter().enumerate() {
            let kind = project.decide(&denying, "open", Effects::none().reads(path)).await;
            assert_eq!(kind == Deny, at <= added, "{path} after {rule}");
        }
    }
}
