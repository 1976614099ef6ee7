//! [`Compaction`]: what a compactor is shown, and the sizes that it works with.

use std::fmt;
use std::ops::{Deref, Range};
use std::sync::Arc;

use super::HistoryEdit;
use crate::markup::{self, Expectations};
use crate::message::Role;
use crate::model::{ModelError, ModelInfo, Reply, Request};
use crate::session::Source;
use crate::tokens::Counter;
use crate::tool::{READ_RESULT, pager};
use crate::{BoxError, Message, Model, RunContext};

/// A counter that errs high is corrected by what the provider counted, but never below this.
const LEAST_SCALE: f64 = 0.6;

/// A request that may be worth shortening. It derefs to the [`RunContext`].
#[derive(Clone)]
pub struct Compaction {
    pub(crate) request: Request,
    pub(crate) model: Arc<dyn Model>,
    pub(crate) info: ModelInfo,
    pub(crate) counter: Counter,
    pub(crate) sources: Arc<Vec<Option<Source>>>,
    pub(crate) prefix_tokens: u64,
    pub(crate) tokens: u64,
    pub(crate) trigger: Trigger,
    pub(crate) is_cold: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Trigger {
    Turn,
    /// The provider said that the request is too long.
    Refused,
    /// The user asked, with these instructions.
    Manual(String),
}

impl Compaction {
    /// The history that an edit's ranges refer to.
    pub fn messages(&self) -> &[Message] {
        self.request.messages()
    }

    /// The request as it would be sent.
    pub fn request(&self) -> &Request {
        &self.request
    }

    /// The window, price and cache life of the model that it is for.
    pub fn model(&self) -> &ModelInfo {
        &self.info
    }

    /// About how many tokens it has.
    pub fn tokens(&self) -> u64 {
        self.tokens
    }

    /// The loop's count of a message, which is made once and remembered.
    pub fn count(&self, message: &Message) -> u64 {
        self.counter.message(message)
    }

    /// Whether it must shrink: it fills four fifths of the window, the provider has refused it as
    /// too long, or the user has asked.
    pub fn is_full(&self) -> bool {
        self.trigger != Trigger::Turn || self.tokens > self.info.context_window / 5 * 4
    }

    /// A size worth coming down to: half the window, or half of a request that was refused.
    pub fn target_tokens(&self) -> u64 {
        self.room() / 2
    }

    /// Whether `edit` is valid, and leaves enough room that the next compaction is not close.
    pub fn is_relieved_by(&self, edit: &HistoryEdit) -> bool {
        self.after(edit).is_ok_and(|after| after.tokens <= self.room() / 10 * 7)
    }

    /// How much a request of `tokens` can grow before it is full.
    pub(crate) fn spare_tokens(&self, tokens: u64) -> u64 {
        (self.room() / 5 * 4).saturating_sub(tokens)
    }

    /// Whether the user's latest words, which no reply follows, overflow the window on their own.
    pub(crate) fn has_prompt_too_large(&self) -> bool {
        let unanswered = self.messages().iter().rev().take_while(|sent| sent.role() == Role::User);
        let latest = unanswered.into_iter().find(|message| message.is_users_words());
        latest.is_some_and(|prompt| {
            let tokens = (self.prefix_tokens + self.count(prompt)) as f64 * self.scale();
            tokens as u64 > self.model().context_window
        })
    }

    fn room(&self) -> u64 {
        let window = self.info.context_window;
        if self.trigger == Trigger::Turn { window } else { self.tokens.min(window) }
    }

    /// What the user asked for, when compacting by hand. It may be empty.
    pub fn instructions(&self) -> Option<&str> {
        match &self.trigger {
            Trigger::Manual(instructions) => Some(instructions),
            _ => None,
        }
    }

    /// Whether the provider's cache is lost anyway, so that an edit costs no rewrite: it has
    /// expired, or the tools or the system prompt have just changed.
    pub fn is_cache_cold(&self) -> bool {
        self.is_cold
    }

    /// A few words to stand for the result or the arguments in message `index`, which tell the
    /// model how to get them back. The loop refuses a call that copies them.
    pub fn stub(&self, index: usize) -> String {
        pager::stub(self.recall_id(index).as_deref())
    }

    pub(crate) fn recall_id(&self, index: usize) -> Option<String> {
        let can_page = self.request.tools().iter().any(|tool| tool.name == READ_RESULT);
        self.sources.get(index)?.filter(|_| can_page).map(Source::recall_id)
    }

    /// The oldest turns that must go to reach the [target](Self::target_tokens), for
    /// [`HistoryEdit::drop_turns`]. It starts at the first reply, and never includes the last.
    pub fn oldest_turns(&self) -> Range<usize> {
        let messages = self.messages();
        let replies = || (0..messages.len()).filter(|at| messages[*at].role() == Role::Assistant);
        let (Some(start), Some(last)) = (replies().next(), replies().next_back()) else {
            return 0..0;
        };
        let mut to_free = self.excess();
        let is_enough = |at: &usize| {
            let (message, was_enough) = (&messages[*at], to_free == 0);
            to_free = to_free.saturating_sub(if message.is_users_words() {
                0
            } else {
                self.count(message)
            });
            was_enough && message.role() == Role::Assistant
        };
        start..(start..last).find(is_enough).unwrap_or(last)
    }

    /// How much lies above the target, as [`count`](Self::count) counts.
    pub(super) fn excess(&self) -> u64 {
        self.counted().saturating_sub((self.target_tokens() as f64 / self.scale()) as u64)
    }

    fn counted(&self) -> u64 {
        self.prefix_tokens + self.counter.messages(self.messages())
    }

    /// The provider's tokens for each of the counter's.
    pub(crate) fn scale(&self) -> f64 {
        (self.tokens as f64 / self.counted().max(1) as f64).max(LEAST_SCALE)
    }

    /// The request as `edit` would leave it, or why the loop would refuse that edit.
    pub fn after(&self, edit: &HistoryEdit) -> Result<Self, BoxError> {
        let mut messages = edit.applied_to(self.messages())?;
        for message in messages.iter_mut().skip(edit.first_change()) {
            *message = message.without_bound_signatures().unwrap_or_else(|| message.clone());
        }
        let mut after = Self {
            request: Request {
                settled: edit.settled(self.request.settled()),
                ..self.request.clone().with_messages(messages)
            },
            sources: Arc::new(edit.apply(self.sources.to_vec(), |_, _| None)),
            trigger: Trigger::Turn,
            ..self.clone()
        };
        after.tokens = self.tokens.min((after.counted() as f64 * self.scale()) as u64);
        Ok(after)
    }

    /// Sends a request of the compactor's own, to `model` or else to the run's, and counts it
    /// towards the run's spend and budget. Make it from [`request`](Self::request). Thinking that
    /// leaked into the text is moved out of it, and a reply with a call written as text is emptied.
    pub async fn ask(
        &self,
        request: Request,
        model: Option<&dyn Model>,
    ) -> Result<Reply, ModelError> {
        let expected = Expectations { tools: request.tools.clone(), json: true };
        let mut reply = request.send_to(model.unwrap_or(&*self.model)).await?;
        // What leads up to a call is no summary.
        if markup::strip(&mut reply.message, &expected).is_some() {
            reply.message = reply.message.with_content([]);
        }
        Ok(reply)
    }
}

impl Deref for Compaction {
    type Target = RunContext;

    fn deref(&self) -> &RunContext {
        self.request.run()
    }
}

impl fmt::Debug for Compaction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Compaction")
            .field("tokens", &self.tokens)
            .field("trigger", &self.trigger)
            .finish_non_exhaustive()
    }
}
