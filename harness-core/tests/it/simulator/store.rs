//! A store that is slow, has one real lock, and now and then fails or never answers.

use futures::StreamExt;
use harness_core::store::*;
use tokio::time::{Instant, sleep};

use super::world::World;
use crate::support::*;

/// Far more than any queue for the lock takes, if everyone in it is being polled.
const STUCK: Duration = Duration::from_secs(10);

pub(super) struct Disk(pub(super) World);

struct DiskLease(Box<dyn Lease>, World);

/// Runs when a wait ends, however it does.
struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

/// Takes its turn and its time. An error is to be given whether or not the work is then done.
async fn enter(world: &World) -> Result<(), StoreError> {
    let began = Instant::now();
    let waiting = OnDrop(|| {
        if tokio::runtime::Handle::try_current().is_ok() && began.elapsed() > STUCK {
            world.violation("a wait for the store's lock was left behind one that nobody polls");
        }
    });
    let alone = world.disk_lock.lock().await;
    drop(waiting);
    sleep(world.millis(60)).await;
    drop(alone);
    if world.is_calm() || world.pick(0..1_000) >= world.store_faults {
        return Ok(());
    }
    if world.chance(25) {
        std::future::pending::<()>().await;
    }
    Err(StoreError::backend("the disk failed"))
}

#[async_trait]
impl ContextStore for Disk {
    async fn open(&self, request: OpenRequest) -> Result<Box<dyn Lease>, StoreError> {
        enter(&self.0).await?;
        Ok(Box::new(DiskLease(self.0.disk.open(request).await?, self.0.clone())))
    }
    async fn info(&self, session: &SessionId) -> Result<StoredSession, StoreError> {
        enter(&self.0).await?;
        self.0.disk.info(session).await
    }
    async fn read(&self, request: ReadRequest) -> Result<Records, StoreError> {
        enter(&self.0).await?;
        self.0.disk.read(request).await
    }
    async fn attachment(&self, id: &SessionId, name: &str) -> Result<Option<Vec<u8>>, StoreError> {
        enter(&self.0).await?;
        self.0.disk.attachment(id, name).await
    }
    async fn list(&self, query: &SessionQuery) -> Result<Vec<StoredSession>, StoreError> {
        self.0.disk.list(query).await
    }
    async fn delete(&self, session: &SessionId) -> Result<(), StoreError> {
        self.0.disk.delete(session).await
    }
}

#[async_trait]
impl Lease for DiskLease {
    fn head(&self) -> Head {
        self.0.head()
    }

    async fn append(&self, mut append: Append) -> Result<(), StoreError> {
        let (world, info) = (&self.1, self.head().info);
        let is_outermost = info.parent.is_none();
        let unfinished = OnDrop(|| {
            if is_outermost {
                world.shake(info.id.as_ref());
            }
        });
        let outcome = enter(world).await;
        if outcome.is_err() {
            append.records.truncate(world.pick(0..append.records.len() as u64 + 1) as usize);
        }
        let is_prompt =
            |record: &Record| record.json.starts_with(r#"{"type":"started","prompt":{"#);
        if is_outermost && append.records.iter().any(is_prompt) {
            world.prompt_was_logged(info.id.as_ref());
        }
        self.0.append(append).await?;
        // The process may die after the write and before it hears of it.
        sleep(world.millis(20)).await;
        outcome.map(|()| std::mem::forget(unfinished))
    }

    async fn attach(&self, name: &str, content: Vec<u8>) -> Result<(), StoreError> {
        enter(&self.1).await?;
        self.0.attach(name, content).await
    }
}

pub(super) async fn print_logs(world: &World) {
    let mut sessions = world.disk.list(&SessionQuery::default()).await.unwrap();
    while let Some(StoredSession { info, .. }) = sessions.pop() {
        let mut records = world.disk.read(ReadRequest::starting_at(&info.id, 0)).await.unwrap();
        while let Some(Ok(record)) = records.next().await {
            eprintln!("{} {} {:.400}", info.id, record.position, record.json);
        }
        let children = SessionQuery::default().with_parent(&info.id);
        sessions.extend(world.disk.list(&children).await.unwrap());
    }
}
