//! Glob and Grep.

use std::os::unix::fs::symlink;

use harness_core::permission::{Decision, PathRequest, PermissionRequest};
use harness_core::{PermissionPolicy, Tool, async_trait};
use harness_tools::{Glob, Grep};
use serde_json::{Value, json};

use crate::support::{Project, assert_has, utf16};

fn project(files: &[&str]) -> Project {
    let project = Project::new();
    files.iter().for_each(|file| project.put(file, "needle\n"));
    project
}

async fn lines(project: &Project, pattern: &str, mut input: Value) -> String {
    input["pattern"] = pattern.into();
    input["output_mode"] = "content".into();
    project.ok(Grep::new(), input).await
}

#[tokio::test]
async fn ignore_files_count_with_or_without_git_and_hidden_files_are_found() {
    for extra in [".hidden", ".git/config"] {
        let project = project(&["b", "a/x", "a/x.log", "build/out", ".hidden", extra]);
        project.put(".gitignore", "\u{feff}build/\r\n*.log\r\n.gitignore\r\n");
        assert_eq!(project.ok(Grep::new(), json!({"pattern": "needle"})).await, ".hidden\na/x\nb");
        assert_eq!(project.ok(Glob::new(), json!({"pattern": "*"})).await, ".hidden\na/x\nb");
        assert_eq!(project.ok(Glob::new(), json!({"pattern": "*", "path": "a"})).await, "a/x");
        assert_eq!(project.ok(Glob::new(), json!({"pattern": "build/*"})).await, "build/out");
    }
}

#[tokio::test]
async fn an_ignore_file_above_a_repository_does_not_hide_it() {
    let project = project(&["repo/.git/config", "repo/f"]);
    project.put(".gitignore", "*");
    assert_eq!(
        project.ok(Grep::new(), json!({"pattern": "needle", "path": "repo"})).await,
        "repo/f"
    );
}

