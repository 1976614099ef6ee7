//! [`Request`]: what a model is sent, and how it streams its reply back.

use std::any::Any;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};

use super::recovery::Recovery;
use super::{ModelError, Settings};
use crate::budget::Attempt;
use crate::message::{ToolCall, first_reply};
use crate::tool::ToolSpec;
use crate::{Message, RunContext, lock};

/// All that a model is sent. Clones are cheap, whatever the length of the history.
#[derive(Clone)]
pub struct Request {
    pub(crate) system: Arc<str>,
    pub(crate) tools: Arc<[ToolSpec]>,
    pub(crate) messages: Arc<Vec<Message>>,
    pub(crate) settled: Range<usize>,
    pub(crate) settings: Settings,
    pub(crate) memos: Memos,
    pub(crate) run: RunContext,
    pub(crate) listener: Option<Listener>,
    pub(crate) attempt: Weak<Attempt>,
    pub(crate) recovery: Recovery,
}

type Listener = Arc<dyn Fn(Delta<'_>) + Send + Sync>;

/// What models have kept about one unbroken prefix.
#[derive(Clone, Default)]
pub(crate) struct Memos(Arc<Mutex<Vec<Memo>>>);

struct Memo {
    key: String,
    messages: usize,
    value: Box<dyn Any + Send>,
}

/// A piece of a reply that is under way, or word of a retry.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Delta<'a> {
    /// More of the reply's text.
    Text(&'a str),
    /// More of its thinking.
    Thinking(&'a str),
    /// An attempt failed and another follows, so the text so far is void. The loop counts the
    /// error's [spend](ModelError::spend).
    Retry(&'a ModelError),
    /// More of a call's arguments: the call as it now stands, and the part that is new in it.
    Arguments(&'a ToolCall, &'a str),
    /// The provider has searched the web for this.
    Search(&'a str),
}

impl Request {
    /// A request outside any run, with no system prompt and no tools.
    pub fn new(messages: impl IntoIterator<Item = Message>) -> Self {
        Self {
            system: Arc::default(),
            tools: Arc::default(),
            messages: Arc::new(messages.into_iter().collect()),
            settled: 0..0,
            settings: Settings::default(),
            memos: Memos::default(),
            run: RunContext::detached(),
            listener: None,
            attempt: Weak::new(),
            recovery: Recovery::ByProvider,
        }
    }

    /// The system prompt, which may be empty.
    pub fn system(&self) -> &str {
        &self.system
    }

    /// The tools on offer.
    pub fn tools(&self) -> &[ToolSpec] {
        &self.tools
    }

    /// The conversation. The results of a reply's calls follow it directly, in the calls' order.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// The messages that the last compaction settled. Those before them it left as they were, and
    /// the next is expected to change only those after them, so both ends are places for a cache
    /// breakpoint. Until there has been one, these are the messages before the first reply.
    pub fn settled(&self) -> Range<usize> {
        settled_or_opening(&self.settled, &self.messages)
    }

    /// How to answer.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The run that is asking: its session and its values.
    pub fn run(&self) -> &RunContext {
        &self.run
    }

    /// Passes a delta to whoever is reading the run.
    pub fn emit(&self, delta: Delta<'_>) {
        self.account_for(delta);
        if let Some(listener) = &self.listener {
            listener(delta);
        }
    }

    /// Lets a model keep work between the requests of a conversation, such as its encoding of the
    /// history, so that a turn costs only what is new in it.
    ///
    /// `update` gets the value kept under `key`, and the messages added since it last ran. When the
    /// system prompt, the tools or an earlier message have changed, it gets `T::default()` and
    /// every message. Models that would build different values must use different keys.
    ///
    /// ```
    /// # use harness_core::{Message, model::Request};
    /// let request = Request::new([Message::user("Hello")]);
    /// let sent = request.memo("plain-text", |transcript: &mut String, new| {
    ///     transcript.extend(new.iter().map(Message::text));
    ///     transcript.len()
    /// });
    /// assert_eq!(sent, 5);
    /// ```
    pub fn memo<T: Default + Send + 'static, R>(
        &self,
        key: &str,
        update: impl FnOnce(&mut T, &[Message]) -> R,
    ) -> R {
        // The value is taken out while in use, so one that a panic left half built is not kept.
        let kept = {
            let mut memos = lock(&self.memos.0);
            let found = memos.iter().position(|memo| memo.key == key && memo.value.is::<T>());
            found.map(|at| memos.swap_remove(at))
        };
        let (seen, mut value) = kept
            .filter(|memo| memo.messages <= self.messages.len())
            .and_then(|memo| Some((memo.messages, memo.value.downcast::<T>().ok()?)))
            .unwrap_or_default();
        let result = update(&mut value, &self.messages[seen..]);
        lock(&self.memos.0).push(Memo {
            key: key.to_owned(),
            messages: self.messages.len(),
            value,
        });
        result
    }

    /// The same request with another system prompt.
    pub fn with_system(self, system: impl AsRef<str>) -> Self {
        Self { system: system.as_ref().into(), memos: Memos::default(), ..self }
    }

    /// The same request with other tools.
    pub fn with_tools(self, tools: impl IntoIterator<Item = ToolSpec>) -> Self {
        Self { tools: tools.into_iter().collect(), memos: Memos::default(), ..self }
    }

    /// The same request with other messages.
    pub fn with_messages(self, messages: impl IntoIterator<Item = Message>) -> Self {
        let messages = Arc::new(messages.into_iter().collect());
        Self { messages, settled: 0..0, memos: Memos::default(), ..self }
    }

    /// The same request with one more message, which leaves the provider's cache of the rest good.
    pub fn and_message(mut self, message: Message) -> Self {
        Arc::make_mut(&mut self.messages).push(message);
        Self { memos: Memos::default(), ..self }
    }

    /// The same request with other settings.
    pub fn with_settings(self, settings: Settings) -> Self {
        Self { settings, ..self }
    }

    /// The same request, with its deltas going to `listener` instead.
    pub fn with_listener(self, listener: impl Fn(Delta<'_>) + Send + Sync + 'static) -> Self {
        Self { listener: Some(Arc::new(listener)), ..self }
    }
}

pub(crate) fn settled_or_opening(settled: &Range<usize>, messages: &[Message]) -> Range<usize> {
    if settled.end > 0 {
        settled.clone()
    } else {
        0..first_reply(messages).unwrap_or(messages.len())
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request")
            .field("system", &self.system)
            .field("tools", &self.tools)
            .field("messages", &self.messages)
            .field("settings", &self.settings)
            .finish_non_exhaustive()
    }
}
