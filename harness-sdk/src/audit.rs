//! The audit of the agent that a builder would make.

use harness_context::__private::{audit_as_sent, with_note, with_warnings};
use harness_context::Tiktoken;
use harness_context::audit::Audit;
use harness_core::model::{ModelError, ModelErrorKind, ModelInfo, Reply, Request};
use harness_core::{Model, async_trait};
use harness_providers::__private::tool_as_sent;
use harness_providers::Catalogue;

use crate::assemble::Warnings;
use crate::prompt::folder_and_date;
use crate::{CodingAgent, Error};

/// Whose price is shown when no model is named.
const REFERENCE_MODEL: &str = "anthropic/claude-sonnet-5-5";

impl CodingAgent {
    /// Says what every request of this agent would carry, counted with [`Tiktoken`]. It needs no
    /// model or key, and runs no hook. Needs the `audit` feature.
    pub async fn audit(mut self) -> Result<Audit, Error> {
        let named = self.model.chosen_name();
        let name = named.filter(|name| !name.is_empty()).unwrap_or(REFERENCE_MODEL.into());
        let mut info = match self.model.custom.take() {
            Some(custom) => custom.info(),
            None => Catalogue::default().get(&name).unwrap_or_else(|| ModelInfo::new(name)),
        };
        info.price = self.model.price.or(info.price);
        info.context_window = self.model.context_window.unwrap_or(info.context_window);
        self.model.fallbacks.clear();

        let folder = self.folder.clone();
        let agent = self.custom_model(InfoOnlyModel(info)).build().await?;
        let counted = tokio::task::spawn_blocking(move || {
            let name = agent.model().info().name;
            let mut audit = audit_as_sent(&agent, &Tiktoken, &|tool| tool_as_sent(&name, tool));
            if let Some(workspace) = agent.workspace() {
                audit = with_note(
                    audit,
                    "folder and date",
                    &folder_and_date(workspace.root()),
                    &Tiktoken,
                );
            }
            let of_settings = agent.value::<Warnings>().into_iter().flat_map(|all| &all.0);
            let warnings = of_settings.chain(audit.warnings()).cloned().collect();
            with_warnings(audit, warnings)
        });
        counted.await.map_err(|error| Error::folder(folder)(error.into()))
    }
}

/// A model with a name and a price, which is never asked.
struct InfoOnlyModel(ModelInfo);

#[async_trait]
impl Model for InfoOnlyModel {
    async fn respond(&self, _: Request) -> Result<Reply, ModelError> {
        Err(ModelError::new(ModelErrorKind::Other, "an audit asks no model"))
    }

    fn info(&self) -> ModelInfo {
        self.0.clone()
    }
}
