//! How each family of models wants its prompt, as data.

use std::path::Path;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::language::Language;
use crate::markers::Markers;
use crate::{Error, Prompt};

const MAX_FILE_BYTES: usize = 1 << 20;

static BUILT_IN: LazyLock<Vec<Family>> = LazyLock::new(|| {
    let rows: Vec<Row> = serde_json::from_str(include_str!("families.json")).expect("it is tested");
    rows.into_iter().map(Family).collect()
});

/// The markers that a family of models was trained to fill in the middle with.
#[derive(Clone, Debug)]
pub struct Family(Row);

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Row {
    #[serde(default)]
    name: String,
    /// Parts of its models' names, in letters and digits alone.
    #[serde(default)]
    models: Vec<String>,
    prompt: String,
    files: Option<Files>,
    /// Every marker. A model stops at them, and in source text they are escaped.
    stop: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Files {
    #[serde(default)]
    start: String,
    each: String,
    #[serde(default)]
    end: String,
}

impl Family {
    /// One of `qwen`, `codegemma`, `starcoder`, `starcoder2`, `deepseek`, `codellama` and `codestral`.
    pub fn named(name: &str) -> Result<Self, Error> {
        BUILT_IN.iter().find(|it| it.0.name.eq_ignore_ascii_case(name)).cloned().ok_or_else(|| {
            let names: Vec<_> = BUILT_IN.iter().map(|it| it.0.name.as_str()).collect();
            let names = names.join(", ");
            Error::invalid(format!(
                "unknown family {name:?}; use one of {names}, or your own in JSON"
            ))
        })
    }

    /// The family that a model's name shows, if it shows one.
    pub fn of_model(model: &str) -> Option<Self> {
        // `starcoder:2b` must not read as `starcoder2`, and `stable-code` is `stablecode`.
        let written = model.to_lowercase();
        let joined = written.replace(['-', '_', ' '], "");
        let holds = |part: &&String| match part.ends_with(char::is_numeric) {
            true => written.contains(*part),
            false => joined.contains(*part),
        };
        let fit = |family: &Self| family.0.models.iter().filter(holds).map(String::len).max();
        BUILT_IN.iter().filter(|it| fit(it).is_some()).max_by_key(|it| fit(it)).cloned()
    }

    /// A family of your own, in the form that the manual gives.
    pub fn from_json(json: &str) -> Result<Self, Error> {
        let invalid = |problem: String| Error::invalid(format!("the family {problem}"));
        let row: Row = serde_json::from_str(json.trim_start_matches('\u{feff}'))
            .map_err(|error| invalid(format!("cannot be read: {error}")))?;
        let needed = ["{prefix}", "{suffix}", "{files}"].map(|slot| ("prompt", &row.prompt, slot));
        let of_files = row.files.iter().map(|files| ("files.each", &files.each, "{text}"));
        for (field, template, slot) in needed.into_iter().chain(of_files) {
            if template.matches(slot).count() != 1 {
                return Err(invalid(format!("needs {slot} once in its `{field}`")));
            }
        }
        if row.stop.iter().any(|marker| marker.chars().count() < 2) {
            return Err(invalid("has a `stop` of under two characters, which is no marker".into()));
        }
        Ok(Self(row))
    }

    /// As [`from_json`](Self::from_json), from a file.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let json = crate::text::read(path, MAX_FILE_BYTES);
        Self::from_json(&json.map_err(|source| Error::Read { path: path.into(), source })?)
    }

    /// The whole prompt, for a server that adds no markers of its own.
    pub fn render(&self, prompt: &Prompt) -> String {
        let prompt = Self::markers(Some(self)).escape(prompt);
        let files = self.files(&prompt);
        let slots =
            [("{files}", &*files), ("{prefix}", &prompt.prefix), ("{suffix}", &prompt.suffix)];
        fill(&self.0.prompt, &slots)
    }

    /// The markers at which the model's answer ends.
    pub fn stop(&self) -> &[String] {
        &self.0.stop
    }

    /// A family's markers or, where the family is not known, those of every built-in one.
    pub(crate) fn markers(family: Option<&Self>) -> Markers {
        Markers::new(family.map_or(&BUILT_IN[..], std::slice::from_ref).iter().flat_map(Self::stop))
    }

    /// The other files and then the prefix, for a server that adds the markers.
    pub(crate) fn prefix_with_files(family: Option<&Self>, prompt: &Prompt) -> String {
        let files = match family.filter(|it| it.0.prompt.contains("{files}{prefix}")) {
            Some(family) => family.files(prompt),
            None => as_comments(prompt),
        };
        files + &prompt.prefix
    }

    fn files(&self, prompt: &Prompt) -> String {
        let Some(files) = self.0.files.as_ref().filter(|_| !prompt.snippets.is_empty()) else {
            return as_comments(prompt);
        };
        let own = [("{project}", &*prompt.project), ("{path}", &*prompt.path)];
        let each = prompt
            .snippets
            .iter()
            .map(|it| fill(&files.each, &[("{path}", &it.path), ("{text}", &it.text)]));
        [fill(&files.start, &own), each.collect(), fill(&files.end, &own)].concat()
    }
}

fn as_comments(prompt: &Prompt) -> String {
    if prompt.snippets.is_empty() {
        return String::new();
    }
    let comment = Language::nearest(&prompt.path).comment;
    let files = prompt.snippets.iter().map(|it| format!("Path: {}\n{}\n", it.path, it.text));
    let text = format!("{}Path: {}", files.collect::<String>(), prompt.path);
    text.lines().map(|line| format!("{}\n", format!("{comment} {line}").trim_end())).collect()
}

/// Fills slots in one pass, so that a slot's name in a value stays text.
fn fill(template: &str, slots: &[(&str, &str)]) -> String {
    let (mut filled, mut rest) = (String::new(), template);
    let next = |rest: &str| slots.iter().filter_map(|slot| Some((rest.find(slot.0)?, slot))).min();
    while let Some((at, (name, value))) = next(rest) {
        filled.extend([&rest[..at], value]);
        rest = &rest[at + name.len()..];
    }
    filled + rest
}
