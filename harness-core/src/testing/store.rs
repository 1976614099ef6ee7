//! The conformance suite for a [`ContextStore`].

use std::ops::Range;
use std::time::Duration;

use futures::TryStreamExt;
use futures::future::join_all;
use tokio::time::sleep;

use super::rule::Rule;
use crate::store::{
    Append, Head, Lease, OpenMode, OpenRequest, ReadRequest, Record, SessionInfo, SessionQuery,
    StoreError,
};
use crate::{ContextStore, SessionId};

const POLL: Duration = Duration::from_millis(20);
pub(super) const EVERYTHING: Range<u64> = 0..u64::MAX;

/// Tests a store against the rules of [`ContextStore`] and [`Lease`].
///
/// The store need not be empty: the suite makes sessions with random ids under a random owner,
/// and deletes them when it passes. It cannot test what takes a second process or a power cut:
/// that a lease ends when its owner dies, and that a durable append is durable.
/// For a store that outlives its handle, use [`check_shared_store`](super::check_shared_store).
///
/// ```
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// harness_core::testing::check_store(harness_core::store::MemoryStore::new()).await;
/// # }
/// ```
///
/// # Panics
///
/// At the first rule that the store breaks, naming it.
pub async fn check_store(store: impl ContextStore) {
    let suite = Suite::new(&store, SessionId::random().as_str());
    suite.group("creating", suite.creating()).await;
    suite.group("leases", suite.leases()).await;
    suite.group("appending", suite.appending()).await;
    suite.group("reading", suite.reading()).await;
    suite.group("attachments", suite.attachments()).await;
    suite.group("listing", suite.listing()).await;
    suite.group("deleting", suite.deleting()).await;
}

pub(super) fn store_rule(says: &'static str) -> Rule {
    Rule { of: "store", says }
}

impl Rule {
    #[track_caller]
    pub(super) fn refuses<T>(self, result: Result<T, StoreError>, expected: StoreError) {
        match result {
            Err(error) if std::mem::discriminant(&error) == std::mem::discriminant(&expected) => {}
            Err(error) => self.broken(format!("expected {expected:?}, found {error:?}")),
            Ok(_) => self.broken(format!("expected {expected:?}, but it succeeded")),
        }
    }
}

