//! The tool with which the model reads what the menu lists.

use std::collections::{BTreeMap, HashSet};

use harness_core::message::{Role, ToolCall};
use harness_core::model::{Reply, Request};
use harness_core::{Effects, RunContext, Tool, ToolContext, ToolResult, Usage, async_trait};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::document::render_all;
use super::{Knowledge, Load, Rule, Skill, fork, invoke, menu};

pub(super) const NAME: &str = "Skill";
/// The id of the latest call that loaded each skill.
const CALLS: &str = "knowledge/loaded_by";

pub(super) struct SkillTool(pub(super) Knowledge);

#[derive(Deserialize, JsonSchema)]
pub(super) struct SkillInput {
    /// A name from <skills>
    skill: String,
    args: Option<String>,
}

impl SkillInput {
    fn name(&self) -> &str {
        self.skill.trim().trim_start_matches('/')
    }
}

/// Whether `call` loads a skill that was started since the user last spoke.
pub(crate) fn loads_skill_in_use(call: &ToolCall, run: &RunContext) -> bool {
    // The log has the call as the model wrote it, with whatever names for the tool and its input.
    let calls: BTreeMap<String, String> = run.session().state(CALLS).unwrap_or_default();
    let as_written = || serde_json::from_str::<SkillInput>(&call.arguments).ok();
    invoke::names_in_use(run).iter().any(|name| match calls.get(name) {
        Some(id) => *id == call.id,
        None => call.name == NAME && as_written().is_some_and(|input| input.name() == name),
    })
}

/// The call that the user's command asks for, if it is still to be made. It needs no model.
pub fn fork_due(request: &Request) -> Option<Reply> {
    let (name, _) = fork::pending(request.run())?;
    let is_a_turn = request.tools().iter().any(|tool| tool.name == NAME);
    let last = request.messages().iter().rfind(|message| !message.is_note())?;
    let call = || Reply::call(NAME, json!({"skill": name})).with_usage(Usage::new(0, 0));
    (is_a_turn && last.role() == Role::User).then(call)
}

#[async_trait]
impl Tool for SkillTool {
    type Input = SkillInput;

    fn name(&self) -> &str {
        NAME
    }

    fn description(&self) -> &str {
        "Loads a skill's full instructions. When a task fits one that <skills> lists, call this first, then follow them."
    }

    fn always_offered(&self) -> bool {
        true
    }

    fn effects(&self, input: &SkillInput, context: &ToolContext) -> Effects {
        if self.skill(input.name()).is_some_and(|skill| forks_from(skill, context)) {
            return Effects::none().delegates();
        }
        // Its inline shell and its attachments pass the gate as calls of their own.
        Effects::none().uses_session("skills")
    }

    async fn call(&self, input: SkillInput, context: &ToolContext) -> ToolResult {
        let name = input.name();
        let Some(skill) = self.skill(name) else { return self.rule(name) };
        let arguments = match fork::requested(skill, context) {
            Some(of_the_user) => of_the_user,
            None if skill.is_model_invocable() => input.args.clone().unwrap_or_default(),
            None => return Err(format!("only the user can start {name}").into()),
        };
        if forks_from(skill, context) {
            return fork::run(skill, &arguments, context).await;
        }
        let text = invoke::start(skill, &arguments, context).await?;
        let mut calls: BTreeMap<String, String> =
            context.session().state(CALLS).unwrap_or_default();
        calls.insert(skill.name().into(), context.call_id().into());
        context.session().set_state(CALLS, &calls)?;
        Ok(text)
    }

    fn recap(&self, run: &RunContext) -> Option<String> {
        let skills = self.0.in_use(run).into_iter().filter(|skill| skill.is_model_invocable());
        let names: Vec<_> = skills.map(|skill| skill.name()).collect();
        (!names.is_empty()).then(|| {
            format!(
                "Skills in use (load one again if you no longer see its text): {}",
                names.join(", ")
            )
        })
    }
}

/// Whether a call starts a subagent. Inside the skill's own subagent, it only loads the text again.
fn forks_from(skill: &Skill, run: &RunContext) -> bool {
    skill.forks && invoke::names_in_use(run).iter().all(|name| name != skill.name())
}

impl SkillTool {
    /// Only the full name will do, as that is what a `Skill(name)` rule is matched against.
    fn skill(&self, name: &str) -> Option<&Skill> {
        self.0.skills().iter().find(|skill| skill.name() == name)
    }

    fn rule(&self, name: &str) -> ToolResult {
        let is_meant = |rule: &&Rule| {
            rule.load() == Load::OnRequest && rule.name() == name.trim_start_matches("rule:")
        };
        let mut seen = HashSet::new();
        let documents = self.0.rules().iter().filter(is_meant).flat_map(Rule::documents);
        let text = render_all(documents.filter(|document| seen.insert(&document.hash)));
        if text.is_empty() {
            let names: Vec<_> = menu::entries(&self.0).map(|entry| entry.name).collect();
            return Err(format!(
                "there is no skill {name:?}. The skills are: {}",
                names.join(", ")
            )
            .into());
        }
        Ok(text.into())
    }
}
