//! Turns a [`Failure`] into the one-line error that a user reads, with no key in it.

use harness_core::model::{ModelError, ModelErrorKind};
use harness_core::{Spend, Usage};

use super::Endpoint;
use crate::failure::Failure;
use crate::key::Credential;

const MAX_QUOTED_CHARS: usize = 600;

impl Endpoint {
    /// Words a failure as one line: who, what, the server's own words, and the cure.
    pub(super) fn model_error(
        &self,
        failure: Failure,
        key: Option<&Credential>,
        usage: Option<Usage>,
    ) -> ModelError {
        use ModelErrorKind::*;
        let Failure { kind, mut detail, status, retryable, retry_after, source } = failure;
        let preset = &self.target.preset;
        let address = format!("{}{}", self.url.origin().ascii_serialization(), self.url.path());
        let check_key =
            format!("check {}, or the key that was given", preset.key_variables.join(" or "));
        let check_names = format!("check the model's name and the base URL (asked {address})");
        let (what, cure) = match (kind, status) {
            (Authentication, _) => {
                ("not authorised", preset.cloud.map_or(&*check_key, |it| it.cure()))
            }
            (RateLimit, _) => ("rate limited", "try again later"),
            (Quota, _) => ("out of quota", "check the account's credit and limits"),
            (Overloaded, _) => ("the server failed", "try again later"),
            (Connection, _) if detail.contains("certificate") => {
                (&*format!("cannot trust {address}"), "check the base URL, or add its CA as a root")
            }
            (Connection, _) => (
                &*format!("cannot connect to {address}"),
                "check the base URL and that the server is running",
            ),
            (ContextTooLong, _) => {
                ("the request is too long", "shorten it, or set the true context window")
            }
            (Refusal, _) => ("the provider declined", ""),
            (BrokenStream, _) => ("the reply is broken", ""),
            (_, Some(300..400)) => {
                ("redirects are not followed", "if you trust it, change the base URL")
            }
            (_, Some(404 | 405)) => ("not found", &*check_names),
            _ => ("the request was refused", ""),
        };

        // Servers quote the credentials that they reject.
        let headers = self.headers.values().filter(|value| value.is_sensitive());
        let secrets = headers.filter_map(|value| value.to_str().ok()?.rsplit(' ').next());
        let secrets = secrets.chain(key.into_iter().flat_map(Credential::secrets));
        for secret in secrets.filter(|secret| secret.len() >= 8) {
            detail = detail.replace(secret, "[hidden]");
        }
        let words = detail.split(|c: char| c.is_whitespace() || c.is_control());
        let detail = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
        let detail: String = detail.trim_end_matches('.').chars().take(MAX_QUOTED_CHARS).collect();

        let mut line = format!("{}: {what}", self.info.name);
        line.extend(status.map(|status| format!(" (HTTP {status})")));
        for (joint, part) in [(": ", detail.as_str()), ("; ", cure)] {
            if !part.is_empty() {
                line.extend([joint, part]);
            }
        }
        let mut error = ModelError::new(kind, line);
        if let Some(status) = status {
            error = error.with_http_status(status);
        }
        if let Some(retryable) = retryable {
            error = error.with_retryable(retryable);
        }
        if let Some(wait) = retry_after {
            error = error.with_retry_after(wait);
        }
        if let Some(usage) = usage {
            error = error.with_spend(Spend::new(usage, self.info.price));
        }
        match source {
            Some(source) => error.with_source(source),
            None => error,
        }
    }
}
