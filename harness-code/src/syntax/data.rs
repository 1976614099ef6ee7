//! Syntax errors in JSON and its dialects, TOML and YAML.

use std::path::Path;

use jsonc_parser::{CollectOptions, ParseOptions};
use serde::de::IgnoredAny;

use super::{SyntaxError, caused_by_change};

/// How the names of `.json` files start when their programs allow comments and trailing commas.
const COMMENTED_NAMES: &[&str] = &[
    ".",
    "api-extractor",
    "biome",
    "cspell",
    "deno",
    "devcontainer",
    "jsconfig",
    "keybindings",
    "language-configuration",
    "launch",
    "nx.",
    "pyrightconfig",
    "renovate",
    "rush",
    "tsconfig",
    "tsdoc",
    "tslint",
    "turbo",
    "typedoc",
    "wrangler",
    "appsettings",
];
/// The same for all `.json` files in these folders.
const COMMENTED_FOLDERS: &[&str] = &[".devcontainer", ".vscode", ".zed", "tsconfig"];
/// What starts a template's directive. Such a file has its format only once it is rendered.
const DIRECTIVES: [&str; 3] = ["{{", "{%", "<%"];
/// Lines of JSON Lines are judged one by one, up to this many bad ones.
const MAX_BAD_LINES: usize = 1_000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Json,
    JsonWithComments,
    Json5,
    JsonLines,
    Toml,
    Yaml,
}

impl Format {
    pub(super) fn of(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_str()?.to_ascii_lowercase();
        let folder = path.parent().and_then(Path::file_name).unwrap_or_default();
        let has_comments = COMMENTED_NAMES.iter().any(|start| name.starts_with(start))
            || name.contains("tsconfig")
            || COMMENTED_FOLDERS.iter().any(|known| folder == *known);
        Some(match name.rsplit_once('.')?.1 {
            "json" if has_comments => Self::JsonWithComments,
            "json" | "ipynb" | "geojson" | "webmanifest" => Self::Json,
            "jsonc" | "code-workspace" | "code-snippets" => Self::JsonWithComments,
            "json5" => Self::Json5,
            "jsonl" | "ndjson" => Self::JsonLines,
            "toml" => Self::Toml,
            "yaml" | "yml" => Self::Yaml,
            _ => return None,
        })
    }

    /// A `.json` file may be in any dialect, and what it held says which.
    fn dialect(self, old: &str, new: &str) -> Self {
        if self != Self::Json {
            return self;
        }
        let is_new = old.trim().is_empty();
        let has_comments = |text: &str| {
            text.lines().any(|line| ["//", "/*"].iter().any(|c| line.trim_start().starts_with(c)))
        };
        if has_comments(if is_new { new } else { old }) {
            return Self::JsonWithComments;
        }
        let fits = |text, dialects: &[Self]| {
            dialects.iter().copied().find(|dialect| dialect.errors(text).is_empty())
        };
        let dialect = match is_new {
            true => fits(new, &[Self::JsonLines]),
            false => fits(old, &[self, Self::JsonLines, Self::JsonWithComments]),
        };
        dialect.unwrap_or(self)
    }

    fn errors(self, text: &str) -> Vec<SyntaxError> {
        let first = match self {
            _ if text.trim().is_empty() => None,
            Self::JsonLines => return json_lines(text),
            Self::Toml => return toml(text),
            Self::Json => json(text),
            Self::JsonWithComments => loose_json(text, false),
            Self::Json5 => loose_json(text, true),
            Self::Yaml => yaml(text),
        };
        // These parsers stop at an error, so nothing is known of what follows it.
        first
            .map(|error| SyntaxError { span: error.line..=usize::MAX, ..error })
            .into_iter()
            .collect()
    }
}

pub(super) fn added(format: Format, old: &str, new: &str) -> Vec<SyntaxError> {
    let format = format.dialect(old, new);
    let mut after = format.errors(new);
    if after.is_empty() || is_template(new, &after[0]) {
        return Vec::new();
    }
    after.iter_mut().for_each(|error| error.span = error.line..=error.line);
    caused_by_change(old, &format.errors(old), new, after)
}

/// Whether a directive stands on a line by itself, or unquoted on the line of the error.
fn is_template(text: &str, error: &SyntaxError) -> bool {
    text.lines().zip(1..).any(|(line, number)| {
        DIRECTIVES.iter().filter_map(|directive| line.split_once(directive)).any(|(before, _)| {
            let is_quoted = before.matches(['"', '\'']).count() % 2 == 1;
            before.trim().is_empty()
                || (number == error.line && !is_quoted && !before.ends_with('$'))
        })
    })
}

fn json(text: &str) -> Option<SyntaxError> {
    let error = serde_json::from_str::<IgnoredAny>(text).err()?;
    let message = error.to_string();
    Some(SyntaxError::new(error.line(), message.split(" at line ").next().unwrap_or_default()))
}

fn json_lines(text: &str) -> Vec<SyntaxError> {
    let lines = text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
    let errors =
        lines.filter_map(|(line, number)| Some(SyntaxError::new(number, json(line)?.message)));
    errors.take(MAX_BAD_LINES).collect()
}

fn loose_json(text: &str, json5: bool) -> Option<SyntaxError> {
    let options = ParseOptions {
        allow_missing_commas: false,
        allow_loose_object_property_names: json5,
        allow_single_quoted_strings: json5,
        ..ParseOptions::default()
    };
    let error = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &options).err()?;
    Some(SyntaxError::new(error.line_display(), error.kind().to_string()))
}

fn toml(text: &str) -> Vec<SyntaxError> {
    let (_, errors) = toml::de::DeTable::parse_recoverable(text);
    let endings: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
    let placed = errors.iter().take(MAX_BAD_LINES).filter_map(|error| {
        let start = error.span()?.start;
        Some(SyntaxError::new(endings.partition_point(|&at| at < start) + 1, error.message()))
    });
    placed.collect()
}

fn yaml(text: &str) -> Option<SyntaxError> {
    let error = granit_parser::Parser::new_from_str(text).find_map(Result::err)?;
    Some(SyntaxError::new(error.marker().line(), error.info()))
}
