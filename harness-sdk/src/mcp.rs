//! Which MCP servers a coding agent starts.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures::future::{join, join_all};
use harness_tools::__private::{disabled, renamed, start_within, tool_prefix, with_defaults};
use harness_tools::ask::AskUserQuestion;
use harness_tools::mcp::{Server, Servers, TokenFiles, TokenStore};
use serde_json::Value;

use crate::access::Policy;
use crate::builder::Step;
use crate::settings::{Given, Origin, ServerFile, Settings};
use crate::subagents::OwnTools;
use crate::toolbox::Toolbox;
use crate::{CodingAgent, Error, Project};

#[derive(Default)]
pub(crate) struct GivenServers {
    files: Vec<Given>,
    servers: Vec<Server>,
    /// A run's limit, which no start outlasts.
    pub(crate) max_time: Option<Duration>,
    tokens: Option<Arc<dyn TokenStore>>,
    pub(crate) asking: Option<AskUserQuestion>,
}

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
/// They start in [`build`](Self::build), and the loop has them as a [`Servers`] value.
impl CodingAgent {
    /// Adds a server, in place of any other of its name.
    pub fn mcp_server(mut self, server: Server) -> Self {
        self.servers.servers.push(server);
        self
    }

    /// Adds the servers of a file in the format of `.mcp.json`, which is trusted. A relative path
    /// starts from the project's folder.
    pub fn mcp_file(mut self, file: impl Into<PathBuf>) -> Self {
        self.servers.files.push(Given::File(file.into()));
        self
    }

    /// The same, from JSON text.
    pub fn mcp_json(mut self, json: impl Into<String>) -> Self {
        self.servers.files.push(Given::Json(json.into()));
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
        let (folder, runs_in) = self.find_folder()?;
        let project =
            self.home.as_ref().map(|home| Project::at(folder.clone(), home)).transpose()?;
        let project = project.as_ref();
        let remembered = project.and_then(Project::trusted_fingerprint);
        let mut settings = self.sources.read(&folder, remembered.as_deref())?;
        self.add_workspace_settings(&folder, &mut settings)?;
        // Plugins and subagents bring servers too.
        self.load_knowledge(&folder, project, &mut settings)?;
        let (policy, _) = self.access.assemble(&settings, &runs_in, project, false)?;
        let Chosen { shared, own, .. } =
            self.servers.choose(&mut settings, &runs_in, project, &policy, OwnTools::default())?;
        let all = own.into_values().flatten().chain(shared);
        let by_name = BTreeMap::from_iter(all.map(|server| (server.name().to_owned(), server)));
        Ok(ConfiguredServers {
            servers: by_name.into_values().collect(),
            warnings: settings.warnings,
        })
    }
}

/// Servers that are yet to start, weakest first.
pub(crate) struct Chosen {
    shared: Vec<Server>,
    /// By the subagent whose own they are.
    own: BTreeMap<String, Vec<Server>>,
    own_tools: OwnTools,
}

impl GivenServers {
    /// Adds to the warnings of `settings`.
    pub(crate) fn choose(
        self,
        settings: &mut Settings,
        folder: &Path,
        project: Option<&Project>,
        policy: &Policy,
        own_tools: OwnTools,
    ) -> Result<Chosen, Error> {
        let (mut servers, mut warnings) = (Vec::new(), Vec::new());
        let reader = Reader { settings, folder };
        let mut own = BTreeMap::new();
        for file in &settings.server_files {
            match (reader.of_file(file), &file.origin) {
                (Ok(found), Origin::Subagent(name, _)) => _ = own.insert(name.clone(), found),
                (Ok(found), _) => servers.extend(found),
                (Err(error), _) => warnings.push(error.to_string()),
            }
        }
        for given in &self.files {
            let (path, json) = given.json(folder)?;
            servers.extend(reader.parse(&json, &path, None, None)?);
        }
        servers.extend(self.servers);

        let runner = settings.runner();
        settings.warnings.append(&mut warnings);
        let in_files = |project: &Project| Arc::new(TokenFiles::new(project.tokens_folder())) as _;
        let tokens = self.tokens.or_else(|| project.map(in_files));
        let finish = |server: Server| {
            // No tool has this name, so only a rule for the whole server covers it.
            let is_denied = policy.hides(&format!("{}?", tool_prefix(&server)));
            let server = with_defaults(server, tokens.clone(), self.asking.clone());
            let server = server.dir(folder).runner(runner.clone());
            let server = self.max_time.into_iter().fold(server, start_within);
            if is_denied { disabled(server, "a deny rule covers it") } else { server }
        };
        let finish_all = |servers: Vec<Server>| servers.into_iter().map(&finish).collect();
        let own = own.into_iter().map(|(name, servers)| (name, finish_all(servers))).collect();
        Ok(Chosen { shared: finish_all(servers), own, own_tools })
    }
}

