//! The step that asks the model. Nothing is sent that is known not to fit a limit, the window or a
//! budget, at the price of estimates that err high.
//!
//! [`AskStep::run`] goes through these in order:
//!
//! - `limits` ends a run that is out of turns or stalled.
//! - `compaction` shortens the history if that is due, and `recap` says what dropped turns did.
//! - `web_search` asks the policy about the provider's search, and `window` makes the request fit.
//! - `send` calls the model, `receive` streams the reply, and `recover` deals with a rejection.
//! - `guardrails` shows the reply to the `before_reply` hooks, and `reply` logs it.
//!
//! Between requests, `warm_cache` keeps the provider's cache alive.

mod compaction;
mod guardrails;
mod limits;
mod recap;
mod receive;
mod recover;
mod reply;
mod send;
mod warm_cache;
mod web_search;
mod window;

use tokio::time::Instant;

use super::{Scope, Step};
use crate::compact::Trigger;
use crate::hook::BeforeModel;
use crate::model::recovery::Recovery;
use crate::model::{ModelInfo, Request, Settings};
use crate::session::{Due, Entry, Journal, PrefixPart, Source};
use crate::store::StoreError;
use crate::{EventKind, answer};

/// The session's state under which a step tells the next that compacting now would be in vain.
const COMPACT_AGAIN_AT: &str = "compact_again_at";
/// The session's state that names the last reply to pass the hooks, where no entry shows it.
const JUDGED_REPLY: &str = "judged_reply";

/// The step that asks the model, with what it remembers from turn to turn beside the log.
pub(super) struct AskStep {
    /// After a compaction that left the window full, none is tried until the request is this large.
    compact_again_at: u64,
    /// The provider's tokens for each of the counter's, as of the last compaction.
    token_scale: f64,
    has_warned_of_usage: bool,
    has_warned_of_warming: bool,
    has_warned_of_search: bool,
    /// When the last request began, and its settings, if the cache is to be kept warm.
    last_request: Option<(Instant, Settings)>,
    /// The position of the last reply that the `after_model` hooks have passed.
    judged_reply: Option<u64>,
    /// Where the log stood when this run started or was resumed.
    first_position: u64,
}

/// One request in the making.
struct NextRequest<'a> {
    scope: &'a Scope,
    journal: &'a mut Journal,
    ask_step: &'a mut AskStep,
    model: ModelInfo,
    known_limits: recover::KnownLimits,
}

impl AskStep {
    /// `is_next_step` if the run has only been suspended since its last step.
    pub(super) fn new(scope: &Scope, is_next_step: bool) -> Self {
        let session = scope.run.session();
        Self {
            compact_again_at: session.state(COMPACT_AGAIN_AT).filter(|_| is_next_step).unwrap_or(0),
            token_scale: 1.0,
            has_warned_of_usage: false,
            has_warned_of_warming: false,
            has_warned_of_search: false,
            last_request: None,
            judged_reply: session.state(JUDGED_REPLY),
            first_position: session.position(),
        }
    }

    pub(super) async fn run(&mut self, scope: &Scope, journal: &mut Journal) -> Step {
        limits::check_counts(scope, journal)?;
        let mut turn = NextRequest::begin(scope, journal, self).await?;
        turn.drop_old_schema_notes().await?;
        recover::prepare(&mut turn).await?;
        compaction::compact(&mut turn, Trigger::Turn).await?;
        let settings = turn.before_model().await?;
        window::fit(&mut turn).await?;
        limits::update_budgets(&turn)?;
        let number = turn.journal.progress().turns.saturating_add(1);
        scope.pause_for_reader().await?;
        scope
            .run
            .emit(|| EventKind::RequestStarted { turn: number, model: turn.model.name.clone() });
        turn.ask_step.last_request =
            settings.keeps_cache_warm.then(|| (Instant::now(), settings.clone()));
        let (reply, spend) = recover::answer(&mut turn, settings).await?;
        match reply::log(&mut turn, reply, spend).await? {
            true => self.run_after_model(scope, journal).await,
            false => Ok(()),
        }
    }

    pub(super) async fn compact_by_hand(
        &mut self,
        scope: &Scope,
        journal: &mut Journal,
        instructions: String,
    ) -> Step<u64> {
        if journal.state.batch.is_some() {
            let reason = "its run has calls open; resume it first";
            return Err(crate::Failure::NotCompacted(reason.into()).into());
        }
        if journal.state.history.messages().is_empty() {
            return Ok(0);
        }
        compaction::by_hand(&mut NextRequest::begin(scope, journal, self).await?, instructions)
            .await
    }

    /// Whether the run is about to act on a reply that the `after_model` hooks have not passed,
    /// because one of them stopped the run or the process died first.
    pub(super) fn is_after_model_due(&self, journal: &Journal) -> bool {
        let is_in_use = match journal.progress().due {
            Due::Checks => true,
            Due::End(status) => status.is_done(),
            _ => journal.state.batch.as_ref().is_some_and(|batch| !batch.is_superseded),
        };
        is_in_use && journal.state.unjudged_reply().is_some_and(|at| self.judged_reply != Some(at))
    }

