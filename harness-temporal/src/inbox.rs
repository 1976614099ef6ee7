//! Prompts, steering and answers on their way to a worker.
//!
//! They are kept out of Temporal's history, and a client cannot write to a session that a worker has
//! open. So each waits in the store as a *letter*: a session of one record, whose parent is the session
//! that it is for, so that deleting that deletes it too.

use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;
use harness_core::session::{Answer, PendingCall};
use harness_core::store::{
    Append, OpenMode, OpenRequest, ReadRequest, Record, SessionInfo, SessionQuery, StoreError,
};
use harness_core::{ContextStore, Message, SessionId};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::Error;
use crate::wire::LetterId;

/// Tells a letter from a subagent's session.
const LABEL: (&str, &str) = ("temporal", "letter");
const FORMAT: u32 = 1;
pub(crate) const MAX_BYTES: usize = 32 << 20;
pub(crate) const MAX_WAITING: usize = 1000;
const STORE_TIME: Duration = Duration::from_secs(120);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(clippy::large_enum_variant, reason = "one is held at a time")]
pub(crate) enum Letter {
    Prompt(Message),
    Resume,
    Steering(Message),
    /// `call` is what was shown. If the call has been put again since, the answer is not for that.
    Answer {
        call: PendingCall,
        answer: Answer,
    },
}

#[derive(Serialize, Deserialize)]
struct Envelope<L> {
    format: u32,
    letter: L,
}

impl LetterId {
    pub(crate) fn random() -> Self {
        Self::named(SessionId::random())
    }

    /// The same for every answer to one question, so that the store takes only the first.
    pub(crate) fn of_answer(session: &SessionInfo, call: &PendingCall) -> Self {
        let question = serde_json::json!([session.id, session.created_ms, call]);
        Self::named(format_args!("{:x}", Sha256::digest(question.to_string())))
    }

    fn named(name: impl std::fmt::Display) -> Self {
        Self(SessionId::new(format!("letter-{name}")).expect("a UUID or a hash is a valid id"))
    }
}

#[derive(Clone)]
pub(crate) struct Inbox(pub(crate) Arc<dyn ContextStore>);

impl Inbox {
    /// Stores a letter for good. Gives `false` if there is one of this id already.
    pub(crate) async fn post(
        &self,
        id: &LetterId,
        session: &SessionInfo,
        letter: &Letter,
    ) -> Result<bool, Error> {
        let json = encode(letter)?;
        if json.len() > MAX_BYTES {
            return Err(Error::TooLarge { bytes: json.len() });
        }
        let mut info = SessionInfo::new(id.0.clone());
        (info.owner, info.parent) = (session.owner.clone(), Some(session.id.clone()));
        info.labels.insert(LABEL.0.into(), LABEL.1.into());
        let posted = in_time(async {
            let lease = self.0.open(OpenRequest::new(info, OpenMode::Either)).await?;
            let head = lease.head();
            if !is_letter(&head.info, &session.id) {
                return Err(StoreError::exists(&id.0));
            }
            if head.next == 0 {
                lease.append(Append::new(vec![Record::new(0, false, json)], true)).await?;
            }
            lease.release().await?;
            Ok(head.next == 0)
        });
        Ok(posted.await?)
    }

    pub(crate) async fn is_full(&self, session: &SessionInfo) -> Result<bool, StoreError> {
        let mut query = SessionQuery::default()
            .with_parent(&session.id)
            .with_label(LABEL.0, LABEL.1)
            .with_page(MAX_WAITING - 1, 1);
        query.owner.clone_from(&session.owner);
        Ok(!in_time(self.0.list(&query)).await?.is_empty())
    }

    /// The letter, unless it is gone or is not for this session.
    pub(crate) async fn read(
        &self,
        id: &LetterId,
        session: &SessionId,
    ) -> Result<Option<Letter>, StoreError> {
        if !self.holds(id, session).await? {
            return Ok(None);
        }
        let first =
            async { self.0.read(ReadRequest::starting_at(&id.0, 0)).await?.try_next().await };
        let record = if_found(in_time(first).await)?.flatten();
        record.map(|record| decode(id, record.json.as_bytes())).transpose()
    }

    pub(crate) async fn discard(
        &self,
        id: &LetterId,
        session: &SessionId,
    ) -> Result<(), StoreError> {
        if self.holds(id, session).await? {
            if_found(in_time(self.0.delete(&id.0)).await)?;
        }
        Ok(())
    }

    /// Makes a letter an attachment of its session, so that it no longer counts as waiting.
    pub(crate) async fn keep(&self, id: &LetterId, session: &SessionId) -> Result<(), StoreError> {
        let Some(letter) = self.read(id, session).await? else { return Ok(()) };
        let request = OpenRequest::new(SessionInfo::new(session.clone()), OpenMode::Existing);
        let attached = in_time(async {
            let lease = self.0.open(request).await?;
            lease.attach(id.0.as_str(), encode(&letter)?.into_bytes()).await?;
            lease.release().await
        });
        if_found(attached.await)?;
        self.discard(id, session).await
    }

    /// A letter that was to be [kept](Self::keep), whether or not that worked.
    pub(crate) async fn kept(
        &self,
        id: &LetterId,
        session: &SessionId,
    ) -> Result<Option<Letter>, StoreError> {
        match in_time(self.0.attachment(session, id.0.as_str())).await? {
            Some(json) => decode(id, &json).map(Some),
            None => self.read(id, session).await,
        }
    }

    /// An id comes from a signal, so it could name any session at all.
    async fn holds(&self, id: &LetterId, session: &SessionId) -> Result<bool, StoreError> {
        let stored = if_found(in_time(self.0.info(&id.0)).await)?;
        Ok(stored.is_some_and(|stored| is_letter(&stored.info, session)))
    }
}

fn is_letter(info: &SessionInfo, session: &SessionId) -> bool {
    info.parent.as_ref() == Some(session)
        && info.labels.get(LABEL.0).is_some_and(|value| value == LABEL.1)
}

fn encode(letter: &Letter) -> Result<String, StoreError> {
    serde_json::to_string(&Envelope { format: FORMAT, letter }).map_err(StoreError::backend)
}

pub(crate) fn decode(id: &LetterId, json: &[u8]) -> Result<Letter, StoreError> {
    let Envelope::<serde_json::Value> { format, letter } =
        serde_json::from_slice(json).map_err(StoreError::backend)?;
    if format > FORMAT {
        return Err(StoreError::newer(&id.0, format!("a letter of format {format}")));
    }
    serde_json::from_value(letter).map_err(StoreError::backend)
}

fn if_found<T>(result: Result<T, StoreError>) -> Result<Option<T>, StoreError> {
    match result {
        Err(StoreError::NotFound { .. }) => Ok(None),
        result => result.map(Some),
    }
}

async fn in_time<T>(work: impl Future<Output = Result<T, StoreError>>) -> Result<T, StoreError> {
    let late = |_| StoreError::backend(format!("no answer in {} s", STORE_TIME.as_secs()));
    tokio::time::timeout(STORE_TIME, work).await.map_err(late)?
}
