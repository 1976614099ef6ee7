//! Going on in an earlier session: `/resume`, and showing where one left off.

use harness_core::message::Role;
use harness_core::store::SessionQuery;
use harness_core::{Message, Session};

use super::Conversation;
use super::style::Style;
use crate::problem::Problem;
use crate::resume::had_sandbox;

/// How much of the last reply is shown again after a resume.
const LAST_REPLY_LINES: usize = 12;
const LISTED_SESSIONS: usize = 10;

impl Conversation {
    pub(super) async fn resume(&mut self, id: &str) -> Result<(), Problem> {
        let Some(id) = (match id {
            "" => self.choose_session().await?,
            id => Some(id.into()),
        }) else {
            return Ok(());
        };
        if self.chat.session().is_some_and(|current| current.id().as_str() == id) {
            return Err(Problem::misuse("this is that session"));
        }
        let session = self.project.sessions().open(&id).await?;
        // The agent is built already, and cannot be given a sandbox now.
        if had_sandbox(&session) && !self.args.access.sandbox {
            session.close().await?;
            return Err(Problem::misuse(format!(
                "that session runs in a sandbox; leave, and use harness --resume {id}"
            )));
        }
        self.leave_session().await?;
        self.chat.enter(session.clone());
        self.show_last_exchange(&session).await?;
        if super::start::is_unfinished(&session, &self.project).await? {
            let news = format!(
                "Its last run is unfinished. A new message takes its place, and harness --resume {id} would go on with it."
            );
            self.screen.say(Style::Yellow, &news);
        }
        Ok(())
    }

    async fn choose_session(&mut self) -> Result<Option<String>, Problem> {
        let query = SessionQuery::default().with_page(0, LISTED_SESSIONS + 1);
        let (mut found, current) =
            (self.project.sessions().list(query).await?, self.chat.session());
        found.retain(|it| current.as_ref().is_none_or(|current| *current.id() != it.info.id));
        found.truncate(LISTED_SESSIONS);
        if found.is_empty() {
            return Err(Problem::failure("this folder has no other session"));
        }
        let mut ids = Vec::new();
        for stored in found {
            ids.push(stored.info.id.to_string());
            let age = match stored.updated.elapsed().unwrap_or_default().as_secs() / 60 {
                minutes @ ..60 => format!("{minutes}m ago"),
                minutes @ ..2880 => format!("{}h ago", minutes / 60),
                minutes => format!("{}d ago", minutes / 1440),
            };
            let summary = crate::sessions::summary(&self.project, stored).await;
            let prompt = summary["prompt"].as_str().unwrap_or("(nothing was said)");
            let number = format!("{}.", ids.len());
            self.screen
                .row(2, &[(Style::Bold, &number), (Style::Dim, &age), (Style::Plain, prompt)]);
        }
        let answer = self.read_answer("  A number or an id, or Enter to stay: ").await;
        let listed = |answer: &str| ids.get(answer.parse::<usize>().ok()?.checked_sub(1)?).cloned();
        Ok(answer.filter(|it| !it.is_empty()).map(|it| listed(&it).unwrap_or(it)))
    }

    /// Shows where the session left off.
    pub(super) async fn show_last_exchange(&mut self, session: &Session) -> Result<(), Problem> {
        let messages = session.messages().await?;
        let is_prompt = |message: &Message| message.role() == Role::User && !message.is_note();
        let Some(asked) = messages.iter().rposition(is_prompt) else { return Ok(()) };
        self.screen.gap();
        self.screen.row(0, &[(Style::Dim, ">"), (Style::Dim, &messages[asked].text())]);
        let replies = messages[asked..].iter().filter(|message| message.role() == Role::Assistant);
        let reply =
            replies.map(Message::text).rfind(|text| !text.trim().is_empty()).unwrap_or_default();
        self.screen.gap();
        self.screen.end_of_reply(&reply, LAST_REPLY_LINES);
        Ok(())
    }
}
