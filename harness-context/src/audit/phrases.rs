//! Matches whole words and phrases, whatever their case and the punctuation between them.

/// Its words in lower case. A character of a script that has no spaces counts as one.
pub(super) fn words(text: &str) -> Vec<String> {
    let (mut words, mut is_open) = (Vec::<String>::new(), false);
    for c in text.chars() {
        let joins = c.is_alphanumeric() && c < '\u{2e80}';
        match words.last_mut().filter(|_| is_open && joins) {
            Some(word) => word.extend(c.to_lowercase()),
            None if c.is_alphanumeric() => words.push(c.to_lowercase().collect()),
            None => {}
        }
        is_open = joins;
    }
    words
}

/// Words with a space on each side of each, to be searched for whole phrases.
pub(super) struct Phrases(String);

impl Phrases {
    pub(super) fn of(text: &str) -> Self {
        Self(format!(" {} ", words(text).join(" ")))
    }

    /// The first of `phrases`, which commas separate, that it has.
    pub(super) fn find(&self, phrases: &'static str) -> Option<&'static str> {
        phrases.split(',').find(|phrase| self.0.contains(&Self::of(phrase).0))
    }

    /// The same, if none of `negations` comes before it.
    pub(super) fn find_unless_after(
        &self,
        phrases: &'static str,
        negations: &str,
    ) -> Option<&'static str> {
        let place = |phrase| self.0.find(&Self::of(phrase).0);
        let negated_from = negations.split(',').filter_map(place).min().unwrap_or(usize::MAX);
        phrases.split(',').find(|phrase| place(phrase).is_some_and(|at| at < negated_from))
    }

    pub(super) fn starts_with(&self, phrases: &str) -> bool {
        phrases.split(',').any(|phrase| self.0.starts_with(&Self::of(phrase).0))
    }
}
