//! AWS's event stream and the Converse events in it, served on loopback.
//!
//! The first byte picks the model, and the second the size of the pieces in which the stream comes.
//! Each line after that is `TYPE NAME PAYLOAD`, and becomes a frame with good checksums. A line
//! that starts with `^` gives a frame's raw headers, and one that starts with `#` goes as it is.
//! The reply must not depend on the size of the pieces.
#![no_main]

use harness_fuzz::{block_on, mutate_json, server};
use harness_providers::{ApiModel, AwsCredentials, RetryPolicy};
use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use tokio::sync::OnceCell;

const NAMES: [&str; 3] =
    ["anthropic.claude-haiku-4-5-v1:0", "amazon.nova-pro-v1:0", "meta.llama3-70b-instruct-v1:0"];

static MODELS: OnceCell<Vec<ApiModel>> = OnceCell::const_new();

fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    mutate_json(data, size, most, seed)
});

fuzz_target!(|data: &[u8]| {
    let [model, piece, lines @ ..] = data else { return };
    let lines = lines.split(|&byte| byte == b'\n').filter(|line| !line.is_empty());
    let stream: Vec<u8> = lines.flat_map(frame_of).collect();
    block_on(async {
        let models = MODELS.get_or_init(start).await;
        let model = &models[usize::from(*model) % models.len()];
        let reply_in = async |piece: usize| {
            server::answer_with(chunked(&stream, piece));
            let reply = server::converse(model).await;
            // A call that has no id is given a random one.
            reply.map(|it| (it.message.text(), it.message.content().len(), it.stop, it.usage))
        };
        assert_eq!(reply_in(usize::MAX).await, reply_in(usize::from(*piece) + 1).await);
    });
});

fn frame_of(line: &[u8]) -> Vec<u8> {
    match line {
        [b'#', bytes @ ..] => return bytes.into(),
        [b'^', headers @ ..] => return frame(headers, b"{}"),
        _ => {}
    }
    let mut words = line.splitn(3, |&byte| byte == b' ');
    let [kind, name, payload] = [(); 3].map(|()| words.next().unwrap_or_default());
    let naming = match kind {
        b"exception" => ":exception-type",
        b"error" => ":error-code",
        _ => ":event-type",
    };
    frame(&[header(":message-type", kind), header(naming, name)].concat(), payload)
}

fn header(name: &str, text: &[u8]) -> Vec<u8> {
    const STRING: u8 = 7;
    let length = (text.len() as u16).to_be_bytes();
    [&[name.len() as u8], name.as_bytes(), &[STRING], &length, text].concat()
}

fn frame(headers: &[u8], payload: &[u8]) -> Vec<u8> {
    let sealed = |bytes: &[u8]| [bytes, &crc32fast::hash(bytes).to_be_bytes()].concat();
    let lengths = [16 + headers.len() + payload.len(), headers.len()];
    let prelude = sealed(&lengths.map(|length| (length as u32).to_be_bytes()).concat());
    sealed(&[&prelude, headers, payload].concat())
}

/// The client is handed each chunk of such a response on its own.
fn chunked(body: &[u8], piece: usize) -> Vec<u8> {
    let mut response = b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n".to_vec();
    for chunk in body.chunks(piece).chain([&[][..]]) {
        response.extend([format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat());
    }
    response
}

async fn start() -> Vec<ApiModel> {
    let url = server::start().await;
    let build = |name| {
        let model = harness_providers::model(format!("bedrock/{name}")).base_url(&url);
        let model = model.region("us-east-1").aws_credentials(AwsCredentials::new("id", "made-up"));
        model.context_window(100_000).retry(RetryPolicy::never()).build().unwrap()
    };
    NAMES.map(build).into()
}
