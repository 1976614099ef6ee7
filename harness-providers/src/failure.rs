//! Turns whatever a server says went wrong into one typed error.

use std::time::{Duration, SystemTime};

use harness_core::BoxError;
use harness_core::model::ModelErrorKind::{self, *};
use reqwest::header::HeaderMap;
use serde_json::Value;

/// A failure as the wire shows it, before it is worded for the user.
#[derive(Debug)]
pub(crate) struct Failure {
    pub kind: ModelErrorKind,
    pub detail: String,
    pub status: Option<u16>,
    pub retryable: Option<bool>,
    pub retry_after: Option<Duration>,
    pub source: Option<BoxError>,
}

pub(crate) type Fallible<T = ()> = Result<T, Box<Failure>>;

const TOO_LONG: &[&str] = &[
    "context_length_exceeded",
    "exceed_context_size_error",
    "prompt is too long",
    "prompt too long",
    "exceed context limit",
    "exceeds the context window",
    "maximum context length",
    "exceeded max context length",
    "exceeds the maximum number of tokens allowed",
    "prompt exceeds max length",
    "more than max tokens allowed",
    "too large for model with",
    "reduce the length of the messages",
    "request_too_large",
    "input is too long",
    "maximum prompt length",
    "exceeds the available context size",
    "context size has been exceeded",
    "exceeded model token limit",
    "longer than the maximum model length",
    "range of input length",
    "input tokens exceeded",
    "[1261]",
];
const OUT_OF_CREDIT: &[&str] = &[
    "insufficient_quota",
    "enforced_spend_limit_reached",
    "billing_error",
    "billing_hard_limit_reached",
    "credit_balance_exhausted",
    "_spend_limit_exceeded",
    "organization_usage_limit_exceeded",
    "usage_limit_reached",
    "credit balance is too low",
    "insufficient balance",
    "insufficient credits",
    "arrearage",
    "specified api usage limits",
    "specified workspace api usage limits",
    "perday",
    "free-models-per-day",
    "too many tokens per day",
    "[1113]",
    "[1308]",
    "[1310]",
];
const BAD_KEY: &[&str] = &[
    "api_key_invalid",
    "invalid_api_key",
    "invalid api key",
    "incorrect api key",
    "api key not valid",
    "api key expired",
];
const DECLINED: &[&str] = &[
    "[content_filter]",
    "_policy_violation",
    "[bio_policy]",
    "[invalid_prompt]",
    "input was flagged",
    "[1301]",
];

/// Filters and guardrails as others word them. In a server's own failure these mean nothing.
const FILTERED: &[&str] = &[
    "guardrail",
    "content_filter",
    "content filter",
    "content policy",
    "content management policy",
    "responsibleaipolicy",
    "usage policy",
    "usage policies",
    "moderation",
    "safety system",
    "safety filter",
    "safety policy",
    "prohibited_content",
    "model armor",
    "data_inspection_failed",
    "inappropriate content",
    "content exists risk",
];
/// What local servers answer with a 500, though the same request would always get it.
const NEVER_ACCEPTED: &[&str] = &[
    "requires --jinja",
    "does not support tools",
    "jinja exception",
    "roles must alternate",
    "image input",
    "not support image",
    "not a multimodal model",
    "failed to load image",
    "failed to process image",
    "failed to decode image",
    "invalid image",
];

/// The status that a type or code stands for, in an error that came inside a 200.
const IMPLIED_STATUS: &[(&str, u16)] = &[
    ("authentication", 401),
    ("permission", 403),
    ("not_found", 404),
    ("rate_limit", 429),
    ("resource_exhausted", 429),
    ("too_many_requests", 429),
    ("invalid_", 400),
    ("image", 400),
    ("data_residency", 400),
];

/// The same for the names of AWS's exceptions. Any other is the server's own failure.
const AWS_STATUS: &[(&str, u16)] = &[
    ("accessdenied", 403),
    ("expiredtoken", 403),
    ("unrecognizedclient", 403),
    ("resourcenotfound", 404),
    ("throttling", 429),
    ("servicequotaexceeded", 429),
    ("validation", 400),
];

impl Failure {
    pub(crate) fn new(kind: ModelErrorKind, detail: impl Into<String>) -> Box<Self> {
        let detail = detail.into();
        Box::new(Self {
            kind,
            detail,
            status: None,
            retryable: None,
            retry_after: None,
            source: None,
        })
    }

    pub(crate) fn broken(detail: impl Into<String>) -> Box<Self> {
        Self::new(BrokenStream, detail)
    }

    /// The same request would only fail the same way.
    pub(crate) fn permanent(mut self: Box<Self>) -> Box<Self> {
        self.retryable = Some(false);
        self
    }

    pub(crate) fn caused_by(mut self: Box<Self>, source: impl Into<BoxError>) -> Box<Self> {
        self.source = Some(source.into());
        self
    }

    /// An error that came inside a 200.
    pub(crate) fn in_stream(body: &Value) -> Box<Self> {
        Self::classify(None, body)
    }

