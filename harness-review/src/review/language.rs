//! What a review must know of a language's spelling, as a table. It covers many more languages than
//! have a grammar. In a file of any other, every line that is not blank is code.

/// Which white space matters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Layout {
    /// None.
    Free,
    /// A line break may end a statement.
    Lines,
    /// Line breaks and the level of indentation.
    Indented,
    /// All but indentation.
    Trimmed,
    /// All.
    Exact,
}

pub(super) struct Language {
    pub name: &'static str,
    /// Extensions and whole names, in lower case.
    files: &'static str,
    /// Languages of one family call each other. Data and prose have none.
    pub family: &'static str,
    pub layout: Layout,
    pub comments: &'static [&'static str],
    pub block_comment: Option<(&'static str, &'static str)>,
    /// What opens and closes each kind of string that may span lines.
    pub long_strings: &'static [(&'static str, &'static str)],
    pub has_here_documents: bool,
    /// How an import starts.
    pub imports: &'static [&'static str],
}

const TEXT: Language = Language {
    name: "",
    files: "",
    family: "",
    layout: Layout::Exact,
    comments: &[],
    block_comment: None,
    long_strings: &[],
    has_here_documents: false,
    imports: &[],
};
const TRIPLE: (&str, &str) = ("\"\"\"", "\"\"\"");
const TRIPLES: &[(&str, &str)] = &[TRIPLE, ("'''", "'''")];
const QUOTES: &[(&str, &str)] = &[("\"", "\""), ("'", "'")];
const SLASHES: Language = Language {
    layout: Layout::Free,
    comments: &["//"],
    block_comment: Some(("/*", "*/")),
    long_strings: &[TRIPLE],
    imports: &["import "],
    ..TEXT
};
const LINES: Language = Language { layout: Layout::Lines, ..SLASHES };
const HASHES: Language = Language { layout: Layout::Trimmed, comments: &["#"], ..TEXT };
const SCRIPT: Language = Language { has_here_documents: true, ..HASHES };
const ECMASCRIPT: Language = Language { family: "js", long_strings: &[("`", "`")], ..LINES };
const C: Language = Language {
    family: "c",
    long_strings: &[("R\"(", ")\"")],
    imports: &["#include", "#import"],
    ..SLASHES
};
const MARKUP: Language =
    Language { layout: Layout::Trimmed, block_comment: Some(("<!--", "-->")), ..TEXT };

