//! What a team thought of findings: a file of one verdict a line, which merges by keeping both sides.

use std::collections::HashMap;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use harness_code::__private::{Bm25, Terms};
use serde::{Deserialize, Serialize};

use super::diff::Sign;
use super::files::{decode, read_regular};
use super::similarity::Similarity;
use super::state::{FORMAT, ID_CHARS, Record, State, StateStore, parse_versioned};
use super::{Change, Claim, ReviewError, Stats, Unit, one_line};

pub(super) const FILE: &str = ".harness/review/feedback.jsonl";
const MERGE_RULE: &str = "feedback.jsonl merge=union\n";
/// The latest verdicts that ranking learns from. A dismissal holds however old it is.
const MAX_RANKING_VERDICTS: usize = 2_000;
const EXAMPLES_OF_EACH: usize = 2;
const EXAMPLE_CHARS: usize = 300;
const REASON_CHARS: usize = 2_000;
const LEAST_ID_CHARS: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Accepted,
    Dismissed,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    format: u64,
    verdict: Verdict,
    /// In RFC 3339 and UTC, so that it sorts as text.
    time: String,
    #[serde(flatten)]
    record: Record,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    reason: String,
}

fn entries(bytes: &[u8]) -> Result<Vec<Entry>, ReviewError> {
    let is_entry = |line: &str| !line.trim().is_empty() && !line.starts_with(['<', '=', '>', '|']);
    let text = decode(bytes);
    let lines = (1..).zip(text.lines()).filter(|(_, line)| is_entry(line));
    lines.map(|(number, line)| parse_versioned(line, &format!("line {number} of {FILE}"))).collect()
}

fn entries_in(root: &Path) -> Result<Vec<Entry>, ReviewError> {
    match root.join(FILE).symlink_metadata().map(|_| read_regular(&root.join(FILE))) {
        Ok(bytes) => {
            entries(&bytes.map_err(|what| ReviewError::invalid(FILE, format!("is {what}")))?)
        }
        Err(_) => Ok(Vec::new()),
    }
}

/// The verdicts from before the change, and those of its own that were given on this machine.
pub(super) fn for_review(change: &Change, state: &State) -> Result<Verdicts, ReviewError> {
    let mut all = entries(&change.before(FILE.as_ref()).unwrap_or_default())?;
    if !state.local_verdicts.is_empty() {
        let is_local = |it: &Entry| {
            state.local_verdicts.iter().any(|(id, time)| *id == it.record.id && *time == it.time)
        };
        // Nothing that the change does to the file may stop its review.
        all.extend(entries_in(&change.root).unwrap_or_default().into_iter().filter(is_local));
    }
    Ok(Verdicts::of(all))
}

/// The latest verdict on each finding, the latest first.
pub(super) struct Verdicts {
    entries: Vec<Entry>,
    stats: Stats,
    index: Bm25<usize>,
}

impl Verdicts {
    fn of(mut all: Vec<Entry>) -> Self {
        all.sort_by(|a, b| a.time.cmp(&b.time));
        let latest: HashMap<_, _> =
            all.into_iter().map(|entry| (entry.record.id.clone(), entry)).collect();
        let mut entries: Vec<_> = latest.into_values().collect();
        entries.sort_by(|a, b| (&b.time, &b.record.id).cmp(&(&a.time, &a.record.id)));
        let mut index = Bm25::default();
        for (at, Entry { record, .. }) in entries.iter().enumerate().take(MAX_RANKING_VERDICTS) {
            let mut terms = Terms::of(&record.summary);
            record.sites.iter().for_each(|site| terms.add(&site.code, 1.0));
            index.insert(&terms, at);
        }
        let stats = Stats::of(
            entries.iter().map(|it| (&*it.record.category, it.verdict == Verdict::Accepted)),
        );
        Self { entries, stats, index }
    }

    fn with(&self, verdict: Verdict) -> impl Iterator<Item = &Record> {
        self.entries.iter().filter(move |entry| entry.verdict == verdict).map(|entry| &entry.record)
    }

    pub(super) fn accepted(&self) -> impl Iterator<Item = &Record> {
        self.with(Verdict::Accepted)
    }

    pub(super) fn dismissed(&self) -> impl Iterator<Item = &Record> {
        self.with(Verdict::Dismissed)
    }

    /// The summaries that ranking learns from, and whether each was accepted.
    pub(super) fn judged(&self) -> impl Iterator<Item = (&str, bool)> {
        let worded = self
            .entries
            .iter()
            .filter(|it| !it.record.summary.is_empty())
            .take(MAX_RANKING_VERDICTS);
        worded.map(|entry| (&*entry.record.summary, entry.verdict == Verdict::Accepted))
    }

    pub(super) fn feedback_score(&self, summary: &str, similarity: &Similarity) -> f32 {
        similarity.feedback_score(summary, self.judged())
    }

    /// Whether the team mostly dismisses the claim's category, and has accepted nothing like it.
    pub(super) fn mutes(&self, claim: &Claim, similarity: &Similarity) -> bool {
        let is_like = |record: &Record| {
            similarity.of(&claim.summary, &record.summary) >= similarity.thresholds().same_place
        };
        self.stats.categories.iter().any(|it| it.category == claim.category && it.is_muted)
            && !self.accepted().any(is_like)
    }