#[tokio::test]
async fn globs_mean_what_people_expect() {
    let project = project(&["a.rs", "src/b.rs", "src/deep/c.rs", "src/d.ts", "odd\nname.md"]);
    for (pattern, expected) in [
        ("*.rs", "a.rs\nsrc/b.rs\nsrc/deep/c.rs"),
        ("./*.rs", "a.rs"),
        ("src/*.{rs,ts}", "src/b.rs\nsrc/d.ts"),
        ("*/*/*.rs", "src/deep/c.rs"),
        ("src/**/c.rs", "src/deep/c.rs"),
        ("src/deep/../b.rs", "src/b.rs"),
        (project.path("src/*.ts").to_str().unwrap(), "src/d.ts"),
        ("*.md", r#""odd\nname.md""#),
        ("missing/*", "No matches."),
    ] {
        assert_eq!(
            project.ok(Glob::new(), json!({"pattern": pattern})).await,
            expected,
            "{pattern}"
        );
    }
    for (filter, expected) in [
        (json!({"glob": "*.ts, ./a.{rs,go}"}), "a.rs\nsrc/d.ts"),
        (json!({"glob": "!deep", "type": "rust"}), "a.rs\nsrc/b.rs"),
        (json!({"glob": "src/*.rs", "path": "src"}), "src/b.rs"),
    ] {
        let mut input = filter;
        input["pattern"] = "needle".into();
        assert_eq!(project.ok(Grep::new(), input).await, expected);
    }
}

#[tokio::test]
async fn a_glob_declares_the_folder_that_its_pattern_leads_to() {
    let project = project(&[]);
    let input =
        serde_json::from_value(json!({"pattern": "../../other/*.rs", "path": "src"})).unwrap();
    assert_eq!(
        Glob::new().effects(&input, &project.run.tool_context()),
        harness_core::Effects::none().reads("src/../../other")
    );
}

#[tokio::test]
async fn bad_input_names_its_cause() {
    let project = project(&["f"]);
    project.put("binary", b"\0needle");
    assert_has(&project.err(Glob::new(), json!({"pattern": "[a"})).await, &["[a", "unclosed"]);
    assert_has(&project.err(Glob::new(), json!({"pattern": "*", "path": "nope"})).await, &["nope"]);
    assert_has(&project.err(Grep::new(), json!({"pattern": "f("})).await, &["bad pattern"]);
    assert_has(&project.err(Grep::new(), json!({"pattern": "a\\nb"})).await, &["multiline"]);
    assert_has(&project.err(Grep::new(), json!({"pattern": "a", "type": "zzz"})).await, &["zzz"]);
    assert_has(&lines(&project, "needle", json!({"path": "binary"})).await, &["binary file"]);
}

#[tokio::test]
async fn lines_are_shown_with_their_file_named_once() {
    let project = Project::new();
    project.put("f", "one\r\nTwo\r\nthree\r\n4\r\n5\r\ntwo two\nend");
    project.put("wide", utf16("x\r\ntwö\r\n", u16::to_le_bytes));
    for (pattern, input, expected) in [
        ("^tw.$", json!({"-i": true}), "f:2:Two\nwide:2:twö"),
        (
            "two",
            json!({"-i": true, "-C": 1}),
            "f\n1-one\n2:Two\n3-three\n--\n5-5\n6:two two\n7-end",
        ),
        ("two", json!({"-i": true, "context": 1, "offset": 1}), "f\n5-5\n6:two two\n7-end"),
        (
            "two",
            json!({"-i": true, "-C": 1, "head_limit": 1}),
            "f\n1-one\n2:Two\n3-three\n[results 1-1 of 2: continue with offset=1]",
        ),
        ("two", json!({"-o": true, "-n": false}), "f\ntwo\ntwo"),
        ("^t", json!({}), "f\n3:three\n6:two two\n\nwide:2:twö"),
        ("three.*5", json!({"multiline": true}), "f\n3:three\n4:4\n5:5"),
        ("three\\n4", json!({"multiline": true}), "f\n3:three\n4:4"),
    ] {
        assert_eq!(lines(&project, pattern, input.clone()).await, expected, "{pattern} {input}");
    }
    assert_eq!(
        project.ok(Grep::new(), json!({"pattern": "e", "output_mode": "count"})).await,
        "f:3"
    );
}

#[tokio::test]
async fn a_file_is_searched_the_same_however_it_was_saved() {
    let text = "first\n这是一个简单的中文测试文件，用来检查编码\nlast\n";
    for bytes in [
        format!("\u{feff}{text}").into_bytes(),
        text.replace('\n', "\r").into_bytes(),
        utf16(&text.replace('\n', "\r\n"), u16::to_be_bytes),
        encoding_rs::GBK.encode(text).0.into_owned(),
    ] {
        let project = Project::new();
        project.put("f", bytes);
        let found = lines(&project, "^first$|中文.*编码$", json!({})).await;
        assert_eq!(found, "f\n1:first\n2:这是一个简单的中文测试文件，用来检查编码");
    }
    let project = Project::new();
    project.put("f", "\n".repeat(65_535) + "é");
    assert_eq!(lines(&project, "é", json!({})).await, "f:65536:é");
}

#[tokio::test]
async fn pages_hold_every_result_once_in_order() {
    let project = Project::new();
    let names: Vec<_> = (0..300).map(|number| format!("d{}/f{number:03}", number / 50)).collect();
    names.iter().for_each(|name| project.put(name, format!("x{0}\nx{0}\nx{0}\n", "y".repeat(200))));
    let first = project.ok(Glob::new(), json!({"pattern": "f*"})).await;
    assert_eq!(
        first,
        names[..250].join("\n") + "\n[results 1-250 of 300: continue with offset=250]"
    );
    assert_eq!(
        project.ok(Glob::new(), json!({"pattern": "f*", "offset": 250})).await,
        names[250..].join("\n")
    );

    let mut seen = Vec::new();
    while seen.len() < 900 {
        let page = lines(&project, "x", json!({"offset": seen.len(), "head_limit": 0})).await;
        assert!(page.len() < 30_000 && page.starts_with('d'));
        let mut name = "";
        for line in page.lines() {
            match line.split_once(":x") {
                Some((place, _)) if place.starts_with('d') => seen.push(place.to_owned()),
                Some((number, _)) => seen.push(format!("{name}:{number}")),
                None => name = line,
            }
        }
    }
    assert_eq!(
        seen,
        names
            .iter()
            .flat_map(|name| (1..=3).map(move |line| format!("{name}:{line}")))
            .collect::<Vec<_>>()
    );
    assert_has(&lines(&project, "x", json!({"offset": u64::MAX})).await, &["past the end"]);
}

#[tokio::test]
async fn long_lines_and_wide_context_are_cut_and_say_so() {
    let project = Project::new();
    project.put("bundle", format!("{0}needle{0}", "é".repeat(500_000)));
    let found = lines(&project, "needle", json!({})).await;
    assert!(found.len() < 600);
    assert_has(&found, &["éneedleé", "bytes cut]"]);

    let filler = ("x".repeat(400) + "\n").repeat(2000);
    project.put("log", format!("{filler}hit\n{filler}"));
    let found = lines(&project, "hit", json!({"-C": u64::MAX})).await;
    assert!(found.len() < 30_000);
    assert_has(&found, &["log\n", "\n2001:hit", "[lines cut]"]);
}

#[tokio::test]
async fn a_line_too_long_to_hold_is_named_and_the_rest_is_searched() {
    let project = project(&["small"]);
    project.put("huge", vec![b'x'; 65 << 20]);
    let found = project.ok(Grep::new(), json!({"pattern": "needle"})).await;
    assert_has(&found, &["small\n[1 path could not be searched, such as huge"]);
}

struct NoSecrets;

#[async_trait]
impl PermissionPolicy for NoSecrets {
    async fn decide(&self, _: &PermissionRequest) -> Decision {
        Decision::Allow
    }

    fn may_read(&self, file: &PathRequest<'_>) -> bool {
        !file.path().ends_with(".env")
    }
}

#[tokio::test]
async fn no_name_line_or_count_comes_from_a_denied_file() {
    let project = project(&[".env", "app/.env", "app/main"]).with_policy(NoSecrets);
    assert_eq!(project.ok(Glob::new(), json!({"pattern": "**"})).await, "app/main");
    symlink(".env", project.path("alias")).unwrap();
    for (mode, expected) in [
        ("content", "app/main:1:needle"),
        ("count", "app/main:1"),
        ("files_with_matches", "app/main"),
    ] {
        assert_eq!(
            project
                .ok(Grep::new(), json!({"pattern": "needle", "output_mode": mode, "head_limit": 1}))
                .await,
            expected
        );
    }
    assert_eq!(lines(&project, "needle", json!({"path": "alias"})).await, "No matches.");
}

#[tokio::test]
async fn a_glob_that_is_too_long_or_too_deep_is_refused() {
    let project = project(&["a"]);
    let nested = |depth| format!("{}b{}", "{a,x".repeat(depth), "}".repeat(depth));
    for glob in ["?*".repeat(10_000), nested(99), nested(3000)] {
        let error = project.run.call(Glob::new(), json!({"pattern": glob})).await.unwrap_err();
        assert_has(&error.to_string(), &["not a usable glob"]);
        assert!(error.to_string().len() < 400);
    }
}
