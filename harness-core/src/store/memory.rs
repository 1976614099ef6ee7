//! Sessions in memory. An open one shares its messages with the loop, and so costs little more.
//! Those that have been closed for longest are compressed, and pay for that when they are read.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, Weak};
use std::time::SystemTime;

use async_trait::async_trait;
use futures::StreamExt;
use lz4_flex::block::{compress_prepend_size, decompress_size_prepended};

use super::{
    Append, ContextStore, Head, Lease, OpenMode, OpenRequest, ReadRequest, Record, Records,
    SessionInfo, SessionQuery, StoreError, StoredSession,
};
use crate::session::Entry;
use crate::{SessionId, lock};

/// How many of the sessions that were closed last stay uncompressed, as they may soon go on.
const RECENT_SESSIONS: usize = 8;

/// The default store. Sessions last until they are deleted or the last clone is dropped.
#[derive(Clone, Debug, Default)]
pub struct MemoryStore {
    sessions: Arc<Mutex<HashMap<SessionId, Arc<Mutex<Log>>>>>,
    closed: Arc<ClosedLogs>,
}

/// The logs that wait to be compressed, in the order in which they were closed.
type ClosedLogs = Mutex<VecDeque<Weak<Mutex<Log>>>>;

#[derive(Debug)]
struct Log {
    stored: StoredSession,
    records: Vec<StoredRecord>,
    /// How many of the first records have been through [`Log::compress`].
    compressed: usize,
    attachments: HashMap<String, Vec<u8>>,
    leased: bool,
}

#[derive(Debug)]
enum StoredRecord {
    Record(Record),
    /// An entry and its time. Its message is the one in the history, so it costs no copy, and it
    /// becomes JSON only if it is read.
    Shared(Box<Entry>, u64),
    /// The JSON of such an entry, in LZ4, once no history shares it.
    Compressed(Box<[u8]>),
}

impl From<Record> for StoredRecord {
    fn from(mut record: Record) -> Self {
        record.json.shrink_to_fit();
        Self::Record(record)
    }
}

impl MemoryStore {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }

    fn log(&self, session: &SessionId) -> Result<Arc<Mutex<Log>>, StoreError> {
        lock(&self.sessions).get(session).cloned().ok_or_else(|| StoreError::not_found(session))
    }
}

impl Log {
    fn new(info: SessionInfo) -> Arc<Mutex<Self>> {
        let stored = StoredSession::new(info, SystemTime::now());
        Arc::new(Mutex::new(Self {
            stored,
            records: Vec::new(),
            compressed: 0,
            attachments: HashMap::new(),
            leased: false,
        }))
    }

    fn record(&self, position: u64) -> Result<Record, StoreError> {
        match &self.records[position as usize] {
            StoredRecord::Record(record) => Ok(record.clone()),
            StoredRecord::Shared(entry, at_ms) => entry.to_record(position, *at_ms),
            StoredRecord::Compressed(bytes) => {
                let json = decompress_size_prepended(bytes).map_err(StoreError::backend)?;
                Ok(Record::new(
                    position,
                    false,
                    String::from_utf8(json).map_err(StoreError::backend)?,
                ))
            }
        }
    }

    fn compress(&mut self) {
        for (position, kept) in self.records.iter_mut().enumerate().skip(self.compressed) {
            if let StoredRecord::Shared(entry, at_ms) = kept
                && let Ok(Record { json, .. }) = entry.to_record(position as u64, *at_ms)
            {
                *kept = StoredRecord::Compressed(compress_prepend_size(json.as_bytes())[..].into());
            }
        }
        self.compressed = self.records.len();
    }

    fn extend(&mut self, records: impl IntoIterator<Item = StoredRecord>) {
        self.records.extend(records);
        self.stored.updated = SystemTime::now();
    }
}

#[async_trait]
impl ContextStore for MemoryStore {
    async fn open(
        &self,
        OpenRequest { info, mode }: OpenRequest,
    ) -> Result<Box<dyn Lease>, StoreError> {
        let id = info.id.clone();
        let mut sessions = lock(&self.sessions);
        match (mode, sessions.contains_key(&id)) {
            (OpenMode::Existing, false) => return Err(StoreError::not_found(&id)),
            (OpenMode::New, true) => return Err(StoreError::exists(&id)),
            _ => {}
        }
        let log = sessions.entry(id.clone()).or_insert_with(|| Log::new(info));
        if std::mem::replace(&mut lock(log).leased, true) {
            return Err(StoreError::busy(&id));
        }
        Ok(Box::new(MemoryLease { log: log.clone(), closed: self.closed.clone() }))
    }

