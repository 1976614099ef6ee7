//! What one server offers. It is read once, since a change of tools would break the prefix.

use std::collections::BTreeMap;
use std::sync::Arc;

use harness_core::AnyTool;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::connection::Connection;
use super::link::Link;
use super::pages::list_all;
use super::prompt::Prompt;
use super::{names, tools};

pub(super) struct Catalogue {
    pub(super) link: Arc<Link>,
    pub(super) tools: Vec<AnyTool>,
    pub(super) prompts: Vec<Prompt>,
    pub(super) warnings: Vec<String>,
}

impl Catalogue {
    pub(super) async fn read(link: Arc<Link>) -> Self {
        let deadline = Instant::now() + link.server.start_time;
        let (mut tools, mut prompts) = (Vec::new(), Vec::new());
        if let Some(connection) = link.start(deadline).await
            && let Some(info) = connection.info()
        {
            let offers = &info.capabilities;
            let (listed_tools, listed_prompts) = tokio::join!(
                list_by_name(&link, &connection, offers.tools.as_ref().map(|_| "tools"), deadline),
                list_by_name(
                    &link,
                    &connection,
                    offers.prompts.as_ref().map(|_| "prompts"),
                    deadline
                ),
            );
            let instructions = info.instructions.as_deref().unwrap_or_default();
            tools = tools::offer(&link, &listed_tools, offers.resources.is_some(), instructions);
            let originals: Vec<_> = listed_prompts.keys().map(String::as_str).collect();
            let commands = names::with_prefix(&link.prefix, &originals);
            prompts = commands.into_iter().zip(listed_prompts.values()).map(Prompt::new).collect();
        }
        Self { warnings: link.notices.take(), link, tools, prompts }
    }
}

/// As many of its tools or prompts as can be had by the deadline, by name.
async fn list_by_name(
    link: &Link,
    connection: &Arc<Connection>,
    kind: Option<&str>,
    deadline: Instant,
) -> BTreeMap<String, Value> {
    let mut by_name = BTreeMap::new();
    let Some(kind) = kind else { return by_name };
    let (method, mut items) = (format!("{kind}/list"), Vec::new());
    let pages =
        list_all(kind, &mut items, |params| connection.request(&method, params, &|_| {}, None));
    let late = || format!("did not answer within {:?}", link.server.start_time);
    if let Err(problem) = timeout_at(deadline, pages).await.unwrap_or_else(|_| Err(late())) {
        link.notices.add(format_args!("may lack some of its {kind}, as it {problem}"));
    }
    for item in items {
        match item["name"].as_str() {
            Some(name) if by_name.contains_key(name) => link
                .notices
                .add(format_args!("has two {kind} named {name:?}, and the first is used")),
            Some(name) => drop(by_name.insert(name.to_owned(), item)),
            None => link.notices.add(format_args!("has {kind} with no name, which are left out")),
        }
    }
    by_name
}
