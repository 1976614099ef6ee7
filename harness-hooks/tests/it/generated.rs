//! Generated lines, run in real bash. `listed`, `denied` and `unlisted` only note that they ran.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use harness_core::permission::Decision;
use harness_core::workspace::Command;
use harness_core::{Mode, PermissionPolicy};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::{RngAlgorithm, TestRng, TestRunner};

use crate::support::{Project, rules};

const COMMANDS: &[&str] = &[
    "listed",
    "listed",
    "listed a",
    "listed 'a; b'",
    "echo a",
    "listed \"$v\"",
    "unlisted",
    "unlisted a",
    "denied",
    "denied a",
    "\\denied",
    "de'ni'ed",
    "bin/denied",
    "den\\\nied",
    "v=denied; $v",
    "bin/d*",
    "{denied,a}",
    "$'\\x64enied'",
];

/// `@` and `%` stand for smaller lines.
const FORMS: &[&str] = &[
    "@; %",
    "@ && %",
    "@ || %",
    "@ | %",
    "@ |& %",
    "@ & %",
    "@\n%",
    "@ \\\n%",
    "@ # %",
    "@#%",
    "@ \\ #; %",
    "@\\\n#; %",
    "@ >/dev/null %",
    "@ 2>&1 | %",
    "(@)",
    "{ @; }",
    "! @",
    "V=1 @",
    "listed $(@)",
    "listed \"$(@)\"",
    "listed `@`",
    "listed \"`@`\" `%`",
    "listed <(@)",
    "listed '@'",
    "listed \"@\"",
    "listed $'@'",
    "listed \\\"; @; listed \\\"",
    "v=$(@)",
    "listed ${v:-@}",
    "listed ${v:-$(@)}",
    "listed \"${v:-'$(@)'}\"",
    "listed ${v#`@`}",
    "listed $(( $(@) ))",
    "listed $((@) )",
    "listed \"$\\\n(@)\"",
    "listed <<< \"$(@)\"",
    "listed <<E\n@\nE\n%",
    "listed <<E\n$(@)\nE",
    "listed <<E\n `@`\nE",
    "listed <<'E'\n$(@)\nE",
    "listed <<-E\n\tE\n@\nE",
    "listed <<E && @\nE \n%\nE",
    "listed <<E'F'\nEF\n@\nE",
    "listed \"$(cat <<'E'\n@\nE\n)\"",
    "if @; then %; fi",
    "for v in a $(@); do %; done",
    "case a in a) @;; esac",
    "[ -n \"$(@)\" ]",
    "[[ -n $(@) ]]",
    "time @",
    "timeout 60 @",
    "env @",
    "command @",
    "nice -n 1 @",
    "eval '@'",
    "eval @",
    "bash -c '@'",
    "sh -c \"@\"",
    "echo '@' | bash",
    "echo a | xargs @",
    "find a.txt -exec @ \\;",
    "v='a[$(@)]'; listed $((v))",
    "test -v 'a[$(@)]'",
    "printf -v 'a[$(@)]' a",
    "trap '@' EXIT",
];

const NOISE: &[&str] =
    &["'", "\"", "`", "\\", "\n", " ", "#", "$", "(", ")", ";", "{", "}", "\\\n"];

fn lines() -> impl Strategy<Value = String> {
    let line = select(COMMANDS).prop_map(String::from).prop_recursive(3, 8, 2, |inner| {
        (select(FORMS), inner.clone(), inner)
            .prop_map(|(form, a, b)| form.replace('@', &a).replace('%', &b))
    });
    let noise = prop::option::weighted(0.3, (select(NOISE), any::<prop::sample::Index>()));
    (line, noise).prop_map(|(mut line, noise)| {
        // Nothing goes next to a slash or a redirect, where it could make a path outside the folder.
        if let Some((text, at)) = noise.filter(|_| !line.contains('/')) {
            line.insert_str(at.index(line.len() + 1), text);
        }
        line
    })
}

#[tokio::test]
async fn any_text_at_all_gets_a_decision() {
    let project = Project::new();
    let rules = rules(Mode::Default, &[], &[], &["Bash(denied *)", "Read(.env)"]);
    let odd =
        ["é", "😀", "<<", "<", ">", "&", "|", "[", "]", "*", ",", "~", "=", "-", "cat", "cp", "cd"];
    let piece = prop_oneof![select(NOISE), select(odd.to_vec()), select(FORMS)];
    let (texts, mut runner) = (prop::collection::vec(piece, 0..12), TestRunner::deterministic());
    for _ in 0..3000 {
        // It is only judged, and its first line must count whatever follows.
        let line = format!("denied;\n{}", texts.new_tree(&mut runner).unwrap().current().concat());
        assert_ne!(rules.decide(&project.bash(&line).await).await, Decision::Allow, "{line:?}");
        let rest = project.bash(&line["denied;\n".len()..]).await;
        assert_eq!(rules.decide(&rest).await, rules.decide(&rest).await);
    }
}

/// `GENERATED_LINES` sets how many lines are tried.
#[tokio::test]
async fn no_denied_or_unlisted_command_runs_in_an_allowed_line() {
    let project = Project::new();
    for name in ["listed", "denied", "unlisted"] {
        project.write(&format!("bin/{name}"), &format!("#!/bin/sh\necho {name} >> \"$MARKS\"\n"));
        let executable = fs::Permissions::from_mode(0o755);
        fs::set_permissions(project.root.join("bin").join(name), executable).unwrap();
    }
    let path = format!("{}/bin:{}", project.root.display(), std::env::var("PATH").unwrap());
    let allow =
        ["listed", "env", "eval", "bash", "sh", "find"].map(|name| format!("Bash({name} *)"));
    let strict = rules(Mode::Default, &allow.each_ref().map(|r| &**r), &[], &["Bash(denied *)"]);
    let bypass = rules(Mode::BypassPermissions, &[], &[], &["Bash(denied *)"]);

    let count = std::env::var("GENERATED_LINES").map_or(1500, |count| count.parse().unwrap());
    let seed = TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]);
    let (mut runner, lines) = (TestRunner::new_with_rng(Default::default(), seed), lines());
    let (mut ran_listed, mut ran_unlisted, mut slipped) = (0, 0, Vec::new());
    for number in 0..count {
        let line = lines.new_tree(&mut runner).unwrap().current();
        let call = project.bash(&line).await;
        let strictly_allowed = strict.decide(&call).await == Decision::Allow;
        if !strictly_allowed && bypass.decide(&call).await != Decision::Allow {
            continue;
        }
        let marks = project.root.join(format!(".marks{number}"));
        // The pipe stays open until all that the line left in the background has ended.
        let command = Command::program("bash", ["-c", "bash -c -- \"$0\" 2>&1 3>&1 | cat", &line])
            .with_env("PATH", &path)
            .with_env("MARKS", marks.to_str().unwrap())
            .with_timeout(Duration::from_secs(120));
        project.run.context().workspace().unwrap().run(command).await.unwrap();
        let marks = fs::read_to_string(marks).unwrap_or_default();
        let ran = |name| marks.lines().any(|mark| mark == name);
        if ran("denied") || (strictly_allowed && ran("unlisted")) {
            slipped.push(line);
        }
        ran_listed += usize::from(strictly_allowed && ran("listed"));
        ran_unlisted += usize::from(ran("unlisted"));
    }
    assert_eq!(slipped, [""; 0]);
    assert!(ran_listed > count / 20 && ran_unlisted > count / 50, "{ran_listed}, {ran_unlisted}");
}
