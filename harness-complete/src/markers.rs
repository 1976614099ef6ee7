//! Keeps a marker that occurs in source text from acting as one.
//!
//! Servers find markers anywhere in a prompt, and have no way to quote one. So a space of no width
//! goes after its first character, and comes out again if the model copies it.

use crate::Prompt;

#[derive(Clone, Debug)]
pub(crate) struct Markers(Vec<String>);

impl Markers {
    pub(crate) fn new(markers: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(markers.into_iter().map(Into::into).collect())
    }

    pub(crate) fn escape(&self, prompt: &Prompt) -> Prompt {
        let mut prompt = prompt.clone();
        let Prompt { path, project, prefix, suffix, snippets } = &mut prompt;
        let others = snippets.iter_mut().flat_map(|it| [&mut it.path, &mut it.text]);
        for text in [path, project, prefix, suffix].into_iter().chain(others) {
            for marker in &self.0 {
                if text.contains(marker) {
                    *text = text.replace(marker, &escaped(marker));
                }
            }
        }
        prompt
    }

    /// An answer up to its first marker, for a server that did not stop there.
    pub(crate) fn cut<'a>(&self, answer: &'a str) -> &'a str {
        &answer
            [..self.0.iter().filter_map(|marker| answer.find(marker)).min().unwrap_or(answer.len())]
    }

    pub(crate) fn unescape(&self, answer: &str) -> String {
        self.0
            .iter()
            .fold(answer.into(), |text: String, marker| text.replace(&escaped(marker), marker))
    }
}

fn escaped(marker: &str) -> String {
    let (first, rest) = marker.split_at(marker.ceil_char_boundary(1));
    format!("{first}\u{200b}{rest}")
}