impl Chosen {
    /// Gives the step that attaches them to the loop.
    pub(crate) async fn start(self, toolbox: &mut Toolbox, warnings: &mut Vec<String>) -> Step {
        let has_shared = !self.shared.is_empty();
        let connect = async |(name, servers)| (name, Servers::connect(servers).await);
        let own = join_all(self.own.into_iter().map(connect));
        let (servers, own) = join(Servers::connect(self.shared), own).await;
        warnings.extend(own.iter().flat_map(|(_, own)| own.warnings()).map(Into::into));
        self.own_tools
            .get_or_init(|| own.into_iter().map(|(name, own)| (name, own.tools())).collect());
        if !has_shared {
            return Box::new(|builder| builder);
        }
        servers.tools().into_iter().for_each(|tool| toolbox.add_default(tool));
        Box::new(|builder| builder.value(servers.clone()).hook(servers))
    }
}

struct Reader<'a> {
    settings: &'a Settings,
    folder: &'a Path,
}

impl Reader<'_> {
    fn of_file(
        &self,
        ServerFile { path, json, origin }: &ServerFile,
    ) -> Result<Vec<Server>, Error> {
        let (root, data) = match origin {
            Origin::Plugin(plugin, data) => (Some(&*plugin.root), data.as_deref()),
            Origin::Subagent(_, root) => (root.as_deref(), None),
            _ => (None, None),
        };
        let place = |server: Server| match origin {
            Origin::Plugin(plugin, _) => {
                let name = format!("plugin:{}:{}", plugin.name, server.name());
                renamed(server, name)
            }
            Origin::Project if !self.is_wanted(server.name()) => {
                disabled(server, "the settings leave it out")
            }
            _ => server,
        };
        Ok(self.parse(json, path, root, data)?.into_iter().map(place).collect())
    }

    fn parse(
        &self,
        json: &Value,
        path: &Path,
        plugin: Option<&Path>,
        data: Option<&Path>,
    ) -> Result<Vec<Server>, Error> {
        let shown = |folder: &Path| folder.to_string_lossy().into_owned();
        let variable = |name: &str| match name {
            "CLAUDE_PROJECT_DIR" | "CODEBUDDY_PROJECT_DIR" => Some(shown(self.folder)),
            "CLAUDE_PLUGIN_ROOT" | "CODEBUDDY_PLUGIN_ROOT" => plugin.map(shown),
            "CLAUDE_PLUGIN_DATA" | "CODEBUDDY_PLUGIN_DATA" => {
                data.filter(|folder| std::fs::create_dir_all(folder).is_ok()).map(shown)
            }
            _ => self.variable(name),
        };
        let servers = Server::from_json(json, variable)
            .map_err(|error| Error::settings(path, error.to_string()))?;
        let (start, call) = (self.time("MCP_TIMEOUT")?, self.time("MCP_TOOL_TIMEOUT")?);
        let timed = |server| {
            call.into_iter()
                .fold(start.into_iter().fold(server, Server::start_time), Server::call_time)
        };
        Ok(servers.into_iter().map(timed).collect())
    }

    fn variable(&self, name: &str) -> Option<String> {
        let set = self.settings.env().filter(|(known, _)| known == name).last();
        set.map(|(_, value)| value.clone()).or_else(|| std::env::var(name).ok())
    }

    fn time(&self, name: &str) -> Result<Option<Duration>, Error> {
        let parse = |text: String| text.trim().parse().map(Duration::from_millis);
        let time = self.variable(name).filter(|text| !text.is_empty()).map(parse).transpose();
        time.map_err(|_| Error::settings(name, "must be a whole number of milliseconds"))
    }

    fn is_wanted(&self, name: &str) -> bool {
        let choices = || self.settings.all().map(|layer| &layer.servers);
        let lists = |names: &[String]| names.iter().any(|listed| listed == name);
        let is_enabled = choices().rev().find_map(|choice| choice.enables_all) == Some(true)
            || choices().all(|choice| choice.enabled.is_empty())
            || choices().any(|choice| lists(&choice.enabled));
        is_enabled && !choices().any(|choice| lists(&choice.disabled))
    }
}