    /// A few findings of each verdict, on code like the unit's.
    pub(super) fn examples_for(&self, unit: &Unit) -> String {
        if self.entries.is_empty() {
            return String::new();
        }
        let changed: Vec<_> = unit
            .lines
            .iter()
            .filter(|line| line.sign != Sign::Same)
            .map(|line| &*line.text)
            .collect();
        let found = self.index.search(&Terms::of(&changed.join("\n")), 20);
        let mut lines = Vec::new();
        for (verdict, word) in [(Verdict::Accepted, "Accepted"), (Verdict::Dismissed, "Dismissed")]
        {
            let entries =
                found.iter().map(|(at, _)| &self.entries[**at]).filter(|it| it.verdict == verdict);
            for Entry { record, reason, .. } in entries.take(EXAMPLES_OF_EACH) {
                let why = if reason.is_empty() {
                    String::new()
                } else {
                    format!(" Why: {}", one_line(reason, EXAMPLE_CHARS))
                };
                lines.push(format!("- {word}: {}{why}", one_line(&record.summary, EXAMPLE_CHARS)));
            }
        }
        lines.join("\n")
    }
}

/// A team's verdicts on findings, in `.harness/review/feedback.jsonl`. Its methods block.
#[derive(Clone)]
pub struct Feedback {
    root: PathBuf,
    store: StateStore,
}

impl super::Reviewer {
    /// The feedback of the project in `root`, on the findings that this reviewer remembers.
    pub fn feedback(&self, root: impl Into<PathBuf>) -> Feedback {
        Feedback { root: root.into(), store: self.store.clone() }
    }
}

impl Feedback {
    /// Notes that a finding was right, and gives its summary. The start of an id is enough.
    pub fn accept(&self, id: &str) -> Result<String, ReviewError> {
        self.store_verdict(self.find(id)?, Verdict::Accepted, "")
    }

    /// Notes that a finding is not wanted, so that it is not shown again, and gives its summary.
    pub fn dismiss(&self, id: &str, reason: &str) -> Result<String, ReviewError> {
        self.store_verdict(self.find(id)?, Verdict::Dismissed, reason)
    }

    /// Dismisses a finding that another machine reported, by its whole id. With no wording known,
    /// this teaches later reviews nothing.
    pub fn dismiss_unseen(&self, id: &str, reason: &str) -> Result<String, ReviewError> {
        let is_whole =
            id.len() == ID_CHARS && id.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'));
        let record = match self.find(id) {
            Err(ReviewError::UnknownFinding { .. }) if is_whole => Record {
                id: id.into(),
                category: super::stats::UNKNOWN.into(),
                ..Record::default()
            },
            found => found?,
        };
        self.store_verdict(record, Verdict::Dismissed, reason)
    }

    /// What the verdicts add up to.
    pub fn stats(&self) -> Result<Stats, ReviewError> {
        Ok(Verdicts::of(entries_in(&self.root)?).stats)
    }

    fn find(&self, id: &str) -> Result<Record, ReviewError> {
        let judged = entries_in(&self.root)?.into_iter().map(|entry| entry.record);
        let start = id.trim().to_lowercase();
        let fits = |record: &Record| start.len() >= LEAST_ID_CHARS && record.id.starts_with(&start);
        let mut found: Vec<_> = judged.chain(self.store.read()?.reported).filter(fits).collect();
        let last = found.pop().filter(|last| found.iter().all(|other| other.id == last.id));
        last.ok_or_else(|| ReviewError::UnknownFinding { id: id.into() })
    }

    fn store_verdict(
        &self,
        record: Record,
        verdict: Verdict,
        reason: &str,
    ) -> Result<String, ReviewError> {
        if reason.chars().count() > REASON_CHARS {
            return Err(ReviewError::invalid(
                "the reason",
                format!("is over {REASON_CHARS} characters; shorten it"),
            ));
        }
        let time = humantime::format_rfc3339_micros(SystemTime::now()).to_string();
        let entry = Entry { format: FORMAT, verdict, time, record, reason: reason.trim().into() };
        let file = self.root.join(FILE);
        self.append(&file, &entry).map_err(ReviewError::file(&file))?;
        self.store.update(|state| state.local_verdicts.push((entry.record.id, entry.time)))?;
        Ok(entry.record.summary)
    }

    fn append(&self, file: &Path, entry: &Entry) -> io::Result<()> {
        // A change could make any of these a link to a file outside the project.
        if Path::new(FILE).ancestors().take(3).any(|path| self.root.join(path).is_symlink()) {
            return Err(io::Error::other(
                "it is behind a link, which feedback is not written through",
            ));
        }
        fs::create_dir_all(file.parent().unwrap_or(file))?;
        match OpenOptions::new()
            .write(true)
            .create_new(true)
            .open(file.with_file_name(".gitattributes"))
        {
            Ok(mut attributes) => attributes.write_all(MERGE_RULE.as_bytes())?,
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            Err(error) => return Err(error),
        }
        let line = serde_json::to_string(entry)? + "\n";
        let before = fs::read(file).unwrap_or_default();
        let text = decode(&before);
        let gap = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
        match text.as_bytes() == before {
            true => OpenOptions::new()
                .create(true)
                .append(true)
                .open(file)?
                .write_all([gap, &line].concat().as_bytes()),
            // An editor saved it in another encoding, which a line in UTF-8 cannot follow.
            false => fs::write(file, [&text, gap, &line].concat()),
        }
    }
}

impl std::fmt::Debug for Feedback {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Feedback").field("root", &self.root).finish_non_exhaustive()
    }
}
