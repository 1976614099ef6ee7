//! The languages, as a table. Only `doubts` has another, of how they write tests.

use std::path::Path;
use std::sync::OnceLock;

use tree_sitter::Query;

pub(crate) struct Language {
    extensions: &'static [&'static str],
    pub(crate) grammar: fn() -> tree_sitter::Language,
    /// Captures each `@definition` with its `@name`, and an `@owner` that it is not written inside.
    pub(crate) definitions: LazyQuery,
    /// Nodes that belong to the definition that they hold, as `export` does.
    pub(crate) wrappers: &'static [&'static str],
    /// Nodes that belong to the definition after them, as comments do.
    pub(crate) preludes: &'static [&'static str],
    /// Nodes whose statements must line up. The grammar lets wrong indentation pass.
    pub(crate) indented: &'static [&'static str],
    /// Nodes that may hold anything whose brackets pair up.
    pub(crate) opaque: &'static [&'static str],
    /// Whether it has C's macros, which make much good code look wrong.
    pub(crate) preprocessed: bool,
    /// Text that marks syntax which the grammar lacks. An error on or above a line with it is not believed.
    pub(crate) gaps: &'static [&'static str],
    /// Text that, near a file's top, marks a dialect which the grammar lacks.
    pub(crate) dialects: &'static [&'static str],
}

/// A query that is compiled when it is first used, which takes longer than most parses.
pub(crate) struct LazyQuery {
    parts: &'static [&'static str],
    compiled: OnceLock<Query>,
}

impl LazyQuery {
    #[allow(dead_code, reason = "`grammars` may be on with no language")]
    const fn new(parts: &'static [&'static str]) -> Self {
        Self { parts, compiled: OnceLock::new() }
    }

    pub(crate) fn get(&self, language: &Language) -> &Query {
        self.compiled.get_or_init(|| {
            Query::new(&(language.grammar)(), &self.parts.concat())
                .expect("the query fits its grammar")
        })
    }
}

impl Language {
    pub(crate) fn of(path: &Path) -> Option<&'static Self> {
        let extension = path.extension()?.to_str()?.to_ascii_lowercase();
        LANGUAGES.iter().copied().find(|language| language.extensions.contains(&&*extension))
    }

    /// Its usual extension, by which code tells it from the others.
    pub(crate) fn extension(&self) -> &'static str {
        self.extensions[0]
    }
}

/// The first with a file's extension reads it, so C++ reads headers where both it and C are built.
static LANGUAGES: &[&Language] = &[
    #[cfg(feature = "rust")]
    &RUST,
    #[cfg(feature = "python")]
    &PYTHON,
    #[cfg(feature = "javascript")]
    &JAVASCRIPT,
    #[cfg(feature = "typescript")]
    &TYPESCRIPT,
    #[cfg(feature = "typescript")]
    &TSX,
    #[cfg(feature = "go")]
    &GO,
    #[cfg(feature = "java")]
    &JAVA,
    #[cfg(feature = "cpp")]
    &CPP,
    #[cfg(feature = "c")]
    &C,
];

#[cfg(feature = "rust")]
static RUST: Language = Language {
    extensions: &["rs"],
    grammar: || tree_sitter_rust::LANGUAGE.into(),
    definitions: LazyQuery::new(&[include_str!("../queries/rust.scm")]),
    wrappers: &[],
    preludes: &["attribute_item", "line_comment", "block_comment"],
    indented: &[],
    opaque: &["token_tree", "token_tree_pattern", "macro_definition"],
    preprocessed: false,
    gaps: &[
        "#[",
        "():",
        "<-",
        ", -",
        "::<",
        "&raw",
        "pub type ",
        ") type ",
        "safe ",
        "where",
        "dyn ",
        "use<",
        "try ",
        "macro",
        "~",
        "$",
    ],
    dialects: &[],
};

#[cfg(feature = "python")]
static PYTHON: Language = Language {
    extensions: &["py", "pyi", "pyw"],
    grammar: || tree_sitter_python::LANGUAGE.into(),
    definitions: LazyQuery::new(&[include_str!("../queries/python.scm")]),
    wrappers: &["decorated_definition"],
    preludes: &["comment"],
    indented: &["module", "block"],
    opaque: &[],
    preprocessed: false,
    gaps: &["lazy ", "[*", "]:", "](", "] =", "; \\"],
    dialects: &["{%", "cookiecutter"],
};