    pub(super) async fn run_after_model(&mut self, scope: &Scope, journal: &Journal) -> Step {
        reply::after_model(scope, journal).await?;
        self.judged_reply = journal.state.unjudged_reply();
        Ok(())
    }

    /// Saves in the session's state what a later step needs and cannot tell from the other entries.
    pub(super) fn save_state(
        &self,
        scope: &Scope,
        journal: &Journal,
        is_suspended: bool,
    ) -> Result<(), StoreError> {
        let keep = |key, value: Option<u64>| {
            scope.run.session().set_state(key, &value).map_err(StoreError::backend)
        };
        let judged = journal.state.unjudged_reply().filter(|at| self.judged_reply == Some(*at));
        if judged.is_some() && !scope.setup.hooks.is_empty() {
            keep(JUDGED_REPLY, judged)?;
        }
        if is_suspended {
            keep(COMPACT_AGAIN_AT, Some(self.compact_again_at).filter(|tokens| *tokens > 0))?;
        }
        Ok(())
    }
}

impl<'a> NextRequest<'a> {
    /// Logs the tools and the system prompt, if they are new.
    async fn begin(
        scope: &'a Scope,
        journal: &'a mut Journal,
        ask_step: &'a mut AskStep,
    ) -> Step<Self> {
        let (parts, logged) = (&scope.setup.prefix.parts, journal.state.prefix.as_ref());
        if logged.is_none_or(|(_, logged)| logged != parts) {
            let first_difference = logged.and_then(|(_, logged)| first_difference(logged, parts));
            journal.append([Entry::Prefix { parts: parts.clone(), first_difference }]).await?;
        }
        let model = scope.setup.model.info();
        if let Some(warning) = model.take_window_warning() {
            scope.run.warn(warning);
        }
        let known_limits = recover::KnownLimits::load(scope.run.session(), &model);
        Ok(Self { scope, journal, ask_step, model, known_limits })
    }

    /// The schema that an earlier run's answer had to fit must not bind this run.
    async fn drop_old_schema_notes(&mut self) -> Step {
        let (run, history) = (self.journal.progress(), &self.journal.state.history);
        if run.turns > 0 {
            return Ok(());
        }
        let is_prompt = |source: &Option<Source>| source.is_some_and(|it| it.0 == run.started_at);
        let own = history.sources().iter().rposition(is_prompt).unwrap_or(0);
        let edit = answer::without_old_schema_notes(history.messages(), own);
        if !edit.is_empty() {
            let entry = Entry::Compacted { edit, freed_tokens: 0, withdrawn: false, refusal: None };
            self.journal.append([entry]).await?;
        }
        Ok(())
    }

    fn request(&self, settings: Settings) -> Request {
        request(self.scope, self.journal, settings)
    }

    fn request_tokens(&self) -> u64 {
        let (setup, history) = (&self.scope.setup, &self.journal.state.history);
        let uncounted = || (setup.prefix_tokens() + history.own_count(&setup.counter)) as f64;
        let scaled = || (uncounted() * self.ask_step.token_scale) as u64;
        history.tokens(&setup.counter).unwrap_or_else(scaled)
    }

    async fn before_model(&mut self) -> Step<Settings> {
        let (setup, turn) = (&self.scope.setup, self.journal.progress().turns.saturating_add(1));
        let mut event = BeforeModel {
            run: self.scope.run.clone(),
            messages: self.journal.state.history.messages().clone(),
            settings: setup.settings.for_turn(turn),
            turn,
        };
        self.scope.run_hooks(&mut event).await?;
        // While the event shares the history, adding to it would copy it.
        drop(event.messages);
        let choice = &mut event.settings.tool_choice;
        crate::tool::choice::fit(choice, &setup.prefix.specs, &setup.prefix.tools, &self.scope.run);
        self.judge_search(&mut event.settings).await?;
        self.journal.flush().await?;
        Ok(event.settings)
    }
}

fn request(scope: &Scope, journal: &Journal, settings: Settings) -> Request {
    let (prefix, history) = (&scope.setup.prefix, &journal.state.history);
    Request {
        system: prefix.system.clone(),
        tools: prefix.specs.clone(),
        messages: history.messages().clone(),
        settled: history.settled.clone(),
        memos: history.memos().clone(),
        settings,
        run: scope.run.clone(),
        listener: None,
        attempt: Default::default(),
        recovery: Recovery::ByProvider,
    }
}

fn first_difference(old: &[PrefixPart], new: &[PrefixPart]) -> Option<String> {
    let at = old.iter().zip(new).take_while(|(old, new)| old == new).count();
    let removed = old.get(at).filter(|part| !new.iter().any(|kept| kept.name == part.name));
    Some(removed.or(new.get(at)).or(old.get(at))?.name.clone())
}
