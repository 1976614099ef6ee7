//! `harness init`.

use std::os::unix::fs::symlink;

use crate::support::{World, bash, say, write};

fn started(files: &[(&str, &str)]) -> World {
    let world = World::new([]);
    files.iter().for_each(|(name, text)| world.put(name, text));
    let ran = world.run(&["init", "--checks"]);
    assert_eq!(ran.status, 0, "{}", ran.stderr);
    world
}

const SCRIPTS: &str = "\u{feff}{\r\n\"scripts\": {\"test\": \"vitest run\"}}\r\n";

#[test]
fn each_language_gets_its_test_command_and_a_starter_that_loads_without_warnings() {
    type Files<'a> = &'a [(&'a str, &'a str)];
    let cases: &[(Files, &str, &str)] = &[
        (&[("Cargo.toml", "[package]")], "cargo test", "rust"),
        (&[("Cargo.toml", "\u{feff}[workspace]\r\n")], "cargo test --workspace", "rust"),
        (&[("go.mod", "")], "go test ./...", "go"),
        (&[("package.json", SCRIPTS)], "npm test", "javascript"),
        (&[("package.json", SCRIPTS), ("bun.lock", "")], "bun run test", "javascript"),
        (
            &[("package.json", SCRIPTS), ("tsconfig.json", ""), ("pnpm-lock.yaml", "")],
            "pnpm test",
            "typescript",
        ),
        (&[("requirements.txt", "")], "python3 -m pytest", "python"),
        (&[("pyproject.toml", ""), ("uv.lock", "")], "uv run pytest", "python"),
        (&[("manage.py", "")], "python3 manage.py test", "python"),
        (&[("pom.xml", "")], "mvn test", "jvm"),
        (&[("build.gradle.kts", ""), ("gradlew", "")], "./gradlew test", "jvm"),
        (&[("App.sln", "")], "dotnet test", "csharp"),
        (&[("Gemfile", ""), (".rspec", "")], "bundle exec rspec", "ruby"),
        (&[("composer.json", "{"), ("phpunit.xml", "")], "vendor/bin/phpunit", "php"),
        (
            &[("CMakeLists.txt", "include(CTest)")],
            "cmake -B build && cmake --build build && ctest --test-dir build",
            "c",
        ),
        (&[("Makefile", "check: all\n")], "make check", "tests"),
    ];
    for (files, test, rule) in cases {
        let world = started(files);
        assert!(world.read("AGENTS.md").unwrap().contains(&format!("`{test}`")), "{test}");
        assert!(world.read(&format!(".harness/rules/{rule}.md")).is_some(), "{test}");
        world.then([say("Hello.")]);
        let ran = world.run(&["-p", "Hi", "--trust"]);
        assert_eq!((ran.status, ran.stderr.as_str()), (0, ""), "{test}");
    }
}

#[test]
fn the_plain_starter_needs_no_trust_and_its_guards_hold() {
    let world = World::new([bash("cat .env"), say("Denied.")]);
    world.put("Cargo.toml", "");
    world.put(".env", "KEY=made-up");
    assert!(world.run(&["init"]).stderr.contains("`cargo test`"));
    let ran = world.run(&["-p", "Go", "--output-format", "json"]);
    assert_eq!(ran.stderr, "");
    assert_eq!(ran.json()["permission_denials"][0]["tool_name"], "Bash");
}

#[test]
fn with_checks_a_trusted_run_cannot_end_while_the_tests_fail() {
    let world = started(&[("Makefile", "test:\n\tgrep -q right answer\n")]);
    world.run(&["trust"]);
    world.then([write("answer", "wrong"), say("Done."), write("answer", "right")]);
    world.then([bash("make test"), say("Now done.")]);
    let result = world.result(&["-p", "Go", "--permission-mode", "acceptEdits"]);
    assert_eq!(result["result"], "Now done.");
    assert_eq!(result["permission_denials"], serde_json::json!([]));
}

#[test]
fn no_test_command_is_made_up() {
    let unset = r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#;
    for files in [&[][..], &[("package.json", unset)]] {
        let world = started(files);
        assert!(!world.read("AGENTS.md").unwrap().contains('`'));
        assert_eq!(world.read(".harness/settings.local.json"), None);
        assert!(world.run(&["init"]).stderr.contains("no test command"));
    }
}

#[test]
fn nothing_is_overwritten_or_written_through_a_link() {
    let world = World::new([]);
    world.put("go.mod", "");
    world.put("CLAUDE.md", "Ours.");
    world.put(".harness/rules/go.md", "");
    symlink("../../elsewhere", world.path(".harness/settings.json")).unwrap();
    let kept = "kept  CLAUDE.md\nkept  .harness/rules/go.md\nkept  .harness/settings.json\n";
    assert_eq!(world.run(&["init"]).stdout, format!("wrote .harness/rules/tests.md\n{kept}"));
    assert_eq!(world.read("CLAUDE.md").unwrap(), "Ours.");
    assert_eq!(world.read(".harness/rules/go.md").unwrap(), "");
    assert_eq!((world.read("AGENTS.md"), world.read("../elsewhere")), (None, None));
    assert!(!world.run(&["init"]).stdout.contains("wrote"));
}

#[test]
fn a_file_in_the_way_is_named() {
    let world = World::new([]);
    world.put(".harness", "");
    world.run(&["init"]).refused(1, &[".harness", "cannot be written"]);
}

#[test]
fn layers_are_proposed_from_the_imports_and_written_only_into_new_settings() {
    let mut files = vec![
        ("app/web/views.py", "from app.domain import cart\nfrom app.jobs import mail"),
        ("app/domain/cart.py", "from app.store import a, b, c, d, db\nfrom app.jobs import mail"),
        ("app/jobs/mail.py", "from app.domain import cart"),
        ("app/store/db.py", "from app.domain import cart  # a stray"),
        ("tests/unit/test_cart.py", "from app.domain import cart"),
    ];
    files.extend(
        ["app/store/a.py", "app/store/b.py", "app/store/c.py", "app/store/d.py"].map(|it| (it, "")),
    );
    let world = started(&files);
    let layers = serde_json::json!(["app/web/**", "app/{domain,jobs}/**", "app/store/**"]);
    let settings: serde_json::Value =
        serde_json::from_str(&world.read(".harness/settings.json").unwrap()).unwrap();
    assert_eq!(settings["guards"]["layers"], layers);

    world.put(".harness/settings.json", "{}");
    assert!(world.run(&["init"]).stderr.contains(&format!("\"layers\": {layers}")));
    assert_eq!(world.read(".harness/settings.json").unwrap(), "{}");
    assert!(!started(&files[..1]).read(".harness/settings.json").unwrap().contains("layers"));
}
