//! One attempt at a request that is no conversation: JSON in, and JSON out.

use harness_core::model::{ModelError, Request};
use serde_json::Value;
use tokio::time::timeout;

use super::Endpoint;
use crate::failure::{Failure, Fallible};
use crate::http::Body;

impl Endpoint {
    /// Posts `body`, and gives what `read` makes of the answer. `request` only names the run.
    pub(crate) async fn exchange<T>(
        &self,
        request: &Request,
        body: &Value,
        read: impl FnOnce(Value) -> Fallible<T>,
    ) -> Result<T, ModelError> {
        let key =
            self.key(request).await.map_err(|failure| self.model_error(*failure, None, None))?;
        let attempt = async {
            let mut text = Body::default();
            text.push(body.to_string());
            let post = self.post(request, text, key.as_ref())?;
            let response = self.send(post, self.idle_timeout).await?;
            let text = self.read_text(Vec::new(), response).await?;
            let answer: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))
                .map_err(|error| Failure::broken(format!("it is not JSON ({error})")))?;
            if answer["error"].is_null() { read(answer) } else { Err(Failure::in_stream(&answer)) }
        };
        let too_slow = |_| Err(Failure::broken(format!("it took over {:?}", self.timeout)));
        let result = timeout(self.timeout, attempt).await.unwrap_or_else(too_slow);
        result.map_err(|failure| self.model_error(*failure, key.as_ref(), None))
    }
}
