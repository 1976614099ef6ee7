use harness_context::FileStore;
use harness_core::store::{
    Lease, MemoryStore, OpenRequest, ReadRequest, Records, SessionQuery, StoreError, StoredSession,
};
use harness_core::testing::check_store;
use harness_core::{ContextStore, SessionId, async_trait};

#[tokio::test]
async fn the_file_store_conforms() {
    let folder = tempfile::tempdir().unwrap();
    check_store(FileStore::new(folder.path())).await;
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[tokio::test]
async fn the_memory_store_conforms() {
    tokio::spawn(check_store(MemoryStore::new())).await.unwrap();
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
