//! Prints the doubts that a repository's last commits raise.
//!
//! `cargo bench -p harness-code --bench doubts -- REPOSITORY [COMMITS] [REVISION]`

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use harness_code::__private::{Change, doubts, may_hold_tests};

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|it| it != "--bench").collect();
    let Some(repository) = arguments.first() else {
        return println!("give a git repository's path, and then how many commits to read");
    };
    let count = arguments.get(1).map_or("50", String::as_str);
    let revision = arguments.get(2).map_or("HEAD", String::as_str);
    let log = git(
        repository,
        &["log", "--no-merges", "--min-parents=1", "-n", count, "--format=%h %s", revision],
    );
    let mut doubted = 0;
    for title in log.lines() {
        let commit = title.split(' ').next().unwrap_or_default();
        let names = git(
            repository,
            &["diff", "--name-only", "--no-renames", "-z", &format!("{commit}^"), commit],
        );
        let names: Vec<_> = names.split_terminator('\0').collect();
        let texts = read(repository, &format!("{commit}^"), &names)
            .into_iter()
            .zip(read(repository, commit, &names));
        let change = |(name, (old, new))| Change {
            path: PathBuf::from(name),
            old,
            new,
            is_untracked: false,
        };
        let changes: Vec<_> = names.iter().zip(texts).map(change).collect();
        let found = doubts(&changes, || {
            let all = git(repository, &["ls-tree", "-r", "--name-only", "-z", commit]);
            let is_wanted = |name: &&str| may_hold_tests(Path::new(name)) && !names.contains(name);
            let tests: Vec<_> = all.split_terminator('\0').filter(is_wanted).collect();
            let texts = tests.iter().zip(read(repository, commit, &tests));
            texts.filter_map(|(name, text)| Some((name.into(), text?))).collect()
        });
        if !found.is_empty() {
            doubted += 1;
            println!("{title}");
        }
        for it in found {
            println!("    {} {}:{}: {}", it.kind, it.path.display(), it.line, it.message);
        }
    }
    println!("{doubted} of {} commits drew a doubt", log.lines().count());
}

fn git(repository: &str, arguments: &[&str]) -> String {
    let output =
        Command::new("git").args(["-C", repository]).args(arguments).output().expect("git runs");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// The text of each file that a commit has.
fn read(repository: &str, commit: &str, names: &[&str]) -> Vec<Option<String>> {
    let mut command = Command::new("git");
    command
        .args(["-C", repository, "cat-file", "--batch"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut child = command.spawn().expect("git runs");
    let (mut input, mut output) =
        (child.stdin.take().expect("piped"), child.stdout.take().expect("piped"));
    let (asked, mut bytes) =
        (names.iter().map(|name| format!("{commit}:{name}\n")).collect::<String>(), Vec::new());
    std::thread::scope(|scope| {
        scope.spawn(move || input.write_all(asked.as_bytes()));
        output.read_to_end(&mut bytes).expect("git answers");
    });
    child.wait().expect("git ends");
    let mut rest = &bytes[..];
    let next = |_| {
        let (header, body) = rest.split_at(rest.iter().position(|&byte| byte == b'\n')? + 1);
        rest = body;
        let size: usize = str::from_utf8(header).ok()?.trim().rsplit(' ').next()?.parse().ok()?;
        rest = &body[size + 1..];
        Some(String::from_utf8_lossy(&body[..size]).into_owned())
    };
    names.iter().map(next).collect()
}
