//! A store in memory that can fail an append or hang, has a lock, and counts what is read.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering::Relaxed};

use futures::{StreamExt, TryStreamExt};
use harness_core::store::*;

use super::support::*;

#[derive(Clone)]
pub(crate) struct FaultyStore<S = MemoryStore> {
    inner: S,
    pub(crate) controls: Arc<FaultControls>,
}

#[derive(Default)]
pub(crate) struct FaultControls {
    /// Counts down with each append; the one that takes it from 1 to 0 fails.
    pub(crate) fail_in: AtomicI64,
    /// How many of its records the failing append keeps.
    pub(crate) keeps: AtomicUsize,
    pub(crate) bytes_read: AtomicUsize,
    /// Every operation takes this lock, in turn, and yields while it has it.
    pub(crate) lock: tokio::sync::Mutex<()>,
    /// The name of a method that never answers.
    pub(crate) hangs_in: std::sync::Mutex<&'static str>,
}

impl FaultControls {
    async fn enter(&self, method: &str) {
        if *self.hangs_in.lock().unwrap() == method {
            std::future::pending::<()>().await;
        }
        let _alone = self.lock.lock().await;
        tokio::task::yield_now().await;
    }
}

impl<S> FaultyStore<S> {
    pub(crate) fn new(inner: S) -> Self {
        Self { inner, controls: Arc::default() }
    }
}

#[async_trait]
impl<S: ContextStore> ContextStore for FaultyStore<S> {
    async fn open(&self, request: OpenRequest) -> Result<Box<dyn Lease>, StoreError> {
        self.controls.enter("open").await;
        Ok(Box::new(FaultyLease(self.inner.open(request).await?, self.controls.clone())))
    }
    async fn info(&self, session: &SessionId) -> Result<StoredSession, StoreError> {
        self.inner.info(session).await
    }
    async fn read(&self, request: ReadRequest) -> Result<Records, StoreError> {
        self.controls.enter("read").await;
        let controls = self.controls.clone();
        let count = move |record: &Record| {
            controls.bytes_read.fetch_add(record.json.len(), Relaxed);
        };
        Ok(self.inner.read(request).await?.inspect_ok(count).boxed())
    }
    async fn attachment(
        &self,
        session: &SessionId,
        name: &str,
    ) -> Result<Option<Vec<u8>>, StoreError> {
        self.inner.attachment(session, name).await
    }
    async fn list(&self, query: &SessionQuery) -> Result<Vec<StoredSession>, StoreError> {
        self.inner.list(query).await
    }
    async fn delete(&self, session: &SessionId) -> Result<(), StoreError> {
        self.inner.delete(session).await
    }
}

struct FaultyLease(Box<dyn Lease>, Arc<FaultControls>);

#[async_trait]
impl Lease for FaultyLease {
    fn head(&self) -> Head {
        self.0.head()
    }
    async fn append(&self, mut append: Append) -> Result<(), StoreError> {
        let fails = self.1.fail_in.fetch_sub(1, Relaxed) == 1;
        if fails {
            append.records.truncate(self.1.keeps.load(Relaxed));
        }
        // A run can be dropped on either side of the write.
        self.1.enter("append").await;
        self.0.append(append).await?;
        tokio::task::yield_now().await;
        if fails { Err(StoreError::backend("no space left on device")) } else { Ok(()) }
    }
    async fn attach(&self, name: &str, content: Vec<u8>) -> Result<(), StoreError> {
        self.1.enter("attach").await;
        self.0.attach(name, content).await
    }
    async fn release(&self) -> Result<(), StoreError> {
        self.1.enter("release").await;
        self.0.release().await
    }
}

/// Every entry of the session `s`.
pub(crate) async fn entries(store: &impl ContextStore) -> Vec<Value> {
    let records =
        store.read(ReadRequest::starting_at(&SessionId::new("s").unwrap(), 0)).await.unwrap();
    records.map(|record| serde_json::from_str(&record.unwrap().json).unwrap()).collect().await
}
