//! The languages that a starter knows, each with its file patterns and its advice.

pub(super) struct Language {
    pub(super) name: &'static str,
    /// The name of its rule.
    pub(super) file: &'static str,
    pub(super) sources: &'static str,
    /// Its tests, besides those in a folder `test` or `tests`.
    pub(super) tests: &'static [&'static str],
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
