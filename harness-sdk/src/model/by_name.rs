//! Another model for an agent that is built already.

use std::sync::Arc;

use harness_core::Model;

use super::ModelChoice;
use crate::Error;

/// Makes other models by name, for [`Task::model`](harness_core::Task::model). Every coding agent
/// has one as a value.
pub struct Models(pub(crate) ModelChoice);

impl crate::CodingAgent {
    /// Makes models as the agent would, before it is built.
    pub fn models(&self) -> Models {
        Models(self.model.clone())
    }
}

impl Models {
    /// The model of this `provider/name`, followed by the agent's fallbacks.
    ///
    /// Like a [fallback](crate::CodingAgent::fallback_model), it shares the agent's base URL only if
    /// it is of the same provider, and its window and price only if the catalogue lacks it.
    pub fn named(&self, name: &str) -> Result<Arc<dyn Model>, Error> {
        let mut choice = self.0.clone();
        choice.name = choice.chosen_name();
        choice.fallbacks.retain(|fallback| fallback != name);
        choice.custom = Some(Arc::new(choice.named(name)?));
        choice.build()
    }
}
