//! What one server offers. It is read once, since a change of tools would break the prefix.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use harness_core::AnyTool;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use super::connection::Connection;
use super::link::Link;
use super::prompt::Prompt;
use super::{MAX_MESSAGE_BYTES, names, tools};

const MAX_ITEMS: usize = 10_000;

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
                named(&link, &connection, offers.tools.as_ref().map(|_| "tools"), deadline),
                named(&link, &connection, offers.prompts.as_ref().map(|_| "prompts"), deadline),
            );
            let instructions = info.instructions.as_deref().unwrap_or_default();
            tools = tools::offer(&link, &listed_tools, offers.resources.is_some(), instructions);
            let originals: Vec<_> = listed_prompts.keys().map(String::as_str).collect();
            let commands = names::under(&link.prefix, &originals);
            prompts = commands.into_iter().zip(listed_prompts.values()).map(Prompt::new).collect();
        }
        Self { warnings: link.notices.take(), link, tools, prompts }
    }
}

/// As many of its tools or prompts as can be had by the deadline, by name.
async fn named(
    link: &Link,
    connection: &Arc<Connection>,
    kind: Option<&str>,
    deadline: Instant,
) -> BTreeMap<String, Value> {
    let mut by_name = BTreeMap::new();
    let Some(kind) = kind else { return by_name };
    let (method, mut items) = (format!("{kind}/list"), Vec::new());
    let pages = list(kind, &mut items, |params| connection.request(&method, params, &|_| {}, None));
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

/// Gathers `field` from each page. What came before an error stays in `items`.
pub(super) async fn list<Page: Future<Output = Result<Value, String>>>(
    field: &str,
    items: &mut Vec<Value>,
    page: impl Fn(Value) -> Page,
) -> Result<(), String> {
    let (mut params, mut cursors, mut bytes) = (json!({}), HashSet::new(), 0);
    loop {
        let mut page = page(params).await?;
        bytes += page.to_string().len();
        let Some(Value::Array(found)) = page.get_mut(field).map(Value::take) else {
            return Err("gave a malformed list".into());
        };
        items.extend(found);
        let cursor = page["nextCursor"].as_str().filter(|cursor| !cursor.is_empty());
        if items.len().max(cursors.len()) > MAX_ITEMS || bytes > MAX_MESSAGE_BYTES {
            items.truncate(MAX_ITEMS);
            let mib = MAX_MESSAGE_BYTES >> 20;
            return Err(format!("lists more than {MAX_ITEMS} items or {mib} MiB"));
        }
        match cursor {
            None => return Ok(()),
            Some(cursor) if cursors.insert(cursor.to_owned()) => params = json!({"cursor": cursor}),
            Some(_) => return Err("gave one page of a list twice".into()),
        }
    }
}
