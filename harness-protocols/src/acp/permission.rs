//! Puts the calls that need approval to the person at the editor.

use std::sync::Arc;

use harness_core::async_trait;
use harness_core::permission::{Approval, Approver, PermissionRequest};
use harness_sdk::Allowances;
use harness_sdk::chat::Chat;
use serde_json::{Value, json};
use tokio::sync::{Mutex, watch};

use super::calls;
use super::view::View;

/// One button, and what it means.
pub(super) struct Choice<T> {
    option: Value,
    meaning: T,
}

impl<T> Choice<T> {
    pub(super) fn new(id: &str, kind: &str, name: &str, meaning: T) -> Self {
        Self { option: json!({"optionId": id, "kind": kind, "name": name}), meaning }
    }
}

pub(super) enum Unanswered {
    Cancelled,
    Failed(String),
}

pub(super) async fn choose<T>(
    view: &View,
    call: Value,
    choices: Vec<Choice<T>>,
) -> Result<T, Unanswered> {
    let options: Vec<_> = choices.iter().map(|choice| &choice.option).collect();
    let params = json!({"sessionId": view.id(), "toolCall": call, "options": options});
    let response = view.peer().request("session/request_permission", params).await;
    let outcome = &response["result"]["outcome"];
    let chosen = choices.into_iter().find(|it| it.option["optionId"] == outcome["optionId"]);
    match (outcome["outcome"].as_str(), chosen) {
        (Some("selected"), Some(chosen)) => Ok(chosen.meaning),
        (Some("cancelled"), _) => Err(Unanswered::Cancelled),
        _ => Err(Unanswered::Failed(match response["error"]["message"].as_str() {
            Some(error) => format!("the editor could not ask: {error}"),
            None => "the editor's answer is none of the choices".into(),
        })),
    }
}

enum Answer {
    Once,
    Always,
    AllEdits,
    No,
}

pub(super) struct EditorApprover {
    view: Arc<View>,
    cancels: watch::Sender<()>,
    /// Subagents ask side by side, and one answer may settle the next question.
    question_lock: Mutex<()>,
}

impl EditorApprover {
    pub(super) fn new(view: Arc<View>, cancels: watch::Sender<()>) -> Self {
        Self { view, cancels, question_lock: Mutex::default() }
    }
}

#[async_trait]
impl Approver for EditorApprover {
    async fn approve(&self, call: PermissionRequest) -> Approval {
        let _attention = self.question_lock.lock().await;
        let allowances = call.value::<Allowances>();
        let is_plan = Chat::plan_in(call.tool(), call.input()).is_some();
        let (yes, no) = if is_plan { ("Approve", "Keep planning") } else { ("Allow", "Deny") };
        let mut choices = vec![Choice::new("once", "allow_once", yes, Answer::Once)];
        let mut rules = Vec::new();
        if let Some(allowances) = allowances {
            if allowances.allows(&call).await {
                return Approval::Approve;
            }
            if allowances.may_accept_edits(&call).await {
                let name = format!("{yes}, and accept all edits in this session");
                choices.push(Choice::new("edits", "allow_always", &name, Answer::AllEdits));
            }
            rules = allowances.rules_for(&call).await;
            if !rules.is_empty() {
                let name = format!("Always allow {}", rules.join(", "));
                choices.push(Choice::new("always", "allow_always", &name, Answer::Always));
            }
        }
        choices.push(Choice::new("no", "reject_once", no, Answer::No));

        let mut shown = calls::proposal(&call, self.view.root()).await;
        shown["toolCallId"] = self.view.id_for(&call).into();
        match (choose(&self.view, shown, choices).await, allowances) {
            (Ok(Answer::No), _) => return Approval::deny(""),
            (Ok(Answer::AllEdits), Some(allowances)) => allowances.accept_edits(&call),
            (Ok(Answer::Always), Some(allowances)) => {
                for error in rules.iter().filter_map(|rule| allowances.remember(rule).err()) {
                    call.warn(format!("the rule was not kept: {error}"));
                }
            }
            (Ok(_), _) => {}
            (Err(Unanswered::Failed(why)), _) => return Approval::deny(why),
            (Err(Unanswered::Cancelled), _) => {
                // This may come before the editor's cancel, and the model must not go on meanwhile.
                self.cancels.send_replace(());
                call.cancelled().await;
                return Approval::deny("the run was stopped");
            }
        }
        Approval::Approve
    }
}
