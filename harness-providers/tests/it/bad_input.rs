//! Servers that fail, or send what they should not.

use std::time::{Duration, SystemTime};

use harness_core::Model;
use harness_core::model::ModelErrorKind::*;
use harness_core::model::{ModelError, Reply};
use harness_providers::RetryPolicy;
use serde_json::{Value, json};

use crate::server::{Answer, Ending, Server};
use crate::support::hello;
use crate::vendor::{KEY, Turn, WIRES, Wire, sse};

async fn once(wire: Wire, answer: Answer) -> Result<Reply, ModelError> {
    let server = Server::script([answer]).await;
    wire.model(&server).retry(RetryPolicy::never()).build().unwrap().respond(hello()).await
}

#[tokio::test]
async fn errors_are_typed_and_only_those_that_can_pass_are_retried() {
    let per_day = json!([{"violations": [{"quotaId": "GenerateRequestsPerDayPerProject"}]}]);
    let cases = [
        (401, json!({"message": "no"}), Authentication),
        (
            400,
            json!({"message": "API key not valid", "details": [{"reason": "API_KEY_INVALID"}]}),
            Authentication,
        ),
        (402, json!({"message": "Insufficient Balance"}), Quota),
        (400, json!({"message": "Your credit balance is too low to access the API"}), Quota),
        (429, json!({"message": "no", "code": "insufficient_quota"}), Quota),
        (429, json!({"message": "no", "code": "credit_balance_exhausted"}), Quota),
        (429, json!({"message": "no", "code": "project_spend_limit_exceeded"}), Quota),
        (429, json!({"message": "no", "code": "organization_usage_limit_exceeded"}), Quota),
        (429, json!({"message": "Rate limit exceeded: free-models-per-day"}), Quota),
        (429, json!({"message": "no", "code": "1113"}), Quota),
        (429, json!({"message": "no", "code": "1310"}), Quota),
        (403, json!({"message": "It requires moderation. Your input was flagged"}), Refusal),
        (
            429,
            json!({"message": "no", "details": {"error_code": "enforced_spend_limit_reached"}}),
            Quota,
        ),
        (429, json!({"message": "no", "details": per_day}), Quota),
        (429, json!({"message": "Slow down, or reduce the length of the messages"}), RateLimit),
        (
            400,
            json!({"message": "This model's maximum context length is 4096 tokens"}),
            ContextTooLong,
        ),
        (400, json!({"message": "no", "code": 1261}), ContextTooLong),
        (413, json!("too big"), ContextTooLong),
        (400, json!({"message": "no", "code": "content_filter"}), Refusal),
        (
            429,
            json!({"message": "Request too large on tokens per min (TPM): Limit 9, Requested 10"}),
            ContextTooLong,
        ),
        (400, json!({"message": "Input is too long for requested model."}), ContextTooLong),
        (400, json!({"message": "Violated guardrail policy"}), Refusal),
        (400, json!({"message": "Content Exists Risk"}), Refusal),
        (400, json!({"message": "Incorrect API key provided"}), Authentication),
        (503, json!({"message": "The moderation service is down"}), Overloaded),
        (
            500,
            json!({"message": "image input is not supported - hint: provide the mmproj"}),
            BadRequest,
        ),
        (400, json!({"message": "unknown field"}), BadRequest),
        (404, json!({"message": "no such model"}), BadRequest),
        (408, json!(null), Overloaded),
        (500, json!({"message": "oops"}), Overloaded),
        (529, json!({"type": "overloaded_error", "message": "Overloaded"}), Overloaded),
    ];
    for wire in WIRES {
        for (status, error, kind) in &cases {
            let server =
                Server::script([Answer::new(*status, json!({"error": error}).to_string())]).await;
            let error = wire.model(&server).build().unwrap().respond(hello()).await.unwrap_err();
            let attempts = if matches!(kind, RateLimit | Overloaded) { 3 } else { 1 };
            assert_eq!((error.kind(), server.seen().len()), (*kind, attempts), "{error}");
            assert!(error.to_string().contains(&format!("HTTP {status}")), "{error}");
        }
    }
}

#[tokio::test]
async fn the_server_has_its_say_on_whether_and_when_to_retry() {
    let wait = async |answer| once(Wire::Chat, answer).await.unwrap_err().retry_after();
    let limited = || Answer::new(429, "");
    assert_eq!(
        wait(limited().header("retry-after", "1.5")).await,
        Some(Duration::from_millis(1500))
    );
    let both = limited().header("retry-after", "9").header("retry-after-ms", "250");
    assert_eq!(wait(both).await, Some(Duration::from_millis(250)));
    let date = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(7200));
    assert!(wait(limited().header("retry-after", &date)).await > Some(Duration::from_secs(3600)));
    let in_body = json!({"error": {"details": [{"retryDelay": "48s"}]}});
    assert_eq!(wait(Answer::new(429, in_body.to_string())).await, Some(Duration::from_secs(48)));
    for nonsense in ["-1", "NaN", "1e400", "soon"] {
        assert_eq!(wait(limited().header("retry-after", nonsense)).await, None);
    }
    for (status, word) in [(500, false), (400, true)] {
        let answer = Answer::new(status, "").header("x-should-retry", &word.to_string());
        assert_eq!(once(Wire::Anthropic, answer).await.unwrap_err().is_retryable(), word);
    }
}

