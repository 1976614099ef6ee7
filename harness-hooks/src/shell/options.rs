//! Splits a program's arguments into options and operands.

use super::{Word, WordKind};
use crate::text::list_has;

/// A program's arguments, read as `getopt_long` would.
#[derive(Default)]
pub(crate) struct Arguments<'a> {
    /// Each option without its dashes, and its value.
    pub(crate) options: Vec<(&'a str, Option<Word>)>,
    pub(crate) operands: Vec<&'a Word>,
    /// Whether there is an option that was not listed, or a word that could turn out to be one.
    pub(crate) unlisted: bool,
}

impl<'a> Arguments<'a> {
    /// `known` lists the options: first the letters, each followed by `:` if it takes a value, then
    /// the long names, each followed by `=` if it takes one, as in `"qn: quiet lines="`. A `#` among
    /// the letters accepts `-5`.
    pub(crate) fn parse(words: &'a [Word], known: &str) -> Self {
        Self::read(words, known, false)
    }

    /// The same, for a program whose options end at its first operand.
    pub(crate) fn parse_leading(words: &'a [Word], known: &str) -> Self {
        Self::read(words, known, true)
    }

    fn read(words: &'a [Word], known: &str, leading: bool) -> Self {
        let (letters, names) = known.split_once(' ').unwrap_or((known, ""));
        let mut parsed = Self::default();
        let mut words = words.iter();
        while let Some(word) = words.next() {
            let text = &*word.text;
            let part = |text: &str| Word { text: text.into(), ..word.clone() };
            parsed.unlisted |= word.kind != WordKind::Literal;
            if text == "--" {
                break;
            } else if let Some(long) = text.strip_prefix("--") {
                let (name, value) =
                    long.split_once('=').map_or((long, None), |(n, v)| (n, Some(v)));
                let listed = names.split(' ').find(|known| known.trim_end_matches('=') == name);
                parsed.unlisted |= listed.is_none();
                let value = match value {
                    None if listed.is_some_and(|name| name.ends_with('=')) => words.next().cloned(),
                    value => value.map(part),
                };
                parsed.options.push((name, value));
            } else if let Some(group) = text.strip_prefix('-').filter(|group| !group.is_empty()) {
                for (at, letter) in group.char_indices() {
                    let (name, rest) = group[at..].split_at(letter.len_utf8());
                    let listed = letters.split_once(letter).filter(|_| letter != ':');
                    let count = letter.is_ascii_digit() && letters.contains('#');
                    parsed.unlisted |= listed.is_none() && !count;
                    if listed.is_some_and(|(_, after)| after.starts_with(':')) {
                        let value =
                            if rest.is_empty() { words.next().cloned() } else { Some(part(rest)) };
                        parsed.options.push((name, value));
                        break;
                    }
                    parsed.options.push((name, None));
                }
            } else {
                parsed.operands.push(word);
                if leading {
                    break;
                }
            }
        }
        parsed.operands.extend(words);
        // A value that is not known could be several words.
        parsed.unlisted |=
            parsed.options.iter().flat_map(|(_, value)| value).any(|v| v.literal().is_none());
        parsed
    }

    /// Whether any of `names`, which spaces separate, was given.
    pub(crate) fn has(&self, names: &str) -> bool {
        self.options.iter().any(|(name, _)| list_has(names, name))
    }

    pub(crate) fn values(&self, names: &str) -> impl Iterator<Item = &Word> {
        self.options.iter().filter(move |(name, _)| list_has(names, name)).flat_map(|(_, v)| v)
    }
}