#[cfg(any(feature = "javascript", feature = "typescript"))]
const ECMASCRIPT_GAPS: &[&str] = &[
    "&",
    "<in ",
    "out ",
    "export type *",
    "import defer",
    "import source",
    "import(",
    "using ",
    "accessor ",
    " with {",
    " assert {",
];

#[cfg(feature = "javascript")]
static JAVASCRIPT: Language = Language {
    extensions: &["js", "jsx", "mjs", "cjs"],
    grammar: || tree_sitter_javascript::LANGUAGE.into(),
    definitions: LazyQuery::new(&[
        include_str!("../queries/ecmascript.scm"),
        include_str!("../queries/javascript.scm"),
    ]),
    wrappers: &["export_statement"],
    preludes: &["comment"],
    indented: &[],
    opaque: &[],
    preprocessed: false,
    gaps: ECMASCRIPT_GAPS,
    dialects: &["@flow"],
};

#[cfg(feature = "typescript")]
static TYPESCRIPT: Language =
    typescript(&["ts", "mts", "cts"], || tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into());

#[cfg(feature = "typescript")]
static TSX: Language = typescript(&["tsx"], || tree_sitter_typescript::LANGUAGE_TSX.into());

#[cfg(feature = "typescript")]
const fn typescript(
    extensions: &'static [&'static str],
    grammar: fn() -> tree_sitter::Language,
) -> Language {
    Language {
        extensions,
        grammar,
        definitions: LazyQuery::new(&[
            include_str!("../queries/ecmascript.scm"),
            include_str!("../queries/typescript.scm"),
        ]),
        wrappers: &["export_statement", "ambient_declaration"],
        preludes: &["comment", "decorator"],
        indented: &[],
        opaque: &[],
        preprocessed: false,
        gaps: ECMASCRIPT_GAPS,
        dialects: &[],
    }
}

#[cfg(feature = "go")]
static GO: Language = Language {
    extensions: &["go"],
    grammar: || tree_sitter_go::LANGUAGE.into(),
    definitions: LazyQuery::new(&[include_str!("../queries/go.scm")]),
    wrappers: &["type_declaration", "const_declaration", "var_declaration"],
    preludes: &["comment"],
    indented: &[],
    opaque: &[],
    preprocessed: false,
    gaps: &["new(", "func ("],
    dialects: &[],
};

#[cfg(feature = "java")]
static JAVA: Language = Language {
    extensions: &["java"],
    grammar: || tree_sitter_java::LANGUAGE.into(),
    definitions: LazyQuery::new(&[include_str!("../queries/java.scm")]),
    wrappers: &[],
    preludes: &["line_comment", "block_comment"],
    indented: &[],
    opaque: &[],
    preprocessed: false,
    gaps: &["import module ", "super(", "this(", "case ", "..."],
    dialects: &[],
};

#[cfg(feature = "c")]
static C: Language = Language {
    extensions: &["c", "h"],
    grammar: || tree_sitter_c::LANGUAGE.into(),
    definitions: LazyQuery::new(&[include_str!("../queries/c.scm")]),
    wrappers: &[],
    preludes: &["comment"],
    indented: &[],
    opaque: &[],
    preprocessed: true,
    gaps: &[],
    dialects: &["@interface", "#import"],
};

#[cfg(feature = "cpp")]
static CPP: Language = Language {
    extensions: &["cc", "cpp", "cxx", "c++", "h", "hh", "hpp", "hxx", "h++"],
    grammar: || tree_sitter_cpp::LANGUAGE.into(),
    definitions: LazyQuery::new(&[
        include_str!("../queries/c.scm"),
        include_str!("../queries/cpp.scm"),
    ]),
    wrappers: &["template_declaration"],
    preludes: &["comment"],
    indented: &[],
    opaque: &[],
    preprocessed: true,
    gaps: &[],
    dialects: &["@interface", "#import"],
};
