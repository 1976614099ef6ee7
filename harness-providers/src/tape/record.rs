//! [`Recorder`]: writes a model's requests and replies to a tape.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use harness_core::model::{Citation, ModelError, ModelErrorKind, ModelInfo, Reply, Request};
use harness_core::{Message, Model, async_trait};
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_128;

use super::file::{Exchange, Response, TapedModel, TapedReply, Writer};
use super::keys::Keys;
use super::mask::Masks;
use super::portable::LocalValues;
use super::{TapeError, memo_key, parts};
use crate::lock;

/// Wraps a model, and writes its requests and replies to a tape for [`Replay`](super::Replay).
///
/// The tape is whole after each reply, and grows only by what is new in it. These keys are kept off
/// it: those that a model of this crate sends, a run's [`ApiKeys`](crate::ApiKeys), the values of
/// variables that are named like keys, and those given to [`with_secret`](Self::with_secret).
///
/// ```no_run
/// use harness_providers::{Recorder, model};
///
/// let live = model("anthropic/claude-sonnet-5-5").build()?;
/// let model = Recorder::create_masking(live, "tapes/refund.json", [r"took \d+ ms"])?;
/// # Ok::<(), harness_core::BoxError>(())
/// ```
pub struct Recorder<M> {
    model: M,
    shared: Arc<Shared>,
}

struct Shared {
    /// The first model, which is the one that a replay stands for.
    info: ModelInfo,
    masks: Masks,
    memo_key: String,
    locals: Mutex<LocalValues>,
    tape: Mutex<Progress>,
}

struct Progress {
    writer: Writer,
    exchanges: usize,
    parts: usize,
    /// Each part's number on the tape, from 1, by its hash.
    numbers: HashMap<u128, usize>,
    /// Once a write has failed the tape has a gap, so nothing more is asked.
    failure: Option<String>,
}

/// A conversation's last exchange, and the hash of its reply.
#[derive(Default)]
struct LastExchange(Option<(usize, u128)>);

impl<M: Model> Recorder<M> {
    /// Records to `path`. A tape that is there is replaced at the first reply; any other file is an
    /// error.
    pub fn create(model: M, path: impl AsRef<Path>) -> Result<Self, TapeError> {
        Self::create_masking(model, path, [""; 0])
    }

    /// The same, leaving out of the requests what these regular expressions match, such as timings.
    /// The tape keeps them for its replays.
    pub fn create_masking(
        model: M,
        path: impl AsRef<Path>,
        masks: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self, TapeError> {
        let masks = Masks::new(masks, &[])?;
        let mut writer = Writer::open(path.as_ref())?;
        writer.begin(&TapedModel::new(model.info()), &masks.patterns())?;
        let tape =
            Progress { writer, exchanges: 0, parts: 0, numbers: HashMap::new(), failure: None };
        let locals = Mutex::new(LocalValues::new());
        let (info, memo_key, tape) = (model.info(), memo_key(), Mutex::new(tape));
        Ok(Self { model, shared: Arc::new(Shared { info, masks, memo_key, locals, tape }) })
    }

    /// Wraps another model, such as a subagent's own, to record it on the same tape. One
    /// [`Replay`](super::Replay) then answers for both, with the first one's window.
    pub fn also<N: Model>(&self, model: N) -> Recorder<N> {
        Recorder { model, shared: self.shared.clone() }
    }

    /// Keeps one more text off the tape, replies included. It must have 8 bytes or more.
    pub fn with_secret(self, secret: impl AsRef<str>) -> Self {
        lock(&self.shared.locals).keys.add(secret.as_ref());
        self
    }
}

impl Shared {
    fn record(
        &self,
        request: &Request,
        result: &Result<Reply, ModelError>,
        last_exchange: &mut LastExchange,
        new: &[Message],
    ) -> Result<(), TapeError> {
        let (mut locals, mut tape) = (lock(&self.locals), lock(&self.tape));
        let (marker, last) = (locals.marker_for(request), last_exchange.0.take());
        let stored = |part| self.masks.apply(marker.mark(part));
        let answer = match result {
            Ok(reply) => Response::Reply(Box::new(TapedReply {
                message: marker.mark(parts::of_message(&reply.message)),
                stop: reply.stop,
                usage: reply.usage,
                cost: reply.cost,
                model: self.other_model(reply),
                searches: reply.searches.iter().map(|query| marker.mark_text(query)).collect(),
                citations: (reply.citations.iter())
                    .map(|it| Citation::new(marker.mark_text(&it.url), marker.mark_text(&it.title)))
                    .collect(),
            })),
            // It may be only a mistyped model, which must not cost the tape that is there.
            Err(error) if tape.exchanges == 0 && error.kind() == ModelErrorKind::BadRequest => {
                return Ok(());
            }
            Err(error) => {
                match Response::of_error(error.kind(), marker.mark_text(&error.to_string())) {
                    Some(answer) => answer,
                    None => return Ok(()),
                }
            }
        };

        let mut new = new.iter().map(parts::of_message).map(stored);
        let continued =
            last.filter(|(_, reply)| new.next().is_some_and(|part| hash(&part) == *reply));
        let listed = match continued {
            Some(_) => new.inspect(|part| tape.number(hash(part))).collect(),
            None => tape.without_repeats(parts::all(request).map(stored)),
        };
        if let Response::Reply(taped_reply) = &answer {
            let reply = hash(&self.masks.apply(taped_reply.message.clone()));
            tape.number(reply);
            last_exchange.0 = Some((tape.exchanges, reply));
        }
        let exchange = Exchange {
            continues: continued.map(|(exchange, _)| tape.exchanges - exchange),
            request: listed,
            settings: parts::of_settings(request.settings()),
            answer,
        };
        tape.exchanges += 1;
        // One small write, which is not worth a trip to another thread.
        tape.writer.append(&TapedModel::new(self.info.clone()), &self.masks.patterns(), &exchange)
    }

