//! One attempt at one request: authorise it, post it, read the stream and price the reply.
//!
//! An [`Endpoint`] does this alike for every provider, and leaves the bytes to its wire format. It
//! does not wait out failures: `Retry` wraps it, so that a budget reserves for each attempt by
//! itself.
//!
//! - `authorise` puts the key on, `errors` words a failure, and `prices` works out the cost.
//! - `tier` picks the service tier, and `continuation` joins a reply that takes several requests.
//! - `exchange` posts JSON that is no conversation.

mod authorise;
mod continuation;
mod errors;
mod exchange;
mod prices;
mod tier;

use std::error::Error;
use std::fmt;
use std::time::Duration;

use harness_core::__private::{limit_fault_retries, without_stale_reasoning};
use harness_core::model::{
    Delta, ModelError, ModelErrorKind, ModelInfo, Reply, Request, ServiceTier, StopReason,
};
use harness_core::{Cost, Model, async_trait};
use reqwest::Url;
use reqwest::header::HeaderMap;
use serde_json::Value;
use tokio::time::timeout;

pub(crate) use continuation::whole_reply;
pub(crate) use prices::{HOUR, Prices};
pub(crate) use tier::TieredEndpoint;

use crate::failure::{Failure, Fallible, page_title};
use crate::http::{Bursts, Clients, Event, MAX_EVENT_BYTES};
use crate::key::{Credential, Key};
use crate::wire::{Decoder, Draft, Format, Target};

const MAX_STREAM_BYTES: usize = 512 << 20;
const MAX_ERROR_BYTES: usize = 64 << 10;

const ERROR_BODY_TIMEOUT: Duration = Duration::from_secs(5);
/// A connection can be used again only if its body is read to the end.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(100);

pub(crate) struct Endpoint {
    pub client: Clients,
    pub url: Url,
    pub headers: HeaderMap,
    pub key: Key,
    /// The region that requests are signed for.
    pub region: Option<String>,
    pub format: &'static dyn Format,
    pub target: Target,
    pub info: ModelInfo,
    pub prices: Prices,
    pub idle_timeout: Duration,
    pub timeout: Duration,
}

#[async_trait]
impl Model for Endpoint {
    async fn respond(&self, request: Request) -> Result<Reply, ModelError> {
        let is_refresh =
            self.info.refreshes_cache && request.settings().max_output_tokens == Some(0);
        if let Some(why) = self.target.refresh_obstacle(&request).filter(|_| is_refresh) {
            return Err(ModelError::new(ModelErrorKind::BadRequest, why));
        }
        let key =
            self.key(&request).await.map_err(|failure| self.model_error(*failure, None, None))?;
        let headers = self.headers.values().filter(|value| value.is_sensitive());
        let keys = headers.filter_map(|value| value.to_str().ok());
        crate::tape::note_keys(&request, keys.chain(key.iter().flat_map(Credential::secrets)));
        let mut draft = Draft::new(&request, &self.target);
        let attempt = timeout(self.timeout, self.attempt(&request, key.as_ref(), &mut draft)).await;
        let too_slow = |_| Err(Failure::broken(format!("it took over {:?}", self.timeout)));
        match attempt.unwrap_or_else(too_slow) {
            Ok(stop) => Ok(self.priced(draft, stop, &request)),
            Err(failure) => {
                let error = self.model_error(*failure, key.as_ref(), draft.usage);
                let Some(plainer) = without_stale_reasoning(&request, &error) else {
                    return Err(limit_fault_retries(&request, error));
                };
                request.emit(Delta::Retry(&error));
                self.respond(plainer).await
            }
        }
    }

    fn info(&self) -> ModelInfo {
        self.info.clone()
    }
}

impl Endpoint {
    fn priced(&self, draft: Draft<'_>, stop: StopReason, request: &Request) -> Reply {
        let price = self.prices.of_reply(request.settings().service_tier, draft.tier);
        let cost = price
            .zip(draft.usage)
            .map(|(it, usage)| self.prices.cost(it, usage, draft.hour_writes));
        let fees = self
            .info
            .search_fee
            .unwrap_or_default()
            .as_nano_usd()
            .saturating_mul(draft.searches_to_pay_for());
        let cost = draft.cost.or(cost.map(|cost| cost + Cost::from_nano_usd(fees)));
        let mut reply = draft.into_reply(stop).answered_by(&self.info);
        (reply.price, reply.cost) = (price, cost);
        reply
    }

    async fn attempt(
        &self,
        request: &Request,
        key: Option<&Credential>,
        draft: &mut Draft<'_>,
    ) -> Fallible<StopReason> {
        self.target.check_prompt(request.messages())?;
        let post = self.post(request, self.format.body(&self.target, request), key)?;
        let silence = match request.settings().service_tier {
            Some(ServiceTier::Flex) => self.idle_timeout.max(tier::FLEX_SILENCE),
            _ => self.idle_timeout,
        };
        let (mut response, mut start) = (self.send(post, silence).await?, Vec::new());
        // The first bytes tell a stream from a whole reply more surely than the content type.
        self.read_up_to(16, &mut response, &mut start).await?;
        if start.starts_with(b"\xef\xbb\xbf") {
            start.drain(..3);
        }
        let mut decoder = self.format.decoder();
        if matches!(start.trim_ascii_start().first(), Some(b'{' | b'[' | b'<')) {
            decoder.whole(&self.read_text(start, response).await?, draft)?;
        } else {
            self.read_stream(start, response, &mut *decoder, draft).await?;
        }
        let stop = decoder.finish(draft)?;
        draft.check_size()?;
        stop.ok_or_else(|| Failure::broken("it ended before its final event"))
    }

