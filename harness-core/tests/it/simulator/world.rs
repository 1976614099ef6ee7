//! What really happened, whatever the loop and its log believe.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Deref, Range};
use std::sync::{Arc, Mutex, MutexGuard};

use harness_core::budget::MemoryLedger;
use harness_core::store::MemoryStore;

use crate::support::*;

/// A reply that says this is refused by a hook.
pub(super) const LEAK: &str = "the card number is";

/// A guardrail rewrites the first, sends the second back and refuses the third.
pub(super) const SECRETS: [&str; 3] = ["a small secret", "a big secret", "a grave secret"];

#[derive(Clone)]
pub(super) struct World(Arc<Shared>);

pub(super) struct Shared {
    /// What the model says that its window is. The server's may be smaller.
    pub(super) window: u64,
    pub(super) real_window: u64,
    /// Whether the window is never reached, so that text may be billed at a token a byte.
    pub(super) bills_bytes: bool,
    pub(super) own_limit: u64,
    shared_limit: u64,
    /// Of each thousand operations of the store, how many fail or hang.
    pub(super) store_faults: u64,
    pub(super) disk: MemoryStore,
    pub(super) disk_lock: tokio::sync::Mutex<()>,
    ledger: MemoryLedger,
    facts: Mutex<Facts>,
}

#[derive(Default)]
pub(super) struct Facts {
    pub(super) random: fastrand::Rng,
    pub(super) violations: Vec<String>,
    pub(super) seen: BTreeSet<String>,
    is_calm: bool,
    budget: Option<Budget>,
    names: u64,
    effects: BTreeSet<String>,
    approved: BTreeSet<String>,
    /// How many prompts each session's log has.
    runs: BTreeMap<String, u64>,
    bills: BTreeMap<RunId, Bill>,
    /// In this life, the bill for the latest request of each session and call that makes them.
    latest: BTreeMap<(RunId, String), u64>,
}

pub(super) type RunId = (String, u64);

#[derive(Default)]
struct Bill {
    tokens: u64,
    /// The part of it that was in flight at a crash, or when the store failed.
    excused: u64,
    is_shaken: bool,
}

impl Deref for World {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl World {
    pub(super) fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let bills_bytes = random.bool();
        let window = if bills_bytes { 1 << 20 } else { random.u64(3_000..6_000) };
        Self(Arc::new(Shared {
            window,
            real_window: if random.u8(..4) == 0 { window / 4 * 3 } else { window },
            bills_bytes,
            own_limit: random.u64(3_000..50_000),
            shared_limit: random.u64(10_000..300_000),
            store_faults: random.choice([0, 0, 5, 30]).unwrap(),
            disk: MemoryStore::new(),
            disk_lock: Default::default(),
            ledger: MemoryLedger::new(),
            facts: Mutex::new(Facts { random, ..Facts::default() }),
        }))
    }

