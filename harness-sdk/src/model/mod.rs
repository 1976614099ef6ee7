//! From the builder's choices to the model that the loop asks.
//!
//! This file builds the agent's own model with its fallbacks. `short_names` resolves the names that
//! skills, subagents and hooks use, and `by_name` makes further models for a built agent. All go by
//! one `ModelChoice`, so a second model needs only a name. The price is that a named model cannot
//! have a server of its own: it shares the first one's if it has the same provider.

mod by_name;
mod short_names;

use std::sync::Arc;

use harness_core::model::{ModelError, ModelInfo, Reply, Request};
use harness_core::{Model, Price, async_trait};
use harness_providers::{ApiModel, Fallback};

pub use by_name::Models;

use crate::Error;

#[derive(Clone, Default)]
pub(crate) struct ModelChoice {
    pub(crate) custom: Option<Arc<dyn Model>>,
    pub(crate) name: Option<String>,
    pub(crate) fallbacks: Vec<String>,
    pub(crate) aliases: Vec<(String, Arc<dyn Model>)>,
    pub(crate) of_skills: crate::knowledge::SkillModels,
    pub(crate) base_url: Option<String>,
    pub(crate) context_window: Option<u64>,
    pub(crate) price: Option<Price>,
    pub(crate) strict_tools: bool,
    pub(crate) cache_life: Option<std::time::Duration>,
}

/// A custom model, with the builder's figures in place of its own.
struct WithInfo {
    model: Arc<dyn Model>,
    context_window: Option<u64>,
    price: Option<Price>,
}

#[async_trait]
impl Model for WithInfo {
    async fn respond(&self, request: Request) -> Result<Reply, ModelError> {
        self.model.respond(request).await
    }

    fn info(&self) -> ModelInfo {
        let mut info = self.model.info();
        if let Some(tokens) = self.context_window {
            info = info.with_context_window(tokens);
        }
        info.price = self.price.or(info.price);
        info
    }

    fn delegates(&self) -> bool {
        self.model.delegates()
    }
}

impl ModelChoice {
    /// The name that the builder was given, or else the environment's.
    pub(crate) fn chosen_name(&self) -> Option<String> {
        self.name.clone().or_else(|| std::env::var("HARNESS_MODEL").ok())
    }

    /// Gives a custom model the window and the price that the builder was given.
    pub(crate) fn override_custom_info(&mut self) {
        let Self { context_window, price, .. } = *self;
        if let Some(model) = self.custom.take_if(|_| context_window.is_some() || price.is_some()) {
            self.custom = Some(Arc::new(WithInfo { model, context_window, price }));
        }
    }

    pub(crate) fn build(mut self) -> Result<Arc<dyn Model>, Error> {
        self.name = self.chosen_name();
        let first: Arc<dyn Model> = match (&self.custom, self.name.as_deref()) {
            (Some(custom), _) => custom.clone(),
            (None, None | Some("")) => return Err(Error::NoModel),
            (None, Some(name)) => Arc::new(self.named(name)?),
        };
        if self.fallbacks.is_empty() {
            return Ok(self.of_skills.around(first));
        }
        let mut others = self.fallbacks.iter().map(|name| self.named(name));
        let chain =
            others.try_fold(Fallback::new(first), |chain, next| next.map(|next| chain.or(next)))?;
        Ok(self.of_skills.around(Arc::new(chain)))
    }

    pub(crate) fn named(&self, name: &str) -> Result<ApiModel, Error> {
        let first = self.name.as_deref().unwrap_or_default();
        let mut model = harness_providers::model(name).strict_tools(self.strict_tools);
        // Another vendor's key must not be sent to the first one's server.
        if let Some(url) =
            self.base_url.as_ref().filter(|_| name.split('/').next() == first.split('/').next())
        {
            model = model.base_url(url);
        }
        // Another model may not offer that cache life. It is then used without it.
        let with_cache_life = self.cache_life.map(|life| model.clone().cache_life(life));
        model = with_cache_life
            .filter(|with_cache_life| name == first || with_cache_life.clone().build().is_ok())
            .unwrap_or(model);
        // A fallback takes the first model's figures only where the catalogue has none of its own.
        if name != first {
            let as_catalogued = model.clone().build()?;
            if as_catalogued.info().price.is_some() {
                return Ok(as_catalogued);
            }
        }
        if let Some(tokens) = self.context_window {
            model = model.context_window(tokens);
        }
        if let Some(price) = self.price {
            model = model.price(price);
        }
        Ok(model.build()?)
    }
}
