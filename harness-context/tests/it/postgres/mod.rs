//! Tests against the servers that `tests/services.sh` starts.

mod connecting;
mod faults;
mod ledger;
mod relay;
mod store;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use futures::TryStreamExt;
use harness_context::PostgresStore;
use harness_core::model::{Reply, model_fn};
use harness_core::store::{
    Lease, OpenMode, OpenRequest, ReadRequest, Record, SessionInfo, StoreError,
};
use harness_core::{AllowAll, ContextStore, Loop, SessionId, Usage, tool_fn};
use serde_json::{Value, json};

use crate::support::id;

fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("run this with tests/services.sh, for {name}"))
}

/// A URL that leads to an empty schema of its own.
async fn fresh() -> String {
    fresh_on(&setting("HARNESS_POSTGRES_URL")).await
}

async fn fresh_on(server: &str) -> String {
    let schema = format!("s{}", SessionId::random()).replace('-', "");
    sql(server, &format!("CREATE SCHEMA {schema}")).await;
    format!("{server}?options=-csearch_path%3D{schema}")
}

/// The first column of the last row, if there is one.
async fn sql(url: &str, statements: &str) -> Option<String> {
    let (client, connection) = tokio_postgres::connect(url, tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(connection);
    client.simple_query(statements).await.unwrap().iter().rev().find_map(|message| match message {
        tokio_postgres::SimpleQueryMessage::Row(row) => row.get(0).map(str::to_owned),
        _ => None,
    })
}

async fn connect(url: &str) -> PostgresStore {
    PostgresStore::builder(url).connections(4).connect().await.unwrap()
}

async fn open(store: &PostgresStore, mode: OpenMode) -> Result<Box<dyn Lease>, StoreError> {
    store.open(OpenRequest::new(SessionInfo::new(id()), mode)).await
}

async fn read(store: &PostgresStore) -> Vec<Record> {
    let records = store.read(ReadRequest::starting_at(&id(), 0)).await.unwrap();
    records.try_collect().await.unwrap()
}

async fn eventually<T>(mut attempt: impl AsyncFnMut() -> Option<T>) -> T {
    let began = Instant::now();
    while began.elapsed() < Duration::from_secs(120) {
        if let Some(found) = attempt().await {
            return found;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    panic!("it did not happen in two minutes");
}

/// An agent that has `calls` effects and then stops. Each request uses 110 tokens, and first
/// awaits `before` with the number of calls so far.
fn worker<F: Future<Output = ()> + Send + 'static>(
    store: PostgresStore,
    calls: usize,
    effects: &Arc<AtomicUsize>,
    before: impl Fn(usize) -> F + Clone + Send + Sync + 'static,
) -> Loop {
    let model = model_fn(move |request: harness_core::model::Request| {
        let done = request.messages().iter().filter_map(|message| message.result()).count();
        let ready = before(done);
        async move {
            ready.await;
            let call = Reply::call("pay", json!({ "number": done }));
            let reply = if done < calls { call } else { Reply::text("Done.") };
            Ok(reply.with_usage(Usage::new(100, 10)))
        }
    });
    let effects = effects.clone();
    let pay = tool_fn("pay", "Pays.", async move |_: Value, _| {
        Ok(format!("payment {}\0", effects.fetch_add(1, Ordering::SeqCst)).into())
    });
    Loop::builder(model, AllowAll).tool(pay).store(store).build().unwrap()
}
