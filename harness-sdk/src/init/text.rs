//! What the starter says. Only the instructions are sent with every request, so they are short.

use serde_json::json;

use super::detect::Stack;

pub(super) struct Language {
    pub(super) name: &'static str,
    /// The name of its rule.
    pub(super) file: &'static str,
    sources: &'static str,
    /// Its tests, besides those in a folder `test` or `tests`.
    tests: &'static [&'static str],
    pub(super) advice: &'static [&'static str],
}

pub(super) const RUST: Language = Language {
    name: "Rust",
    file: "rust",
    sources: "**/*.rs",
    tests: &["**/tests.rs"],
    advice: &[
        "Outside tests, return an error where `unwrap` or `expect` could panic on input.",
        "Give each `unsafe` block a `SAFETY:` comment that says why it is sound.",
        "Mend what Clippy reports rather than adding `#[allow]`.",
    ],
};

pub(super) const GO: Language = Language {
    name: "Go",
    file: "go",
    sources: "**/*.go",
    tests: &["**/*_test.go"],
    advice: &[
        "Handle every error, and wrap it with `%w` and what was being done.",
        "Pass a `context.Context` first to whatever blocks, and give each goroutine a way to end.",
    ],
};

pub(super) const TYPESCRIPT: Language = Language {
    name: "TypeScript",
    file: "typescript",
    sources: "**/*.{ts,tsx,mts,cts}",
    tests: JAVASCRIPT.tests,
    advice: &[
        "Do not get past the compiler with `any`, `as` or `@ts-ignore`; narrow an `unknown`.",
        "Await or return every promise, so that no rejection is lost.",
    ],
};

pub(super) const JAVASCRIPT: Language = Language {
    name: "JavaScript",
    file: "javascript",
    sources: "**/*.{js,jsx,mjs,cjs}",
    tests: &["**/*.{test,spec}.*", "**/__tests__/**"],
    advice: &[
        "Keep to the module system of the file, `import` or `require`.",
        "Await or return every promise, so that no rejection is lost.",
    ],
};

pub(super) const PYTHON: Language = Language {
    name: "Python",
    file: "python",
    sources: "**/*.py",
    tests: &["**/test_*.py", "**/*_test.py"],
    advice: &[
        "Catch the narrowest exception that you can handle, never a bare `except`.",
        "Give new public functions type hints, and no mutable default arguments.",
    ],
};

pub(super) const JVM: Language = Language {
    name: "Java or Kotlin",
    file: "jvm",
    sources: "**/*.{java,kt}",
    tests: &[],
    advice: &[
        "Close resources with try-with-resources or `use`.",
        "Keep the cause when you wrap an exception, and leave no `catch` empty.",
    ],
};

pub(super) const CSHARP: Language = Language {
    name: "C#",
    file: "csharp",
    sources: "**/*.cs",
    tests: &["**/*Tests.cs"],
    advice: &[
        "Await tasks rather than blocking on `.Result` or `.Wait()`, and pass cancellation tokens on.",
        "Mend a nullability warning rather than hiding it with `!`.",
    ],
};

pub(super) const RUBY: Language = Language {
    name: "Ruby",
    file: "ruby",
    sources: "**/*.rb",
    tests: &["**/*_spec.rb"],
    advice: &[
        "Rescue the narrowest error class that you can handle, never `Exception`.",
        "Pass values to SQL and to commands as arguments, never by interpolation.",
    ],
};

pub(super) const PHP: Language = Language {
    name: "PHP",
    file: "php",
    sources: "**/*.php",
    tests: &["**/*Test.php"],
    advice: &[
        "Declare parameter and return types, and compare with `===`.",
        "Bind values in prepared statements, and escape them where they are printed.",
    ],
};

pub(super) const C: Language = Language {
    name: "C or C++",
    file: "c",
    sources: "**/*.{c,h,cc,cpp,hpp}",
    tests: &[],
    advice: &[
        "Give each allocation one owner, which frees it on every path.",
        "Check lengths before a copy, and the result of each call that can fail.",
    ],
};

pub(super) const MAKE: Language =
    Language { name: "Make", file: "make", sources: "**", tests: &[], advice: &[] };

pub(super) fn instructions(stacks: &[Stack]) -> String {
    let mut points = Vec::new();
    for Stack { language, test, lint } in stacks {
        let which = if stacks.len() > 1 { format!(" {}", language.name) } else { String::new() };
        let test = test.iter().map(|test| format!("Run the{which} tests with `{test}`."));
        points.extend(test.chain(lint.iter().map(|lint| format!("Lint{which} with `{lint}`."))));
    }
    if !points.is_empty() {
        points.push("A change is finished when these pass.".into());
    }
    points.push("Ask before adding a dependency, and never edit a lock file by hand.".into());
    points.push("Commit or push only when asked to.".into());
    format!("# Working in this project\n\n{}", list(&points))
}

pub(super) fn language_rule(language: &Language) -> String {
    rule(&[language.sources], language.name, language.advice)
}

fn test_paths(stacks: &[Stack]) -> Vec<&'static str> {
    let mut paths = vec!["**/test/**", "**/tests/**"];
    paths.extend(stacks.iter().flat_map(|stack| stack.language.tests));
    paths
}

/// They only restrict, so they hold in a fresh clone, with no question of trust.
pub(super) fn settings(stacks: &[Stack], layers: &[String]) -> String {
    let mut settings =
        json!({"guards": {"recommended": true}, "protectExisting": test_paths(stacks)});
    if !layers.is_empty() {
        settings["guards"]["layers"] = json!(layers);
    }
    format!("{settings:#}\n")
}

pub(super) fn tests_rule(stacks: &[Stack]) -> String {
    let advice = [
        "With a fix, add a test that fails without it.",
        "Never weaken, skip or delete a test to make it pass. If it is wrong, say so.",
        "Keep tests free of the network, the clock and each other.",
    ];
    rule(&test_paths(stacks), "Tests", &advice)
}

/// `None` if there is no test command.
pub(super) fn checks(stacks: &[Stack]) -> Option<String> {
    let tested = || stacks.iter().filter_map(|it| Some((it.language, it.test.as_deref()?)));
    tested().next()?;
    let commands = tested().flat_map(|(_, test)| test.split(" && "));
    let allow: Vec<_> = commands.map(|command| format!("Bash({command} *)")).collect();
    let check = |(language, test): (&Language, _)| json!({"files": language.sources, "run": test, "timeout": 600});
    let checks: Vec<_> = tested().map(check).collect();
    Some(format!(
        "{:#}\n",
        json!({"permissions": {"allow": allow}, "guards": {"checkOnStop": checks}})
    ))
}

fn rule(paths: &[&str], title: &str, advice: &[&str]) -> String {
    let paths: String = paths.iter().map(|path| format!("  - \"{path}\"\n")).collect();
    format!("---\npaths:\n{paths}---\n\n# {title}\n\n{}", list(advice))
}

fn list(points: &[impl AsRef<str>]) -> String {
    points.iter().map(|point| format!("- {}\n", point.as_ref())).collect()
}
