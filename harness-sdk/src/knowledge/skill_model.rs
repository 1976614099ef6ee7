//! Lets the model that a skill names answer while that skill is in use, and makes the call that
//! starts a forked skill for the user.

use std::collections::BTreeMap;
use std::sync::Arc;

use harness_context::__private::{fork_due, has_forks};
use harness_context::knowledge::{Knowledge, Skill};
use harness_core::model::{Delta, ModelError, ModelInfo, Reply, Request};
use harness_core::{Model, async_trait};

use crate::model::ModelChoice;

/// Holds the name of a model that failed, so that a session does not try it on every turn.
const FAILED: &str = "knowledge/failed_model";

/// The models that skills name and that this agent can ask, by those names.
#[derive(Clone, Default)]
pub(crate) struct SkillModels {
    by_name: BTreeMap<String, Arc<dyn Model>>,
    some_skill_forks: bool,
}

struct SkillModelRouter {
    own: Arc<dyn Model>,
    others: SkillModels,
}

impl SkillModels {
    pub(crate) fn new(
        knowledge: &Knowledge,
        choice: &ModelChoice,
        warnings: &mut Vec<String>,
    ) -> Self {
        let named: BTreeMap<_, _> = knowledge
            .skills()
            .iter()
            .filter_map(|skill| Some((skill.model()?, skill.name())))
            .collect();
        let mut models = BTreeMap::new();
        for (name, skill) in named {
            match choice.resolve(name) {
                Ok(model) => models.extend(model.map(|model| (name.to_owned(), model))),
                Err(error) => warnings.push(format!(
                    "the skill {skill} will use the agent's model, not {name}: {error}"
                )),
            }
        }
        Self { by_name: models, some_skill_forks: has_forks(knowledge) }
    }

    pub(crate) fn around(self, own: Arc<dyn Model>) -> Arc<dyn Model> {
        if self.by_name.is_empty() && !self.some_skill_forks {
            own
        } else {
            Arc::new(SkillModelRouter { own, others: self })
        }
    }
}

impl SkillModelRouter {
    fn wanted(&self, request: &Request) -> Option<(&String, &Arc<dyn Model>)> {
        let run = request.run();
        let name =
            run.value::<Knowledge>()?.in_use(run).into_iter().rev().find_map(Skill::model)?;
        let has_failed = run.session().state::<String>(FAILED).is_some_and(|failed| failed == name);
        self.others.by_name.get_key_value(name).filter(|_| !has_failed)
    }
}

#[async_trait]
impl Model for SkillModelRouter {
    async fn respond(&self, request: Request) -> Result<Reply, ModelError> {
        if let Some(call) = fork_due(&request) {
            return Ok(call);
        }
        if let Some((name, model)) = self.wanted(&request) {
            let error = match request.clone().send_to(&**model).await {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            // The name comes from a file that may have been written for another provider.
            request.emit(Delta::Retry(&error));
            request.run().warn(format!(
                "a skill's model, {name}, failed, so the agent's own goes on: {error}"
            ));
            let _ = request.run().session().set_state(FAILED, name);
        }
        request.send_to(&*self.own).await
    }

    fn info(&self) -> ModelInfo {
        self.own.info()
    }

    fn delegates(&self) -> bool {
        true
    }
}
