//! The step that asks the model.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{End, Engine, Step};
use crate::compact::Trigger;
use crate::hook::{AfterModel, BeforeModel};
use crate::message::{Block, Role};
use crate::model::{
    Delta, ModelError, ModelErrorKind, ModelInfo, Reply, Request, Settings, StopReason,
};
use crate::session::{Entry, PrefixPart};
use crate::{EventKind, Message, Spend, Status, unix_millis};

const EMPTY_REPLY: &str = "Your last reply was empty. Go on with the task, or give your answer.";
const CUT_REPLY: &str = "Your last reply was cut off by the output limit. Give it again, shorter.";

impl Engine {
    pub(super) async fn ask_model(&mut self) -> Step {
        self.check_counts()?;
        let model = self.setup.model.info();
        self.log_prefix().await?;
        self.compact(&model, Trigger::Turn).await?;
        let settings = self.before_model().await?;
        self.fit_to_window(&model).await?;
        let settings = self.fit_to_budget(settings, &model)?;
        self.pause_for_reader().await?;
        match self.respond(settings).await? {
            Ok((reply, spend)) => self.log_reply(reply, spend, &model).await,
            Err(error) => self.recover(error, &model).await,
        }
    }

    pub(super) fn request(&self, settings: Settings) -> Request {
        let (prefix, history) = (&self.setup.prefix, &self.journal.state.history);
        Request {
            system: prefix.system.clone(),
            tools: prefix.specs.clone(),
            messages: history.messages().clone(),
            settled: history.settled.clone(),
            memos: history.memos().clone(),
            settings,
            run: self.run.clone(),
            listener: None,
            attempt: Default::default(),
        }
    }

    pub(super) fn request_tokens(&self) -> u64 {
        let (history, counter) = (&self.journal.state.history, &self.setup.counter);
        let uncounted = || self.setup.prefix_tokens() + history.own_count(counter);
        history.tokens(counter).unwrap_or_else(|| (uncounted() as f64 * self.token_scale) as u64)
    }

    pub(super) async fn log_prefix(&mut self) -> Step {
        let parts = &self.setup.prefix.parts;
        let first_difference = match &self.journal.state.prefix {
            Some((_, logged)) if logged == parts => return Ok(()),
            Some((_, logged)) => first_difference(logged, parts),
            None => None,
        };
        Ok(self.journal.append([Entry::Prefix { parts: parts.clone(), first_difference }]).await?)
    }

    async fn before_model(&mut self) -> Step<Settings> {
        let mut event = BeforeModel {
            run: self.run.clone(),
            messages: self.journal.state.history.messages().clone(),
            settings: self.setup.settings.clone(),
            turn: self.progress().turns.saturating_add(1),
        };
        self.hooks(&mut event).await?;
        // While the event shares the history, adding to it would copy it.
        drop(event.messages);
        self.journal.flush().await?;
        Ok(event.settings)
    }

    async fn respond(&self, settings: Settings) -> Step<Result<(Reply, Spend), ModelError>> {
        let has_streamed = Arc::new(AtomicBool::new(false));
        let (run, streamed) = (self.run.clone(), has_streamed.clone());
        let request = self.request(settings).with_listener(move |delta| match delta {
            Delta::Text(text) => {
                streamed.store(true, Ordering::Relaxed);
                run.emit(|| EventKind::TextDelta { text: text.into() });
            }
            Delta::Thinking(text) => run.emit(|| EventKind::ThinkingDelta { text: text.into() }),
            Delta::Retry(error) => {
                streamed.store(false, Ordering::Relaxed);
                run.emit(|| EventKind::Retry { reason: error.to_string() });
            }
        });
        let outcome = self
            .wait(self.setup.limits.model_time, request.send_unlogged(&*self.setup.model))
            .await?;
        let outcome = outcome.unwrap_or_else(|fault| {
            Err(ModelError::new(ModelErrorKind::Other, format!("the model {fault}")))
        });
        if let (Ok((reply, _)), false) = (&outcome, has_streamed.load(Ordering::Relaxed)) {
            let text = reply.message.text();
            if !text.is_empty() {
                self.run.emit(|| EventKind::TextDelta { text });
            }
        }
        Ok(outcome)
    }

    async fn log_reply(&mut self, mut reply: Reply, spend: Spend, model: &ModelInfo) -> Step {
        let is_taken = |id: &str| self.journal.state.history.has_call(id);
        reply.message = tidied(&reply, self.run.session().position(), is_taken);
        if reply.usage.is_none() {
            self.warn_of_missing_usage(model);
        }
        let nudge = match reply.stop {
            StopReason::MaxTokens if reply.message.calls().next().is_none() => Some(CUT_REPLY),
            StopReason::Complete if reply.message.is_blank() => Some(EMPTY_REPLY),
            _ => None,
        };
        let nudge = nudge.map(|text| Entry::Message { message: Message::note(text) });
        self.journal
            .append(
                [Entry::Reply { reply: reply.clone(), spend, at_ms: unix_millis() }]
                    .into_iter()
                    .chain(nudge),
            )
            .await?;
        self.hooks(&mut AfterModel { run: self.run.clone(), reply }).await
    }

    /// Goes on if the history could be changed so that the next request may succeed.
    async fn recover(&mut self, error: ModelError, model: &ModelInfo) -> Step {
        self.journal.flush().await?;
        let may_succeed = match error.kind() {
            ModelErrorKind::Refusal => return Err(End::new(Status::Refused, error.to_string())),
            ModelErrorKind::TokenBudget => {
                return Err(End::new(Status::MaxTokens, error.to_string()));
            }
            ModelErrorKind::CostBudget => return Err(End::new(Status::MaxCost, error.to_string())),
            ModelErrorKind::ContextTooLong => self.compact(model, Trigger::Refused).await?,
            ModelErrorKind::BadRequest => self.drop_images(&error).await?,
            _ => false,
        };
        if !may_succeed {
            return Err(error.into());
        }
        self.run.emit(|| EventKind::Retry { reason: error.to_string() });
        Ok(())
    }
}

fn first_difference(old: &[PrefixPart], new: &[PrefixPart]) -> Option<String> {
    let at = old.iter().zip(new).take_while(|(old, new)| old == new).count();
    let removed = old.get(at).filter(|part| !new.iter().any(|kept| kept.name == part.name));
    Some(removed.or(new.get(at)).or(old.get(at))?.name.clone())
}

/// The reply's message, fit for the history: a refusal has no calls, and each call has an id of its
/// own, so that an answer meant for one can never reach another.
fn tidied(reply: &Reply, position: u64, is_taken: impl Fn(&str) -> bool) -> Message {
    let belongs = |block: &&Block| match block {
        Block::Call(_) => reply.stop != StopReason::Refusal,
        other => !matches!(other, Block::Result(_)),
    };
    let mut blocks: Vec<_> = reply.message.content().iter().filter(belongs).cloned().collect();
    let mut ids = HashSet::new();
    for (index, block) in blocks.iter_mut().enumerate() {
        let Block::Call(call) = block else { continue };
        while call.id.is_empty() || is_taken(&call.id) || !ids.insert(call.id.clone()) {
            let stem = if call.id.is_empty() { "call" } else { &call.id };
            call.id = format!("{stem}_{position}_{index}");
        }
    }
    Message::new(Role::Assistant, blocks)
}
