//! A coding agent's MCP servers. The builder's methods are here, and `selection` works out which
//! servers start.
//!
//! All of them start in `build`, a subagent's own too, so that their tools are known before the
//! first request. The price is a process even for a server that no run calls.

pub(crate) mod selection;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use harness_tools::mcp::{Server, TokenStore};

use selection::SelectedServers;

use crate::project_config::ProjectConfig;
use crate::settings::JsonSource;
use crate::subagents::SubagentServerTools;
use crate::{CodingAgent, Error};

/// The MCP servers that an agent would start, to list them or log in to them.
#[derive(Clone, Debug)]
pub struct ConfiguredServers {
    servers: Vec<Server>,
    warnings: Vec<String>,
}

impl ConfiguredServers {
    /// In the order of their names. A subagent's own are among them, where the name is free.
    pub fn servers(&self) -> &[Server] {
        &self.servers
    }

    /// What is wrong with the configuration, or withheld for want of trust.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

/// MCP servers, beside those of the project's files. These need the `mcp` feature.
///
/// They start in [`build`](Self::build), and the loop has them as a
/// [`Servers`](harness_tools::mcp::Servers) value.
impl CodingAgent {
    /// Adds a server, in place of any other of its name.
    pub fn mcp_server(mut self, server: Server) -> Self {
        self.servers.servers.push(server);
        self
    }

    /// Adds the servers of a file in the format of `.mcp.json`, which is trusted. A relative path
    /// starts from the project's folder.
    pub fn mcp_file(mut self, file: impl Into<PathBuf>) -> Self {
        self.servers.files.push(JsonSource::File(file.into()));
        self
    }

    /// The same, from JSON text.
    pub fn mcp_json(mut self, json: impl Into<String>) -> Self {
        self.servers.files.push(JsonSource::Json(json.into()));
        self
    }

    /// Sets where logins to servers are kept, in place of files under the [home](Self::home).
    pub fn mcp_tokens(mut self, store: impl TokenStore) -> Self {
        self.servers.tokens = Some(Arc::new(store));
        self
    }

    /// Reads the configuration as [`build`](Self::build) does, but starts nothing and needs no model.
    pub async fn configured_servers(self) -> Result<ConfiguredServers, Error> {
        let folder = self.folder.clone();
        let read = tokio::task::spawn_blocking(|| self.read_servers()).await;
        read.map_err(|error| Error::folder(folder)(error.into()))?
    }

    fn read_servers(mut self) -> Result<ConfiguredServers, Error> {
        let ProjectConfig { runs_in, project, mut settings, .. } = self.read_project()?;
        let project = project.as_ref();
        let (policy, _) = self.access.assemble(&settings, &runs_in, project, false)?;
        let SelectedServers { shared, of_subagents, .. } = self.servers.choose(
            &mut settings,
            &runs_in,
            project,
            &policy,
            SubagentServerTools::default(),
        )?;
        let all = of_subagents.into_values().flatten().chain(shared);
        let by_name = BTreeMap::from_iter(all.map(|server| (server.name().to_owned(), server)));
        Ok(ConfiguredServers {
            servers: by_name.into_values().collect(),
            warnings: settings.warnings,
        })
    }
}
