//! Calls that run together. This is the one place where the model's calls are started.

use std::pin::pin;

use futures::StreamExt;
use futures::future::select;
use futures::stream::FuturesUnordered;

use super::execute::{ReadyCall, execute};
use super::outcome;
use crate::Tool;
use crate::engine::{Scope, Step};
use crate::session::Journal;

/// Calls that have passed the gate, and that do not conflict with each other.
pub(super) struct Wave {
    calls: Vec<ReadyCall>,
    most: usize,
}

impl Wave {
    pub(super) fn new(most: usize) -> Self {
        Self { calls: Vec::new(), most: most.max(1) }
    }

    pub(super) fn has_room_for(&self, call: &ReadyCall) -> bool {
        // A call of another tool may be what turns this one on or off.
        let is_in_the_way = |earlier: &ReadyCall| {
            earlier.effects.conflicts_with(&call.effects)
                || (call.tool.has_condition() && earlier.tool.name() != call.tool.name())
        };
        self.calls.len() < self.most && !self.calls.iter().any(is_in_the_way)
    }

    pub(super) fn add(&mut self, call: ReadyCall) {
        self.calls.push(call);
    }

    /// Logs the calls' intents, runs them, and logs what comes of each. The wave is then empty.
    pub(super) async fn run(&mut self, scope: &Scope, journal: &mut Journal) -> Step {
        if self.calls.is_empty() {
            return Ok(());
        }
        scope.may_go_on()?;
        journal.append(self.calls.iter().map(ReadyCall::intent)).await?;
        scope.run.events().drained().await;

        let start = |ready: ReadyCall| async { (ready.at, execute(scope, ready).await) };
        let mut running: FuturesUnordered<_> = self.calls.drain(..).map(start).collect();
        let (mut ended, mut first_end) = (Vec::new(), Ok(()));
        while !(running.is_empty() && ended.is_empty()) {
            if ended.is_empty() {
                ended.extend(running.next().await);
            }
            let logging = outcome::log(scope, journal, std::mem::take(&mut ended));
            // A call that is not polled may hold what the log waits for, such as the store's lock.
            let meanwhile = async {
                while let Some(next) = running.next().await {
                    ended.push(next);
                }
                std::future::pending().await
            };
            let logged = select(pin!(logging), pin!(meanwhile)).await.factor_first().0;
            first_end = first_end.and(logged);
        }
        first_end.and_then(|()| scope.may_go_on())
    }
}
