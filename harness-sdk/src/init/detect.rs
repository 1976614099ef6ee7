//! Tells a project's languages and commands from the files at its root.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use serde_json::Value;

use super::languages::{self, Language};

const MAX_MANIFEST_BYTES: u64 = 1 << 20;

/// A language, and how this project tests and lints it. No text of the project's gets into a command.
pub(super) struct Stack {
    pub(super) language: &'static Language,
    pub(super) test: Option<String>,
    pub(super) lint: Option<String>,
}

pub(super) fn stacks(folder: &Path) -> io::Result<Vec<Stack>> {
    let name = |entry: fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
    let names = fs::read_dir(folder)?.map(|entry| entry.map(name)).collect::<io::Result<_>>()?;
    let root = Root { folder, names };
    let finders = [rust, go, node, python, jvm, dotnet, ruby, php, cmake];
    let mut stacks: Vec<_> = finders.iter().filter_map(|find| find(&root)).collect();
    if stacks.iter().all(|stack| stack.test.is_none()) {
        stacks.extend(make(&root));
    }
    Ok(stacks)
}

struct Root<'a> {
    folder: &'a Path,
    names: Vec<String>,
}

impl Root<'_> {
    fn has(&self, names: &[&str]) -> bool {
        self.names.iter().any(|name| names.contains(&name.as_str()))
    }

    fn has_ending(&self, endings: &[&str]) -> bool {
        self.names.iter().any(|name| endings.iter().any(|ending| name.ends_with(ending)))
    }

    /// A file that cannot be read says nothing of the project.
    fn text(&self, name: &str) -> String {
        let (path, mut bytes) = (self.folder.join(name), Vec::new());
        if path.is_file() {
            let _ =
                File::open(path).and_then(|f| f.take(MAX_MANIFEST_BYTES).read_to_end(&mut bytes));
        }
        encoding_rs::UTF_8.decode(&bytes).0.into_owned()
    }

    /// Whether a JSON manifest has a script of this name, other than the one that `npm init` leaves.
    fn has_script(&self, manifest: &str, name: &str) -> bool {
        let manifest: Value = serde_json::from_str(&self.text(manifest)).unwrap_or_default();
        let script = &manifest["scripts"][name];
        !script.is_null() && !script.to_string().contains("no test specified")
    }
}

fn stack(language: &'static Language, test: Option<&str>, lint: Option<&str>) -> Stack {
    Stack { language, test: test.map(Into::into), lint: lint.map(Into::into) }
}

fn rust(root: &Root<'_>) -> Option<Stack> {
    root.has(&["Cargo.toml"]).then(|| {
        let is_workspace = root.text("Cargo.toml").lines().any(|l| l.starts_with("[workspace"));
        let all = if is_workspace { " --workspace" } else { "" };
        Stack {
            language: &languages::RUST,
            test: Some(format!("cargo test{all}")),
            lint: Some(format!("cargo clippy{all} --all-targets")),
        }
    })
}

fn go(root: &Root<'_>) -> Option<Stack> {
    root.has(&["go.mod"])
        .then(|| stack(&languages::GO, Some("go test ./..."), Some("go vet ./...")))
}

fn node(root: &Root<'_>) -> Option<Stack> {
    let managers: [(&[&str], _); 3] = [
        (&["pnpm-lock.yaml"], "pnpm"),
        (&["yarn.lock"], "yarn"),
        (&["bun.lock", "bun.lockb"], "bun"),
    ];
    let manager = managers.iter().find(|(locks, _)| root.has(locks)).map_or("npm", |it| it.1);
    // `bun test` is Bun's own runner, and not the script.
    let run = if manager == "bun" { "bun run" } else { manager };
    let has = |script| root.has_script("package.json", script);
    root.has(&["package.json"]).then(|| Stack {
        language: if root.has(&["tsconfig.json"]) {
            &languages::TYPESCRIPT
        } else {
            &languages::JAVASCRIPT
        },
        test: has("test").then(|| format!("{run} test")),
        lint: has("lint").then(|| format!("{manager} run lint")),
    })
}

