//! [`Replay`]: answers requests from a tape.

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use harness_core::message::Block;
use harness_core::model::{Citation, Delta, ModelError, ModelErrorKind, ModelInfo, Reply, Request};
use harness_core::{Message, Model, async_trait};
use serde_json::{Value, json};

use super::file::{self, Exchange, Response, TapedReply};
use super::mask::{Masks, without_paging_ids};
use super::portable::{LocalValues, Marker};
use super::tree::{ROOT, Tree};
use super::{TapeError, memo_key, parts};
use crate::lock;

/// A model that answers from a tape which a [`Recorder`](super::Recorder) wrote. It needs no
/// network and no key, and has the recorded model's name, window and price. Clones share their
/// progress.
///
/// Each recorded reply is given once, to a request that is the same as the recorded one. Any other
/// request fails with an error that shows the first difference, and so does every request after it.
///
/// ```no_run
/// # use harness_core::{AllowAll, Loop};
/// # async fn demo() -> Result<(), harness_core::BoxError> {
/// let tape = harness_providers::Replay::open("tapes/refund.json")?;
/// Loop::builder(tape.clone(), AllowAll).build()?.run("Refund order 7").await?;
/// assert_eq!(tape.unplayed(), 0);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Replay(Arc<Loaded>);

struct Loaded {
    path: PathBuf,
    info: ModelInfo,
    /// The tape's own, then those that the replay adds.
    masks: [Masks; 2],
    exchanges: Vec<Exchange>,
    tree: Tree,
    memo_key: String,
    locals: Mutex<LocalValues>,
    progress: Mutex<Progress>,
}

struct Progress {
    played: Vec<bool>,
    /// A compactor or a subagent may get over a failed request, but the run has left the tape.
    mismatch: Option<String>,
}

/// How far a conversation has come in the tree.
#[derive(Default)]
struct Cursor {
    node: Option<usize>,
    /// This run's paging id for each of the tape's.
    paging_ids: HashMap<String, String>,
}

impl Replay {
    /// Reads the tape at `path`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, TapeError> {
        Self::open_masking(path, [""; 0])
    }

    /// The same, ignoring what these regular expressions match, both on the tape and in the run.
    pub fn open_masking(
        path: impl AsRef<Path>,
        masks: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self, TapeError> {
        let path = path.as_ref();
        let mut tape = file::read(path)?;
        let taped = Masks::new(&tape.masks, &[]).map_err(|error| file::damaged(path, error))?;
        let added = Masks::new(masks, &tape.masks)?;
        let tree = Tree::new(&mut tape.exchanges, &taped, &added);
        let progress = Progress { played: vec![false; tape.exchanges.len()], mismatch: None };
        Ok(Self(Arc::new(Loaded {
            tree: tree.map_err(|cause| file::damaged(path, cause))?,
            path: path.into(),
            info: tape.model.info(),
            masks: [taped, added],
            exchanges: tape.exchanges,
            memo_key: memo_key(),
            locals: Mutex::new(LocalValues::new()),
            progress: Mutex::new(progress),
        })))
    }

    /// How many recorded requests have not been made.
    pub fn unplayed(&self) -> usize {
        lock(&self.0.progress).played.iter().filter(|played| !**played).count()
    }
}

impl Loaded {
    fn answer(
        &self,
        request: &Request,
        cursor: &mut Cursor,
        new: &[Message],
    ) -> Result<Reply, ModelError> {
        let (mut locals, mut progress) = (lock(&self.locals), lock(&self.progress));
        let marker = locals.marker_for(request);
        let found = match progress.mismatch.take() {
            Some(mismatch) => Err(mismatch),
            None => self.find(request, &marker, cursor, new, &progress.played),
        };
        let index = found.map_err(|mismatch| {
            ModelError::new(ModelErrorKind::Other, progress.mismatch.insert(mismatch).as_str())
        })?;
        progress.played[index] = true;
        let (kind, message) = match &self.exchanges[index].answer {
            Response::Reply(taped_reply) => {
                return Ok(self.reply(index, taped_reply, &marker, cursor));
            }
            Response::Refusal(message) => (ModelErrorKind::Refusal, message),
            Response::ContextTooLong(message) => (ModelErrorKind::ContextTooLong, message),
            Response::BadRequest(message) => (ModelErrorKind::BadRequest, message),
        };
        Err(ModelError::new(kind, message))
    }

