//! apply_patch, and Edit with several changes.

mod chunks;
mod files;
mod permissions;
mod syntax;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::Project;

fn patch_text(body: &str) -> String {
    format!("*** Begin Patch\n{body}\n*** End Patch")
}

fn patch(body: &str) -> Value {
    json!({"input": patch_text(body)})
}

fn project_with(files: &[(&str, &str)]) -> Project {
    let project = Project::new();
    files.iter().for_each(|(name, text)| project.put(name, text));
    project
}

/// Every file with its text, and every folder.
fn tree(project: &Project) -> BTreeMap<String, String> {
    fn add(folder: &Path, root: &Path, all: &mut BTreeMap<String, String>) {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let name = path.strip_prefix(root).unwrap().display().to_string();
            all.insert(name, fs::read_to_string(&path).unwrap_or_default());
            if path.is_dir() {
                add(&path, root, all);
            }
        }
    }
    let mut all = BTreeMap::new();
    add(project.root(), project.root(), &mut all);
    all
}
