//! The requests that a store is given, and the records that it keeps.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::{FORMAT, Records};
use crate::{SessionId, unix_millis};

/// One entry of a log.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Record {
    /// Its place, counted from 0. A position that is missing from a log marks a lost record.
    pub position: u64,
    /// Whether reading can start here.
    pub checkpoint: bool,
    /// The entry: a JSON object with no line break or other control character in it.
    pub json: String,
}

impl Record {
    /// A record, as it was given to [`Lease::append`](super::Lease::append).
    pub fn new(position: u64, checkpoint: bool, json: impl Into<String>) -> Self {
        Self { position, checkpoint, json: json.into() }
    }
}

/// What is fixed when a session is created. A store must give all of it back, which keeping it as
/// JSON ensures.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SessionInfo {
    /// The version of the log's format.
    pub format: u32,
    /// The session's id.
    pub id: SessionId,
    /// Who may open it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// Labels to list it by.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// The session that it is a fork of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub forked_from: Option<SessionId>,
    /// If it is a subagent's, the session whose run started that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<SessionId>,
    /// When it was created, in milliseconds since 1970.
    pub created_ms: u64,
}

impl SessionInfo {
    /// A session created now, with no owner.
    pub fn new(id: SessionId) -> Self {
        Self {
            format: FORMAT,
            id,
            owner: None,
            labels: BTreeMap::new(),
            forked_from: None,
            parent: None,
            created_ms: unix_millis(),
        }
    }
}

/// A session, as a store lists it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StoredSession {
    /// What it was created with.
    pub info: SessionInfo,
    /// When it was last appended to.
    pub updated: SystemTime,
}

impl StoredSession {
    /// A session that was last appended to at `updated`.
    pub fn new(info: SessionInfo, updated: SystemTime) -> Self {
        Self { info, updated }
    }
}

/// Where a leased log stands.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Head {
    /// What the session was created with.
    pub info: SessionInfo,
    /// The position of the next record. When the log ends in damage that may have held a record,
    /// this skips a position, so that the loss stays visible.
    pub next: u64,
    /// The position of the last checkpoint.
    pub checkpoint: Option<u64>,
    /// A sentence for each damaged place that opening found.
    pub damage: Vec<String>,
}

impl Head {
    /// The head of an undamaged log.
    pub fn new(info: SessionInfo, next: u64, checkpoint: Option<u64>) -> Self {
        Self { info, next, checkpoint, damage: Vec::new() }
    }
}

/// Asks for a session's lease.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OpenRequest {
    /// Its id, and what to create it with. An existing session keeps its own.
    pub info: SessionInfo,
    /// Whether it may exist, or be created.
    pub mode: OpenMode,
}

impl OpenRequest {
    /// Asks for the session `info.id`.
    pub fn new(info: SessionInfo, mode: OpenMode) -> Self {
        Self { info, mode }
    }
}

/// Whether a session may exist, or be created. These three are all that there can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OpenMode {
    /// It must exist.
    Existing,
    /// It must not exist.
    New,
    /// It is created if it does not exist.
    Either,
}

/// Records to add, at consecutive positions.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Append {
    /// The records.
    pub records: Vec<Record>,
    /// Whether they, and all before them, must also outlive a power cut. This is set before a call
    /// with effects starts, and when a run ends.
    pub durable: bool,
}

impl Append {
    /// Adds `records`.
    pub fn new(records: Vec<Record>, durable: bool) -> Self {
        Self { records, durable }
    }
}

/// Asks for some of a session's records.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ReadRequest {
    /// The session.
    pub session: SessionId,
    /// The positions wanted: ranges in rising order that do not overlap. The last may run past the
    /// log's end, up to `u64::MAX`.
    pub ranges: Vec<Range<u64>>,
}

impl ReadRequest {
    /// Asks for the records in `ranges`.
    pub fn new(session: &SessionId, ranges: impl IntoIterator<Item = Range<u64>>) -> Self {
        Self { session: session.clone(), ranges: ranges.into_iter().collect() }
    }

    /// Asks for every record from `position` on.
    pub fn starting_at(session: &SessionId, position: u64) -> Self {
        Self::new(session, std::iter::once(position..u64::MAX))
    }

    /// Whether the record at `position` is asked for.
    pub fn wants(&self, position: u64) -> bool {
        let after = self.ranges.partition_point(|range| range.end <= position);
        self.ranges.get(after).is_some_and(|range| range.contains(&position))
    }

    /// The wanted ones of a log's records, for a store that holds them all in memory.
    pub fn select<'a>(&self, log: impl IntoIterator<Item = &'a Record>) -> Records {
        let wanted = log.into_iter().filter(|record| self.wants(record.position));
        Box::pin(futures::stream::iter(wanted.cloned().map(Ok).collect::<Vec<_>>()))
    }
}

/// Which sessions to list.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SessionQuery {
    /// Only this owner's; with `None`, only those that have no owner.
    pub owner: Option<String>,
    /// Only this session's subagents; with `None`, only sessions that are no subagent's.
    pub parent: Option<SessionId>,
    /// Only those that have all of these labels.
    pub labels: BTreeMap<String, String>,
    /// How many to skip.
    pub offset: usize,
    /// How many to give at most.
    pub limit: usize,
}

/// The first 100, whatever their labels.
impl Default for SessionQuery {
    fn default() -> Self {
        Self { owner: None, parent: None, labels: BTreeMap::new(), offset: 0, limit: 100 }
    }
}

impl SessionQuery {
    /// Only sessions that have this label.
    pub fn with_label(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.labels.insert(name.into(), value.into());
        self
    }

    /// The sessions of the subagents that `parent` started.
    pub fn with_parent(self, parent: &SessionId) -> Self {
        Self { parent: Some(parent.clone()), ..self }
    }

    /// Skips `offset` sessions and gives at most `limit`.
    pub fn with_page(self, offset: usize, limit: usize) -> Self {
        Self { offset, limit, ..self }
    }

    /// Filters, sorts and pages `sessions`. Those changed at the same moment go by their ids.
    pub fn select(&self, sessions: impl IntoIterator<Item = StoredSession>) -> Vec<StoredSession> {
        let matches = |StoredSession { info, .. }: &StoredSession| {
            info.owner == self.owner
                && info.parent == self.parent
                && self.labels.iter().all(|(name, value)| info.labels.get(name) == Some(value))
        };
        let mut found: Vec<_> = sessions.into_iter().filter(matches).collect();
        found.sort_by_key(|session| (Reverse(session.updated), session.info.id.clone()));
        found.into_iter().skip(self.offset).take(self.limit).collect()
    }
}