#[tokio::test]
async fn an_error_is_one_short_line_without_the_key() {
    let page = "<!DOCTYPE html>\n<html><head><title>502 Bad Gateway</title></head>\n</html>";
    let echo = format!("bad key {KEY}\n\u{1b}[2J{}", "é".repeat(100_000));
    for wire in WIRES {
        for (status, body, kind, says) in [
            (502, page, Overloaded, "502 Bad Gateway"),
            (200, page, BrokenStream, "check the base URL"),
            (401, &*echo, Authentication, "_API_KEY"),
        ] {
            let error = once(wire, Answer::new(status, body)).await.unwrap_err();
            let line = error.to_string();
            assert!(error.kind() == kind && line.contains(says), "{line}");
            assert!(line.chars().count() < 800 && !line.contains(char::is_control), "{line}");
            assert!(!format!("{error:?}").contains(KEY));
        }
    }
}

#[tokio::test]
async fn an_error_inside_a_200_is_an_error() {
    let error =
        json!({"type": "error", "error": {"type": "rate_limit_error", "message": "Slow down"}});
    for wire in WIRES {
        let events = wire.events(&Turn::done());
        let late = events[..events.len() - 1].concat();
        for body in [
            error.to_string(),
            late.clone() + &sse([error.clone()]),
            format!("{late}event: error\n{}", sse([error["error"].clone()])),
        ] {
            let error = once(wire, Answer::ok(body)).await.unwrap_err();
            assert!(
                error.kind() == RateLimit && error.to_string().contains("Slow down"),
                "{error}"
            );
        }
    }
}

#[tokio::test]
async fn a_failed_response_is_typed_by_its_code() {
    for (code, kind) in [
        ("bio_policy", Refusal),
        ("misalignment_policy_violation", Refusal),
        ("image_too_large", BadRequest),
        ("data_residency_mismatch", BadRequest),
        ("too_many_requests", RateLimit),
    ] {
        let failed = json!({"type": "response.failed", "response": {"error": {"code": code}}});
        let error = once(Wire::Responses, Answer::ok(sse([failed]))).await.unwrap_err();
        assert_eq!(error.kind(), kind, "{code}");
    }
}

#[tokio::test]
async fn bare_json_in_a_stream_is_read_only_if_it_is_an_error() {
    let stream = Wire::Gemini.events(&Turn::done()).concat();
    let after = async |bare: Value| {
        once(Wire::Gemini, Answer::ok(format!("{stream}{bare:#}\n")).in_pieces_of(3)).await
    };
    let error = after(json!({"error": {"code": 429, "message": "Slow down"}})).await.unwrap_err();
    assert!(error.kind() == RateLimit && error.to_string().contains("Slow down"), "{error}");
    assert_eq!(after(json!({"news": 1})).await.unwrap().message.text(), "Done.");
}

#[tokio::test]
async fn a_200_that_holds_no_reply_is_never_a_success() {
    let bodies = [
        "",
        "OK",
        "{}",
        "[]",
        "null",
        "data: [DONE]\n\n",
        "data: {}\n\n",
        "data: 7\n\n",
        "data: {\"a\n\n",
    ];
    for wire in WIRES {
        for body in bodies.map(str::as_bytes).into_iter().chain([&b"data: \xff\n\n"[..]]) {
            let result = once(wire, Answer::ok(body)).await;
            assert!(result.is_err(), "{wire:?} took {:?}", String::from_utf8_lossy(body));
        }
    }
}

#[tokio::test]
async fn unknown_events_and_every_legal_framing_change_nothing() {
    let noise = ": wait\n\nevent: ping\ndata: alive\n\nid: 4\nretry: 9\n\ndata:\n\n\
        event: news\ndata: {\"type\":\"news\",\"delta\":{\"x\":1},\"index\":\"a\"}\n\n";
    for wire in WIRES {
        let events = wire.events(&Turn::busy());
        let plain = events.concat().replace("\r\n", "\n");
        let expected = once(wire, Answer::ok(plain.clone())).await.unwrap();
        for body in [
            events.join(noise),
            plain.replace("data: {", "data:{\"new_field\":[{}],\ndata: "),
            plain.replace('\n', "\r"),
            plain.replace('\n', "\r\n"),
            format!("\u{feff}{plain}"),
            plain.trim_end().to_owned(),
        ] {
            let reply = once(wire, Answer::ok(body.clone()).in_pieces_of(3)).await;
            assert_eq!(reply.unwrap_or_else(|error| panic!("{error}: {body}")), expected);
        }
    }
}

