//! The format of `.mcp.json`.

use super::*;
use crate::support::assert_has;

fn variable(name: &str) -> Option<String> {
    [("SET", "value"), ("EMPTY", ""), ("NESTED", "${SET}")]
        .into_iter()
        .find_map(|(known, value)| (known == name).then(|| value.into()))
}

#[test]
fn variables_are_expanded_once() {
    let args =
        ["${SET}/${SET}", "${EMPTY:-d}", "${NO:-}", "${NO}", "${NESTED}", "$SET ${", "${EMPTY}"];
    let entries = json!({"s": {"command": "${NO:-run}", "args": args}});
    for json in [json!({"mcpServers": entries}), json!({"servers": entries}), entries] {
        let servers = Server::from_json(&json, variable).unwrap();
        let expanded = ["run", "value/value", "d", "", "${NO}", "${SET}", "$SET ${", ""];
        assert_eq!(servers[0].command().unwrap(), expanded);
    }
}

#[test]
fn json_that_lists_no_servers_is_an_error() {
    for json in [json!([]), json!({"mcpServers": []}), json!({"command": "run"})] {
        assert_has(&Server::from_json(&json, variable).unwrap_err().to_string(), &["mcpServers"]);
    }
}

#[tokio::test]
async fn a_bad_entry_costs_only_itself() {
    let project = Project::new();
    project.put("sub/file", "");
    let json = json!({"$schema": "x", "mcpServers": {
        "s": {"command": "python3", "args": [FAKE], "cwd": "sub", "env": {"A": "${SET}", "B": "${NO}", "C": 1}},
        "old": {"type": "sse", "url": "http://127.0.0.1:1/sse"},
        "empty": {},
        "flat": {"command": "true", "args": "--key hunter2"},
        "off": {"command": "false", "disabled": true},
    }});
    let servers = Server::from_json(&json, variable).unwrap();
    let servers =
        Servers::connect(servers.into_iter().map(|server| server.dir(project.root()))).await;
    assert_eq!(project.ok(tool(&servers, "env"), json!({"name": "A"})).await, "value");
    assert!(project.path("sub/pid").exists());
    let warnings = warnings(&servers);
    assert_has(
        &warnings,
        &[
            "${NO}, which is not set",
            "\"sse\" is not supported",
            "a string for command",
            "must be a list",
        ],
    );
    assert!(!warnings.contains("hunter2") && !warnings.contains("\"off\""));
}

/// These are only parsed: nothing that they name is started or reached.
mod samples {
    use std::cell::RefCell;
    use std::collections::{BTreeMap, BTreeSet};
    use std::path::PathBuf;

    use super::*;

    #[test]
    #[ignore = "needs other people's files; set HARNESS_CONFIG_SAMPLES"]
    fn other_peoples_servers_load_as_expected() {
        let folder = PathBuf::from(std::env::var_os("HARNESS_CONFIG_SAMPLES").unwrap());
        let read = |name: &str| -> Value {
            serde_json::from_slice(&std::fs::read(folder.join(name)).unwrap()).unwrap()
        };
        let expected = read("expected.json");
        let samples: Vec<_> = expected
            .as_object()
            .unwrap()
            .iter()
            .filter(|(_, sample)| sample["kind"] == "mcp")
            .collect();
        assert!(!samples.is_empty());
        for (file, sample) in samples {
            let asked = RefCell::new(BTreeSet::new());
            let unset = |name: &str| {
                asked.borrow_mut().insert(name.to_owned());
                None
            };
            let servers = Server::from_json(&read(file), unset).unwrap();
            let kind = |server: &Server| {
                server.command().and(Some("stdio")).or(server.url().and(Some("http")))
            };
            let kinds: BTreeMap<_, _> =
                servers.iter().map(|server| (server.name(), kind(server))).collect();
            assert_eq!(json!(kinds), sample["servers"], "{file}");
            assert_eq!(json!(asked.into_inner()), sample["variables"], "{file}");
        }
    }
}
