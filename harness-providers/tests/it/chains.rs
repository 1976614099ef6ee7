//! Credentials from each cloud's own crates. No default chain runs here: every model is on
//! loopback, where only the source that the environment names is asked, and that is a made-up file
//! or another loopback server.

use std::sync::Arc;

use harness_core::Model;
use harness_core::model::ModelErrorKind;
use harness_providers::{ModelBuilder, model};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::server::{Answer, Server, self_signed, serve};
use crate::support::{hello, in_environment};
use crate::vendor::{Turn, Wire};

/// The authorisation of three requests in a row.
async fn three(builder: ModelBuilder, wire: Wire) -> [String; 3] {
    let server = Server::script([wire.answer(&Turn::done())]).await;
    let model = builder.base_url(&server.url).build().unwrap();
    for _ in 0..3 {
        model.respond(hello()).await.unwrap();
    }
    [0, 1, 2].map(|at| server.seen()[at].headers["authorization"].clone())
}

/// The first token is about to expire, and the second is not.
fn token(turn: usize) -> Answer {
    let seconds = if turn == 0 { 60 } else { 3600 };
    let token = json!({"access_token": format!("t{turn}"), "token_type": "Bearer", "expires_in": seconds, "ext_expires_in": seconds});
    Answer::ok(token.to_string())
}

const NO_METADATA: (&str, &str) = ("AWS_EC2_METADATA_DISABLED", "true");
const RENEWED_ONCE: [&str; 3] = ["Bearer t0", "Bearer t1", "Bearer t1"];

#[tokio::test]
async fn a_loopback_server_gets_no_credentials_that_were_not_named() {
    let name = "chains::a_loopback_server_gets_no_credentials_that_were_not_named";
    // With these, a failure of the rule would still find nothing and reach nowhere.
    let variables = [
        NO_METADATA,
        ("AWS_CONFIG_FILE", "/dev/null"),
        ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null"),
    ];
    in_environment(name, &variables, async {
        let server = Server::script([Wire::Converse.answer(&Turn::done())]).await;
        let model = model("bedrock/a.b").base_url(&server.url).build().unwrap();
        model.respond(hello()).await.unwrap();
        assert!(!server.last().headers.contains_key("authorization"));
    })
    .await;
}

#[tokio::test]
async fn an_aws_profile_signs() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("credentials");
    let profile = "[work]\r\naws_access_key_id = AKIDWORK\r\naws_secret_access_key = made-up";
    std::fs::write(&file, profile).unwrap();
    let variables = [
        ("AWS_PROFILE", "work"),
        ("AWS_SHARED_CREDENTIALS_FILE", file.to_str().unwrap()),
        ("AWS_CONFIG_FILE", "/dev/null"),
        NO_METADATA,
    ];
    in_environment("chains::an_aws_profile_signs", &variables, async {
        let signed = three(model("bedrock/a.b").region("us-east-1"), Wire::Converse).await;
        assert!(signed.iter().all(|it| it.contains("Credential=AKIDWORK/")), "{signed:?}");
    })
    .await;
}

#[tokio::test]
async fn an_aws_containers_key_is_renewed_once_it_has_expired() {
    let issuer = Server::start(|_, turn| {
        let expiry = if turn == 0 { "2001-01-01T00:00:00Z" } else { "2999-01-01T00:00:00Z" };
        let key = json!({"AccessKeyId": format!("AKID{turn}"), "SecretAccessKey": "made-up", "Token": "t", "Expiration": expiry});
        Answer::ok(key.to_string())
    })
    .await;
    let variables = [("AWS_CONTAINER_CREDENTIALS_FULL_URI", &*issuer.url), NO_METADATA];
    let name = "chains::an_aws_containers_key_is_renewed_once_it_has_expired";
    in_environment(name, &variables, async {
        let signed = three(model("bedrock/a.b").region("us-east-1"), Wire::Converse).await;
        for (signed, id) in signed.iter().zip(["=AKID0/", "=AKID1/", "=AKID1/"]) {
            assert!(signed.contains(id), "{signed}");
        }
    })
    .await;
}

#[tokio::test]
#[ignore = "needs openssl, to make up an RSA key: run tests/clouds.sh"]
async fn a_google_service_accounts_token_is_renewed_before_it_expires() {
    let issuer = Server::start(|_, turn| token(turn)).await;
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut openssl = std::process::Command::new("openssl");
    let key = openssl.args(["genpkey", "-algorithm", "RSA"]).output();
    let key = Value::from(String::from_utf8(key.unwrap().stdout).unwrap());
    let account = json!({"type": "service_account", "private_key": key, "client_email": "a@example.com", "token_uri": issuer.url});
    std::fs::write(&file, account.to_string()).unwrap();
    let variables = [("GOOGLE_APPLICATION_CREDENTIALS", file.path().to_str().unwrap())];
    let name = "chains::a_google_service_accounts_token_is_renewed_before_it_expires";
    in_environment(name, &variables, async {
        assert_eq!(three(model("vertex/g").project("acme"), Wire::Gemini).await, RENEWED_ONCE);
    })
    .await;
}

#[tokio::test]
async fn a_source_that_cannot_be_read_is_an_error_and_nothing_is_sent() {
    let variables = [("GOOGLE_APPLICATION_CREDENTIALS", "/no/such/file.json")];
    let name = "chains::a_source_that_cannot_be_read_is_an_error_and_nothing_is_sent";
    in_environment(name, &variables, async {
        let server = Server::script([Wire::Gemini.answer(&Turn::done())]).await;
        let model = model("vertex/g").project("acme").base_url(&server.url).build().unwrap();
        let error = model.respond(hello()).await.unwrap_err();
        assert_eq!((error.kind(), server.count()), (ModelErrorKind::Authentication, 0));
        assert!(error.to_string().contains("No such file"), "{error}");
    })
    .await;
}

#[tokio::test]
async fn an_entra_applications_token_is_renewed_before_it_expires() {
    let (acceptor, certificate) = self_signed();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let authority = format!("https://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        // Each renewal has a connection of its own.
        for turn in 0.. {
            let socket = acceptor.accept(listener.accept().await.unwrap().0).await.unwrap();
            let answer = move |seen: crate::server::Seen| {
                assert!(seen.path.starts_with("/tenant/") && seen.raw.contains("ai.azure.com"));
                token(turn)
            };
            tokio::spawn(serve(socket, turn, Arc::new(answer)));
        }
    });
    let variables = [
        ("AZURE_AUTHORITY_HOST", &*authority),
        ("AZURE_TENANT_ID", "tenant"),
        ("AZURE_CLIENT_ID", "client"),
        ("AZURE_CLIENT_SECRET", "made-up"),
        ("ROOT", &certificate),
    ];
    let name = "chains::an_entra_applications_token_is_renewed_before_it_expires";
    in_environment(name, &variables, async {
        let builder = model("azure/mine").root_certificates(std::env::var("ROOT").unwrap());
        assert_eq!(three(builder, Wire::Responses).await, RENEWED_ONCE);
    })
    .await;
}
