//! Keeps the provider's cache alive while calls or checks take long, by sending the last request
//! again with no room for a reply.
//!
//! Each refresh costs a read of the cache. They stop once they have cost what the rewrite that they
//! avert would, so a wait that is longer still costs at most twice what it would have.

use std::pin::pin;
use std::time::Duration;

use futures::channel::oneshot;
use futures::future::{Either, join, select};
use tokio::time::{Instant, sleep_until};

use super::AskStep;
use crate::engine::{Scope, Step};
use crate::message::last_reply;
use crate::model::{ModelInfo, Request};
use crate::session::Journal;
use crate::unix_millis;

/// The session's state that says when the cache was last refreshed, in milliseconds since 1970.
pub(super) const WARMED_AT: &str = "cache_warmed_at";
const REFRESH_TIME: Duration = Duration::from_secs(30);

/// The request that is in the provider's cache.
pub(in crate::engine) struct CacheWarmer {
    request: Request,
    /// A cache's life runs from the start of the request that last used it.
    used_at: Instant,
    interval: Duration,
    tokens: u64,
    refreshes_left: u64,
}

impl AskStep {
    /// `None` unless the run wants its cache kept warm, and there is one to keep.
    pub(in crate::engine) fn cache_warmer(
        &mut self,
        scope: &Scope,
        journal: &Journal,
    ) -> Option<Box<CacheWarmer>> {
        if !scope.setup.settings.keeps_cache_warm {
            return None;
        }
        let model = scope.setup.model.info();
        let Some(refreshes_left) = worthwhile_refreshes(&model) else {
            if !std::mem::replace(&mut self.has_warned_of_warming, true)
                && scope.run.subagent().is_none()
            {
                scope.run.warn(format!(
                    "the cache is not kept warm, as {} has no way to refresh it or no known price for that",
                    model.name
                ));
            }
            return None;
        };
        let (state, session) = (&journal.state, scope.run.session());
        let usage = state.last_reply.as_ref()?.usage?;
        let messages = state.history.messages();
        let sent = &messages[..last_reply(messages)?];
        let settings = match &self.last_request {
            Some((_, settings)) => settings.clone(),
            // What the policy and the hooks made of these is not in the log.
            None if scope.setup.settings.web_searches.is_some()
                || scope.setup.settings.native_schema =>
            {
                return None;
            }
            None => scope.setup.settings.for_turn(journal.progress().turns),
        };
        let ago = |at_ms| Duration::from_millis(unix_millis().saturating_sub(at_ms));
        let warmed = session.state::<u64>(WARMED_AT).map(ago);
        // After a resume, the log knows only when the reply came.
        let asked = self.last_request.as_ref().map(|(at, _)| at.elapsed());
        let idle = asked.unwrap_or(ago(state.cached_at_ms?)).min(warmed.unwrap_or(Duration::MAX));
        let tokens = usage.cache_read + usage.cache_write;
        if idle >= model.cache_life || tokens == 0 || state.cached_at_ms == Some(0) {
            return None;
        }
        let mut request = super::request(scope, journal, settings.with_max_output_tokens(0));
        request =
            Request { settled: request.settled.clone(), ..request.with_messages(sent.to_vec()) };
        request.expect_input(usage.total_input(), true);
        let used_at = Instant::now().checked_sub(idle)?;
        Some(Box::new(CacheWarmer {
            request,
            used_at,
            interval: model.cache_life / 10 * 9,
            tokens,
            refreshes_left,
        }))
    }
}

fn worthwhile_refreshes(model: &ModelInfo) -> Option<u64> {
    let price = model.price.filter(|_| model.refreshes_cache)?;
    let (read, write) = (price.cache_read.as_nano_usd(), price.cache_write.as_nano_usd());
    write.saturating_sub(read).checked_div(read).filter(|refreshes| *refreshes > 0)
}

impl CacheWarmer {
    /// Does `work`. A refresh that is under way by its end is waited for, so that it is counted.
    pub(in crate::engine) async fn during(
        self: Box<Self>,
        scope: &Scope,
        work: impl Future<Output = Step>,
    ) -> Step {
        let (is_working, is_over) = oneshot::channel::<()>();
        let work = async {
            let _is_working = is_working;
            work.await
        };
        join(work, self.refresh_until(scope, is_over)).await.0
    }

    async fn refresh_until(mut self: Box<Self>, scope: &Scope, mut is_over: oneshot::Receiver<()>) {
        for _ in 0..self.refreshes_left {
            let due = pin!(sleep_until(self.used_at + self.interval));
            if let Either::Left(_) = select(&mut is_over, due).await {
                return;
            }
            self.used_at = Instant::now();
            let (at_ms, sent) = (unix_millis(), self.request.clone().send_to(&*scope.setup.model));
            let problem = match scope.wait(REFRESH_TIME, sent).await {
                Err(_) => return,
                Ok(Ok(Ok(reply)))
                    if reply.usage.is_some_and(|it| it.cache_read >= self.tokens / 2) =>
                {
                    // A number is always JSON.
                    drop(scope.run.session().set_state(WARMED_AT, &at_ms));
                    continue;
                }
                Ok(Ok(Ok(_))) => "a refresh did not find it".into(),
                Ok(Ok(Err(error))) => error.to_string(),
                Ok(Err(fault)) => format!("a refresh {fault}"),
            };
            return scope
                .run
                .warn(format!("the cache is no longer kept warm for this wait: {problem}"));
        }
    }
}
