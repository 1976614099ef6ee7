//! Service tiers. Each attempt reserves at the dearest tier that may serve it, and its reply is
//! priced by the one that did.

use std::sync::{Arc, Mutex, Once};
use std::time::Duration;

use harness_core::model::{
    Delta, ModelError, ModelErrorKind, ModelInfo, Reply, Request, ServiceTier,
};
use harness_core::{Model, Price, async_trait};
use tokio::time::Instant;

use super::Endpoint;
use crate::Retry;
use crate::lock;

/// The vendors advise waiting this long for the flex tier.
pub(super) const FLEX_SILENCE: Duration = Duration::from_mins(15);
/// How long the standard tier is used once flex has had no room, or is not sold for the model.
const AFTER_NO_ROOM: Duration = Duration::from_mins(1);
const AFTER_REFUSAL: Duration = Duration::from_hours(24);

/// An endpoint with retry, on the tier that each request asks for.
#[derive(Debug)]
pub(crate) struct TieredEndpoint {
    endpoint: Arc<Retry<Endpoint>>,
    no_flex_until: Mutex<Option<Instant>>,
    has_no_tiers: Once,
}

/// The endpoint at a tier's price, which is what a budget reserves by.
struct AtPrice(Arc<Retry<Endpoint>>, Option<Price>);

impl TieredEndpoint {
    pub(crate) fn new(endpoint: Retry<Endpoint>) -> Self {
        Self {
            endpoint: Arc::new(endpoint),
            no_flex_until: Mutex::default(),
            has_no_tiers: Once::new(),
        }
    }

    async fn attempt(&self, request: Request, tier: ServiceTier) -> Result<Reply, ModelError> {
        let endpoint = self.endpoint.inner();
        if tier == ServiceTier::Priority {
            return request
                .send_to(&AtPrice(self.endpoint.clone(), endpoint.prices.on(tier)))
                .await;
        }
        let no_flex_until = || lock(&self.no_flex_until);
        if tier == ServiceTier::Flex && no_flex_until().is_none_or(|until| until <= Instant::now())
        {
            let outcome = request.clone().send_to(endpoint).await;
            let Some((error, pause)) =
                outcome.as_ref().err().and_then(|it| Some((it, flex_pause(it)?)))
            else {
                return outcome;
            };
            if no_flex_until().replace(Instant::now() + pause).is_none() {
                request.run().warn(format!("the flex tier gave way to the standard one: {error}"));
            }
            request.emit(Delta::Retry(error));
        }
        on_tier(request, Some(ServiceTier::Standard)).send_to(endpoint).await
    }
}

fn on_tier(request: Request, tier: Option<ServiceTier>) -> Request {
    let mut settings = request.settings().clone();
    settings.service_tier = tier;
    request.with_settings(settings)
}

/// For how long flex is to be left alone after `error`, if the standard tier may do better.
fn flex_pause(error: &ModelError) -> Option<Duration> {
    use ModelErrorKind::*;
    let words = error.to_string().to_lowercase();
    match error.kind() {
        BadRequest => ["tier", "flex"].iter().any(|it| words.contains(it)).then_some(AFTER_REFUSAL),
        // A request that is shed may also be left in silence, or cut off.
        RateLimit | Overloaded | BrokenStream => error.is_retryable().then_some(AFTER_NO_ROOM),
        _ => None,
    }
}

#[async_trait]
impl Model for TieredEndpoint {
    async fn respond(&self, request: Request) -> Result<Reply, ModelError> {
        let Endpoint { target, info, .. } = self.endpoint.inner();
        match request.settings().service_tier {
            None => self.endpoint.respond(request).await,
            Some(tier) if target.preset.has_tiers => {
                // Boxed, so that requests with no tier do not make room for it.
                Box::pin(
                    self.endpoint.with_retries(&request, || self.attempt(request.clone(), tier)),
                )
                .await
            }
            Some(tier) => {
                if tier != ServiceTier::Standard {
                    let warning =
                        format!("{} has no {tier} tier, so its usual one is used", info.name);
                    self.has_no_tiers.call_once(|| request.run().warn(warning));
                }
                self.endpoint.respond(on_tier(request, None)).await
            }
        }
    }

    fn info(&self) -> ModelInfo {
        self.endpoint.info()
    }
}

#[async_trait]
impl Model for AtPrice {
    async fn respond(&self, request: Request) -> Result<Reply, ModelError> {
        self.0.inner().respond(request).await
    }

    fn info(&self) -> ModelInfo {
        let mut info = self.0.info();
        info.price = self.1;
        info
    }
}
