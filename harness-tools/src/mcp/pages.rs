//! Reads a list that a server gives a page at a time.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::MAX_MESSAGE_BYTES;

const MAX_ITEMS: usize = 10_000;

/// Gathers `field` from each page. What came before an error stays in `items`.
pub(super) async fn list_all<Page: Future<Output = Result<Value, String>>>(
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
