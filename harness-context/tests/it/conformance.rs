//! The conformance suite passes the real stores, and catches faulty ones.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use harness_context::FileStore;
use harness_core::store::{
    Append, Head, Lease, MemoryStore, OpenMode, OpenRequest, ReadRequest, Records, SessionQuery,
    StoreError, StoredSession,
};
use harness_core::testing::{check_shared_store, check_store};
use harness_core::{ContextStore, SessionId, async_trait};

#[tokio::test]
async fn the_file_store_conforms() {
    let folder = tempfile::tempdir().unwrap();
    check_shared_store(async || FileStore::new(folder.path())).await;
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[tokio::test]
async fn the_memory_store_conforms() {
    let store = MemoryStore::new();
    tokio::spawn(check_shared_store(move || std::future::ready(store.clone()))).await.unwrap();
}

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    ReadsOneRange,
    IgnoresLabels,
    OverwritesOnOpen,
}

struct Faulty(MemoryStore, Fault);

#[async_trait]
impl ContextStore for Faulty {
    async fn open(&self, request: OpenRequest) -> Result<Box<dyn Lease>, StoreError> {
        if self.1 == Fault::OverwritesOnOpen {
            let _ = self.0.delete(&request.info.id).await;
        }
        self.0.open(request).await
    }

    async fn info(&self, session: &SessionId) -> Result<StoredSession, StoreError> {
        self.0.info(session).await
    }

    async fn read(&self, mut request: ReadRequest) -> Result<Records, StoreError> {
        if self.1 == Fault::ReadsOneRange {
            request.ranges.truncate(1);
        }
        self.0.read(request).await
    }

    async fn attachment(
        &self,
        session: &SessionId,
        name: &str,
    ) -> Result<Option<Vec<u8>>, StoreError> {
        self.0.attachment(session, name).await
    }

    async fn list(&self, query: &SessionQuery) -> Result<Vec<StoredSession>, StoreError> {
        let mut query = query.clone();
        if self.1 == Fault::IgnoresLabels {
            query.labels.clear();
        }
        self.0.list(&query).await
    }

    async fn delete(&self, session: &SessionId) -> Result<(), StoreError> {
        self.0.delete(session).await
    }
}

#[tokio::test]
async fn the_suite_names_the_rule_that_a_store_breaks() {
    for (fault, rule) in [
        (Fault::ReadsOneRange, "a read gives the records in its ranges"),
        (Fault::IgnoresLabels, "only sessions with the label"),
        (Fault::OverwritesOnOpen, "New refuses a taken id"),
    ] {
        let failure =
            tokio::spawn(check_store(Faulty(MemoryStore::new(), fault))).await.unwrap_err();
        let message = failure.into_panic().downcast::<String>().unwrap();
        assert!(message.contains(rule), "{message}");
    }
}

/// Shares its sessions with other handles, but keeps its leases to itself.
struct LocalLeases(MemoryStore, Mutex<HashMap<SessionId, Weak<()>>>);

struct LocalLease {
    store: MemoryStore,
    head: Mutex<Head>,
    _held: Arc<()>,
}

impl LocalLeases {
    fn hold(&self, session: &SessionId) -> Result<Arc<()>, StoreError> {
        let (mut leases, held) = (self.1.lock().unwrap(), Arc::new(()));
        if leases.get(session).is_some_and(|lease| lease.strong_count() > 0) {
            return Err(StoreError::busy(session));
        }
        leases.insert(session.clone(), Arc::downgrade(&held));
        Ok(held)
    }
}

#[async_trait]
impl ContextStore for LocalLeases {
    async fn open(&self, request: OpenRequest) -> Result<Box<dyn Lease>, StoreError> {
        let _held = self.hold(&request.info.id)?;
        let head = self.0.open(request).await?.head().into();
        Ok(Box::new(LocalLease { store: self.0.clone(), head, _held }))
    }

    async fn info(&self, session: &SessionId) -> Result<StoredSession, StoreError> {
        self.0.info(session).await
    }

    async fn read(&self, request: ReadRequest) -> Result<Records, StoreError> {
        self.0.read(request).await
    }

    async fn attachment(&self, id: &SessionId, name: &str) -> Result<Option<Vec<u8>>, StoreError> {
        self.0.attachment(id, name).await
    }

    async fn list(&self, query: &SessionQuery) -> Result<Vec<StoredSession>, StoreError> {
        self.0.list(query).await
    }

    async fn delete(&self, session: &SessionId) -> Result<(), StoreError> {
        self.hold(session)?;
        self.0.delete(session).await
    }
}

impl LocalLease {
    async fn short_lease(&self) -> Result<Box<dyn Lease>, StoreError> {
        self.store.open(OpenRequest::new(self.head().info, OpenMode::Existing)).await
    }
}

#[async_trait]
impl Lease for LocalLease {
    fn head(&self) -> Head {
        self.head.lock().unwrap().clone()
    }

    async fn append(&self, append: Append) -> Result<(), StoreError> {
        let lease = self.short_lease().await?;
        lease.append(append).await?;
        *self.head.lock().unwrap() = lease.head();
        Ok(())
    }

    async fn attach(&self, name: &str, content: Vec<u8>) -> Result<(), StoreError> {
        self.short_lease().await?.attach(name, content).await
    }
}

#[tokio::test]
async fn only_the_shared_suite_catches_what_takes_a_second_handle() {
    async fn failure(suite: impl Future<Output = ()> + Send + 'static) -> String {
        *tokio::spawn(suite).await.unwrap_err().into_panic().downcast().unwrap()
    }
    let shared = MemoryStore::new();
    let local_leases = move || std::future::ready(LocalLeases(shared.clone(), Mutex::default()));
    check_store(local_leases().await).await;
    let message = failure(check_shared_store(local_leases)).await;
    assert!(message.contains("is Busy for another"), "{message}");

    // This one has its sessions only while some handle is open.
    let open = Mutex::new(Weak::new());
    let forgetful = move || {
        let store = open.lock().unwrap().upgrade().unwrap_or_else(|| Arc::new(MemoryStore::new()));
        *open.lock().unwrap() = Arc::downgrade(&store);
        std::future::ready(store)
    };
    let message = failure(check_shared_store(forgetful)).await;
    assert!(message.contains("opened again has all that was written"), "{message}");
}
