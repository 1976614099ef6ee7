//! Takes the agent's approvals and questions to whoever has the terminal, one at a time.

use std::sync::Arc;

use harness_core::permission::{Approval, Approver, PermissionRequest};
use harness_core::{RunContext, SessionId, async_trait};
use harness_sdk::Allowances;
use harness_sdk::tools::ask::{self, Inquiry, Respondent, Response};
use tokio::sync::{Mutex, mpsc, oneshot};

use super::proposal::Proposal;

const STOPPED: &str = "the run was stopped";

pub(super) enum Topic {
    Call(Box<Proposal>),
    /// The model's own questions.
    Questions(Vec<ask::Question>),
}

pub(super) enum Choice {
    Once,
    Always,
    AllEdits,
    No(String),
    Answers(Vec<Vec<String>>),
}

/// Something to be asked, on its way to the terminal.
pub(super) struct Question {
    pub(super) topic: Topic,
    /// The session of the agent or subagent that asks.
    pub(super) session: SessionId,
    pub(super) reply: oneshot::Sender<Choice>,
}

#[derive(Clone)]
pub(super) struct TerminalApprover {
    /// Subagents ask side by side. The lock lets one question through at a time.
    questions: Arc<Mutex<mpsc::Sender<Question>>>,
}

impl TerminalApprover {
    pub(super) fn new() -> (Self, mpsc::Receiver<Question>) {
        let (sender, questions) = mpsc::channel(1);
        (Self { questions: Arc::new(Mutex::new(sender)) }, questions)
    }
}

async fn send_question(
    questions: &mpsc::Sender<Question>,
    topic: Topic,
    run: &RunContext,
) -> Option<Choice> {
    let (reply, choice) = oneshot::channel();
    questions.send(Question { topic, session: run.session().id().clone(), reply }).await.ok()?;
    choice.await.ok()
}

#[async_trait]
impl Approver for TerminalApprover {
    async fn approve(&self, call: PermissionRequest) -> Approval {
        let Some(allowances) = call.value::<Allowances>() else {
            return Approval::deny("there is nobody to ask");
        };
        let questions = self.questions.lock().await;
        if allowances.allows(&call).await {
            return Approval::Approve;
        }
        let workspace = call.workspace().ok().map(|workspace| &**workspace);
        let mut proposal =
            Proposal::new(call.tool(), call.input(), call.effects(), call.reason(), workspace)
                .await;
        let rules = allowances.rules_for(&call).await;
        proposal.rules.clone_from(&rules);
        proposal.offers_edits = allowances.may_accept_edits(&call).await;
        match send_question(&questions, Topic::Call(Box::new(proposal)), &call).await {
            Some(Choice::Once) => {}
            Some(Choice::Always) => {
                for error in rules.iter().filter_map(|rule| allowances.remember(rule).err()) {
                    call.warn(format!("the rule was not kept: {error}"));
                }
            }
            Some(Choice::AllEdits) => allowances.accept_edits(&call),
            Some(Choice::No(reason)) => return Approval::Deny(reason),
            Some(Choice::Answers(_)) | None => return Approval::deny(STOPPED),
        }
        Approval::Approve
    }
}

#[async_trait]
impl Respondent for TerminalApprover {
    async fn respond(&self, inquiry: Inquiry) -> Response {
        let topic = Topic::Questions(inquiry.questions().to_vec());
        match send_question(&*self.questions.lock().await, topic, &inquiry).await {
            Some(Choice::Answers(answers)) => Response::Answers(answers),
            _ => Response::Decline(STOPPED.into()),
        }
    }
}
