//! Looking ahead in a text that may not all have come.

/// The text from some place on.
#[derive(Clone, Copy)]
pub(super) struct Lookahead<'a> {
    pub(super) text: &'a str,
    /// Nothing more will come.
    pub(super) is_all: bool,
}

/// What must come before a question can be answered.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum MissingText {
    More,
    All,
}

/// An answer about the text, or else what must still come before there can be one.
pub(super) type Decided<T> = Result<T, MissingText>;

impl<'a> Lookahead<'a> {
    pub(super) fn starts_with(self, start: &str) -> Decided<bool> {
        if !self.is_all && self.text.len() < start.len() && start.starts_with(self.text) {
            return Err(MissingText::More);
        }
        Ok(self.text.starts_with(start))
    }

    /// What follows the first of `starts` that the text starts with.
    pub(super) fn after_any(self, starts: &[&str]) -> Decided<Option<Self>> {
        let first = self.text.as_bytes().first();
        // Ordinary text differs from all of them in its first byte.
        for start in
            starts.iter().filter(|start| first.is_none() || first == start.as_bytes().first())
        {
            if self.starts_with(start)? {
                return Ok(Some(self.skip(start.len())));
            }
        }
        Ok(None)
    }

    pub(super) fn skip(self, bytes: usize) -> Self {
        Self { text: &self.text[bytes..], ..self }
    }

    /// Skips up to `most` of the ASCII characters that `belongs` holds for.
    pub(super) fn skip_while(self, most: usize, belongs: impl Fn(u8) -> bool) -> Decided<Self> {
        let count = self.text.bytes().take(most).take_while(|&byte| belongs(byte)).count();
        let may_go_on = count == self.text.len() && count < most && !self.is_all;
        if may_go_on { Err(MissingText::More) } else { Ok(self.skip(count)) }
    }

    pub(super) fn skip_space(self) -> Decided<Self> {
        self.skip_while(256, |byte| byte.is_ascii_whitespace())
    }

    pub(super) fn next_char(self) -> Decided<Option<char>> {
        if self.text.is_empty() && !self.is_all {
            Err(MissingText::More)
        } else {
            Ok(self.text.chars().next())
        }
    }

    pub(super) fn all(self) -> Decided<&'a str> {
        if self.is_all { Ok(self.text) } else { Err(MissingText::All) }
    }

    /// The text from here up to `later`.
    pub(super) fn until(self, later: Self) -> &'a str {
        &self.text[..self.text.len() - later.text.len()]
    }
}
