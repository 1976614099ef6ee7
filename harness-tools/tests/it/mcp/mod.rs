//! The MCP client, against real processes and loopback servers.

mod config;
mod everything;
mod failures;
mod http;
mod oauth;
mod offers;
mod questions;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use harness_core::model::Reply;
use harness_core::testing::ScriptedModel;
use harness_core::{AllowAll, AnyTool, EventKind, Loop, LoopBuilder, Outcome, Tool};
use harness_tools::mcp::{Server, Servers};
use serde_json::{Value, json};

use crate::support::Project;

const FAKE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/mcp/server.py");

fn fake(project: &Project, name: &str, options: Value) -> Server {
    Server::stdio(name, "python3", [FAKE, &options.to_string()]).dir(project.root())
}

/// One server named `s`.
async fn connect(options: Value) -> (Project, Servers) {
    let project = Project::new();
    let servers = Servers::connect([fake(&project, "s", options)]).await;
    (project, servers)
}

fn names(servers: &Servers) -> Vec<String> {
    servers.tools().iter().map(|tool| tool.name().to_owned()).collect()
}

fn tool(servers: &Servers, name: &str) -> AnyTool {
    let found = servers.tools().into_iter().find(|tool| tool.name() == format!("mcp__s__{name}"));
    found.unwrap_or_else(|| panic!("no {name} in {servers:?}"))
}

fn warnings(servers: &Servers) -> String {
    servers.warnings().collect::<Vec<_>>().join("\n")
}

fn has_received(project: &Project, text: &str) -> bool {
    std::fs::read_to_string(project.path("received")).is_ok_and(|all| all.contains(text))
}

/// A loop whose model calls these tools of `s` in turn.
fn calling<const N: usize>(servers: &Servers, calls: [(&str, Value); N]) -> LoopBuilder {
    let calls = calls.map(|(name, input)| Reply::call(format!("mcp__s__{name}"), input));
    let model = ScriptedModel::new(calls).then(Reply::text("done"));
    Loop::builder(model, AllowAll).tools(servers.tools()).hook(servers.clone())
}

/// How a run ended, and its warnings.
async fn run(agent: LoopBuilder, prompt: &str) -> (Outcome, String) {
    let (mut run, mut warnings) = (agent.build().unwrap().run(prompt), String::new());
    while let Some(event) = run.next().await {
        if let EventKind::Warning { message, .. } = event.kind {
            warnings += &format!("{message}\n");
        }
    }
    (run.await.unwrap_or_else(|error| error.into_outcome()), warnings)
}

fn results(outcome: &Outcome) -> Vec<String> {
    outcome.messages().iter().filter_map(|message| Some(message.result()?.text())).collect()
}

/// A process that listens on loopback, and prints its port first.
struct LoopbackServer {
    child: Child,
    port: u16,
}

impl LoopbackServer {
    fn start(command: &mut Command) -> Self {
        let command = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let (mut child, mut port) = (command.spawn().unwrap(), String::new());
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut port).unwrap();
        Self { child, port: port.trim().parse().unwrap() }
    }

    fn fake(project: &Project, mut options: Value) -> Self {
        options["http"] = json!(true);
        let mut python = Command::new("python3");
        Self::start(python.args([FAKE, &options.to_string()]).current_dir(project.root()))
    }

    fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}/{path}", self.port)
    }
}

impl Drop for LoopbackServer {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}