static LANGUAGES: &[Language] = &[
    Language {
        name: "Rust",
        files: "rs",
        family: "rust",
        long_strings: &[("r##\"", "\"##"), ("r#\"", "\"#"), ("r\"", "\""), ("\"", "\"")],
        imports: &["use ", "extern crate "],
        ..SLASHES
    },
    Language {
        name: "Python",
        files: "py pyi pyw",
        family: "python",
        layout: Layout::Indented,
        long_strings: TRIPLES,
        imports: &["import ", "from "],
        ..HASHES
    },
    Language { name: "JavaScript", files: "js jsx mjs cjs", ..ECMASCRIPT },
    Language { name: "TypeScript", files: "ts tsx mts cts", ..ECMASCRIPT },
    Language { name: "Vue", files: "vue", family: "js", comments: &["//"], ..MARKUP },
    Language { name: "Svelte", files: "svelte", family: "js", comments: &["//"], ..MARKUP },
    Language { name: "Go", files: "go", family: "go", long_strings: &[("`", "`")], ..LINES },
    Language { name: "Java", files: "java", family: "jvm", ..SLASHES },
    Language { name: "Kotlin", files: "kt kts", family: "jvm", ..LINES },
    Language {
        name: "Groovy",
        files: "groovy gradle",
        family: "jvm",
        long_strings: TRIPLES,
        ..LINES
    },
    Language {
        name: "Scala",
        files: "scala sc",
        family: "jvm",
        layout: Layout::Indented,
        ..SLASHES
    },
    Language { name: "C", files: "c h", ..C },
    Language { name: "C++", files: "cc cpp cxx hh hpp hxx inl cu cuh", ..C },
    Language { name: "Objective-C", files: "m mm", ..C },
    Language {
        name: "C#",
        files: "cs",
        family: "c#",
        long_strings: &[TRIPLE, ("@\"", "\""), ("@$\"", "\"")],
        imports: &["using ", "global using "],
        ..SLASHES
    },
    Language { name: "Swift", files: "swift", family: "swift", ..LINES },
    Language { name: "Dart", files: "dart", family: "dart", long_strings: TRIPLES, ..SLASHES },
    Language {
        name: "Zig",
        files: "zig",
        family: "zig",
        layout: Layout::Trimmed,
        comments: &["//"],
        ..TEXT
    },
    Language { name: "Solidity", files: "sol", family: "solidity", ..SLASHES },
    Language {
        name: "PHP",
        files: "php",
        family: "php",
        comments: &["//", "# "],
        long_strings: QUOTES,
        has_here_documents: true,
        imports: &["use "],
        ..SLASHES
    },
    Language {
        name: "Ruby",
        files: "rb rake gemspec gemfile rakefile",
        family: "ruby",
        layout: Layout::Lines,
        long_strings: QUOTES,
        imports: &["require ", "require_relative "],
        ..SCRIPT
    },
    Language { name: "Elixir", files: "ex exs", family: "elixir", ..HASHES },
    Language { name: "Perl", files: "pl pm", family: "perl", ..SCRIPT },
    Language { name: "R", files: "r", family: "r", ..HASHES },
    Language { name: "Julia", files: "jl", family: "julia", comments: &["# "], ..HASHES },
    Language { name: "Shell", files: "sh bash zsh", family: "shell", ..SCRIPT },
    Language {
        name: "PowerShell",
        files: "ps1 psm1",
        family: "powershell",
        comments: &["# "],
        ..HASHES
    },
    Language { name: "Lua", files: "lua", family: "lua", comments: &["-- "], ..HASHES },
    Language {
        name: "Haskell",
        files: "hs",
        family: "haskell",
        comments: &["-- "],
        imports: &["import "],
        ..TEXT
    },
    Language {
        name: "SQL",
        files: "sql",
        comments: &["--"],
        long_strings: QUOTES,
        imports: &[],
        ..SLASHES
    },
    Language { name: "Protobuf", files: "proto", ..SLASHES },
    Language { name: "JSON", files: "json jsonc json5", imports: &[], ..SLASHES },
    Language {
        name: "CSS",
        files: "css scss less",
        layout: Layout::Trimmed,
        imports: &[],
        ..SLASHES
    },
    Language { name: "HTML", files: "html htm", ..MARKUP },
    Language { name: "XML", files: "xml csproj props xaml", ..MARKUP },
    Language { name: "YAML", files: "yaml yml", layout: Layout::Exact, ..HASHES },
    Language {
        name: "TOML",
        files: "toml",
        layout: Layout::Lines,
        long_strings: TRIPLES,
        ..HASHES
    },
    Language { name: "Terraform", files: "tf tfvars hcl", comments: &["#", "//"], ..SCRIPT },
    Language { name: "Dockerfile", files: "dockerfile", ..SCRIPT },
    Language { name: "Make", files: "mk makefile justfile", layout: Layout::Exact, ..HASHES },
    Language { name: "CMake", files: "cmake cmakelists.txt", ..HASHES },
    Language {
        name: "Settings",
        files: "ini cfg conf properties gitignore requirements.txt constraints.txt",
        layout: Layout::Exact,
        ..HASHES
    },
    Language { name: PROSE, files: "md mdx rst adoc txt", ..TEXT },
];

const PROSE: &str = "Prose";

impl Language {
    pub(super) fn of(path: &str) -> &'static Self {
        let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
        let listing =
            |file: &str| LANGUAGES.iter().find(|it| it.files.split(' ').any(|it| it == file));
        let is_whole_name = name.contains('.') || name.ends_with("file");
        let by_name = listing(&name).filter(|_| is_whole_name);
        by_name.or_else(|| listing(name.rsplit_once('.')?.1)).unwrap_or(&TEXT)
    }

    pub(super) fn named(name: &str) -> Option<&'static Self> {
        let languages = LANGUAGES.iter().filter(|it| it.name != "Settings");
        languages.into_iter().find(|it| it.name.eq_ignore_ascii_case(name))
    }

    pub(super) fn is_prose(&self) -> bool {
        self.name == PROSE
    }

    pub(super) fn is_code(&self) -> bool {
        !self.family.is_empty()
    }
}