    /// The exchange that answers `request`, or else what to tell the user.
    fn find(
        &self,
        request: &Request,
        marker: &Marker<'_>,
        cursor: &mut Cursor,
        new: &[Message],
        played: &[bool],
    ) -> Result<usize, String> {
        let (mut at, unseen): (_, Vec<_>) = match cursor.node {
            Some(node) => (node, new.iter().map(parts::of_message).collect()),
            None => (ROOT, parts::all(request).collect()),
        };
        for part in unseen {
            let masked = self.masks.iter().fold(marker.mark(part), |part, masks| masks.apply(part));
            let (part, live_ids) = without_paging_ids(masked);
            let (next, taped_ids) = (self.tree.follow(at, &part))
                .ok_or_else(|| self.mismatch(self.tree.explain(at, Some(&part), played)))?;
            cursor.paging_ids.extend(taped_ids.iter().cloned().zip(live_ids));
            at = next;
        }
        cursor.node = Some(at);

        let settings = parts::of_settings(request.settings());
        let mut waiting =
            self.tree.exchanges_at(at).iter().copied().filter(|index| !played[*index]);
        let found = waiting.clone().find(|index| self.exchanges[*index].settings == settings);
        found.ok_or_else(|| {
            let in_settings = waiting.next().map(|index| {
                let [taped, live] = [&self.exchanges[index].settings, &settings]
                    .map(|settings| settings.clone().unwrap_or(json!({})));
                (index, format!("in its settings: the tape has {taped}, and this run has {live}"))
            });
            self.mismatch(in_settings.or_else(|| self.tree.explain(at, None, played)))
        })
    }

    fn mismatch(&self, nearest: Option<(usize, String)>) -> String {
        let path = self.path.display();
        match nearest {
            Some((index, place)) => format!(
                "the request differs from exchange {} of the tape {path} {place}; if that varies from run to run, mask it, or else record again",
                index + 1
            ),
            None => format!(
                "the tape {path} has no more replies for this conversation, as the recorded run stopped sooner; record again"
            ),
        }
    }

    fn reply(
        &self,
        index: usize,
        taped_reply: &TapedReply,
        marker: &Marker<'_>,
        cursor: &Cursor,
    ) -> Reply {
        let mut message = marker.unmark(taped_reply.message.clone());
        for id in parts::paging_ids(&mut message) {
            let taped = id.as_str().map_or_else(|| id.to_string(), str::to_owned);
            if let Some(live) = cursor.paging_ids.get(&taped).filter(|live| **live != taped) {
                *id = Value::from(live.as_str());
            }
        }
        let blocks = parts::to_blocks(&message, &format!("call_{}", index + 1));
        let mut reply = Reply::new(blocks.unwrap_or_default()).with_stop(taped_reply.stop);
        (reply.usage, reply.cost) = (taped_reply.usage, taped_reply.cost);
        reply.searches =
            taped_reply.searches.iter().map(|query| marker.unmark_text(query)).collect();
        reply.citations = (taped_reply.citations.iter())
            .map(|it| Citation::new(marker.unmark_text(&it.url), marker.unmark_text(&it.title)))
            .collect();
        reply.answered_by(
            &taped_reply.model.as_ref().map_or_else(|| self.info.clone(), |model| model.info()),
        )
    }
}

#[async_trait]
impl Model for Replay {
    async fn respond(&self, request: Request) -> Result<Reply, ModelError> {
        let reply =
            request.memo(&self.0.memo_key, |cursor, new| self.0.answer(&request, cursor, new))?;
        reply.searches.iter().for_each(|query| request.emit(Delta::Search(query)));
        for block in reply.message.content() {
            match block {
                Block::Text { text, .. } => request.emit(Delta::Text(text)),
                Block::Thinking { text, .. } => request.emit(Delta::Thinking(text)),
                _ => {}
            }
        }
        Ok(reply)
    }

    fn info(&self) -> ModelInfo {
        self.0.info.clone()
    }
}

impl fmt::Debug for Replay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Replay").field("path", &self.0.path).finish_non_exhaustive()
    }
}
