//! Reads what an editor sends: where a session is, and a prompt.

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use harness_core::message::{Block, Document, DocumentError, Image, Role};
use harness_core::{BoxError, Message};
use harness_sdk::tools::mcp::Server;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::calls::fenced;
use super::peer::RpcError;

pub(super) fn field<T: DeserializeOwned>(of: &Value, name: &str) -> Result<T, RpcError> {
    T::deserialize(&of[name]).map_err(|error| match of[name] {
        Value::Null => RpcError::invalid(format!("{name} is missing")),
        _ => RpcError::invalid(format!("{name} cannot be read: {error}")),
    })
}

fn list<T: DeserializeOwned>(of: &Value, name: &str) -> Result<Vec<T>, RpcError> {
    field::<Option<_>>(of, name).map(Option::unwrap_or_default)
}

/// What the editor gives a session.
pub(super) struct SessionPlace {
    pub(super) folder: PathBuf,
    pub(super) more_folders: Vec<PathBuf>,
    pub(super) servers: Vec<Server>,
}

impl SessionPlace {
    pub(super) fn of(params: &Value) -> Result<Self, RpcError> {
        let folder: PathBuf = field(params, "cwd")?;
        let more_folders: Vec<PathBuf> = list(params, "additionalDirectories")?;
        if let Some(relative) = more_folders.iter().chain([&folder]).find(|it| it.is_relative()) {
            return Err(RpcError::invalid(format!("{relative:?} is not an absolute path")));
        }
        let servers = list(params, "mcpServers")?.iter().map(server).collect::<Result<_, _>>()?;
        Ok(Self { folder, more_folders, servers })
    }
}

#[derive(Deserialize)]
struct Pair {
    name: String,
    value: String,
}

fn server(entry: &Value) -> Result<Server, RpcError> {
    let name: String = field(entry, "name")?;
    // The values may be keys, so the problem does not quote them.
    let pairs = |of: &str| {
        let problem = |_| RpcError::invalid(format!("{of} of {name} must list names and values"));
        list::<Pair>(entry, of).map(Vec::into_iter).map_err(problem)
    };
    match entry["type"].as_str().unwrap_or("stdio") {
        "stdio" => {
            let (program, args) =
                (field::<String>(entry, "command")?, list::<String>(entry, "args")?);
            let server = Server::stdio(&name, program, args);
            Ok(pairs("env")?.fold(server, |server, it| server.env(it.name, it.value)))
        }
        "http" => {
            let server = Server::http(&name, field::<String>(entry, "url")?);
            Ok(pairs("headers")?.fold(server, |server, it| server.header(it.name, it.value)))
        }
        kind => Err(RpcError::invalid(format!(
            "the MCP server {name} has the type {kind:?}; use stdio or http"
        ))),
    }
}

/// A link to a file becomes `@path`, which an interactive agent attaches by its own rules. Text
/// that the editor attached follows the person's words in a fence, where no `@` names a file.
pub(super) fn prompt(params: &Value, root: &Path) -> Result<Message, RpcError> {
    let (mut words, mut attached, mut files) = (String::new(), String::new(), Vec::new());
    let mut was_text = false;
    for block in field::<Vec<Value>>(params, "prompt")? {
        let (kind, resource) = (field::<String>(&block, "type")?, &block["resource"]);
        let more = match kind.as_str() {
            "text" => field(&block, "text")?,
            "resource_link" => name(&field::<String>(&block, "uri")?, root, true),
            "resource" if resource["text"].is_string() => {
                let name = name(&field::<String>(resource, "uri")?, root, false);
                attached +=
                    &format!("\n\n{name}:\n{}", fenced(&field::<String>(resource, "text")?));
                name
            }
            "resource" => {
                let name = name(&field::<String>(resource, "uri")?, root, false);
                files.push(file(name.trim_matches('`'), &field::<String>(resource, "blob")?)?);
                name
            }
            "image" => {
                files.push(file("an image", &field::<String>(&block, "data")?)?);
                continue;
            }
            _ => return Err(RpcError::invalid(format!("a prompt cannot hold {kind}"))),
        };
        // Editors cut a line at each mention, but other clients give blocks that stand alone.
        let is_after_text = std::mem::replace(&mut was_text, kind == "text");
        if words.ends_with(|c: char| !c.is_whitespace()) && !more.starts_with(char::is_whitespace) {
            words.push(if is_after_text && was_text { '\n' } else { ' ' });
        }
        words += &more;
    }
    let text = Some(words + &attached).filter(|text| !text.trim().is_empty());
    if text.is_none() && files.is_empty() {
        return Err(RpcError::invalid("the prompt is empty"));
    }
    Ok(Message::new(Role::User, text.map(Block::text).into_iter().chain(files)))
}

/// A PDF or an image.
fn file(name: &str, base64: &str) -> Result<Block, RpcError> {
    let read = || -> Result<Block, BoxError> {
        let bytes = BASE64_STANDARD.decode(base64)?;
        match Document::from_pdf(name, &bytes) {
            Err(DocumentError::UnknownFormat) => Ok(Image::from_bytes(&bytes)?.into()),
            pdf => Ok(pdf?.into()),
        }
    };
    read().map_err(|why| RpcError::invalid(format!("{name} cannot be attached: {why}")))
}

/// A file by its path, with the lines that are meant. Anything else keeps its URI.
fn name(uri: &str, root: &Path, is_to_attach: bool) -> String {
    let url = Url::parse(uri).ok().filter(|url| url.scheme() == "file");
    let Some((Ok(path), lines)) = url.as_ref().map(|url| (url.to_file_path(), url.fragment()))
    else {
        return uri.into();
    };
    let near = path.strip_prefix(root).ok().filter(|near| *near != Path::new(""));
    let path = near.unwrap_or(&path).to_string_lossy();
    let lines = lines.map(|lines| format!("#{lines}")).unwrap_or_default();
    match is_to_attach {
        true => format!("@{}{lines}", path.replace(' ', "\\ ")),
        false => format!("`{path}{lines}`"),
    }
}
