//! The conformance suite for a [`ContextStore`] that several programs share.

use futures::future::join_all;

use super::check_store;
use super::store::{EVERYTHING, Suite, append, records, store_rule};
use crate::store::{OpenMode, SessionQuery, StoreError};
use crate::{ContextStore, SessionId};

/// Runs [`check_store`], then tests that two handles on one store see the same sessions and
/// leases, and that all is still there when the store is opened again.
///
/// `open` must make each handle from nothing, as another process would, and not clone one. All are
/// in this process, so the suite cannot tell a lease that is kept in a `static` from a real one.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// # let shared = harness_core::store::MemoryStore::new();
/// # let connect = async |_: &str| shared.clone();
/// harness_core::testing::check_shared_store(|| connect("postgres://localhost/test")).await;
/// # }
/// ```
///
/// # Panics
///
/// At the first rule that the store breaks, naming it.
pub async fn check_shared_store<S: ContextStore, F: Future<Output = S>>(open: impl Fn() -> F) {
    check_store(open().await).await;
    let owner = SessionId::random().to_string();
    {
        let (one, other) = (open().await, open().await);
        let (one, other) = (Suite::new(&one, &owner), Suite::new(&other, &owner));
        one.group("contending", contending(&one, &other)).await;
        one.group("taking turns", taking_turns(&one, &other)).await;
    }
    let reopening = reopening(&open, &owner);
    store_rule("a store opens again without a long wait").in_time("reopening", reopening).await;
}

async fn contending(one: &Suite<'_>, other: &Suite<'_>) {
    let info = one.info();
    let busy = || StoreError::busy(&info.id);
    let lease = one.create(&info).await;
    let seen = store_rule("a session is seen through another handle at once");
    seen.same(&seen.ok(other.store.info(&info.id).await).info, &info);
    let held = store_rule("a session that one handle has leased is Busy for another");
    held.refuses(other.open(&info, OpenMode::Existing).await, busy());
    held.refuses(other.open(&info, OpenMode::Either).await, busy());
    held.refuses(other.store.delete(&info.id).await, busy());
    seen.ok(other.read(&info.id, [EVERYTHING]).await);
    held.refuses(other.open(&info, OpenMode::Existing).await, busy());
    drop(lease);
    other.open_once_dropped(&info).await;
    store_rule("New refuses an id that another handle has taken")
        .refuses(other.open(&info, OpenMode::New).await, StoreError::exists(&info.id));

    let raced =
        store_rule("of handles that open a session at once, one gets it and the rest are Busy");
    for _ in 0..10 {
        let info = one.info();
        let racers = [one, other, other, one].map(|handle| handle.open(&info, OpenMode::Either));
        let (mut won, lost): (Vec<_>, Vec<_>) =
            join_all(racers).await.into_iter().partition(Result::is_ok);
        lost.into_iter().for_each(|result| raced.refuses(result, busy()));
        raced.same(won.len(), 1);
        one.release(raced.ok(won.remove(0))).await;
    }
}

async fn taking_turns(one: &Suite<'_>, other: &Suite<'_>) {
    let info = one.info();
    let goes_on = store_rule("a handle goes on from what another has written");
    let seen = store_rule("what one handle writes, another reads at once");
    for (turn, (writer, reader)) in (0..).zip([(one, other), (other, one), (one, other)]) {
        let lease = goes_on.ok(writer.open(&info, OpenMode::Either).await);
        goes_on.same(lease.head().next, turn * 5);
        goes_on.ok(lease.append(append(turn * 5..turn * 5 + 5)).await);
        goes_on.ok(lease.attach("turn", vec![turn as u8]).await);
        seen.same(seen.ok(reader.read(&info.id, [EVERYTHING]).await), records(0..turn * 5 + 5));
        seen.same(seen.ok(reader.store.attachment(&info.id, "turn").await), Some(vec![turn as u8]));
        seen.same(reader.list(seen, SessionQuery::default()).await, vec![info.id.clone()]);
        writer.release(lease).await;
    }
    let gone = store_rule("a session that one handle deleted is gone for another");
    gone.ok(other.store.delete(&info.id).await);
    one.absent(gone, &info).await;
}

async fn reopening<S: ContextStore, F: Future<Output = S>>(open: impl Fn() -> F, owner: &str) {
    let kept = store_rule("a store that is opened again has all that was written");
    let (info, head) = {
        let store = open().await;
        let before = Suite::new(&store, owner);
        let mut info = before.info();
        info.labels.insert("team".into(), "red".into());
        let lease = before.create(&info).await;
        kept.ok(lease.append(append(0..25)).await);
        kept.ok(lease.attach("kept", vec![0, 255]).await);
        // The lease is dropped and not released, as by a program that ends.
        (info, lease.head())
    };
    let store = open().await;
    let after = Suite::new(&store, owner);
    kept.same(kept.ok(after.read(&info.id, [EVERYTHING]).await), records(0..25));
    kept.same(kept.ok(store.attachment(&info.id, "kept").await), Some(vec![0, 255]));
    let red = SessionQuery::default().with_label("team", "red");
    kept.same(after.list(kept, red).await, vec![info.id.clone()]);
    kept.same(after.open_once_dropped(&info).await, head);
    kept.ok(store.delete(&info.id).await);
}
