//! The prompt, from a template. Its opening is the same for every unit, so that it is cached.

use xxhash_rust::xxh3::xxh3_64;

use super::language::Language;
use super::{Change, ReviewError, Unit, cut, one_line};

pub(super) const BUILT_IN: &str = include_str!("prompt.md");
const SHARED: &str = "project_rules";
const UNIT_PLACEHOLDERS: [&str; 7] =
    ["title", "commits", "path", "language", "rules", "examples", "code"];
const TITLE_CHARS: usize = 2_000;
const COMMITS_CHARS: usize = 2_000;

pub(super) struct Prompt {
    /// The system prompt.
    pub shared: String,
    /// The paragraphs that are filled in for each unit.
    pub rest: Vec<String>,
    pub title: String,
    pub commits: String,
}

/// The text before each placeholder and its name, then the text after the last.
fn pieces(mut text: &str) -> (Vec<(&str, &str)>, &str) {
    let mut pieces = Vec::new();
    let mut from = 0;
    while let Some(at) = text[from..].find("{{").map(|at| from + at) {
        let inside = text[at + 2..].split_once("}}").map(|(name, after)| (name.trim(), after));
        let is_name = |name: &str| !name.is_empty() && name.chars().all(super::lexer::is_word);
        match inside.filter(|(name, _)| is_name(name)) {
            Some((name, after)) => {
                pieces.push((&text[..at], name));
                (text, from) = (after, 0);
            }
            None => from = at + 1,
        }
    }
    (pieces, text)
}

/// A paragraph whose placeholders are all empty is left out. What is filled in is not read again.
fn fill(paragraphs: &[String], value: impl Fn(&str) -> String) -> String {
    let filled = paragraphs.iter().filter_map(|paragraph| {
        let (pieces, end) = pieces(paragraph);
        let values: Vec<_> = pieces.iter().map(|(_, name)| value(name)).collect();
        let text = pieces.iter().zip(&values).flat_map(|((before, _), value)| [*before, value]);
        let is_empty = !values.is_empty() && values.iter().all(String::is_empty);
        (!is_empty).then(|| text.chain([end]).collect::<String>())
    });
    filled.collect::<Vec<_>>().join("\n\n")
}

/// A text cannot hold its own hash, so it cannot close its tag.
fn tagged(name: &str, text: &str) -> String {
    let tag = format!("{name}-{:08x}", xxh3_64(text.as_bytes()) >> 32);
    if text.is_empty() { String::new() } else { format!("<{tag}>\n{}\n</{tag}>", text.trim_end()) }
}

impl Prompt {
    /// `origin` names the template in an error.
    pub(super) fn new(
        template: &str,
        origin: &str,
        project_rules: &str,
        change: &Change,
    ) -> Result<Self, ReviewError> {
        let template = template.trim().replace("\r\n", "\n");
        let names: Vec<_> = pieces(&template).0.into_iter().map(|(_, name)| name).collect();
        if let Some(name) =
            names.iter().find(|name| **name != SHARED && !UNIT_PLACEHOLDERS.contains(name))
        {
            let problem = format!(
                "has {{{{{name}}}}}, which is none of {SHARED}, {}",
                UNIT_PLACEHOLDERS.join(", ")
            );
            return Err(ReviewError::invalid(origin, problem));
        }
        if !names.contains(&"code") {
            return Err(ReviewError::invalid(
                origin,
                "has no {{code}}, so the model would not see the change",
            ));
        }
        let mut paragraphs: Vec<_> = template.split("\n\n").map(String::from).collect();
        let is_shared =
            |paragraph: &&String| pieces(paragraph).0.iter().all(|(_, name)| *name == SHARED);
        let rest = paragraphs.split_off(paragraphs.iter().take_while(is_shared).count());
        if rest.iter().any(|paragraph| pieces(paragraph).0.iter().any(|(_, name)| *name == SHARED))
        {
            let problem = "must have {{project_rules}} in a paragraph before all other placeholders, where it is cached";
            return Err(ReviewError::invalid(origin, problem));
        }
        let shared = fill(&paragraphs, |_| project_rules.into());
        let (title, commits) =
            (cut(change.title.trim(), TITLE_CHARS), cut(&change.commits, COMMITS_CHARS));
        Ok(Self { shared, rest, title, commits })
    }

    pub(super) fn of(&self, unit: &Unit) -> String {
        fill(&self.rest, |name| match name {
            "title" => tagged(name, &self.title),
            "commits" => tagged(name, &self.commits),
            "path" => one_line(&unit.path, 1_000),
            "language" => Language::of(&unit.path).name.into(),
            "rules" => unit.rules.clone(),
            "examples" => unit.examples.clone(),
            _ => tagged(name, &unit.context),
        })
    }
}
