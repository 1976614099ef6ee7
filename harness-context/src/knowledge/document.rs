//! A text as the model is given it.

use std::path::PathBuf;

use xxhash_rust::xxh3::Xxh3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tag {
    Instructions,
    Rule,
    Skills,
    Memory,
}

#[derive(Clone, Debug)]
pub(crate) struct Document {
    pub(crate) tag: Tag,
    /// What the model is told that it is from.
    pub(crate) name: String,
    /// Its file, as that is shown.
    pub(crate) path: Option<PathBuf>,
    pub(crate) text: String,
    /// Of its words, so that spacing does not make one text two.
    pub(crate) hash: String,
}

impl Document {
    pub(crate) fn new(tag: Tag, name: impl Into<String>, text: impl AsRef<str>) -> Self {
        let text = text.as_ref().trim_start_matches('\n').trim_end().to_owned();
        let mut hash = Xxh3::new();
        for word in text.split_ascii_whitespace() {
            hash.update(word.as_bytes());
            hash.update(b" ");
        }
        Self { tag, name: name.into(), path: None, text, hash: format!("{:016x}", hash.digest()) }
    }

    pub(crate) fn of_file(tag: Tag, shown: PathBuf, text: impl AsRef<str>) -> Self {
        let document = Self::new(tag, shown.to_string_lossy(), text);
        Self { path: Some(shown), ..document }
    }

    fn tag(&self) -> &'static str {
        match self.tag {
            Tag::Instructions => "instructions",
            Tag::Rule => "rule",
            Tag::Skills => "skills",
            Tag::Memory => "memory",
        }
    }

    fn opening(&self) -> String {
        match self.tag {
            Tag::Skills => "<skills>".into(),
            _ => format!("<{} from={:?}>", self.tag(), self.name),
        }
    }

    pub(crate) fn render(&self) -> String {
        format!("{}\n{}\n</{}>", self.opening(), self.text, self.tag())
    }
}

pub(super) fn render_all<'a>(documents: impl IntoIterator<Item = &'a Document>) -> String {
    documents.into_iter().map(Document::render).collect::<Vec<_>>().join("\n")
}
