//! Credentials that a cloud's own crates find: logins, roles and a machine's identity.
//!
//! Nothing is looked for until the first request. Each renewal searches afresh, so a login that was
//! made again in the meantime is found.

#[cfg(feature = "bedrock-chain")]
mod aws;
#[cfg(feature = "azure-chain")]
mod azure;
#[cfg(feature = "vertex-chain")]
mod google;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::FutureExt;
use futures::future::BoxFuture;
use harness_core::BoxError;
use reqwest::{Client, Url};
use tokio::sync::Mutex;

use crate::environment::variable;
use crate::http::{Network, is_loopback};
use crate::key::{Credential, Key};
use crate::preset::Cloud;

/// Credentials are renewed this long before they expire.
const MARGIN: Duration = Duration::from_mins(2);

/// A credential, and when it expires.
type ExpiringCredential = (Credential, SystemTime);
type Find = fn(Lookup) -> BoxFuture<'static, Result<ExpiringCredential, BoxError>>;

#[derive(Clone)]
struct Lookup {
    /// Only a source that the environment names may be asked.
    only_named: bool,
    region: Option<String>,
    network: Network,
}

/// A loopback server may well need no credentials, so none are sought for it unless the environment
/// names their source.
pub(super) fn key(cloud: Cloud, url: &Url, region: Option<&str>, network: &Network) -> Option<Key> {
    let (sources, find): (&[&str], Find) = match cloud {
        #[cfg(feature = "azure-chain")]
        Cloud::Azure => (azure::SOURCES, |lookup| azure::find(lookup).boxed()),
        #[cfg(feature = "bedrock-chain")]
        Cloud::Bedrock => (aws::SOURCES, |lookup| aws::find(lookup).boxed()),
        #[cfg(feature = "vertex-chain")]
        Cloud::Vertex => (google::SOURCES, |_| google::find().boxed()),
        #[allow(unreachable_patterns)]
        _ => return None,
    };
    let only_named = is_loopback(url);
    if only_named && variable(sources).is_none() {
        return None;
    }
    let lookup = Lookup { only_named, region: region.map(str::to_owned), network: network.clone() };
    let cached = Arc::new(Mutex::new(None));
    Some(Key::Fetched(Arc::new(move || current(cached.clone(), find, lookup.clone()).boxed())))
}

/// Requests that come together wait for one renewal.
async fn current(
    cached: Arc<Mutex<Option<ExpiringCredential>>>,
    find: Find,
    lookup: Lookup,
) -> Result<Credential, BoxError> {
    let mut cached = cached.lock().await;
    let good_for = |cached: &Option<ExpiringCredential>, time: Duration| {
        cached.clone().filter(|found| SystemTime::now() + time < found.1).map(|found| found.0)
    };
    if let Some(credential) = good_for(&cached, MARGIN) {
        return Ok(credential);
    }
    match find(lookup).await {
        Ok(found) => Ok(cached.insert(found).0.clone()),
        Err(error) => good_for(&cached, Duration::ZERO).ok_or_else(|| with_causes(&*error).into()),
    }
}

/// These crates say what went wrong only in an error's sources.
fn with_causes(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(Some(error), |cause| cause.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

impl Lookup {
    /// Plain HTTP is for a machine's own metadata, which must not go through a proxy.
    fn client(&self, url: &Url) -> Result<Client, BoxError> {
        let clients = match url.scheme() {
            "https" => self.network.client(url)?,
            _ => Network::default().client(&Url::parse("http://localhost")?)?,
        };
        Ok(clients.get()?)
    }
}

impl std::fmt::Debug for Lookup {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Search").finish_non_exhaustive()
    }
}
