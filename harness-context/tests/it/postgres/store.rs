//! Sessions and leases in Postgres.

use std::time::Duration;

use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt};
use harness_context::{PostgresError, PostgresStore};
use harness_core::store::{
    Append, OpenMode, OpenRequest, ReadRequest, Record, SessionInfo, SessionQuery, StoreError,
};
use harness_core::testing::{check_shared_store, check_store};
use harness_core::{Budget, ContextStore, SessionId};

use super::{connect, eventually, fresh, open, read, setting, sql};
use crate::support::{append, id, records};

#[tokio::test]
#[ignore = "needs tests/services.sh"]
async fn it_conforms() {
    let url = fresh().await;
    check_shared_store(|| connect(&url)).await;
}

#[tokio::test]
#[ignore = "needs tests/services.sh"]
async fn it_conforms_whatever_the_servers_defaults() {
    let options = "%20-cdefault_transaction_isolation%3Dserializable%20-csynchronous_commit%3Doff";
    check_store(connect(&(fresh().await + options)).await).await;
}

#[tokio::test]
#[ignore = "needs tests/services.sh"]
async fn any_text_is_kept_whatever_the_databases_encoding() {
    let (server, name) = (setting("HARNESS_POSTGRES_URL"), SessionId::random());
    sql(&server, &format!("CREATE DATABASE \"{name}\" ENCODING LATIN1 TEMPLATE template0")).await;
    let store = connect(&format!("{server}?dbname={name}")).await;

    let long: String = (0..500).map(|_| SessionId::random().to_string()).collect();
    let text = format!("a\0b 🦀 '; --{long}");
    let mut info = SessionInfo::new(id());
    info.owner = Some(text.clone());
    info.labels.insert(text.clone(), text.clone());
    let lease = store.open(OpenRequest::new(info.clone(), OpenMode::New)).await.unwrap();
    let record = Record::new(0, false, text.clone());
    lease.append(Append::new(vec![record.clone()], true)).await.unwrap();
    assert_eq!(read(&store).await, [record]);

    let mut query = SessionQuery::default().with_label(&text, &text).with_page(0, usize::MAX);
    query.owner = Some(text);
    assert_eq!(store.list(&query).await.unwrap()[0].info, info);
    assert_eq!(store.attachment(&id(), "a\0b").await.unwrap(), None);
    assert!(lease.attach("a\0b", vec![]).await.is_err());
}

#[tokio::test]
#[ignore = "needs tests/services.sh"]
async fn an_empty_owner_is_not_the_lack_of_one() {
    let store = connect(&fresh().await).await;
    open(&store, OpenMode::New).await.unwrap();
    let mut query = SessionQuery::default();
    assert_eq!(store.list(&query).await.unwrap().len(), 1);
    query.owner = Some(String::new());
    assert_eq!(store.list(&query).await.unwrap(), []);
}

#[tokio::test]
#[ignore = "needs tests/services.sh"]
async fn a_reader_keeps_no_connection_and_never_strays_into_a_later_session() {
    let store = PostgresStore::builder(fresh().await).connections(1).connect().await.unwrap();
    let large: Vec<_> = (0..7).map(|at| Record::new(at, false, "x".repeat(400_000))).collect();
    let lease = open(&store, OpenMode::New).await.unwrap();
    lease.append(Append::new(large.clone(), false)).await.unwrap();
    let mut stalled = store.read(ReadRequest::starting_at(&id(), 0)).await.unwrap();
    stalled.next().await.unwrap().unwrap();
    assert!(read(&store).await == large);

    lease.release().await.unwrap();
    store.delete(&id()).await.unwrap();
    open(&store, OpenMode::New).await.unwrap().append(append(0..7)).await.unwrap();
    let rest: Result<Vec<_>, _> = stalled.try_collect().await;
    assert!(matches!(rest, Err(StoreError::NotFound { .. })));
}

