//! Puts marks in place of the text that belongs to one machine or one run, and takes them out
//! again.

use std::collections::HashSet;
use std::sync::LazyLock;

use harness_core::model::Request;
use regex::{Captures, Regex};
use serde_json::Value;

use super::keys::Keys;
use super::parts::map_text;

const OPENING: &str = "<<tape:";
/// Stands for an [`OPENING`] that was in the text itself.
const ESCAPED: &str = "<<tape::";
const FOLDER: &str = "<<tape:folder>>";
const SESSION: &str = "<<tape:session>>";
pub(super) const KEY: &str = "<<tape:key>>";

static UUID: LazyLock<Regex> =
    LazyLock::new(|| pattern("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"));
static MARK: LazyLock<Regex> = LazyLock::new(|| pattern(&[ESCAPED, FOLDER, SESSION].join("|")));

pub(super) fn pattern(fixed: &str) -> Regex {
    Regex::new(fixed).expect("a fixed pattern is valid")
}

/// The text that belongs to this machine or this run, as far as the requests have shown it.
pub(super) struct LocalValues {
    pub(super) keys: Keys,
    /// The random ids of the sessions. One that a user chose is the same in every run.
    sessions: HashSet<String>,
}

/// Swaps those values for marks, and back, in the parts of one request.
pub(super) struct Marker<'a> {
    locals: &'a LocalValues,
    folder: Option<&'a str>,
    session: Option<&'a str>,
}

impl LocalValues {
    pub(super) fn new() -> Self {
        Self { keys: Keys::from_environment(), sessions: HashSet::new() }
    }

    pub(super) fn marker_for<'a>(&'a mut self, request: &'a Request) -> Marker<'a> {
        let run = request.run();
        let session = UUID.find(run.session().id().as_str()).map(|id| id.as_str());
        self.sessions.extend(session.map(str::to_owned));
        self.keys.add_from(request);
        let folder = run.workspace().ok().and_then(|workspace| workspace.root().to_str());
        Marker { locals: self, folder: folder.filter(|folder| *folder != "/"), session }
    }
}

impl Marker<'_> {
    pub(super) fn mark(&self, part: Value) -> Value {
        map_text(part, &mut |text| self.mark_text(&text))
    }

    pub(super) fn mark_text(&self, text: &str) -> String {
        let mut text = text.replace(OPENING, ESCAPED);
        text = self.locals.keys.iter().fold(text, |text, key| text.replace(key, KEY));
        if let Some(folder) = self.folder {
            text = mark_folder(&text, folder);
        }
        let mark = |id: &Captures<'_>| match self.locals.sessions.contains(&id[0]) {
            true => SESSION.to_owned(),
            false => id[0].to_owned(),
        };
        UUID.replace_all(&text, mark).into_owned()
    }

    /// A key's mark stays, as the key is gone.
    pub(super) fn unmark(&self, part: Value) -> Value {
        map_text(part, &mut |text| self.unmark_text(&text))
    }

    pub(super) fn unmark_text(&self, text: &str) -> String {
        let local = |mark: &Captures<'_>| match &mark[0] {
            FOLDER => self.folder.unwrap_or_default(),
            SESSION => self.session.unwrap_or(SESSION),
            _ => OPENING,
        };
        MARK.replace_all(text, local).into_owned()
    }
}

/// `/app` is the folder in `cd /app/src`, but not in `src/app` or `/apple`.
fn mark_folder(text: &str, folder: &str) -> String {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    // Output that quotes text has `\n` before a path, and a compiler has `-I`.
    let follows_a_name = |before: &str| {
        let word = before.trim_end_matches(is_in_name);
        let is_escape = word.ends_with('\\') && before.len() - word.len() == 1;
        let is_option = before[word.len()..].starts_with('-');
        before.ends_with('.') || (word.len() < before.len() && !is_escape && !is_option)
    };
    let (mut marked, mut done) = (String::with_capacity(text.len()), 0);
    for (at, _) in text.match_indices(folder) {
        let after = &text[at + folder.len()..];
        let goes_on = after.strip_prefix('.').unwrap_or(after).starts_with(is_in_name);
        if !goes_on && !follows_a_name(&text[..at]) {
            marked.extend([&text[done..at], FOLDER]);
            done = at + folder.len();
        }
    }
    marked + &text[done..]
}
