//! Front matter as people write it. Each key is read alone, so one that is not YAML spoils no other.

use std::cell::RefCell;
use std::path::Path;

use serde_json::Value;

use super::reader::Reader;

const FLAGS: [&str; 4] = ["alwaysApply", "enabled", "disable-model-invocation", "user-invocable"];

/// These describe a file to people, and do nothing in any product.
const LABELS: [&str; 5] = ["name", "license", "compatibility", "metadata", "description"];

#[derive(Default)]
pub(super) struct FrontMatter<'a> {
    /// Each top-level key, and all the text from its colon to the next key.
    fields: Vec<(&'a str, String)>,
    /// The keys that have been asked for.
    asked: RefCell<Vec<String>>,
}

/// The front matter and the body of the file at `path`.
pub(super) fn split<'a>(
    text: &'a str,
    path: &Path,
    reader: &mut Reader,
) -> (FrontMatter<'a>, &'a str) {
    let start = text.trim_start();
    let mut lines = start.split_inclusive('\n');
    let is_fence =
        |line: &str| line.starts_with("---") && line.trim_end().bytes().all(|b| b == b'-');
    let Some(first) = lines.next().filter(|line| is_fence(line)) else {
        return (FrontMatter::default(), text);
    };
    let (mut front, mut length, mut has_prose) = (FrontMatter::default(), first.len(), false);
    // All the keys may be indented alike.
    let top = lines.clone().find(|line| !line.trim().is_empty()).unwrap_or_default();
    let indent = &top[..top.len() - top.trim_start().len()];
    for line in lines {
        length += line.len();
        let line = line.strip_prefix(indent).unwrap_or(line);
        if is_fence(line) {
            // Prose between two horizontal rules is not front matter.
            if has_prose && front.fields.is_empty() {
                break;
            }
            for key in FLAGS.iter().filter(|key| front.has(key) && front.flag(key).is_none()) {
                if let Some(value) = front.text(key) {
                    reader.warn(
                        path,
                        format_args!("{key} is ignored, as {value} is not true or false"),
                    );
                }
            }
            front.asked.take();
            return (front, &start[length..]);
        }
        match (key_and_value(line), front.fields.last_mut()) {
            (Some((key, value)), _) => front.fields.push((key, value.into())),
            (None, Some((_, value))) => value.push_str(line),
            (None, None) => has_prose |= !line.trim().is_empty() && !line.starts_with('#'),
        }
    }
    if !has_prose && !front.fields.is_empty() {
        reader.warn(path, "its front matter is taken as text, as no `---` ends it");
    }
    (FrontMatter::default(), text)
}

fn key_and_value(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.split_once([':', '：'])?;
    let key = key.trim_end().trim_matches(['"', '\'']);
    let is_key = key.starts_with(|c: char| c.is_ascii_alphabetic())
        && key.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    is_key.then_some((key, value))
}

/// `max-turns`, `max_turns` and `maxTurns` are one key.
fn normalized_key(key: &str) -> String {
    key.replace(['-', '_'], "").to_ascii_lowercase()
}