#[tokio::test]
#[ignore = "needs tests/services.sh"]
async fn a_thousand_idle_leases_are_renewed_on_three_connections() {
    let (url, name) = (fresh().await, SessionId::random());
    let builder = PostgresStore::builder(format!("{url}&application_name={name}")).connections(2);
    let builder = builder.lease_time(Duration::from_secs(2)).patience(Duration::from_secs(120));
    let store = builder.connect().await.unwrap();
    let request = || OpenRequest::new(SessionInfo::new(SessionId::random()), OpenMode::New);
    let _leases = try_join_all((0..1000).map(|_| store.open(request()))).await.unwrap();

    let renewed =
        "SELECT count(*) FROM harness_sessions WHERE lease_until > updated + interval '4s'";
    eventually(async || sql(&url, renewed).await.filter(|count| count == "1000")).await;
    let connections =
        format!("SELECT count(*) FROM pg_stat_activity WHERE application_name = '{name}'");
    eventually(async || sql(&url, &connections).await.filter(|count| count == "3")).await;
}

#[tokio::test]
#[ignore = "needs tests/services.sh"]
async fn a_dropped_append_leaves_the_lease_usable() {
    let store = connect(&fresh().await).await;
    let lease = open(&store, OpenMode::New).await.unwrap();
    assert!(futures::FutureExt::now_or_never(lease.append(append(0..2))).is_none());
    eventually(async || (lease.head().next == 2).then_some(())).await;
    lease.append(append(2..3)).await.unwrap();
    assert_eq!(read(&store).await, records(0..3));
}

#[tokio::test]
#[ignore = "needs tests/services.sh"]
async fn a_write_of_ten_times_the_limit_is_refused_and_the_lease_stays_usable() {
    let store = connect(&fresh().await).await;
    let lease = open(&store, OpenMode::New).await.unwrap();
    // Zeroed memory costs nothing until it is written to.
    let zeros = |mib: usize| vec![0; mib << 20];
    let record = |at| Record::new(at, false, String::from_utf8(zeros(256)).unwrap());
    for refused in [
        lease.append(Append::new((0..10).map(record).collect(), true)).await,
        lease.attach("large", zeros(2560)).await,
    ] {
        assert!(refused.unwrap_err().to_string().contains("the limit is 256 MiB"));
    }
    lease.append(append(0..2)).await.unwrap();
    assert_eq!(read(&store).await, records(0..2));
    assert_eq!(store.attachment(&id(), "large").await.unwrap(), None);
}

#[tokio::test]
#[ignore = "needs tests/services.sh"]
async fn many_may_migrate_at_once() {
    let url = fresh().await;
    try_join_all((0..8).map(|_| PostgresStore::connect(&url))).await.unwrap();
    assert_eq!(sql(&url, "SELECT count(*) FROM harness_schema").await.unwrap(), "1");
}

#[tokio::test]
#[ignore = "needs tests/services.sh"]
async fn a_newer_schema_is_refused_by_name() {
    let url = fresh().await;
    connect(&url).await;
    sql(&url, "INSERT INTO harness_schema VALUES (99)").await;
    let error = PostgresStore::connect(&url).await.unwrap_err();
    assert!(matches!(error, PostgresError::Newer { found: 99, .. }));
    assert!(error.to_string().contains("schema version 99"), "{error}");
}

#[tokio::test]
#[ignore = "needs tests/services.sh"]
async fn a_database_of_version_1_is_read() {
    let url = fresh().await;
    sql(&url, include_str!("../../fixtures/postgres-1.sql")).await;
    let store = connect(&url).await;

    let mut query = SessionQuery::default().with_label("team", "red");
    query.owner = Some("acme".into());
    assert_eq!(store.list(&query).await.unwrap()[0].info.id, id());
    assert_eq!(store.attachment(&id(), "kept").await.unwrap(), Some(vec![0, 255]));
    let lease = open(&store, OpenMode::Existing).await.unwrap();
    assert_eq!((lease.head().next, lease.head().checkpoint), (3, Some(2)));
    lease.append(append(3..4)).await.unwrap();
    assert_eq!(read(&store).await, records(0..4));
    let balance = Budget::tokens(1000).with_ledger(store.ledger("acme")).balance().await.unwrap();
    assert_eq!((balance.spent.tokens, balance.reserved.tokens), (300, 0));
}
