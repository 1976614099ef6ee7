//! Logging in, against a server with its own authorization server.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use harness_tools::mcp::{State, TokenFiles};

use super::*;
use crate::support::assert_has;

const OAUTH_SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/mcp/guarded.py");

struct OAuthServer {
    project: Project,
    listening: LoopbackServer,
}

impl OAuthServer {
    fn new(options: Value) -> Self {
        let project = Project::new();
        project.put("options", options.to_string());
        let listening = LoopbackServer::start(
            Command::new("python3").arg(OAUTH_SERVER).current_dir(project.root()),
        );
        Self { project, listening }
    }

    async fn logged_in(options: Value) -> Self {
        let guarded = Self::new(options);
        guarded.log_in().await.unwrap();
        guarded
    }

    fn set(&self, options: Value) {
        self.project.put("options", options.to_string());
    }

    fn at(&self, path: &str) -> Server {
        Server::http("s", self.listening.url(path))
            .tokens(TokenFiles::new(self.project.path("tokens")))
    }

    async fn connect(&self) -> Servers {
        Servers::connect([self.at("mcp")]).await
    }

    async fn log_in(&self) -> Result<(), String> {
        let login = self.at("mcp").login().await.map_err(|error| error.to_string())?;
        let browser =
            tokio::process::Command::new("python3").args([OAUTH_SERVER, login.url()]).output();
        tokio::join!(login.wait(), browser).0.map_err(|error| error.to_string())
    }

    async fn call(&self, servers: &Servers, name: &str) -> Result<String, String> {
        self.project.call(tool(servers, name), json!({})).await
    }

    fn file(&self) -> PathBuf {
        let files = fs::read_dir(self.project.path("tokens")).unwrap().map(|it| it.unwrap().path());
        files.into_iter().find(|file| file.extension().unwrap() == "json").unwrap()
    }

    fn refreshes(&self) -> usize {
        self.project.text("grants").matches("refresh_token").count()
    }
}

#[tokio::test]
async fn a_run_names_the_command_and_works_between_a_login_and_a_logout() {
    let guarded = OAuthServer::new(json!({}));
    let before = guarded.connect().await;
    assert_has(&warnings(&before), &["needs a login; run `harness mcp login s`"]);
    let status = &before.statuses()[0];
    assert_eq!((status.state, status.needs_login), (State::Failed, true));
    assert!(!guarded.project.path("tokens").exists());

    guarded.log_in().await.unwrap();
    let mode = |path: PathBuf| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(guarded.project.path("tokens")), mode(guarded.file())), (0o700, 0o600));
    let servers = guarded.connect().await;
    assert_eq!(guarded.call(&servers, "read").await.unwrap(), "[hidden] may read");

    assert_eq!(guarded.at("mcp").logout().await, Ok(true));
    assert_eq!(guarded.at("mcp").logout().await, Ok(false));
    assert_has(&guarded.call(&servers, "read").await.unwrap_err(), &["harness mcp login s"]);
}

#[tokio::test]
async fn a_login_is_for_one_url_and_one_store() {
    let guarded = OAuthServer::logged_in(json!({})).await;
    let other_owner = guarded.at("mcp").tokens(TokenFiles::new(guarded.project.path("other")));
    for server in [guarded.at("other"), other_owner] {
        assert!(Servers::connect([server]).await.statuses()[0].needs_login);
    }
    let file = guarded.file();
    let key = file.file_stem().unwrap().to_str().unwrap();
    fs::write(&file, fs::read_to_string(&file).unwrap().replace(key, "0")).unwrap();
    assert!(guarded.connect().await.statuses()[0].needs_login);
}

#[tokio::test]
async fn connections_that_share_a_login_refresh_it_once_and_only_where_it_came_from() {
    let guarded = OAuthServer::logged_in(json!({})).await;
    let (one, other) = tokio::join!(guarded.connect(), guarded.connect());
    let moved = json!({"token_endpoint": guarded.listening.url("elsewhere")});
    guarded.set(json!({"refused": ["secret-access-0"], "metadata": moved}));
    let answers = tokio::join!(guarded.call(&one, "read"), guarded.call(&other, "read"));
    assert_eq!(answers, (Ok("[hidden] may read".into()), Ok("[hidden] may read".into())));
    assert_eq!(guarded.refreshes(), 1);
}

