//! Where a part of a request differs from the tape's.

use std::fmt;

use serde_json::Value;

use super::portable::KEY;

/// How much of a line is quoted before its first difference, and in all.
const LEAD_CHARS: usize = 60;
const QUOTED_CHARS: usize = 160;

/// The first line that differs. `None` is past the end.
pub(super) struct Difference {
    line: Option<usize>,
    taped: Option<String>,
    live: Option<String>,
}

impl Difference {
    pub(super) fn between(taped: &Value, live: &Value) -> Option<Self> {
        match (taped, live) {
            _ if taped == live => None,
            (Value::String(taped), Value::String(live)) => Self::in_text(taped, live),
            (Value::Array(taped), Value::Array(live)) if taped.len() == live.len() => {
                taped.iter().zip(live).find_map(|(taped, live)| Self::between(taped, live))
            }
            (Value::Object(taped), Value::Object(live))
                if taped.len() == live.len()
                    && taped.keys().all(|name| live.contains_key(name)) =>
            {
                // A result's text says more than its status does.
                let text_first = taped.get_key_value("content").into_iter().chain(taped);
                text_first.into_iter().find_map(|(name, taped)| Self::between(taped, &live[name]))
            }
            _ => Some(Self {
                line: None,
                taped: Some(taped.to_string()),
                live: Some(live.to_string()),
            }),
        }
    }

    fn in_text(taped: &str, live: &str) -> Option<Self> {
        let is_long = taped.contains('\n') || live.contains('\n');
        let (mut taped, mut live, mut line) = (taped.split('\n'), live.split('\n'), 0);
        loop {
            line += 1;
            match (taped.next(), live.next()) {
                (None, None) => return None,
                (Some(taped), Some(live)) if fits(taped, live) => {}
                // The blank line before an added paragraph says less than the paragraph does.
                (None, Some("")) if live.clone().any(|line| !line.is_empty()) => {}
                (Some(""), None) if taped.clone().any(|line| !line.is_empty()) => {}
                (taped, live) => {
                    let (taped, live) = (taped.map(str::to_owned), live.map(str::to_owned));
                    return Some(Self { line: is_long.then_some(line), taped, live });
                }
            }
        }
    }
}

/// A replay has no keys, so it cannot find them in its text: a key's mark stands for any word.
fn fits(taped: &str, live: &str) -> bool {
    let mut pieces = taped.split(KEY).peekable();
    let Some(mut rest) = pieces.next().and_then(|start| live.strip_prefix(start)) else {
        return false;
    };
    while let Some(piece) = pieces.next() {
        let end = match pieces.peek() {
            Some(_) => rest.find(piece),
            None => rest.strip_suffix(piece).map(str::len),
        };
        match end {
            Some(end) if !rest[..end].contains(char::is_whitespace) => {
                rest = &rest[end + piece.len()..];
            }
            _ => return false,
        }
    }
    rest.is_empty()
}

/// How many characters two texts start with alike.
pub(super) fn shared_start(a: &str, b: &str) -> usize {
    a.chars().zip(b.chars()).take_while(|(a, b)| a == b).count()
}

/// A line's worth of `text`, around the character at `at`.
pub(super) fn excerpt(text: &str, at: usize) -> String {
    let start = at.saturating_sub(LEAD_CHARS);
    let mut chars = text.chars().skip(start);
    let shown = |c: char| if c.is_control() { c.escape_debug().collect() } else { c.to_string() };
    let quoted: String = chars.by_ref().take(QUOTED_CHARS).map(shown).collect();
    let dots = |is_cut| if is_cut { "…" } else { "" };
    format!("`{}{quoted}{}`", dots(start > 0), dots(chars.next().is_some()))
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let both = self.taped.as_ref().zip(self.live.as_ref());
        let at = both.map_or(0, |(taped, live)| shared_start(taped, live));
        let quote = |line: &Option<String>| {
            line.as_ref().map_or("no more lines".into(), |line| excerpt(line, at))
        };
        if let Some(line) = self.line {
            write!(f, ", line {line}")?;
        }
        // The word that a mark stands for may well be the key.
        let hides_key = self.taped.as_ref().is_some_and(|line| line.contains(KEY));
        let live = if hides_key { "another line".into() } else { quote(&self.live) };
        write!(f, ": the tape has {}, and this run has {live}", quote(&self.taped))
    }
}
