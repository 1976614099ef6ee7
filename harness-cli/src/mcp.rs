//! `harness mcp`.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use clap::{Args, Subcommand};
use harness_sdk::tools::mcp::{Login, Server, Servers, Status};
use harness_sdk::{ConfiguredServers, Project};
use serde_json::json;

use crate::agent;
use crate::args::{AccessArgs, RunArgs};
use crate::problem::Problem;
use crate::terminal::{note, one_line, print};

#[derive(Args)]
pub(crate) struct McpArgs {
    #[command(subcommand)]
    action: Action,
    /// More MCP servers: a file in the format of .mcp.json, or JSON text; repeatable
    #[arg(long, value_name = "FILE", global = true)]
    mcp_config: Vec<String>,
    /// Load the plugin in this folder; repeatable
    #[arg(long, value_name = "DIR", global = true)]
    plugin_dir: Vec<PathBuf>,
    /// Use this project's servers, even if it is not trusted
    #[arg(long, global = true)]
    trust: bool,
}

#[derive(Subcommand)]
enum Action {
    /// Log in to a remote server, in a browser
    Login {
        /// The server
        name: String,
        /// Only print the page's address
        #[arg(long)]
        no_browser: bool,
    },
    /// Forget the login to a server
    Logout {
        /// The server
        name: String,
    },
    /// Start each server, and show how it is doing
    List {
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
}

/// `defaults` are the flags of a run that was given none.
pub(crate) async fn run(
    args: McpArgs,
    defaults: RunArgs,
    project: &Project,
    home: &Path,
) -> Result<(), Problem> {
    let McpArgs { action, mcp_config, plugin_dir, trust } = args;
    let access = AccessArgs { mcp_config, plugin_dir, trust, ..defaults.access };
    let run = RunArgs { access, ..defaults };
    let configured = agent::describe(&run, project, home)?.configured_servers().await?;
    configured.warnings().iter().for_each(|warning| note(&format!("warning: {warning}")));
    match action {
        Action::Login { name, no_browser } => log_in(named(&configured, &name)?, no_browser).await,
        Action::Logout { name } => {
            match named(&configured, &name)?.logout().await.map_err(Problem::failure)? {
                true => print(&format!("logged out of {name}"))?,
                false => note(&format!("there was no login to {name}")),
            }
            Ok(())
        }
        Action::List { json } => list(&configured, json).await,
    }
}

fn named<'a>(configured: &'a ConfiguredServers, name: &str) -> Result<&'a Server, Problem> {
    let all = configured.servers();
    all.iter().find(|server| server.name() == name).ok_or_else(|| {
        let known = Vec::from_iter(all.iter().map(Server::name)).join(", ");
        let known = if known.is_empty() { "none" } else { &known };
        Problem::misuse(format!(
            "no MCP server is named {name:?} (known: {known}). A project's servers need \
             `harness trust`, and those of another file need --mcp-config"
        ))
    })
}

async fn log_in(server: &Server, no_browser: bool) -> Result<(), Problem> {
    let login = server.login().await.map_err(Problem::failure)?;
    note(&format!("to log in to {}, open this page:", server.name()));
    print(login.url())?;
    if !no_browser {
        open_browser(login.url());
    }
    note("if the browser is on another machine, paste here the address at which it ends");
    let finished = tokio::select! {
        finished = login.wait() => finished,
        Some(url) = pasted(&login) => login.finish(&url).await,
    };
    finished.map_err(Problem::failure)?;
    Ok(print(&format!("logged in to {}", server.name()))?)
}

/// With no terminal there may be nobody to see a browser, so only `BROWSER` opens one then.
fn open_browser(url: &str) {
    let usual = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    let chosen = std::env::var("BROWSER").ok().filter(|program| !program.is_empty());
    let Some(program) = chosen.or_else(|| io::stdin().is_terminal().then(|| usual.into())) else {
        return;
    };
    let mut browser = Command::new(&program);
    browser.arg(url).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    match browser.spawn() {
        Ok(mut child) => drop(std::thread::spawn(move || child.wait())),
        Err(error) => note(&format!("cannot start {program} ({error}), so open it yourself")),
    }
}

/// The first line of standard input that belongs to the login.
async fn pasted(login: &Login) -> Option<String> {
    let (sender, mut lines) = tokio::sync::mpsc::channel(1);
    // A thread of its own, since nothing may wait for this read at the exit.
    std::thread::spawn(move || {
        io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.blocking_send(line))
    });
    loop {
        match lines.recv().await?.trim() {
            "" => {}
            url if login.awaits(url) => return Some(url.into()),
            _ => note("that is not the address; it starts with http:// and has state= in it"),
        }
    }
}

async fn list(configured: &ConfiguredServers, as_json: bool) -> Result<(), Problem> {
    let servers = Servers::connect(configured.servers().to_vec()).await;
    let statuses = servers.statuses();
    servers.close().await;
    let is_shown = |warning: &str| {
        let mut problems = statuses.iter().flat_map(|status| &status.problem);
        problems.any(|problem| warning.ends_with(problem))
    };
    for warning in servers.warnings().filter(|warning| !is_shown(warning)) {
        note(&format!("warning: {warning}"));
    }
    if as_json {
        let row = |it: &Status| {
            json!({"name": it.name, "status": it.state.to_string(), "tools": it.tools,
                   "needs_login": it.needs_login, "problem": it.problem})
        };
        return Ok(print(&json!(Vec::from_iter(statuses.iter().map(row))).to_string())?);
    }
    if statuses.is_empty() {
        note("no MCP server is configured");
    }
    for Status { name, state, problem, tools, needs_login, .. } in statuses {
        let state = if needs_login { "needs login".into() } else { state.to_string() };
        let plural = if tools == 1 { "" } else { "s" };
        let detail = problem.unwrap_or_else(|| format!("{tools} tool{plural}"));
        print(&format!("{}: {state} ({detail})", one_line(&name, 200)))?;
    }
    Ok(())
}