    /// Gives the body of a successful response.
    async fn send(&self, post: reqwest::Request, silence: Duration) -> Fallible<Bursts> {
        let response = unless_silent(silence, self.client.execute(post)).await?;
        if !response.status().is_success() {
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            let (mut response, mut body) = (Bursts::new(response, silence), Vec::new());
            // The status says enough if the body fails to come.
            let reading = self.read_up_to(MAX_ERROR_BYTES, &mut response, &mut body);
            let _ = timeout(ERROR_BODY_TIMEOUT, reading).await;
            return Err(Failure::from_response(status, &headers, &String::from_utf8_lossy(&body)));
        }
        Ok(Bursts::new(response, silence))
    }

    async fn read_stream(
        &self,
        start: Vec<u8>,
        mut response: Bursts,
        decoder: &mut dyn Decoder,
        draft: &mut Draft<'_>,
    ) -> Fallible {
        let mut reader = self.format.reader();
        let mut next = Some(start);
        let mut received = 0;
        while let Some(bytes) = next {
            received += bytes.len();
            if received > MAX_STREAM_BYTES {
                let detail = format!("it is larger than {} MiB", MAX_STREAM_BYTES >> 20);
                return Err(Failure::broken(detail).permanent());
            }
            reader.feed(&bytes, &mut |event| decode_event(event, decoder, draft))?;
            draft.check_size()?;
            // It need not be held through the wait that follows.
            drop(bytes);
            if draft.ended {
                let drain = async { while let Ok(Some(_)) = response.next().await {} };
                let _ = timeout(DRAIN_TIMEOUT, drain).await;
                return Ok(());
            }
            next = unless_silent(response.silence, response.next()).await?;
        }
        reader.finish(&mut |event| decode_event(event, decoder, draft))
    }

    async fn read_text(&self, mut body: Vec<u8>, mut response: Bursts) -> Fallible<String> {
        self.read_up_to(MAX_EVENT_BYTES, &mut response, &mut body).await?;
        if body.len() >= MAX_EVENT_BYTES {
            let detail = format!("it is larger than {} MiB", MAX_EVENT_BYTES >> 20);
            return Err(Failure::broken(detail).permanent());
        }
        let body = String::from_utf8_lossy(body.trim_ascii());
        if body.starts_with('<') {
            let detail = format!("it is {}; check the base URL", page_title(&body));
            return Err(Failure::broken(detail).permanent());
        }
        Ok(body.into_owned())
    }

    /// Reads until `body` holds at least `limit` bytes or there are no more.
    async fn read_up_to(
        &self,
        limit: usize,
        response: &mut Bursts,
        body: &mut Vec<u8>,
    ) -> Fallible {
        while body.len() < limit
            && let Some(bytes) = unless_silent(response.silence, response.next()).await?
        {
            body.extend_from_slice(&bytes);
        }
        Ok(())
    }
}

async fn unless_silent<T>(
    silence: Duration,
    step: impl Future<Output = reqwest::Result<T>>,
) -> Fallible<T> {
    match timeout(silence, step).await {
        Ok(result) => result.map_err(transport_failure),
        Err(_) => Err(Failure::broken(format!("the server was silent for {silence:?}"))),
    }
}

fn decode_event(event: Event<'_>, decoder: &mut dyn Decoder, draft: &mut Draft<'_>) -> Fallible {
    match event.name {
        _ if draft.ended => Ok(()),
        b"error" => {
            let body = serde_json::from_str(event.data).unwrap_or_else(|_| Value::from(event.data));
            Err(Failure::in_stream(&body))
        }
        b"" | b"message" => decoder.event(event.data, draft),
        // A gateway's heartbeat, or some other event of its own.
        b"ping" => Ok(()),
        _ if !event.data.starts_with(['{', '[']) => Ok(()),
        _ => decoder.event(event.data, draft),
    }
}

fn transport_failure(error: reqwest::Error) -> Box<Failure> {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |&cause| cause.source());
    let cause = causes.last().map(ToString::to_string).unwrap_or_default();
    let failure = match error.is_connect() {
        true if error.is_timeout() => Failure::new(ModelErrorKind::Connection, "timed out"),
        true if cause.contains("certificate") => {
            Failure::new(ModelErrorKind::Connection, cause).permanent()
        }
        true => Failure::new(ModelErrorKind::Connection, cause),
        false => Failure::broken(format!("the connection was lost ({cause})")),
    };
    failure.caused_by(error)
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint").field("info", &self.info).finish_non_exhaustive()
    }
}
