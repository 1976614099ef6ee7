//! What completion knows of each language without parsing it.

use std::path::Path;

/// Languages whose files can use one another are one here.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Language {
    extensions: &'static str,
    /// What starts a comment that runs to the end of its line.
    pub(crate) comment: &'static str,
    /// Whether `'` encloses strings. Where it does not, it may stand alone, as in a lifetime.
    pub(crate) single_quotes: bool,
}

const fn row(extensions: &'static str, comment: &'static str, single_quotes: bool) -> Language {
    Language { extensions, comment, single_quotes }
}

/// Data and settings are absent on purpose: they hold secrets more often than they help.
static LANGUAGES: &[Language] = &[
    row("rs", "//", false),
    row("py pyi pyw", "#", true),
    row("js jsx mjs cjs ts tsx mts cts vue svelte", "//", true),
    row("go", "//", false),
    row("java kt kts scala groovy", "//", false),
    row("c h cc cpp cxx c++ hh hpp hxx h++ cu m mm", "//", false),
    row("cs", "//", false),
    row("swift", "//", false),
    row("dart", "//", true),
    row("zig", "//", false),
    row("php", "//", true),
    row("sol", "//", true),
    row("proto", "//", true),
    row("rb", "#", true),
    row("ex exs", "#", true),
    row("jl", "#", false),
    row("r", "#", true),
    row("pl pm", "#", true),
    row("sh bash zsh", "#", true),
    row("lua", "--", true),
    row("hs", "--", false),
    row("sql", "--", true),
    row("erl hrl", "%", true),
    row("clj cljs cljc", ";", false),
];

static OTHER: Language = row("", "#", false);

impl Language {
    /// The language of a file that is worth indexing.
    pub(crate) fn of(path: &str) -> Option<&'static Self> {
        let extension = Path::new(path).extension()?.to_str()?;
        let has_it =
            |it: &&Self| it.extensions.split(' ').any(|it| it.eq_ignore_ascii_case(extension));
        LANGUAGES.iter().find(has_it)
    }

    pub(crate) fn nearest(path: &str) -> &'static Self {
        Self::of(path).unwrap_or(&OTHER)
    }
}
