//! How a run ended or paused, read from its session's log.

use futures::TryStreamExt;
use harness_core::session::{PendingCall, Sessions};
use harness_core::{Cost, EventKind, Message, Refusal, SessionId, Spend, Status, Usage};

use crate::Error;
use crate::wire::Report;

/// How a run ended or paused, and what it said and spent, as its log tells it.
#[derive(Clone, Debug)]
pub struct Outcome {
    session: SessionId,
    status: Status,
    reason: String,
    refusal: Option<Refusal>,
    text: String,
    turns: u32,
    spend: Spend,
    pending: Vec<PendingCall>,
    undelivered: Vec<Message>,
}

impl Outcome {
    /// How it ended.
    pub fn status(&self) -> Status {
        self.status
    }

    /// Why, in a line. It is empty for a run that is done.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// What a guard refused, if that is why it halted.
    pub fn refusal(&self) -> Option<&Refusal> {
        self.refusal.as_ref()
    }

    /// The last reply as a `T`, for a run whose tasks had [`output`](harness_core::Task::output).
    pub fn parse<T: serde::de::DeserializeOwned>(&self) -> Result<T, serde_json::Error> {
        harness_core::__private::parse_answer(&self.text)
    }

    /// The text of the run's last reply.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The id of its session.
    pub fn session_id(&self) -> &SessionId {
        &self.session
    }

    /// How many replies it had, counting those before a resume.
    pub fn turns(&self) -> u32 {
        self.turns
    }

    /// The tokens that it used, counting failed attempts and those before a resume.
    pub fn usage(&self) -> Usage {
        self.spend.usage
    }

    /// What they cost; `None` if a price is not known.
    pub fn cost(&self) -> Option<Cost> {
        self.spend.cost
    }

    /// The calls that wait for an [answer](crate::Client::answer).
    pub fn pending(&self) -> &[PendingCall] {
        &self.pending
    }

    /// Steering messages that the run ended too early to deliver.
    pub fn undelivered(&self) -> &[Message] {
        &self.undelivered
    }

    pub(crate) async fn read(
        sessions: &Sessions,
        session: SessionId,
        report: Report,
        undelivered: Vec<Message>,
    ) -> Result<Self, Error> {
        let mut outcome = Self {
            status: report.status,
            reason: String::new(),
            refusal: None,
            text: String::new(),
            turns: 0,
            spend: Spend::default(),
            pending: if report.status.is_done() {
                vec![]
            } else {
                sessions.pending(&session).await?
            },
            undelivered,
            session,
        };
        let mut events = sessions.events(&outcome.session, report.from).await?;
        while let Some(event) = events.try_next().await?.filter(|event| event.position < report.to)
        {
            outcome.apply(event.kind);
        }
        outcome.reason = report.reason.unwrap_or(outcome.reason);
        outcome.refusal = report.refusal.or(outcome.refusal);
        Ok(outcome)
    }

    fn apply(&mut self, event: EventKind) {
        match event {
            EventKind::Started { prompt: Some(_), .. } => {
                (self.text, self.turns, self.spend) = Default::default();
            }
            EventKind::Reply { reply, spend, .. } => {
                (self.text, self.turns) = (reply.message.text(), self.turns + 1);
                self.spend += spend;
            }
            EventKind::Spent { spend, .. } => self.spend += spend,
            EventKind::Ended { reason, refusal, .. } => {
                (self.reason, self.refusal) = (reason, refusal)
            }
            _ => {}
        }
    }
}
