//! From names to a model.

use std::sync::Arc;

use harness_core::model::{ModelError, ModelInfo, Reply, Request};
use harness_core::{Model, Price, async_trait};
use harness_providers::{ApiModel, Fallback};

use crate::Error;

#[derive(Clone, Default)]
pub(crate) struct ModelChoice {
    pub(crate) own: Option<Arc<dyn Model>>,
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
struct Described {
    model: Arc<dyn Model>,
    context_window: Option<u64>,
    price: Option<Price>,
}

#[async_trait]
impl Model for Described {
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
    pub(crate) fn describe_own(&mut self) {
        let Self { context_window, price, .. } = *self;
        if let Some(model) = self.own.take_if(|_| context_window.is_some() || price.is_some()) {
            self.own = Some(Arc::new(Described { model, context_window, price }));
        }
    }

    pub(crate) fn build(mut self) -> Result<Arc<dyn Model>, Error> {
        self.name = self.name.or_else(|| std::env::var("HARNESS_MODEL").ok());
        let first: Arc<dyn Model> = match (&self.own, self.name.as_deref()) {
            (Some(own), _) => own.clone(),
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
        // Another model may not sell that life, which is no reason to do without it.
        let lasting = self.cache_life.map(|life| model.clone().cache_life(life));
        model = lasting
            .filter(|lasting| name == first || lasting.clone().build().is_ok())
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
