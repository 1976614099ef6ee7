//! A file's content, a line `====`, and then a patch, or the arguments of Edit as JSON.
//!
//! A call that is refused changes nothing. One that is done changes only files that the hooks were
//! shown, and leaves a notebook JSON. A BOM and CRLF in the file make no other difference.
#![no_main]

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use harness_core::hook::BeforeTool;
use harness_core::model::Reply;
use harness_core::testing::ScriptedModel;
use harness_core::workspace::Workspace;
use harness_core::{AllowAll, EventKind, Loop, hook_fn};
use harness_fuzz::{Fenced, block_on, follow, put, scratch};
use harness_tools::{ApplyPatch, Edit};
use libfuzzer_sys::fuzz_target;
use serde_json::{Value, json};

const DIVIDER: &[u8] = b"====\n";
const NOTEBOOK: &str = r#"{"cells": [
 {"cell_type": "markdown", "id": "a", "metadata": {}, "source": ["Title\n", "text"]},
 {"cell_type": "code", "id": "b", "metadata": {}, "execution_count": 1, "source": ["x = 1\n", "x"],
  "outputs": [{"output_type": "stream", "name": "stdout", "text": ["1\n"]}]}
], "metadata": {}, "nbformat": 4, "nbformat_minor": 5}
"#;

/// Each path's content. A folder has none.
type Tree = BTreeMap<PathBuf, Option<Vec<u8>>>;

fuzz_target!(|data: &[u8]| {
    let Some(at) = data.windows(DIVIDER.len()).position(|it| it == DIVIDER) else { return };
    let (content, request) = (&data[..at], String::from_utf8_lossy(&data[at + DIVIDER.len()..]));
    let plain = block_on(change(content, &request));

    let is_plain = |text: &[u8]| text.iter().all(|b| b"\n\t".contains(b) || (32..127).contains(b));
    if is_plain(data) && content.ends_with(b"\n") && !request.contains(r"\r") {
        let windows = format!("\u{feff}{}", String::from_utf8_lossy(content).replace('\n', "\r\n"));
        assert_eq!(as_text(block_on(change(windows.as_bytes(), &request))), as_text(plain));
    }
});

async fn change(content: &[u8], request: &str) -> Tree {
    let root = scratch().join("project");
    let _ = fs::remove_dir_all(&root);
    put("project/a.py", content);
    put("project/src/b.txt", "one\ntwo\nthree\n");
    let notebook = put("project/n.ipynb", NOTEBOOK);
    let before = tree(&root);

    let call = match request.starts_with('{') {
        true => Reply::call("Edit", request),
        false => Reply::call("apply_patch", json!({"input": request})),
    };
    let declared = Arc::new(Mutex::new(Vec::<PathBuf>::new()));
    let seen = declared.clone();
    let watch = hook_fn(async move |call: &mut BeforeTool| {
        seen.lock().unwrap().extend(call.input()["file_path"].as_str().map(PathBuf::from));
        Ok(())
    });
    let workspace = Fenced::new(&root).writable();
    let builder = Loop::builder(ScriptedModel::new([call, Reply::text("Done.")]), AllowAll);
    let builder = builder.tool(Edit::new()).tool(ApplyPatch::new()).hook(watch);
    let (events, _) = follow(builder.workspace(workspace.clone()).build().unwrap().run("Go")).await;
    let is_done = events
        .iter()
        .any(|it| matches!(it, EventKind::CallFinished { result, .. } if !result.is_error()));

    let after = tree(&root);
    assert!(is_done || after == before, "{events:#?}");
    let mut untouched = [before, after.clone()];
    let declared = declared.lock().unwrap().clone();
    for path in declared {
        let path = workspace.resolve(&path).await.unwrap_or_default();
        untouched.iter_mut().for_each(|all| all.retain(|it, file| *it != path && file.is_some()));
    }
    assert_eq!(untouched[0], untouched[1]);
    // A patch may replace it with anything, and an edit that quotes its JSON may break that.
    let only_edits_cells = !["Add File", "Move to"].iter().any(|it| request.contains(it))
        && request.contains("<cell ");
    if let Some(Some(json)) = after.get(&notebook).filter(|_| only_edits_cells) {
        serde_json::from_slice::<Value>(json).unwrap();
    }
    after
}

fn tree(folder: &Path) -> Tree {
    let mut all = Tree::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            all.extend(tree(&path));
        }
        all.insert(path.clone(), fs::read(path).ok());
    }
    all
}

fn as_text(tree: Tree) -> Vec<(PathBuf, String)> {
    let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).replace(['\u{feff}', '\r'], "");
    tree.into_iter().map(|(path, bytes)| (path, text(bytes.unwrap_or_default()))).collect()
}
