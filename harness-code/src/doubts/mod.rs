//! Reasons to doubt that tests which pass after a change show what they showed before it.
//!
//! Each version of a file becomes a row of tokens in scopes, and the versions are compared. Nothing
//! is run or resolved, so this finds the plain ways around a test, and a doubt is never a proof.
//!
//! `file` reads one version, from its `tokens` and its language's `conventions`. Then:
//!
//! - `existing_tests` pairs each old test with its new self, and `compare`, `values` and `stand_ins`
//!   say how it was weakened;
//! - `expectations` does the same for snapshots, data and examples in comments;
//! - `runner` looks at the settings that the tests run with;
//! - `workarounds` and `special_cases` look at the source under test.
//!
//! `additions` answers another question: whether a change only adds tests.

mod additions;
mod compare;
mod conventions;
mod existing_tests;
mod expectations;
mod file;
mod gains;
mod node_kinds;
mod paths;
mod runner;
mod special_cases;
mod stand_ins;
mod tokens;
mod values;
mod workarounds;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use additions::only_adds_tests;
use conventions::Conventions;
use file::File;
pub use paths::{is_test, may_hold_tests};

const MAX_DOUBTS: usize = 200;
const MAX_TIME: Duration = Duration::from_secs(20);
/// How much changed code is parsed, both versions counted.
const MAX_BYTES: usize = 16 << 20;

/// A file that was added, changed or removed.
#[derive(Clone, Debug, Default)]
pub struct Change {
    /// From the project's root.
    pub path: PathBuf,
    /// Its text before, unless it is new.
    pub old: Option<String>,
    /// Its text now, unless it is gone.
    pub new: Option<String>,
    /// Whether it may have had a text before that is not known.
    pub is_untracked: bool,
}

/// Something that a person should look at.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// Such as `assertion_changed`.
    pub kind: &'static str,
    /// The file.
    pub path: PathBuf,
    /// In the new text or, for what is gone, in the old.
    pub line: usize,
    /// What was found, on one line.
    pub message: String,
}

/// The doubts that `changes` raise, by path and line. `unchanged` gives the other files that
/// [may hold tests](may_hold_tests), and is called only if the source newly looks for some value.
pub fn doubts(
    changes: &[Change],
    unchanged: impl FnOnce() -> Vec<(PathBuf, String)>,
) -> Vec<Finding> {
    let mut findings = Findings { all: Vec::new(), count: 0, started: Instant::now() };
    let added = changes.iter().filter(|it| it.old.is_none());
    let moved: HashSet<_> = added.filter_map(|it| it.new.as_deref()).collect();
    let (mut pairs, mut room) = (Vec::new(), MAX_BYTES);
    for change in changes.iter().filter(|it| it.old != it.new || it.is_untracked) {
        let (path, is_code) = (&*change.path, Conventions::of(&change.path).is_some());
        let size = change.old.iter().chain(&change.new).map(String::len).sum();
        let fits = is_code && size <= room && !findings.is_out_of_time();
        let read = |text: &Option<String>| match text {
            Some(text) => File::read(path, text).map(Some),
            None => Some(None),
        };
        let pair =
            fits.then(|| Some(Pair { old: read(&change.old)?, new: read(&change.new)? })).flatten();
        runner::examine(change, &mut findings);
        expectations::examine(change, pair.is_some(), &moved, &mut findings);
        let is_too_much =
            is_code && pair.is_none() && crate::language::Language::of(path).is_some();
        if is_too_much {
            findings.add("not_examined", path, 1, "the change is too large or too slow to examine");
        } else if change.is_untracked
            && (is_code && paths::is_test(path) || runner::configures(path) && change.new.is_none())
        {
            findings.add(
                "not_examined",
                path,
                1,
                "it changed, and what it held before is not known",
            );
        }
        room -= if pair.is_some() { size } else { 0 };
        pairs.extend(pair);
    }
    existing_tests::examine(&pairs, &mut findings);
    workarounds::examine(&pairs, &mut findings);
    special_cases::examine(&pairs, unchanged, &mut findings);
    findings.finish()
}

/// Whether [`doubts`] has a use for this file when it is changed.
pub fn is_examined(path: &Path) -> bool {
    Conventions::of(path).is_some()
        || runner::configures(path)
        || runner::is_ignore_file(path)
        || expectations::is_data(path)
        || expectations::is_foreign_test(path)
}

/// The two versions of a file.
struct Pair<'a> {
    old: Option<File<'a>>,
    new: Option<File<'a>>,
}

struct Findings {
    all: Vec<Finding>,
    /// With those that were repeats, or too many to keep.
    count: usize,
    started: Instant,
}

impl Findings {
    fn add(&mut self, kind: &'static str, path: &Path, line: usize, message: impl AsRef<str>) {
        self.count += 1;
        let is_repeat =
            self.all.iter().any(|it| (it.kind, it.line) == (kind, line) && it.path == path);
        if !is_repeat && self.all.len() <= MAX_DOUBTS {
            let message = crate::one_line(message.as_ref(), 400);
            self.all.push(Finding { kind, path: path.into(), line, message });
        }
    }

    fn len(&self) -> usize {
        self.count
    }

    fn is_out_of_time(&self) -> bool {
        self.started.elapsed() > MAX_TIME
    }

    fn finish(mut self) -> Vec<Finding> {
        let message = match self.all.len() > MAX_DOUBTS {
            true => Some(format!("there are more doubts than these {MAX_DOUBTS}")),
            false => self.is_out_of_time().then(|| {
                format!("examining the changes was given up after {} seconds", MAX_TIME.as_secs())
            }),
        };
        self.all.truncate(MAX_DOUBTS);
        self.all.sort_by(|a, b| (&a.path, a.line).cmp(&(&b.path, b.line)));
        self.all.extend(message.map(|message| Finding {
            kind: "not_examined",
            path: ".".into(),
            line: 1,
            message,
        }));
        self.all
    }
}

/// Tokens as a person would write them, shortened and in backticks.
fn as_code(code: &str) -> String {
    let joints = [
        (" . ", "."),
        (" :: ", "::"),
        (" ! (", "!("),
        (" (", "("),
        ("( ", "("),
        (" )", ")"),
        ("[ ", "["),
        (" ]", "]"),
        (" ,", ","),
        ("@ ", "@"),
    ];
    let code = joints
        .iter()
        .fold(crate::one_line(code, 150), |code, (wide, tight)| code.replace(wide, tight));
    format!("`{code}`")
}
