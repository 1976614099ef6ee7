//! Asks the user about a call: once, always, or no with a reason.

use harness_core::permission::{Approval, Approver, PermissionRequest};
use harness_core::{SessionId, async_trait};
use harness_sdk::Allowances;
use tokio::sync::{Mutex, mpsc, oneshot};

use super::keyboard::Keyboard;
use super::proposal::Proposal;
use super::screen::{Screen, Style};

pub(super) enum Choice {
    Once,
    Always,
    No(String),
}

/// A proposal on its way to whoever has the terminal.
pub(super) struct Question {
    pub(super) proposal: Proposal,
    /// The session of the agent or subagent that asks.
    pub(super) session: SessionId,
    pub(super) reply: oneshot::Sender<Choice>,
}

pub(super) struct Person {
    /// Subagents ask side by side. Whoever holds this has the person's attention.
    questions: Mutex<mpsc::Sender<Question>>,
}

impl Person {
    pub(super) fn new() -> (Self, mpsc::Receiver<Question>) {
        let (sender, questions) = mpsc::channel(1);
        (Self { questions: Mutex::new(sender) }, questions)
    }
}

#[async_trait]
impl Approver for Person {
    async fn approve(&self, call: PermissionRequest) -> Approval {
        let Some(allowances) = call.value::<Allowances>() else {
            return Approval::deny("there is nobody to ask");
        };
        let lacked_a_rule = !allowances.rules_for(&call).await.is_empty();
        let questions = self.questions.lock().await;
        if lacked_a_rule && allowances.allows(&call).await {
            return Approval::Approve;
        }
        let workspace = call.workspace().ok().map(|workspace| &**workspace);
        let mut proposal =
            Proposal::new(call.tool(), call.input(), call.effects(), call.reason(), workspace)
                .await;
        let rules = allowances.rules_for(&call).await;
        proposal.rules.clone_from(&rules);
        let (reply, choice) = oneshot::channel();
        let _ = questions
            .send(Question { proposal, session: call.session().id().clone(), reply })
            .await;
        match choice.await {
            Ok(Choice::Once) => Approval::Approve,
            Ok(Choice::Always) => {
                for error in rules.iter().filter_map(|rule| allowances.remember(rule).err()) {
                    call.warn(format!("the rule was not kept: {error}"));
                }
                Approval::Approve
            }
            Ok(Choice::No(reason)) => Approval::Deny(reason),
            Err(_) => Approval::deny("the run was stopped"),
        }
    }
}

/// Shows the proposal and waits for an answer. `None` is Ctrl-D.
pub(super) async fn ask(
    screen: &mut Screen,
    keyboard: &mut Keyboard,
    proposal: &Proposal,
    asker: Option<&str>,
) -> Option<Choice> {
    keyboard.settle().await;
    screen.gap();
    let mut rows = proposal.show(screen, asker);
    let offers_always = !proposal.rules.is_empty();
    for rule in &proposal.rules {
        rows += screen.quote("  ", Style::Dim, &format!("always would allow {rule}"));
    }
    if !offers_always {
        rows += screen.quote("  ", Style::Yellow, &format!("asked because {}", proposal.reason));
    }
    if rows + 1 > screen.size().0 {
        screen
            .say(Style::Yellow, &format!("  This takes {rows} rows. Scroll up to see all of it."));
    }
    let always = if offers_always { " [a]lways," } else { "" };
    let prompt = format!("  Allow? [y]es,{always} or [n]o and why: ");
    loop {
        let answer = keyboard.answer(screen, &prompt).await?;
        let (word, rest) = answer.split_once([' ', ',', ':']).unwrap_or((&answer, ""));
        match (word.to_lowercase().as_str(), rest.trim()) {
            ("y" | "yes", "") => return Some(Choice::Once),
            ("a" | "always", "") if offers_always => return Some(Choice::Always),
            ("n" | "no", reason) => return Some(Choice::No(reason.into())),
            _ => screen
                .say(Style::Dim, "  Such as `y`, or `n use the other file`. Ctrl-C stops the run."),
        }
    }
}