pub(super) fn records(positions: impl IntoIterator<Item = u64>) -> Vec<Record> {
    positions
        .into_iter()
        .map(|at| Record::new(at, at % 10 == 3, format!(r#"{{"n":{at}}}"#)))
        .collect()
}

pub(super) fn append(positions: Range<u64>) -> Append {
    Append::new(records(positions), false)
}

pub(super) struct Suite<'a> {
    pub(super) store: &'a dyn ContextStore,
    owner: String,
}

impl<'a> Suite<'a> {
    pub(super) fn new(store: &'a dyn ContextStore, owner: &str) -> Self {
        Self { store, owner: owner.into() }
    }

    pub(super) async fn group(&self, name: &str, rules: impl Future<Output = ()>) {
        store_rule("no call waits for long, not even for a lease").in_time(name, rules).await;
        let rule = store_rule("a session whose lease was released can be deleted");
        for id in self.list(rule, SessionQuery::default()).await {
            for child in self.list(rule, SessionQuery::default().with_parent(&id)).await {
                rule.ok(self.store.delete(&child).await);
            }
            rule.ok(self.store.delete(&id).await);
        }
    }

    pub(super) fn info(&self) -> SessionInfo {
        SessionInfo { owner: Some(self.owner.clone()), ..SessionInfo::new(SessionId::random()) }
    }

    pub(super) async fn open(
        &self,
        info: &SessionInfo,
        mode: OpenMode,
    ) -> Result<Box<dyn Lease>, StoreError> {
        self.store.open(OpenRequest::new(info.clone(), mode)).await
    }

    pub(super) async fn create(&self, info: &SessionInfo) -> Box<dyn Lease> {
        store_rule("an unused id can be created").ok(self.open(info, OpenMode::New).await)
    }

    pub(super) async fn release(&self, lease: Box<dyn Lease>) {
        store_rule("a lease can be released").ok(lease.release().await);
    }

    async fn reopen(&self, lease: Box<dyn Lease>) -> Box<dyn Lease> {
        let info = lease.head().info;
        self.release(lease).await;
        store_rule("a released session opens at once")
            .ok(self.open(&info, OpenMode::Existing).await)
    }

    pub(super) async fn read(
        &self,
        id: &SessionId,
        ranges: impl IntoIterator<Item = Range<u64>>,
    ) -> Result<Vec<Record>, StoreError> {
        self.store.read(ReadRequest::new(id, ranges)).await?.try_collect().await
    }

    pub(super) async fn list(&self, rule: Rule, mut query: SessionQuery) -> Vec<SessionId> {
        query.owner = Some(self.owner.clone());
        rule.ok(self.store.list(&query).await).into_iter().map(|found| found.info.id).collect()
    }

    pub(super) async fn absent(&self, rule: Rule, info: &SessionInfo) {
        let not_found = || StoreError::not_found(&info.id);
        rule.refuses(self.open(info, OpenMode::Existing).await, not_found());
        rule.refuses(self.store.info(&info.id).await, not_found());
        rule.refuses(self.read(&info.id, [EVERYTHING]).await, not_found());
        rule.refuses(self.store.delete(&info.id).await, not_found());
    }

    async fn creating(&self) {
        let mut info = self.info();
        info.id =
            SessionId::new(format!("{:_<128}", format!("A.{}", info.id))).expect("a valid id");
        info.labels.insert("naïve 'name'".into(), "\"line\"\nbreak %_\\".into());
        info.forked_from = Some(SessionId::random());
        self.absent(store_rule("a session that was never created is NotFound"), &info).await;

        let rule = store_rule("Either creates a missing session, with an empty log");
        let lease = rule.ok(self.open(&info, OpenMode::Either).await);
        let head = lease.head();
        rule.same((head.next, head.checkpoint, head.damage), (0, None, Vec::new()));
        rule.same(rule.ok(self.read(&info.id, [EVERYTHING]).await), Vec::new());

        let rule = store_rule("all of a SessionInfo comes back");
        rule.same(&head.info, &info);
        rule.same(&rule.ok(self.store.info(&info.id).await).info, &info);
        self.release(lease).await;

        store_rule("New refuses a taken id with Exists")
            .refuses(self.open(&info, OpenMode::New).await, StoreError::exists(&info.id));

        let rule = store_rule("an existing session keeps its own SessionInfo");
        for mode in [OpenMode::Existing, OpenMode::Either] {
            let lease = rule.ok(self.open(&SessionInfo::new(info.id.clone()), mode).await);
            rule.same(&lease.head().info, &info);
            self.release(lease).await;
        }
    }

    async fn leases(&self) {
        let info = self.info();
        let busy = || StoreError::busy(&info.id);
        let rule =
            store_rule("of those who open a session at once, one gets it and the rest are Busy");
        let racers = join_all((0..8).map(|_| self.open(&info, OpenMode::Either))).await;
        let (mut won, lost): (Vec<_>, Vec<_>) = racers.into_iter().partition(Result::is_ok);
        lost.into_iter().for_each(|result| rule.refuses(result, busy()));
        rule.same(won.len(), 1);
        let lease = rule.ok(won.remove(0));

        let rule = store_rule("a leased session is Busy to open and to delete");
        rule.refuses(self.open(&info, OpenMode::Existing).await, busy());
        rule.refuses(self.store.delete(&info.id).await, busy());
        let rule = store_rule("reading a session does not end its lease");
        rule.ok(self.read(&info.id, [EVERYTHING]).await);
        rule.refuses(self.open(&info, OpenMode::Either).await, busy());

        let rule = store_rule("a lease covers one session only");
        self.release(rule.ok(self.open(&self.info(), OpenMode::New).await)).await;

        drop(lease);
        self.open_once_dropped(&info).await;
    }

    pub(super) async fn open_once_dropped(&self, info: &SessionInfo) -> Head {
        let mut again = self.open(info, OpenMode::Existing).await;
        for _ in 0..500 {
            if !matches!(again, Err(StoreError::Busy { .. })) {
                break;
            }
            sleep(POLL).await;
            again = self.open(info, OpenMode::Existing).await;
        }
        let lease = store_rule("dropping a lease ends it, within ten seconds").ok(again);
        let head = lease.head();
        self.release(lease).await;
        head
    }

    async fn appending(&self) {
        let info = self.info();
        let mut lease = self.create(&info).await;
        let rule = store_rule("the head gives the next position and the last checkpoint");
        for (positions, checkpoint) in
            [(0..2, None), (2..2, None), (2..25, Some(23)), (25..26, Some(23))]
        {
            let expected = (positions.end, checkpoint);
            rule.ok(lease.append(append(positions)).await);
            rule.same((lease.head().next, lease.head().checkpoint), expected);
            let head = lease.head();
            lease = self.reopen(lease).await;
            store_rule("opening again gives the same head").same(lease.head(), head);
        }

        let rule =
            store_rule("an append that is not at the head is a Conflict, and changes nothing");
        for positions in [0..1, 25..27, 27..28] {
            rule.refuses(lease.append(append(positions)).await, StoreError::conflict(&info.id));
        }
        rule.same(rule.ok(self.read(&info.id, [EVERYTHING]).await), records(0..26));

        let rule = store_rule("of two appends at one position, one succeeds");
        let both = join_all([lease.append(append(26..27)), lease.append(append(26..27))]).await;
        rule.same(both.iter().filter(|result| result.is_ok()).count(), 1);

        let rule = store_rule("an entry comes back byte for byte");
        let large = format!(r#"{{"text":"{}"}}"#, "é".repeat(2 << 20));
        let entries = [
            "{}",
            r#"{"z":1, "a":[1.0,1e400,18446744073709551616],"z":2}"#,
            r#"{"text":"\u0000 \n \u00e9 é 🦀 ' \" \\ %s $1"}"#,
            "{\"text\":\"\u{2028}\u{feff}\"}",
            r#"{"position":0,"checkpoint":true,"entry":{}}"#,
            &large,
        ];
        let odd: Vec<_> =
            (27..).zip(entries).map(|(at, json)| Record::new(at, false, json)).collect();
        rule.ok(lease.append(Append::new(odd.clone(), true)).await);
        self.release(lease).await;
        let found = rule.ok(self.read(&info.id, Some(27..u64::MAX)).await);
        rule.same(found.len(), odd.len());
        found.into_iter().zip(odd).for_each(|(found, record)| rule.same(found, record));
    }

    async fn reading(&self) {
        let (info, other) = (self.info(), self.info());
        let (lease, other_lease) = (self.create(&info).await, self.create(&other).await);
        let rule = store_rule("each session has a log of its own");
        rule.ok(lease.append(append(0..2500)).await);
        rule.ok(other_lease.append(append(0..3)).await);
        rule.same(rule.ok(self.read(&other.id, [EVERYTHING]).await), records(0..3));
        self.release(other_lease).await;

        let rule =
            store_rule("a read gives the records in its ranges, in order, with or without a lease");
        for lease in [Some(lease), None] {
            for ranges in [
                vec![],
                vec![EVERYTHING],
                vec![0..1, 1..2, 7..7, 9..12, 1999..2001, 2499..u64::MAX],
                vec![2500..2501, u64::MAX - 1..u64::MAX],
            ] {
                let wanted = (0..2500).filter(|at| ranges.iter().any(|range| range.contains(at)));
                let expected = records(wanted);
                rule.same(rule.ok(self.read(&info.id, ranges).await), expected);
            }
            if let Some(lease) = lease {
                self.release(lease).await;
            }
        }
    }

    async fn attachments(&self) {
        let (lease, other) = (self.create(&self.info()).await, self.create(&self.info()).await);
        let rule = store_rule("an attachment comes back byte for byte, after opening again too");
        let contents =
            [("bytes.bin", (0..=255).cycle().take(1 << 20).collect()), ("empty", Vec::new())];
        for (name, content) in &contents {
            rule.ok(lease.attach(name, content.clone()).await);
        }
        let lease = self.reopen(lease).await;
        for (name, content) in contents {
            rule.same(
                rule.ok(self.store.attachment(&lease.head().info.id, name).await),
                Some(content),
            );
        }
        let rule = store_rule("attaching replaces what had that name");
        rule.ok(lease.attach("bytes.bin", b"short".to_vec()).await);
        rule.same(
            rule.ok(self.store.attachment(&lease.head().info.id, "bytes.bin").await),
            Some(b"short".to_vec()),
        );
        let rule = store_rule("a name that this session never attached gives None");
        rule.same(rule.ok(self.store.attachment(&other.head().info.id, "bytes.bin").await), None);
        self.release(lease).await;
        self.release(other).await;
    }

    async fn listing(&self) {
        let mut ids = Vec::new();
        let mut leases = Vec::new();
        for (team, tier) in [("red", "free"), ("blue", "free"), ("red", "paid")] {
            let mut info = self.info();
            info.labels = [("team".into(), team.into()), ("tier".into(), tier.into())].into();
            leases.push(self.create(&info).await);
            ids.push(info.id);
        }
        // The store's clock may be coarse, so append until it has moved.
        let rule = store_rule("an append moves `updated` on, within five seconds");
        let mut last = rule.ok(self.store.info(&ids[2]).await).updated;
        for index in [1, 2, 0] {
            let before = last;
            for position in 0..250 {
                sleep(POLL).await;
                rule.ok(leases[index].append(append(position..position + 1)).await);
                last = rule.ok(self.store.info(&ids[index]).await).updated;
                if last > before {
                    break;
                }
            }
            rule.same(last > before, true);
        }

        let child = SessionInfo { parent: Some(ids[0].clone()), ..self.info() };
        leases.push(self.create(&child).await);
        ids.push(child.id);

        let all = SessionQuery::default;
        let red = || all().with_label("team", "red");
        for (rule, query, expected) in [
            ("a list has the most recently changed first, and no subagent", all(), &[0, 2, 1][..]),
            ("a list by parent has only its subagents", all().with_parent(&ids[0]), &[3]),
            ("a list by parent has nobody else's", all().with_parent(&ids[1]), &[]),
            ("a list is paged", all().with_page(1, 1), &[2]),
            ("a page past the end is empty", all().with_page(3, 10), &[]),
            ("a list has only sessions with the label", red(), &[0, 2]),
            ("a list has only sessions with every label", red().with_label("tier", "free"), &[0]),
            (
                "a list is filtered before it is paged",
                all().with_label("tier", "free").with_page(1, 1),
                &[1],
            ),
        ] {
            let expected = expected.iter().map(|&index| ids[index].clone()).collect();
            store_rule(rule).same(self.list(store_rule(rule), query).await, expected);
        }
        let rule = store_rule("a list has only its owner's sessions");
        for owner in [None, Some(format!("{}-other", self.owner))] {
            let found = rule.ok(self.store.list(&SessionQuery { owner, ..all() }).await);
            rule.same(found.iter().find(|found| ids.contains(&found.info.id)), None);
        }
        for lease in leases {
            self.release(lease).await;
        }
    }

    async fn deleting(&self) {
        let (info, mut neighbour) = (self.info(), self.info());
        neighbour.id = SessionId::new(format!("{}.1", info.id)).expect("a valid id");
        let rule = store_rule("a deleted session is gone");
        for info in [&info, &neighbour] {
            let lease = self.create(info).await;
            rule.ok(lease.append(append(0..5)).await);
            rule.ok(lease.attach("kept", vec![1]).await);
            self.release(lease).await;
        }
        rule.ok(self.store.delete(&info.id).await);
        self.absent(rule, &info).await;
        rule.same(self.list(rule, SessionQuery::default()).await, vec![neighbour.id.clone()]);

        for (rule, info, expected) in [
            ("a deleted session's id starts again with nothing", &info, (0, None)),
            ("deleting leaves other sessions alone", &neighbour, (5, Some(vec![1]))),
        ] {
            let rule = store_rule(rule);
            let lease = rule.ok(self.open(info, OpenMode::Either).await);
            let length = rule.ok(self.read(&info.id, [EVERYTHING]).await).len();
            rule.same(
                (length, rule.ok(self.store.attachment(&lease.head().info.id, "kept").await)),
                expected,
            );
            self.release(lease).await;
        }
    }
}
