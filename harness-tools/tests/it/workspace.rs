//! The local workspace, and how it resolves paths.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use harness_core::workspace::Workspace;
use harness_tools::LocalWorkspace;
use proptest::prelude::*;

use crate::support::{Project, seeded};

#[tokio::test]
async fn it_conforms() {
    let project = Project::new();
    tokio::spawn(harness_core::testing::check_workspace(project.workspace.clone())).await.unwrap();
    assert_eq!(fs::read_dir(project.root()).unwrap().count(), 0);
}

#[tokio::test]
async fn resolving_follows_links_before_dots_and_past_what_exists() {
    let project = Project::new();
    project.put("real/deep/file", "");
    symlink("real/deep", project.path("link")).unwrap();
    symlink("../outside/new", project.path("dangling")).unwrap();
    symlink(project.path("dangling"), project.path("chain")).unwrap();
    let outside = project.root().parent().unwrap().join("outside/new");

    for (path, expected) in [
        ("link/..", project.path("real")),
        ("link/../new/file", project.path("real/new/file")),
        ("missing/../link/file", project.path("real/deep/file")),
        ("dangling", outside.clone()),
        ("./chain/x", outside.join("x")),
        ("/../..", "/".into()),
        ("", project.root().into()),
    ] {
        assert_eq!(project.workspace.resolve(Path::new(path)).await.unwrap(), expected, "{path}");
    }
}

#[tokio::test]
async fn a_loop_of_links_is_an_error() {
    let project = Project::new();
    symlink("b", project.path("a")).unwrap();
    symlink("a", project.path("b")).unwrap();
    assert!(project.workspace.resolve(Path::new("a")).await.is_err());
}

#[test]
fn resolving_agrees_with_the_kernel() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let project = Project::new();
    project.put("a/b/a", "");
    symlink("a/b", project.path("b")).unwrap();
    symlink("..", project.path("a/c")).unwrap();
    symlink("../c/b", project.path("a/b/c")).unwrap();
    symlink(project.path("a"), project.path("c")).unwrap();
    let parts = prop::collection::vec(prop::sample::select(vec!["a", "b", "c", "..", "."]), 1..7);
    proptest!(seeded(), |(parts in parts)| {
        let path = project.path(&parts.join("/"));
        if let Ok(real) = fs::canonicalize(&path) {
            prop_assert_eq!(runtime.block_on(project.workspace.resolve(&path)).unwrap(), real);
        }
    });
}

#[test]
fn extra_folders_are_inside_and_lookalikes_are_not() {
    let project = Project::new();
    for file in ["app/x", "lib/x", "app2/x"] {
        project.put(file, "");
    }
    let workspace = LocalWorkspace::new(project.path("app")).unwrap().add_dir("../lib").unwrap();
    assert!(
        workspace.contains(&project.path("app/x")) && workspace.contains(&project.path("lib/x"))
    );
    assert!(!workspace.contains(&project.path("app2/x")));
    for bad in ["missing", "app/x"] {
        assert!(LocalWorkspace::new(project.path(bad)).unwrap_err().to_string().contains(bad));
    }
}
