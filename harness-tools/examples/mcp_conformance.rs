//! The client that `tests/mcp-conformance.sh` gives to the protocol's conformance suite.
//!
//! It calls each tool of the server at the URL in its argument, and logs in when it has to. `curl`
//! stands in for the browser, and a user who takes every default for the person.

use std::env;

use harness_core::BoxError;
use harness_core::testing::TestRun;
use harness_tools::ask::{AskUserQuestion, Inquiry, Response};
use harness_tools::mcp::{OAuth, Server, Servers, TokenFiles};
use serde_json::{Value, json};

const MAX_LOGINS: usize = 2;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    let url = env::args().nth(1).ok_or("give the URL of an MCP server")?;
    let folder = tempfile::tempdir()?;
    let takes_defaults = async |_: Inquiry| Response::Answers(Vec::new());
    let server = Server::http("conformance", url)
        .oauth(client()?)
        .tokens(TokenFiles::new(folder.path()))
        .questions(AskUserQuestion::new(takes_defaults));

    let mut logins = 0;
    loop {
        let servers = Servers::connect([server.clone()]).await;
        let called = call_each_tool(&servers).await;
        let needs_login = servers.statuses()[0].needs_login;
        servers.close().await;
        if !needs_login || logins == MAX_LOGINS {
            return called;
        }
        log_in(&server).await?;
        logins += 1;
    }
}

/// The client that the scenario has registered, if any.
fn client() -> Result<OAuth, BoxError> {
    let context = env::var("MCP_CONFORMANCE_CONTEXT").unwrap_or("{}".into());
    let context: Value = serde_json::from_str(&context)?;
    let document = "https://conformance-test.local/client-metadata.json";
    let mut oauth = OAuth::new().client_metadata_url(document);
    if let [Some(id), Some(secret)] = ["client_id", "client_secret"].map(|it| context[it].as_str())
    {
        oauth = oauth.client_id(id).client_secret(secret);
    }
    let is_for_machine = context["name"].as_str().is_some_and(|it| it.contains("credentials"));
    Ok(if is_for_machine { oauth.client_credentials() } else { oauth })
}

async fn call_each_tool(servers: &Servers) -> Result<(), BoxError> {
    if let Some(warning) = servers.warnings().next() {
        return Err(warning.into());
    }
    let run = TestRun::default();
    for tool in servers.tools() {
        let output = run.call(tool, json!({"a": 2, "b": 3})).await;
        println!("{}", output.map_err(|error| error.to_string())?.text());
    }
    Ok(())
}

async fn log_in(server: &Server) -> Result<(), BoxError> {
    let login = server.login().await?;
    let mut curl = tokio::process::Command::new("curl");
    let _browser = curl.args(["-sL", "--noproxy", "*", login.url()]).kill_on_drop(true).spawn()?;
    Ok(login.wait().await?)
}
