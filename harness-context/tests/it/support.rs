//! What the tests of stores share.

use std::path::PathBuf;

use futures::TryStreamExt;
use harness_context::FileStore;
use harness_core::store::{
    Append, Lease, OpenMode, OpenRequest, ReadRequest, Record, SessionInfo, StoreError,
};
use harness_core::{ContextStore, SessionId};
use tempfile::TempDir;

pub(crate) fn id() -> SessionId {
    SessionId::new("demo").unwrap()
}

pub(crate) fn records(positions: impl IntoIterator<Item = u64>) -> Vec<Record> {
    let record = |at| Record::new(at, at % 4 == 2, format!(r#"{{"text":"é {at}","list":[{{}}]}}"#));
    positions.into_iter().map(record).collect()
}

pub(crate) fn append(positions: impl IntoIterator<Item = u64>) -> Append {
    Append::new(records(positions), false)
}

pub(crate) async fn open(store: &FileStore, mode: OpenMode) -> Result<Box<dyn Lease>, StoreError> {
    let mut info = SessionInfo::new(id());
    info.owner = Some("acme".into());
    store.open(OpenRequest::new(info, mode)).await
}

/// A store with the one session `demo`.
pub(crate) struct Demo {
    pub(crate) store: FileStore,
    pub(crate) folder: TempDir,
    pub(crate) log: PathBuf,
}

impl Demo {
    pub(crate) async fn with(records: Vec<Record>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let store = FileStore::new(folder.path());
        let lease = open(&store, OpenMode::New).await.unwrap();
        lease.append(Append::new(records, false)).await.unwrap();
        Self { store, log: folder.path().join("demo.jsonl"), folder }
    }

    pub(crate) async fn open(&self) -> Box<dyn Lease> {
        open(&self.store, OpenMode::Existing).await.unwrap()
    }

    pub(crate) async fn read(&self) -> Vec<Record> {
        let records = self.store.read(ReadRequest::starting_at(&id(), 0)).await.unwrap();
        records.try_collect().await.unwrap()
    }

    pub(crate) fn text(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    pub(crate) fn save(&self, content: impl AsRef<[u8]>) {
        std::fs::write(&self.log, content).unwrap();
    }
}
