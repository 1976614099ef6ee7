//! Chooses the servers to start from the settings, the plugins and the builder, and starts them.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{join, join_all};
use harness_tools::__private::{disabled, renamed, start_within, tool_prefix, with_defaults};
use harness_tools::ask::AskUserQuestion;
use harness_tools::mcp::{Server, Servers, TokenFiles, TokenStore};
use serde_json::Value;

use crate::access::Policy;
use crate::settings::{JsonSource, Origin, ServerFile, Settings};
use crate::subagents::SubagentServerTools;
use crate::toolbox::Toolbox;
use crate::{Error, Project};

/// What the builder was told of servers.
#[derive(Default)]
pub(crate) struct ServerOptions {
    pub(super) files: Vec<JsonSource>,
    pub(super) servers: Vec<Server>,
    /// A run's limit, which no start outlasts.
    pub(crate) max_time: Option<Duration>,
    pub(super) tokens: Option<Arc<dyn TokenStore>>,
    pub(crate) question_tool: Option<AskUserQuestion>,
}

/// Servers that are yet to start, weakest first.
pub(crate) struct SelectedServers {
    pub(super) shared: Vec<Server>,
    /// By the subagent whose own they are.
    pub(super) of_subagents: BTreeMap<String, Vec<Server>>,
    subagent_tools: SubagentServerTools,
}

impl ServerOptions {
    /// Adds to the warnings of `settings`.
    pub(crate) fn choose(
        self,
        settings: &mut Settings,
        folder: &Path,
        project: Option<&Project>,
        policy: &Policy,
        subagent_tools: SubagentServerTools,
    ) -> Result<SelectedServers, Error> {
        let (mut servers, mut warnings) = (Vec::new(), Vec::new());
        let reader = ServerReader { settings, folder };
        let mut of_subagents = BTreeMap::new();
        for file in &settings.server_files {
            match (reader.of_file(file), &file.origin) {
                (Ok(found), Origin::Subagent(name, _)) => {
                    _ = of_subagents.insert(name.clone(), found)
                }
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
            let server = with_defaults(server, tokens.clone(), self.question_tool.clone());
            let server = server.dir(folder).runner(runner.clone());
            let server = self.max_time.into_iter().fold(server, start_within);
            if is_denied { disabled(server, "a deny rule covers it") } else { server }
        };
        let finish_all = |servers: Vec<Server>| servers.into_iter().map(&finish).collect();
        let of_subagents =
            of_subagents.into_iter().map(|(name, servers)| (name, finish_all(servers))).collect();
        Ok(SelectedServers { shared: finish_all(servers), of_subagents, subagent_tools })
    }
}

impl SelectedServers {
    /// Starts them all, and gives those that the agent itself uses, if there are any.
    pub(crate) async fn start(
        self,
        toolbox: &mut Toolbox,
        warnings: &mut Vec<String>,
    ) -> Option<Servers> {
        let has_shared = !self.shared.is_empty();
        let connect = async |(name, servers)| (name, Servers::connect(servers).await);
        let of_subagents = join_all(self.of_subagents.into_iter().map(connect));
        let (servers, of_subagents) = join(Servers::connect(self.shared), of_subagents).await;
        warnings.extend(
            of_subagents
                .iter()
                .flat_map(|(_, of_subagents)| of_subagents.warnings())
                .map(Into::into),
        );
        self.subagent_tools.get_or_init(|| {
            of_subagents
                .into_iter()
                .map(|(name, of_subagents)| (name, of_subagents.tools()))
                .collect()
        });
        if !has_shared {
            return None;
        }
        servers.tools().into_iter().for_each(|tool| toolbox.add_default(tool));
        Some(servers)
    }
}

struct ServerReader<'a> {
    settings: &'a Settings,
    folder: &'a Path,
}

impl ServerReader<'_> {
    fn of_file(
        &self,
        ServerFile { path, json, origin }: &ServerFile,
    ) -> Result<Vec<Server>, Error> {
        let (root, data) = match origin {
            Origin::Plugin(plugin, data) => (Some(&*plugin.root), data.as_deref()),
            Origin::Subagent(_, root) => (root.as_deref(), None),
            _ => (None, None),
        };
        let apply_origin = |server: Server| match origin {
            Origin::Plugin(plugin, _) => {
                let name = format!("plugin:{}:{}", plugin.name, server.name());
                renamed(server, name)
            }
            Origin::Project if !self.is_wanted(server.name()) => {
                disabled(server, "the settings leave it out")
            }
            _ => server,
        };
        Ok(self.parse(json, path, root, data)?.into_iter().map(apply_origin).collect())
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
