//! The four wire formats, against a loopback server that always gives the same reply.

use std::io::{BufReader, Write};
use std::net::TcpListener;

use criterion::{Criterion, Throughput};
use harness_benches::{blob, read_request};
use harness_core::message::{Block, CallResult, CallStatus, Role, ToolCall};
use harness_core::model::Request;
use harness_core::{Message, Model};
use harness_providers::ApiModel;
use tokio::runtime::Runtime;

use crate::streams::{FORMATS, WORD};

const WORDS: usize = 2000;
const TURNS: u64 = 200;

fn served(name: &str, stream: &str) -> ApiModel {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let response = format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{stream}", stream.len());
    std::thread::spawn(move || {
        for peer in listener.incoming().flatten() {
            let (mut reader, mut body) = (BufReader::new(&peer), Vec::new());
            while read_request(&mut reader, &mut body).is_ok()
                && (&peer).write_all(response.as_bytes()).is_ok()
            {}
        }
    });
    harness_providers::model(name).base_url(url).no_api_key().build().unwrap()
}

fn provider(model: &str) -> &str {
    model.trim_end_matches("/bench")
}

pub(crate) fn parsing(criterion: &mut Criterion, runtime: &Runtime) {
    let mut group = criterion.benchmark_group("parse 2,000 deltas");
    group.throughput(Throughput::Elements(WORDS as u64));
    for (name, stream) in FORMATS {
        let (model, request) = (served(name, &stream(WORDS)), Request::new([Message::user("go")]));
        group.bench_function(provider(name), |bench| {
            bench.iter(|| {
                let reply = runtime.block_on(model.respond(request.clone())).unwrap();
                assert_eq!(reply.message.text().len(), WORDS * WORD.len());
            })
        });
    }
}

/// `anew` encodes the whole history, as after a resume or a compaction. `again` finds it encoded,
/// as any other turn does, so the difference between them is the encoding.
pub(crate) fn requests(criterion: &mut Criterion, runtime: &Runtime) {
    let turn = |n| {
        let call = ToolCall::new(format!("call_{n}"), "blob", format!(r#"{{"n":{n}}}"#));
        let result = CallResult::new(&call, CallStatus::Done, blob(n));
        [Message::new(Role::Assistant, [Block::text(WORD.repeat(20)), call.into()]), result.into()]
    };
    let history: Vec<_> =
        [Message::user("go")].into_iter().chain((0..TURNS).flat_map(turn)).collect();

    let mut group = criterion.benchmark_group("request 200 turns");
    for (name, stream) in FORMATS {
        let (model, encoded) = (served(name, &stream(1)), Request::new(history.clone()));
        let send = |request| runtime.block_on(model.respond(request)).unwrap();
        group.bench_function(format!("{}/anew", provider(name)), |bench| {
            bench.iter(|| send(Request::new(history.clone())))
        });
        group.bench_function(format!("{}/again", provider(name)), |bench| {
            bench.iter(|| send(encoded.clone()))
        });
    }
}
