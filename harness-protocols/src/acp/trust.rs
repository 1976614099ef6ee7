//! The question of trust, asked before anything of the project's runs.
//!
//! An editor can be asked only about a session that it knows. So a session opens with an agent that
//! trusts nothing new, and the question comes with the first prompt.

use std::sync::atomic::Ordering;

use harness_core::SessionId;
use serde_json::json;

use super::calls::{fenced, text};
use super::peer::RpcError;
use super::permission::{Choice, Unanswered, choose};
use super::thread::Thread;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Trust {
    /// Nothing is to change.
    AsItWas,
    Once,
    Remembered,
}

impl Thread {
    /// `None` if the question was withdrawn, and is to be asked again.
    pub(super) async fn ask_trust(&self) -> Result<Option<Trust>, RpcError> {
        let is_due = self.server.asks_trust && !self.has_asked_trust.load(Ordering::Relaxed);
        let Some(project) = self.project.as_ref().filter(|_| is_due) else {
            return Ok(Some(Trust::AsItWas));
        };
        loop {
            let grants = project.grants().map_err(RpcError::failed)?;
            if grants.is_empty() {
                return Ok(Some(Trust::AsItWas));
            }
            if project.is_trusted().map_err(RpcError::failed)? {
                // That may have happened elsewhere, since the agent was built.
                return Ok(Some(if self.was_trusted { Trust::AsItWas } else { Trust::Remembered }));
            }
            let lines = grants.iter().map(|it| format!("{}: {}\n", it.file.display(), it.what));
            let list = fenced(&lines.collect::<String>());
            let id = format!("trust-{}", SessionId::random());
            let call = json!({
                "toolCallId": id,
                "title": "Trust this folder?",
                "kind": "other",
                "content": [text(&format!("This folder's files would run or grant:\n{list}"))],
            });
            self.view.begin_extra_call(&id, call.clone());
            let choices = vec![
                Choice::new("once", "allow_once", "Trust them in this session", Trust::Once),
                Choice::new(
                    "always",
                    "allow_always",
                    "Trust them until they change",
                    Trust::Remembered,
                ),
                Choice::new("no", "reject_once", "Go on without them", Trust::AsItWas),
            ];
            let trust = match choose(&self.view, call, choices).await {
                Ok(trust) => trust,
                Err(Unanswered::Cancelled) => return Ok(None),
                Err(Unanswered::Failed(why)) => {
                    self.view.warn(&format!("the folder is not trusted, as {why}"));
                    Trust::AsItWas
                }
            };
            // The answer is for what was shown.
            let has_changed = project.grants().map_err(RpcError::failed)? != grants;
            self.view.end_extra_call(&id, trust != Trust::AsItWas && !has_changed);
            if trust != Trust::AsItWas && has_changed {
                self.view.warn("the folder's files changed while you were reading");
                continue;
            }
            if trust == Trust::Remembered {
                project.trust().map_err(RpcError::failed)?;
            }
            return Ok(Some(trust));
        }
    }
}
