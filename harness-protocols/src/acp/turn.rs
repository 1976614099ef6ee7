//! One prompt, from its arrival to its stop reason.

use std::pin::pin;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures::FutureExt;
use harness_core::message::Block;
use harness_core::{EventKind, Message, Outcome, RunError, Session, Status, Task};
use harness_sdk::chat::{Input, Performed};
use serde_json::json;

use super::calls::fenced;
use super::peer::RpcError;
use super::permission::EditorApprover;
use super::thread::{Agent, Thread};
use super::trust::Trust;
use super::view::DiffPreviewHook;

/// A question that is left overnight is still open in the morning.
const APPROVAL_TIME: Duration = Duration::from_secs(7 * 24 * 3600);
const CANCELLED: &str = "cancelled";
const ENDED: &str = "end_turn";

impl Thread {
    /// Gives the stop reason. After a cancel that is always `cancelled`, whatever else went wrong.
    pub(super) async fn prompt(&self, prompt: Message) -> Result<&'static str, RpcError> {
        let mut cancels = self.cancels.subscribe();
        let cancelled = async move {
            tokio::select! {
                _ = cancels.changed() => {}
                () = self.view.peer().gone() => {}
            }
        };
        let cancelled = cancelled.shared();
        let _turn = tokio::select! {
            biased;
            () = cancelled.clone() => return Ok(CANCELLED),
            turn = self.turn.lock() => turn,
        };
        let stop = self.handle_prompt(prompt, cancelled.clone()).await;
        self.view.end_turn();
        self.send_changes();
        if cancelled.now_or_never().is_some() { Ok(CANCELLED) } else { stop }
    }

    async fn handle_prompt(
        &self,
        mut prompt: Message,
        cancelled: impl Future<Output = ()> + Clone,
    ) -> Result<&'static str, RpcError> {
        let trust = tokio::select! {
            () = cancelled.clone() => None,
            trust = self.ask_trust() => trust?,
        };
        let Some(trust) = trust else { return Ok(CANCELLED) };
        if trust != Trust::AsItWas {
            self.rebuild(trust == Trust::Once).await?;
            self.send_changes();
        }
        self.has_asked_trust.store(true, Ordering::Relaxed);

        let (session, agent, typed) = (self.session().await?, self.agent(), prompt.text());
        if let (Some(chat), Input::Command(name, arguments)) = (&agent.chat, Input::of(&typed)) {
            let performed = tokio::select! {
                // An undo that stopped halfway would leave the files in neither state.
                () = cancelled.clone(), if name == "compact" => return Ok(CANCELLED),
                performed = chat.perform(name, arguments) => performed,
            };
            match performed {
                Ok(Performed::Prompt(text)) => {
                    let files =
                        prompt.content().iter().filter(|it| !matches!(it, Block::Text { .. }));
                    prompt =
                        prompt.with_content([Block::text(text)].into_iter().chain(files.cloned()));
                }
                Ok(Performed::Diff(diff)) => {
                    return self.end_with(&fenced(&diff).replacen('\n', "diff\n", 1));
                }
                Ok(performed) => return self.end_with(&fenced(&performed.to_string())),
                Err(error) => return self.end_with(&fenced(&error.to_string())),
            }
        }
        let outcome = self.run(&agent, &session, prompt, cancelled).await?;
        self.conclude(&outcome)
    }

    fn task(&self, agent: &Agent, session: &Session, prompt: Message) -> Task {
        let mut task = match &agent.chat {
            Some(chat) => chat.task(prompt),
            None => Task::new(prompt).session(session),
        };
        // An agent that was built for this session has them already.
        if let Some(servers) = agent.servers.as_ref().filter(|_| self.project.is_none()) {
            task = servers.tools().into_iter().fold(task, Task::tool).hook(servers.clone());
        }
        task.approver(EditorApprover::new(self.view.clone(), self.cancels.clone()))
            .hook(DiffPreviewHook(self.view.clone()))
            .limits(|limits| limits.approval_time = APPROVAL_TIME)
    }

    async fn run(
        &self,
        agent: &Agent,
        session: &Session,
        prompt: Message,
        cancelled: impl Future<Output = ()>,
    ) -> Result<Outcome, RpcError> {
        let model = agent.chat.as_ref().map_or(agent.inner.model().info(), |it| it.model_info());
        let (mut spent, mut used) = (session.spend().await?, None);
        let mut run = agent.inner.run(self.task(agent, session, prompt));
        let (handle, mut cancelled, mut is_cancelled) = (run.handle(), pin!(cancelled), false);
        loop {
            let has_to_wait = !is_cancelled;
            let next = async {
                if has_to_wait {
                    self.view.peer().has_room().await;
                }
                run.next().await
            };
            let event = tokio::select! {
                biased;
                () = &mut cancelled, if !is_cancelled => {
                    is_cancelled = true;
                    handle.cancel();
                    continue;
                }
                event = next => event,
            };
            let Some(event) = event else { break };
            self.view.show(&event);
            match &event.kind {
                EventKind::Reply { spend, .. } => {
                    spent += *spend;
                    used = Some(spend.usage.total());
                }
                EventKind::Spent { spend, .. } => spent += *spend,
                EventKind::CallFinished { .. } | EventKind::Subagent { .. } => {
                    self.send_progress();
                    continue;
                }
                _ => continue,
            }
            if let Some(used) = used {
                let cost = spent.cost.filter(|_| model.price.is_some());
                let cost = cost.map(|cost| json!({"amount": cost.as_usd(), "currency": "USD"}));
                let usage = json!({"used": used, "size": model.context_window, "cost": cost});
                self.view.update("usage_update", usage);
            }
        }
        Ok(run.await.unwrap_or_else(RunError::into_outcome))
    }

    fn conclude(&self, outcome: &Outcome) -> Result<&'static str, RpcError> {
        let stop = match outcome.status() {
            Status::Cancelled => return Ok(CANCELLED),
            Status::Failed => return Err(RpcError::failed(outcome.reason())),
            Status::MaxTurns => "max_turn_requests",
            Status::MaxTokens | Status::MaxCost => "max_tokens",
            Status::Refused => "refusal",
            _ => ENDED,
        };
        if !outcome.status().is_done() {
            let why = format!("Stopped, {}: {}", outcome.status(), outcome.reason());
            self.view.say(&fenced(&why));
        }
        outcome.evidence().inspect(|evidence| self.view.say(&fenced(&evidence.to_string())));
        Ok(stop)
    }

    fn end_with(&self, markdown: &str) -> Result<&'static str, RpcError> {
        self.view.say(markdown);
        Ok(ENDED)
    }
}
