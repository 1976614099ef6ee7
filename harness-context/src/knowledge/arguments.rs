//! A skill's text with its arguments filled in. They stay text: they add no command, and no syntax
//! to one.

use std::cell::Cell;

use super::Skill;
use super::quoting::{Place, is_plain, place_after, quoted, requoted};

const MAX_PLACES: usize = 1_000;
const MAX_FILLED_BYTES: usize = 16 << 20;
/// Bash takes none that is longer, and each place in one is found by reading all before it.
const MAX_COMMAND_BYTES: usize = 128 << 10;

pub(super) struct Arguments<'a> {
    skill: &'a Skill,
    raw: &'a str,
    words: Vec<String>,
    /// By their names without `CLAUDE_` or `CODEBUDDY_`.
    variables: Vec<(&'static str, String)>,
    were_used: Cell<bool>,
    /// The places that have been filled, and the bytes that went into them.
    filled: Cell<(usize, usize)>,
}

pub(super) enum FillError {
    TooLarge,
    /// An argument has syntax in it, and goes where quotes do not keep it text.
    Unquotable,
}

enum Filling<'a> {
    All,
    One(&'a str),
}

impl<'a> Arguments<'a> {
    pub(super) fn new(
        skill: &'a Skill,
        raw: &'a str,
        mut variables: Vec<(&'static str, String)>,
    ) -> Self {
        variables.extend(skill.folders());
        Self {
            skill,
            raw,
            words: words(raw),
            variables,
            were_used: Cell::new(false),
            filled: Cell::default(),
        }
    }

    /// The arguments, if there are some and nothing that was filled had a place for them.
    pub(super) fn unused(&self) -> Option<&str> {
        Some(self.raw).filter(|raw| !raw.is_empty() && !self.were_used.get())
    }

    pub(super) fn fill_text(&self, text: &str) -> Result<String, FillError> {
        self.fill(text, usize::MAX, |_, filling| match filling {
            Filling::All => self.raw.into(),
            Filling::One(word) => word.into(),
        })
    }

    pub(super) fn fill_command(&self, line: &str) -> Result<String, FillError> {
        let is_safe = Cell::new(true);
        let filled = self.fill(line, MAX_COMMAND_BYTES, |before, filling| {
            let text = match filling {
                Filling::All => self.raw,
                Filling::One(word) => word,
            };
            match (place_after(before), filling) {
                (Place::Bare, Filling::All) => {
                    self.words.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ")
                }
                (Place::Bare, _) => quoted(text),
                (Place::Quoted(quote), _) => requoted(text, quote),
                (Place::Comment, _) => String::new(),
                (Place::Unknown, _) => {
                    is_safe.set(
                        is_safe.get()
                            && text.split(' ').filter(|word| !word.is_empty()).all(is_plain),
                    );
                    text.into()
                }
            }
        })?;
        is_safe.get().then_some(filled).ok_or(FillError::Unquotable)
    }

    fn fill(
        &self,
        mut text: &str,
        most: usize,
        spell: impl Fn(&str, Filling<'_>) -> String,
    ) -> Result<String, FillError> {
        let mut filled = String::with_capacity(text.len());
        while let Some((before, after)) = text.split_once('$') {
            let is_escaped = before.ends_with('\\')
                && (after.starts_with(|c: char| c.is_ascii_digit())
                    || after.starts_with("ARGUMENTS"));
            filled.push_str(&before[..before.len() - usize::from(is_escaped)]);
            let (value, rest) = match (!is_escaped).then(|| self.placeholder(after)).flatten() {
                Some((filling, rest)) => (self.counted(spell(&filled, filling))?, rest),
                None => ("$".into(), after),
            };
            filled.push_str(&value);
            if filled.len() > most {
                return Err(FillError::TooLarge);
            }
            text = rest;
        }
        Ok(filled + text)
    }

    fn counted(&self, value: String) -> Result<String, FillError> {
        let (places, bytes) = self.filled.get();
        self.filled.set((places + 1, bytes + value.len()));
        let fits = places < MAX_PLACES && bytes + value.len() <= MAX_FILLED_BYTES;
        fits.then_some(value).ok_or(FillError::TooLarge)
    }

    /// What the text after a `$` stands for, and the text after that.
    fn placeholder<'t>(&self, text: &'t str) -> Option<(Filling<'_>, &'t str)> {
        if let Some((name, rest)) = text.strip_prefix('{').and_then(|text| text.split_once('}')) {
            let name = name.strip_prefix("CLAUDE_").or(name.strip_prefix("CODEBUDDY_"))?;
            let (_, value) = self.variables.iter().find(|(known, _)| *known == name)?;
            return Some((Filling::One(value), rest));
        }
        let is_number = text.starts_with(|c: char| c.is_ascii_digit());
        let continues =
            |c: char| c.is_ascii_digit() || !is_number && (c.is_ascii_alphabetic() || c == '_');
        let (name, rest) = text.split_at(text.find(|c| !continues(c)).unwrap_or(text.len()));
        let word = |index: usize| self.words.get(index).map(|word| Filling::One(word));
        let indexed = rest.strip_prefix('[').and_then(|rest| rest.split_once(']'));
        let found =
            match (name, indexed.and_then(|(index, rest)| Some((index.parse().ok()?, rest)))) {
                ("ARGUMENTS", Some((index, rest))) => (word(index)?, rest),
                ("ARGUMENTS", None) => (Filling::All, rest),
                _ if is_number && is_a_price(rest) => return None,
                _ if is_number => {
                    (word(name.parse::<usize>().ok()?.checked_sub(self.skill.counts_from)?)?, rest)
                }
                _ => {
                    let index = self.skill.argument_names.iter().position(|known| known == name)?;
                    (word(index).unwrap_or(Filling::One("")), rest)
                }
            };
        self.were_used.set(true);
        Some(found)
    }
}

/// Whether what follows a number makes it an amount, as in `$0.50`, `$1,200` and `$2M`.
fn is_a_price(rest: &str) -> bool {
    let word = rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
    rest.strip_prefix(['.', ',']).is_some_and(|it| it.starts_with(|c: char| c.is_ascii_digit()))
        || ["k", "K", "m", "M", "B", "bn"].contains(&word)
}

/// Splits at spaces outside quotes. Only a quote that starts a word and is closed counts, as "don't"
/// is a word.
fn words(raw: &str) -> Vec<String> {
    let (mut words, mut rest) = (Vec::new(), raw.trim_start());
    while let Some(first) = rest.chars().next() {
        let in_quotes = "\"'".contains(first).then(|| rest[1..].split_once(first)).flatten();
        let (word, after) =
            in_quotes.or_else(|| rest.split_once(char::is_whitespace)).unwrap_or((rest, ""));
        words.push(word.into());
        rest = after.trim_start();
    }
    words
}