fn python(root: &Root<'_>) -> Option<Stack> {
    let manifests = [
        "pyproject.toml",
        "setup.py",
        "setup.cfg",
        "requirements.txt",
        "requirements-dev.txt",
        "Pipfile",
        "pytest.ini",
        "tox.ini",
    ];
    if !root.has(&manifests) && !root.has(&["manage.py"]) {
        return None;
    }
    let manifest_text = manifests.map(|name| root.text(name)).concat();
    let runners =
        [("uv.lock", "uv run "), ("poetry.lock", "poetry run "), ("Pipfile", "pipenv run ")];
    let runner = runners.iter().find(|(lock, _)| root.has(&[lock])).map_or("", |it| it.1);
    let names_pytest = manifest_text.contains("pytest")
        || root.has(&["pytest.ini", "conftest.py"])
        || root.folder.join("tests/conftest.py").exists();
    let test = match (names_pytest, root.has(&["manage.py"])) {
        (false, true) => "python3 manage.py test",
        // It runs unittest's tests too, and finds them where `unittest discover` does not.
        _ if runner.is_empty() => "python3 -m pytest",
        _ => "pytest",
    };
    let has_ruff = manifest_text.contains("ruff") || root.has(&["ruff.toml", ".ruff.toml"]);
    Some(Stack {
        language: &languages::PYTHON,
        test: Some(format!("{runner}{test}")),
        lint: has_ruff.then(|| format!("{runner}ruff check")),
    })
}

fn jvm(root: &Root<'_>) -> Option<Stack> {
    let gradle = ["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];
    let test = match (root.has(&["pom.xml"]), root.has(&gradle)) {
        (true, _) if root.has(&["mvnw"]) => "./mvnw test",
        (true, _) => "mvn test",
        (_, true) if root.has(&["gradlew"]) => "./gradlew test",
        (_, true) => "gradle test",
        _ => return None,
    };
    Some(stack(&languages::JVM, Some(test), None))
}

fn dotnet(root: &Root<'_>) -> Option<Stack> {
    root.has_ending(&[".sln", ".slnx", ".csproj"])
        .then(|| stack(&languages::CSHARP, Some("dotnet test"), None))
}

fn ruby(root: &Root<'_>) -> Option<Stack> {
    let test = match root.has(&[".rspec", "spec"]) {
        true => Some("bundle exec rspec"),
        false => root.has(&["Rakefile"]).then_some("bundle exec rake test"),
    };
    let lint = root.has(&[".rubocop.yml"]).then_some("bundle exec rubocop");
    root.has(&["Gemfile"]).then(|| stack(&languages::RUBY, test, lint))
}

fn php(root: &Root<'_>) -> Option<Stack> {
    let test = match root.has_script("composer.json", "test") {
        true => Some("composer test"),
        false => root.has(&["phpunit.xml", "phpunit.xml.dist"]).then_some("vendor/bin/phpunit"),
    };
    root.has(&["composer.json"]).then(|| stack(&languages::PHP, test, None))
}

fn cmake(root: &Root<'_>) -> Option<Stack> {
    let lists = root.text("CMakeLists.txt").to_lowercase();
    let test = (lists.contains("enable_testing") || lists.contains("ctest"))
        .then_some("cmake -B build && cmake --build build && ctest --test-dir build");
    root.has(&["CMakeLists.txt"]).then(|| stack(&languages::C, test, None))
}

fn make(root: &Root<'_>) -> Option<Stack> {
    let makefile = root.text("Makefile");
    let has = |target: &str| makefile.lines().any(|line| line.starts_with(&format!("{target}:")));
    let target = ["test", "check"].into_iter().find(|target| has(target))?;
    Some(stack(
        &languages::MAKE,
        Some(&format!("make {target}")),
        has("lint").then_some("make lint"),
    ))
}