    async fn info(&self, session: &SessionId) -> Result<StoredSession, StoreError> {
        Ok(lock(&*self.log(session)?).stored.clone())
    }

    async fn read(&self, request: ReadRequest) -> Result<Records, StoreError> {
        let log = self.log(&request.session)?;
        let length = lock(&log).records.len() as u64;
        let positions =
            request.ranges.into_iter().flat_map(move |range| range.start..range.end.min(length));
        let records = positions.map(move |position| lock(&log).record(position));
        Ok(futures::stream::iter(records).boxed())
    }

    async fn attachment(
        &self,
        session: &SessionId,
        name: &str,
    ) -> Result<Option<Vec<u8>>, StoreError> {
        Ok(lock(&*self.log(session)?).attachments.get(name).cloned())
    }

    async fn list(&self, query: &SessionQuery) -> Result<Vec<StoredSession>, StoreError> {
        Ok(query.select(lock(&self.sessions).values().map(|log| lock(log).stored.clone())))
    }

    async fn delete(&self, session: &SessionId) -> Result<(), StoreError> {
        let mut sessions = lock(&self.sessions);
        let log = sessions.get(session).ok_or_else(|| StoreError::not_found(session))?;
        if lock(log).leased {
            return Err(StoreError::busy(session));
        }
        sessions.remove(session);
        Ok(())
    }
}

pub(crate) struct MemoryLease {
    log: Arc<Mutex<Log>>,
    closed: Arc<ClosedLogs>,
}

impl MemoryLease {
    /// Appends `entries` from `position` on, as [`Lease::append`] would their records.
    pub(crate) fn share(
        &self,
        position: u64,
        entries: &[Entry],
        at_ms: u64,
    ) -> Result<(), StoreError> {
        let keep = |(entry, position): (&Entry, u64)| match entry {
            Entry::Reply { .. } | Entry::Result { .. } => {
                Ok(StoredRecord::Shared(entry.clone().into(), at_ms))
            }
            // These are smaller as JSON.
            _ => entry.to_record(position, at_ms).map(StoredRecord::from),
        };
        let kept = entries.iter().zip(position..).map(keep).collect::<Result<Vec<_>, _>>()?;
        let mut log = lock(&self.log);
        if position != log.records.len() as u64 {
            return Err(StoreError::conflict(&log.stored.info.id));
        }
        log.extend(kept);
        Ok(())
    }
}

#[async_trait]
impl Lease for MemoryLease {
    fn head(&self) -> Head {
        let log = lock(&self.log);
        let is_checkpoint =
            |kept: &StoredRecord| matches!(kept, StoredRecord::Record(record) if record.checkpoint);
        let checkpoint = log.records.iter().rposition(is_checkpoint).map(|at| at as u64);
        Head::new(log.stored.info.clone(), log.records.len() as u64, checkpoint)
    }

    async fn append(&self, append: Append) -> Result<(), StoreError> {
        let mut log = lock(&self.log);
        if (log.records.len() as u64..)
            .zip(&append.records)
            .any(|(next, record)| record.position != next)
        {
            return Err(StoreError::conflict(&log.stored.info.id));
        }
        log.extend(append.records.into_iter().map(StoredRecord::from));
        Ok(())
    }

    async fn attach(&self, name: &str, content: Vec<u8>) -> Result<(), StoreError> {
        lock(&self.log).attachments.insert(name.to_owned(), content);
        Ok(())
    }
}

impl Drop for MemoryLease {
    fn drop(&mut self) {
        lock(&self.log).leased = false;
        let (own, mut closed) = (Arc::downgrade(&self.log), lock(&self.closed));
        closed.retain(|log| !log.ptr_eq(&own));
        closed.push_back(own);
        let oldest = if closed.len() > RECENT_SESSIONS { closed.pop_front() } else { None };
        drop(closed);
        // One that is open again joins the queue when it closes.
        if let Some(oldest) = oldest.and_then(|log| log.upgrade())
            && let log @ Log { leased: false, .. } = &mut *lock(&oldest)
        {
            log.compress();
        }
    }
}
