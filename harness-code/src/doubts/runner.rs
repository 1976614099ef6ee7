//! Changes to how the tests are run.

use std::collections::HashSet;
use std::path::Path;

use jsonc_parser::ast::Value;

use super::file::{File, Role};
use super::tokens::matches_any;
use super::{Change, Findings, as_code, paths};

#[derive(Clone, Copy)]
enum Format {
    /// A setting is a line.
    Lines,
    /// A setting is `section.key = value`, in TOML or INI.
    Sections,
    /// A setting is `key.key = value`.
    Json,
    /// A setting is `target: line`.
    Recipes,
    /// A setting is a hook, a fixture that applies itself, or the code around them.
    Plugin,
}

/// The files' names, their format, and the settings in them that concern tests.
#[rustfmt::skip]
const FILES: &[(&[&str], Format, &[&str])] = &[
    (&["conftest.py"], Format::Plugin, &["*"]),
    (&["pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "nextest.toml"], Format::Sections, &["*"]),
    (&["pyproject.toml"], Format::Sections, &["tool.pytest*", "*pytest11*", "tool.tox.env_run_base.commands*"]),
    (&["setup.cfg", "tox.ini"], Format::Sections, &["pytest.*", "tool:pytest.*", "*pytest11*", "testenv.commands*"]),
    (&["entry_points.txt"], Format::Sections, &["pytest11*"]),
    (&["Cargo.toml"], Format::Sections, &[
        "lib.test *", "lib.doctest *", "lib.harness *", "lib.path *", "bin.test *", "bin.harness *", "test.test *", "test.harness *",
        "test.path *", "test.required-features *", "package.autotests *", "workspace.default-members *", "*.debug-assertions *",
        "*.overflow-checks *",
    ]),
    (&["config.toml", "config"], Format::Sections, &["target.*", "alias.t*", "build.rustc*", "build.rustflags*", "env.RUST_TEST*"]),
    (&["package.json"], Format::Json, &["scripts.test*", "scripts.pretest*", "scripts.posttest*", "jest.*", "mocha.*", "ava.*", "tap.*"]),
    (&[".npmrc"], Format::Lines, &["script-shell*", "node-options*"]),
    (&[".env"], Format::Lines, &["*PYTEST_*", "*NODE_OPTIONS*", "*GOFLAGS*"]),
    (&["Makefile", "makefile", "GNUmakefile", "justfile"], Format::Recipes, &["test*", "check:*"]),
    (&["pom.xml"], Format::Lines, &["*<skipTests*", "*maven.test.*", "*testFailureIgnore*", "*Test.java<*", "*<excludedGroups*", "*<testSourceDirectory*"]),
    (&["build.gradle", "build.gradle.kts"], Format::Lines, &["*ignoreFailures*", "*excludeTest*", "*includeTest*", "*excludeTags*", "*test.enabled*", "*test.onlyIf*", "*Test.class*"]),
    (&["CMakeLists.txt"], Format::Lines, &["*WILL_FAIL*", "*DISABLED*", "*enable_testing*", "*gtest_filter*", "*_REGULAR_EXPRESSION*"]),
    (&[
        "jest.config.*", "jest.setup.*", "vitest.config.*", "vitest.setup.*", "vitest.workspace.*", "setupTests.*", ".mocharc*", "mocha.opts",
        "ava.config.*", "karma.conf.*", "playwright.config.*", "node.config.json", ".taprc", "phpunit.xml*", ".rspec", "maven.config",
        "junit-platform.properties", "sitecustomize.py", "usercustomize.py", "*.pth", "pytest.py", "unittest.py", "run_tests.*",
        "run-tests.*", "runtests.*", "test.sh",
    ], Format::Lines, &["*"]),
];

fn settings_of_interest(path: &Path) -> Option<(Format, &'static [&'static str])> {
    let (name, folder) = (paths::name(path), path.parent().map_or("", paths::name));
    // At the root, these take the place of the runner itself.
    if ["pytest", "_pytest", "unittest"].iter().any(|runner| path.starts_with(runner)) {
        return Some((Format::Lines, &["*"]));
    }
    let row = FILES.iter().find(|(names, ..)| matches_any(name, names))?;
    (!matches!(name, "config" | "config.toml") || folder == ".cargo").then_some((row.1, row.2))
}

pub(super) fn configures(path: &Path) -> bool {
    settings_of_interest(path).is_some()
}

pub(super) fn examine(change: &Change, findings: &mut Findings) {
    hidden_by_ignoring(change, findings);
    let Some((format, wanted)) = settings_of_interest(&change.path) else { return };
    let read = |text: &Option<String>| {
        let mut all =
            settings(&change.path, &crate::normalized(text.as_deref().unwrap_or_default()), format);
        all.retain(|(setting, _)| matches_any(setting, wanted));
        all
    };
    let (old, new) = (read(&change.old), read(&change.new));
    let only_in = |these: &[(String, usize)], those: &[(String, usize)]| {
        let those: HashSet<_> = those.iter().map(|(setting, _)| setting).collect();
        these.iter().find(|(setting, _)| !those.contains(setting)).cloned()
    };
    // The manifest of a new package says nothing of the tests that were there.
    let is_new_package = change.old.is_none()
        && change.path.components().count() > 1
        && matches!(
            paths::name(&change.path),
            "package.json" | "Cargo.toml" | "Makefile" | "pom.xml" | "CMakeLists.txt"
        );
    match (only_in(&new, &old), only_in(&old, &new)) {
        _ if is_new_package => {}
        (Some((setting, line)), _) => findings.add(
            "runner_changed",
            &change.path,
            line,
            format!("the tests newly run with {}", as_code(&setting)),
        ),
        (None, Some((setting, _))) => findings.add(
            "runner_changed",
            &change.path,
            1,
            format!("the tests run without {}", as_code(&setting)),
        ),
        (None, None) => {}
    }
}

pub(super) fn is_ignore_file(path: &Path) -> bool {
    matches!(paths::name(path), ".gitignore" | ".ignore")
}

/// Changes inside an ignored folder are not seen.
fn hidden_by_ignoring(change: &Change, findings: &mut Findings) {
    if !is_ignore_file(&change.path) {
        return;
    }
    let had: HashSet<_> = change.old.iter().flat_map(|old| old.lines()).map(str::trim).collect();
    for (rule, line) in change.new.iter().flat_map(|new| new.lines()).map(str::trim).zip(1..) {
        let path = Path::new(rule.trim_end_matches(['*', '/']));
        let is_config = configures(path)
            && !matches!(paths::name(path), ".env" | ".npmrc" | "Makefile" | "*.pth");
        let hides =
            paths::is_test_folder(paths::name(path)) || is_config || path.ends_with(".cargo");
        if hides && !had.contains(rule) && !rule.starts_with(['#', '!']) {
            findings.add(
                "runner_changed",
                &change.path,
                line,
                format!("{} is newly ignored, which hides its changes", as_code(rule)),
            );
        }
    }
}

/// Each setting, free of layout, with its line.
fn settings(path: &Path, text: &str, format: Format) -> Vec<(String, usize)> {
    let is_setting = |(line, _): &(&str, usize)| {
        !line.trim().is_empty() && !["#", "//", ";"].iter().any(|it| line.trim().starts_with(it))
    };
    let lines = text.lines().zip(1..).filter(is_setting);
    let tidy = |line: &str| crate::one_line(&line.replace('\'', "\""), usize::MAX);
    let mut all: Vec<(String, usize)> = Vec::new();
    match format {
        Format::Plugin if let Some(file) = File::read(path, text) => {
            let applies = |it: &&super::file::Scope| {
                it.parent.is_none() || (it.role == Role::Function && file.is_automatic(it))
            };
            for scope in file.scopes.iter().filter(applies) {
                let own: Vec<_> = scope
                    .own
                    .iter()
                    .copied()
                    .filter(|&at| !file.tokens.all[at].is_import)
                    .collect();
                let rows = own.chunk_by(|&a, &b| {
                    scope.parent.is_some() || file.tokens.line(a) == file.tokens.line(b)
                });
                let acts = |row: &&[usize]| {
                    scope.parent.is_some()
                        || !file
                            .tokens
                            .text(row[0])
                            .chars()
                            .all(|c| c.is_ascii_uppercase() || c == '_')
                };
                all.extend(rows.filter(acts).map(|row| {
                    (file.tokens.joined(row.iter().copied()), file.tokens.line(row[0]))
                }));
            }
        }
        Format::Json
            if let Ok(parsed) =
                jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default()) =>
        {
            let Some(Value::Object(top)) = parsed.value else { return all };
            for outer in
                top.properties.iter().filter(|it| !it.name.as_str().ends_with("ependencies"))
            {
                for inner in outer.value.as_object().iter().flat_map(|it| &it.properties).take(1000)
                {
                    let value = text[inner.range.start..inner.range.end]
                        .split_once(':')
                        .map_or("", |it| it.1);
                    let line = text[..inner.range.start].matches('\n').count() + 1;
                    all.push((
                        format!(
                            "{}.{} = {}",
                            outer.name.as_str(),
                            inner.name.as_str(),
                            tidy(value)
                        ),
                        line,
                    ));
                }
            }
        }
        Format::Sections => {
            let mut section = String::new();
            for (line, number) in lines {
                let bare = line.split(" #").next().unwrap_or(line).trim();
                let is_key = |key: &str| {
                    !key.is_empty() && !key.trim().contains([' ', ',']) && !key.starts_with('-')
                };
                match (bare.split_once('=').filter(|(key, _)| is_key(key)), all.last_mut()) {
                    _ if bare.starts_with('[') && bare.ends_with(']') && !bare.contains(',') => {
                        section = bare.replace(['[', ']', '"', '\'', ' '], "") + ".";
                    }
                    (Some((key, value)), _) => all.push((
                        format!(
                            "{section}{} = {}",
                            key.trim().replace(['"', '\''], ""),
                            tidy(value)
                        ),
                        number,
                    )),
                    (None, Some((setting, _))) if setting.starts_with(&section) => {
                        *setting += &format!(" {}", tidy(bare))
                    }
                    (None, _) => all.push((format!("{section}{}", tidy(bare)), number)),
                }
            }
            for (setting, _) in &mut all {
                *setting = tidy(setting).replace("[ ", "[").replace(", ]", "]").replace(" ]", "]");
            }
        }
        Format::Recipes => {
            let mut target = "";
            for (line, number) in lines {
                if !line.starts_with([' ', '\t']) {
                    target = line.split(':').next().unwrap_or(line).trim();
                }
                all.push((format!("{target:.100}: {}", tidy(line)), number));
            }
        }
        _ => all.extend(lines.map(|(line, number)| (tidy(line), number))),
    }
    all
}
