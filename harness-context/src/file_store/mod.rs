//! Sessions in files, one JSON Lines log each.
//!
//! A log is plain text that is only appended to, so a crash can damage only its end, and `jq` can
//! read it. The price is that it has no index on disk: opening a session reads its whole log.

mod disk;
mod header;
mod lease;
mod lines;
mod read;
mod scan;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use harness_core::store::{
    Lease, OpenRequest, ReadRequest, Records, SessionQuery, StoreError, StoredSession,
};
use harness_core::{ContextStore, SessionId, async_trait};

use disk::{Paths, blocking};
use lease::FileLease;
use scan::Index;

/// Keeps each session in a JSON Lines file that only its owner can read. Unix only.
///
/// ```
/// use harness_context::FileStore;
/// use harness_core::store::{Append, OpenMode, OpenRequest, Record, SessionInfo};
/// use harness_core::{ContextStore, SessionId};
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), harness_core::BoxError> {
/// # let temporary = tempfile::tempdir()?;
/// # let folder = temporary.path();
/// let store = FileStore::new(folder);
/// let info = SessionInfo::new(SessionId::new("demo")?);
/// let lease = store.open(OpenRequest::new(info, OpenMode::New)).await?;
/// lease.append(Append::new(vec![Record::new(0, false, r#"{"a":1}"#)], true)).await?;
///
/// let log = std::fs::read_to_string(folder.join("demo.jsonl"))?;
/// assert_eq!(log.lines().nth(1), Some(r#"{"position":0,"checkpoint":false,"entry":{"a":1}}"#));
/// # Ok(()) }
/// ```
///
/// # Layout
///
/// | Path in the folder | Holds |
/// |---|---|
/// | `ID.jsonl` | the session's [`SessionInfo`](harness_core::store::SessionInfo), then one record a line |
/// | `ID.attachments/NAME` | one attachment |
///
/// ```text
/// {"format":1,"id":"demo","owner":"acme","created_ms":1767225600000}
/// {"position":0,"checkpoint":false,"entry":{...}}
/// {"position":1,"checkpoint":true,"entry":{...}}
/// ```
///
/// `jq '.entry // empty' ID.jsonl` prints the entries, and `jq -R 'fromjson? | .entry // empty'`
/// those of a damaged log. Files are created with mode 0600 and folders with 0700. The file's name
/// decides the id, so a copy under another name is another session.
///
/// # Writing
///
/// The lease is an `flock` on the log, which the system frees when its process dies. Programs that
/// the process starts do not inherit it. A child that forks and never calls `exec` does: the lease
/// still ends when it is dropped, but after a crash it lasts as long as that child.
///
/// A durable append syncs the log, and the first of each lease syncs the folder too. An append that
/// fails, as on a full disk, is taken back whole and can be tried again. If another program has
/// replaced the log or changed its length, an append fails with [`StoreError::Conflict`].
///
/// # Damage
///
/// Opening reads the log once and writes nothing. It keeps every whole record, wherever it lies
/// among torn lines, NUL bytes or garbage, and says in [`Head::damage`](harness_core::store::Head)
/// what was lost. Damaged bytes stay in the file, and the next record starts on a new line. Records
/// have no checksum, so a change that leaves valid JSON is not noticed. A session whose first line
/// is lost has no owner and no labels from then on.
///
/// A byte order mark, CRLF, blank lines and a missing last newline are not damage. A log of a newer
/// format is refused with [`StoreError::Newer`], even by `delete`, and one that was saved as UTF-16
/// or indented with that cause. Both are still listed: with no owner, if that cannot be read.
///
/// # Limits
///
/// A record may take 256 MiB and the first line 1 MiB. The first 100 damaged places are described
/// and the rest counted. A read holds about 1 MiB at a time, or one record if that is larger. It
/// seeks while this store or a clone holds the session's lease, and otherwise scans from the start.
/// All file work runs on tokio's blocking threads.
#[derive(Clone, Debug)]
pub struct FileStore {
    folder: PathBuf,
    /// Where the records of the leased logs lie.
    indexes: Arc<Mutex<HashMap<SessionId, Weak<Mutex<Index>>>>>,
}

impl FileStore {
    /// A store in `folder`, which is created with the first session.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), indexes: Arc::default() }
    }

    /// Every session, whoever its owner or parent is, and the logs that cannot be listed.
    pub(crate) async fn every_log(&self) -> Result<(Vec<StoredSession>, Vec<PathBuf>), StoreError> {
        let folder = self.folder.clone();
        blocking(move || {
            let (mut stored, mut unlisted) = (Vec::new(), Vec::new());
            for paths in disk::logs_in(&folder)? {
                match header::to_list(&paths) {
                    Ok(Some(session)) => stored.push(session),
                    Ok(None) | Err(_) => unlisted.push(paths.log),
                }
            }
            Ok((stored, unlisted))
        })
        .await
    }

    fn paths(&self, session: &SessionId) -> Paths {
        Paths::new(&self.folder, session)
    }
}

#[async_trait]
impl ContextStore for FileStore {
    async fn open(&self, request: OpenRequest) -> Result<Box<dyn Lease>, StoreError> {
        let id = request.info.id.clone();
        let paths = self.paths(&id);
        let lease = blocking(move || FileLease::open(paths, &request)).await?;
        let mut indexes = lock(&self.indexes);
        indexes.retain(|_, index| index.strong_count() > 0);
        indexes.insert(id, lease.index());
        Ok(Box::new(lease))
    }

    async fn info(&self, session: &SessionId) -> Result<StoredSession, StoreError> {
        let paths = self.paths(session);
        blocking(move || Ok(header::read(&paths, &paths.open_to_read()?)?.stored)).await
    }

    async fn read(&self, request: ReadRequest) -> Result<Records, StoreError> {
        let index = lock(&self.indexes).get(&request.session).cloned().unwrap_or_default();
        read::stream(self.paths(&request.session), request.ranges, index).await
    }

    async fn attachment(
        &self,
        session: &SessionId,
        name: &str,
    ) -> Result<Option<Vec<u8>>, StoreError> {
        let (paths, name) = (self.paths(session), name.to_owned());
        blocking(move || paths.attachment(&name)).await
    }

    async fn list(&self, query: &SessionQuery) -> Result<Vec<StoredSession>, StoreError> {
        let (folder, query) = (self.folder.clone(), query.clone());
        blocking(move || {
            let logs = disk::logs_in(&folder)?;
            Ok(query.select(logs.iter().filter_map(|paths| {
                header::to_list(paths)
                    .inspect_err(|error| tracing::warn!(%error, "a session cannot be listed"))
                    .ok()?
            })))
        })
        .await
    }

    async fn delete(&self, session: &SessionId) -> Result<(), StoreError> {
        let paths = self.paths(session);
        blocking(move || {
            let log = paths.lock()?;
            if let Err(newer @ StoreError::Newer { .. }) = header::read(&paths, &log) {
                return Err(newer);
            }
            paths.remove()
        })
        .await
    }
}

/// These locks guard plain data that a panic cannot leave half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
