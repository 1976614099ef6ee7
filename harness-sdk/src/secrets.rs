//! Which of the environment's variables commands inherit.

use harness_providers::cloud_variables;
use harness_tools::LocalWorkspace;

use crate::CodingAgent;
use crate::settings::Settings;

impl CodingAgent {
    /// Lets commands inherit a variable that would be hidden: a provider's key, or the general
    /// credentials of a cloud that serves one of the agent's models. A
    /// [workspace](Self::workspace) of your own keeps its own list.
    pub fn pass_env(mut self, name: impl Into<String>) -> Self {
        self.passed_env.push(name.into());
        self
    }

    /// A cloud's credentials are hidden only if they are there for a model. Otherwise the task may
    /// well need them.
    pub(crate) fn hide_secrets(
        &self,
        local: LocalWorkspace,
        settings: &Settings,
    ) -> LocalWorkspace {
        let choice = &self.model;
        let first = match &choice.custom {
            Some(custom) => Some(custom.info().name),
            None => choice.chosen_name(),
        };
        let aliases = choice.aliases.iter().map(|(_, model)| model.info().name);
        let others = choice.fallbacks.iter().chain(&self.second_opinions).cloned();
        let models = first.into_iter().chain(aliases).chain(others);
        // A value from the settings takes the secret's place, and is meant for commands.
        let hidden = models
            .flat_map(|model| cloud_variables(&model))
            .filter(|&name| settings.env().all(|(set, _)| set != name));
        let local = hidden.fold(local, |local, name| local.hide_env(*name));
        self.passed_env.iter().fold(local, |local, name| local.pass_env(name))
    }
}