impl FrontMatter<'_> {
    fn raw(&self, key: &str) -> Option<&str> {
        let wanted = normalized_key(key);
        self.asked.borrow_mut().push(wanted.clone());
        self.fields
            .iter()
            .find(|(name, _)| normalized_key(name) == wanted)
            .map(|(_, raw)| raw.as_str())
    }

    /// The keys that nothing has asked for, and that so have no effect.
    pub(super) fn unread(&self) -> impl Iterator<Item = &str> {
        let is_unread =
            |key: String| !LABELS.contains(&&*key) && !self.asked.borrow().contains(&key);
        self.fields.iter().map(|(key, _)| *key).filter(move |key| is_unread(normalized_key(key)))
    }

    /// The value, unless it is empty. What is not YAML is given as text.
    pub(super) fn json(&self, key: &str) -> Option<Value> {
        let raw = self.raw(key)?;
        let value = yaml(raw).unwrap_or_else(|| raw.into());
        Some(value)
            .filter(|value| !value.is_null() && value.as_object().is_none_or(|it| !it.is_empty()))
    }

    pub(super) fn has(&self, key: &str) -> bool {
        self.raw(key).is_some()
    }

    /// The value as text, unless it is empty. What YAML takes for anything else is kept as written.
    pub(super) fn text(&self, key: &str) -> Option<String> {
        let raw = self.raw(key)?;
        let text = match yaml(raw) {
            Some(Value::Null) => return None,
            Some(Value::String(text)) => text.trim().to_owned(),
            Some(scalar @ (Value::Bool(_) | Value::Number(_))) => scalar.to_string(),
            _ => unquote(&raw.lines().map(str::trim).collect::<Vec<_>>().join(" ")).to_owned(),
        };
        Some(text).filter(|text| !text.is_empty())
    }

    /// Whether the key has this value. With any other, it counts as unread.
    pub(super) fn is(&self, key: &str, value: &str) -> bool {
        let is = self.text(key).is_some_and(|text| text.eq_ignore_ascii_case(value));
        self.asked.borrow_mut().pop_if(|_| !is);
        is
    }

    pub(super) fn flag(&self, key: &str) -> Option<bool> {
        match self.text(key)?.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Some(true),
            "false" | "no" | "off" | "0" => Some(false),
            _ => None,
        }
    }

    /// A list, or a string of items between commas.
    pub(super) fn list(&self, key: &str) -> Option<Vec<String>> {
        self.items(key, |c| matches!(c, ',' | '，' | '\n'))
    }

    /// The same, where spaces part items too.
    pub(super) fn words(&self, key: &str) -> Option<Vec<String>> {
        self.items(key, |c| c == ',' || c == '，' || c.is_whitespace())
    }

    fn items(&self, key: &str, parts: fn(char) -> bool) -> Option<Vec<String>> {
        let raw = self.raw(key)?;
        // As YAML, `[*.{ts,js}]` is an error and `[Bash(a, b)]` is two items.
        let inner = without_comment(raw.trim()).strip_prefix('[').and_then(|r| r.strip_suffix(']'));
        let text = match (inner, yaml(raw)) {
            (Some(inner), _) => inner.to_owned(),
            (_, Some(Value::Null)) => return None,
            (_, Some(Value::String(text))) => text,
            _ => raw.to_owned(),
        };
        let lines = text.lines().map(|line| without_comment(line.trim()));
        let lines = lines.map(|line| line.strip_prefix("- ").unwrap_or(line));
        let items = lines.flat_map(|line| split_outside_brackets(unquote(line), parts));
        Some(items.map(unquote).filter(|item| !item.is_empty()).map(str::to_owned).collect())
    }
}

fn yaml(raw: &str) -> Option<Value> {
    serde_saphyr::from_str::<Value>(&format!("key: {raw}")).ok()?.get_mut("key").map(Value::take)
}

fn without_comment(line: &str) -> &str {
    match line.rsplit_once(" #") {
        _ if line.starts_with('#') => "",
        Some((before, comment)) if !comment.contains([')', '\n']) => before.trim_end(),
        _ => line,
    }
}

fn unquote(text: &str) -> &str {
    let text = text.trim();
    let within = |(open, close): (char, char)| {
        let inner = text.strip_prefix(open)?.strip_suffix(close)?;
        // `"a", "b"` is two strings.
        (!inner.contains(&format!("{close},"))).then_some(inner)
    };
    [('"', '"'), ('\'', '\''), ('“', '”')].into_iter().find_map(within).unwrap_or(text)
}

fn split_outside_brackets(text: &str, parts: fn(char) -> bool) -> impl Iterator<Item = &str> {
    let mut depth = 0_usize;
    text.split(move |c: char| {
        depth =
            (depth + usize::from("({".contains(c))).saturating_sub(usize::from(")}".contains(c)));
        depth == 0 && parts(c)
    })
}
