//! Temporal's development server has no TLS, so a proxy before it has.

use std::sync::Arc;

use harness_core::Status;
use harness_temporal::{Client, Server, Worker};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{RootCertStore, ServerConfig};

use super::{Fixture, variable, with};

fn pem(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/{name}", variable("HARNESS_POSTGRES_CERTS"))).unwrap()
}

/// Gives its address. It takes only clients that have a certificate.
async fn proxy() -> String {
    let certificate = |name| CertificateDer::from_pem_slice(&pem(name)).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(certificate("ca.crt")).unwrap();
    let key = PrivateKeyDer::from_pem_slice(&pem("server.key")).unwrap();
    #[allow(deprecated, reason = "it is the provider that the crate builds")]
    let provider = Arc::new(tokio_rustls::rustls::crypto::ring::default_provider());
    let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
    let mut config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(verifier.build().unwrap())
        .with_single_cert(vec![certificate("server.crt")], key)
        .unwrap();
    config.alpn_protocols = vec![b"h2".into()];
    let acceptor = TlsAcceptor::from(Arc::new(config));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = format!("localhost:{}", listener.local_addr().unwrap().port());
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let accepted = acceptor.accept(stream);
            tokio::spawn(async move {
                let mut temporal = TcpStream::connect(variable("HARNESS_TEMPORAL_ADDRESS")).await?;
                tokio::io::copy_bidirectional(&mut accepted.await?, &mut temporal).await
            });
        }
    });
    address
}

#[tokio::test]
#[ignore = "needs Temporal and Postgres: tests/services.sh"]
async fn a_run_goes_over_mutual_tls_and_an_untrusted_server_is_refused() {
    let fixture = Fixture::new().await;
    let server = Server::new(proxy().await)
        .task_queue(&fixture.id)
        .client_certificate(pem("client.crt"), pem("client.key"));
    let connect = |roots| {
        Client::connect(server.clone().root_certificates(pem(roots)), fixture.store.clone())
    };

    assert!(connect("other.crt").await.is_err());
    let client = connect("ca.crt").await.unwrap();
    client.start(&fixture.id, "do one").await.unwrap();
    with(Worker::new(&client, fixture.agent().build().unwrap()), fixture.wait(Status::Answered))
        .await;
    assert_eq!(fixture.effects(), ["one"]);
}
