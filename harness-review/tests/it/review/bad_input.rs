//! Changes that are odd, huge or hostile.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;

use harness_review::review::{Change, Reviewer};

use super::{BAD_MEAN, BY_ZERO, MEAN, MockModel, Repository};

#[tokio::test]
async fn odd_files_are_reviewed_or_named() {
    let long: String = (0..30).map(|at| format!("v{at} = {at}\n")).collect();
    let repository = Repository::new(&[
        ("old.py", &long),
        ("same.py", "s = 1\n"),
        ("wide.py", MEAN),
        ("run.sh", "ls\n"),
    ]);
    repository.git(&["mv", "old.py", "new.py"]);
    repository.put("new.py", long.replace("= 15", "= 51"));
    repository.remove("same.py");
    repository.put("moved/same.py", "s = 1\n");
    let utf16 = "\u{feff}".encode_utf16().chain(BAD_MEAN.encode_utf16()).flat_map(u16::to_le_bytes);
    repository.put("wide.py", utf16.collect::<Vec<_>>());
    repository.put("logo.png", b"\x89PNG\0\0");
    repository.put("big.py", "a = 1\n".repeat(1_500_000));
    repository.put("empty.py", "");
    let odd = ["-rf.py", "a b\"c\n\u{1b}[2J.py", "é:*.py"];
    odd.iter().for_each(|name| repository.put(name, "x = 1\n"));
    repository.put(OsStr::from_bytes(b"\xff.py"), b"x = '\xe9'\n");
    std::fs::set_permissions(repository.root().join("run.sh"), PermissionsExt::from_mode(0o755))
        .unwrap();
    std::os::unix::fs::symlink("../elsewhere", repository.root().join("link.py")).unwrap();

    let plan = repository.plan().await;
    let units: Vec<_> = plan.units.iter().map(|it| (&*it.path, it.line, it.end_line)).collect();
    let expected = [
        (odd[0], 1, 1),
        (odd[1], 1, 1),
        ("new.py", 13, 19),
        ("wide.py", 1, 3),
        (odd[2], 1, 1),
        ("\u{fffd}.py", 1, 1),
    ];
    assert_eq!(units, expected);
    let dropped: Vec<_> =
        plan.dropped.iter().map(|it| format!("{}: {}", it.path, it.reason)).collect();
    assert_eq!(
        dropped,
        [
            "big.py: a file of over 8 MiB",
            "empty.py: an empty file",
            "link.py: a link or a submodule",
            "logo.png: a binary file",
            "moved/same.py: only renamed, from same.py",
            "run.sh: only its mode changed",
        ]
    );
    let text = repository
        .review(&MockModel::against("x = 1", "bug", "A \u{1b}[2J\nfault.").reviewer())
        .await
        .to_string();
    assert!(text.contains("Skipped:\n  big.py") && !text.contains('\u{1b}'), "{text}");
}

#[tokio::test]
async fn nothing_that_the_change_names_is_run() {
    let repository = Repository::new(&[("stats.py", MEAN), ("same.py", "s = 1\n")]);
    let (script, mark) = (repository.root().join("post-index-change"), repository.outside("ran"));
    repository.put(&script, format!("#!/bin/sh\ntouch '{}'\ncat\n", mark.display()));
    std::fs::set_permissions(&script, PermissionsExt::from_mode(0o755)).unwrap();
    let script = script.to_str().unwrap();
    for name in ["filter.x.clean", "diff.x.textconv", "diff.external", "core.fsmonitor"] {
        repository.git(&["config", name, script]);
    }
    repository.git(&["config", "filter.x.required", "true"]);
    repository.git(&["config", "core.hooksPath", "."]);
    repository.put(".gitattributes", "* filter=x diff=x\n");
    let hooks = serde_json::json!({"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": script}]}]}});
    repository.put(".harness/settings.json", hooks.to_string());
    repository.put("same.py", "s = 1\n");
    repository.put("stats.py", BAD_MEAN);

    let review = repository.review(&MockModel::against("/ len", "bug", BY_ZERO).reviewer()).await;
    assert!(review.findings.len() == 1 && !mark.exists(), "{review}");
}

#[tokio::test]
async fn code_that_a_change_makes_conflicted_or_binary_is_not_reviewed() {
    let conflicted = b"a = 2\n'''\n<<<<<<< a\n=======\n>>>>>>> b\n'''\n";
    for text in [&conflicted[..], &b"a = 2 # \0\xff\n"[..]] {
        let repository = Repository::new(&[("a.py", "a = 1\n")]);
        repository.put("a.py", text);
        let review =
            repository.review(&MockModel::against("/ len", "bug", BY_ZERO).reviewer()).await;
        assert!(!review.is_clean() && review.unreviewed[0].path == "a.py", "{review}");
    }
}

#[tokio::test]
async fn an_unmerged_file_is_named() {
    let repository = Repository::new(&[("a.py", "a = 1\n")]);
    for (branch, text) in [("one", "a = 2\n"), ("two", "a = 3\n")] {
        repository.git(&["checkout", "-qb", branch, "main"]);
        repository.put("a.py", text);
        repository.commit(branch);
    }
    assert!(!repository.try_git(&["merge", "one"]));
    for change in
        [repository.change().await, Change::staged(repository.root(), "HEAD").await.unwrap()]
    {
        let plan = Reviewer::new().plan(&change).await.unwrap();
        assert!(plan.units.is_empty() && plan.dropped[0].reason.contains("conflict"), "{plan:?}");
    }
}

#[tokio::test]
async fn a_bad_revision_or_folder_is_an_error_and_a_first_commit_is_not() {
    let repository = Repository::new(&[]);
    for revision in ["nowhere", "--output=x", "HEAD..other", ""] {
        let error =
            Change::working_tree(repository.root(), revision).await.unwrap_err().to_string();
        assert!(error.contains("names no commit"), "{revision}: {error}");
    }
    let error = Change::working_tree(repository.outside(""), "HEAD").await.unwrap_err();
    assert!(error.to_string().starts_with("git: "), "{error}");

    repository.git(&["checkout", "-q", "--orphan", "first"]);
    repository.put("src/a.py", "a = 1\n");
    let change = Change::working_tree(repository.root().join("src"), "HEAD").await.unwrap();
    assert_eq!(Reviewer::new().plan(&change).await.unwrap().units[0].path, "src/a.py");
}