#[tokio::test]
async fn what_a_reply_holds_is_bounded_whatever_it_is() {
    let chat = |delta: Value| json!({"choices": [{"delta": delta}]});
    let text = chat(json!({"content": "a".repeat(1 << 20)}));
    let wide = json!(vec![json!({"a": 0}); 1000]);
    let deep = (0..110).fold(json!(0), |inner, _| json!([inner]));
    let mut cases = vec![(Wire::Chat, text)];
    for data in [wide, deep] {
        let item = json!({"type": "new", "data": data});
        cases.extend([
            (Wire::Chat, chat(json!({"reasoning_details": [item]}))),
            (Wire::Anthropic, json!({"type": "content_block_start", "content_block": item})),
            (Wire::Gemini, json!({"candidates": [{"content": {"parts": [item]}}]})),
            (Wire::Responses, json!({"type": "response.output_item.done", "item": item})),
        ]);
    }
    for (wire, event) in cases {
        let answer = Answer::ok(":\n").ending(Ending::Repeating(sse([event]).into()));
        let error = once(wire, answer).await.unwrap_err();
        assert!(error.to_string().contains("over 64 MiB") && !error.is_retryable(), "{error}");
    }
}

#[tokio::test]
async fn an_endless_event_or_body_ends_in_an_error() {
    let filler = vec![b'a'; 1 << 20];
    for (status, start, says) in
        [(200, "data: ", "32 MiB"), (200, "{\"", "32 MiB"), (400, "", "HTTP 400")]
    {
        let answer = Answer::new(status, start).ending(Ending::Repeating(filler.clone()));
        let error = once(Wire::Chat, answer).await.unwrap_err();
        assert!(error.to_string().contains(says) && !error.is_retryable(), "{error}");
    }
    let block =
        sse([json!({"type": "content_block_start", "content_block": {"type": "x"}})]).repeat(100);
    let error = once(Wire::Anthropic, Answer::ok("").ending(Ending::Repeating(block.into()))).await;
    assert!(error.unwrap_err().to_string().contains("10000 blocks"));
}

#[tokio::test]
async fn endless_heartbeats_end_at_the_timeout() {
    let server =
        Server::script([Answer::ok("").ending(Ending::Repeating(b": wait\n\n".into()))]).await;
    let model = Wire::Chat.model(&server).timeout(Duration::from_millis(50)).build().unwrap();
    assert!(model.respond(hello()).await.unwrap_err().to_string().contains("took over 50ms"));
}

#[tokio::test]
async fn a_whole_reply_is_taken_even_if_the_server_then_stays_open() {
    for wire in [Wire::Anthropic, Wire::Chat, Wire::Responses] {
        let reply = once(wire, wire.answer(&Turn::done()).ending(Ending::Silent)).await;
        assert_eq!(reply.unwrap().message.text(), "Done.");
    }
}

/// Swaps one value, somewhere inside `value`, for one of another type.
fn corrupt(value: &mut Value, random: &mut fastrand::Rng) {
    let inner: Vec<_> = match value {
        Value::Object(fields) => fields.values_mut().collect(),
        Value::Array(items) => items.iter_mut().collect(),
        _ => Vec::new(),
    };
    match random.choice(inner).filter(|_| random.u8(..5) > 0) {
        Some(inner) => corrupt(inner, random),
        None => {
            let others =
                [json!(null), json!(-1), json!(u64::MAX), json!(""), json!([7]), json!({"a": []})];
            *value = random.choice(others).unwrap();
        }
    }
}

#[tokio::test]
async fn a_corrupt_stream_gives_an_error_or_a_reply_that_can_be_sent_back() {
    let mut random = fastrand::Rng::with_seed(5);
    for wire in WIRES {
        let mut replies = 0;
        let streams = (0..300).map(|_| {
            let mut events = wire.events(&Turn::busy());
            let (at, other) = (random.usize(..events.len()), random.usize(..events.len()));
            if let Ok(mut event) = serde_json::from_str(events[at].split_once("data: ").unwrap().1)
            {
                corrupt(&mut event, &mut random);
                events[at] = sse([event]);
            }
            if random.bool() {
                events.swap(at, other);
            }
            Answer::ok(events.concat())
        });
        // The server panics on a body that is not JSON.
        let server = Server::script(streams.collect::<Vec<_>>()).await;
        let model = wire.model(&server).retry(RetryPolicy::never()).build().unwrap();
        let mut request = hello();
        for sent in 1..=300 {
            if let Ok(reply) = model.respond(request.clone()).await {
                request = hello().with_messages(crate::support::answered(reply.message));
                replies += 1;
            }
            assert_eq!(server.count(), sent);
        }
        assert!((1..300).contains(&replies), "{wire:?} gave {replies} replies");
    }
}
