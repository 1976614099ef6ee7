//! Connections that cannot be made. These need no server.

use harness_core::store::MemoryStore;
use harness_temporal::{Client, Error, Server};
use tokio::io::AsyncReadExt;
use tokio::net::TcpListener;

async fn refusal(server: Server) -> Error {
    Client::connect(server, MemoryStore::new()).await.unwrap_err()
}

async fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}

#[tokio::test]
async fn settings_that_cannot_work_are_named() {
    let (_listener, address) = listen().await;
    for (server, cause) in [
        (Server::new(""), "give host:port"),
        (Server::new(format!("ftp://{address}")), "give host:port"),
        (Server::new(&address).api_key("two\nlines"), "API key"),
        (Server::new(&address).api_key(" "), "API key"),
        (Server::new(format!("http://{address}")).root_certificates("pem"), "need TLS"),
    ] {
        let error = refusal(server).await;
        assert!(matches!(&error, Error::Setting(text) if text.contains(cause)), "{error}");
    }
}

#[tokio::test]
async fn a_key_turns_tls_on_and_is_never_shown() {
    let (listener, address) = listen().await;
    let server = Server::new(&address).api_key("s3cret");
    assert!(!format!("{server:?}").contains("s3cret"));
    let first_byte = async move { listener.accept().await.unwrap().0.read_u8().await.unwrap() };

    let (error, first_byte) = tokio::join!(refusal(server), first_byte);

    const TLS_HANDSHAKE: u8 = 22;
    assert_eq!(first_byte, TLS_HANDSHAKE);
    assert!(error.to_string().contains(&address), "{error}");
    assert!(!format!("{error} {error:?}").contains("s3cret"));
}

#[tokio::test]
async fn a_key_is_sent_as_a_bearer_token() {
    let (listener, address) = listen().await;
    let server = Server::new(format!("http://{address}")).api_key("s3cret\r\n");
    let request = async {
        let mut connection = h2::server::handshake(listener.accept().await?.0).await?;
        Ok::<_, harness_core::BoxError>(connection.accept().await.unwrap()?.0)
    };

    tokio::select! {
        biased;
        request = request => assert_eq!(request.unwrap().headers()["authorization"], "Bearer s3cret"),
        error = refusal(server) => panic!("{error}"),
    }
}
