//! The tool with which the model reads what the menu lists.

use std::collections::HashSet;

use harness_core::message::ToolCall;
use harness_core::{Effects, RunContext, Tool, ToolContext, ToolResult, async_trait};
use schemars::JsonSchema;
use serde::Deserialize;

use super::document::render_all;
use super::{Knowledge, Load, Rule, invoke, menu};

pub(super) const NAME: &str = "Skill";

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
    // The log has the name as the model wrote it, which may be `functions.skill`.
    call.name.rsplit('.').next().is_some_and(|name| name.eq_ignore_ascii_case(NAME))
        && serde_json::from_str(&call.arguments).is_ok_and(|input: SkillInput| {
            invoke::names_in_use(run).iter().any(|name| name == input.name())
        })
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

    fn effects(&self, _: &SkillInput, _: &ToolContext) -> Effects {
        // Its inline shell and its attachments pass the gate as calls of their own.
        Effects::none().uses_session("skills")
    }

    async fn call(&self, input: SkillInput, context: &ToolContext) -> ToolResult {
        let name = input.name();
        // Only the full name will do, as that is what a `Skill(name)` rule is matched against.
        match self.0.skills().iter().find(|skill| skill.name() == name) {
            Some(skill) if skill.is_model_invocable() => {
                Ok(invoke::start(skill, input.args.as_deref().unwrap_or_default(), context).await?)
            }
            Some(_) => Err(format!("only the user can start {name}").into()),
            None => self.rule(name),
        }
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

impl SkillTool {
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