    /// An exception of AWS's, which is named outside its body.
    pub(crate) fn from_aws(name: &str, status: Option<u16>, body: &Value) -> Box<Self> {
        let message = [&body["message"], &body["Message"], &body["originalMessage"], body];
        let message =
            message.into_iter().find(|message| !message.is_null()).map(plain).unwrap_or_default();
        let lower = name.to_lowercase();
        let named = AWS_STATUS.iter().find(|row| lower.starts_with(row.0)).map(|row| row.1);
        // With a 424, Bedrock passes on a failure of the model's.
        let passed_on = body["originalStatusCode"].as_u64().and_then(|it| it.try_into().ok());
        let meant = named.or(passed_on).or(status).filter(|&status| status != 424);
        let mut failure = Self::classify(meant, &format!("{name}: {message}").into());
        failure.status = status;
        failure
    }

    /// A response whose status is not a success.
    pub(crate) fn from_response(status: u16, headers: &HeaderMap, body: &str) -> Box<Self> {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
        let body: Value = serde_json::from_str(body).unwrap_or_else(|_| page_title(body).into());
        let mut failure = match header("x-amzn-errortype").and_then(|it| it.split(':').next()) {
            // Bedrock's routes in the vendors' own formats keep their errors too.
            Some(name) if body.get("error").is_none() => Self::from_aws(name, Some(status), &body),
            _ => Self::classify(Some(status), &body),
        };
        if let (300..400, Some(location)) = (status, header("location")) {
            let location = location.split('?').next().unwrap_or_default();
            failure.detail = format!("it redirects to {location}");
        }
        let until = |date| {
            let date = httpdate::parse_http_date(date).ok()?;
            Some(date.duration_since(SystemTime::now()).unwrap_or_default())
        };
        failure.retry_after = header("retry-after-ms")
            .and_then(|millis| Some(seconds(millis)? / 1000))
            .or_else(|| {
                header("retry-after").and_then(|wait| seconds(wait).or_else(|| until(wait)))
            })
            .or(failure.retry_after);
        if failure.kind != ContextTooLong {
            failure.retryable = header("x-should-retry").and_then(|word| word.parse().ok());
        }
        failure
    }

    fn classify(status: Option<u16>, body: &Value) -> Box<Self> {
        let body = body.get(0).unwrap_or(body);
        let error = body.get("error").filter(|error| !error.is_null()).unwrap_or(body);
        let message = [&error["message"], &error["detail"], error];
        let mut detail =
            message.into_iter().find(|message| !message.is_null()).map(plain).unwrap_or_default();
        // OpenRouter keeps the upstream provider's own words here.
        if let Some(raw) = error["metadata"]["raw"].as_str() {
            detail = format!("{detail}: {raw}");
        }
        let labels = ["type", "code", "status"].map(|field| format!("[{}]", plain(&error[field])));
        let labels = labels.concat().to_lowercase();
        let all = format!("{labels} {detail} {}", error["details"]).to_lowercase();
        let has = |fragments: &[&str]| fragments.iter().any(|fragment| all.contains(fragment));

        let stated = ["code", "status_code"].into_iter().find_map(|field| {
            plain(&error[field]).parse().ok().filter(|code| (400..600).contains(code))
        });
        let implied = IMPLIED_STATUS.iter().find(|(label, _)| labels.contains(label));
        let kind = match status.or(stated).or(implied.map(|row| row.1)).unwrap_or(500) {
            402 => Quota,
            _ if has(OUT_OF_CREDIT) => Quota,
            // It is larger than a whole minute's tokens, so no wait would help.
            429 if has(&["request too large"]) => ContextTooLong,
            // Rate limits on tokens are worded much like a full window.
            429 => RateLimit,
            _ if has(TOO_LONG) => ContextTooLong,
            413 => ContextTooLong,
            _ if has(DECLINED) => Refusal,
            401 | 403 | 407 => Authentication,
            // Portkey's guardrails answer 446.
            446 | 451 => Refusal,
            400..500 if has(FILTERED) => Refusal,
            _ if has(BAD_KEY) => Authentication,
            // The model wrote a call that the server could not parse; the next one may be better.
            _ if has(&["tool_use_failed"]) => BrokenStream,
            _ if has(NEVER_ACCEPTED) => BadRequest,
            409 if has(&["[aborted]", "[already_exists]"]) => BadRequest,
            501 | 505 => BadRequest,
            408 | 409 | 500.. => Overloaded,
            _ => BadRequest,
        };
        let details = error["details"].as_array().into_iter().flatten();
        let retry_after = details
            .filter_map(|detail| detail["retryDelay"].as_str())
            .find_map(|delay| seconds(delay.trim_end_matches('s')))
            .or_else(|| crate::retry::stated_wait(&format!("{detail} {body}")));
        Box::new(Self { kind, detail, status, retryable: None, retry_after, source: None })
    }
}

impl From<serde_json::Error> for Box<Failure> {
    fn from(error: serde_json::Error) -> Self {
        Failure::broken(format!("an event cannot be read ({error})"))
    }
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn seconds(number: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(number.trim().parse().ok()?).ok()
}

/// What is worth quoting from a body that is not JSON.
pub(crate) fn page_title(body: &str) -> String {
    if !body.trim_start().starts_with('<') {
        return body.to_owned();
    }
    match body.split_once("<title>").and_then(|(_, rest)| rest.split_once("</title>")) {
        Some((title, _)) => format!("an HTML page titled \"{}\"", title.trim()),
        None => "an HTML page".to_owned(),
    }
}