#[tokio::test]
async fn a_revoked_login_is_named_and_a_new_one_reaches_a_running_agent() {
    let guarded = OAuthServer::logged_in(json!({})).await;
    let servers = guarded.connect().await;
    guarded.set(json!({"refused": ["secret-access-0"], "revoked": true}));
    let error = guarded.call(&servers, "read").await.unwrap_err();
    assert!(error.ends_with("needs a new login; run `harness mcp login s`"), "{error}");
    guarded.log_in().await.unwrap();
    guarded.call(&servers, "read").await.unwrap();
    assert!(!servers.statuses()[0].needs_login);
}

#[tokio::test]
async fn the_next_login_adds_a_scope_that_a_call_lacked() {
    let guarded = OAuthServer::logged_in(json!({})).await;
    let servers = guarded.connect().await;
    assert_has(&guarded.call(&servers, "write").await.unwrap_err(), &["\"write\"", "mcp login"]);
    guarded.log_in().await.unwrap();
    assert_eq!(guarded.call(&servers, "write").await.unwrap(), "[hidden] may read write");
}

#[tokio::test]
async fn a_login_that_is_refused_or_unsafe_stores_nothing() {
    let guarded = OAuthServer::new(json!({}));
    for (options, cause) in [
        (json!({"back": {"error": "access_denied"}}), "refused: access_denied"),
        (json!({"back": {"iss": "https://other.invalid"}}), "issuer mismatch"),
        (json!({"metadata": {"authorization_endpoint": "file:///nothing"}}), "needs https"),
        (json!({"metadata": {"registration_endpoint": null}}), "oauth.clientId"),
    ] {
        guarded.set(options);
        assert_has(&guarded.log_in().await.unwrap_err(), &[cause]);
    }
    guarded.set(json!({}));
    let login = guarded.at("mcp").login_through("https://app.invalid/back").await.unwrap();
    let error = login.finish("https://app.invalid/back?code=code-0&state=other").await.unwrap_err();
    assert_has(&error.to_string(), &["not the address"]);
    assert!(!guarded.project.path("tokens").exists());
}

#[tokio::test]
async fn a_key_in_the_headers_is_used_as_it_is() {
    let guarded = OAuthServer::logged_in(json!({"taken": "own"})).await;
    let server = guarded.at("mcp").header("authorization", "Bearer own");
    let servers = Servers::connect([server.clone()]).await;
    assert_eq!(guarded.call(&servers, "read").await.unwrap(), "own may None");
    assert_has(&server.login().await.unwrap_err().to_string(), &["Authorization"]);
}

/// The fixture's token is long expired. Only the server's address is filled in.
#[tokio::test]
async fn tokens_of_format_1_are_refreshed_and_a_later_format_is_refused() {
    let guarded = OAuthServer::logged_in(json!({})).await;
    let file = guarded.file();
    let fixture = include_str!("../../fixtures/mcp-tokens-1.json")
        .replace("KEY", file.file_stem().unwrap().to_str().unwrap())
        .replace("BASE", guarded.listening.url("").trim_end_matches('/'));
    fs::write(&file, &fixture).unwrap();
    guarded.call(&guarded.connect().await, "read").await.unwrap();
    assert_eq!(guarded.refreshes(), 1);

    fs::write(&file, fixture.replace("\"format\": 1", "\"format\": 2")).unwrap();
    assert_has(&warnings(&guarded.connect().await), &["format 1, not 2", ".json"]);
}

#[tokio::test]
async fn an_entry_can_name_a_client_that_was_registered() {
    let guarded = OAuthServer::new(json!({"metadata": {"registration_endpoint": null}}));
    let oauth = json!({"clientId": "${ID}", "scopes": "read write", "odd": 1});
    let json = json!({"s": {"url": guarded.listening.url("mcp"), "oauth": oauth}});
    let server = Server::from_json(&json, |_| Some("ours".into())).unwrap().remove(0);
    let server = server.tokens(TokenFiles::new(guarded.project.path("tokens")));
    assert_has(server.login().await.unwrap().url(), &["client_id=ours", "scope=read+write"]);
    assert_has(&warnings(&Servers::connect([server]).await), &["oauth.odd"]);
}
