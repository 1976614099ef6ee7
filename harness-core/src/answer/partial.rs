//! Reads JSON that is still arriving, by closing whatever is open in it.
//!
//! The scan takes each byte once. Parsing takes the whole text, so a long one is parsed only each
//! time that it has grown by a sixteenth.

use serde_json::Value;

/// Up to this size, every piece is parsed.
const SMALL_BYTES: usize = 4096;

#[derive(Default)]
pub(crate) struct PartialJson {
    /// What came before the JSON, and then the JSON alone.
    text: String,
    has_begun: bool,
    /// What closes each object and array that is open.
    closers: Vec<char>,
    expects_key: bool,
    string: Option<OpenString>,
    in_scalar: bool,
    /// Up to here the text is JSON, once its string and the `closers` are closed.
    valid_bytes: usize,
    parsed_bytes: usize,
    last: Option<Value>,
}

struct OpenString {
    is_key: bool,
    /// Where an escape began that is not whole yet.
    escape: Option<usize>,
}

impl PartialJson {
    /// Takes more of the reply. Gives the value so far, if that has changed.
    pub(crate) fn feed(&mut self, more: &str) -> Option<Value> {
        more.chars().for_each(|next| self.scan(next));
        let has_grown = self.valid_bytes > self.parsed_bytes
            && (self.valid_bytes <= SMALL_BYTES
                || self.valid_bytes - self.parsed_bytes >= self.valid_bytes / 16
                || self.closers.is_empty());
        if !has_grown {
            return None;
        }
        self.parsed_bytes = self.valid_bytes;
        let mut whole = self.text[..self.valid_bytes].to_owned();
        whole.extend(self.string.as_ref().filter(|open| !open.is_key).map(|_| '"'));
        whole.extend(self.closers.iter().rev());
        let value = serde_json::from_str(&whole).ok().filter(|new| self.last.as_ref() != Some(new));
        value.inspect(|value| self.last = Some(value.clone()))
    }

    fn scan(&mut self, next: char) {
        if !self.has_begun {
            if !matches!(next, '{' | '[') || !self.is_before_json() {
                return self.text.push(next);
            }
            (self.text, self.has_begun) = (String::new(), true);
        } else if self.closers.is_empty() {
            return;
        }
        let at = self.text.len();
        self.text.push(next);
        if self.string.is_some() {
            return self.scan_string(next, at);
        }
        // A number may have more digits to come, so it counts only once something follows it.
        let is_scalar = !next.is_whitespace() && !"{}[]\",:".contains(next);
        if std::mem::replace(&mut self.in_scalar, is_scalar) && !is_scalar {
            self.valid_bytes = at;
        }
        match next {
            '{' | '[' => {
                self.closers.push(if next == '{' { '}' } else { ']' });
                (self.expects_key, self.valid_bytes) = (next == '{', at + 1);
            }
            '}' | ']' => {
                self.closers.pop();
                self.valid_bytes = at + 1;
            }
            ',' => self.expects_key = self.closers.last() == Some(&'}'),
            ':' => self.expects_key = false,
            '"' => {
                self.string = Some(OpenString { is_key: self.expects_key, escape: None });
                self.valid_bytes = if self.expects_key { self.valid_bytes } else { at + 1 };
            }
            _ => {}
        }
    }

    fn scan_string(&mut self, next: char, at: usize) {
        let Some(open) = &mut self.string else { return };
        let is_key = open.is_key;
        match open.escape {
            Some(start) if !is_whole_escape(&self.text[start..]) => return,
            Some(_) => open.escape = None,
            None if next == '\\' => return open.escape = Some(at),
            None if next == '"' => self.string = None,
            None => {}
        }
        if !is_key {
            self.valid_bytes = self.text.len();
        }
    }

    /// JSON is the whole reply, or opens a code fence. A bracket in prose is neither.
    fn is_before_json(&self) -> bool {
        let before = self.text.trim_end();
        before.is_empty() || before.ends_with("```") || before.ends_with("```json")
    }
}

fn is_whole_escape(escape: &str) -> bool {
    match escape.as_bytes() {
        // The first half of a surrogate pair means nothing alone.
        [_, b'u', b'd' | b'D', b'8' | b'9' | b'a' | b'b' | b'A' | b'B', ..] => escape.len() >= 12,
        [_, b'u', ..] => escape.len() >= 6,
        _ => true,
    }
}