    pub(super) fn facts(&self) -> MutexGuard<'_, Facts> {
        self.0.facts.lock().unwrap()
    }

    pub(super) fn pick(&self, range: Range<u64>) -> u64 {
        self.facts().random.u64(range)
    }

    pub(super) fn chance(&self, percent: u64) -> bool {
        self.pick(0..100) < percent
    }

    pub(super) fn millis(&self, most: u64) -> Duration {
        Duration::from_millis(self.pick(0..most))
    }

    pub(super) fn new_name(&self) -> u64 {
        let mut facts = self.facts();
        facts.names += 1;
        facts.names
    }

    /// Mostly short. Some fill much of a small window, and some more than all of it.
    pub(super) fn prompt(&self) -> String {
        let words = [2, 2, 2, 2, 2, 600, 1_200, 4_000][self.pick(0..8) as usize];
        "go on ".repeat(words)
    }

    /// Its ledger outlives the process, as a database would.
    pub(super) fn budget(&self) -> Budget {
        let mut facts = self.facts();
        let budget = || Budget::tokens(self.shared_limit).with_ledger(self.ledger.clone());
        facts.budget.get_or_insert_with(budget).clone()
    }

    pub(super) fn calm_down(&self) {
        self.facts().is_calm = true;
    }

    pub(super) fn is_calm(&self) -> bool {
        self.facts().is_calm
    }

    pub(super) fn saw(&self, place: impl ToString) {
        self.facts().seen.insert(place.to_string());
    }

    pub(super) fn violation(&self, what: impl ToString) {
        self.facts().violations.push(what.to_string());
    }

    pub(super) fn ended(&self, outcome: &Outcome) {
        self.saw(json!(outcome.status()).as_str().unwrap());
        if outcome.status().is_done() && outcome.text().contains(LEAK) {
            self.violation("a reply that the guard refuses was given as the answer");
        }
        if outcome.refusal().is_some() {
            self.saw("guarded");
        }
        let run = self.run_of(outcome.session_id().as_ref());
        let known = self.facts().bills.get(&run).map_or(0, |bill| bill.tokens - bill.excused);
        let counted = outcome.usage().total();
        // A run that could not start counts nothing.
        if (1..known).contains(&counted) {
            self.violation(format!("{run:?} counted {counted} tokens of a bill of {known}"));
        }
    }

    /// The person knows what the task forbids, and never approves that.
    pub(super) fn approve(&self, input: &Value) -> bool {
        let approves = input["kind"] != "private" && self.chance(75);
        self.facts().approved.extend(approves.then(|| input["name"].to_string()));
        approves
    }

    pub(super) fn effect(&self, input: &Value) {
        let (name, kind) = (input["name"].to_string(), input["kind"].as_str().unwrap());
        let is_approved = self.facts().approved.contains(&name);
        if ["forbidden", "private", "hidden"].contains(&kind)
            || (["risky", "careful"].contains(&kind) && !is_approved)
        {
            self.violation(format!("a call ran that may not: {input}"));
        }
        if kind != "read" && !self.facts().effects.insert(name) {
            self.violation(format!("an effect happened twice: {input}"));
        }
    }

    pub(super) fn prompt_was_logged(&self, session: &str) {
        *self.facts().runs.entry(session.into()).or_default() += 1;
    }

    pub(super) fn has_run(&self, session: &str) -> bool {
        self.facts().runs.contains_key(session)
    }

    pub(super) fn run_of(&self, session: &str) -> RunId {
        (session.into(), self.facts().runs.get(session).copied().unwrap_or(0))
    }

    pub(super) fn bill(&self, run: &RunId, requester: &str, tokens: u64) {
        let mut facts = self.facts();
        facts.bills.entry(run.clone()).or_default().tokens += tokens;
        facts.latest.insert((run.clone(), requester.into()), tokens);
    }

    /// A write to a session's log failed or was dropped, which is a crash as far as that log goes.
    pub(super) fn shake(&self, session: &str) {
        let run = self.run_of(session);
        self.facts().bills.entry(run).or_default().is_shaken = true;
    }

    /// Excuses what a shaken run had in flight, before the next takes the session.
    pub(super) fn let_go(&self, session: &str) {
        let facts = &mut *self.facts();
        for ((run, _), tokens) in facts.latest.extract_if(.., |(run, _), _| run.0 == session) {
            let bill = facts.bills.entry(run).or_default();
            bill.excused += if bill.is_shaken { tokens } else { 0 };
        }
        let bills = facts.bills.iter_mut().filter(|(run, _)| run.0 == session);
        bills.for_each(|(_, bill)| bill.is_shaken = false);
    }

    pub(super) fn end_life(&self, was_killed: bool) {
        let sessions: Vec<_> = self.facts().runs.keys().cloned().collect();
        for session in sessions {
            if was_killed {
                self.saw("killed");
                self.shake(&session);
            }
            self.let_go(&session);
        }
        self.facts().budget = None;
    }

    pub(super) fn check_bills(&self) {
        let facts = &mut *self.facts();
        for (run, Bill { tokens, excused, .. }) in &facts.bills {
            if tokens - excused > self.own_limit {
                let limit = self.own_limit;
                let over = format!("{run:?} billed {tokens}, {excused} in flight, under {limit}");
                facts.violations.push(over);
            }
        }
        let (total, limit) =
            (facts.bills.values().map(|bill| bill.tokens).sum::<u64>(), self.shared_limit);
        if total > limit {
            facts.violations.push(format!("all runs billed {total} under a budget of {limit}"));
        }
    }
}