    fn other_model(&self, reply: &Reply) -> Option<TapedModel> {
        let own = &self.info;
        let mut other = own.clone();
        (other.name, other.price) = (reply.model.clone()?, reply.price);
        other.cache_life = reply.cache_life.unwrap_or(own.cache_life);
        (other != *own).then(|| TapedModel::new(other))
    }
}

impl Progress {
    /// Counts a part that is being written.
    fn number(&mut self, hash: u128) {
        self.parts += 1;
        self.numbers.entry(hash).or_insert(self.parts);
    }

    /// `parts`, with a range of numbers for each run of those that the tape has.
    fn without_repeats(&mut self, parts: impl Iterator<Item = Value>) -> Vec<Value> {
        let mut listed: Vec<Value> = Vec::new();
        for part in parts {
            let hash = hash(&part);
            let last = listed.last_mut().and_then(|last| last.pointer_mut("/again/1"));
            match (self.numbers.get(&hash), last) {
                (Some(&number), Some(last)) if *last == number - 1 => *last = number.into(),
                (Some(&number), _) => listed.push(json!({"again": [number, number]})),
                (None, _) => {
                    self.number(hash);
                    listed.push(part);
                }
            }
        }
        listed
    }
}

fn hash(part: &Value) -> u128 {
    xxh3_128(part.to_string().as_bytes())
}

#[async_trait]
impl<M: Model> Model for Recorder<M> {
    async fn respond(&self, request: Request) -> Result<Reply, ModelError> {
        let shared = &self.shared;
        if let Some(failure) = &lock(&shared.tape).failure {
            return Err(ModelError::new(ModelErrorKind::Other, failure));
        }
        Keys::listen(&request);
        let result = request.clone().send_to(&self.model).await;
        match request.memo(&shared.memo_key, |last_exchange, new| {
            shared.record(&request, &result, last_exchange, new)
        }) {
            Ok(()) => result,
            Err(error) => {
                lock(&shared.tape).failure = Some(error.to_string());
                Err(ModelError::new(ModelErrorKind::Other, error.to_string()))
            }
        }
    }

    fn info(&self) -> ModelInfo {
        // A replay has no waits, so it would never ask for a refresh that was recorded.
        let mut info = self.model.info();
        info.refreshes_cache = false;
        info
    }

    fn delegates(&self) -> bool {
        true
    }
}

impl<M: fmt::Debug> fmt::Debug for Recorder<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recorder").field("model", &self.model).finish_non_exhaustive()
    }
}
