//! Dead servers, redirects, proxies and TLS.

use std::sync::Arc;
use std::time::Duration;

use harness_core::Model;
use harness_core::model::ModelErrorKind;
use harness_providers::model;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket};
use tokio::time::timeout;

use crate::server::{Answer, Server, self_signed, serve};
use crate::support::{hello, in_environment, listen};
use crate::vendor::{Turn, WIRES, Wire};

#[tokio::test]
async fn a_dead_server_is_reported_after_few_attempts() {
    // Bound and not listening: no other test can take the port, and connections are refused.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}/v1", socket.local_addr().unwrap());
    let (request, heard) = listen(hello());
    let error =
        model("ollama/a").base_url(&url).build().unwrap().respond(request).await.unwrap_err();
    let line = error.to_string();
    assert_eq!(error.kind(), ModelErrorKind::Connection);
    assert!(line.contains(&url) && line.contains("that the server is running"), "{line}");
    assert!(heard.lock().unwrap().retries <= 3);
}

#[tokio::test]
async fn a_request_that_is_dropped_in_mid_stream_hangs_up() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    let heard = Arc::new(tokio::sync::Notify::new());
    let tell = heard.clone();
    let request = hello().with_listener(move |_| tell.notify_one());
    let model = model("ollama/a").base_url(url).build().unwrap();
    let asking = tokio::spawn(async move { model.respond(request).await });

    let (mut socket, _) = listener.accept().await.unwrap();
    socket.read_exact(&mut [0]).await.unwrap();
    let event = r#"data: {"choices":[{"delta":{"content":"a"}}]}"#;
    socket.write_all(format!("HTTP/1.1 200 OK\r\n\r\n{event}\n\n").as_bytes()).await.unwrap();
    heard.notified().await;
    asking.abort();
    let mut rest = Vec::new();
    let closed = socket.read_to_end(&mut rest);
    assert!(timeout(Duration::from_secs(120), closed).await.is_ok());
}

#[tokio::test]
async fn one_model_serves_runtimes_that_idle() {
    let server = WIRES[0].serve([Turn::done()]).await;
    let model = WIRES[0].model(&server).build().unwrap();
    let in_turns = move || {
        let runtime =
            || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let (first, second) = (runtime(), runtime());
        for runtime in [&first, &second, &first, &second] {
            let answer = async { timeout(Duration::from_secs(60), model.respond(hello())).await };
            runtime.block_on(answer).unwrap().unwrap();
        }
    };
    tokio::task::spawn_blocking(in_turns).await.unwrap();
    let connections = Vec::from_iter(server.seen().iter().map(|seen| seen.connection));
    assert!(connections.len() == 4 && connections[0] != connections[1], "{connections:?}");
}

#[tokio::test]
async fn nothing_follows_a_redirect() {
    let elsewhere = Server::script([Answer::ok("")]).await;
    for (wire, status) in WIRES.into_iter().zip([301, 302, 307, 308]) {
        let server =
            Server::script([Answer::new(status, "").header("location", &elsewhere.url)]).await;
        let error = wire.model(&server).build().unwrap().respond(hello()).await.unwrap_err();
        assert!(error.to_string().contains(&elsewhere.url) && !error.is_retryable(), "{error}");
    }
    assert_eq!(elsewhere.count(), 0);
}

#[tokio::test]
async fn a_proxy_that_is_given_is_used() {
    let server = Server::script([Answer::new(400, "")]).await;
    let proxy = Server::script([Wire::Chat.answer(&Turn::done())]).await;
    Wire::Chat.model(&server).proxy(&proxy.url).build().unwrap().respond(hello()).await.unwrap();
    assert_eq!(proxy.last().path, format!("{}/v1/chat/completions", server.url));
}

#[tokio::test]
async fn loopback_bypasses_the_environments_proxy() {
    let proxy = Server::script([Answer::new(400, "")]).await;
    let variables = [("HTTP_PROXY", &*proxy.url), ("ALL_PROXY", &*proxy.url)];
    in_environment("network::loopback_bypasses_the_environments_proxy", &variables, async {
        let server = Wire::Chat.serve([Turn::done()]).await;
        Wire::Chat.model(&server).build().unwrap().respond(hello()).await.unwrap();
    })
    .await;
    assert_eq!(proxy.count(), 0);
}

#[tokio::test]
async fn a_private_certificate_is_trusted_only_when_it_is_given() {
    let (acceptor, certificate) = self_signed();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let builder = model("vllm/a").base_url(format!("https://{}", listener.local_addr().unwrap()));
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            if let Ok(socket) = acceptor.accept(socket).await {
                serve(socket, 0, Arc::new(|_| Wire::Chat.answer(&Turn::done()))).await;
            }
        }
    });

    let other = rcgen::generate_simple_self_signed(["other".to_owned()]).unwrap().cert.pem();
    let untrusting = builder.clone().root_certificates(other).build().unwrap();
    let error = untrusting.respond(hello()).await.unwrap_err();
    assert!(error.to_string().contains("add its CA") && !error.is_retryable(), "{error}");

    let saved_on_windows = format!("\u{feff}{}", certificate.replace('\n', "\r\n"));
    let trusting = builder.root_certificates(saved_on_windows).build().unwrap();
    assert_eq!(trusting.respond(hello()).await.unwrap().message.text(), "Done.");
}
