//! The format of `.mcp.json`.

use serde_json::{Map, Value};

use super::OAuth;
use super::server::{Address, Server};

/// JSON that does not list servers.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(r#"does not list servers; write {{"mcpServers": {{"name": {{"command": "program"}}}}}}"#)]
#[non_exhaustive]
pub struct ConfigError;

impl Server {
    /// The servers of an `.mcp.json`, with or without the `mcpServers` around them. `variable` gives
    /// the value of each `${NAME}`.
    ///
    /// A malformed entry costs only itself: it becomes a server that fails to start, and says why.
    ///
    /// ```
    /// # use harness_tools::mcp::Server;
    /// let json = serde_json::json!({"mcpServers": {"db": {"command": "${DB_SERVER:-db-server}"}}});
    /// let servers = Server::from_json(&json, |name| std::env::var(name).ok())?;
    /// assert_eq!(servers[0].name(), "db");
    /// # Ok::<(), harness_tools::mcp::ConfigError>(())
    /// ```
    pub fn from_json(
        json: &Value,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Vec<Self>, ConfigError> {
        // VS Code calls them `servers`.
        let theirs = json.get("servers").filter(|servers| !is_entry(servers));
        let entries = json.get("mcpServers").or(theirs).unwrap_or(json);
        let entries = entries.as_object().filter(|_| !is_entry(entries)).ok_or(ConfigError)?;
        let server = |(name, entry): (&String, &Value)| {
            let mut reader =
                EntryReader { entry, variable: &variable, variable_values: vec![], unset: vec![] };
            let mut server = reader
                .server(name)
                .unwrap_or_else(|problem| Self::new(name.clone(), Address::Unusable(problem)));
            let warning = |name| format!("uses ${{{name}}}, which is not set and is left as it is");
            server.config_warnings.extend(reader.unset.into_iter().map(warning));
            server.variable_values = reader.variable_values;
            server.disabled = (entry["disabled"] == true).then(|| "its entry says so".into());
            server
        };
        Ok(entries.iter().filter(|(name, _)| !name.starts_with('$')).map(server).collect())
    }
}

fn is_entry(json: &Value) -> bool {
    json["command"].is_string() || json["url"].is_string()
}

/// Its problems name fields and never their values, which may be keys.
struct EntryReader<'a> {
    entry: &'a Value,
    variable: &'a dyn Fn(&str) -> Option<String>,
    variable_values: Vec<String>,
    unset: Vec<String>,
}

impl EntryReader<'_> {
    fn server(&mut self, name: &str) -> Result<Server, String> {
        let entry = self.entry;
        let has_only_url = entry["command"].is_null() && !entry["url"].is_null();
        let kind = entry["type"].as_str().unwrap_or(if has_only_url { "http" } else { "stdio" });
        match kind {
            "stdio" => {
                let program = self.text(&entry["command"], "command")?;
                let args = match &entry["args"] {
                    Value::Null => &[][..],
                    args => args.as_array().ok_or("its args must be a list")?,
                };
                let args: Result<Vec<_>, _> =
                    args.iter().map(|arg| self.text(arg, "every argument")).collect();
                let mut server = Server::stdio(name, program, args?);
                server.env = self.pairs("env")?;
                if !entry["cwd"].is_null() {
                    server.dir = self.text(&entry["cwd"], "cwd")?.into();
                }
                Ok(server)
            }
            "http" | "streamable-http" | "streamableHttp" => {
                let mut server = Server::http(name, self.text(&entry["url"], "url")?);
                server.headers = self.pairs("headers")?;
                server.oauth = self.oauth(&mut server.config_warnings)?;
                Ok(server)
            }
            kind => Err(format!("its type {kind:?} is not supported; use stdio or http")),
        }
    }

    fn oauth(&mut self, config_warnings: &mut Vec<String>) -> Result<OAuth, String> {
        let (mut oauth, settings) = (OAuth::new(), &self.entry["oauth"]);
        if !settings.is_null() && !settings.is_object() {
            config_warnings.push("has an oauth that is not an object, and is not used".into());
        }
        for (name, value) in settings.as_object().into_iter().flatten().filter(|it| !it.1.is_null())
        {
            let mut text = |value| self.text(value, &format!("oauth.{name}"));
            oauth = match name.as_str() {
                "clientId" => oauth.client_id(text(value)?),
                "clientSecret" => oauth.client_secret(text(value)?),
                "clientMetadataUrl" => oauth.client_metadata_url(text(value)?),
                "callbackPort" => {
                    let port = text(value)?.parse();
                    oauth.callback_port(port.map_err(|_| "its oauth.callbackPort is not a port")?)
                }
                "scopes" => {
                    let all = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
                    let all = all.iter().map(text).collect::<Result<Vec<_>, _>>()?;
                    oauth.scopes(all.iter().flat_map(|scopes| scopes.split_whitespace()))
                }
                "grantType" => match text(value)?.as_str() {
                    "authorization_code" => oauth,
                    "client_credentials" => oauth.client_credentials(),
                    _ => {
                        let known = "authorization_code or client_credentials";
                        return Err(format!("its oauth.grantType must be {known}"));
                    }
                },
                _ => {
                    config_warnings
                        .push(format!("has an oauth.{name}, which is not known or used"));
                    oauth
                }
            };
        }
        Ok(oauth)
    }

    fn pairs(&mut self, field: &str) -> Result<Vec<(String, String)>, String> {
        let pairs = match &self.entry[field] {
            Value::Null => &Map::new(),
            pairs => pairs.as_object().ok_or_else(|| format!("its {field} must be an object"))?,
        };
        let pair = |(name, value): (&String, &Value)| {
            Ok((name.clone(), self.text(value, &format!("{field}.{name}"))?))
        };
        pairs.iter().map(pair).collect()
    }

    fn text(&mut self, value: &Value, field: &str) -> Result<String, String> {
        match value {
            Value::String(text) => Ok(self.expand(text)),
            Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
            _ => Err(format!("its entry needs a string for {field}")),
        }
    }

    /// Fills in `${NAME}` and `${NAME:-default}`.
    fn expand(&mut self, mut rest: &str) -> String {
        let mut text = String::new();
        while let Some((before, after)) = rest.split_once("${")
            && let Some((inside, after)) = after.split_once('}')
        {
            let (name, default) =
                inside.split_once(":-").map_or((inside, None), |(name, text)| (name, Some(text)));
            let value =
                (self.variable)(name).filter(|value| default.is_none() || !value.is_empty());
            text += before;
            match (value, default) {
                (Some(value), _) => {
                    text += &value;
                    self.variable_values.push(value);
                }
                (None, Some(default)) => text += default,
                (None, None) => {
                    text += &format!("${{{name}}}");
                    self.unset.push(name.into());
                }
            }
            rest = after;
        }
        text + rest
    }
}
