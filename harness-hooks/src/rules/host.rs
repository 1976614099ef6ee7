//! A URL's host, in the one spelling that `WebFetch(domain:…)` rules are compared in.

use serde_json::Value;
use url::{Host, Url};

/// The host of a call's `url`.
pub(super) fn host_of(input: &Value) -> Option<String> {
    Some(normalize_host(&Url::parse(input["url"].as_str()?).ok()?.host()?.to_owned()))
}

/// An IPv4 address can be written as an IPv6 one, and a name with a dot after it.
pub(super) fn normalize_host(host: &Host) -> String {
    match host {
        Host::Ipv6(address) if let Some(inner) = address.to_ipv4_mapped() => inner.to_string(),
        _ => host.to_string().trim_end_matches('.').into(),
    }
}
