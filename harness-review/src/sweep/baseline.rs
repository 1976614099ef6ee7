//! The findings that a project has accepted for now.
//!
//! An entry has no line number, and answers for one finding only: a further copy of known garbage is new.

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Finding, Kind, Report, SweepError};

const FORMAT: u64 = 1;
const KEY: &str = "sweep_baseline";
const MAX_BYTES: u64 = 256 << 20;

/// Findings that are known, so that a sweep reports only the others. It still knows them when their lines move.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Baseline(Vec<Entry>);

/// A finding, or one copy of a duplicate.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Entry {
    kind: Kind,
    path: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    copy: Option<String>,
    subject: Vec<String>,
}

/// Whether a text is a baseline or a report, which names what is unused without using it.
pub(super) fn is_sweep_output(text: &str) -> bool {
    let first_key = text.trim_start().strip_prefix('{').and_then(|rest| rest.split('"').nth(1));
    matches!(first_key, Some(KEY | "findings"))
}

impl Report {
    /// A baseline that knows all its findings, new and known.
    pub fn to_baseline(&self) -> Baseline {
        Baseline::of(self.findings.iter().chain(&self.known))
    }
}

impl Baseline {
    pub(super) fn of<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Self {
        let mut entries: Vec<_> = findings.into_iter().flat_map(Entry::all).collect();
        entries.sort();
        Self(entries)
    }

    /// Reads one that [`save`](Self::save) wrote.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, SweepError> {
        let path = path.as_ref();
        let refuse = |problem: String| SweepError::Baseline { path: path.into(), problem };
        let damaged =
            |error| refuse(format!("{error}; write it again with `harness sweep --save`"));
        let metadata = path.metadata().map_err(SweepError::file(path))?;
        if !metadata.is_file() || metadata.len() > MAX_BYTES {
            return Err(refuse("it is not a regular file of at most 256 MiB".into()));
        }
        let bytes = std::fs::read(path).map_err(SweepError::file(path))?;
        let mut stored: serde_json::Value =
            serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0)
                .map_err(|error| damaged(error.to_string()))?;
        match stored[KEY].as_u64() {
            Some(FORMAT) => serde_json::from_value(stored["known"].take())
                .map(Self)
                .map_err(|error| damaged(error.to_string())),
            Some(later) => Err(refuse(format!(
                "it is in format {later}, and this release reads format {FORMAT}; upgrade harness"
            ))),
            None => Err(damaged(format!("it has no `{KEY}`"))),
        }
    }

    /// Writes it as JSON, sorted and with an entry on each line, so that it merges well.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), SweepError> {
        let write = || {
            let mut text = format!("{{\"{KEY}\": {FORMAT}, \"known\": [").into_bytes();
            for (entry, index) in self.0.iter().zip(0..) {
                writeln!(text, "{}", if index == 0 { "" } else { "," })?;
                serde_json::to_writer(&mut text, entry)?;
            }
            text.extend(b"\n]}\n");
            std::fs::write(&path, text)
        };
        write().map_err(SweepError::file(path.as_ref()))
    }

    /// Those that it lacks, and those that it has.
    pub(super) fn split_new_and_known(
        &self,
        findings: Vec<Finding>,
    ) -> (Vec<Finding>, Vec<Finding>) {
        let mut by_subject: HashMap<_, Vec<usize>> = HashMap::new();
        for (at, entry) in self.0.iter().enumerate() {
            entry.subject.iter().for_each(|part| by_subject.entry(part).or_default().push(at));
        }
        let mut is_taken = vec![false; self.0.len()];
        let mut open: Vec<_> = findings.iter().map(Entry::all).collect();
        // Loose matches take only the entries that exact ones leave.
        for fits in [Entry::eq, Entry::resembles] {
            for entries in &mut open {
                entries.retain(|entry| {
                    let mut near =
                        entry.subject.iter().filter_map(|part| by_subject.get(part)).flatten();
                    let found = near.find(|at| !is_taken[**at] && fits(entry, &self.0[**at]));
                    // A tangle of imports may fall into several.
                    found.map(|at| is_taken[*at] = entry.kind != Kind::Cycle).is_none()
                });
            }
        }
        let mut open = open.iter();
        findings.into_iter().partition(|_| open.next().is_some_and(|entries| !entries.is_empty()))
    }
}

impl Entry {
    fn all(finding: &Finding) -> Vec<Self> {
        let Finding { kind, path, subject, .. } = finding;
        let entry = |copy, subject| Self { kind: *kind, path: path.clone(), copy, subject };
        if *kind != Kind::Duplicate {
            return vec![entry(None, subject.clone())];
        }
        let marks = subject.iter().map(|marks| marks.split(' ').map(String::from).collect());
        finding
            .others
            .iter()
            .zip(marks)
            .map(|(it, marks)| entry(Some(it.path.clone()), marks))
            .collect()
    }

    /// A known cycle may shrink. A known duplicate may change a little, and one side of it may change its file.
    fn resembles(&self, known: &Self) -> bool {
        let shared = || self.subject.iter().filter(|part| known.subject.contains(part)).count();
        let files = |entry: &Self| [Some(entry.path.clone()), entry.copy.clone()];
        self.kind == known.kind
            && match self.kind {
                Kind::Cycle => shared() == self.subject.len(),
                Kind::Duplicate => {
                    shared() * 2 >= self.subject.len()
                        && files(self).iter().any(|file| files(known).contains(file))
                }
                _ => false,
            }
    }
}
