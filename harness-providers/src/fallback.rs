//! [`Fallback`]: asks the next model when one is down.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use harness_core::model::{Delta, ModelError, ModelErrorKind, ModelInfo, Reply, Request};
use harness_core::{Model, async_trait};
use tokio::time::Instant;

use crate::combined_info::combined_info;
use crate::lock;
use crate::retry::Rounds;

/// A chain of models for outages: when one is down, the next gets the request.
///
/// A model is down if it is overloaded, unreachable, rate limited, out of quota or breaks its
/// stream. Any other error, such as a bad key, is returned as it is. The session then leaves that
/// model to rest, so that each turn does not wait for it again. If all are down, the chain goes
/// round those that are worth waiting for, for as long as their [policy](crate::RetryPolicy)
/// allows.
///
/// ```no_run
/// use harness_providers::{Fallback, model};
///
/// let model = Fallback::new(model("anthropic/claude-sonnet-5-5").build()?)
///     .or(model("openai/gpt-6.2-sol").build()?);
/// # Ok::<(), harness_providers::ConfigError>(())
/// ```
#[derive(Clone)]
pub struct Fallback {
    models: Vec<Arc<dyn Model>>,
    rest: Duration,
}

/// When each model, known by its address, last failed a session. One tenant's spent quota says
/// nothing about another's, so this is not shared.
#[derive(Default)]
struct Outages(Mutex<HashMap<usize, Instant>>);

impl Fallback {
    /// A chain that starts with `first`.
    pub fn new(first: impl Model) -> Self {
        Self { models: vec![Arc::new(first)], rest: Duration::from_secs(300) }
    }

    /// Adds a model to the end of the chain.
    pub fn or(mut self, next: impl Model) -> Self {
        self.models.push(Arc::new(next));
        self
    }

    /// Sets how long a model that was down is tried last. The default is five minutes.
    pub fn with_rest(self, rest: Duration) -> Self {
        Self { rest, ..self }
    }
}

#[async_trait]
impl Model for Fallback {
    async fn respond(&self, request: Request) -> Result<Reply, ModelError> {
        let outages = request.run().session().live::<Outages>();
        let outages = || lock(&outages.0);
        let address = |model: &Arc<dyn Model>| Arc::as_ptr(model).addr();
        let mut order: Vec<_> = self.models.iter().collect();
        order.sort_by_cached_key(|model| {
            outages().get(&address(model)).is_some_and(|since| since.elapsed() < self.rest)
        });
        let (mut rounds, mut next_round) = (Rounds::start(), Vec::new());
        loop {
            let model = order.remove(0);
            let (result, would_wait) = rounds.ask(request.clone().send_to(model)).await;
            match result {
                Err(error) if is_down(&error) => {
                    outages().insert(address(model), Instant::now());
                    next_round.extend(would_wait.then_some(model));
                    if !order.is_empty() {
                        request.emit(Delta::Retry(&error));
                    } else if rounds.wait(&request, &error).await {
                        order = std::mem::take(&mut next_round);
                    } else {
                        return Err(error);
                    }
                }
                result => {
                    outages().remove(&address(model));
                    return result;
                }
            }
        }
    }

    /// The first model's name, with the smallest window and the dearest price in the chain.
    fn info(&self) -> ModelInfo {
        combined_info(&self.models)
    }

    fn delegates(&self) -> bool {
        true
    }
}

fn is_down(error: &ModelError) -> bool {
    use ModelErrorKind::*;
    error.is_retryable()
        || matches!(error.kind(), RateLimit | Quota | Overloaded | Connection | BrokenStream)
}

impl fmt::Debug for Fallback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.models.iter().map(|model| model.info().name).collect();
        f.debug_tuple("Fallback").field(&names).finish()
    }
}
