//! Text that may differ between a recording and its replay.

use std::sync::LazyLock;

use harness_core::tool::READ_RESULT;
use regex::{Captures, NoExpand, Regex};
use serde_json::Value;

use super::TapeError;
use super::parts::{map_text, paging_ids};
use super::portable::pattern;

const MASKED: &str = "<<tape:masked>>";

/// Where the loop names a result that it cut or cleared.
static KEPT_AS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(r#"(\[{READ_RESULT} |{READ_RESULT} with \{{"id":")([0-9A-Za-z._-]+)"#))
});

#[derive(Debug, Default)]
pub(super) struct Masks(Vec<Regex>);

impl Masks {
    /// Those of `patterns` that are not `already` in use.
    pub(super) fn new(
        patterns: impl IntoIterator<Item = impl AsRef<str>>,
        already: &[String],
    ) -> Result<Self, TapeError> {
        let compile = |pattern: &str| {
            let refuse = |problem| TapeError::Mask { pattern: pattern.into(), problem };
            match Regex::new(pattern) {
                Ok(mask) if mask.is_match("") => {
                    Err(refuse("matches empty text; make it match a character at least".into()))
                }
                Ok(mask) => Ok(mask),
                Err(error) => {
                    let error = error.to_string();
                    let cause = error.rsplit("error: ").next().unwrap_or_default();
                    Err(refuse(format!("is not a regular expression: {cause}")))
                }
            }
        };
        let is_new = |pattern: &str| already.iter().all(|known| known != pattern);
        let patterns = patterns.into_iter().filter(|pattern| is_new(pattern.as_ref()));
        patterns.map(|pattern| compile(pattern.as_ref())).collect::<Result<_, _>>().map(Self)
    }

    pub(super) fn patterns(&self) -> Vec<String> {
        self.0.iter().map(|mask| mask.as_str().to_owned()).collect()
    }

    pub(super) fn apply(&self, part: Value) -> Value {
        let hide = |text: String, mask: &Regex| mask.replace_all(&text, NoExpand(MASKED)).into();
        map_text(part, &mut |text| self.0.iter().fold(text, hide))
    }
}

/// Takes out the ids that results are paged by, and gives them in order. They are positions in the
/// session's log, which a retry or a hook's entry moves.
pub(super) fn without_paging_ids(mut part: Value) -> (Value, Vec<String>) {
    paging_ids(&mut part).for_each(|id| *id = Value::Null);
    let mut ids = Vec::new();
    let mut take = |found: &Captures<'_>| {
        ids.push(found[2].to_owned());
        format!("{}{MASKED}", &found[1])
    };
    (map_text(part, &mut |text| KEPT_AS.replace_all(&text, &mut take).into_owned()), ids)
}
